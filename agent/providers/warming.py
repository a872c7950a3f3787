"""Lets one request fill a provider's prompt cache before the others that begin the same way.

Requests that arrive together all miss the cache, and each pays in full for the tools and instructions that they share.
"""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, TypeVar

from .conversation import Conversation
from .endpoint import Endpoint, is_loopback
from .retries import Retries

T = TypeVar("T")

LONGEST_WAIT = 30
"""Seconds after which a request goes ahead without the cache."""
_CACHE_SECONDS = 300
"""How long providers keep a prefix that nobody uses."""


@dataclass
class _Prefix:
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    used: float = 0


class CacheWarmer:
    """Sends one model's requests, and remembers how their prompts began."""

    def __init__(self, endpoint: Endpoint, retries: Retries) -> None:
        self._retries = retries
        self._is_free = endpoint.provider.built_in
        self._has_cache = not is_loopback(endpoint.base_url)
        self._prefixes: OrderedDict[int, _Prefix] = OrderedDict()
        """The longest unused first."""

    def notice(self, usage: Any) -> None:
        """Takes a reply's `usage` object. A server on this machine has a cache only if it counts cached tokens."""
        self._has_cache = self._has_cache or "cache" in str(usage)

    async def send(self, conversation: Conversation, attempt: Callable[[], Awaitable[T]]) -> T:
        """Waits for the first request that began like this one, and then sends it with its retries."""
        own: list[_Prefix] = []

        def release() -> None:
            for prefix in own:
                prefix.answered.set()

        async def attempt_and_release() -> T:
            try:
                return await attempt()
            finally:
                release()  # also after an error, so that nobody waits through the retries

        try:
            if self._has_cache and not self._is_free:
                with suppress(TimeoutError):
                    async with asyncio.timeout(LONGEST_WAIT):
                        await self._wait_or_lead(conversation, own)
            return await self._retries.run(attempt_and_release)
        finally:
            release()

    async def _wait_or_lead(self, conversation: Conversation, own: list[_Prefix]) -> None:
        while self._prefixes and next(iter(self._prefixes.values())).used < time.monotonic() - _CACHE_SECONDS:
            self._prefixes.popitem(last=False)
        # The order in which providers read a prompt.
        parts = [repr(part) for part in (conversation.tools, conversation.system, conversation.items[:1]) if part]
        for key in accumulate(map(hash, parts), lambda earlier, part: hash((earlier, part))):
            if key not in self._prefixes:
                own.append(self._prefixes.setdefault(key, _Prefix()))
            prefix = self._prefixes[key]
            prefix.used = time.monotonic()
            self._prefixes.move_to_end(key)
            if not own:
                await prefix.answered.wait()
