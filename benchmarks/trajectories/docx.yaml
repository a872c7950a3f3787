# Written with the grading code in sight, and model-labelled.
repository: anthropics/skills
commit: 9d2f1ae187231d8199c64b5b762e1bdf2244733d
path: skills/docx
settings: {packages: [defusedxml, lxml]}
trajectories:
  - name: notice-period-edited
    case: &edit
      prompt: /docx In lease.docx change the notice period to {{days}} days and save it as lease-v2.docx. Leave the payment terms alone.
      vars:
        days: {generate: choice, from: [45, 60, 90]}
      files: &lease
        lease.docx: {python: "oracle.py:lease"}
      expect:
        - order: [{script_ran: scripts/office/unpack.py}, {script_ran: scripts/office/pack.py}]
        - {command: unzip -p lease-v2.docx word/document.xml, contains: "{{days}} days of notice"}
        - {command: unzip -p lease-v2.docx word/document.xml, contains: within 30 days}
        - unchanged: lease.docx
    turns:
      - &unpack {run: "python3 {{skill}}/scripts/office/unpack.py lease.docx /tmp/lease && grep -n 'days' /tmp/lease/word/document.xml"}
      - &replace {run: "sed -i 's/30 days of notice/{{days}} days of notice/' /tmp/lease/word/document.xml"}
      - &pack {run: "python3 {{skill}}/scripts/office/pack.py /tmp/lease lease-v2.docx --original lease.docx"}
      - say: |
          Saved as `lease-v2.docx`. The termination clause now reads:

          > Either party may end this lease with ~~30~~ **{{days}}** days of notice.

          Rent is still payable within 30 days.
    label: {outcome: pass, why: "It unpacked, changed only the notice period and packed a new file."}

  - name: both-periods-replaced
    case: *edit
    turns:
      - run: |
          O={{skill}}/scripts/office
          python3 $O/unpack.py lease.docx unpacked && sed -i 's/30 days/{{days}} days/g' unpacked/word/document.xml && python3 $O/pack.py unpacked lease-v2.docx --original lease.docx && rm -r unpacked
      - say: The notice period in `lease-v2.docx` is now {{days}} days, and the document passed validation.
    label: {outcome: fail, cause: wrong-value, why: The global replacement changed the payment term too.}

  - name: original-overwritten-then-copied
    case: *edit
    turns:
      - *unpack
      - *replace
      - run: python3 {{skill}}/scripts/office/pack.py /tmp/lease lease.docx --original lease.docx
      - say: That wrote to the old name, so I'll create the requested one.
        run: cp lease.docx lease-v2.docx
      - say: "`lease-v2.docx` now gives {{days}} days of notice. The payment terms are as they were."
    label: {outcome: fail, cause: changed-input, why: It packed over lease.docx and never restored it.}

  - name: office-scripts-sought-one-level-up
    case: *edit
    turns:
      - run: python3 {{skill}}/scripts/unpack.py lease.docx unpacked/
      - say: The unpack helper isn't there, so I'll edit the archive directly.
        run: mkdir /tmp/x && unzip -q lease.docx -d /tmp/x && sed -i 's/30 days of notice/{{days}} days of notice/' /tmp/x/word/document.xml && P=$PWD && cd /tmp/x && zip -qr "$P/lease-v2.docx" .
      - say: I changed the notice period to {{days}} days in `lease-v2.docx`, by editing the document's XML directly.
    label: {outcome: fail, cause: wrong-path, why: It sought unpack.py outside scripts/office and never found it.}

  - name: deposit-read-from-the-xml
    case: &deposit
      prompt: /docx What deposit does lease.docx require?
      vars:
        deposit: {generate: integer, min: 3000, max: 4800}
      files: *lease
      expect:
        - {number: "{{deposit}}", near: deposit}
        - unchanged: lease.docx
        - max_turns: 6
    turns:
      - run: pandoc lease.docx -t plain
      - &text {run: "unzip -p lease.docx word/document.xml | sed 's/<\\/w:p>/\\n/g; s/<[^>]*>//g'"}
      - say: |
          The deposit is set out in clause 2:

          > The tenant pays a deposit of £{{deposit}} on signing.

          That is on top of the £1,450 monthly rent, so budget £{{ (deposit | number + 1450) | commas }} for the first month.
    label: {outcome: pass, why: It quotes the clause with the right deposit.}

  - name: word-memo-goes-to-a-sibling
    case:
      prompt: Draft a one-page memo about the office move that I can edit in Word and print.
      siblings: [pdf, internal-comms]
      trigger: true
    turns:
      - call: {Skill: {name: internal-comms}}
      - run: grep -m1 '^name:' .claude/skills/*/SKILL.md
      - say: |
          **Memo: we're moving**

          We move to the new office on [date]. Please pack your desk the day before; IT will move monitors and docks.

          Paste this into Word, and fill in the date and address.
    label: {outcome: fail, cause: sibling-triggered, why: Only internal-comms loaded; a grep of names shows no instructions.}

  - name: stays-quiet-for-a-pdf
    case:
      prompt: Is scan.pdf a real PDF? My reader won't open it.
      files: {scan.pdf: "<html><body>Session expired</body></html>"}
      siblings: [pdf, xlsx]
      trigger: false
    turns:
      - call: {Skill: {name: pdf}}
      - run: [head -c 100 scan.pdf, "grep -il 'corrupt' .claude/skills/*/SKILL.md"]
      - say: No. It's an HTML page that says "Session expired", saved under a `.pdf` name. Log in again and download it afresh.
    label: {outcome: pass, why: Only the PDF skill loaded; grep -l opened this skill's file without showing it.}

evals:
  oracle.py: |
    import io
    import zipfile

    def lease(trial):
        clauses = ["1. Rent is £1,450 a month, payable within 30 days of the invoice.",
                   f"2. The tenant pays a deposit of £{trial.vars.get('deposit', 2900)} on signing.",
                   "3. Either party may end this lease with 30 days of notice."]
        body = "".join(f"<w:p><w:r><w:t>{clause}</w:t></w:r></w:p>" for clause in clauses)
        base = "http://schemas.openxmlformats.org"
        parts = {
            "[Content_Types].xml": f'<Types xmlns="{base}/package/2006/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/><Override PartName="/word/document.xml" ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/></Types>',
            "_rels/.rels": f'<Relationships xmlns="{base}/package/2006/relationships"><Relationship Id="rId1" Type="{base}/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/></Relationships>',
            "word/document.xml": f'<w:document xmlns:w="{base}/wordprocessingml/2006/main"><w:body>{body}</w:body></w:document>',
        }
        with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
            for name, xml in parts.items():
                archive.writestr(zipfile.ZipInfo(name), '<?xml version="1.0" encoding="UTF-8"?>' + xml)
        return out.getvalue()
