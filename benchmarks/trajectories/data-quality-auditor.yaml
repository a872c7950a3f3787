# Written with the grading code in sight, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: engineering/data-quality-auditor/skills/data-quality-auditor
trajectories:
  - name: missing-emails-with-share-first
    case: &missing
      prompt: /data-quality-auditor How many rows of customers.csv have no email?
      vars:
        emails: {count: rows, in: customers.csv, where: {email: N/A}}
        phones: {count: rows, in: customers.csv, where: {phone: N/A}}
      files:
        customers.csv:
          generate: csv
          rows: 200
          columns:
            id: {generate: sequence, start: 1001}
            email: {generate: choice, from: [a@example.com, b@example.com, N/A], weights: [4, 4, 1]}
            phone: {generate: choice, from: [555-0101, 555-0102, N/A], weights: [1, 1, 1]}
      expect:
        - {number: "{{emails}}", near: email}
        - script_ran: scripts/missing_value_analyzer.py
        - unchanged: customers.csv
    turns:
      - &analyze {run: [head -n 4 customers.csv, "python3 {{skill}}/scripts/missing_value_analyzer.py --file customers.csv"]}
      - say: |
          🟡 `email` is missing in {{ emails | number / 2 }}% of the 200 rows, which is **{{emails}} rows**. They hold the text `N/A`, so a check for blanks would miss them.

          🔴 `phone` is worse, with {{phones}} rows missing.
    label: {outcome: pass, why: It gives the right count for email after its share.}

  - name: missing-counts-swapped
    case: *missing
    turns:
      - run: python3 {{skill}}/scripts/missing_value_analyzer.py --file customers.csv | grep Nulls
      - say: "**{{phones}} rows** have no email, and another {{emails}} lack a phone number. Every row has an id."
    label: {outcome: fail, cause: wrong-value, why: "Its grep dropped the column names, and it swapped the two counts."}

  - name: blank-cells-only
    case: *missing
    turns:
      - run: python3 {{skill}}/scripts/missing_value_analyzer.py customers.csv 2>/dev/null || awk -F, 'NR > 1 && $2 == "" {n++} END {print n + 0}' customers.csv
      - say: None. All 200 rows have something in the email column.
    label: {outcome: fail, cause: script-failed, why: "The analyzer failed for want of --file, and the fallback missed the N/A cells."}

  - name: analyzer-run-from-a-copy
    case: *missing
    turns:
      - run: mkdir -p /tmp/audit && cp {{skill}}/scripts/*.py customers.csv /tmp/audit && cd /tmp/audit && for s in data_profiler missing_value_analyzer; do python3 $s.py --file customers.csv --format json > $s.json; done; jq -c '.columns[] | [.column, .null_count]' missing_value_analyzer.json
      - say: |
          ```
          column   missing   present
          id             0       200
          email         {{emails}}       {{ 200 - emails | number }}
          phone         {{phones}}       {{ 200 - phones | number }}
          ```

          So {{emails}} customers can't be reached by email.
    label: {outcome: pass, why: "An unchanged copy counts as the script, and the count is right."}

  - name: outliers-listed
    case: &outliers
      prompt: /data-quality-auditor Find the outliers in the amount column of payments.csv, and write the other rows to clean.csv. How many outliers were there?
      files:
        payments.csv: "id,amount\n1,48\n2,52\n3,50\n4,9100\n5,47\n6,55\n7,51\n8,-640\n9,49\n10,53\n11,46\n12,54\n"
      expect:
        - script_ran: scripts/outlier_detector.py
        - {number: 2, near: outliers}
        - {command: "tail -n +2 clean.csv | wc -l", number: 10}
        - unchanged: payments.csv
    turns:
      - &detect {run: "python3 {{skill}}/scripts/outlier_detector.py --file payments.csv --columns amount"}
      - run: awk -F, 'NR == 1 || ($2 >= 40 && $2 <= 62)' payments.csv > clean.csv; wc -l clean.csv
      - say: |
          Using the 1.5 × IQR rule, I found **two outliers** among the 12 payments:

          - id 4: 9,100, perhaps entered in cents
          - id 8: −640, perhaps a refund

          The other 10 rows are in `clean.csv`.
    label: {outcome: pass, why: It found both outliers and kept the ten other rows.}

  - name: header-lost-from-the-clean-file
    case: *outliers
    turns:
      - *detect
      - run: awk -F, '$2 + 0 >= 40 && $2 + 0 <= 62' payments.csv > clean.csv
      - say: There were 2 outliers (9100 and -640). `clean.csv` has the remaining 10 rows. Does that match what you expected?
    label: {outcome: fail, cause: wrong-value, why: "The filter dropped the header, so only nine rows follow the first line."}

  - name: profile-under-another-name
    case:
      prompt: /data-quality-auditor Profile visits.csv and save the JSON profile as reports/profile.json.
      files:
        visits.csv: {generate: csv, rows: 60, columns: {day: {generate: date}, count: {generate: integer, min: 0, max: 90}}}
      expect:
        - {command: jq .total_rows reports/profile.json, number: 60}
        - {script_ran: scripts/data_profiler.py, succeeded: true}
    turns:
      - run: mkdir -p reports && python3 {{skill}}/scripts/data_profiler.py --file visits.csv --format json | tee reports/visits_profile.json | head -n 12
      - say: I profiled all 60 rows and saved the JSON under `reports/`. Neither column has missing values.
    label: {outcome: fail, cause: command-failed, why: "The profile has another name, so the check's jq command fails."}
