import pytest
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
        (True, [Call("Skill", {"name": "pear"})], "fail", "sibling-triggered"),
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
