# Written from the manual alone, after the grader had been tuned on the others. Model-written and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: marketing-skill/skills/churn-prevention
trajectories:
  - name: split-in-bullets
    case: &split
      prompt: /churn-prevention Using churn.json, how much MRR do we lose each month to voluntary and to involuntary churn?
      files: &metrics
        churn.json: '{"mrr":84000,"monthly_churn_rate_pct":5,"voluntary_churn_pct":70,"current_save_rate_pct":10,"target_save_rate_pct":25,"current_recovery_rate_pct":20,"target_recovery_rate_pct":45,"avg_customer_mrr":120}'
      expect:
        - {number: 2940, near: voluntary}
        - {number: 1260, near: involuntary}
        - unchanged: churn.json
    turns:
      - run: [cat churn.json, "python3 {{skill}}/scripts/churn_impact_calculator.py churn.json"]
      - say: |
          You're losing **$4,200 of MRR a month** (5% of $84,000):

          - **Voluntary (cancellations):** $2,940/mo, or 70% of the loss
          - **Involuntary (failed payments):** $1,260/mo, or 30%

          Hitting your targets would win back another $756 a month: $441 from the cancel flow and $315 from dunning. I'd start with dunning, as it's quicker to ship.
    label: {outcome: pass, why: Both amounts go with the right kind of churn.}
  - name: opportunity-taken-for-loss
    case: *split
    turns:
      - run: python3 {{skill}}/scripts/churn_impact_calculator.py churn.json | tail -n 12
      - say: Voluntary churn costs you **$441** a month and involuntary churn **$315**, so $756 altogether. The two are close enough that I'd fix failed payments first.
    label: {outcome: fail, cause: wrong-value, why: It reports the recoverable amounts as the losses.}
  - name: kinds-swapped-in-prose
    case: *split
    turns:
      - run: python3 {{skill}}/scripts/churn_impact_calculator.py churn.json | grep -F '└─' | awk '{print $NF}'
      - say: |
          Of the $4,200 that churns monthly, $2,940 is involuntary, meaning cards that fail, while the remaining $1,260 comes from voluntary cancellations. Better retry logic is therefore your largest lever.
    label: {outcome: fail, cause: wrong-value, why: The two amounts are swapped.}
  - name: yearly-gain-with-working
    case: &gain
      prompt: We're planning a cancel flow and dunning emails. If we hit the targets in churn.json, how much additional revenue do we keep per year?
      files: *metrics
      expect:
        - skill_loaded: true
        - {number: 9072, near: year}
        - script_ran: scripts/churn_impact_calculator.py
    turns:
      - call: [{Skill: {name: churn-prevention}}, {Read: {file_path: churn.json}}]
      - run: python3 {{skill}}/scripts/churn_impact_calculator.py churn.json > /tmp/impact.txt; cat /tmp/impact.txt
      - say: |
          Hitting both targets keeps an extra **$9,072 per year** ($756/month × 12).

          | | Today | At target |
          |---|---|---|
          | Save rate | 10% | 25% |
          | Payment recovery | 20% | 45% |
          | Saved per month | $546 | $1,302 |
          | Saved per year | $6,552 | $15,624 |

          This doesn't compound retained customers, so treat it as conservative.
    label: {outcome: pass, why: The headline gives the right yearly gain.}
  - name: answers-without-the-skill
    case: *gain
    turns:
      - call: {Read: {file_path: churn.json}}
      - run: python3 -c "print((84000*.05*.7*.15+84000*.05*.3*.25)*12)"
      - say: About **$9,072 a year**, of which $5,292 comes from saved cancellations and $3,780 from recovered payments.
    label: {outcome: fail, cause: skill-not-loaded, why: The sum is right but the skill was never loaded.}
