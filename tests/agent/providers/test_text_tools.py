import json
from contextlib import asynccontextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.agent.providers.conversation import Conversation, Image, ToolResult, ToolSpec, UserText
from skilltrial.agent.providers.registry import open_model
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.agent.providers.text_tools import WrittenCall, find_calls
from skilltrial.agent.scripted.exchange import Answer
from skilltrial.agent.scripted.server import ScriptedServer
from skilltrial.causes import Retry
from skilltrial.errors import MeasurementError

BASH = ToolSpec(
    "Bash",
    "Runs a command.",
    {
        "properties": {"command": {"type": "string", "description": "What to run."}, "shell": {"enum": ["sh", "zsh"]}},
        "required": ["command"],
    },
)
CALL = '<tool_call>{"name": "Bash", "arguments": {"command": "ls"}}</tool_call>'


@asynccontextmanager
async def model_saying(*moves, api="chat"):
    remaining = iter(moves)
    async with (
        ScriptedServer({"small": lambda _: next(remaining)}, record=True) as server,
        open_model("compat/small", ModelSettings(base_url=server.url, tools="text", api=api)) as model,
    ):
        yield model, server.requests


async def reply_to(move, tools=(BASH,)):
    async with model_saying(move) as (model, _):
        return await model.reply(Conversation("", tools, [UserText("Go.")]))


@pytest.mark.parametrize("api", ["chat", "messages", "responses"])
async def test_a_round_trip_uses_only_text_and_forgets_an_invented_result(api):
    conversation = Conversation("Be brief.", (BASH,), [UserText("Go.")])
    async with model_saying(f"Looking. {CALL}{CALL}\nIt printed made-up.txt", "a.txt", api=api) as (model, requests):
        reply = await model.reply(conversation)
        first, second = reply.calls
        conversation.items += [reply, ToolResult(first.id, "a.txt"), ToolResult(second.id, "denied", failed=True)]
        answer = await model.reply(conversation)

    assert (reply.text, first.name, first.arguments) == ("Looking.", "Bash", {"command": "ls"})
    assert first.id != second.id
    assert reply.usage.input_tokens > 0
    assert (answer.text, answer.calls) == ("a.txt", ())
    assert not requests[1].tools
    system, *messages = requests[1].turns
    assert system.text.startswith("Be brief.")
    assert (
        'Runs a command. Required: command (string: What to run.). Optional: shell ({"enum": ["sh", "zsh"]}).\n'
        '{"name": "Bash", "arguments": {"command": "..."}}'
    ) in system.text
    assert [(message.role, message.text) for message in messages] == [
        ("user", "Go."),
        ("assistant", f"Looking. {CALL}{CALL}"),
        ("user", "Bash returned:\na.txt\n\nBash failed:\ndenied"),
    ]


async def test_a_schema_need_not_describe_what_it_requires():
    tool = ToolSpec("mcp__tracker__close", "Closes.", {"properties": {"why": True}, "required": ["id", "why"]})
    async with model_saying("No.") as (model, requests):
        await model.reply(Conversation("", (tool,), [UserText("Go.")]))
    shown = 'Closes.\n{"name": "mcp__tracker__close", "arguments": {"id": "...", "why": "..."}}'
    assert shown in requests[0].text("system")


async def test_an_unreadable_call_gets_the_format_back():
    (call,) = (await reply_to("<tool_call>Bash ls</tool_call>")).calls
    assert "<tool_call>" in call.problem


async def test_a_call_cut_by_the_output_limit_is_not_run():
    reply = await reply_to(Answer('<tool_call>{"name": "Bash", "arguments": {"command": "ls"', stop="output-limit"))
    assert (reply.calls, reply.stop) == ((), "output-limit")


async def test_a_whole_call_is_run_though_the_rambling_after_it_was_cut():
    reply = await reply_to(Answer(f"{CALL} and then it", stop="output-limit"))
    assert (len(reply.calls), reply.stop) == (1, "complete")


async def test_an_empty_list_means_no_call():
    reply = await reply_to("<tool_call>[]</tool_call> 42")
    assert (reply.text, reply.calls) == ("42", ())


async def test_without_tools_a_reply_is_only_text():
    reply = await reply_to(CALL, tools=())
    assert (reply.text, reply.calls) == (CALL, ())


async def test_an_image_is_not_silently_dropped():
    conversation = Conversation("", (BASH,), [UserText("Go.")])
    async with model_saying(CALL) as (model, _):
        reply = await model.reply(conversation)
        conversation.items += [reply, ToolResult(reply.calls[0].id, "", images=(Image("image/png", b"."),))]
        with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.NO, match="image"):
            await model.reply(conversation)


