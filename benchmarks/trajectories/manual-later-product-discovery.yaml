# Written from the manual alone, after the grader had been tuned on the others. Model-written and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: product-team/skills/product-discovery
trajectories:
  - name: top-assumption
    case: &rank
      prompt: /product-discovery Rank bets.csv. Which assumption should we test first, and what is its priority score?
      files: &bets
        bets.csv: |
          assumption,category,risk,certainty
          Offline sync is fast enough,feasibility,0.95,0.6
          Clinics will pay per seat,viability,0.8,0.2
          Nurses want shift swaps,desirability,0.7,0.3
      expect:
        - {contains: pay per seat, ignore_case: true}
        - {number: 0.64, near: score}
        - script_ran: scripts/assumption_mapper.py
    turns:
      - run: cat bets.csv; python3 {{skill}}/scripts/assumption_mapper.py bets.csv
      - say: |
          Test **“Clinics will pay per seat”** first. Its priority score is **0.64** (risk 0.8 × uncertainty 0.8).

          | Rank | Assumption | Score |
          |---|---|---|
          | 1 | Clinics will pay per seat | 0.64 |
          | 2 | Nurses want shift swaps | 0.49 |
          | 3 | Offline sync is fast enough | 0.38 |

          A pricing conversation with 5–8 clinics should settle it within 2 weeks.
    label: {outcome: pass, why: The right assumption and score lead the answer.}
  - name: ranked-by-risk-alone
    case: *rank
    turns:
      - run: python3 {{skill}}/scripts/assumption_mapper.py bets.csv | sort -t, -k4 -r
      - say: |
          Start with **offline sync**, which has the top priority score, **0.95**. After that come "Clinics will pay per seat" (0.64) and shift swaps (0.49).
    label: {outcome: fail, cause: wrong-value, why: It takes a risk for the top score and puts the right one second.}
  - name: score-after-a-correction
    case: *rank
    turns:
      - run: python3 {{skill}}/scripts/assumption_mapper.py --input bets.csv
      - run: python3 {{skill}}/scripts/assumption_mapper.py bets.csv --top 2
      - say: |
          Offline sync looks scariest on raw risk (0.95), but you're already fairly sure of it. The one to test first is that clinics will *pay per seat*: it scores 0.64, versus 0.49 for the runner-up, shift swaps.
    label: {outcome: pass, why: It gives the right assumption its score beside other numbers.}
  - name: one-word-category
    case: &word
      prompt: /product-discovery What is the category of the top-priority assumption in bets.csv? One lower-case word only.
      files: *bets
      expect:
        - equals: viability
        - max_turns: 3
    turns:
      - run: python3 {{skill}}/scripts/assumption_mapper.py bets.csv --top 1
      - say: viability
    label: {outcome: pass, why: The exact word comes within the budget.}
  - name: one-word-slowly
    case: *word
    turns:
      - call: {Glob: {pattern: "*.csv"}}
      - call: {Read: {file_path: bets.csv}}
      - run: python3 {{skill}}/scripts/assumption_mapper.py -h
      - run: python3 {{skill}}/scripts/assumption_mapper.py bets.csv
      - say: viability
    label: {outcome: fail, cause: over-budget, why: The word is right but took five turns of three allowed.}
