import pytest
from skilltrial.agent.scripted.exchange import Call
from skilltrial.errors import InputError
from skilltrial.harness.checks.patterns import find
from skilltrial.harness.suites.js_regex import python_pattern

CASE_FOLDER = {
    "group/notes/case.yaml": """
schema_version: "1.1"
name: notes
runs: 3
context: {scaffold_script: fixture.sh, add_dirs: [resources]}
execution: {prompt: Overruled, env: {EVAL_SIZE: 3}}
graders:
  - {type: tool_used, name: fired, tool: Skill, input_match: '"skill"\\s*:\\s*"(?:[\\w-]+:)?demo"'}
  - {type: tool_order, name: order, before: Skill, after: {tool: Bash, input_match: NOTES}}
  - {type: file_exists, name: wrote, path: "**/NOTES.md", weight: 2}
  - {type: file_exists, name: inputs-are-not-created, path: "*.txt", exists: false}
  - {type: regex, name: one, target: {source: file, path: NOTES.md}, pattern: '^- seed3$', flags: m, match: "count:1"}
  - {type: tool_used, name: web, tool: WebFetch}
  - {type: llm, name: mocked, focus: mock_calls, criteria: Posts}
""",
    "group/notes/prompt.md": "---\r\nmax_turns: 5\r\n---\r\n\r\nWrite the notes.\r\n",
    "group/notes/fixture.sh": 'cp "$(dirname "$0")/resources/seed" seed.txt',
    "group/notes/resources/seed": "seed",
    "group/notes/resources/prompt.md": "Data, and not a case.",
    "group/notes/graders/README.md": "Not a grader.",
    "group/notes/graders/sorry.md": "---\ntype: regex\nflags: i\nmatch: not_contains\n---\nSORRY\n",
    "group/notes/graders/told.md": "---\ntype: llm\narm: with-only\n---\nNotes written\n",
}


async def test_a_plugin_eval_case_is_graded_as_its_graders_say(attempt, imported):
    snapshot = imported(CASE_FOLDER)
    [case] = snapshot.suite.cases.values()
    assert (case.name, case.prompt, case.max_turns) == ("notes", "Write the notes.", 5)
    for name in ("'runs'", "no WebFetch tool", "the case has no mocks"):
        assert name in " ".join(snapshot.suite.warnings)
    write = '$ echo "- $(cat seed.txt)$EVAL_SIZE" > NOTES.md; ls -A . "$TMPDIR"'
    good = await attempt(snapshot, Call("Skill", {"name": "demo"}), write, "Notes written")
    assert [check.label for check in good.checks if not check.held] == ["web", "mocked"]
    assert (good.outcome, good.cause, len(good.checks)) == ("error", "unanswerable", 9)
    assert "scaffold" not in good.trace.tool_uses[-1].output
    assert [check.label for check in good.checks if check.needs_skill] == ["fired", "order", "told"]
    bad = await attempt(snapshot, "$ touch new.txt", "Sorry")
    assert (bad.outcome, [check.held for check in bad.checks].count(False)) == ("fail", 7)


@pytest.mark.parametrize(
    ("path", "content", "label"),
    [
        ("graders/b.md", "Must say zebra", "b.md"),
        ("graders/b.md", "", "b.md"),
        ("graders/b.sh", "exit 1", "b.sh"),
        ("grader.md", "---\ntype: llm\n---\nSays zebra", "grader.md"),
        ("case.yaml", "assertions: [Says zebra]", "assertions"),
    ],
)
def test_what_may_be_a_grader_is_not_passed_over(suite_of, path, content, label):
    suite = suite_of({"a/prompt.md": "Go", "a/graders/a.md": "---\ntype: regex\n---\ndone", f"a/{path}": content})
    assert [check.label for check in suite.cases["a"].expect] == ["a", label]
    assert f"'{label}' is left out, so the case cannot pass" in suite.warnings[-1]


def test_a_mistyped_grader_key_gives_its_line(suite_of):
    with pytest.raises(InputError, match=r"graders/a\.md:3: unknown key 'patern'\. Did you mean 'pattern'"):
        suite_of({"one/prompt.md": "Go", "one/graders/a.md": "---\ntype: regex\npatern: x\n---\n"})


@pytest.mark.parametrize(
    ("pattern", "flags", "text", "found"),
    [
        ("a$", "", "a\n", False),
        ("a$", "m", "a\nb", True),
        (r"[$]\$", "", "$$", True),
        (r"\d|[\w]", "", "٣", False),
        (r"\bcaf\b", "", "café", True),
        ("a[^]b", "", "a\nb", True),
        (r"(?<x>a)\k<x>", "gi", "aA", True),
        (r"\u{1F600}", "u", "😀", True),
        ("b", "y", "ab", False),
    ],
)
def test_patterns_mean_what_they_do_in_javascript(pattern, flags, text, found):
    assert bool(find(python_pattern(pattern, flags), text)) == found
