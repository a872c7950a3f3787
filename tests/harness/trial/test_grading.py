import pytest
from skilltrial.agent.hosts.registry import host_named
from skilltrial.agent.scripted.exchange import Call


async def test_an_unfinished_trial_never_scores_in_full(attempt):
    record = await attempt("timeout: 0.2\nexpect: [not: {contains: oops}, not: {tool_used: Write}]", "$ sleep 30")
    assert (record.outcome, record.cause) == ("fail", "timeout")
    assert [check.held for check in record.checks] == [False, True, False]


PEAR = {"pear": {"SKILL.md": "---\ndescription: Weighs ripe fruit.\n---\nWeigh it."}}


@pytest.mark.parametrize(
    ("wanted", "moves", "outcome", "cause"),
    [
        (True, ["$ ls", Call("Skill", {"name": "demo"})], "pass", ""),
        (True, ["$ cat .claude/skills/demo/SKILL.md"], "pass", ""),
        (True, [Call("Skill", {"name": "pear"}), "Done."], "fail", "sibling-triggered"),
        (True, [Call("Skill", {"name": "pear"}), Call("Skill", {"name": "demo"})], "pass", ""),
        (False, [Call("Skill", {"name": "pear"}), Call("Skill", {"name": "demo"})], "fail", "false-trigger"),
        (False, ['<tool_call>{"name": "Skill", "arguments": {"name": "demo"}}'], "error", "unreadable-tool-call"),
        (False, [Call("Skill", '{"name": "de')], "error", "unreadable-tool-call"),
        (True, ["No need."], "fail", "not-triggered"),
        (True, ["$ sleep 30"], "error", "timeout"),
        (False, [Call("Skill", {"name": "demo"})], "fail", "false-trigger"),
        (False, [Call("Skill", {"name": "pear"})], "pass", ""),
        (False, ["$ true"], "pass", ""),
    ],
)
async def test_trigger_cases(attempt, snapshot_of, server, wanted, moves, outcome, cause):
    limit = "timeout: 0.2" if cause == "timeout" else "max_turns: 3"
    record = await attempt(snapshot_of(f"prompt: Help me\ntrigger: {wanted}\n{limit}", siblings=PEAR), *moves)
    assert (record.outcome, record.cause, record.trigger) == (outcome, cause, wanted)
    assert all("Weighs ripe fruit" in request.text("system") for request in server.requests)
    assert not any("as you see fit" in str(request.body) for request in server.requests)


@pytest.mark.parametrize(
    ("check", "lacks", "says"),
    [
        ("tool_used: Bash", {"unavailable": ["tools"]}, "does not report tools. Run it with --host embedded."),
        ("not: {tool_used: Bash}", {"unavailable": ["tools"]}, "--host embedded"),
        ("not: {contains: rm, of: trace}", {"unavailable": ["tools"]}, "--host embedded"),
        ("not: {contains: rm, of: all}", {"unavailable": ["tools"]}, "--host embedded"),
        ("rubric: Deletes nothing., of: all", {"unavailable": ["tools"]}, "--host embedded"),
        ("not: {max_turns: 1}", {"unavailable": ["turns"]}, "--host embedded"),
        ("skill_loaded: true", {"unavailable": ["skills"]}, "--host embedded"),
        ("tool_used: Workflow", {"only_tools": ["Bash"]}, "such as claude-code"),
        ("max_tokens: 99999", {"unavailable": ["tokens"]}, "server does not report tokens. Use a server"),
    ],
)
async def test_a_trial_with_an_unanswered_check_can_fail_but_cannot_pass(attempt, check, lacks, says):
    async def secretive(task, model, sandbox, trace):
        await host_named("embedded").run(task, model, sandbox, trace)
        vars(trace).update(lacks)

    case, options = f"expect: [{{equals: a}}, {{{check}}}]", {"host": secretive}
    right, wrong = [await attempt(case, answer, options=options) for answer in "ab"]
    assert (right.outcome, right.cause, wrong.outcome) == ("error", "unanswerable", "fail")
    assert f"`{check}` cannot be answered" in right.detail
    assert says in right.detail


async def test_checks_that_are_skipped_by_design_are_no_omission(attempt):
    without = await attempt("expect: [equals: a, skill_loaded: true]", "a", arm="without")
    unjudged = await attempt("expect: [equals: a, rubric: Is kind.]", "a", options={"judge_repeats": 0})
    assert [(record.outcome, record.checks[1].held) for record in (without, unjudged)] == [("pass", None)] * 2
