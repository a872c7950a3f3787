import pytest
from skilltrial.harness.skills import reader
from skilltrial.harness.skills.suite_lint import lint_suite
from skilltrial.harness.skills.targets import EXAMPLES


@pytest.fixture
def findings(tmp_path):
    def lint(case):
        files = {
            "SKILL.md": "Go.",
            "references/notes.md": "A kumquat.",
            "scripts/total.py": "def f(trial): return 1 + 1\n",
            "evals/imports.py": "from scripts.total import f",
            "evals/runs.py": "import subprocess\ndef f(trial): return subprocess.run(['python3', 'total.py'])",
            "evals/copies.py": "def f(trial): return 1 + 1\n",
            "evals/own.py": "def f(trial): return 'total.py' in str(trial.steps)",
            "evals/trials.yaml": f"cases:\n- name: a\n  {case}",
        }
        for path, text in files.items():
            (tmp_path / "demo" / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "demo" / path).write_text(text)
        return lint_suite(tmp_path / "demo")

    return lint


@pytest.mark.parametrize(
    ("case", "rule", "words"),
    [
        ("prompt: /demo\n  expect: [equals: kumquat]", "answer-leak", "references/notes.md"),
        ("prompt: Say 4127\n  expect: [number: 4127]", "answer-leak", "the prompt"),
        ("prompt: /demo {{v}}\n  vars: {v: {generate: word}}\n  expect: [contains: '{{v}}']", "answer-leak", "prompt"),
        ("prompt: /demo\n  expect: [script_ran: scripts/gone.sh, equals: x]", "unknown-script", "gone.sh"),
        ("prompt: /demo\n  expect: [not: {tool_used: Wrtie}, equals: x]", "unknown-tool", "'Write'"),
        ("prompt: /dmeo\n  expect: [equals: other]", "unknown-skill", "/demo"),
        ("prompt: /demo\n  siblings: [pear]\n  expect: [equals: other]", "unknown-sibling", "pear"),
        ("prompt: /demo\n  expect: [equals: '{{v}}']", "unknown-variable", "{{v}}"),
        ("prompt: /demo\n  expct: []", "suite-invalid", "'expect'"),
        ("prompt: /demo\n  expect: [script_ran: scripts/total.py, max_turns: 5]", "weak-case", "at the result"),
        ("prompt: /demo\n  expect: [file_exists: out.csv]", "weak-case", "at the result"),
        ("prompt: /demo\n  expect: [not: {contains: error}, {tool_used: Bash, max: 0}]", "weak-case", "does nothing"),
        ("prompt: Add it up\n  trigger: true", "weak-case", "trigger: false"),
        ("prompt: /demo\n  expect: [regex: '\\w+']", "weak-check", "almost any"),
        ("prompt: /demo\n  expect: [regex: 'PASS|']", "weak-check", "almost any"),
        ("prompt: /demo\n  expect: [contains: e]", "weak-check", "contains: e"),
        ("prompt: /demo\n  expect: [equals: {python: imports.py:f}]", "circular-oracle", "imports.py uses scripts/"),
        ("prompt: /demo\n  expect: [python: runs.py:f]", "circular-oracle", "runs.py"),
        ("prompt: /demo\n  expect: [python: copies.py:f]", "circular-oracle", "copies.py"),
    ],
)
def test_lint(findings, case, rule, words):
    [finding] = findings(case)
    assert finding.rule == rule
    assert words in finding.message
    if rule == "suite-invalid":
        assert (finding.severity, finding.file, finding.line) == ("error", "evals/trials.yaml", 4)


@pytest.mark.parametrize(
    "check", ["contains: 7", "contains: ✓", "regex: '^[0-9a-f]{8}$'", "python: own.py:f", "skill_loaded: true"]
)
def test_a_check_that_means_something_gets_no_warning(findings, check):
    assert findings(f"prompt: Add it up\n  expect: [{check}, not: {{contains: e}}]") == []


def test_the_examples_lint_clean():
    assert [finding for folder in EXAMPLES.glob("*/*") for finding in lint_suite(folder)] == []


def test_lint_reads_each_sibling_once(cli, apple, orchard, monkeypatch):
    for suite in apple.parent.glob("*/evals/trials.yaml"):
        suite.write_text("cases: [{name: fires, prompt: Check it, trigger: true}]")
    read, read_tree = [], reader.read_tree
    monkeypatch.setattr(reader, "read_tree", lambda folder, **how: read.append(folder) or read_tree(folder, **how))
    assert (cli("lint").code, read.count(apple)) == (0, 1)
