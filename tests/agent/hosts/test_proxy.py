"""The proxy, as seen by a program in the sandbox and by the provider."""

import asyncio
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skilltrial.agent.hosts.proxy import server
from skilltrial.agent.hosts.proxy.meter import hosted_feature
from skilltrial.agent.hosts.proxy.server import HttpResponse, serve
from skilltrial.agent.hosts.proxy.streams import accumulate_stream
from skilltrial.agent.providers.apis import api_format
from skilltrial.agent.providers.conversation import Conversation
from skilltrial.agent.providers.endpoint import PATHS
from skilltrial.agent.scripted.apis import BY_PATH
from skilltrial.agent.scripted.exchange import Answer, Call, Raw
from skilltrial.causes import Retry
from skilltrial.errors import MeasurementError


async def test_the_provider_gets_the_key_and_the_trials_model_and_the_program_neither(bench, program):
    bench.play("Hello.")
    host = program('post({"model": "dearer"}, **{"anthropic-beta": "b", "cookie": "c"}); print(dict(os.environ))')
    trace = await bench.run(host, "Hi.")
    [request] = bench.server.requests
    assert (request.model, request.headers["authorization"]) == ("played", f"Bearer {bench.key}")
    assert (request.headers["anthropic-beta"], "cookie" in request.headers) == ("b", False)
    assert "OPENAI_API_KEY" in trace.answer
    assert bench.key not in trace.answer


async def test_what_is_not_a_request_for_a_reply_is_refused_and_costs_nothing(bench, program):
    bench.play("Hello.")
    code = """
refused = [
    post(key="trial-of-another"),
    post(path="/v1/files"),
    post("[1]"),
    post({"tools": [{"type": "web_search"}]}),
    post("", **{"content-length": str(2**30)}),
]
print(*[status for status, _ in refused], ask())
"""
    trace = await bench.run(program(code), "Hi.")
    assert (trace.answer, trace.turns, len(bench.server.requests)) == ("401 404 400 400 413 Hello.", 1, 1)


@pytest.mark.parametrize(
    ("method", "rest", "status"),
    [
        ("POST", "content-length: 2\r\nuser-agent: caf\xe9\r\n\r\n{}", 200),
        ("HEAD", "\r\n", 404),
        ("POST", "\r\n", 411),
        ("POST", "content-length: 2\r\ntransfer-encoding: chunked\r\n\r\n3\r\n{ }\r\n0\r\n\r\n", 411),
        ("POST", "content-length: 2\r\ncontent-length: 3\r\n\r\n{ }", 400),
        ("POST", f"content-length: {'9' * 5000}\r\n\r\n", 400),
        ("POST", "no colon\r\n\r\n", 400),
        ("POST", "padding: " + "x" * 2**17, 431),
    ],
    ids=["odd-header", "head", "no-length", "chunked", "two-lengths", "long-length", "malformed", "endless-head"],
)
async def test_only_a_well_formed_post_of_known_length_is_handled(method, rest, status):
    handled = []

    async def handle(request):
        handled.append((request.path, request.body, "user-agent" in request.headers))
        return HttpResponse(200, "{}")

    async with serve(handle) as proxy, asyncio.timeout(30):
        reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port)
        writer.write(f"{method} /v1/messages?a HTTP/1.1\r\nhost: proxy\r\nx-api-key: {proxy.token}\r\n{rest}".encode())
        reply = await reader.read()
        writer.close()
    assert int(reply.split()[1]) == status
    assert handled == ([("/v1/messages", b"{}", False)] if status == 200 else [])


async def test_a_hosted_tool_never_reaches_the_provider(bench, program):
    bench.play("4127")
    trace = await bench.run(program('print(post({"plugins": [{"id": "web"}]})[0], ask())'), "Hi.")
    assert (trace.answer, len(bench.server.requests)) == ("400 4127", 1)


async def test_the_port_closes_with_the_trial(bench, program):
    bench.play("Hello.")
    policy = bench.sandbox.policy
    trace = await bench.run(program('ask(); print(os.environ["ANTHROPIC_BASE_URL"])'), "Hi.")
    assert bench.sandbox.policy == policy
    with pytest.raises(ConnectionRefusedError):
        await asyncio.open_connection("127.0.0.1", int(trace.answer.rpartition(":")[2]))


