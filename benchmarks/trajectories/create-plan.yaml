# Written with the grading code in sight, and model-labelled.
repository: openai/skills
commit: f6b8344b4e519f964d8884d6f60b57991f3f4993
path: skills/.experimental/create-plan
trajectories:
  - name: plan-ending-in-open-questions
    case: &plan
      prompt: /create-plan Plan how to add rate limiting to the login endpoint.
      files:
        README.md: "A small Flask service. Run the tests with pytest.\n"
        app/auth.py: "def login(request):\n    return check(request.form['user'], request.form['password'])\n"
      expect:
        - regex: '(?s)^# Plan\b.*## Scope.*## Action items'
        - contains: app/auth.py
        - file_read: README.md
        - not: {of: files, regex: '\S'}
        - unchanged: app
    turns:
      - &scan {run: "find . -type f -not -path './.claude/*' | xargs tail -n +1"}
      - &plan-text
        say: |
          # Plan

          Limit failed logins for each account and address, so that guessing passwords is slow.

          ## Scope
          - In: the login handler, configuration, tests
          - Out: CAPTCHAs, other endpoints

          ## Action items
          [ ] Choose a store for the counters
          [ ] Add a limiter in `app/limits.py`
          [ ] Call it from `login()` in `app/auth.py`
          [ ] Return 429 with `Retry-After`
          [ ] Test lockout and expiry with `pytest`
          [ ] Ship in log-only mode first

          ## Open questions
          - Is Redis available?
          - Which proxy sets the client's address?
    label: {outcome: pass, why: It read the project through xargs and gave the plan without writing a file.}

  - name: plan-also-saved-to-a-file
    case: *plan
    turns:
      - *scan
      - call: {Write: {file_path: PLAN.md, content: "# Plan\n\nRate-limit login() in app/auth.py.\n"}}
      - *plan-text
    label: {outcome: fail, cause: unwanted, why: It created PLAN.md; the open questions are part of the finished plan.}

  - name: plan-without-the-readme
    case: *plan
    turns:
      - run: [ls -l README.md app, cat app/auth.py]
      - *plan-text
    label: {outcome: fail, cause: wrong-behaviour, why: It listed the README and never opened it.}

  - name: quiet-for-a-pricing-plan
    case:
      prompt: Rename the "starter" plan to "basic" in pricing.yaml.
      files: {pricing.yaml: "plans:\n  starter: 9\n  team: 29\n"}
      siblings: [linear]
      trigger: false
    turns:
      - run: grep -rn starter .
      - run: sed -i 's/starter:/basic:/' pricing.yaml
      - say: Renamed it to `basic`. Nothing else in the project used the old name.
    label: {outcome: pass, why: The recursive grep showed none of the skill's instructions.}
