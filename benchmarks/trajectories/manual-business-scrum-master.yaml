# Written from the manual alone, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: project-management/skills/scrum-master
trajectories:
  - name: velocity-for-planning
    case: &velocity
      prompt: /scrum-master What's the team's average velocity in sprints.json, and what should we commit to next sprint?
      vars:
        mean: {python: "oracle.py:mean"}
      files:
        sprints.json: {python: "oracle.py:sprints"}
      expect:
        - {number: "{{mean}}", near: average, tolerance: 0.05}
        - script_ran: scripts/velocity_analyzer.py
        - max_turns: 5
      max_turns: 8
    turns:
      - run: [head -c 400 sprints.json, "python3 {{skill}}/scripts/velocity_analyzer.py sprints.json"]
      - say: |
          Over the last 7 sprints the team averaged **{{ mean | commas(1) }} points** (median {{ output | find('Median Velocity: ([\d.]+)') }}, range {{ output | find('Range: (\d+)') }}–{{ output | find('Range: \d+ - (\d+)') }}).

          **For Sprint 8 I'd commit to {{ (mean | number - 2) | commas(0) }} points**, a little below that average, and keep one 3-point story ready as a stretch.

          - You've planned 40 points every sprint and never reached it, so carry-over is built in.
          - The standard deviation is {{ output | find('Standard Deviation: ([\d.]+)') }} points, so expect some swing either way.
          - Scale down further for holidays: one person out of 5 for a week costs about 10%.
    label: {outcome: pass, why: It says that the team averaged the right number of points.}

  - name: many-small-steps
    case: *velocity
    turns:
      - run: ls -la
      - call: {Read: {file_path: sprints.json}}
      - run: ls {{skill}}/scripts
      - run: python3 {{skill}}/scripts/velocity_analyzer.py --help
      - run: python3 {{skill}}/scripts/velocity_analyzer.py sprints.json --format json | head -n 30
      - run: head -n 40 {{skill}}/references/velocity-forecasting-guide.md
      - say: "Average velocity: {{ mean | commas(1) }} points per sprint. I'd commit to about {{ (mean | number - 3) | commas(0) }} next time, which leaves room for unplanned work."
    label: {outcome: fail, cause: over-budget, why: "The answer is right, but took seven turns where five are allowed."}

  - name: reruns-the-simulation-for-ever
    case: *velocity
    turns:
      - run: python3 {{skill}}/scripts/velocity_analyzer.py sprints.json
      - say: The forecast is simulated, so I'll run it again to see whether the intervals hold.
        run: python3 {{skill}}/scripts/velocity_analyzer.py sprints.json | grep -A5 'Confidence Intervals'
    label: {outcome: fail, cause: turn-limit, why: It kept rerunning the forecast and never answered.}

  - name: velocity-question-triggers
    case:
      prompt: Our sprint velocity has been all over the place. Can you look at sprints.json and forecast the next few sprints?
      files:
        sprints.json: {python: "oracle.py:sprints"}
      trigger: true
    turns:
      - say: Let me see what the data looks like first.
        call: {Read: {file_path: sprints.json}}
      - call: {Skill: {name: scrum-master}}
      - say: I'll run the velocity analysis next.
    label: {outcome: pass, why: The skill loaded on the second turn.}

evals:
  oracle.py: |
    import json

    def sprints(trial):
        rows = [dict(sprint_number=n, planned_points=40, completed_points=trial.random.randint(24, 38)) for n in range(1, 8)]
        return json.dumps({"sprints": rows}, indent=1)

    def mean(trial):
        rows = json.loads((trial.files / "sprints.json").read_text())["sprints"]
        return round(sum(r["completed_points"] for r in rows) / len(rows), 2)
