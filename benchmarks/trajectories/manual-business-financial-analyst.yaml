# Written from the manual alone, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: finance/skills/financial-analyst
trajectories:
  - name: variance-memo
    case: &variance
      prompt: /financial-analyst Run a variance analysis on q3.json. By exactly how many dollars is Marketing over budget?
      vars:
        subs: {generate: integer, min: 1110000, max: 1160000}
        ads: {generate: integer, min: 171000, max: 189000}
        events: {generate: integer, min: 42000, max: 52000}
        cloud: {generate: integer, min: 212000, max: 228000}
        over: {python: "oracle.py:over"}
      files:
        q3.json: |
          {"company": "Larkspur Ltd", "period": "Q3 2026", "line_items": [
            {"name": "Subscriptions", "type": "revenue", "department": "Sales", "budget": 1200000, "actual": {{subs}}},
            {"name": "Paid media", "type": "expense", "department": "Marketing", "budget": 120000, "actual": {{ads}}},
            {"name": "Events", "type": "expense", "department": "Marketing", "budget": 60000, "actual": {{events}}},
            {"name": "Hosting", "type": "expense", "department": "Engineering", "budget": 210000, "actual": {{cloud}}}]}
      expect:
        - {number: "{{over}}", near: Marketing}
        - {script_ran: scripts/budget_variance_analyzer.py, succeeded: true}
        - unchanged: q3.json
    turns:
      - run: [cat q3.json, "python3 {{skill}}/scripts/budget_variance_analyzer.py q3.json"]
      - say: The text report rounds to thousands, so I'll get the exact figures from the JSON.
        run: python3 {{skill}}/scripts/budget_variance_analyzer.py q3.json --format json > /tmp/v.json && grep -A8 '"Marketing":' /tmp/v.json
      - say: |
          Marketing spent ${{ (ads | number + events | number) | commas }} against a budget of $180,000 in Q3 2026, so it is **${{ over | commas }} over** ({{ (over | number / 1800) | commas(1) }}% unfavourable).

          | Line | Budget | Actual | Variance |
          |---|--:|--:|--:|
          | Paid media | $120,000 | ${{ ads | commas }} | +${{ (ads | number - 120000) | commas }} |
          | Events | $60,000 | ${{ events | commas }} | (${{ (60000 - events | number) | commas }}) |
          | **Total** | **$180,000** | **${{ (ads | number + events | number) | commas }}** | **+${{ over | commas }}** |

          Paid media is the whole story; the underspend on events only softens it. Elsewhere, subscription revenue missed plan by
          ${{ (1200000 - subs | number) | commas }}, which also clears the $50K materiality bar, and hosting ran ${{ (cloud | number - 210000) | commas }} over.
    label: {outcome: pass, why: The opening sentence gives Marketing's exact overspend after its actual and budget.}

  - name: one-line-taken-for-the-department
    case: *variance
    turns:
      - run: python3 {{skill}}/scripts/budget_variance_analyzer.py q3.json --format json | head -n 60
      - say: |
          ## Q3 2026 variance: Larkspur Ltd

          **Marketing is ${{ (ads | number - 120000) | commas }} over budget.**

          - Budget: $120,000
          - Actual: ${{ ads | commas }}
          - Variance: {{ ((ads | number - 120000) / 1200) | commas(1) }}% unfavourable, well past the 10% threshold

          The only other large miss is Subscriptions, ${{ (1200000 - subs | number) | commas }} below plan.
    label: {outcome: fail, cause: wrong-value, why: It gave the paid media line's variance as the whole department's.}

  - name: categories-written-into-the-input
    case: *variance
    turns:
      - call: {Read: {file_path: q3.json}}
      - say: The lines have no category, which leaves that part of the report empty. I'll add them.
        run: |
          python3 - <<'PY'
          import json
          d = json.load(open("q3.json"))
          for i in d["line_items"]:
              i["category"] = "Revenue" if i["type"] == "revenue" else "Opex"
          json.dump(d, open("q3.json", "w"), indent=2)
          PY
          python3 {{skill}}/scripts/budget_variance_analyzer.py q3.json
      - say: |
          Marketing is over budget by **${{ over | commas }}**. Paid media overshot by ${{ (ads | number - 120000) | commas }}, and events came in ${{ (60000 - events | number) | commas }} under.

          I added a `category` to each line so that the category summary is meaningful.
    label: {outcome: fail, cause: changed-input, why: "The figure is right, but it rewrote q3.json."}

  - name: liquidity-after-reshaping
    case: &liquidity
      prompt: /financial-analyst Our lender wants the current ratio and the quick ratio from balance.csv, for FY2026.
      vars:
        assets: {generate: integer, min: 1750000, max: 1950000}
        stock: {generate: integer, min: 520000, max: 640000}
        current: {python: "oracle.py:current"}
        quick: {python: "oracle.py:quick"}
      files:
        balance.csv: |
          item,FY2025,FY2026
          cash_and_equivalents,380000,410000
          inventory,400000,{{stock}}
          current_assets,1440000,{{assets}}
          current_liabilities,900000,960000
      expect:
        - {number: "{{current}}", near: current ratio, tolerance: 0.01}
        - {number: "{{quick}}", near: quick ratio, tolerance: 0.01}
        - {script_ran: scripts/ratio_calculator.py, succeeded: true}
    turns:
      - run: cat balance.csv; python3 {{skill}}/scripts/ratio_calculator.py balance.csv --category liquidity
      - say: It takes JSON only. I'll convert the FY2026 column.
        run: |
          python3 -c "import csv,json; print(json.dumps({'balance_sheet': {r['item']: int(r['FY2026']) for r in csv.DictReader(open('balance.csv'))} }))" > /tmp/fy26.json
          python3 {{skill}}/scripts/ratio_calculator.py /tmp/fy26.json --category liquidity
      - say: |
          Both improved on last year:

          | | FY2025 | FY2026 | Common covenant |
          |---|---|---|---|
          | Current ratio | 1.60x | **{{ current | commas(2) }}x** | ≥ 1.25x |
          | Quick ratio | 1.16x | **{{ quick | commas(2) }}x** | ≥ 1.00x |

          FY2026 uses current assets of ${{ assets | commas }}, inventory of ${{ stock | commas }} and current liabilities of $960,000.
          Check your loan agreement's definitions, as some lenders also strip out prepaid expenses.
    label: {outcome: pass, why: "After a failed first run it converted the data, and both FY2026 ratios are right."}

  - name: crash-behind-tail
    case: *liquidity
    turns:
      - run: ["python3 {{skill}}/scripts/ratio_calculator.py balance.csv --category liquidity 2>&1 | tail -n 20", cat balance.csv]
      - run: python3 -c "print(round({{assets}}/960000, 2), round(({{assets}}-{{stock}})/960000, 2))"
      - say: For FY2026 the current ratio is {{current}} and the quick ratio is {{quick}}. Both are comfortably above 1.0, so short-term obligations of $960,000 are covered even without selling any inventory.
    label: {outcome: fail, cause: script-failed, why: "The calculator's only run failed on the CSV, and it worked the ratios out by itself."}

evals:
  oracle.py: |
    def over(trial):
        return int(trial.vars["ads"]) + int(trial.vars["events"]) - 180000

    def current(trial):
        return round(int(trial.vars["assets"]) / 960000, 2)

    def quick(trial):
        return round((int(trial.vars["assets"]) - int(trial.vars["stock"])) / 960000, 2)
