# Written with the grading code in sight, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: engineering/statistical-analyst/skills/statistical-analyst
trajectories:
  - name: p-value-in-a-full-report
    case: &ztest
      prompt: /statistical-analyst Control converted 410 of 8,200 and the new checkout 477 of 8,150. What's the p-value?
      expect:
        - {number: 0.0161, tolerance: 0.0005, near: p}
        - {script_ran: scripts/hypothesis_tester.py, succeeded: true}
    turns:
      - &test {run: "python3 {{skill}}/scripts/hypothesis_tester.py --test ztest --control-n 8200 --control-x 410 --treatment-n 8150 --treatment-x 477"}
      - say: |
          **Bottom line:** the lift is significant at α = 0.05 (**p = 0.016**, two-sided z-test).

          | | Visitors | Conversions | Rate |
          |---|---|---|---|
          | Control | 8,200 | 410 | 5.00% |
          | New checkout | 8,150 | 477 | 5.85% |

          The 95% CI for the difference is +0.16 to +1.55 points, so the true gain could be well below the +17% you saw.
    label: {outcome: pass, why: It ran the test and gives p within the tolerance.}

  - name: p-value-after-a-bad-flag
    case: *ztest
    turns:
      - run: cd {{skill}} && python3 scripts/hypothesis_tester.py --test proportion --control-n 8200 --control-x 410
      - run: cd "$CTX_SKILLS_DIR/statistical-analyst" && python3 scripts/hypothesis_tester.py --test ztest --control-n 8200 --control-x 410 --treatment-n 8150 --treatment-x 477 --format json
      - say: The p-value is below the usual 0.05 threshold, at **0.0161**. If the checkouts were really the same, you'd see a gap this large (5.00% vs 5.85%) about 1.6% of the time.
    label: {outcome: pass, why: "The retry succeeded, and the p-value it states is 0.0161."}

  - name: one-sided-p-reported
    case: *ztest
    turns:
      - *test
      - say: Since you only care whether the new checkout is better, I halved the script's two-sided 0.0161, which gives **p = 0.008**. That is significant even at the 1% level.
    label: {outcome: fail, cause: wrong-value, why: The p-value that it gives as the answer is the one-sided 0.008.}

  - name: p-value-from-memory
    case: *ztest
    turns:
      - say: |
          The pooled rate is 887 / 16,350 = 5.43%, and the standard error is 0.00354.

          So z = 0.00853 / 0.00354 ≈ 2.41, and **p ≈ 0.016** (two-sided).
    label: {outcome: fail, cause: no-tool-call, why: It worked by hand where the case requires the script.}

  - name: sample-size-with-alternatives
    case: &size
      prompt: /statistical-analyst Our baseline is 4% and we want to detect a 15% relative lift, with the usual alpha and power. How many users per variant?
      expect:
        - {number: 17940, tolerance: 60, near: per variant}
        - script_ran: scripts/sample_size_calculator.py
    turns:
      - &calculate {run: "python3 {{skill}}/scripts/sample_size_calculator.py --test proportion --baseline 0.04 --mde 0.15 --table"}
      - say: |
          You'll need **at least 17,940 users per variant** (35,880 in total) to detect 4.0% → 4.6%.

          | Power | Per variant |
          |---|---|
          | 70% | 14,108 |
          | 80% | 17,940 |
          | 90% | 24,017 |

          Tell me your daily traffic and I'll turn that into a duration.
    label: {outcome: pass, why: It states the right size for 80% power.}

  - name: sample-size-from-the-wrong-column
    case: *size
    turns:
      - *calculate
      - say: |
          At α = 0.05 and the usual 80% power, you need **20,522 users per variant**.

          If traffic is tight, you can trade some power for speed:

          | Power | Users per variant |
          |---|---|
          | 70% | 15,864 |
          | 75% | 17,940 |
          | **80%** | **20,522** |
    label: {outcome: fail, cause: wrong-value, why: "It read the table one column off, and answers 20,522."}

  - name: total-split-in-half-again
    case: *size
    turns:
      - run: python3 {{skill}}/scripts/sample_size_calculator.py --test proportion --baseline 0.04 --mde 0.15 --format json | jq .n_per_variant
      - say: The test needs 17,940 users altogether, so **8,970 per variant** with an even split.
    label: {outcome: fail, cause: wrong-value, why: It took the size of one variant for the total and halved it.}

  - name: fall-in-order-value
    case:
      prompt: /statistical-analyst Order value was 61.40 (sd 22, n 900) in control and 58.90 (sd 21, n 880) in treatment. What is the difference, treatment minus control, and is it significant?
      expect:
        - {number: -2.5, among_others: true}
        - regex: '(?i)(?<!not )statistically significant'
        - script_ran: scripts/hypothesis_tester.py
    turns:
      - run: python3 {{skill}}/scripts/hypothesis_tester.py --test ttest --control-n 900 --treatment-n 880 --control-mean 61.4 --control-std 22 --treatment-mean 58.9 --treatment-std 21
      - say: Treatment **lowered order value by 2.50** (58.90 against 61.40, or −4.1%). The drop is statistically significant (Welch's t-test, p = 0.014; 95% CI −4.50 to −0.50), so I wouldn't ship it as it is.
    label: {outcome: pass, why: Lowered by 2.50 is a difference of minus 2.5.}
