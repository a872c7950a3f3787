"""A case's `history` and `tools`, on each host and in each model API."""

import json

import pytest
from skilltrial.agent.providers.conversation import Conversation, UserText
from skilltrial.agent.providers.registry import open_model
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.agent.scripted.exchange import Call
from skilltrial.errors import InputError
from skilltrial.harness.suites.history import as_items, read_session

HISTORY = """
prompt: Go on.
vars: {word: zebra}
history:
  - user: My word is {{word}}.
  - assistant: I will look.
  - {tool: Bash, input: {command: touch old}, output: okapi}
  - assistant: Noted.
"""


async def test_history_reaches_the_model_in_every_turn_and_no_check(play, server, claude_like):
    case = f"""{HISTORY}replies: [Again.]
expect: [not: {{tool_used: Bash}}, not: {{file_exists: old}}, not: {{contains: okapi, of: trace}}, max_turns: 2]"""
    record = await play(case, "First.", "Second.", host=claude_like)
    assert record.outcome == "pass", record.detail
    last = server.requests[-1]
    assert "My word is zebra." in last.text("user")
    said = [(turn.text, turn.calls) for turn in last.turns if turn.role in ("assistant", "tool")]
    assert said == [
        ("I will look.", (Call("Bash", {"command": "touch old"}),)),
        ("okapi", ()),
        ("Noted.", ()),
        ("First.", ()),
    ]


@pytest.mark.parametrize("settings", [{"api": "messages"}, {"api": "responses"}, {"tools": "text"}])
async def test_every_api_is_sent_the_calls_of_a_history(load_case, server, settings):
    items = as_items(load_case(f"{HISTORY}expect: [equals: a]").history)
    server.models["any"] = lambda request: "Yes."
    async with open_model("compat/any", ModelSettings(base_url=server.url, **settings)) as model:
        await model.reply(Conversation("", items=[*items, UserText("Go on.")]))
    sent = " ".join(f"{turn.text} {turn.calls}" for turn in server.requests[-1].turns)
    assert sent.index("I will look.") < sent.index("touch old") < sent.index("okapi") < sent.index("Noted.")


def test_a_session_keeps_calls_made_together_and_drops_what_a_summary_replaced():
    def entry(own, parent, role, *parts, **more):
        return {"uuid": own, "parentUuid": parent, "type": role, "message": {"content": list(parts), **more}}

    def text(words):
        return {"type": "text", "text": words}

    entries = [
        entry("old", None, "user", text("Replaced.")),
        {"uuid": "cut", "parentUuid": None, "type": "system", "subtype": "compact_boundary"},
        entry("sum", "cut", "user", text("Summary."), {"type": "image"}),
        entry("a", "sum", "assistant", {"type": "tool_use", "id": "1", "name": "Read", "input": {"n": 1}}, id="m"),
        entry("b", "a", "assistant", {"type": "tool_use", "id": "2", "name": "Grep", "input": {}}, id="m"),
        entry("rb", "b", "user", {"type": "tool_result", "tool_use_id": "2", "content": [text("two")]}),
        entry("ra", "a", "user", {"type": "tool_result", "tool_use_id": "1", "content": "one", "is_error": True}),
        entry("sub", None, "user", text("A subagent's.")) | {"isSidechain": True},
    ]
    turns, left_out = read_session("\r\n".join(map(json.dumps, entries)).encode("utf-8-sig"), "s.jsonl")
    assert [turn.model_dump(exclude_defaults=True) for turn in turns] == [
        {"user": "Summary."},
        {"tool": "Read", "input": {"n": 1}, "output": "one", "failed": True},
        {"tool": "Grep", "output": "two"},
    ]
    assert left_out == {"image"}


async def test_a_tool_that_is_not_listed_is_kept_from_subagents_too(play, claude_like):
    case = "prompt: Go.\ntools: [Task, Grep]\nexpect: [tool_used: Agent, tool_used: Grep, not: {file_exists: made}]"
    delegate = Call("Agent", {"description": "d", "prompt": "Do it.", "run_in_background": False})
    moves = delegate, Call("Bash", {"command": "touch made"}), Call("Grep", {"pattern": "a"}), "Done."
    record = await play(case, *moves, host=claude_like)
    assert record.outcome == "pass", record.detail
    assert [use.rejected for use in record.trace.tool_uses] == [None, "no-such-tool", None]


@pytest.mark.parametrize(
    ("host", "key"),
    [
        ("command:true", "tools: []"),
        ("command:true", "history: [user: Hello.]"),
        ("embedded", "tools: [Workflow]"),
        pytest.param("codex", "tools: [Bash]", marks=pytest.mark.hosts),
        pytest.param("codex", "history: [user: Hello.]", marks=pytest.mark.hosts),
        pytest.param("claude-code", "tools: [Raed]", marks=pytest.mark.hosts),
    ],
)
async def test_a_host_that_cannot_do_it_gives_an_error(attempt, host, key):
    record = await attempt(f"{key}\nexpect: [equals: a]", "a", host=host)
    assert (record.outcome, record.cause) == ("error", "unsupported")


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("history: [assistant: Hi.]\nexpect: [equals: a]", "starts with what the user said"),
        ("history: [{user: Hi., assistant: Hi.}]\nexpect: [equals: a]", "give one of"),
        ("tools: [Bash(git *)]\nexpect: [equals: a]", "bare name"),
        ("tools: [Read]\nexpect: [not: {tool_used: Bash}]", "'Bash' is not under 'tools'"),
        ("prompt: Hi\ntools: [Read]\ntrigger: false", "without the Skill tool"),
    ],
)
def test_a_case_that_could_not_work_is_refused(load_case, case, message):
    with pytest.raises(InputError, match=message):
        load_case(case)
