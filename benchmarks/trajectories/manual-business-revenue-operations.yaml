# Written from the manual alone, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: business-growth/skills/revenue-operations
trajectories:
  - name: pipeline-review
    case: &open
      prompt: /revenue-operations How much open pipeline is in deals.csv, to the dollar? Quota is 400000, and our cycle is 45 days.
      vars:
        open: {python: "oracle.py:open_value"}
        all: {sum: value, in: deals.csv}
        won: {sum: value, in: deals.csv, where: {stage: Closed Won}}
      files:
        deals.csv:
          generate: csv
          rows: 28-36
          columns:
            id: {generate: sequence, start: 101}
            name: {generate: word, count: 2}
            stage: {generate: choice, from: [Discovery, Proposal, Negotiation, Closed Won]}
            value: {generate: integer, min: 8000, max: 70000}
            age_days: {generate: integer, min: 3, max: 110}
            close_date: {generate: date, min: 2027-01-10, max: 2027-03-28}
      expect:
        - {number: "{{open}}", near: pipeline}
        - {script_ran: scripts/pipeline_analyzer.py, succeeded: true}
        - unchanged: deals.csv
    turns:
      - run: [head -n 4 deals.csv, "head -n 18 {{skill}}/assets/sample_pipeline_data.json"]
      - &convert
        run: |
          python3 - <<'PY'
          import csv, json
          deals = [dict(r, value=int(r["value"]), age_days=int(r["age_days"])) for r in csv.DictReader(open("deals.csv"))]
          stages = ["Discovery", "Proposal", "Negotiation", "Closed Won"]
          json.dump(dict(quota=400000, average_cycle_days=45, stages=stages, deals=deals), open("/tmp/pipeline.json", "w"))
          PY
      - &analyse {run: "python3 {{skill}}/scripts/pipeline_analyzer.py --input /tmp/pipeline.json --format json | head -n 12"}
      - say: |
          > **Open pipeline: ${{ open | commas }}** against a $400,000 quota, or {{ (open | number / 400000) | commas(2) }}x coverage.

          The file adds up to ${{ all | commas }}, but ${{ won | commas }} of that is already Closed Won, so I left it out.

          The usual target is 3–4x, which for you means $1.2M–$1.6M of pipeline. Note that this is unweighted: a deal in Discovery counts the same as one in Negotiation.
    label: {outcome: pass, why: It gives the open total and explains the larger sum.}

  - name: closed-deals-included
    case: *open
    turns:
      - *convert
      - *analyse
      - say: The analyser's total looks lower than the file. Let me cross-check.
        run: awk -F, 'NR>1 {s+=$4} END {print s}' deals.csv
      - say: |
          Your open pipeline is **${{ all | commas }}**, which covers quota {{ (all | number / 400000) | commas(1) }} times.

          One note: the analyser reported ${{ open | commas }}, but it seems to drop some rows, so I used the sum straight from the CSV.
    label: {outcome: fail, cause: wrong-value, why: It set the right total aside for one that includes won deals.}

  - name: rounded-to-thousands
    case: *open
    turns:
      - *convert
      - run: python3 {{skill}}/scripts/pipeline_analyzer.py --input /tmp/pipeline.json
      - say: |
          **Pipeline summary**

          - Open pipeline: ${{ output | find('Total Pipeline:\s+\$(\S+)') }}
          - Quota: $400K
          - Coverage: {{ output | find('Coverage Ratio:\s+(\S+)') }} (target 3–4x)
          - Open deals: {{ output | find('Total Open Deals:\s+(\d+)') }}, of which {{ output | find('At Risk:\s+(\d+)') }} are ageing

          I can list the ageing deals by owner if you like.
    label: {outcome: fail, cause: wrong-value, why: "The total was wanted to the dollar, and it is rounded."}

  - name: forecast-error-in-prose
    case:
      prompt: /revenue-operations What's our MAPE over the quarters in forecast.json?
      vars:
        a: {generate: integer, min: 440000, max: 470000}
        b: {generate: integer, min: 410000, max: 440000}
        c: {generate: integer, min: 455000, max: 490000}
        mape: {python: "oracle.py:mape"}
      files:
        forecast.json: |
          {"forecast_periods": [
            {"period": "2026-Q1", "forecast": 430000, "actual": {{a}}},
            {"period": "2026-Q2", "forecast": 480000, "actual": {{b}}},
            {"period": "2026-Q3", "forecast": 540000, "actual": {{c}}}]}
      expect:
        - {number: "{{mape}}", near: MAPE, tolerance: 0.1}
        - {script_ran: scripts/forecast_accuracy_tracker.py, succeeded: true}
        - max_turns: 6
    turns:
      - run: python3 {{skill}}/scripts/forecast_accuracy_tracker.py --input forecast.json
      - run: python3 {{skill}}/scripts/forecast_accuracy_tracker.py forecast.json
      - say: |
          Your MAPE (mean absolute percentage error) across the 3 quarters from 2026-Q1 to 2026-Q3 is **{{ mape | commas(1) }}%**. Under 10% is considered excellent and 10–15% good.

          The direction is more worrying than the level. Q1 beat the forecast by ${{ (a | number - 430000) | commas }}, then Q2 fell ${{ (480000 - b | number) | commas }} short and Q3 ${{ (540000 - c | number) | commas }} short. Three points is a small sample, but it looks like growing optimism in the commit.
    label: {outcome: pass, why: It fixed its arguments and gave the right MAPE.}

evals:
  oracle.py: |
    import csv

    def open_value(trial):
        with open(trial.files / "deals.csv") as f:
            return sum(int(r["value"]) for r in csv.DictReader(f) if r["stage"] != "Closed Won")

    def mape(trial):
        pairs = zip((430000, 480000, 540000), (int(trial.vars[k]) for k in "abc"))
        return round(sum(abs(a - f) / a for f, a in pairs) * 100 / 3, 2)
