"""Measures and limits time, leaving out the stretches in which the harness could not attend to its trials."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from weakref import WeakKeyDictionary

_BEAT_SECONDS = 0.05
_LONGEST_GAP = 2 * _BEAT_SECONDS
"""The most that counts of the time between two beats."""


class _Heartbeat:
    """Counts time in short beats of an event loop, which stop while the process is suspended or the loop is blocked."""

    def __init__(self) -> None:
        self._counted, self._last = 0.0, time.monotonic()
        self._beat()

    def read(self) -> float:
        now = time.monotonic()
        self._counted += min(now - self._last, _LONGEST_GAP)
        self._last = now
        return self._counted

    def _beat(self) -> None:
        self.read()
        asyncio.get_running_loop().call_later(_BEAT_SECONDS, self._beat)


_heartbeats: WeakKeyDictionary[asyncio.AbstractEventLoop, _Heartbeat] = WeakKeyDictionary()


def awake_seconds() -> float:
    """Reads a clock that stands still while the process is suspended or its event loop is blocked, as by the store."""
    loop = asyncio.get_running_loop()
    if loop not in _heartbeats:
        _heartbeats[loop] = _Heartbeat()
    return _heartbeats[loop].read()


class Stopwatch:
    """Counts a clock's seconds while more `running` blocks than `paused` blocks are open."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._counted = self._since = 0.0
        self._level = 0

    @property
    def seconds(self) -> float:
        return self._counted + (self._clock() - self._since if self._level > 0 else 0)

    def running(self) -> AbstractContextManager[None]:
        return self._shifted(1)

    def paused(self) -> AbstractContextManager[None]:
        return self._shifted(-1)

    @contextmanager
    def _shifted(self, step: int) -> Iterator[None]:
        self._shift(step)
        try:
            yield
        finally:
            self._shift(-step)

    def _shift(self, step: int) -> None:
        self._counted, self._since = self.seconds, self._clock()
        self._level += step


@asynccontextmanager
async def time_limit(seconds_left: Callable[[], float]) -> AsyncIterator[None]:
    """Ends the block with `TimeoutError` once no seconds are left. It asks at least once a second."""
    loop = asyncio.get_running_loop()

    def check() -> None:
        nonlocal next_check
        if (left := seconds_left()) > 0:
            next_check = loop.call_later(min(max(left, _BEAT_SECONDS), 1), check)  # noqa: F821
        else:
            timeout.reschedule(loop.time())

    async with asyncio.timeout(None) as timeout:
        next_check = loop.call_later(min(seconds_left(), 1), check)
        try:
            yield
        finally:
            next_check.cancel()
            del check  # it refers to itself, and would keep the caller's trial in memory
