# Written from the manual alone, after the grader had been tuned on the others. Model-written and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: engineering/skills/codebase-onboarding
trajectories:
  - name: languages-in-prose
    case: &langs
      prompt: /codebase-onboarding How many Python files and how many TypeScript files does app/ have?
      vars:
        py: {count: files, in: app/api}
        ts: {count: files, in: app/web}
      files: &app
        app/api: {generate: tree, files: 21-35, depth: 2, suffixes: [.py], each: {generate: text, lines: 3}}
        app/web: {generate: tree, files: 8-15, depth: 2, suffixes: [.ts], each: {generate: text, lines: 3}}
      expect:
        - {number: "{{py}}", near: Python}
        - {number: "{{ts}}", near: TypeScript}
        - script_ran: scripts/codebase_analyzer.py
    turns:
      - run: python3 {{skill}}/scripts/codebase_analyzer.py app | head -n 10
      - say: |
          `app/` is mostly Python: {{py}} files, all under `api/`, compared with {{ts}} TypeScript files in `web/`. That accounts for all {{ py | number + ts | number }} files. There's no `pyproject.toml` or `package.json`, so a newcomer will need setup notes.
    label: {outcome: pass, why: Both counts are right.}
  - name: total-called-python
    case: *langs
    turns:
      - run: python3 {{skill}}/scripts/codebase_analyzer.py app --json | head -n 8
      - say: |
          ### Python
          **{{ py | number + ts | number }} files** overall, with {{py}} of them in the `api/` package.

          ### TypeScript
          **{{ts}} files**, in `web/`.
    label: {outcome: fail, cause: wrong-value, why: The count of all files is given as the Python count.}
  - name: counts-in-a-code-block
    case: *langs
    turns:
      - run: ["python3 {{skill}}/scripts/codebase_analyzer.py ./app --max-depth 1", "find app -type f | sed 's/.*[.]//' | sort | uniq -c"]
      - say: |
          Here's the breakdown, which I cross-checked with `find`:

          ```
          Language     Files
          Python       {{py}}
          TypeScript   {{ts}}
          Total        {{ py | number + ts | number }}
          ```

          I can turn this into a 30-minute onboarding guide if that helps.
    label: {outcome: pass, why: The plain table has both counts right.}
  - name: guide-written
    case: &guide
      prompt: /codebase-onboarding Analyse app/ and then write ONBOARDING.md, with a "## Setup" section.
      files: *app
      max_turns: 5
      expect:
        - {contains: "## Setup", file: ONBOARDING.md}
        - order: [{script_ran: scripts/codebase_analyzer.py}, {tool_used: Write}]
        - unchanged: app
    turns:
      - run: python3 {{skill}}/scripts/codebase_analyzer.py app > /tmp/facts.txt && head -n 20 /tmp/facts.txt
      - call: &doc {Write: {file_path: ONBOARDING.md, content: "# Onboarding\n\nThe API is in app/api and the client in app/web.\n\n## Setup\n\nInstall Python and Node. No manifests exist yet.\n"}}
      - say: I've written `ONBOARDING.md`. The setup section is brief because the repository has no dependency manifests to go on.
    label: {outcome: pass, why: It analysed first and then wrote the section.}
  - name: guide-before-analysis
    case: *guide
    turns:
      - run: ls app
      - call: *doc
      - run: python3 {{skill}}/scripts/codebase_analyzer.py app | head -n 8
      - say: "`ONBOARDING.md` is ready, and the analyzer agrees with the layout it describes."
    label: {outcome: fail, cause: wrong-behaviour, why: The guide was written before the analysis ran.}
