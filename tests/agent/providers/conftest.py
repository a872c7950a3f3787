from contextlib import AsyncExitStack

import pytest
from skilltrial.agent.providers import retries
from skilltrial.agent.providers.conversation import Conversation, ToolSpec, UserText
from skilltrial.agent.providers.registry import open_model, provider_named
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.agent.scripted.server import ScriptedServer


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(retries, "LONGEST_PAUSE", 0.004)


@pytest.fixture
async def connect(monkeypatch, short_pauses):
    """Opens a model on a recording server. It plays a function, or the given moves with the last one repeated."""
    async with AsyncExitStack() as stack:

        async def connect(*moves, name="compat/m", server=None, **settings):
            provider, _, served = name.partition("/")
            if provider_named(provider).needs_key:
                monkeypatch.setenv(f"{provider.upper()}_API_KEY", f"sk-{provider}-secret")

            def play(request):
                move = moves[min(len(stand_in.requests), len(moves)) - 1]
                return move(request) if callable(move) else move

            stand_in = await stack.enter_async_context(ScriptedServer({served: play}, record=True, **(server or {})))
            model = await stack.enter_async_context(open_model(name, ModelSettings(base_url=stand_in.url, **settings)))
            return model, stand_in

        yield connect


@pytest.fixture
def conversation():
    schema = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
    return Conversation("Be brief.", (ToolSpec("Bash", "Runs a command.", schema),), [UserText("List the files.")])
