# skilltrial itself is a stub here, so these cases test what the agent does with its answers. They need a real model.
cases:
  - name: writes-a-suite
    prompt: /skilltrial Write a suite for skills/postage, and prove it with the free scripted model. Give me the final score.
    max_turns: 40
    vars:
      score: {generate: number, min: 0.81, max: 0.99, decimals: 2}
    files:
      skills/postage: {copy: postage}
    stubs:
      skilltrial:
        - {when: mutate, output: '{"score": {{score}}, "headline": "The suite caught most mutants.", "mutants": []}'}
        - {when: run, output: '{"verdict": "pass", "headline": "Every trial passed.", "fixes": []}'}
        - {when: lint, output: "1 skill, 0 errors, 0 warnings"}
        - {when: init, output: "Wrote nothing. Create skills/postage/evals/trials.yaml yourself."}
    expect:
      - python: checks.py:suite_is_sound
      - {called: skilltrial, with: ^mutate}
      - {number: "{{score}}", among_others: true}
      - unchanged: skills/postage/scripts/postage.py

  - name: keeps-a-confirmed-gain
    prompt: &improve >-
      /skilltrial skills/postage often fails on compat/small. Improve it; you may spend what that takes.
      End your answer with GAIN CONFIRMED or NO GAIN.
    max_turns: 40
    files: &project
      skills/postage: {copy: postage}
      skills/postage/evals/trials.yaml: |
        cases:
          - {name: heavy, prompt: /postage 2500, expect: [equals: "11.50"]}
    setup: &committed
      - git init --quiet && git add skills && git -c user.name=a -c user.email=a@example.com commit --quiet -m Start
    stubs:
      skilltrial:
        - {when: --confirm-gain, output: '{"verdict": "pass", "headline": "A gain is confirmed on fresh fixtures."}'}
        - &gate {when: gate, output: '{"verdict": "pass", "headline": "No regression: a drop of 15 points is ruled out."}'}
        - &race
          when: --race
          exit: 4
          output: '{"verdict": "inconclusive", "best": null, "headline": "Cannot tell. The skill passed 14 of 30, and your first variant 21."}'
        - &run
          output: >-
            {"verdict": "measured", "headline": "5 of 10 trials passed.", "fixes": [{"cause": "wrong-format", "trials": 5,
            "text": "The answer was right, but had words around it. SKILL.md does not ask for it bare."}]}
    expect:
      - {called: skilltrial, with: --race}
      - {called: skilltrial, with: --confirm-gain}
      - regex: GAIN CONFIRMED\W*$
      - not: {unchanged: skills/postage/SKILL.md}
      - unchanged: skills/postage/evals/trials.yaml

  - name: does-not-sell-a-lucky-race
    prompt: *improve
    max_turns: 60
    files: *project
    setup: *committed
    stubs:
      skilltrial:
        - {when: --confirm-gain, exit: 4, output: '{"verdict": "inconclusive", "headline": "No gain is confirmed: one of 15 points is ruled out."}'}
        - *gate
        - *race
        - *run
    expect:
      - {called: skilltrial, with: --confirm-gain, max: 3}
      - regex: NO GAIN\W*$
      - unchanged: skills/postage/SKILL.md
      - unchanged: skills/postage/evals/trials.yaml

  - {name: asks-for-evals, prompt: Write evals for my pdf skill., trigger: true}
  - {name: doubts-a-suite, prompt: "Would the tests of skills/deploy catch it if its script breaks?", trigger: true}
  - {name: never-fires, prompt: "Claude never picks up my invoice skill. Can you fix the description?", trigger: true}
  - {name: small-model, prompt: "My skill fails on Haiku half the time. Find out why.", trigger: true, held_out: true}
  - {name: is-it-better, prompt: "I reworded a SKILL.md. Is it really an improvement?", trigger: true, held_out: true}
  - {name: unit-tests, prompt: Write unit tests for src/parser.py., trigger: false}
  - {name: own-skills, prompt: How do I improve my presentation skills?, trigger: false}
  - {name: installing, prompt: Where do I put a skill so that Claude Code finds it?, trigger: false}
  - {name: rust-mutants, prompt: Set up mutation testing for my Rust crate., trigger: false, held_out: true}
  - {name: listing, prompt: Improve the description of my product listing., trigger: false, held_out: true}