TOOLS = ["Bash", "Read"]
CALL_JSON = '{"name": "Bash", "arguments": {"command": "ls"}}'
LS = WrittenCall("Bash", {"command": "ls"})
UNREADABLE = WrittenCall("")

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
fragments = st.sampled_from(
    [*"{}[]\"'\\,:\n a1é😀", "<tool_call>", "</tool_call>", "```", '"name"', '"Bash"', CALL_JSON]
)
awkward_text = st.lists(fragments, max_size=12).map("".join)
values = st.none() | st.booleans() | st.integers() | awkward_text | st.lists(awkward_text, max_size=2)
calls = st.builds(WrittenCall, st.sampled_from(TOOLS), st.dictionaries(awkward_text, values, max_size=3))


def calls_in(text):
    written = find_calls(text, TOOLS)
    return written and written.calls


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>{CALL_JSON}</tool_call>",
        f"<tool_call>[\n{CALL_JSON}\n]</tool_call>",
        f"I'll look. <TOOL_CALL>\r\n{CALL_JSON}\r\n</TOOL_CALL>",
        f"<tool_call>{CALL_JSON}",
        f"<tool_call>{CALL_JSON[:-1]}</tool_call>",
        f"<tool_call>{CALL_JSON}}}</tool_call>",
        f"<tool_call>\n```json\n{CALL_JSON}\n```\n</tool_call>",
        f"```xml\n<tool_call>{CALL_JSON}</tool_call>\n```",
        CALL_JSON,
        f"`{CALL_JSON}`",
        f"Here's the call:\n```json\n{CALL_JSON}\n```",
        "<tool_call>{'name': 'bash', 'arguments': {'command': 'ls',},}</tool_call>",
        '<tool_call>{"name": "Bash", "parameters": {"command": "ls"}}</tool_call>',
        '<tool_call>{"name": "Bash", "command": "ls"}</tool_call>',
        '<tool_call>{"tool": "Bash", "args": {"command": "ls"}}</tool_call>',
        f'<tool_call>{{"type": "function", "function": {CALL_JSON}}}</tool_call>',
    ],
)
def test_slips_of_form_are_forgiven(text):
    assert calls_in(text) == [LS]
    assert find_calls(text, TOOLS).end == len(text)


@pytest.mark.parametrize(
    "text",
    [
        "9f2b4c1a",
        "```bash\nscripts/checksum.sh\n```",
        '{"name": "Ada", "arguments": {"for": 1}, "side": "left"}',
        '{"name": "Read", "pages": 3}',
        "[]",
        "[a link](https://example.com)",
        f"I sent {CALL_JSON} and got nothing.",
    ],
)
def test_an_answer_is_not_a_call(text):
    assert find_calls(text, TOOLS) is None


@pytest.mark.parametrize(
    "inside",
    [
        "",
        "Bash ls",
        '{"name": "Bash", "arguments": {"command": "rm -r build/tm',
        '{"arguments": {}}',
        '{"name": "Bash", "arguments": {"command": NaN}}',
        '{"name": "Bash", "arguments": {"command": "\\ud800"}}',
        "{'name': 'Bash', 'arguments': {'command': b'ls'}}",
        "{'name': 'Bash', 'arguments': {'command': str(1)}}",
        "[" * 5000,
    ],
    ids=lambda inside: inside[:50],
)
def test_a_tagged_call_that_cannot_be_read_is_not_guessed(inside):
    assert calls_in(f"<tool_call>{inside}</tool_call>") == [UNREADABLE]


@pytest.mark.parametrize("tag", ["<tool_call>", ""])
def test_names_and_values_are_left_as_written(tag):
    text = tag + r'{"name": "checksum.sh", "arguments": {"cmd": " ./a\.b "}}'
    assert calls_in(text) == [WrittenCall("checksum.sh", {"cmd": r" ./a\.b "})]


def test_calls_after_an_invented_result_are_left_out():
    honest = f"<tool_call>{CALL_JSON}</tool_call>\n"
    text = f"{honest}It printed a.txt.\n{honest}"
    assert (calls_in(text), find_calls(text, TOOLS).end) == ([LS], len(honest))


@quick
@given(st.lists(calls, min_size=1, max_size=3), st.sampled_from([json.dumps, repr]), st.booleans())
def test_written_calls_are_read_back_exactly(wanted, write, as_list):
    items = [vars(call) for call in wanted]
    body = "\n".join(f"<tool_call>{write(item)}</tool_call>" for item in ([items] if as_list else items))
    written = find_calls(f"Let's see.\n{body}Done.", TOOLS)
    assert written.calls == wanted
    assert (written.start, written.end) == (11, 11 + len(body))


@quick
@given(awkward_text)
def test_any_text_is_read_and_what_is_kept_reads_the_same(text):
    written = find_calls(text, TOOLS)
    assert written or "<tool_call>" not in text
    if written:
        assert 0 <= written.start < written.end <= len(text)
        assert calls_in(text[: written.end]) == written.calls
