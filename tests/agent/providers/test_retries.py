import asyncio
import time
from contextlib import suppress
from email.utils import formatdate

import pytest
from skilltrial.agent.providers import retries
from skilltrial.agent.providers.conversation import Conversation
from skilltrial.agent.providers.error_replies import RetryableError
from skilltrial.agent.providers.registry import open_model
from skilltrial.agent.providers.retries import ConcurrencyLimit
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.agent.providers.tape import RequestKey
from skilltrial.agent.scripted.exchange import Broken, Raw
from skilltrial.agent.scripted.server import ScriptedServer
from skilltrial.causes import Retry
from skilltrial.errors import MeasurementError


def error(status, message="Sorry.", headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


TEMPORARY = {
    **{str(status): error(status) for status in (408, 409, 429, 500, 503, 529)},
    "page": Raw(502, "<html>Bad gateway</html>"),
    "array": Raw(429, [{"error": {"message": "You exceeded your current quota"}}]),
    "reserved balance": error(402, "Insufficient credits", {"retry-after": "0"}),
    "told to": error(400, headers={"x-should-retry": "true"}),
    "nonsense wait": error(429, headers={"retry-after": "soon", "retry-after-ms": "nan"}),
    "inside 200": error(200, code=502),
    "inside choice": Raw(200, {"choices": [{"message": {"content": "4"}, "error": {"code": 429}}]}),
    "abandoned": Raw(200, {"choices": [{"message": {"content": "Your credit balance"}, "finish_reason": "error"}]}),
    "nothing": Raw(200, {"choices": [{"message": {"content": ""}, "finish_reason": None}]}),
    "no choices": Raw(200, {"choices": []}),
    "broken JSON": Raw(200, '{"choices": ['),
    "deep JSON": Raw(200, "[" * 100_000),
    "binary": Raw(200, b"\xff\x00"),
    "false gzip": Raw(200, "{}", {"content-encoding": "gzip"}),
    "behind LiteLLM": Raw(
        200,
        {
            "choices": [
                {"message": {}, "finish_reason": "stop", "provider_specific_fields": {"native_finish_reason": "error"}}
            ]
        },
    ),
    "dropped": Broken("drop"),
    "flood": Broken("flood"),
}


@pytest.mark.parametrize("failure", TEMPORARY)
async def test_a_temporary_error_is_retried(connect, conversation, failure):
    model, server = await connect(TEMPORARY[failure], "42")
    assert (await model.reply(conversation)).text == "42"
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("reply", "retry", "cause"),
    [
        (error(401), Retry.STOP_MODEL, "bad-key"),
        (error(403), Retry.STOP_MODEL, "bad-key"),
        (error(200, code="invalid_api_key"), Retry.STOP_MODEL, "bad-key"),
        (Raw(400, [{"error": {"message": "API key not valid."}}]), Retry.STOP_MODEL, "bad-key"),
        (error(402), Retry.STOP_MODEL, "no-credit"),
        (error(200, code=402), Retry.STOP_MODEL, "no-credit"),
        (error(429, type="insufficient_quota"), Retry.STOP_MODEL, "no-credit"),
        (error(429, code="project_spend_limit_exceeded"), Retry.STOP_MODEL, "no-credit"),
        (error(429, details={"error_code": "enforced_spend_limit_reached"}), Retry.STOP_MODEL, "no-credit"),
        (error(400, "You have reached your specified API usage limits."), Retry.STOP_MODEL, "no-credit"),
        (error(400, "Your credit balance is too low"), Retry.STOP_MODEL, "no-credit"),
        (error(404), Retry.STOP_MODEL, "unknown-model"),
        (error(400, "x is not a valid model ID"), Retry.STOP_MODEL, "unknown-model"),
        (error(400, "m does not support tools"), Retry.STOP_MODEL, "tools-unsupported"),
        (error(400, '"auto" tool choice requires --enable-auto-tool-choice'), Retry.STOP_MODEL, "tools-unsupported"),
        (error(400, code="context_length_exceeded"), Retry.NO, "context-overflow"),
        (error(400, type="exceed_context_size_error"), Retry.NO, "context-overflow"),
        (error(400, "prompt is too long: 9 tokens > 8 maximum"), Retry.NO, "context-overflow"),
        (Raw(400, {"message": "This model's maximum context length is 8"}), Retry.NO, "context-overflow"),
        (error(400, "Input is too long for requested model."), Retry.NO, "context-overflow"),
        (error(400, "No connected db.", type="no_db_connection"), Retry.STOP_MODEL, "bad-key"),
        (error(413), Retry.NO, "context-overflow"),
        (error(413, "Request too large on tokens per minute", code="rate_limit_exceeded"), Retry.NO, "rate-limit"),
        (Raw(400, [{"error": {"message": "Please pass a valid API key"}}]), Retry.STOP_MODEL, "bad-key"),
        (error(404, "No endpoints found that support image input"), Retry.NO, "images-unsupported"),
        (error(500, "image input is not supported"), Retry.NO, "images-unsupported"),
        (error(500, "error parsing tool call"), Retry.NO, "unreadable-tool-call"),
        (error(422), Retry.NO, "bad-request"),
        (Raw(403, "<html>Blocked</html>"), Retry.NO, "bad-request"),
        (error(500, headers={"x-should-retry": "false"}), Retry.AT_END, "server-error"),
        (error(429, headers={"retry-after": "3600"}), Retry.AT_END, "rate-limit"),
        (error(429, headers={"retry-after": formatdate(time.time() + 7200)}), Retry.AT_END, "rate-limit"),
    ],
)
async def test_a_lasting_error_is_named_and_not_retried(connect, conversation, reply, retry, cause):
    model, server = await connect(reply, "42")
    with pytest.raises(MeasurementError) as raised:
        await model.reply(conversation)
    assert (raised.value.retry, raised.value.cause, len(server.requests)) == (retry, cause, 1)


