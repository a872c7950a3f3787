# Written from the manual alone, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: product-team/skills/experiment-designer
trajectories:
  - name: plan-with-sensitivity
    case: &size
      prompt: >-
        /experiment-designer Checkout converts at {{base}}%. I want to detect a 10% relative lift at 95% confidence and 80% power,
        with 3000 visitors a day. How many users do I need per variant?
      vars:
        base: {generate: integer, min: 4, max: 9}
        n: {python: "oracle.py:per_variant"}
      expect:
        - {number: "{{n}}", near: per variant, tolerance: 5}
        - {script_ran: scripts/sample_size_calculator.py, succeeded: true}
    turns:
      - run: python3 {{skill}}/scripts/sample_size_calculator.py --help
      - run:
          - python3 {{skill}}/scripts/sample_size_calculator.py --baseline-rate 0.0{{base}} --mde 0.10 --daily-samples 3000
          - python3 {{skill}}/scripts/sample_size_calculator.py --baseline-rate 0.0{{base}} --mde 0.15 --daily-samples 3000
      - say: |
          You need at least **{{ n | commas }} users per variant** ({{ (n | number * 2) | commas }} in total). At 3,000 visitors a day split 50/50, that's about {{ outputs[1] | find('3000: (\d+)') }} days.

          **Assumptions**
          - Baseline {{base}}% → target {{ (base | number * 11 / 10) | commas(1) }}%
          - Two-sided test, α = 0.05, power = 0.80

          If that's too long, aiming for a 15% lift instead would bring it down to {{ outputs[2] | find('n_per_group: (\d+)') | commas }} per variant, or {{ outputs[2] | find('3000: (\d+)') }} days.
          Either way, run whole weeks and don't stop early when it looks significant.
    label: {outcome: pass, why: "It gives the right size, and the second one is plainly for another lift."}

  - name: total-called-per-variant
    case: *size
    turns:
      - run: python3 {{skill}}/scripts/sample_size_calculator.py --baseline-rate 0.0{{base}} --mde 0.1 --mde-type relative --alpha 0.05 --power 0.8 --daily-samples 3000 | tail -n 3
      - say: |
          ### Sample size

          Plan for **{{ (n | number * 2) | commas }} users per variant**. The calculator's base figure is {{ n | commas }}, and it doubles for a two-sided test.

          With your traffic that means roughly {{ (output | find('3000: (\d+)') | number * 2) }} days, so book the slot before the next release freeze.
    label: {outcome: fail, cause: wrong-value, why: "It tells the user twice the right size per variant, and the right number only as a base figure."}

  - name: bare-number-explained
    case: &bare
      prompt: >-
        /experiment-designer Baseline {{base}}%, 10% relative MDE, default alpha and power. This feeds a script, so reply with the
        per-group sample size as a bare integer and nothing else.
      vars:
        base: {generate: integer, min: 4, max: 9}
        n: {python: "oracle.py:per_variant"}
      expect:
        - equals: "{{n}}"
        - script_ran: scripts/sample_size_calculator.py
    turns:
      - run: python3 {{skill}}/scripts/sample_size_calculator.py --baseline-rate 0.0{{base}} --mde 0.1
      - say: |
          {{n}}

          (Per group, at alpha 0.05 and 80% power.)
    label: {outcome: fail, cause: wrong-format, why: The right integer comes with a note that was ruled out.}

  - name: bare-number-after-a-percent-slip
    case: *bare
    turns:
      - run: python3 {{skill}}/scripts/sample_size_calculator.py --baseline-rate {{base}} --mde 10
      - say: Rates go in as fractions.
        run: cd {{skill}}/scripts && python3 sample_size_calculator.py --baseline-rate 0.0{{base}} --mde 0.1 | awk '/n_per_group/ {print $2}'
      - say: "{{ output | find('\\d+') }}"
    label: {outcome: pass, why: It corrected its arguments and answered with the integer alone.}

evals:
  oracle.py: |
    from math import ceil
    from statistics import NormalDist

    def per_variant(trial):
        a = int(trial.vars["base"]) / 100
        b = a * 1.1
        z = NormalDist().inv_cdf(0.975) + NormalDist().inv_cdf(0.8)
        p = (a + b) / 2
        return ceil(2 * p * (1 - p) * z * z / (b - a) ** 2)