async def test_requests_sent_together_share_one_budget(bench, program):
    bench.play("Hello.")
    code = "from threading import Thread\nfor _ in range(8): Thread(target=post).start()"
    trace = await bench.run(program(code), "Hi.", max_turns=3)
    assert (trace.ending, trace.turns, len(bench.server.requests)) == ("turn-limit", 3, 3)


@pytest.mark.parametrize("path", PATHS.values())
async def test_streamed_and_plain_replies_are_metered_alike(bench, program, path):
    bench.play(Answer("Hello.", input_tokens=50), Answer("Hel", stop="output-limit", input_tokens=70))
    trace = await bench.run(program(f'post(path="/v1{path}"); print(post({{"stream": True}}, "/v1{path}")[1])'), "Hi.")
    assert (trace.turns, trace.usage.input_tokens, trace.usage.output_tokens) == (2, 120, 3)
    assert (trace.ending, trace.model_version) == ("output-limit", "scripted/played")
    assert "data: " in trace.answer


async def test_tokens_that_the_server_leaves_out_are_unavailable(bench, program):
    bench.play(Raw(200, {"choices": [{"message": {"content": "Hello."}}]}))
    assert "tokens" in (await bench.run(program("print(ask())"), "Hi.")).unavailable


async def test_waiting_to_retry_uses_none_of_the_trials_time(bench, program):
    bench.play(Raw(429, "", {"retry-after": "2"}), "Hello.")
    trace = await bench.run(program("print(ask())"), "Hi.", timeout=1.9, retry_deadline=10)
    assert (trace.answer, trace.ending, trace.turns) == ("Hello.", "answered", 1)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Raw(503, "down"), "server-error"),
        (Raw(200, 'data: {"choices": [{"delta": {"content": "Hel"}}]}\n\n'), "server-error"),
        (Raw(200, 'data: {"error": {"message": "overloaded"}}\n\n'), "server-error"),
        (Raw(200, "data: <html>"), "bad-reply"),
    ],
)
async def test_a_fault_is_an_error_whatever_the_program_makes_of_it(bench, program, reply, cause):
    bench.play(reply, "Hello.")
    with pytest.raises(MeasurementError) as raised:
        await bench.run(program('post(); post(); print("All is well.")'), "Hi.")
    assert (raised.value.cause, len(bench.server.requests)) == (cause, 1)


async def test_a_providers_error_cannot_show_the_key(bench, program):
    bench.play(Raw(400, f"bad field beside {bench.key}"), Raw(401, f"{bench.key} is revoked"))
    with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.STOP_MODEL) as raised:
        await bench.run(program("print(post(), post())"), "Hi.")
    assert "bad field" in bench.trace.answer
    assert bench.key not in bench.trace.answer + raised.value.message


async def test_a_program_may_mend_a_request_that_was_too_long(bench, program):
    bench.play(Raw(400, "prompt is too long"), "Hello.")
    trace = await bench.run(program("post(); print(ask())"), "Hi.")
    assert (trace.answer, trace.ending) == ("Hello.", "answered")


