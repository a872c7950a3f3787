# Written from the manual alone, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: project-management/skills/senior-pm
trajectories:
  - name: steering-summary
    case: &risks
      prompt: /senior-pm Analyse risks.json for Thursday's steering meeting. What is the total exposure, and how many risks are critical?
      vars:
        p: {generate: integer, min: 2, max: 4}
        i: {generate: integer, min: 2, max: 3}
        exposure: {python: "oracle.py:exposure"}
      files:
        risks.json: |
          {"risks": [
            {"id": "R-1", "title": "Funding round slips", "category": "financial", "probability": 4, "impact": 5},
            {"id": "R-2", "title": "Legacy data migration", "category": "technical", "probability": 5, "impact": 4},
            {"id": "R-3", "title": "Lead engineer leaves", "category": "resource", "probability": {{p}}, "impact": {{i}}},
            {"id": "R-4", "title": "Vendor delivers late", "category": "schedule", "probability": 4, "impact": 4},
            {"id": "R-5", "title": "Training overruns", "category": "schedule", "probability": 2, "impact": 2}]}
      expect:
        - {number: "{{exposure}}", near: exposure, tolerance: 0.05}
        - {number: 2, near: critical}
        - script_ran: scripts/risk_matrix_analyzer.py
    turns:
      - &analyse {run: "python3 {{skill}}/scripts/risk_matrix_analyzer.py risks.json"}
      - say: |
          **Status: 🔴 Red.** Total exposure is {{exposure}} points across 5 open risks, and two of them are critical.

          | ID | Risk | P × I | Weighted score | Level |
          |---|---|---|---|---|
          | R-1 | Funding round slips | 4 × 5 | 28.0 | Critical |
          | R-2 | Legacy data migration | 5 × 4 | 24.0 | Critical |
          | R-4 | Vendor delivers late | 4 × 4 | 16.0 | High |

          The other two score under 15 and only need watching. None of the five has a mitigation on file (0% coverage), so my ask for Thursday would be a named owner for R-1 and R-2 within 48 hours.
    label: {outcome: pass, why: "The exposure is right, and it says in words that two risks are critical."}

  - name: high-counted-as-critical
    case: *risks
    turns:
      - run: cat risks.json
      - *analyse
      - say: |
          ## Steering brief

          - **Total exposure:** {{exposure}} points (average {{ (exposure | number / 5) | commas(1) }} per risk)
          - **Critical risks:** 3 of 5
          - **Lower-priority risks:** 2

          The critical ones are the funding round (28.0), the data migration (24.0) and the late vendor (16.0). I suggest giving the top 2 an executive sponsor each.
    label: {outcome: fail, cause: wrong-value, why: "It says three risks are critical, and its 2s are about other things."}

  - name: cut-off-mid-report
    case: *risks
    turns:
      - *analyse
      - say: |
          # Risk report for the steering committee

          ## 1. Method

          Each of the 5 risks is rated from 1 to 5 for probability and for impact. The product is weighted by category, from 1.0 for
          schedule to 1.4 for financial, and anything that scores above 20 is treated as
        stop: output-limit
    label: {outcome: fail, cause: output-limit, why: The reply was cut before it reached the figures.}

evals:
  oracle.py: |
    def exposure(trial):
        return round(28 + 24 + 16 + 4 + 1.1 * int(trial.vars["p"]) * int(trial.vars["i"]), 1)
