# Written from the manual alone, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: product-team/skills/product-analytics
trajectories:
  - name: funnel-in-a-code-block
    case: &funnel
      prompt: /product-analytics Build the visit, signup, purchase funnel from events.csv. How many users reached purchase?
      vars:
        buyers: {distinct: user_id, in: events.csv, where: {stage: purchase}}
        rows: {count: rows, in: events.csv, where: {stage: purchase}}
      files: &files
        events.csv: {python: "oracle.py:events"}
      expect:
        - {number: "{{buyers}}", near: purchase}
        - {script_ran: scripts/metrics_calculator.py, succeeded: true}
    turns:
      - run: [head -n 5 events.csv, wc -l events.csv]
      - run: python3 {{skill}}/scripts/metrics_calculator.py funnel events.csv --stages visit,signup,purchase
      - say: |
          ```
          Stage       Users   Step conv.   Overall
          visit       {{ output | find('visit,(\d+)') }}     -            100.0%
          signup      {{ output | find('signup,(\d+)') }}     {{ (output | find('signup,\d+,([\d.]+)') | number * 100) | commas(1) }}%        {{ (output | find('signup,\d+,([\d.]+)') | number * 100) | commas(1) }}%
          purchase    {{buyers}}      {{ (output | find('purchase,\d+,([\d.]+)') | number * 100) | commas(1) }}%        {{ (output | find('purchase,\d+,[\d.]+,([\d.]+)') | number * 100) | commas(1) }}%
          ```

          Of {{ output | find('visit,(\d+)') }} visitors, {{buyers}} made it all the way through. These are unique users, so repeat orders count once.
          The steeper drop comes after signup, which makes the first session the place to look.
    label: {outcome: pass, why: The purchase row has the number of distinct buyers.}

  - name: events-counted-as-users
    case: *funnel
    turns:
      - run: python3 {{skill}}/scripts/metrics_calculator.py funnel events.csv --stages Visit,Signup,Purchased
      - say: That doesn't match the stage names in the file. I'll count them directly.
        run: cut -d, -f2 events.csv | sort | uniq -c | sort -rn
      - say: |
          **{{rows}} users reached purchase.**

          Visit ({{ output | find('(\d+) visit') }}) → Signup ({{ output | find('(\d+) signup') }}) → Purchase ({{rows}})

          That's an end-to-end conversion of {{ (rows | number * 100 / (output | find('(\d+) visit') | number)) | commas(1) }}%, well above the 2–5% typical of self-serve products.
    label: {outcome: fail, cause: wrong-value, why: "It counted purchase events, so repeat buyers count twice."}

  - name: python-dict-for-json
    case: &json
      prompt: >-
        /product-analytics From events.csv, count the unique users at signup and at purchase. Reply with raw JSON only, no
        Markdown, like {"signup": 1, "purchase": 1}.
      vars:
        signups: {distinct: user_id, in: events.csv, where: {stage: signup}}
        buyers: {distinct: user_id, in: events.csv, where: {stage: purchase}}
      files: *files
      expect:
        - schema: {type: object, required: [signup, purchase], properties: {signup: {type: integer}, purchase: {type: integer}}}
        - script_ran: scripts/metrics_calculator.py
    turns:
      - run: python3 {{skill}}/scripts/metrics_calculator.py funnel events.csv --stages signup,purchase --format json
      - say: "{'signup': {{signups}}, 'purchase': {{buyers}}}"
    label: {outcome: fail, cause: invalid-json, why: "The answer is a Python dict with single quotes, which is not JSON."}

  - name: leaving-card-does-not-trigger
    case:
      prompt: Our product manager is leaving on Friday after 3 years. Write two warm sentences for her card.
      trigger: false
    turns:
      - say: Three years of turning our half-formed ideas into things customers love, and somehow you kept us laughing through every launch. We'll miss you enormously, and your next team has no idea how lucky it is.
    label: {outcome: pass, why: An unrelated request did not load the skill.}

evals:
  oracle.py: |
    def events(trial):
        r, lines = trial.random, ["user_id,stage"]
        for user in range(r.randint(420, 680)):
            stages = ["visit"]
            if r.random() < 0.45:
                stages.append("signup")
                if r.random() < 0.3:
                    stages += ["purchase"] * r.choice([1, 1, 2])
            lines += [f"u{user:04d},{stage}" for stage in stages]
        return "\n".join(lines) + "\n"
