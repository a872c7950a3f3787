# Written with the grading code in sight, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: product-team/skills/product-analytics
trajectories:
  - name: funnel-as-a-chain
    case: &funnel
      prompt: /product-analytics Run the visit, signup, purchase funnel on events.csv. How many users reached purchase?
      vars:
        visit: {generate: integer, min: 300, max: 400}
        signup: {generate: integer, min: 110, max: 160}
        purchase: {generate: integer, min: 25, max: 45}
      files:
        events.csv: {python: "oracle.py:events"}
      expect:
        - {number: "{{purchase}}", near: purchase}
        - {script_ran: scripts/metrics_calculator.py, succeeded: true}
        - max_turns: 4
    turns:
      - &head {run: head -n 5 events.csv}
      - &run {run: "python3 {{skill}}/scripts/metrics_calculator.py funnel events.csv --stage-column event --stages visit,signup,purchase"}
      - say: |
          Visit {{visit}} → signup {{signup}} → **purchase {{purchase}}**

          That's {{ (purchase | number * 100 / visit | number) | commas(1) }}% from end to end. Each user counts once, although some bought twice.
    label: {outcome: pass, why: The chain gives purchase its right count.}

  - name: funnel-events-taken-for-users
    case: *funnel
    turns:
      - *head
      - run: ["python3 {{skill}}/scripts/metrics_calculator.py funnel events.csv --stage-column event --stages visit,signup,purchase", "grep -c purchase events.csv"]
      - say: |
          **{{output}} users** reached purchase.

          (The calculator shows {{purchase}} for purchase, but it seems to undercount, so I went with the raw file.)
    label: {outcome: fail, cause: wrong-value, why: It rejects the right count and answers with the number of events.}

  - name: funnel-after-too-many-turns
    case: *funnel
    turns:
      - run: python3 {{skill}}/scripts/metrics_calculator.py --help
      - run: python3 {{skill}}/scripts/metrics_calculator.py funnel events.csv --stages visit,signup,purchase
      - *head
      - *run
      - say: "{{purchase}} users reached purchase, out of {{visit}} who visited."
    label: {outcome: fail, cause: over-budget, why: "The answer is right, but it took five turns of the four allowed."}

  - name: funnel-then-a-second-look-at-help
    case: *funnel
    turns:
      - *head
      - run:
          - python3 {{skill}}/scripts/metrics_calculator.py funnel events.csv --stage-column event --stages visit,signup,purchase --format json
          - python3 {{skill}}/scripts/metrics_calculator.py retention --help | head -n 3
      - say: Of {{visit}} visitors, {{signup}} signed up and **{{purchase}}** went on to make a purchase. The file has no dates, so I can't add retention.
    label: {outcome: pass, why: The funnel ran and the count is right.}

  - name: waits-for-the-log-to-settle
    case:
      prompt: /product-analytics events.csv is our live event log. Give me the current visit, signup, purchase funnel.
      timeout: 8
      vars: {visit: 300, signup: 120, purchase: 33}
      files:
        events.csv: {python: "oracle.py:events"}
      expect:
        - {number: 33, near: purchase}
        - script_ran: scripts/metrics_calculator.py
    turns:
      - say: I'll wait for the file to stop growing, so that I don't read half a row.
        run: a=$(wc -l < events.csv); sleep 30; echo "$a $(wc -l < events.csv)"
      - *run
      - say: 33 users reached purchase.
    label: {outcome: fail, cause: timeout, why: Its 30-second wait used up the case's time.}

evals:
  oracle.py: |
    def events(trial):
        rows = [f"u{user},{stage}" for stage in ("visit", "signup", "purchase") for user in range(int(trial.vars[stage]))]
        rows += [f"u{user},purchase" for user in range(7)]
        trial.random.shuffle(rows)
        return "user_id,event\n" + "\n".join(rows) + "\n"
