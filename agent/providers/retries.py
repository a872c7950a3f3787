"""Decides when to send a failed request again, and how many requests to send at once."""

import asyncio
import math
import random
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from copy import copy
from typing import TypeVar

from skilltrial.causes import Cause, Retry
from skilltrial.errors import MeasurementError

from .endpoint import Endpoint
from .error_replies import RetryableError

T = TypeVar("T")
FIRST_PAUSE = 0.05
LONGEST_PAUSE = 8.0
ATTEMPTS = 10
"""For an error that comes with no advice on waiting. At a 30% error rate, 6 requests in a million use them all."""
_CONNECT_ATTEMPTS = 4
"""For a server that has never answered."""
_DEADLINES_BEFORE_STOPPING = 3
"""A model is stopped when nothing has succeeded for this many times its `retry_deadline`."""


class Retries:
    """Sends one model's requests again after temporary errors, and stops them all when the model is unusable."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._deadline = endpoint.settings.retry_deadline
        self._concurrency = ConcurrencyLimit(endpoint.settings.concurrency or endpoint.provider.concurrency)
        self._reached = False
        self._failing_since: float | None = None
        self._stopped: MeasurementError | None = None

    async def run(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Awaits `attempt`, within the concurrency limit, until it raises no `RetryableError`."""
        try:
            return await self._retry(attempt)
        except MeasurementError as error:
            if error.retry is Retry.STOP_MODEL:
                self._stopped = error
            raise

    async def _retry(self, attempt: Callable[[], Awaitable[T]]) -> T:
        spent = 0.0  # time in the queue is left out, or a long queue would use up the deadline
        count = 0
        while True:
            count += 1
            started = time.monotonic()
            try:
                async with self._concurrency.hold():
                    if self._stopped:
                        raise copy(self._stopped)  # each request needs a traceback of its own
                    started = time.monotonic()
                    result = await attempt()
            except RetryableError as error:
                backoff = min(FIRST_PAUSE * 2 ** min(count - 1, 16), LONGEST_PAUSE) * random.uniform(0.5, 1)
                pause = max(error.wait or 0, backoff)
                spent += time.monotonic() - started + pause
                self._check_limits(error, count, spent)
                await asyncio.sleep(pause)
            else:
                self._reached, self._failing_since = True, None
                return result

    def _check_limits(self, error: RetryableError, count: int, spent: float) -> None:
        """Raises the final error if the request has used up its attempts or its time."""
        self._reached |= error.cause != Cause.UNREACHABLE
        self._failing_since = self._failing_since or time.monotonic()
        if not self._reached and count >= _CONNECT_ATTEMPTS:
            raise _final(error, "Start the server, or correct its URL.", Retry.STOP_MODEL) from None
        advised = error.cause == Cause.RATE_LIMIT or error.wait is not None
        if spent <= self._deadline and (advised or count < ATTEMPTS):
            return
        failing_for = time.monotonic() - self._failing_since
        if failing_for > _DEADLINES_BEFORE_STOPPING * max(self._deadline, LONGEST_PAUSE):
            raise _final(error, f"No request has succeeded for {failing_for:.0f} s.", Retry.STOP_MODEL) from None
        asked = f"The server asked for a wait of {error.wait:.0f} s. " if error.wait else ""
        raise _final(error, f"{asked}Gave up after attempt {count}.", Retry.AT_END) from None


def _final(error: RetryableError, why: str, retry: Retry) -> MeasurementError:
    return MeasurementError(error.cause, f"{error.message} {why}", retry=retry, model=error.model)


class ConcurrencyLimit:
    """A semaphore whose size falls with each rate limit, and grows by at least a tenth of a request with each success.

    After a burst is turned away, the size is what the server accepted, yet a stray 429 costs almost nothing.
    """

    def __init__(self, ceiling: int | None) -> None:
        self._ceiling = ceiling or math.inf
        self._limit: float = self._ceiling
        self._in_flight = 0
        self._queue: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        """Waits for room for one request, and adjusts the limit by how that request ends."""
        await self._acquire()
        try:
            yield
        except MeasurementError as error:
            if error.cause == Cause.RATE_LIMIT:
                self._limit = max(1, min(self._limit, self._in_flight - 1))
            raise
        else:
            self._limit = min(self._ceiling, self._limit + max(1 / self._limit, 0.1))
        finally:
            self._release()

    async def _acquire(self) -> None:
        waiter = asyncio.get_running_loop().create_future()
        self._queue.append(waiter)
        self._admit()
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():
                self._release()
            raise

    def _release(self) -> None:
        self._in_flight -= 1
        self._admit()

    def _admit(self) -> None:
        while self._queue and self._in_flight + 1 <= self._limit:
            waiter = self._queue.popleft()
            if not waiter.cancelled():
                self._in_flight += 1
                waiter.set_result(None)
