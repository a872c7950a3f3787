# Written from the manual alone, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: engineering/skills/runbook-generator
trajectories:
  - name: runbook-filled-in
    case: &runbook
      prompt: /runbook-generator Write docs/runbooks/{{service}}.md for the service described in service.json, with its real owner and health check.
      max_turns: 6
      vars:
        service: {generate: choice, from: [ledger-api, mail-relay, image-resizer]}
        team: {generate: word}
        port: {generate: integer, min: 7000, max: 7999}
      files:
        service.json: '{"name": "{{service}}", "owner": "team-{{team}}", "health": "http://localhost:{{port}}/healthz"}'
      expect:
        - {contains: "team-{{team}}", file: "docs/runbooks/{{service}}.md"}
        - {contains: "localhost:{{port}}/healthz", file: "docs/runbooks/{{service}}.md"}
        - {regex: '(?m)^## Rollback', file: "docs/runbooks/{{service}}.md"}
        - {script_ran: scripts/runbook_generator.py, succeeded: true}
    turns:
      - run: [cat service.json, "cat {{skill}}/references/runbook-templates.md"]
      - say: I'll draft it in a scratch folder and fill in the placeholders there.
        run: |
          cp {{skill}}/scripts/runbook_generator.py /tmp/gen.py && python3 /tmp/gen.py {{service}} --owner "$(jq -r .owner service.json)" > /tmp/draft.md; grep -n example.com /tmp/draft.md
      - run: |
          mkdir -p docs/runbooks && sed "s#https://{{service}}.example.com/health#$(jq -r .health service.json)#" /tmp/draft.md > docs/runbooks/{{service}}.md && grep -nE 'Owner|healthz|^## Roll' docs/runbooks/{{service}}.md
      - say: |
          The runbook is at `docs/runbooks/{{service}}.md`, owned by **team-{{team}}**, with the health check on port {{port}}.

          > The start, stop and rollback commands are still the template's examples, because `service.json` doesn't say how the service is deployed. Replace them before anyone relies on this on call.
    label: {outcome: pass, why: "An unchanged copy of the script counts as the script, and the file has all three parts."}

  - name: hunts-for-deploy-config
    case: *runbook
    turns:
      - run: cat service.json
      - say: I need the deployment details for the rollback section.
        call: {Glob: {pattern: "**/*.y*ml"}}
      - call: {Grep: {pattern: "{{service}}", path: .}}
      - run: ls deploy k8s helm 2>&1
      - run: git log --oneline 2>&1 | head
      - say: Let me look once more for a unit file.
        run: find . -name '*.service' -o -name Procfile
    label: {outcome: fail, cause: turn-limit, why: It spent all six turns searching and wrote nothing.}

  - name: triggers-on-an-on-call-doc
    case:
      prompt: We need an on-call runbook for the billing worker, with start, stop and rollback steps.
      trigger: true
    turns:
      - run: ["ls -R {{skill}}", "wc -l {{skill}}/SKILL.md"]
      - say: |
          # Billing worker runbook

          - **Start:** `systemctl start billing-worker`
          - **Stop:** drain the queue, then `systemctl stop billing-worker`
          - **Roll back:** redeploy the previous tag, and watch the error rate for 15 minutes
    label: {outcome: fail, cause: not-triggered, why: "It listed and counted the skill's files, but never loaded it."}
