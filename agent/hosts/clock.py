"""A trial's time limit, which waiting for a retry or for a free slot does not use up."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    def __init__(self, alarm: asyncio.Timeout, limit: float) -> None:
        self._alarm, self._limit = alarm, limit
        self._counted = 0.0
        self._since: float | None = None
        """When the clock last started or resumed; None while it is stopped."""
        self._running = self._ending = False
        self._pauses = 0

    @property
    def seconds(self) -> float:
        return self._counted + (0 if self._since is None else time.monotonic() - self._since)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Use it inside the alarm's own block."""
        self._running = True
        self._update()
        try:
            yield
        finally:
            self._running = False
            self._update()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._pauses += 1
        self._update()
        try:
            yield
        finally:
            self._pauses -= 1
            self._update()

    def add(self, seconds: float) -> None:
        """Counts time that was spent working during a pause: the request that succeeded."""
        self._counted += seconds
        self._update()

    def end_in(self, seconds: float) -> None:
        """Sets the alarm for the last time: later pauses do not move it."""
        self._ring_in(seconds)
        self._ending = True

    def _update(self) -> None:
        self._counted = self.seconds
        self._since = time.monotonic() if self._running and not self._pauses else None
        self._ring_in(None if self._pauses else self._limit - self._counted)

    def _ring_in(self, seconds: float | None) -> None:
        if self._running and not self._ending and not self._alarm.expired():
            self._alarm.reschedule(None if seconds is None else asyncio.get_running_loop().time() + seconds)
