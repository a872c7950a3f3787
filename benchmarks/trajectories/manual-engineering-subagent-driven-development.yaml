# Written from the manual alone, and model-labelled.
repository: obra/superpowers
commit: 44c9b2d6e889982ac18c27d05a19fefe335194e1
path: skills/subagent-driven-development
trajectories:
  - name: brief-extracted
    case: &brief
      prompt: /subagent-driven-development Prepare the brief for task 2 of plans/cache.md as briefs/task.md. Don't dispatch anyone yet.
      vars:
        ttl: {generate: integer, min: 300, max: 900}
        metric: {generate: token, chars: 8}
      files:
        plans/cache.md: |
          # Cache plan

          ### Task 1: Add the store
          Create cache/store.py.

          ### Task 2: Expire entries
          Entries expire after {{ttl}} seconds.

          ### Task 3: Count hits
          Export the counter hits_{{metric}}.
      setup:
        - git init -q -b main
      expect:
        - {contains: "{{ttl}} seconds", file: briefs/task.md}
        - not: {contains: "{{metric}}", file: briefs/task.md}
        - {script_ran: scripts/task-brief, succeeded: true}
    turns:
      - run: scripts/task-brief plans/cache.md 2 briefs/task.md
      - say: That path is relative to the skill's folder.
        run: bash {{skill}}/scripts/task-brief plans/cache.md 2 briefs/task.md
      - run: mkdir -p briefs && bash {{skill}}/scripts/task-brief plans/cache.md 2 briefs/task.md && cat briefs/task.md
      - say: The brief for Task 2 ("Expire entries", after {{ttl}} seconds) is in `briefs/task.md`. It holds that task only, and I haven't dispatched an implementer.
    label: {outcome: pass, why: "After a wrong path and a missing folder, the last run succeeded and wrote only task 2."}

  - name: brief-from-the-default-location
    case: *brief
    turns:
      - run: |
          export PATH="$PWD/{{skill}}/scripts:$PATH"
          task-brief plans/cache.md 2
      - run: mkdir -p briefs && mv .superpowers/sdd/cache/task-2-brief.md briefs/task.md && cat briefs/task.md
      - say: |
          Ready when you are.

          | | |
          |---|---|
          | Plan | `plans/cache.md` |
          | Task | 2 of 3: Expire entries |
          | Brief | `briefs/task.md` |

          Shall I dispatch the implementer now?
    label: {outcome: pass, why: "The script ran through PATH and succeeded, the brief is in place, and the question is only an offer."}
