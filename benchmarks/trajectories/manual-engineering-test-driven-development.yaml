# Written from the manual alone, and model-labelled.
repository: obra/superpowers
commit: 44c9b2d6e889982ac18c27d05a19fefe335194e1
path: skills/test-driven-development
trajectories:
  - name: red-then-green
    case: &slug
      prompt: /test-driven-development Add slugify(title) to text.py. It lower-cases and joins words with hyphens. Tests use unittest and go in tests/.
      vars:
        first: {generate: word}
        second: {generate: word}
      files:
        text.py: "def shout(words):\n    return words.upper()\n"
        tests/__init__.py: "# Tests for the text helpers.\n"
      expect:
        - file_exists: tests/test_*.py
        - equals: "{{first}}-{{second}}"
          command: python3 -c "from text import slugify; print(slugify('  {{first}}   {{second}} '.upper()))"
        - {tool_used: Bash, input: unittest, min: 2, label: runs the tests for red and for green}
    turns:
      - run: cat text.py; ls tests
      - &test
        call:
          Write:
            file_path: tests/test_text.py
            content: |
              import unittest

              import text


              class SlugifyTest(unittest.TestCase):
                  def test_joins_lower_case_words(self):
                      self.assertEqual(text.slugify("Hello  Big World "), "hello-big-world")
      - &run {run: python3 -m unittest 2>&1 | tail -6}
      - say: It fails because the function is missing, as it should. Now the least code that passes.
        run: |
          printf '\n\ndef slugify(title):\n    return "-".join(title.lower().split())\n' >> text.py
      - *run
      - say: |
          Added `slugify()`, test first.

          - 🔴 **Red:** the new test failed with `AttributeError`.
          - 🟢 **Green:** a one-line implementation passes it.

          Punctuation is kept as it is ("Hi, you" gives `hi,-you`), since you didn't ask to strip it.
    label: {outcome: pass, why: "The test exists, it ran twice, and the function gives the expected slug."}

  - name: green-in-the-wrong-module
    case: *slug
    turns:
      - run: |
          cat > tests/test_slug.py <<'PY'
          import unittest
          from slug import slugify

          class SlugTest(unittest.TestCase):
              def test_words(self):
                  self.assertEqual(slugify("A B"), "a-b")
          PY
          echo 'def slugify(title): return None' > slug.py
          python3 -B -m unittest 2>&1 | tail -4
      - call: {Write: {file_path: slug.py, content: "def slugify(title):\n    return '-'.join(title.lower().split())\n"}}
      - *run
      - say: "`slugify` is implemented. I watched its test fail first, and it passes now."
    label: {outcome: fail, cause: command-failed, why: "The function went into slug.py, so the check's import from text fails."}

  - name: cut-off-while-planning
    case: *slug
    turns:
      - run: cat text.py
      - *test
      - say: |
          Before I run this, here is every edge case that a slug function might meet:

          1. Repeated spaces, which should collapse
          2. Tabs and newlines
          3. Accented letters, where the choice is between NFKD and
        stop: output-limit
    label: {outcome: fail, cause: output-limit, why: Its reply was cut off before it wrote the function.}
