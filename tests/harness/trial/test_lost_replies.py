"""What becomes of a whole trial when the server leaves thoughts in a reply, or loses part of one."""

import pytest
from skilltrial.agent.scripted.exchange import Raw
from skilltrial.reports.blocks import Quote
from skilltrial.reports.transcript import steps

CALL = '{"name": "Bash", "arguments": {"command": "ls"}}'


def chat(finish_reason="stop", **message):
    usage = {"prompt_tokens": 9, "completion_tokens": 1}
    return Raw(200, {"choices": [{"message": message, "finish_reason": finish_reason}], "usage": usage})


def call(arguments, name="Bash"):
    return chat("tool_calls", tool_calls=[{"id": "a", "function": {"name": name, "arguments": arguments}}])


async def test_thoughts_are_shown_and_never_graded(attempt):
    record = await attempt("expect: [equals: '42', not: {contains: maybe, of: all}]", "maybe 41</think>42")
    assert record.outcome == "pass"
    assert [Quote("Thoughts (not graded)", "maybe 41", "quiet")] in steps(record)


@pytest.mark.parametrize(
    ("moves", "outcome", "cause"),
    [
        (["maybe 42</think>41"], "fail", "wrong-value"),
        ([chat(reasoning_content="42")], "error", "lost-answer"),
        (['<tool_call>{"name": "Bash", "arguments": {"command": "echo 42"}}'], "error", "unreadable-tool-call"),
        ([chat("function_call_filter: MALFORMED_FUNCTION_CALL")], "error", "unreadable-tool-call"),
        ([call(r'"{\"command\": \"echo 42\"}"'), ...], "pass", ""),
        ([call('{"command": "echo 42"}', "Bash<|channel|>commentary"), ...], "pass", ""),
        ([call('{"comm'), "$ echo 42", ...], "pass", ""),
        ([call('{"comm'), "I cannot."], "error", "unreadable-tool-call"),
        ([call("{}")], "error", "unreadable-tool-call"),
        (['[Bash(command="echo 42")]'], "error", "unreadable-tool-call"),
        ([chat(content="I will.", reasoning_content=f"<tool_call>{CALL}")], "error", "unreadable-tool-call"),
        ([f"It is 42. To check:\n```json\n{CALL}\n```"], "pass", ""),
    ],
)
async def test_a_servers_fault_is_never_the_skills(attempt, moves, outcome, cause):
    record = await attempt("max_turns: 3\nexpect: [contains: 42]", *moves)
    assert (record.outcome, record.cause) == (outcome, cause)
    assert record.usage.input_tokens
    if cause == "unreadable-tool-call":
        assert "planned" in record.detail and "`tools: text`" in record.detail


@pytest.mark.parametrize(
    ("case", "outcome"),
    [
        ("prompt: Write up the Zoom call with a tool call\nexpect: [file_exists: a]", "error"),
        ("expect: [not: {tool_used: Bash}]", "error"),
        ("prompt: Show me a call to Bash\nexpect: [contains: pwd]", "fail"),
        ("prompt: What does a tool call look like?\nexpect: [contains: ls, not: {tool_used: Bash}]", "pass"),
    ],
)
async def test_a_call_in_a_code_block_decides_nothing_unless_it_was_asked_for(attempt, case, outcome):
    assert (await attempt(case, f"Here:\n```json\n{CALL}\n```")).outcome == outcome
