"""Whatever a stranger sends, a parser gives a result or its own error. FUZZ_EXAMPLES=20000 makes it a long search."""

import asyncio
import json
import os
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from skilltrial.agent.hosts.claude_code import ClaudeCode
from skilltrial.agent.hosts.codex import Codex
from skilltrial.agent.hosts.interface import Task
from skilltrial.agent.hosts.proxy import server
from skilltrial.agent.hosts.proxy.meter import hosted_feature, prompt_text
from skilltrial.agent.providers.apis import api_format
from skilltrial.agent.providers.apis.common import ContextFull, IncompleteReply
from skilltrial.agent.providers.conversation import Conversation
from skilltrial.agent.scripted.apis import BY_PATH
from skilltrial.agent.scripted.exchange import Answer, Call
from skilltrial.agent.skills.activation import parse_slash
from skilltrial.agent.skills.discovery import discover
from skilltrial.agent.surrogates import without_half_pairs
from skilltrial.agent.trace import Trace
from skilltrial.errors import MeasurementError
from skilltrial.harness.environments.python import BrokenBlock, inline_requirements
from skilltrial.harness.skills.targets import EXAMPLES

quick = settings(
    max_examples=int(os.getenv("FUZZ_EXAMPLES", "40")),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
ODD_VALUES = [None, True, 0, -1, 1.5, 10**30, "", "text", "\ud800", "\0", [], [None], ["a"], [{}], {}, {"type": None}]
STREAMS = Path(__file__).parents[1] / "agent/hosts/streams"


def joined(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=14).map("".join)


def damaged(value, random):
    """A real document with one part changed or left out, which gets further than random JSON."""
    if not (value and isinstance(value, dict | list)) or random.random() < 0.1:
        return random.choice(ODD_VALUES)
    copy = value.copy()
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = damaged(value[key], random)
    if random.random() < 0.1:
        del copy[key]
    return copy


randoms = st.randoms(use_true_random=True)


@pytest.mark.parametrize(
    ("api", "path"), [("chat", "completions"), ("messages", "messages"), ("responses", "responses")]
)
@quick
@given(randoms)
def test_a_providers_reply(api, path, random):
    reply = BY_PATH[path].write_reply(Answer("Hi.", (Call("Bash", {"command": "ls"}),)), "m", 1, (5, 5))
    document, conversation, reader = damaged(reply, random), Conversation(""), api_format(api)
    hosted_feature({"input": document}), prompt_text({"input": document})
    try:
        conversation.items.append(read := reader.read_reply(document, conversation))
        reader.read_tokens(document.get("usage"))
    except (ValueError, IncompleteReply, ContextFull):
        return
    assert isinstance(read.text, str)
    assert all(isinstance(call.arguments, dict) and isinstance(call.name, str) for call in read.calls)
    assert json.dumps(reader.write_request(conversation))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kind", "name"), [(ClaudeCode, "claude-code"), (Codex, "codex")])
@quick
@given(randoms)
def test_a_hosts_events(kind, name, random):
    events = [json.loads(line) for line in (STREAMS / name / "work.jsonl").read_text().splitlines()]
    program = kind(Task("Go.", ()), SimpleNamespace(), trace := Trace())
    with suppress(MeasurementError):
        for event in events:
            program.read_line(json.dumps(damaged(event, random) if random.random() < 0.3 else event))
    assert Trace.model_validate(trace.model_dump()) == trace


@quick
@given(
    st.sampled_from(["POST /v1/messages?a HTTP/1.1", "GET / HTTP/1.1", "POST", ""]),
    joined("\r\n", "\r\nx-api-key: token\r\n", "content-length: ", "2", "-1", "²", "9" * 5000, ":", " ", "\0"),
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


@quick
@given(joined("\ud83d", "\ude00", "\\", "\\ud83d", "\U0001f600"))
def test_only_half_pairs_are_replaced(text):
    expected = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert json.loads(without_half_pairs(json.dumps(text))) == expected


async def test_the_proxy_holds_only_so_many_connections(monkeypatch):
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 1)
    async with server.serve(None) as access, asyncio.timeout(30):
        (first, sender), (second, spare) = [await asyncio.open_connection("127.0.0.1", access.port) for _ in range(2)]
        with suppress(ConnectionError):
            assert await second.read() == b""
        sender.write(b"GET / HTTP/1.1\r\nhost: proxy\r\n\r\n")
        assert (await first.read()).startswith(b"HTTP/1.1 401")
        sender.close(), spare.close()


@quick
@given(joined("/apple", "/", " ", "\n", ":", "/apple:apple", "/nothing", "'", "\0", "\ud800"))
def test_a_slash_command(prompt):
    skills, arguments = parse_slash(prompt, discover((EXAMPLES / "checksum",)))
    assert arguments in prompt
    assert not skills or prompt.strip().lower().startswith("/")


@quick
@given(
    st.sampled_from(["dependencies = ", "requires-python = ", ""]),
    joined(
        "[", "]", '"', '"a"', '["a', '"]', "==1", ">=3", "@", ";", "os_name", "~=", "{a=1}", "1", ",", "\n# ", "\\u0000"
    ),
)
def test_a_scripts_inline_block(key, value):
    with suppress(BrokenBlock, MeasurementError):
        listed = inline_requirements("a.py", f"# /// script\n# {key}{value}\n# ///\n".encode())
        assert all(line[0].isalnum() for line in listed or ())
