# Written from the manual alone, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: marketing-skill/skills/paid-ads
trajectories:
  - name: channels-under-headings
    case: &cpa
      prompt: /paid-ads Compare the channels in november.csv at a 40% margin. I mainly need the CPA for Meta.
      vars:
        gspend: {generate: integer, min: 8100, max: 9400}
        mspend: {generate: integer, min: 6100, max: 6900}
        mconv: {generate: integer, min: 61, max: 74}
        cpa: {python: "oracle.py:cpa"}
      files:
        november.csv: |
          channel,spend,revenue,conversions
          Google,{{gspend}},33400,152
          Meta,{{mspend}},13900,{{mconv}}
      expect:
        - {number: "{{cpa}}", near: [Meta, CPA], tolerance: 0.01}
        - script_ran: scripts/roas_calculator.py
    turns:
      - run: cat november.csv
      - &both
        run:
          - python3 {{skill}}/scripts/roas_calculator.py --spend {{gspend}} --revenue 33400 --conversions 152 --margin 40
          - python3 {{skill}}/scripts/roas_calculator.py --spend {{mspend}} --revenue 13900 --conversions {{mconv}} --margin 40
      - say: |
          At a 40% margin you need 2.5x ROAS to break even. One channel clears it and one doesn't.

          ### Google ✅
          - **Spend:** ${{ gspend | commas }} for 152 conversions
          - **ROAS:** {{ outputs[1] | find('ROAS\s+([\d.]+)x') }}x
          - **CPA:** ${{ outputs[1] | find('CPA\s+\$([\d.]+)') }}

          ### Meta ⚠️
          - **Spend:** ${{ mspend | commas }} for {{mconv}} conversions
          - **ROAS:** {{ outputs[2] | find('ROAS\s+([\d.]+)x') }}x
          - **CPA:** ${{ cpa | commas(2) }}

          ### What I'd do
          Move 20–30% of the Meta budget to Google and watch it for 2 weeks. These are platform-reported conversions, so some may be counted twice.
    label: {outcome: pass, why: The CPA under the Meta heading is right.}

  - name: transposed-table-swaps-one-row
    case: *cpa
    turns:
      - call: {Read: {file_path: november.csv}}
      - *both
      - say: |
          | November | Google | Meta |
          |---|---|---|
          | Spend | ${{ gspend | commas }} | ${{ mspend | commas }} |
          | Revenue | $33,400 | $13,900 |
          | Conversions | 152 | {{mconv}} |
          | ROAS | {{ outputs[1] | find('ROAS\s+([\d.]+)x') }}x | {{ outputs[2] | find('ROAS\s+([\d.]+)x') }}x |
          | **CPA** | ${{ cpa | commas(2) }} | **${{ outputs[1] | find('CPA\s+\$([\d.]+)') }}** |

          Meta buys customers more cheaply but sits below the 2.5x break-even, so order value is the thing to fix there.
    label: {outcome: fail, cause: wrong-value, why: The two CPAs are in each other's columns.}

  - name: comparison-in-one-paragraph
    case: *cpa
    turns:
      - run: |
          tail -n +2 november.csv | while IFS=, read -r name spend revenue conv; do
            echo "## $name"
            python3 {{skill}}/scripts/roas_calculator.py --spend "$spend" --revenue "$revenue" --conversions "$conv" --margin 40 | grep -E 'ROAS|CPA'
          done
      - say: >-
          Meta's CPA in November was ${{ cpa | commas(2) }}, versus ${{ output | find('CPA\s+\$([\d.]+)') }} on Google. That matters because an average
          Meta order brings in about ${{ (13900 / mconv | number) | commas(0) }}, of which you keep 40%, or ${{ (5560 / mconv | number) | commas(0) }}, so each one is
          costing you more than it earns. Google is comfortably profitable at {{ output | find('ROAS\s+([\d.]+)x') }}x ROAS. Happy to sketch a reallocation if that would help.
    label: {outcome: pass, why: The first sentence gives Meta its own CPA.}

  - name: calculator-not-found
    case: *cpa
    turns:
      - run: python3 scripts/roas_calculator.py --file november.csv --margin 40
      - run: ls scripts; ls *.py; cat november.csv
      - say: |
          The ROAS calculator isn't in this project, so I did the division by hand. Meta's CPA is **${{ cpa | commas(2) }}** (${{ mspend | commas }} / {{mconv}}), and Google's is ${{ (gspend | number / 152) | commas(2) }}.

          Only Google is above the 2.5x break-even ROAS.
    label: {outcome: fail, cause: wrong-path, why: It sought the calculator in the project and never found it.}

evals:
  oracle.py: |
    def cpa(trial):
        return round(int(trial.vars["mspend"]) / int(trial.vars["mconv"]), 2)