async def test_a_server_that_cuts_the_prompt_silently_is_an_error(bench, program):
    bench.server.models["small"] = lambda request: Answer("Hm.", input_tokens=min(len(request.text("user")) // 4, 4096))
    with pytest.raises(MeasurementError) as raised:
        await bench.run(program("print(ask())"), "word " * 20_000, "small")
    assert raised.value.cause == "context-overflow"


async def test_a_server_without_the_programs_api_still_serves_other_hosts(bench, program):
    bench.play(Raw(404, "Not Found"))
    with pytest.raises(MeasurementError) as raised:
        await bench.run(program('post(path="/v1/messages")'), "Hi.")
    assert raised.value.retry is not Retry.STOP_MODEL


@pytest.mark.parametrize(
    ("body", "feature"),
    [
        ({"tools": [{"type": "web_fetch_20250910"}]}, "web_fetch_20250910"),
        ({"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}, "mcp"),
        ({"mcp_servers": [{}]}, "mcp_servers"),
        ({"messages": [{"content": [{"source": {"url": "https://example.test"}}]}]}, "url"),
        ({"input": [{"content": [{"image_url": "data:image/png;base64,"}]}]}, None),
        ({"messages": [{"content": [{"type": "tool_use", "input": {"url": "https://example.test"}}]}]}, None),
        ({"tools": [{"name": "Bash"}, {"type": "namespace", "tools": [{"type": "function"}]}]}, None),
    ],
)
def test_the_provider_is_not_asked_to_use_the_network(body, feature):
    assert hosted_feature(body) == feature


@pytest.mark.parametrize("api", PATHS)
@settings(settings.get_profile("fuzz"))
@given(random=st.randoms(use_true_random=True))
def test_any_stream_is_folded_or_left_as_it_is(api, damage, random):
    served = BY_PATH[PATHS[api].rpartition("/")[2]]
    events = list(served.stream(served.write_reply(Answer("Hi.", (Call("Bash", {"command": "ls"}),)), "m", 1, (5, 5))))
    at = random.randrange(len(events))
    events[at] = damage(events[at], random)
    body = "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events)
    folded = accumulate_stream(api, body)
    assert folded == body or isinstance(json.loads(folded), dict)


@settings(settings.get_profile("fuzz"))
@given(
    st.sampled_from(["POST /v1/messages?a HTTP/1.1", "GET / HTTP/1.1", "POST", ""]),
    st.lists(
        st.sampled_from(
            ["\r\n", "\r\nx-api-key: token\r\n", "content-length: ", "2", "-1", "²", "9" * 5000, ":", " ", "\0"]
        )
        | st.text(max_size=2),
        max_size=14,
    ).map("".join),
    st.sampled_from(["", "\r\nx-api-key: token", "\r\nx-api-key: token\r\ncontent-length: 2"]),
)
def test_the_proxys_http(first, headers, last):
    async def read():
        reader = asyncio.StreamReader()
        reader.feed_data(f"{first}\r\nhost: proxy\r\n{headers}{last}\r\n\r\n{{}}".encode())
        reader.feed_eof()
        with suppress(EOFError):
            return await server._read_request(reader, "token")

    if isinstance(request := asyncio.run(read()), server.HttpRequest):
        assert (request.path, request.headers["x-api-key"]) == ("/v1/messages", "token")


async def test_the_proxy_holds_only_so_many_connections(monkeypatch):
    monkeypatch.setattr("skilltrial.agent.loopback.MAX_CONNECTIONS", 1)
    async with server.serve(None) as access, asyncio.timeout(30):
        (first, sender), (second, spare) = [await asyncio.open_connection("127.0.0.1", access.port) for _ in range(2)]
        with suppress(ConnectionError):
            assert await second.read() == b""
        sender.write(b"GET / HTTP/1.1\r\nhost: proxy\r\n\r\n")
        assert (await first.read()).startswith(b"HTTP/1.1 401")
        sender.close(), spare.close()


@pytest.mark.parametrize("api", PATHS)
def test_a_stream_reads_as_the_plain_reply_does(api):
    served = BY_PATH[PATHS[api].rpartition("/")[2]]
    answer = Answer("Looking.", (Call("Bash", {"command": "ls"}), Call("Read", {})))
    stream = "".join(
        f"data: {json.dumps(event)}\n\n" for event in served.stream(served.write_reply(answer, "m", 1, (5, 5)))
    )
    reply = api_format(api).read_reply(json.loads(accumulate_stream(api, stream)), Conversation(""))
    assert Answer(reply.text, tuple(Call(call.name, call.arguments) for call in reply.calls)) == answer


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ('<tool_call>{"name": "Bash", "arguments": {}}</tool_call>', "unreadable-tool-call"),
        (Call("Bash", '{"command": "l'), "unreadable-tool-call"),
        ("<think>It is 42.", "lost-answer"),
    ],
)
async def test_what_the_server_lost_is_an_error_whatever_the_program_says(bench, program, reply, cause):
    bench.play(reply)
    host = program("post({'stream': True, 'tools': [{'type': 'function', 'function': {'name': 'Bash'}}]}); print(42)")
    with pytest.raises(MeasurementError) as raised:
        await bench.run(host, "Go.")
    assert (raised.value.cause, bench.trace.turns) == (cause, 1)
