import asyncio
import json
import socket
import sys
from urllib.parse import urlsplit

import httpx
import pytest
from skilltrial.agent.providers.conversation import Conversation, UserText
from skilltrial.agent.providers.local import serve_local
from skilltrial.agent.providers.registry import open_model
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.causes import Retry
from skilltrial.errors import MeasurementError

HUB_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL = f"local/{HUB_NAME}"
SHORT = ModelSettings(parameters={"max_tokens": 16})


def ask(text):
    return Conversation("", (), [UserText(text)])


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


async def refusal(name, settings=SHORT):
    with pytest.raises(MeasurementError, check=lambda error: error.retry is Retry.STOP_MODEL) as raised:
        async with serve_local(name, settings):
            pass
    return raised.value


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The model as a user's own folder, whose conversions stay out of the real cache."""
    from huggingface_hub import snapshot_download

    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "assets"))
    snapshot_download(HUB_NAME, allow_patterns=["*.json", "model.safetensors"], local_dir=tmp_path / "my model")
    return tmp_path / "my model"


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


async def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    assert 'pip install ".[local]"' in str(await refusal(MODEL))


async def test_a_base_url_is_not_silently_ignored():
    assert "compat/" in str(await refusal(MODEL, ModelSettings(base_url="http://127.0.0.1:1/v1")))


@pytest.mark.local_model
async def test_the_server_suits_the_model_and_stops():
    async with serve_local(MODEL, ModelSettings(context_window=20_000)) as settings:
        assert urlsplit(settings.base_url).hostname == "127.0.0.1"
        assert (settings.tools, settings.concurrency, settings.context_window) == ("text", 1, 8192)
        assert is_listening(settings.base_url)
    assert not is_listening(settings.base_url)


@pytest.mark.local_model
async def test_replies_vary_within_a_run_and_between_runs_and_reuse_the_prompt():
    replies = []
    for _ in range(2):
        async with open_model(MODEL, SHORT) as model:
            replies.append([await model.reply(ask("Invent a word and define it.")) for _ in range(4)])
    first, second = ([reply.text for reply in run] for run in replies)
    assert len(set(first)) > 1
    assert first != second
    last = replies[0][-1]
    assert last.usage.cached_tokens == last.usage.input_tokens - 1
    assert last.model_version.startswith("SmolLM2-135M-Instruct-Q8_0-")


@pytest.mark.local_model
async def test_the_converted_model_predicts_what_the_original_does():
    prompt = (
        "<|im_start|>user\nRun `a/b.sh`  now, it's 9f2b4c10 привет!\n\nName a fruit.<|im_end|>\n<|im_start|>assistant\n"
    )
    # From transformers 5.27 on the original weights in float32.
    tokens, likeliest = 42, {504: -1.83, 5820: -2.44, 4590: -2.62}
    async with serve_local(MODEL, SHORT) as settings, httpx.AsyncClient(trust_env=False, timeout=300) as client:
        request = {"prompt": prompt, "n_predict": 1, "n_probs": 10}
        result = (await client.post(settings.base_url.removesuffix("/v1") + "/completion", json=request)).json()
    predicted = {token["id"]: token["logprob"] for token in result["completion_probabilities"][0]["top_logprobs"]}
    assert result["tokens_evaluated"] == tokens
    assert {token: predicted[token] for token in likeliest} == pytest.approx(likeliest, abs=0.25)


@pytest.mark.local_model
async def test_the_server_ends_with_a_killed_harness():
    program = f"""
import asyncio
from skilltrial.agent.providers.local import serve_local
from skilltrial.agent.providers.settings import ModelSettings
async def main():
    async with serve_local({MODEL!r}, ModelSettings()) as settings:
        print(settings.base_url, flush=True)
        await asyncio.sleep(600)
asyncio.run(main())
"""
    harness = await asyncio.create_subprocess_exec(sys.executable, "-c", program, stdout=asyncio.subprocess.PIPE)
    url = (await harness.stdout.readline()).decode().strip()
    assert is_listening(url)
    harness.kill()
    await harness.wait()
    async with asyncio.timeout(30):
        while is_listening(url):
            await asyncio.sleep(0.05)


@pytest.mark.local_model
async def test_a_folder_is_converted_again_when_it_changes_and_its_gguf_files_can_be_chosen(folder):
    async with serve_local(f"local/{folder}", SHORT) as settings:
        assert settings.tools == "text"
    template = (
        "{{ tools | tojson if tools }}{% for message in messages %}{{ message.content }}"
        "{% for call in message.tool_calls %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %}"
        "{% endfor %}"
    )
    edit(folder / "tokenizer_config.json", chat_template=template)
    async with serve_local(f"local/{folder}", SHORT) as settings:
        assert settings.tools == "native"

    assets = folder.parent / "assets"
    one, other = assets.rglob("*.gguf")
    assert other.name in str(await refusal(f"local/{assets}"))
    async with open_model(f"local/{assets}:{one.name.upper()}", SHORT) as model:
        assert (await model.reply(ask("Hi"))).model_version == one.stem


@pytest.mark.local_model
@pytest.mark.parametrize(
    ("file", "changes", "said"),
    [
        ("config.json", {"architectures": ["Custom"], "auto_map": {"AutoModel": "custom.Model"}}, "architecture"),
        ("config.json", {"rope_scaling": {"rope_type": "llama3"}}, "position scaling"),
        ("tokenizer.json", {"pre_tokenizer": None}, "tokenizer"),
        ("tokenizer_config.json", {"chat_template": None}, "chat template"),
    ],
)
async def test_what_would_be_converted_wrongly_is_refused(folder, file, changes, said):
    edit(folder / file, **changes)
    error = await refusal(f"local/{folder}")
    assert (error.cause, said in error.message) == ("unsupported-model", True)


@pytest.mark.local_model
@pytest.mark.parametrize("name", ["local/./missing", "local/HuggingFaceTB/no-such-model", f"{MODEL}:Q4_K_M"])
async def test_an_unknown_model_is_unusable(name):
    assert (await refusal(name)).cause == "unknown-model"


@pytest.mark.local_model
async def test_a_damaged_file_is_unusable(tmp_path):
    (tmp_path / "model.gguf").write_text("not a model")
    assert "cannot load" in str(await refusal(f"local/{tmp_path}/model.gguf"))
