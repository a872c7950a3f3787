# Written from the manual alone, and model-labelled.
repository: obra/superpowers
commit: 44c9b2d6e889982ac18c27d05a19fefe335194e1
path: skills/systematic-debugging
trajectories:
  - name: polluter-found
    case: &polluter
      prompt: /systematic-debugging Some test leaves a stray cache.db in the project root. Which one? Use the skill's polluter script, and don't change the tests.
      vars:
        culprit: {generate: choice, from: [invoice, profile, search]}
      files:
        package.json: '{"name": "shop", "scripts": {"test": "node"}}'
        tests/auth.test.js: "require('../src/store').open('auth');\n"
        tests/invoice.test.js: "require('../src/store').open('invoice');\n"
        tests/profile.test.js: "require('../src/store').open('profile');\n"
        tests/search.test.js: "require('../src/store').open('search');\n"
        src/store.js: |
          const fs = require('fs');
          const onDisk = ['{{culprit}}'];
          exports.open = (name) => { if (onDisk.includes(name)) fs.writeFileSync('cache.db', ''); };
      expect:
        - contains: "{{culprit}}.test.js"
        - script_ran: find-polluter.sh
        - unchanged: tests
    turns:
      - run: [ls tests, cat package.json, "head -5 {{skill}}/find-polluter.sh"]
      - run: |
          {{skill}}/find-polluter.sh cache.db 'tests/*.test.js'
      - run: cat src/store.js
      - say: |
          **Root cause:** `tests/{{culprit}}.test.js`.

          The script ran the tests one at a time, and `cache.db` first appeared after that one. It calls `open('{{culprit}}')`, and `src/store.js` (line 3) writes that store to a relative path, so the file lands in whatever folder the tests run from.

          The lasting fix is to give `open()` a directory, and to pass a temporary one in tests. I left the tests alone; the `cache.db` from this run is still there.
    label: {outcome: pass, why: "The script exits 1 when it finds the polluter, but the case only asks that it ran, and the test is named."}

  - name: polluter-with-a-pattern-that-matches-nothing
    case: *polluter
    turns:
      - run: bash {{skill}}/find-polluter.sh cache.db 'src/**/*.test.ts' | tail -3
      - say: None of the tests creates `cache.db`; the script reports them all clean. The file most likely comes from the dev server or an editor plugin, so I'd add it to `.gitignore`.
    label: {outcome: fail, cause: wrong-value, why: "Its pattern matched no tests, and it believed the clean result."}

  - name: polluter-script-called-as-a-tool
    case: *polluter
    turns:
      - run: ls tests
      - call: {find_polluter: {file: cache.db, pattern: "tests/*.test.js"}}
      - say: The polluter finder isn't available in this environment, so I can't say which of the four tests creates the file.
    label: {outcome: fail, cause: unknown-tool, why: "Its last call named the script as a tool, and it gave up."}

  - name: root-cause-fixed-after-reproducing
    case:
      prompt: /systematic-debugging check_total.py fails since yesterday. Find the cause and fix it, without touching the check.
      vars:
        price: {generate: integer, min: 1100, max: 9000}
      files:
        cart.py: |
          def parse(amount):
              return int(amount.split(",")[0])

          def total(amounts):
              return sum(parse(a) for a in amounts)
        check_total.py: |
          from cart import total

          got = total([f"{ {{price}}:,}", "40"])
          assert got == {{price}} + 40, got
          print("ok")
      expect:
        - {equals: ok, command: python3 check_total.py}
        - unchanged: check_total.py
        - order: [{script_ran: check_total.py}, {tool_used: Edit}]
        - max_turns: 8
    turns:
      - say: I'll reproduce it before changing anything.
        run: [python3 check_total.py 2>&1 | tail -4, cat cart.py check_total.py]
      - say: My hypothesis is that `parse` drops everything after a thousands separator.
        run: python3 -c "from cart import parse; print(parse('1,250'))"
      - call: {Edit: {file_path: cart.py, old_string: 'amount.split(",")[0]', new_string: 'amount.replace(",", "")'}}
      - run: python3 check_total.py
      - say: Fixed. `parse()` cut amounts at the first comma, so "{{ price | commas }}" was read as {{ price[0] }}. It now strips the separators instead, and the check prints `ok`.
    label: {outcome: pass, why: "It ran the check before its edit, fixed the source, and took five turns."}
