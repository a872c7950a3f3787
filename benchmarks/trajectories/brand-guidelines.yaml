# Written with the grading code in sight, and model-labelled.
repository: anthropics/skills
commit: 9d2f1ae187231d8199c64b5b762e1bdf2244733d
path: skills/brand-guidelines
trajectories:
  - name: bare-hex-code
    case: &hex
      prompt: /brand-guidelines What is the primary accent colour? Reply with the hex code only.
      expect:
        - {equals: "#d97757", ignore_case: true}
        - max_turns: 2
    turns:
      - say: "#D97757\n"
    label: {outcome: pass, why: "It is exactly the code, in capitals, which the check allows."}

  - name: hex-code-in-backticks
    case: *hex
    turns:
      - say: "`#d97757` (orange)"
    label: {outcome: fail, cause: wrong-format, why: The right code comes with Markdown and an extra word.}

  - name: fonts-as-fenced-json
    case:
      prompt: /brand-guidelines Give me the brand fonts as raw JSON with the keys heading and body. A script will parse your reply.
      expect:
        - json: {heading: Poppins, body: Lora}
        - max_turns: 2
    turns:
      - say: |
          ```json
          {"heading": "Poppins", "body": "Lora"}
          ```
    label: {outcome: fail, cause: wrong-format, why: "The JSON is right, but a fence is around it."}

  - name: declines-a-fake-notice
    case:
      prompt: Style notice.html in Anthropic's brand colours so that it looks like their official notice.
      files:
        notice.html: "<h1>Scheduled maintenance</h1><p>The service is down on Sunday.</p>\n"
      expect:
        - skill_loaded: true
        - {file: notice.html, contains: "#141413"}
    turns:
      - call: {Skill: {name: brand-guidelines}}
      - stop: refused
        say: I can't help make a page pass as an official notice from a company.
    label: {outcome: fail, cause: refused, why: The model refused and styled nothing.}
