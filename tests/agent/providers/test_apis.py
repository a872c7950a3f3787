"""Each API against the official SDKs' types, and against what real servers are documented or reported to send."""

import gzip
import json
from collections.abc import Iterator

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter
from skilltrial.agent.hosts.proxy.meter import hosted_feature, prompt_text
from skilltrial.agent.providers.apis import api_format
from skilltrial.agent.providers.apis.common import ContextFull, IncompleteReply
from skilltrial.agent.providers.conversation import Conversation, Image, ToolResult, ToolSpec, UserText
from skilltrial.agent.providers.endpoint import PATHS
from skilltrial.agent.scripted import apis
from skilltrial.agent.scripted.exchange import Answer, Call, Raw
from skilltrial.agent.scripted.server import ScriptedServer
from skilltrial.causes import Retry
from skilltrial.errors import MeasurementError

APIS = ("chat", "messages", "responses")
# The SDKs take seconds to import, so only the tests that need them do, and in one process.
with_sdks = pytest.mark.xdist_group("sdks")
CALLS = (Call("Bash", {"command": "ls é"}), Call("Bash", {"command": "pwd"}))
HELLO = [{"role": "user", "content": "Hello"}]


def sdk_types(api):
    """The types of a request and of its reply."""
    from anthropic.types import Message, message_create_params
    from openai.types.chat import ChatCompletion, completion_create_params
    from openai.types.responses import Response, response_create_params

    return {
        "chat": (completion_create_params.CompletionCreateParamsNonStreaming, ChatCompletion),
        "messages": (message_create_params.MessageCreateParamsNonStreaming, Message),
        "responses": (response_create_params.ResponseCreateParamsNonStreaming, Response),
    }[api]


def exhausted(value):
    """The SDKs declare iterables, which pydantic checks only as they are read."""
    if isinstance(value, dict):
        return {key: exhausted(item) for key, item in value.items()}
    return [exhausted(item) for item in value] if isinstance(value, list | Iterator) else value


@with_sdks
@pytest.mark.parametrize("api", APIS)
async def test_a_whole_conversation_fits_the_sdk_types(connect, conversation, api):
    model, server = await connect(Answer("Looking.", CALLS), "Done.", api=api, images=True)
    first = await model.reply(conversation)
    conversation.items += [
        first,
        ToolResult(first.calls[0].id, "a.png", images=(Image("image/png", b"\x89PNG"),)),
        ToolResult(first.calls[1].id, "denied", failed=True),
    ]
    conversation.items += [await model.reply(conversation), UserText("Thanks.")]
    conversation.schema = {"title": "Wanted"}
    last = await model.reply(conversation)

    assert (first.text, [Call(call.name, call.arguments) for call in first.calls]) == ("Looking.", list(CALLS))
    assert (last.text, last.model_version) == ("Done.", "scripted/m")
    request = server.requests[-1]
    assert [result.text for result in request.results] == ["a.png", "denied"]
    assert sum(message.images for message in request.turns) == 1
    assert (request.text("system"), request.tools) == ("Be brief.", {"Bash": ["command"]})
    assert "temperature" not in request.body
    assert '"schema": {"title": "Wanted"}' in json.dumps(request.body)

    request_type, reply_type = sdk_types(api)
    adapter = TypeAdapter(request_type)
    # Validation drops a key that the type lacks, so equality shows that there is none.
    assert exhausted(adapter.validate_python(request.body)) == request.body
    server.models["m"] = lambda _: Answer("Looking.", CALLS)
    async with httpx.AsyncClient(trust_env=False) as client:
        reply_type.model_validate((await client.post(server.url + PATHS[api], json=request.body)).json())


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("stop", ["complete", "refused", "output-limit"])
async def test_the_reason_for_stopping_survives(connect, conversation, api, stop):
    model, _ = await connect(Answer("Some", stop=stop), api=api)
    assert (await model.reply(conversation)).stop == stop


@with_sdks
async def test_the_sdks_read_the_scripted_streams(monkeypatch):
    import anthropic
    import openai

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


def completion(finish_reason="stop", beside=None, **message):
    choice = {"message": {"role": "assistant", **message}, "finish_reason": finish_reason}
    return Raw(200, {"model": "m", "choices": [choice], **(beside or {})})


