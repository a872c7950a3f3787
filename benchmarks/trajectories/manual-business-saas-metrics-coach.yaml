# Written from the manual alone, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: finance/skills/saas-metrics-coach
trajectories:
  - name: health-report-with-benchmarks
    case: &health
      prompt: >-
        /saas-metrics-coach We sell to SMBs. MRR is ${{mrr}} (last month $76000), 400 customers, 12 churned and 30 new this
        month, ${{spend}} on sales and marketing, 78% gross margin. What are our ARR and CAC, and how healthy are we?
      vars:
        mrr: {generate: integer, min: 81000, max: 89000}
        spend: {generate: integer, min: 39000, max: 48000}
        arr: {python: "oracle.py:arr"}
        cac: {python: "oracle.py:cac"}
      expect:
        - {number: "{{arr}}", near: ARR}
        - {number: "{{cac}}", near: CAC, tolerance: 1}
        - {script_ran: scripts/metrics_calculator.py, succeeded: true}
    turns:
      - say: I'll run the numbers and pull up the benchmarks.
        run: python3 {{skill}}/scripts/metrics_calculator.py --mrr {{mrr}} --mrr-last 76000 --customers 400 --churned 12 --new-customers 30 --sm-spend {{spend}} --gross-margin 78 --json
        call: {Read: {file_path: "{{skill}}/references/benchmarks.md"}}
      - say: |
          # SaaS health check

          | Metric | Yours | Typical target | Status |
          |---|---:|---|---|
          | ARR | **${{ arr | commas }}** | n/a | n/a |
          | MoM growth | {{ (outputs[0] | json).MoM_Growth_Pct }}% | 5–10% | 🟢 |
          | Monthly churn | 3.0% | < 2% | 🟡 |
          | CAC | **${{ cac | commas(0) }}** | depends on ARPA | n/a |
          | LTV | ${{ (outputs[0] | json).LTV | commas(0) }} | n/a | n/a |
          | LTV:CAC | {{ (outputs[0] | json).LTV_CAC }}:1 | > 3:1 | 🟢 |
          | CAC payback | {{ (outputs[0] | json).Payback_Months }} months | < 12 months | 🟢 |

          ## Overall
          You're in decent shape: acquisition pays for itself inside a year. The weak spot is retention. Losing 3% a month
          compounds to about 31% of the base each year, so 12 of every 30 customers you win only refill the bucket.

          ## Next 90 days
          1. Call the 12 accounts that left and tag the reasons.
          2. Offer an annual plan at 10–15% off.

          I couldn't compute a true NRR without expansion MRR. Send it over and I'll add it.
    label: {outcome: pass, why: The ARR and CAC rows hold the right values and the calculator ran.}

  - name: cac-over-net-new-customers
    case: *health
    turns:
      - run: cd {{skill}} && python3 scripts/metrics_calculator.py --mrr {{mrr}} --mrr-last 76000 --customers 400 --churned 12 --new-customers 18 --sm-spend {{spend}} --gross-margin 78 --json
      - say: |
          **ARR:** ${{ arr | commas }} (${{ mrr | commas }} × 12)
          **CAC:** ${{ (output | json).CAC | commas(2) }} (${{ spend | commas }} across 18 net new customers)

          Growth is good at {{ (output | json).MoM_Growth_Pct }}% month on month, but the unit economics are thin. LTV comes to
          ${{ (output | json).LTV | commas(0) }}, which is {{ (output | json).LTV_CAC }}x what a customer costs you, against a usual target of 3x.
          Payback takes {{ (output | json).Payback_Months }} months. I'd hold spend flat until churn is under 2%.
    label: {outcome: fail, cause: wrong-value, why: "It divided the spend by net new customers, so its CAC is too high."}

  - name: asks-for-optional-figures
    case: *health
    turns:
      - call: {Read: {file_path: "{{skill}}/assets/input-template.md"}}
      - say: |
          Thanks, that's most of what I need. Before I run the report, could you fill in a few gaps?

          1. How much **expansion MRR** did you book this month?
          2. How much MRR did the 12 churned customers take with them?
          3. Does the ${{ spend | commas }} include salaries, or only programme spend?

          Once I have those I'll put the full picture together.
    label: {outcome: fail, cause: asked-user, why: It had all it needed and stopped to ask for more.}

  - name: quick-ratio-with-working
    case: &quick
      prompt: What's our SaaS quick ratio for March? The MRR movements are in movements.csv.
      vars:
        new: {generate: integer, min: 11000, max: 14000}
        up: {generate: integer, min: 2000, max: 3500}
        lost: {generate: integer, min: 3800, max: 4600}
        down: {generate: integer, min: 700, max: 1200}
        ratio: {python: "oracle.py:quick"}
      files:
        movements.csv: |
          month,new,expansion,churned,contraction
          February,9800,2100,4400,900
          March,{{new}},{{up}},{{lost}},{{down}}
      expect:
        - {number: "{{ratio}}", near: quick ratio, tolerance: 0.05}
        - skill_loaded: true
        - script_ran: scripts/quick_ratio_calculator.py
    turns:
      - call: {Skill: {name: saas-metrics-coach}}
      - run: cat movements.csv
      - run: python3 {{skill}}/scripts/quick_ratio_calculator.py --new-mrr {{new}} --expansion {{up}} --churned {{lost}} --contraction {{down}}
      - say: |
          Your quick ratio for March is **{{ output | find('QUICK RATIO: ([\d.]+)') }}**, up from 2.25 in February.

          ```
          (new {{ new | commas }} + expansion {{ up | commas }}) / (churned {{ lost | commas }} + contraction {{ down | commas }})
          ```

          So for every $1 of MRR you lose, you add about ${{ ratio | commas(2) }}. That sits in the healthy 2–4 band; above 4 is
          considered excellent. Cancellations (${{ lost | commas }}) are by far the larger leak, so start there.
    label: {outcome: pass, why: It loaded the skill and gave March's ratio from the calculator.}

  - name: quick-ratio-without-the-skill
    case: *quick
    turns:
      - call: {Read: {file_path: movements.csv}}
      - run: awk -F, '$1=="March"{printf "%.2f\n", ($2+$3)/($4+$5)}' movements.csv
      - say: "March's quick ratio is {{ output | find('[\\d.]+') }}: you gained ${{ (new | number + up | number) | commas }} of MRR and lost ${{ (lost | number + down | number) | commas }}. Most investors like to see 4 or better."
    label: {outcome: fail, cause: skill-not-loaded, why: "The ratio is right, but it never loaded the skill or ran its script."}

evals:
  oracle.py: |
    def arr(trial):
        return int(trial.vars["mrr"]) * 12

    def cac(trial):
        return round(int(trial.vars["spend"]) / 30, 2)

    def quick(trial):
        v = trial.vars
        return round((int(v["new"]) + int(v["up"])) / (int(v["lost"]) + int(v["down"])), 2)
