import pytest
from skilltrial.harness.skills.suite_lint import lint_suite
from skilltrial.harness.skills.targets import EXAMPLES


@pytest.mark.parametrize(
    ("case", "rule", "words"),
    [
        ("prompt: /demo\n  expect: [equals: kumquat]", "answer-leak", "references/notes.md"),
        ("prompt: Say 4127\n  expect: [number: 4127]", "answer-leak", "the prompt"),
        ("prompt: /demo {{v}}\n  vars: {v: {generate: word}}\n  expect: [contains: '{{v}}']", "answer-leak", "prompt"),
        ("prompt: /demo\n  expect: [script_ran: scripts/gone.sh]", "unknown-script", "gone.sh"),
        ("prompt: /demo\n  expect: [not: {tool_used: Wrtie}]", "unknown-tool", "'Write'"),
        ("prompt: /dmeo\n  expect: [equals: other]", "unknown-skill", "/demo"),
        ("prompt: /demo\n  siblings: [pear]\n  expect: [equals: other]", "unknown-sibling", "pear"),
        ("prompt: /demo\n  expect: [equals: '{{v}}']", "unknown-variable", "{{v}}"),
        ("prompt: /demo\n  expct: []", "suite-invalid", "'expect'"),
    ],
)
def test_lint(tmp_path, case, rule, words):
    files = {
        "SKILL.md": "Go.",
        "references/notes.md": "A kumquat.",
        "evals/trials.yaml": f"cases:\n- name: a\n  {case}",
    }
    for path, text in files.items():
        (tmp_path / "demo" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "demo" / path).write_text(text)
    [finding] = lint_suite(tmp_path / "demo")
    assert finding.rule == rule
    assert words in finding.message
    if rule == "suite-invalid":
        assert (finding.severity, finding.file, finding.line) == ("error", "evals/trials.yaml", 4)


def test_the_examples_lint_clean():
    assert [finding for folder in EXAMPLES.glob("*/*") for finding in lint_suite(folder)] == []
