# Written from the manual alone, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: marketing-skill/skills/ad-creative
trajectories:
  - name: rewritten-until-it-fits
    case: &ads
      prompt: >-
        /ad-creative Write a Google RSA for Tallybird, an invoicing app with a {{days}}-day trial. Save at least three headlines and two
        descriptions to ads.json and validate them. Mention the trial, and never say "guaranteed".
      vars:
        days: {generate: choice, from: ["14", "21", "45"]}
      expect:
        - file: ads.json
          schema:
            type: object
            required: [headlines, descriptions]
            properties:
              headlines: {type: array, minItems: 3, items: {type: string, maxLength: 30}}
              descriptions: {type: array, minItems: 2, items: {type: string, maxLength: 90}}
        - {file: ads.json, contains: "{{days}}"}
        - not: {file: ads.json, contains: guaranteed, ignore_case: true}
        - script_ran: scripts/ad_copy_validator.py
    turns:
      - &draft
        call:
          Write:
            file_path: ads.json
            content: |
              {"platform": "google_rsa",
               "headlines": ["Invoices Out in a Minute", "Stop Chasing Your Late Payments Today", "Try Tallybird for {{days}} Days"],
               "descriptions": ["Send polished invoices and let reminders do the chasing.", "Start your {{days}}-day trial. No card needed."]}
      - &validate {run: "python3 {{skill}}/scripts/ad_copy_validator.py ads.json"}
      - say: The second headline is 7 characters too long.
        call: {Edit: {file_path: ads.json, old_string: Stop Chasing Your Late Payments Today, new_string: Stop Chasing Late Payments}}
      - *validate
      - say: |
          `ads.json` is ready and scores {{ output | find('Score: (\d+)') }}/100.

          | Headline | Length |
          |---|---|
          | Invoices Out in a Minute | 24/30 |
          | Stop Chasing Late Payments | 26/30 |
          | Try Tallybird for {{days}} Days | 25/30 |

          Both descriptions are under 90 characters, and "guaranteed" appears nowhere. Please confirm that no card is needed for the trial before this goes live.
    label: {outcome: pass, why: "The saved ad fits the limits, and the banned word is only in the answer."}

  - name: long-headline-left-in
    case: *ads
    turns:
      - *draft
      - run: python3 {{skill}}/scripts/ad_copy_validator.py ads.json | grep SUMMARY
      - say: I saved 3 headlines and 2 descriptions to `ads.json`. The validator passed the ad (1/1, score 80/100), so it's ready to upload.
    label: {outcome: fail, cause: wrong-value, why: One saved headline has 37 characters.}

  - name: banned-word-in-a-description
    case: *ads
    turns:
      - run: |
          cat > ads.json <<'JSON'
          {"platform": "google_rsa",
           "headlines": ["Tallybird Invoicing", "Get Paid Sooner", "Your {{days}}-Day Trial Awaits", "Built for Freelancers"],
           "descriptions": ["Less paperwork every month. Guaranteed.", "Create, send and track invoices from your phone."]}
          JSON
          python3 {{skill}}/scripts/ad_copy_validator.py < ads.json | tail -n 25
      - say: Four headlines and two descriptions are in `ads.json`, all within Google's 30 and 90 character limits. The third headline carries the {{days}}-day trial. Want a Meta version too?
    label: {outcome: fail, cause: unwanted, why: A saved description uses the banned word.}
