"""Where a key may go, and where it may never show."""

import pytest
from pydantic import ValidationError
from skilltrial.agent.providers.registry import check_model_name, open_endpoint, open_model
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.agent.scripted.exchange import Raw
from skilltrial.agent.scripted.server import ScriptedServer
from skilltrial.causes import Retry
from skilltrial.errors import InputError, MeasurementError


@pytest.mark.parametrize(
    ("provider", "path", "header"),
    [
        ("openai", "/v1/responses", {"authorization": "Bearer openai-key"}),
        ("anthropic", "/v1/messages", {"x-api-key": "anthropic-key"}),
        ("gemini", "/v1/chat/completions", {"authorization": "Bearer gemini-key"}),
        ("openrouter", "/v1/chat/completions", {"authorization": "Bearer openrouter-key"}),
        ("ollama", "/v1/chat/completions", {}),
        ("compat", "/v1/chat/completions", {}),
    ],
)
async def test_each_provider_sends_only_its_own_key(monkeypatch, conversation, provider, path, header):
    for keyed in ("openai", "anthropic", "gemini", "openrouter"):
        monkeypatch.setenv(f"{keyed.upper()}_API_KEY", f"{keyed}-key\r\n")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "token-key")
    async with ScriptedServer(record=True) as server:
        monkeypatch.setenv(f"{provider.upper()}_BASE_URL", server.url + "/")
        async with open_model(f"{provider}/guesser", ModelSettings()) as model:
            await model.reply(conversation)
    [request] = server.requests
    assert request.path == path
    assert {name: value for name, value in request.headers.items() if "-key" in value} == header


@pytest.mark.parametrize(
    ("name", "given", "used"),
    [
        ("anthropic/m", "http://localhost:1", "http://localhost:1/v1/x"),
        ("ollama/m", "http://localhost:1/", "http://localhost:1/v1/x"),
        ("compat/m", " http://localhost:1/v1/chat/completions?version=2", "http://localhost:1/v1/x?version=2"),
    ],
)
async def test_a_base_url_may_be_written_in_the_usual_ways(monkeypatch, name, given, used):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    async with open_endpoint(name, ModelSettings(base_url=given)) as endpoint:
        assert endpoint.url("/x") == used


@pytest.mark.parametrize(
    ("name", "settings", "fix"),
    [
        ("openai/m", {}, "OPENAI_API_KEY"),
        ("compat/m", {}, "--base-url"),
        ("ollama/m", {"key_variable": "UNSET_KEY"}, "UNSET_KEY"),
        ("ollama/m", {"headers": {"api-key": "${UNSET_KEY}"}}, "UNSET_KEY"),
    ],
)
async def test_what_is_missing_is_named(name, settings, fix):
    with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.STOP_MODEL, match=fix):
        async with open_endpoint(name, ModelSettings(**settings)):
            pass


@pytest.mark.parametrize("name", ["gpt-5", "opnai/gpt-5", "openai/", "scripted/clever"])
def test_a_wrong_name_lists_the_choices(name):
    with pytest.raises(InputError, match=r"providers are anthropic|models are careful"):
        check_model_name(name)


@pytest.mark.parametrize(
    "settings",
    [
        {"key_variable": "sk-hunter2"},
        {"api_key": "sk-hunter2"},
        {"headers": {"Authorization": "Bearer sk-hunter2"}},
        {"headers": {"x-goog-api-key": "sk-hunter2"}},
        {"headers": {"x-note": "a\r\nb: sk-hunter2"}},
        {"base_url": "http://me:sk-hunter2@localhost/v1"},
        {"base_url": "http://localhost/v1?key=sk-hunter2"},
        {"base_url": "sk-hunter2"},
    ],
)
def test_settings_refuse_a_secret_without_repeating_it(settings):
    with pytest.raises(ValidationError) as raised:
        ModelSettings(**settings)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("status", [200, 400, 401, 500])
@pytest.mark.parametrize("padding", [0, 100, 380])
async def test_an_echoed_key_is_hidden(connect, conversation, monkeypatch, status, padding):
    monkeypatch.setenv("GATE", "gate-secret")

    def echo(request):
        return Raw(status, f"{'.' * padding}\x1b[2J{request.headers['authorization']} {request.headers['x-gate']}")

    model, server = await connect(echo, name="openai/m", headers={"X-Gate": "${GATE}"}, retry_deadline=0)
    with pytest.raises(MeasurementError) as raised:
        await model.reply(conversation)
    assert server.requests[0].headers["x-gate"] == "gate-secret"
    assert not any(part in f"{raised.value} {model.endpoint}" for part in ("sk-", "gate-s", "\x1b"))


async def test_a_redirect_is_not_followed(connect, conversation):
    _, elsewhere = await connect("42")
    model, _ = await connect(Raw(307, "", {"location": f"{elsewhere.url}/responses"}), name="openai/m")
    with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.STOP_MODEL, match="redirect"):
        await model.reply(conversation)
    assert not elsewhere.requests


@pytest.mark.parametrize(
    ("host", "no_proxy", "answer"),
    # 127.1 stands for a remote host: it is not recognised as this machine, yet a request to it stays here.
    [("127.0.0.1", "", "direct"), ("localhost", "", "direct"), ("127.1", "", "proxy"), ("127.1", "127.1", "direct")],
)
async def test_a_proxy_carries_only_remote_requests(connect, conversation, monkeypatch, host, no_proxy, answer):
    (_, proxy), (_, server) = await connect("proxy"), await connect("direct")
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{proxy.port}")
    monkeypatch.setenv("no_proxy", no_proxy)
    async with open_model("compat/m", ModelSettings(base_url=f"http://{host}:{server.port}/v1")) as model:
        assert (await model.reply(conversation)).text == answer


async def test_anthropics_token_goes_only_to_its_own_gateway(conversation, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "the-token")
    async with ScriptedServer({"m": lambda request: Raw(401, str(request.headers))}, record=True) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        async with open_model("anthropic/m", ModelSettings()) as model:
            with pytest.raises(MeasurementError, match=r"Bearer \[hidden\].*ANTHROPIC_AUTH_TOKEN"):
                await model.reply(conversation)
    headers = server.requests[0].headers
    assert (headers["authorization"], "x-api-key" in headers) == ("Bearer the-token", False)
    with pytest.raises(MeasurementError, match="needs a key"):
        async with open_endpoint("anthropic/m", ModelSettings(base_url="http://127.0.0.1:1")):
            pass