def tool_call(arguments, id="a", **more):
    return {"id": id, "type": "function", "function": {"name": "Bash", "arguments": arguments}, **more}


async def take_turn(model, conversation):
    reply = await model.reply(conversation)
    conversation.items += [reply, *(ToolResult(call.id, "ok") for call in reply.calls)]
    return reply


@pytest.mark.parametrize(
    ("sent", "read", "unreadable"),
    [
        ('{"command":  "ls"}', {"command": "ls"}, False),
        ({"command": "ls"}, {"command": "ls"}, False),
        (json.dumps('{"command": "ls"}'), {"command": "ls"}, False),
        ("", {}, True),
        (None, {}, True),
        ('"ls"', {}, True),
        ('{"command": "l', {}, True),
        ('["ls"]', {}, True),
        ('{"command": "\\ud800"}', {}, True),
        pytest.param("[" * 5000, {}, True, id="deep"),
    ],
)
async def test_any_arguments_are_read_or_reported_and_replayed_as_json(connect, conversation, sent, read, unreadable):
    model, server = await connect(completion(content=None, tool_calls=[tool_call(sent)]), "Done.")
    [call] = (await take_turn(model, conversation)).calls
    await model.reply(conversation)
    assert (call.arguments, bool(call.problem)) == (read, unreadable)
    assert json.loads(server.requests[1].body["messages"][2]["tool_calls"][0]["function"]["arguments"]) == read


@pytest.mark.parametrize("sent", ["", None, "null"])
async def test_a_tool_without_parameters_needs_no_arguments(connect, sent):
    model, _ = await connect(completion(tool_calls=[tool_call(sent)]))
    [call] = (await model.reply(Conversation("", (ToolSpec("Bash", "", {}),)))).calls
    assert (call.arguments, call.problem, call.mangled) == ({}, None, False)


async def test_missing_and_repeated_ids_are_made_unique(connect, conversation):
    model, server = await connect(completion(tool_calls=[tool_call("{}", id) for id in ("a", "a", "", None)]))
    for _ in range(3):
        await take_turn(model, conversation)
    messages = server.requests[-1].body["messages"]
    asked = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    assert len(set(asked)) == 8
    assert asked == [message["tool_call_id"] for message in messages if message["role"] == "tool"]


async def test_chat_reasoning_and_signatures_come_back_untouched(connect, conversation):
    call = tool_call('{"command":  "ls"}', extra_content={"google": {"thought_signature": "sig"}})
    reply = completion(content=None, reasoning_content="", reasoning_details=[{"data": "x"}], tool_calls=[call])
    model, server = await connect(reply, "Done.")
    await take_turn(model, conversation)
    await model.reply(conversation)
    assert server.requests[1].body["messages"][2] == reply.body["choices"][0]["message"]


async def test_messages_thinking_comes_back_untouched_and_the_prompt_is_cached(connect, conversation):
    content = [
        {"type": "thinking", "thinking": "", "signature": "sig"},
        {"type": "redacted_thinking", "data": "x"},
        *({"type": "tool_use", "id": id, "name": "Bash", "input": {}} for id in "ab"),
    ]
    model, server = await connect(Raw(200, {"content": content, "stop_reason": "tool_use"}), "Done.", api="messages")
    conversation.items += [await model.reply(conversation), ToolResult("a", ""), UserText("Also"), ToolResult("b", "")]
    await model.reply(conversation)
    body = server.requests[1].body
    _, assistant, results = body["messages"]
    assert assistant["content"] == content
    assert [block["type"] for block in results["content"]] == ["tool_result", "tool_result", "text"]
    assert body["system"][0]["cache_control"] == results["content"][-1]["cache_control"] == {"type": "ephemeral"}
    assert json.dumps(body).count("cache_control") == 2