@pytest.mark.parametrize("headers", [{"retry-after": "0.2"}, {"retry-after-ms": "200", "retry-after": "3600"}])
async def test_the_wait_is_the_servers_and_is_not_the_trials_time(connect, conversation, headers):
    model, _ = await connect(error(429, headers=headers), "42")
    started = time.monotonic()
    reply = await model.reply(conversation)
    assert time.monotonic() - started >= 0.2 + reply.seconds - 0.01


@pytest.mark.parametrize("how", ["stall", "drip"])
async def test_a_reply_that_never_ends_is_given_up_and_the_next_is_unharmed(connect, conversation, how):
    model, _ = await connect(Broken(how), "42", request_timeout=0.3, retry_deadline=0)
    with pytest.raises(MeasurementError, match="request_timeout") as raised:
        await model.reply(conversation)
    assert (type(raised.value), raised.value.retry) == (MeasurementError, Retry.AT_END)
    assert (await model.reply(conversation)).text == "42"


async def test_retries_end(connect, conversation):
    model, server = await connect(error(500))
    with pytest.raises(MeasurementError, match="Gave up"):
        await model.reply(conversation)
    assert len(server.requests) == retries.ATTEMPTS


async def test_a_long_failure_stops_the_model(connect, conversation):
    model, _ = await connect(error(429), retry_deadline=0.02)
    with pytest.raises(MeasurementError):
        await model.reply(conversation)
    await asyncio.sleep(0.06)
    with pytest.raises(
        MeasurementError, check=lambda error: error.retry is Retry.STOP_MODEL, match="No request has succeeded"
    ):
        await model.reply(conversation)


async def test_a_bad_key_stops_the_requests_that_are_waiting(connect, conversation):
    model, server = await connect(error(401), concurrency=1)
    outcomes = await asyncio.gather(*(model.reply(conversation) for _ in range(20)), return_exceptions=True)
    assert {outcome.retry for outcome in outcomes} == {Retry.STOP_MODEL}
    assert len(server.requests) == 1


async def test_a_server_that_was_never_there_stops_the_model(short_pauses, conversation):
    async with ScriptedServer() as server:
        pass
    async with open_model("compat/m", ModelSettings(base_url=server.url)) as model:
        with pytest.raises(
            MeasurementError, check=lambda error: error.retry is Retry.STOP_MODEL, match=f"cannot reach {server.url}"
        ):
            await model.reply(conversation)


@pytest.mark.parametrize("api", ["chat", "messages", "responses"])
async def test_a_server_that_fails_three_requests_in_ten_changes_no_answer(connect, conversation, api):
    model, server = await connect("42", api=api, concurrency=16, server={"fail_rate": 0.3})
    replies = await asyncio.gather(*(model.reply(conversation) for _ in range(100)))
    assert {reply.text for reply in replies} == {"42"}
    assert len(server.requests) > 120


async def test_another_programs_request_is_relayed_with_the_key_and_retries(connect):
    model, server = await connect(error(529), "42", name="openrouter/m")
    body = b'{"model": "m", "messages": [{"role": "user", "content": "Hi"}]}'
    response, reply = await model.relay(
        "messages", body, {"authorization": "dummy", "anthropic-beta": "b"}, str, Conversation(""), RequestKey(b"")
    )
    assert (response.status, reply.text) == (200, "42")
    headers = server.requests[1].headers
    assert (headers["authorization"], headers["anthropic-beta"]) == ("Bearer sk-openrouter-secret", "b")


async def test_an_api_that_the_server_lacks_does_not_stop_the_model(connect, conversation):
    model, _ = await connect(error(404), "42")
    with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.NO, match="not served"):
        await model.relay("messages", b'{"model": "m", "messages": []}', {}, str, Conversation(""), RequestKey(b""))
    assert (await model.reply(conversation)).text == "42"


async def widths(limit, count, error_at=lambda number, width: None):
    """How many requests were in flight as each one began."""
    seen, in_flight = [], 0

    async def request(number):
        nonlocal in_flight
        with suppress(RetryableError):
            async with limit.hold():
                seen.append(in_flight + 1)
                cause = error_at(number, in_flight + 1)
                in_flight += 1
                for _ in range(1 if cause else 20):
                    await asyncio.sleep(0)
                in_flight -= 1
                if cause:
                    raise RetryableError(cause, "")

    await asyncio.gather(*map(request, range(count)))
    return seen


async def test_rate_limits_narrow_the_flow_and_successes_widen_it_to_the_ceiling():
    limit = ConcurrencyLimit(32)
    limited = await widths(limit, 200, lambda _, width: "rate-limit" if width > 4 else None)
    assert max(limited[32:]) <= 6
    assert sum(width > 4 for width in limited[32:]) < 50
    assert max(await widths(limit, 400)) == 32


async def test_server_errors_do_not_narrow_it():
    seen = await widths(ConcurrencyLimit(32), 300, lambda number, _: "server-error" if number % 3 == 0 else None)
    assert max(seen[-50:]) == 32


async def test_stray_rate_limits_hardly_narrow_it():
    seen = await widths(ConcurrencyLimit(32), 600, lambda number, _: "rate-limit" if number % 20 == 0 else None)
    assert max(seen[-50:]) >= 30


async def test_a_cancelled_request_holds_no_place():
    limit = ConcurrencyLimit(1)
    async with limit.hold():
        queued, admitted = (asyncio.create_task(limit.hold().__aenter__()) for _ in range(2))
        await asyncio.sleep(0)
        queued.cancel()
    admitted.cancel()
    assert await asyncio.wait_for(widths(limit, 2), 5) == [1, 1]
