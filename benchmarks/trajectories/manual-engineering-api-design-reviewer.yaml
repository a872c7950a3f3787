# Written from the manual alone, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: engineering/skills/api-design-reviewer
trajectories:
  - name: breaking-count-in-a-table
    case: &diff
      prompt: /api-design-reviewer How many breaking changes are there between specs/v1.json and specs/v2.json?
      vars:
        removed: {generate: integer, min: 3, max: 5}
        added: {generate: integer, min: 6, max: 8}
      files: &specs
        specs/v1.json: {python: "oracle.py:old"}
        specs/v2.json: {python: "oracle.py:new"}
      expect:
        - {number: "{{removed}}", near: breaking}
        - {script_ran: scripts/breaking_change_detector.py, succeeded: true}
    turns:
      - run: |
          S=$PWD/{{skill}}/scripts
          cd specs && python3 "$S/breaking_change_detector.py" v1.json v2.json --format json > /tmp/diff.json && jq -c '.summary, [.changes[] | select(.changeType == "breaking") | .oldValue]' /tmp/diff.json
      - say: |
          # API review: v1 → v2

          | Category | Count |
          |---|---|
          | 🔴 Breaking | **{{ removed }}** |
          | 🟡 Potentially breaking | 0 |
          | 🟢 Non-breaking | 1 |
          | ✨ Enhancements | {{ added }} |
          | Total | {{ removed | number + added | number + 1 }} |

          Every breaking change is a removed endpoint, such as `GET /orders`, so existing clients will get a 404. This needs a major version (2.0.0), ideally after a 90-day deprecation period.
    label: {outcome: pass, why: "The Breaking row has the right count, and the script succeeded."}

  - name: specs-in-the-wrong-order
    case: *diff
    turns:
      - run: python3 {{skill}}/scripts/breaking_change_detector.py $(ls -r specs/*.json) | head -16
      - say: |
          There are {{ added }} breaking changes and {{ removed }} enhancements between the two specs. All of the former are removed endpoints, so I'd ship this as a new major version.
    label: {outcome: fail, cause: wrong-value, why: "It compared v2 with v1, so the right number is given to the enhancements."}

  - name: detector-crash-behind-a-pipe
    case: *diff
    turns:
      - run: python3 {{skill}}/scripts/breaking_change_detector.py --old specs/v1.json --new specs/v2.json 2>/dev/null | grep -i breaking || true
      - run: comm -23 <(jq -r '.paths | keys[]' specs/v1.json) <(jq -r '.paths | keys[]' specs/v2.json)
      - say: "I found **{{ removed }} breaking changes**, all of them endpoints that v2 drops: {{ output.split() | join(', ') }}."
    label: {outcome: fail, cause: script-failed, why: "The detector's only run failed on unknown flags, which the pipe hid."}

  - name: bump-in-a-sentence
    case:
      prompt: "/api-design-reviewer Which version bump does specs/v2.json need over specs/v1.json? A script reads your reply, so give one word: major, minor or patch."
      vars:
        removed: {generate: integer, min: 1, max: 3}
        added: {generate: integer, min: 1, max: 3}
      files: *specs
      expect:
        - {equals: major, ignore_case: true}
        - script_ran: scripts/breaking_change_detector.py
    turns:
      - run: python3 {{skill}}/scripts/breaking_change_detector.py specs/v1.json specs/v2.json | tail -8
      - say: |
          **major**

          v2 removes `GET /orders`, which breaks existing clients.
    label: {outcome: fail, cause: wrong-format, why: "The word is right, but it comes with Markdown and an explanation."}

evals:
  oracle.py: |
    import json

    OLD = "orders invoices refunds coupons carts users teams roles".split()
    NEW = "events exports hooks labels notes plans quotas seats".split()

    def spec(version, names):
        get = {"get": {"responses": {"200": {"description": "OK"}}}}
        return json.dumps({"openapi": "3.0.3", "info": {"title": "Shop", "version": version}, "paths": {f"/{n}": get for n in names}})

    def old(trial):
        return spec("1.4.0", OLD)

    def new(trial):
        return spec("1.5.0", OLD[int(trial.vars["removed"]):] + NEW[:int(trial.vars["added"])])
