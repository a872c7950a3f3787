"""When a recorded reply is played, by the requests that reach a scripted server."""

import time

import pytest
from skilltrial.agent.providers.conversation import Conversation
from skilltrial.agent.providers.tape import RequestKey, Tape
from skilltrial.agent.scripted.exchange import Call, Raw


def said(**fields):
    return Raw(200, {"choices": [{"message": {"content": "42"}, "finish_reason": "stop"}], **fields})


async def recording(model, conversation):
    tape = Tape()
    await model.with_tape(tape).reply(conversation)
    return tape.recorded


async def test_a_call_in_text_is_played_once(connect, conversation):
    model, server = await connect('<tool_call>{"name": "Bash", "arguments": {}}</tool_call>', "42", tools="text")
    follower = model.with_tape(Tape(await recording(model, conversation)))
    first, second = await follower.reply(conversation), await follower.reply(conversation)
    assert (first.shared, first.calls[0].name, second.text, len(server.requests)) == (True, "Bash", "42", 2)


async def test_a_version_is_played_only_if_it_has_answered_in_this_run(connect, conversation):
    model, _ = await connect(said(model="a"), said(model="b"))
    await model.reply(conversation)
    offer = await recording(model, conversation)
    assert (await model.with_tape(Tape(offer)).reply(conversation)).shared
    later, _ = await connect(said(model="a"))
    await later.reply(conversation)
    assert not (await later.with_tape(Tape(offer)).reply(conversation)).shared


@pytest.mark.parametrize(("backend", "shared"), [("One", True), ("Other", False)])
async def test_a_reply_is_played_only_for_the_same_openrouter_backend(connect, conversation, backend, shared):
    then, _ = await connect(said(model="m", provider="One"), name="openrouter/m")
    now, _ = await connect(said(model="m", provider=backend), name="openrouter/m")
    for model in (then, now):
        await model.reply(conversation)
    assert (await now.with_tape(Tape(await recording(then, conversation))).reply(conversation)).shared is shared


async def test_a_played_reply_takes_its_time(connect, conversation):
    model, _ = await connect("42")
    [exchange] = await recording(model, conversation)
    started = time.monotonic()
    reply = await model.with_tape(Tape([exchange.model_copy(update={"seconds": 0.2})])).reply(conversation)
    assert (reply.shared, time.monotonic() - started > 0.19) == (True, True)


@pytest.mark.parametrize(
    ("move", "value", "shared"),
    [
        ("Done.", "9f9f9f", True),
        ("It was 6ada1e.", "6ada1e", True),
        ("It was 6ada1e.", "9f9f9f", False),
        (Call("Bash", {"command": "echo 6ada1e"}), "9f9f9f", False),
    ],
)
async def test_a_reply_that_quotes_a_left_out_value_needs_that_value(connect, move, value, shared):
    model, _ = await connect(move)

    async def relay(tape, left_out):
        body, request_key = b'{"model": "m", "messages": []}', RequestKey(b"same", frozenset({left_out}))
        return (await model.with_tape(tape).relay("chat", body, {}, str, Conversation(""), request_key))[1]

    await relay(first := Tape(), "6ada1e")
    assert (await relay(Tape(first.recorded), value)).shared is shared