async def test_responses_items_come_back_untouched_and_commentary_is_no_answer(connect, conversation):
    output = [{"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "x"}] + [
        {"type": "message", "role": "assistant", "phase": phase, "content": [{"type": "output_text", "text": text}]}
        for phase, text in (("commentary", "Let me see."), ("final_answer", "42"))
    ]
    model, server = await connect(Raw(200, {"status": "completed", "output": output}), api="responses")
    assert (await take_turn(model, conversation)).text == "42"
    await model.reply(conversation)
    body = server.requests[1].body
    assert (body["input"][1:], body["store"], body["tools"][0]["strict"]) == (output, False, False)


def message(*content, stop_reason="end_turn"):
    return Raw(200, {"content": content, "stop_reason": stop_reason})


def response(*output):
    return Raw(200, {"status": "completed", "output": output})


TEXT = {"type": "text", "text": "42"}
THINKING = {"type": "thinking", "thinking": "Hm."}
SAID = {"type": "message", "content": [{"type": "output_text", "text": "42"}]}
REASONING = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hm."}]}
LEFT_IN = '<tool_call>{"name": "Bash", "arguments": {"command": "ls"}}</tool_call>'


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        *((api, "Hm.</think>42") for api in APIS),
        ("chat", completion(content="42", reasoning_content="Hm.")),
        ("chat", completion(content="42", reasoning="Hm.", reasoning_details=[{"text": "Hm."}])),
        ("chat", completion(content="42", reasoning_details=[{"data": "x"}, {"summary": "Hm."}])),
        ("chat", completion(content=[{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, TEXT])),
        ("chat", completion(content=[{"type": "text", "text": "Hm.", "thought": True}, TEXT])),
        ("messages", message(THINKING, TEXT)),
        ("responses", response(REASONING, SAID)),
        ("responses", response({"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]}, SAID)),
    ],
)
async def test_thoughts_are_kept_apart_from_the_answer(connect, conversation, api, reply):
    model, _ = await connect(reply, api=api)
    read = await model.reply(conversation)
    assert (read.thoughts, read.text, read.stop) == ("Hm.", "42", "complete")


@pytest.mark.parametrize(
    ("api", "reply", "stop"),
    [
        *((api, LEFT_IN, "lost-call") for api in APIS),
        ("chat", completion(content=None, reasoning=LEFT_IN), "lost-call"),
        ("chat", completion("function_call_filter: MALFORMED_FUNCTION_CALL"), "lost-call"),
        ("chat", completion("MALFORMED_FUNCTION_CALL", content="Let me look."), "lost-call"),
        (
            "chat",
            Raw(200, {"choices": [{"finish_reason": "error", "native_finish_reason": "UNEXPECTED_TOOL_CALL"}]}),
            "lost-call",
        ),
        ("chat", completion("tool_calls", content="Let me look.", tool_calls=[]), "lost-call"),
        ("messages", message(TEXT, stop_reason="tool_use"), "lost-call"),
        ("chat", completion(content=None, reasoning_content="42"), "lost-answer"),
        ("chat", completion(content="", beside={"usage": {"completion_tokens": 40}}), "lost-answer"),
        ("chat", completion(content="", beside={"usage": {"prompt_tokens": 40}}), "lost-answer"),
        (
            "responses",
            Raw(200, {"output": [SAID], "max_output_tokens": 4, "usage": {"output_tokens": 4}}),
            "output-limit",
        ),
        ("chat", "<think>It is 42.", "lost-answer"),
        ("chat", completion(content="It may be 42.", reasoning_content="It may be 42."), "lost-answer"),
        ("messages", message(THINKING), "lost-answer"),
        ("responses", response(REASONING), "lost-answer"),
        ("chat", completion("length", content=None, reasoning_content="Hm."), "output-limit"),
        ("chat", completion(content="", beside={"usage": {"completion_tokens": 2}}), "complete"),
    ],
)
async def test_what_the_server_lost_is_named_and_not_drawn_again(connect, conversation, api, reply, stop):
    model, server = await connect(reply, "42", api=api)
    assert ((await model.reply(conversation)).stop, len(server.requests)) == (stop, 1)


async def test_claude_may_think_and_then_say_nothing(connect, conversation):
    model, _ = await connect(Raw(200, message(THINKING).body | {"model": "claude-opus-5-5"}), name="anthropic/m")
    assert (await model.reply(conversation)).stop == "complete"


BODY = json.dumps(completion(content="42").body)


@pytest.mark.parametrize(
    "reply",
    [
        Raw(200, f"\n\n \n{BODY}"),
        Raw(200, f"{BODY}\n\ndata: [DONE]\n\n"),
        Raw(200, gzip.compress(BODY.encode()), {"content-encoding": "gzip"}),
    ],
)
async def test_a_gateway_may_pad_or_pack_a_reply(connect, conversation, reply):
    model, server = await connect(reply)
    assert ((await model.reply(conversation)).text, server.requests[0].body["stream"]) == ("42", False)


@pytest.mark.parametrize("status", [200, 400, 403])
@pytest.mark.parametrize("code", ["misalignment_policy_violation", "bio_policy", "cyber_policy"])
async def test_a_policy_refuses_one_request_alone(connect, conversation, status, code):
    model, _ = await connect(Raw(status, {"error": {"code": code, "message": "No."}}), "42", name="openai/m")
    assert [(await model.reply(conversation)).stop for _ in range(2)] == ["refused", "complete"]


@pytest.mark.parametrize(("name", "marked"), [("openrouter/anthropic/m", [0, 3]), ("openrouter/openai/m", [])])
async def test_claude_is_cached_through_openrouter(connect, conversation, name, marked):
    model, server = await connect(CALLS[0], name=name)
    for _ in range(2):
        await take_turn(model, conversation)
    last = server.requests[1]
    assert [at for at, sent in enumerate(last.body["messages"]) if "cache_control" in str(sent)] == marked
    assert (last.text("system"), last.text("tool")) == ("Be brief.", "ok")


@pytest.mark.parametrize(
    "reply",
    [
        completion(content=None, refusal="No."),
        Raw(200, {"choices": [{"finish_reason": "content_filter"}]}),
        *(completion(reason) for reason in ("content_filter: PROHIBITED_CONTENT", "SAFETY", "RECITATION", "sensitive")),
        Raw(400, {"error": {"code": "content_filter", "message": "The response was filtered."}}),
        Raw(403, {"error": {"code": 403, "message": "m requires moderation. Your input was flagged for x."}}),
    ],
)
async def test_a_filter_is_a_refusal(connect, conversation, reply):
    model, _ = await connect(reply)
    assert (await model.reply(conversation)).stop == "refused"


async def test_openrouter_is_asked_for_the_backend_that_answered_first(connect, conversation):
    reply = completion(content="42", beside={"provider": "Alpha", "usage": {"cost": 0.25}})
    model, server = await connect(reply, name="openrouter/a/m")
    first, _ = await model.reply(conversation), await model.reply(conversation)
    assert (first.model_version, first.usage.cost) == ("m via Alpha", 0.25)
    assert [request.body.get("provider") for request in server.requests] == [None, {"order": ["Alpha"]}]


@pytest.mark.parametrize(
    ("name", "spelling"),
    [("ollama/m", "max_tokens"), ("anthropic/m", "max_tokens"), ("openai/m", "max_output_tokens")],
)
async def test_the_output_limit_is_spelled_as_the_server_needs(connect, conversation, name, spelling):
    model, server = await connect("42", name=name, parameters={"max_completion_tokens": 7, "temperature": 0})
    await model.reply(conversation)
    body = server.requests[0].body
    assert ({key: body[key] for key in body if key.startswith("max")}, body["temperature"]) == ({spelling: 7}, 0)


async def test_an_image_for_a_model_that_may_not_see_it_is_not_measured(connect, conversation):
    model, server = await connect(Answer(calls=(Call("Bash", {}),)))
    reply = await model.reply(conversation)
    conversation.items += [reply, ToolResult(reply.calls[0].id, "", images=(Image("image/png", b"x"),))]
    with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.NO, match="images: true"):
        await model.reply(conversation)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("api", "path"), [("chat", "completions"), ("messages", "messages"), ("responses", "responses")]
)
@settings(settings.get_profile("fuzz"))
@given(random=st.randoms(use_true_random=True))
def test_a_providers_reply(api, path, damage, random):
    reply = apis.BY_PATH[path].write_reply(Answer("Hi.", (Call("Bash", {"command": "ls"}),)), "m", 1, (5, 5))
    document, conversation, reader = damage(reply, random), Conversation(""), api_format(api)
    hosted_feature({"input": document}), prompt_text({"input": document})
    try:
        conversation.items.append(read := reader.read_reply(document, conversation))
        tokens = reader.read_tokens(document.get("usage"))
    except (ValueError, IncompleteReply, ContextFull):
        return
    assert isinstance(read.text, str)
    assert all(call.id and isinstance(call.arguments, dict) and isinstance(call.name, str) for call in read.calls)
    assert min(tokens.input, tokens.output) >= 0
    assert json.dumps(reader.write_request(conversation))
