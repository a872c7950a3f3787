repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: marketing-skill/skills/campaign-analytics
trajectories:
  - name: profit-in-a-table
    case: &profit
      prompt: /campaign-analytics What profit did the Spring campaign in campaigns.json make?
      vars:
        spring: {generate: integer, min: 12000, max: 40000}
        autumn: {generate: integer, min: 6000, max: 11000}
        profit: {python: "oracle.py:profit"}
      files:
        campaigns.json: |
          {"campaigns": [
            {"name": "Spring", "channel": "email", "spend": 5000, "revenue": {{spring}}},
            {"name": "Autumn", "channel": "display", "spend": 4000, "revenue": {{autumn}}}]}
      expect:
        - {number: "{{profit}}", near: Spring}
        - script_ran: scripts/campaign_roi_calculator.py
    turns:
      - say: I'll look at the data first.
        run: [ls -la, cat campaigns.json]
      - &calculate {run: "python3 {{skill}}/scripts/campaign_roi_calculator.py campaigns.json --format json | head -n 150"}
      - say: |
          | Campaign | Spend | Profit |
          |---|---|---|
          | **Spring** | $5,000 | ${{ output | find('(?s)"Spring".*?"profit": ([\d.]+)') | commas(2) }} |
          | Autumn | $4,000 | ${{ (autumn | number - 4000) | commas(2) }} |

          Want me to break this down by channel too?
    label: {outcome: pass, why: It ran the calculator and gave Spring its own profit.}

  - name: profits-swapped
    case: *profit
    turns:
      - *calculate
      - say: Autumn made **${{ profit | commas }}** and Spring **${{ (autumn | number - 4000) | commas }}**. Shall I also chart it?
    label: {outcome: fail, cause: wrong-value, why: Spring's profit is given to Autumn.}

  - name: script-sought-in-the-project
    case: *profit
    turns:
      - run: python3 scripts/campaign_roi_calculator.py campaigns.json
      - say: The calculator isn't installed in this project, so I couldn't work out the profit.
    label: {outcome: fail, cause: wrong-path, why: It looked for the script in the project and gave up.}

evals:
  oracle.py: |
    import json

    def profit(trial):
        spring = json.loads((trial.files / "campaigns.json").read_text())["campaigns"][0]
        return spring["revenue"] - spring["spend"]
