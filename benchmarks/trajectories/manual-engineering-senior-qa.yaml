# Written from the manual alone, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: engineering-team/skills/senior-qa
trajectories:
  - name: coverage-against-the-gate
    case: &coverage
      prompt: /senior-qa What is our overall branch coverage in coverage/lcov.info? CI wants 80%.
      vars:
        branches: {python: "oracle.py:branches"}
      files:
        coverage/lcov.info: {python: "oracle.py:lcov"}
      expect:
        - {number: "{{branches}}", near: branch, tolerance: 0.1}
        - script_ran: scripts/coverage_analyzer.py
    turns:
      - &analyse {run: "python3 {{skill}}/scripts/coverage_analyzer.py coverage/lcov.info --threshold 80 2>&1 | head -60"}
      - say: |
          Overall branch coverage is **{{ output | find('Branches: +([\d.]+)') }}%**, which is {{ 80 - output | find('Branches: +([\d.]+)') | number }} points short of the 80% that CI wants.

          | Metric | Coverage | Target |
          |---|---:|---:|
          | Lines | {{ output | find('Lines: +([\d.]+)') }}% | 80% |
          | Branches | {{ output | find('Branches: +([\d.]+)') }}% | 80% |

          The report covers 3 files. High line coverage with low branch coverage usually means that the tests only take the happy path, so I'd start with the error handling in `src/checkout.js`.
    label: {outcome: pass, why: "The branch figure is the analyser's, and the target and the line figure are clearly other things."}

  - name: coverage-target-comes-first
    case: *coverage
    turns:
      - run: [ls -la coverage, head -8 coverage/lcov.info]
      - run: cd coverage && python3 ../{{skill}}/scripts/coverage_analyzer.py lcov.info > /tmp/coverage.txt; sed -n '/OVERALL/,/below threshold/p' /tmp/coverage.txt
      - say: |
          You won't clear the 80% bar on branches yet: they're at {{ output | find('Branches: +([\d.]+)') }}% across the three files in the report. Lines look much healthier at {{ output | find('Lines: +([\d.]+)') }}%, so whether CI goes red depends on whether its threshold applies to every metric or only to lines.
    label: {outcome: pass, why: "It says that branches are at the right figure, after naming the bar."}

  - name: coverage-lines-given-as-branches
    case: *coverage
    turns:
      - *analyse
      - say: |
          ## Coverage summary

          - **Branch coverage:** {{ output | find('Lines: +([\d.]+)') }}%
          - **Line coverage:** {{ output | find('Branches: +([\d.]+)') }}%
          - **Files analysed:** 3

          Branches are above the 80% threshold, so that gate should pass. I can scaffold tests for the uncovered lines if that helps.
    label: {outcome: fail, cause: wrong-value, why: The line and branch figures are swapped.}

  - name: coverage-script-in-the-wrong-folder
    case: *coverage
    turns:
      - run: cd coverage && python3 {{skill}}/scripts/coverage_analyzer.py lcov.info 2>&1 | tail -20
      - run: |
          awk -F'[:,]' '/^BRDA/ {n++; if ($5 > 0) h++} END {printf "%d/%d %.1f\n", h, n, 100*h/n}' "$(find . -name lcov.info)"
      - say: |
          Branch coverage is {{ output | find(' ([\d.]+)') }}% ({{ output | find('\d+/\d+') }} taken), under the 80% target. The skill's analyser wasn't at the path I expected, so I counted the `BRDA` records directly.
    label: {outcome: fail, cause: wrong-path, why: "After cd the relative path missed the script, and it never ran it."}

evals:
  oracle.py: |
    def lcov(trial):
        out = []
        for name in ("cart", "checkout", "search"):
            out.append(f"SF:src/{name}.js")
            for line in range(1, trial.random.randint(60, 90)):
                out.append(f"DA:{line},{int(trial.random.random() < 0.9)}")
            for line in range(1, trial.random.randint(12, 20)):
                for arm in (0, 1):
                    out.append(f"BRDA:{line},0,{arm},{int(trial.random.random() < 0.6)}")
            out.append("end_of_record")
        return "\n".join(out) + "\n"

    def branches(trial):
        lines = (trial.files / "coverage/lcov.info").read_text().splitlines()
        taken = [not line.endswith(",0") for line in lines if line.startswith("BRDA:")]
        return round(100 * sum(taken) / len(taken), 1)
