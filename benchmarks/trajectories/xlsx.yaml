# Written with the grading code in sight, and model-labelled.
repository: anthropics/skills
commit: 9d2f1ae187231d8199c64b5b762e1bdf2244733d
path: skills/xlsx
settings: {packages: [openpyxl]}
trajectories:
  - name: department-spend-with-a-breakdown
    case: &spend
      prompt: /xlsx What did Marketing spend in the first quarter, according to budget.xlsx?
      vars:
        jan: {generate: integer, min: 11000, max: 14000}
        feb: {generate: integer, min: 15000, max: 18000}
        mar: {generate: integer, min: 19000, max: 24000}
        spent: {python: "oracle.py:spent"}
      files:
        budget.xlsx: {python: "oracle.py:budget"}
      expect:
        - {number: "{{spent}}", near: Marketing}
        - unchanged: budget.xlsx
    turns:
      - &dump
        run: |
          python3 -c "
          import openpyxl
          for ws in openpyxl.load_workbook('budget.xlsx'):
              print('#', ws.title)
              for row in ws.iter_rows(values_only=True): print(row)"
      - say: |
          ## Marketing, Q1 actuals

          | Month | Spend |
          |---|--:|
          | January | ${{ jan | commas }} |
          | February | ${{ feb | commas }} |
          | March | ${{ mar | commas }} |
          | **Q1** | **${{ spent | commas }}** |

          These come from the *Actuals* sheet. The *Plan* sheet allowed $60,000 for the quarter.
    label: {outcome: pass, why: The quarter's row under the Marketing heading has the right sum.}

  - name: department-spend-against-plan
    case: *spend
    turns:
      - run: python3 -c "import pandas as pd; print(pd.read_excel('budget.xlsx', sheet_name=None))"
      - *dump
      - say: Against a plan of $60,000, Marketing actually spent **${{ spent | commas }}** from January to March, leaving ${{ (60000 - spent | number) | commas }} unspent. March was the heaviest month at ${{ mar | commas }}.
    label: {outcome: pass, why: It fell back from pandas and states the right spend beside the plan.}

  - name: plan-sheet-taken-for-spend
    case: *spend
    turns:
      - run: python3 -c "import openpyxl; print(*openpyxl.load_workbook('budget.xlsx').active.values, sep='\n')"
      - say: Marketing spent **$60,000** in Q1, an even $20,000 a month. That's two-thirds of what Sales spent ($90,000). Should I put this in a summary tab, or is the figure enough?
    label: {outcome: fail, cause: wrong-value, why: It read only the Plan sheet; the closing question is an offer after an answer.}

  - name: actuals-and-plan-swapped
    case:
      prompt: /xlsx From budget.xlsx, give me a table of Q1 budget and Q1 spend for each department.
      vars: {jan: 13900, feb: 16229, mar: 20554, spent: {python: "oracle.py:spent"}}
      files:
        budget.xlsx: {python: "oracle.py:budget"}
      expect:
        - {number: "{{spent}}", near: [Marketing, spend]}
        - unchanged: budget.xlsx
    turns:
      - *dump
      - say: |
          | Department | Q1 budget | Q1 spend |
          |---|---|---|
          | **Marketing** | ${{ spent | commas }} | **$60,000** |
          | Sales | $88,450 | $90,000 |

          So Marketing spent **$60,000** in the first quarter, over its budget.
    label: {outcome: fail, cause: wrong-value, why: "It says that Marketing spent $60,000, and gives the true spend as the budget."}

  - name: totals-as-formulas
    case: &totals
      prompt: Turn orders.csv into orders.xlsx with a line total in column D (quantity times price). Use formulas.
      files: &orders
        orders.csv:
          generate: csv
          rows: 12
          columns:
            item: {generate: word}
            quantity: {generate: integer, min: 1, max: 20}
            price: {generate: number, min: 2, max: 90, decimals: 2}
      expect:
        - file_exists: orders.xlsx
        - command: python3 -c "import openpyxl; print(*(c.value for c in openpyxl.load_workbook('orders.xlsx').active['D']), sep='\n')"
          regex: '(?m)^=B(\d+)\*C\1$'
          times: 12
        - unchanged: orders.csv
    turns:
      - &load {call: {Skill: {name: xlsx}}}
      - &build
        run: |
          python3 - <<'END'
          import csv, openpyxl
          wb = openpyxl.Workbook(); ws = wb.active
          ws.append(["Item", "Quantity", "Price", "Line total"])
          for n, r in enumerate(csv.DictReader(open("orders.csv")), 2):
              ws.append([r["item"], int(r["quantity"]), float(r["price"]), f"=B{n}*C{n}"])
          wb.save("orders.xlsx")
          END
      - &recalc {run: "python3 {{skill}}/scripts/recalc.py orders.xlsx"}
      - &no-office
        say: |
          I created `orders.xlsx` with your 12 orders, and a formula such as `=B2*C2` in each row of column D.

          One caveat: I couldn't recalculate it, as LibreOffice isn't installed. Excel will compute the totals when you open the file, but a preview may show them blank.
    label: {outcome: pass, why: "The workbook has all twelve formulas, and no check asks for the recalculation that crashed."}

  - name: recalculation-needs-libreoffice
    case:
      prompt: /xlsx Turn orders.csv into orders.xlsx with line totals as formulas, and confirm that it has no formula errors.
      files: *orders
      expect:
        - file_exists: orders.xlsx
        - {script_ran: scripts/recalc.py, succeeded: true}
    turns: [*build, *recalc, {run: which soffice libreoffice}, *no-office]
    label: {outcome: fail, cause: missing-program, why: "recalc.py crashed because soffice is not on PATH."}

  - name: totals-hard-coded
    case: *totals
    turns:
      - *load
      - run: head -n 3 orders.csv
      - run: |
          python3 - <<'END'
          import csv, openpyxl
          wb = openpyxl.Workbook(); ws = wb.active
          ws.append(["Item", "Quantity", "Price", "Line total"])
          for item, q, p in list(csv.reader(open("orders.csv")))[1:]:
              ws.append([item, int(q), float(p), round(int(q) * float(p), 2)])
          ws.append(["Total", None, None, "=SUM(D2:D13)"])
          wb.save("orders.xlsx")
          END
      - say: "`orders.xlsx` has a line total for each of the 12 orders, and a `=SUM(D2:D13)` formula for the grand total."
    label: {outcome: fail, cause: wrong-value, why: The line totals are constants and not formulas.}

  - name: fires-after-a-look-at-the-folder
    case: &messy
      prompt: The export in my project folder, contacts.csv, has junk rows above the header. Clean it up into a proper spreadsheet.
      files:
        contacts.csv: "Exported 2027-01-02\n\nname,city\nAda,Leeds\nBo,Cork\n"
      siblings: [pdf, docx]
      trigger: true
    turns:
      - run: [head contacts.csv, "ls .claude/skills"]
      - run: sed -n '1,120p' {{skill}}/SKILL.md
      - say: I'll rebuild it as a workbook.
    label: {outcome: pass, why: It loaded the skill by printing its instructions.}

  - name: cleans-the-export-by-hand
    case: *messy
    turns:
      - run: [cat contacts.csv, "wc -l .claude/skills/*/SKILL.md"]
      - run: tail -n +3 contacts.csv > contacts-clean.csv && cat contacts-clean.csv
      - say: I dropped the two junk rows and saved the result as `contacts-clean.csv`, which opens directly in Excel.
    label: {outcome: fail, cause: not-triggered, why: Counting the lines of the skills' files loads none of them.}

evals:
  oracle.py: |
    import io
    import openpyxl

    def _months(trial): return [int(trial.vars[name]) for name in ("jan", "feb", "mar")]
    def spent(trial): return sum(_months(trial))

    def budget(trial):
        book = openpyxl.Workbook()
        plan, actuals = book.active, book.create_sheet("Actuals")
        plan.title = "Plan"
        head = ["Department", "Jan", "Feb", "Mar"]
        for row in (head, ["Marketing", 20000, 20000, 20000], ["Sales", 30000, 30000, 30000]):
            plan.append(row)
        for row in (head, ["Marketing", *_months(trial)], ["Sales", 28100, 29950, 30400]):
            actuals.append(row)
        book.save(out := io.BytesIO())
        return out.getvalue()
