from contextlib import asynccontextmanager

import pytest
from skilltrial.agent.providers.conversation import Conversation, Image, ToolResult, ToolSpec, UserText
from skilltrial.agent.providers.registry import open_model
from skilltrial.agent.providers.settings import ModelSettings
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
    system, *turns = requests[1].turns
    assert system.text.startswith("Be brief.")
    assert (
        'Runs a command. Required: command (string: What to run.). Optional: shell ({"enum": ["sh", "zsh"]}).\n'
        '{"name": "Bash", "arguments": {"command": "..."}}'
    ) in system.text
    assert [(turn.role, turn.text) for turn in turns] == [
        ("user", "Go."),
        ("assistant", f"Looking. {CALL}{CALL}"),
        ("user", "Bash returned:\na.txt\n\nBash failed:\ndenied"),
    ]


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
