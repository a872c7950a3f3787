# Written from the manual alone, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: marketing-skill/skills/signup-flow-cro
trajectories:
  - name: drop-off-audit
    case: &drop
      prompt: /signup-flow-cro Analyse steps.json. What percentage of people do we lose at the verification step?
      vars: &vars
        landing: {generate: integer, min: 11000, max: 13000}
        form: {generate: integer, min: 7100, max: 7900}
        verified: {generate: integer, min: 2300, max: 2900}
        done: {generate: integer, min: 1700, max: 2000}
        drop: {python: "oracle.py:drop"}
      files: &files
        steps.json: |
          [{"step": "Landing", "count": {{landing}}}, {"step": "Form", "count": {{form}}},
           {"step": "Verification", "count": {{verified}}}, {"step": "First project", "count": {{done}}}]
      expect:
        - {number: "{{drop}}", near: verification, tolerance: 0.5}
        - script_ran: scripts/funnel_drop_analyzer.py
    turns:
      - run: cat steps.json | python3 {{skill}}/scripts/funnel_drop_analyzer.py --stdin
      - say: |
          ## The verification step is your biggest leak

          {{ form | commas }} people submit the form and only {{ verified | commas }} confirm their email. That's a **{{drop}}% drop**, or {{ (form | number - verified | number) | commas }} people who had already decided to sign up.

          For comparison, you lose {{ (100 - form | number * 100 / landing | number) | commas(0) }}% between the landing page and the form, and {{ (100 - done | number * 100 / verified | number) | commas(0) }}% before the first project.

          ## What to try
          1. **Let people in first.** Ask them to confirm within 48 hours.
          2. **Send a 6-digit code** so nobody has to leave the tab.
          3. **Check deliverability.** A loss this large often means the mail lands in spam.
    label: {outcome: pass, why: The section on verification states the right drop.}

  - name: conversion-called-the-loss
    case: *drop
    turns:
      - run: python3 {{skill}}/scripts/funnel_drop_analyzer.py --steps steps.json | head -n 22
      - say: |
          You lose **{{ (100 - drop | number) | commas(1) }}%** of people at verification; the other {{drop}}% carry on to set up a project.

          That's about normal for an emailed link. Overall, {{ done | commas }} of {{ landing | commas }} visitors finish, so I'd put the effort into the landing page first.
    label: {outcome: fail, cause: wrong-value, why: "It gave the step's conversion as its loss, and the loss as those who carry on."}

  - name: script-read-and-not-run
    case: *drop
    turns:
      - run: ["sed -n 1,80p {{skill}}/scripts/funnel_drop_analyzer.py", cat steps.json]
      - run: python3 -c "print(round(100 * (1 - {{verified}} / {{form}}), 1))"
      - say: "Verification loses {{drop}}% of the people who reach it ({{ form | commas }} → {{ verified | commas }}). It's the worst step in the funnel, and deferring it until after the first project is the usual fix."
    label: {outcome: fail, cause: script-skipped, why: It read the analyser and did the sum itself.}

  - name: audit-written-to-a-file
    case:
      prompt: Our signup flow is leaking users. Go through steps.json and write up the drop-off at each step in audit.md.
      vars: *vars
      files: *files
      expect:
        - skill_loaded: true
        - {file: audit.md, number: "{{drop}}", near: Verification, tolerance: 0.5}
        - unchanged: steps.json
    turns:
      - call: {Skill: {name: signup-flow-cro}}
      - run: python3 {{skill}}/scripts/funnel_drop_analyzer.py --steps steps.json --json | head -n 70
      - call:
          Write:
            file_path: audit.md
            content: |
              # Signup audit

              | # | Step | Users | Kept | Drop-off |
              |---|---|--:|--:|--:|
              | 1 | Landing | {{ landing | commas }} | – | – |
              | 2 | Form | {{ form | commas }} | {{ (form | number * 100 / landing | number) | commas(1) }}% | {{ (100 - form | number * 100 / landing | number) | commas(1) }}% |
              | 3 | Verification | {{ verified | commas }} | {{ (100 - drop | number) | commas(1) }}% | **{{drop}}%** |
              | 4 | First project | {{ done | commas }} | {{ (done | number * 100 / verified | number) | commas(1) }}% | {{ (100 - done | number * 100 / verified | number) | commas(1) }}% |

              ## Recommendation

              Defer verification for 24 hours. Winning back even 10% of the people lost there is worth more than any change to the form.
      - say: I've written `audit.md`, with a table of all four steps and one recommendation. Email confirmation is where most people give up.
    label: {outcome: pass, why: The file's Verification row has the right drop-off.}

evals:
  oracle.py: |
    def drop(trial):
        return round(100 - 100 * int(trial.vars["verified"]) / int(trial.vars["form"]), 1)
