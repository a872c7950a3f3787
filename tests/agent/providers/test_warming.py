"""Against a scripted server that imitates a prefix cache: a prompt is cached only once its reply has been sent."""

import asyncio
import time
from itertools import islice

import pytest
from skilltrial.agent.providers import warming
from skilltrial.agent.providers.conversation import Conversation, UserText
from skilltrial.agent.providers.registry import open_model
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.agent.scripted.exchange import Broken, Raw
from skilltrial.agent.scripted.server import ScriptedServer

DELAY = 0.1


class Cache:
    def __init__(self, counts=True, first=None):
        self.counts, self.first, self.ready_at, self.hits = counts, first, {}, []

    def __call__(self, request):
        system = request.text("system")
        hit = time.monotonic() >= self.ready_at.setdefault(system, time.monotonic() + DELAY)
        if system:
            self.hits.append(hit)
            if self.first and len(self.hits) == 1:
                return self.first
        usage = {"prompt_tokens": 100, "completion_tokens": 1}
        usage |= {"prompt_tokens_details": {"cached_tokens": 90 * hit}} if self.counts else {}
        return Raw(200, {"choices": [{"message": {"content": "yes"}, "finish_reason": "stop"}], "usage": usage})


async def ask_together(cache, systems, provider="compat", enough=None):
    """Returns the replies, as soon as `enough` of them have come."""
    async with (
        ScriptedServer({"careful": cache}, delay=DELAY) as server,
        open_model(f"{provider}/careful", ModelSettings(base_url=server.url)) as model,
    ):
        await model.reply(Conversation("", items=[UserText("As the preflight does.")]))
        asked = [
            asyncio.create_task(model.reply(Conversation(system, items=[UserText(f"Fixture {number}")])))
            for number, system in enumerate(systems)
        ]
        replies = [await reply for reply in islice(asyncio.as_completed(asked), enough)]
        for task in asked:
            task.cancel()
        return replies


async def test_one_request_of_each_beginning_goes_first_and_the_others_hit_the_cache():
    replies = await ask_together(cache := Cache(), "ababab")
    assert cache.hits == [False] * 2 + [True] * 4
    assert sum(reply.usage.cached_tokens for reply in replies) == 360


@pytest.mark.parametrize(("provider", "counts"), [("compat", False), ("scripted", True)])
async def test_nothing_waits_where_there_is_no_cache(provider, counts):
    assert len(await asyncio.wait_for(ask_together(Cache(counts, Broken("stall")), "aaa", provider, 2), 20)) == 2


async def test_nothing_waits_through_the_retries_of_the_first_request():
    limited = Raw(429, {"error": {"message": "Later."}}, {"retry-after": "100"})
    assert len(await asyncio.wait_for(ask_together(Cache(first=limited), "aaa", enough=2), 20)) == 2


async def test_a_first_request_that_stalls_holds_the_others_only_briefly(monkeypatch):
    monkeypatch.setattr(warming, "LONGEST_WAIT", 0.1)
    assert len(await asyncio.wait_for(ask_together(Cache(first=Broken("stall")), "aaa", enough=2), 20)) == 2
