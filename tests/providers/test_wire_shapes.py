"""Both sides of each wire format, against the official SDKs' types."""

import json
from collections.abc import Iterator

import anthropic
import httpx
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses import Response
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter
from skilltrial.agent.providers.conversation import Image, ToolResult, UserText
from skilltrial.agent.providers.endpoint import PATHS
from skilltrial.agent.scripted.exchange import Answer, Call
from skilltrial.agent.scripted.server import ScriptedServer

SDK_TYPES = {
    "chat": (CompletionCreateParamsNonStreaming, ChatCompletion),
    "messages": (MessageCreateParamsNonStreaming, anthropic.types.Message),
    "responses": (ResponseCreateParamsNonStreaming, Response),
}
CALLS = (Call("Bash", {"command": "ls é"}), Call("Bash", {"command": "pwd"}))
HELLO = [{"role": "user", "content": "Hello"}]


def exhausted(value):
    """The SDKs declare iterables, which pydantic checks only as they are read."""
    if isinstance(value, dict):
        return {key: exhausted(item) for key, item in value.items()}
    return [exhausted(item) for item in value] if isinstance(value, list | Iterator) else value


@pytest.mark.parametrize("api", SDK_TYPES)
async def test_a_whole_conversation_fits_the_sdk_types(connect, conversation, api):
    model, server = await connect(Answer("Looking.", CALLS), "Done.", api=api, images=True)
    first = await model.reply(conversation)
    conversation.items += [
        first,
        ToolResult(first.calls[0].id, "a.png", images=(Image("image/png", b"\x89PNG"),)),
        ToolResult(first.calls[1].id, "denied", failed=True),
    ]
    conversation.items += [await model.reply(conversation), UserText("Thanks.")]
    last = await model.reply(conversation)

    assert (first.text, [Call(call.name, call.arguments) for call in first.calls]) == ("Looking.", list(CALLS))
    assert (last.text, last.model_version) == ("Done.", "scripted/m")
    request = server.requests[-1]
    assert [result.text for result in request.results] == ["a.png", "denied"]
    assert sum(turn.images for turn in request.turns) == 1
    assert (request.text("system"), request.tools) == ("Be brief.", {"Bash": ["command"]})
    assert "temperature" not in request.body

    request_type, reply_type = SDK_TYPES[api]
    adapter = TypeAdapter(request_type)
    # Validation drops a key that the type lacks, so equality shows that there is none.
    assert exhausted(adapter.validate_python(request.body)) == request.body
    server.models["m"] = lambda _: Answer("Looking.", CALLS)
    async with httpx.AsyncClient(trust_env=False) as client:
        reply_type.model_validate((await client.post(server.url + PATHS[api], json=request.body)).json())


@pytest.mark.parametrize("api", SDK_TYPES)
@pytest.mark.parametrize("stop", ["complete", "refused", "output-limit"])
async def test_the_reason_for_stopping_survives(connect, conversation, api, stop):
    model, _ = await connect(Answer("Some", stop=stop), api=api)
    assert (await model.reply(conversation)).stop == stop


async def test_the_sdks_read_the_scripted_streams(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    async with ScriptedServer({"m": lambda _: Answer("Looking.", CALLS)}) as server:
        async with (
            anthropic.AsyncAnthropic(base_url=server.url.removesuffix("/v1"), api_key="none") as client,
            client.messages.stream(model="m", max_tokens=9, messages=HELLO) as stream,
        ):
            text, *uses = (await stream.get_final_message()).content
        async with openai.AsyncOpenAI(base_url=server.url, api_key="none") as client:
            events = [event async for event in await client.responses.create(model="m", input="Hello", stream=True)]
            chunks = [c async for c in await client.chat.completions.create(model="m", messages=HELLO, stream=True)]

    expected = [call.arguments for call in CALLS]
    assert (text.text, [use.input for use in uses]) == ("Looking.", expected)
    done = [event.item for event in events if event.type == "response.output_item.done"]
    assert [json.loads(item.arguments) for item in done[1:]] == expected
    assert (events[-1].type, events[-1].response.output_text) == ("response.completed", "Looking.")
    assert [json.loads(call.function.arguments) for call in chunks[0].choices[0].delta.tool_calls] == expected
