"""Servers that drop tools or context and say nothing."""

import pytest
from skilltrial.agent.providers.conversation import ToolResult, UserText
from skilltrial.agent.scripted.exchange import Answer, Call, Raw
from skilltrial.causes import Retry
from skilltrial.errors import MeasurementError


def tokens_in(messages):
    return 20 + sum(len(message.text.split()) for message in messages)


def keeping(window):
    """A server that, like Ollama, drops the oldest messages until the rest fit."""

    def model(request):
        system, *rest = request.turns
        while len(rest) > 1 and tokens_in([system, *rest]) > window:
            rest.pop(0)
        return Answer(calls=(Call("Bash", {}),), input_tokens=min(tokens_in([system, *rest]), window))

    return model


async def read_words(model, conversation, count):
    reply = await model.reply(conversation)
    conversation.items += [reply, ToolResult(reply.calls[0].id, "word " * count)]
    return await model.reply(conversation)


async def test_a_server_whose_count_ignores_tools_is_reported(connect):
    model, _ = await connect(lambda request: Answer("ready", input_tokens=tokens_in(request.turns)))
    with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.STOP_MODEL, match="drops tools"):
        await model.preflight()


@pytest.mark.parametrize(
    ("reply", "requests"),
    [
        (Answer(calls=(Call("ready", {}),), input_tokens=10), 1),
        (Answer("The tools were counted, and I ignore them."), 2),
        (Answer("My server does not count.", input_tokens=0), 1),
        (Answer("My server's count is a constant.", input_tokens=10), 4),
    ],
)
async def test_no_server_is_accused_without_proof(connect, reply, requests):
    model, server = await connect(reply)
    await model.preflight()
    assert len(server.requests) == requests


async def test_preflight_turns_a_rejected_parameter_into_an_unusable_model(connect):
    model, _ = await connect(Raw(400, {"error": {"message": "Unsupported value: temperature"}}))
    with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.STOP_MODEL, match="temperature"):
        await model.preflight()


async def test_a_cut_first_prompt_is_not_measured(connect, conversation):
    model, _ = await connect(keeping(500))
    conversation.items.append(UserText("word " * 1000))
    with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.NO, match="cut the conversation"):
        await model.reply(conversation)


async def test_dropped_instructions_are_not_measured(connect, conversation):
    model, _ = await connect(keeping(1000))
    conversation.items.append(UserText("word " * 600))
    with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.NO, match="cut the conversation"):
        await read_words(model, conversation, 600)


async def test_a_known_window_catches_a_cut_too_small_to_show_in_the_count(connect, conversation):
    model, _ = await connect(keeping(1000), context_window=1000)
    conversation.items.append(UserText("word " * 50))
    with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.NO, match="window of 1000"):
        await read_words(model, conversation, 950)


@pytest.mark.parametrize("listed_as", ["m:latest", "its-twin:latest"])
async def test_ollama_is_asked_for_its_window(connect, conversation, monkeypatch, listed_as):
    model, server = await connect(keeping(1000), name="ollama/m")
    ours, other = {"details": {"family": "llama"}}, {"name": "other", "context_length": 9000}
    lists = {
        "/api/ps": Raw(200, {"models": [other, ours | {"name": listed_as, "context_length": 1000}]}),
        "/api/tags": Raw(200, {"models": [ours | {"name": "m:latest"}]}),
    }
    usual = server._reply_to
    monkeypatch.setattr(server, "_reply_to", lambda path, *rest: lists.get(path) or usual(path, *rest))
    with pytest.raises(
        MeasurementError, check=lambda error: error.retry is Retry.NO, match=r"window of 1000.*OLLAMA_CONTEXT_LENGTH"
    ):
        await read_words(model, conversation, 990)


@pytest.mark.parametrize("server", [keeping(9000), Answer(calls=(Call("Bash", {}),), input_tokens=100)])
async def test_a_whole_conversation_is_measured_even_if_the_count_is_a_constant(connect, conversation, server):
    model, _ = await connect(server, context_window=9000)
    assert (await read_words(model, conversation, 3000)).calls


async def test_a_reply_cut_by_the_context_is_not_the_models_failure(connect, conversation):
    model, _ = await connect(Raw(200, {"content": [], "stop_reason": "model_context_window_exceeded"}), api="messages")
    with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.NO, match="context"):
        await model.reply(conversation)


async def test_a_reply_cut_by_a_full_context_is_not_the_models_failure(connect, conversation):
    cut = (Answer("Hel", stop="output-limit", input_tokens=tokens) for tokens in (4000, 4095))
    model, _ = await connect(*cut)
    assert (await model.reply(conversation)).stop == "output-limit"
    with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.NO, match="context filled up"):
        await model.reply(conversation)
