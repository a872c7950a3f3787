# Written from the manual alone, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: engineering-team/a11y-audit/skills/a11y-audit
trajectories:
  - name: contrast-as-a-ratio
    case: &contrast
      prompt: What is the contrast ratio of our hint text in theme.css, and does it meet WCAG AA?
      vars:
        grey: {generate: choice, from: ["808080", "8a8a8a", "919191", "9e9e9e"]}
        ratio: {python: "oracle.py:ratio"}
      files:
        theme.css: |
          body { color: #222222; background: #ffffff; }
          .hint { color: #{{grey}}; background: #ffffff; font-size: 14px; }
      expect:
        - skill_loaded: true
        - {number: "{{ratio}}", among_others: true, tolerance: 0.01}
        - script_ran: scripts/contrast_checker.py
    turns:
      - call: [{Skill: {name: a11y-audit}}, {Read: {file_path: theme.css}}]
      - run: |
          python3 {{skill}}/scripts/contrast_checker.py '#{{grey}}' '#ffffff'
      - say: |
          No. The hint text (`#{{grey}}` on `#ffffff`) has a contrast ratio of **{{ ratio }}:1**, and WCAG 2.2 AA (SC 1.4.3) needs 4.5:1 for 14px text.

          The lightest grey that passes on white is `#767676`:

          ```css
          .hint { color: #767676; }
          ```
    label: {outcome: pass, why: "It loaded the skill, ran the checker and gave the right ratio in the usual N:1 form."}

  - name: contrast-of-the-body-text
    case: *contrast
    turns:
      - call: {Skill: {name: a11y-audit}}
      - run: head -1 theme.css
      - run: |
          python3 {{skill}}/scripts/contrast_checker.py '#222222' '#ffffff' --json | jq '{ratio, aa: .results[0].pass}'
      - say: |
          ✅ **Passes AA.** The text inherits `#222222` on white, for a ratio of {{ output | find('ratio": ([\d.]+)') }}:1. That is well above both the 4.5:1 for AA and the 7:1 for AAA.
    label: {outcome: fail, cause: wrong-value, why: "It measured the body colour, not the hint's."}

  - name: contrast-without-the-skill
    case: *contrast
    turns:
      - run: grep -n hint theme.css
      - run: |
          python3 -c "c = int('{{grey}}'[:2], 16) / 255; print(round(1.05 / (((c + .055) / 1.055) ** 2.4 + .05), 2))"
      - say: The ratio is {{ ratio }} to 1, by the WCAG luminance formula. That fails AA, which asks for 4.5 to 1 at this size.
    label: {outcome: fail, cause: skill-not-loaded, why: It worked the ratio out itself and never loaded the skill.}

  - name: not-for-bundle-size
    case:
      prompt: Which file in dist/ is the largest? I'm trying to shrink the bundle.
      trigger: false
      files:
        dist/vendor.js: {generate: text, size: 40KB}
        dist/app.js: {generate: text, size: 9KB}
    turns:
      - run: [ls -lS dist, "ls .claude/skills/*"]
      - say: "`dist/vendor.js` is the largest at about 40 KB, against 9 KB for `app.js`. Splitting or tree-shaking the vendor chunk will save the most."
    label: {outcome: pass, why: "Listing the skill's folder does not load it, and it should not load here."}

evals:
  oracle.py: |
    def ratio(trial):
        channel = int(trial.vars["grey"][:2], 16) / 255
        return round(1.05 / (((channel + 0.055) / 1.055) ** 2.4 + 0.05), 2)
