"""The real Ollama, serving a real model, and the real LiteLLM proxy, in front of scripted models.

`make test-servers` installs both, and runs these tests with no network but loopback.
"""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from skilltrial.agent.providers.conversation import Conversation, ToolResult, ToolSpec, UserText
from skilltrial.agent.providers.registry import open_model
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.agent.scripted.exchange import Call, Raw
from skilltrial.agent.scripted.server import ScriptedServer
from skilltrial.errors import MeasurementError

pytestmark = pytest.mark.servers

TOOLS = Path(__file__).parents[3] / ".tools"
SCHEMA = {
    "type": "object",
    "properties": {"holds": {"type": "boolean"}},
    "required": ["holds"],
    "additionalProperties": False,
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command, ready_url, home, variables):
    """Runs a server with nothing of the user's environment, and yields its own once it answers."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run these tests with `make test-servers`."
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "DO_NOT_TRACK": "1", **variables}
    with (log := home / "log").open("w") as output:
        process = subprocess.Popen(command, cwd=home, env=env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 240
        while True:
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            try:
                httpx.get(ready_url, trust_env=False)
                break
            except httpx.TransportError:
                time.sleep(0.2)
        yield env
    finally:
        process.terminate()
        process.wait()


@pytest.fixture
def run(cli, project_folder):
    """Runs the checksum example on one model, and returns the exit."""

    def run(name, settings, *more):
        (project_folder / "skilltrial.yaml").write_text(json.dumps({"models": {name: settings}}))
        return cli("run checksum --direct --trials 2 --header resolved", *more)

    return run


async def cause_of(awaitable):
    with pytest.raises(MeasurementError) as raised:
        await awaitable
    return raised.value.cause


# Ollama


# SmolLM2's own template has no tools. This one shows them, and an example that even so small a model can copy.
EXAMPLE = '<tool_call>{"name": "Bash", "arguments": {"command": "ls"}}</tool_call>'
TEMPLATE = """<|im_start|>system
{{ .System }}{{ range .Tools }}
{{ .Function }}{{ end }}<|im_end|>
SHOTS{{ range .Messages }}{{ if ne .Role "system" }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }}\
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}</tool_call>{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
""".replace("SHOTS", f"<|im_start|>user\nList the files.<|im_end|>\n<|im_start|>assistant\n{EXAMPLE}<|im_end|>\n" * 3)
SHORT = {"max_tokens": 40, "temperature": 0}


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """The URL of an Ollama with a context of 2,048 tokens, and the models `smol` and `smol-tools`."""
    home, program, address = tmp_path_factory.mktemp("ollama"), TOOLS / "ollama/bin/ollama", f"127.0.0.1:{free_port()}"
    variables = {"OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "2048"}
    with serving([program, "serve"], f"http://{address}", home, variables) as env:
        for name, template in (("smol", ""), ("smol-tools", f'TEMPLATE """{TEMPLATE}"""')):
            lines = [f"FROM {(TOOLS / 'smol.gguf').resolve()}", "PARAMETER num_thread 1", template]
            (home / "Modelfile").write_text("\n".join(lines))
            subprocess.run([program, "create", name], cwd=home, env=env, check=True, capture_output=True)
        yield f"http://{address}"


def on_ollama(url, name="smol-tools", **settings):
    return open_model(f"ollama/{name}", ModelSettings(base_url=url, parameters=SHORT, **settings))


@pytest.mark.parametrize("api", ["chat", "messages", "responses"])
async def test_ollama_passes_on_a_tool_call_and_takes_its_result(ollama, conversation, api):
    async with on_ollama(ollama, api=api) as model:
        await model.preflight()
        first = await model.reply(conversation)
        assert [(call.name, call.arguments) for call in first.calls] == [("Bash", {"command": "ls"})]
        conversation.items += [first, ToolResult(first.calls[0].id, "a.txt")]
        assert (await model.reply(conversation)).usage.input_tokens > first.usage.input_tokens > 100


async def test_a_call_that_ollama_cannot_match_to_a_tool_is_lost(ollama, conversation):
    conversation.tools = (ToolSpec("Zed", "Sleeps.", {"type": "object", "properties": {}}),)
    async with on_ollama(ollama) as model:
        reply = await model.reply(conversation)
    assert reply.stop in ("lost-call", "lost-answer"), reply


@pytest.mark.parametrize(("name", "cause"), [("smol", "tools-unsupported"), ("absent", "unknown-model")])
async def test_ollamas_errors_are_named(ollama, name, cause):
    async with on_ollama(ollama, name) as model:
        assert await cause_of(model.preflight()) == cause


@pytest.mark.parametrize("api", ["chat", "messages", "responses"])
async def test_what_ollama_silently_drops_is_an_overflow(ollama, api):
    items = [UserText("apple pear " * 1500), UserText("Which fruit came first?")]
    async with on_ollama(ollama) as twin:  # Ollama then lists the shared weights under this name
        await twin.preflight()
    async with on_ollama(ollama, "smol", api=api) as model:
        assert await cause_of(model.reply(Conversation("", (), items))) == "context-overflow"


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_ollama_keeps_to_a_schema(ollama, api):
    async with on_ollama(ollama, "smol", api=api) as model:
        reply = await model.reply(Conversation("", (), [UserText("Is the sky blue?")], SCHEMA))
    assert json.loads(reply.text).keys() == {"holds"}


@pytest.mark.parametrize("api", ["chat", "messages", "responses"])
async def test_ollama_obeys_and_reports_the_output_limit(ollama, api):
    async with on_ollama(ollama, "smol", api=api) as model:
        reply = await model.reply(Conversation("", (), [UserText("Tell a long story about a fox.")]))
    assert (reply.stop, reply.usage.output_tokens) == ("output-limit", 40)


def test_a_run_on_ollama_is_measured(ollama, run):
    result = run("ollama/smol", {"base_url": ollama, "tools": "text", "parameters": SHORT}, "--json")
    [cell] = result.json["cells"]
    assert (cell["passed"] + cell["failed"], cell["errors"]) == (2, 0)


# LiteLLM


KEY = "sk-for-this-test-alone"


class Upstream(ScriptedServer):
    """Also stands in for Bedrock, which takes Messages at another path, and sends Gemini's replies as given."""

    def _reply_to(self, path, headers, content):
        if path.endswith(":generateContent"):
            return self.models["played"](None)
        if path.endswith("/invoke"):
            path, content = "/messages", json.dumps(json.loads(content) | {"model": "played"}).encode()
        return super()._reply_to(path, headers, content)


@pytest.fixture(scope="module")
def upstream():
    with Upstream(record=True).in_thread() as server:
        yield server


@pytest.fixture(scope="module")
def litellm(tmp_path_factory, upstream):
    """The URL of a proxy whose models are named for how it reaches the scripted model `played`."""
    home, port, root = tmp_path_factory.mktemp("litellm"), free_port(), upstream.url.removesuffix("/v1")
    aws = {"aws_access_key_id": "none", "aws_secret_access_key": "none", "aws_region_name": "us-east-1"}
    routes = {
        "messages": {"model": "anthropic/played", "api_base": root, "api_key": "none"},
        "chat": {"model": "hosted_vllm/played", "api_base": upstream.url, "api_key": "none"},
        "bedrock": {"model": "bedrock/invoke/anthropic.claude-haiku-4-5-20251001-v1:0", "api_base": root, **aws},
        "gemini": {"model": "gemini/gemini-2.5-flash", "api_base": root, "api_key": "none"},
    }
    config = {
        "model_list": [{"model_name": name, "litellm_params": route} for name, route in routes.items()],
        "general_settings": {"master_key": KEY},
        "router_settings": {"num_retries": 0, "disable_cooldowns": True},
    }
    (home / "config.yaml").write_text(json.dumps(config))
    local = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
    variables = {f"LITELLM_LOCAL_{name}": "True" for name in local}
    variables |= {
        "LITELLM_MODE": "PRODUCTION",
        "LITELLM_TELEMETRY_DISABLED": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    command = [TOOLS / "litellm/bin/litellm", "--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
    with serving(command, f"http://127.0.0.1:{port}/health/liveliness", home, variables):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def through(litellm, upstream, monkeypatch, short_pauses):
    """Opens a model behind the proxy, which makes these moves and then repeats the last."""
    monkeypatch.setenv("COMPAT_API_KEY", KEY)

    def through(route, *moves, api="chat"):
        upstream.requests.clear()
        upstream.models["played"] = lambda _: moves[min(len(upstream.requests), len(moves)) - 1]
        return open_model(f"compat/{route}", ModelSettings(base_url=f"{litellm}/v1", api=api, retry_deadline=0))

    return through


@pytest.mark.parametrize("api", ["chat", "messages", "responses"])
@pytest.mark.parametrize("route", ["messages", "chat", "bedrock"])
def test_a_run_through_litellm_passes(litellm, upstream, run, monkeypatch, route, api):
    monkeypatch.setenv("COMPAT_API_KEY", KEY)
    upstream.models["played"] = upstream.models["careful"]
    result = run(f"compat/{route}", {"base_url": f"{litellm}/v1", "api": api}, "--threshold", "0.1")
    assert (result.code, "2/2" in result.text) == (0, True), result.text


def test_anthropics_variables_reach_bedrock_with_caching(litellm, upstream, run, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", litellm)
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    upstream.models["played"] = upstream.models["careful"]
    result = run("anthropic/bedrock", {})
    assert (result.code, "2/2" in result.text) == (0, True), result.text
    assert "cache_control" in json.dumps(upstream.requests[-1].body)


def error(status, message, **fields):
    return Raw(status, {"type": "error", "error": {"message": message, **fields}})


@pytest.mark.parametrize("api", ["chat", "messages"])
@pytest.mark.parametrize(
    ("route", "reply", "cause"),
    [
        ("messages", error(400, "prompt is too long: 9 tokens > 8 maximum"), "context-overflow"),
        ("bedrock", Raw(400, {"message": "Input is too long for requested model."}), "context-overflow"),
        ("messages", error(400, "Your credit balance is too low"), "no-credit"),
        ("messages", error(401, "invalid x-api-key"), "bad-key"),
        ("messages", error(429, "Slow down."), "rate-limit"),
        ("messages", error(529, "Overloaded"), "server-error"),
        ("chat", error(413, "Request too large on tokens per minute (TPM)", code="rate_limit_exceeded"), "rate-limit"),
        ("absent", "42", "unknown-model"),
    ],
)
async def test_errors_keep_their_meaning_through_litellm(through, conversation, api, route, reply, cause):
    async with through(route, reply, api=api) as model:
        assert await cause_of(model.reply(conversation)) == cause


async def test_a_wrong_key_for_litellm_is_a_bad_key(through, conversation, monkeypatch):
    monkeypatch.setenv("COMPAT_API_KEY", "sk-wrong")
    async with through("chat", "42") as model:
        assert await cause_of(model.reply(conversation)) == "bad-key"


def gemini(reason, *parts):
    candidate = {"finishReason": reason, **({"content": {"role": "model", "parts": parts}} if parts else {})}
    return Raw(200, {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 9, "totalTokenCount": 9}})


@pytest.mark.parametrize("api", ["chat", "messages", "responses"])
@pytest.mark.parametrize(
    ("route", "reply", "expected"),
    [
        ("gemini", gemini("STOP", {"text": "Hm.", "thought": True}, {"text": "42"}), ("complete", "Hm.", "42")),
        ("gemini", gemini("PROHIBITED_CONTENT"), ("refused", "", "")),
        ("chat", "Hm.</think>42", ("complete", "Hm.", "42")),
        ("chat", error(400, "No.", code="cyber_policy"), ("refused",)),
    ],
)
async def test_thoughts_and_endings_survive_litellm(through, conversation, api, route, reply, expected):
    async with through(route, reply, api=api) as model:
        read = await model.reply(conversation)
    assert (read.stop, read.thoughts, read.text)[: len(expected)] == expected, read


@pytest.mark.parametrize(
    ("api", "stop"), [("chat", "lost-call"), ("messages", "lost-answer"), ("responses", "lost-answer")]
)
async def test_geminis_malformed_call_is_an_error_though_litellm_says_stop(through, conversation, api, stop):
    async with through("gemini", gemini("MALFORMED_FUNCTION_CALL"), api=api) as model:
        assert (await model.reply(conversation)).stop == stop


@pytest.mark.parametrize("api", ["chat", "messages"])
async def test_claudes_signed_thoughts_come_back_through_litellm(through, upstream, conversation, api):
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "sig"}
    content = [thinking, {"type": "tool_use", "id": "a", "name": "Bash", "input": {"command": "ls"}}]
    usage = {"input_tokens": 9, "output_tokens": 9}
    first = Raw(200, {"id": "m", "model": "m", "content": content, "stop_reason": "tool_use", "usage": usage})
    async with through("bedrock", first, "42", api=api) as model:
        conversation.items += [reply := await model.reply(conversation), ToolResult("a", "ok")]
        assert (reply.thoughts, (await model.reply(conversation)).text) == ("Hm.", "42")
    assert upstream.requests[-1].body["messages"][1]["content"][0] == thinking


@pytest.mark.parametrize("api", ["chat", "messages"])
@pytest.mark.parametrize("route", ["chat", "messages", "bedrock"])
async def test_a_rejected_schema_is_dropped_through_litellm(through, route, api):
    async with through(route, error(400, "Unknown field."), '{"holds": true}', api=api) as model:
        reply = await model.reply(Conversation("", (), [UserText("Is it?")], SCHEMA))
    assert json.loads(reply.text) == {"holds": True}


async def test_the_output_limit_is_lowered_through_litellm(through, upstream, conversation):
    too_many = error(400, "max_tokens: 128000 > 64000, which is the maximum allowed number of output tokens")
    async with through("messages", too_many, Call("Bash", {"command": "ls"}), api="messages") as model:
        assert (await model.reply(conversation)).calls
    assert upstream.requests[-1].body["max_tokens"] == 64_000


@pytest.mark.parametrize("host", ["claude-code", "codex"])
@pytest.mark.parametrize("route", ["chat", "messages"])
def test_other_hosts_run_through_litellm(litellm, upstream, run, monkeypatch, host, route):
    def model(request):
        if request.results:
            return request.results[-1].text.split()[-1]
        line = ".*/skills/apple/scripts/checksum.sh"
        return Call("exec_command", {"cmd": line}) if host == "codex" else Call("Bash", {"command": line})

    monkeypatch.setenv("COMPAT_API_KEY", KEY)
    monkeypatch.setenv("PATH", str(TOOLS / "node_modules/.bin"), prepend=os.pathsep)
    upstream.models["played"] = model
    result = run(f"compat/{route}", {"base_url": f"{litellm}/v1", "retry_deadline": 0}, "--host", host)
    assert (result.code, "2/2" in result.text) == (0, True), result.text
