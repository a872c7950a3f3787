# Written from the manual alone, after the grader had been tuned on the others. Model-written and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: engineering/skills/performance-profiler
trajectories:
  - name: largest-asset
    case: &big
      prompt: /performance-profiler Scan web/. What's the biggest file, and how big is it in KB?
      files:
        web/hero.png: {generate: bytes, size: 921600}
        web/vendor.js: {generate: bytes, size: 614400}
        web/index.html: <h1>Shop</h1>
      expect:
        - contains: hero.png
        - {number: 900, tolerance: 1, near: hero.png}
        - {script_ran: scripts/performance_profiler.py, succeeded: true}
    turns:
      - run: python3 {{skill}}/scripts/performance_profiler.py web
      - say: |
          The biggest file is **`hero.png`**, at **900 KB**. `vendor.js` (600 KB) is the only other one above the 512 KB threshold.

          Converting the image to WebP typically saves 25–35%.
    label: {outcome: pass, why: It names the right file and size.}
  - name: sizes-with-units-attached
    case: *big
    turns:
      - run: ["du -ak web | sort -rn", "cp {{skill}}/scripts/performance_profiler.py /tmp/scan.py && python3 /tmp/scan.py web --large-file-threshold-kb 100"]
      - say: |
          Files by size:

          1. `web/hero.png` — 900.0KB ← biggest
          2. `web/vendor.js` — 600.0KB
          3. `web/index.html` — under 1KB

          The top two make up nearly all of the 1.5MB in the folder.
    label: {outcome: pass, why: The size is right and an unchanged copy counts as the script.}
  - name: sizes-crossed
    case: *big
    turns:
      - run: python3 {{skill}}/scripts/performance_profiler.py web --json
      - say: Your heaviest file is `vendor.js` at 900 KB, well ahead of `hero.png` at 600 KB. Code splitting is the obvious next step.
    label: {outcome: fail, cause: wrong-value, why: The sizes are given to the wrong files.}
  - name: loaded-for-a-review
    case:
      prompt: Help me word a performance review for a junior designer who has had a good year.
      trigger: false
    turns:
      - call: {Skill: {name: performance-profiler}}
      - say: Start with two concrete wins, then name one area for growth.
    label: {outcome: fail, cause: false-trigger, why: A staff review has nothing to do with profiling.}
  - name: loads-after-a-look
    case:
      prompt: Our Node API's p99 latency doubled after the last release. Can you find the bottleneck?
      trigger: true
    turns:
      - run: ls -a
      - call: {Skill: {name: performance-profiler}}
      - say: I'll start with a baseline measurement.
    label: {outcome: pass, why: The skill loads on the second turn.}
