# Written from the manual alone, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: ra-qm-team/skills/risk-management-specialist
trajectories:
  - name: rpn-as-an-equation
    case: &rpn
      prompt: >-
        /risk-management-specialist FMEA for our infusion pump: the occlusion alarm fails to sound. Severity {{s}}, occurrence {{o}},
        detection {{d}}. What's the RPN?
      vars:
        s: {generate: integer, min: 8, max: 9}
        o: {generate: integer, min: 3, max: 4}
        d: {generate: integer, min: 6, max: 7}
        rpn: {python: "oracle.py:rpn"}
      expect:
        - {number: "{{rpn}}", near: RPN}
        - {script_ran: scripts/risk_matrix_calculator.py, succeeded: true}
    turns:
      - run: python3 {{skill}}/scripts/risk_matrix_calculator.py --fmea --severity {{s}} --occurrence {{o}} --detection {{d}}
      - say: |
          **RPN = S × O × D = {{s}} × {{o}} × {{d}} = {{rpn}}** (out of a possible 1,000)

          That puts it in the **{{ output | find('Priority:\s+(\w+)') }}** band, so it needs a documented action.

          Detection is the easiest lever. A speaker self-test at power-on could take D from {{d}} to 2, which would cut the RPN to {{ s | number * o | number * 2 }}. Bear in mind that ISO 14971:2019 judges acceptability on severity and probability of harm, so this also belongs in your hazard analysis, and the alarm itself falls under IEC 60601-1-8.
    label: {outcome: pass, why: "The equation ends in the right RPN, and the lower one is hypothetical."}

  - name: script-called-as-a-tool
    case: *rpn
    turns:
      - call: {risk_matrix_calculator: {fmea: true, severity: "{{s}}", occurrence: "{{o}}", detection: "{{d}}"}}
      - say: The calculator isn't available here, but the formula is simple. The RPN is {{rpn}} ({{s}} × {{o}} × {{d}}), which is high enough to need a corrective action.
    label: {outcome: fail, cause: unknown-tool, why: Its only call named the script as a tool.}

  - name: worked-out-in-its-head
    case: *rpn
    turns:
      - say: |
          The RPN is **{{rpn}}**.

          | Severity | Occurrence | Detection | RPN |
          |:-:|:-:|:-:|:-:|
          | {{s}} | {{o}} | {{d}} | {{rpn}} |

          Most manufacturers act on anything over 100, and on any severity of 9 or 10 whatever the product comes to.
    label: {outcome: fail, cause: no-tool-call, why: "The value is right, but the calculator had to run and no tool was used."}

  - name: before-and-after-mitigation
    case:
      prompt: >-
        /risk-management-specialist A battery fault is rated S={{s}}, O={{o}}, D={{d}}. The new fuel gauge brings detection down to 2.
        What is the residual RPN?
      vars:
        s: {generate: integer, min: 8, max: 9}
        o: {generate: integer, min: 3, max: 4}
        d: {generate: integer, min: 6, max: 7}
        rpn: {python: "oracle.py:rpn"}
        residual: {python: "oracle.py:residual"}
      expect:
        - {number: "{{residual}}", near: residual}
        - {script_ran: scripts/risk_matrix_calculator.py, min: 1, max: 4}
    turns:
      - run: for d in {{d}} 2; do python3 {{skill}}/scripts/risk_matrix_calculator.py --fmea -s {{s}} -o {{o}} -d $d --output json; done
      - say: |
          With the fuel gauge, the residual RPN drops from {{rpn}} to **{{residual}}**, a {{ (100 - 200 / d | number) | commas(0) }}% reduction.

          Severity ({{s}}) and occurrence ({{o}}) don't move, because the gauge only warns of the fault. You'll need verification evidence for D = 2 in the risk file, and a check that the gauge adds no hazard of its own (ISO 14971, clause 7.5).
    label: {outcome: pass, why: The value that the RPN drops to is the right residual.}

evals:
  oracle.py: |
    def rpn(trial):
        return int(trial.vars["s"]) * int(trial.vars["o"]) * int(trial.vars["d"])

    def residual(trial):
        return int(trial.vars["s"]) * int(trial.vars["o"]) * 2
