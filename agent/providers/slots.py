"""How many requests one model gets at once."""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError


class Slots:
    """A semaphore that loses a slot to each rate limit, and regains at least a tenth of one with each success.

    A burst that is turned away leaves as many slots as the server accepted, yet a stray 429 costs almost nothing.
    """

    def __init__(self, ceiling: int | None) -> None:
        self._ceiling = ceiling or math.inf
        self._limit: float = self._ceiling
        self._taken = 0
        self._queue: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        await self._take()
        try:
            yield
        except MeasurementError as fault:
            if fault.cause == Cause.RATE_LIMIT:
                self._limit = max(1, min(self._limit, self._taken - 1))
            raise
        else:
            self._limit = min(self._ceiling, self._limit + max(1 / self._limit, 0.1))
        finally:
            self._give_back()

    async def _take(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._queue.append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._give_back()
            raise

    def _give_back(self) -> None:
        self._taken -= 1
        self._admit()

    def _admit(self) -> None:
        while self._queue and self._taken + 1 <= self._limit:
            turn = self._queue.popleft()
            if not turn.cancelled():
                self._taken += 1
                turn.set_result(None)
