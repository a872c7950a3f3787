import pytest
from skilltrial.agent.providers.conversation import ToolResult
from skilltrial.agent.scripted.exchange import Raw
from skilltrial.errors import MeasurementError

CALL = {"id": "a", "function": {"name": "Bash", "arguments": '{"command": "ls"}'}}
THOUGHTFUL = {"reasoning": "Hm.", "reasoning_content": "Hm.", "tool_calls": [CALL]}
TOO_MANY = "max_tokens: 128000 > 64000, which is the maximum allowed number of output tokens for m"


def error(message, status=400):
    return Raw(status, {"error": {"message": message}})


@pytest.mark.parametrize(
    ("api", "rejection"),
    [
        ("chat", error("This response_format type is unavailable now")),
        ("chat", error("Failed to compile the grammar", 500)),
        ("chat", error("Invalid request", 422)),
        ("messages", error("output_config: Extra inputs are not permitted")),
        ("responses", error("'text.format' of type 'json_schema' is not supported with this model")),
    ],
)
async def test_a_rejected_schema_is_not_sent_again(connect, conversation, api, rejection):
    conversation.schema = {"title": "Wanted"}
    model, server = await connect(rejection, "42", api=api)
    assert [(await model.reply(conversation)).text for _ in range(2)] == ["42", "42"]
    assert ["Wanted" in str(request.body) for request in server.requests] == [True, False, False]


async def test_a_request_that_is_bad_anyway_is_an_error(connect, conversation):
    conversation.schema = {"title": "Wanted"}
    model, server = await connect(error("Bad temperature"))
    with pytest.raises(MeasurementError, match="Bad temperature"):
        await model.reply(conversation)
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("complaint", "kept"),
    [
        ("Extra inputs are not permitted, field: 'messages[2].reasoning'", {"reasoning_content"}),
        ("messages.2: property 'reasoning_content' is unsupported", {"reasoning"}),
    ],
)
async def test_a_server_may_reject_its_own_reasoning(connect, conversation, complaint, kept):
    first = Raw(200, {"choices": [{"message": THOUGHTFUL, "finish_reason": "tool_calls"}]})
    model, server = await connect(first, error(complaint), "42")
    conversation.items += [await model.reply(conversation), ToolResult("a", "ok")]
    assert (await model.reply(conversation)).text == "42"
    assert server.requests[-1].body["messages"][2].keys() - {"role", "tool_calls"} == kept


@pytest.mark.parametrize(("complaint", "limit"), [(TOO_MANY, 64_000), ("max_tokens is too large", 16_000)])
async def test_the_output_limit_is_as_high_as_the_model_allows(connect, conversation, complaint, limit):
    model, server = await connect(error(complaint), "42", name="anthropic/m")
    assert [(await model.reply(conversation)).text for _ in range(2)] == ["42", "42"]
    assert [request.body["max_tokens"] for request in server.requests] == [128_000, limit, limit]


async def test_the_users_own_limit_is_never_changed(connect, conversation):
    model, server = await connect(error(TOO_MANY), "42", name="anthropic/m", parameters={"max_tokens": 128_000})
    with pytest.raises(MeasurementError, match="64000"):
        await model.reply(conversation)
    assert len(server.requests) == 1
