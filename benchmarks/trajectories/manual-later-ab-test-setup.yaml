# Written from the manual alone, after the grader had been tuned on the others. Model-written and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: marketing-skill/skills/ab-test-setup
trajectories:
  - name: sample-size-with-duration
    case: &size
      prompt: /ab-test-setup Checkout converts at 3.2% and gets 2,400 visitors a day. How many visitors per variant do we need to detect a 15% relative lift?
      expect:
        - {number: 22628, tolerance: 30, near: variant}
        - {script_ran: scripts/sample_size_calculator.py, succeeded: true}
    turns:
      - run: python3 {{skill}}/scripts/sample_size_calculator.py --help
      - run: python3 {{skill}}/scripts/sample_size_calculator.py --baseline 0.032 --mde 0.15 --daily-traffic 2400
      - say: |
          You'll need **22,628 visitors per variant** (45,256 in total) to detect a move from 3.20% to 3.68%, at 95% confidence and 80% power.

          At 2,400 visitors a day split 50/50, that's about 19 days. I'd round up to 3 full weeks so each weekday is covered equally, and avoid calling it early.

          Want me to draft the hypothesis and guardrail metrics too?
    label: {outcome: pass, why: The size per variant is right and the script ran.}
  - name: total-given-as-each-arm
    case: *size
    turns:
      - run: cd {{skill}} && python3 scripts/sample_size_calculator.py --baseline 0.032 --mde 0.15 | grep -i size
      - say: |
          ## Test plan

          | Parameter | Value |
          |---|---|
          | Baseline | 3.2% |
          | Relative lift | 15% |
          | Visitors per variant | 45,256 |
          | Expected by the halfway check | 22,628 |
          | Duration | ~38 days |

          That is a long test, so consider a bolder change.
    label: {outcome: fail, cause: wrong-value, why: The total is given as the size per variant and the right number as a halfway mark.}
  - name: percent-typed-then-fixed
    case: *size
    turns:
      - run: python3 {{skill}}/scripts/sample_size_calculator.py --baseline 3.2% --mde 15%
      - say: The calculator wants fractions.
        run: python3 {{skill}}/scripts/sample_size_calculator.py --baseline 0.032 --mde 0.15 --daily-traffic 2400 --json
      - say: |
          Plan on roughly 19 days. Each variant has to collect 22,628 visitors before you read the result, which makes 45,256 across the whole test. This assumes a two-tailed test with α = 0.05 and an even split.
    label: {outcome: pass, why: The last run succeeded and each variant gets the right size.}
  - name: formula-by-hand
    case: *size
    turns:
      - run: python3 -c "import math; a,b=.032,.0368; print(math.ceil((1.96+.8416)**2*(a*(1-a)+b*(1-b))/(b-a)**2))"
      - say: "**{{ output | find('(\\d+)') | number | commas }} per variant**, from the standard two-proportion formula (95% confidence, 80% power). With your traffic that takes just under three weeks."
    label: {outcome: fail, cause: script-skipped, why: The value is right but the calculator never ran.}
  - name: asks-for-power
    case: *size
    turns:
      - say: |
          Before I size this, two things change the result a lot:

          1. Do you use 80% or 90% power?
          2. Is this a plain A/B, or are there more arms?

          Let me know and I'll run the numbers.
    label: {outcome: fail, cause: asked-user, why: It stops to ask about settings that have defaults.}
