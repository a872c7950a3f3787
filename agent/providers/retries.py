"""When to send a request again, and when to stop."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from copy import copy
from typing import TypeVar

from skilltrial.causes import Cause, Retry
from skilltrial.errors import MeasurementError

from .endpoint import Endpoint
from .faults import RetryableError
from .slots import Slots

T = TypeVar("T")

FIRST_PAUSE = 0.05
LONGEST_PAUSE = 8.0
ATTEMPTS = 10
"""For a fault that comes with no advice on waiting. At a 30% fault rate, 6 requests in a million use them all."""
ATTEMPTS_TO_FIND_THE_SERVER = 4
DEADLINES_IN_AN_OUTAGE = 3


class Retries:
    """One model's retry state, shared by all its requests."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._deadline = endpoint.settings.retry_deadline
        self._slots = Slots(endpoint.settings.concurrency)
        self._reached = False
        self._failing_since: float | None = None
        self._stopped: MeasurementError | None = None

    async def run(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Awaits `attempt` in a slot until it raises no `RetryableError`."""
        try:
            return await self._persist(attempt)
        except MeasurementError as error:
            if error.retry is Retry.STOP_MODEL:
                self._stopped = error
            raise

    async def _persist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        spent = 0.0  # queueing for a slot is left out, or a long queue would use up the deadline
        count = 0
        while True:
            count += 1
            started = time.monotonic()
            try:
                async with self._slots.hold():
                    if self._stopped:
                        raise copy(self._stopped)  # each request needs a traceback of its own
                    started = time.monotonic()
                    result = await attempt()
            except RetryableError as fault:
                backoff = min(FIRST_PAUSE * 2 ** min(count - 1, 16), LONGEST_PAUSE) * random.uniform(0.5, 1)
                pause = max(fault.wait or 0, backoff)
                spent += time.monotonic() - started + pause
                self._give_up_if_hopeless(fault, count, spent)
                await asyncio.sleep(pause)
            else:
                self._reached, self._failing_since = True, None
                return result

    def _give_up_if_hopeless(self, fault: RetryableError, count: int, spent: float) -> None:
        self._reached |= fault.cause != Cause.UNREACHABLE
        self._failing_since = self._failing_since or time.monotonic()
        if not self._reached and count >= ATTEMPTS_TO_FIND_THE_SERVER:
            raise _final(fault, "Start the server, or correct its URL.", Retry.STOP_MODEL) from None
        advised = fault.cause == Cause.RATE_LIMIT or fault.wait is not None
        if spent <= self._deadline and (advised or count < ATTEMPTS):
            return
        outage = time.monotonic() - self._failing_since
        if outage > DEADLINES_IN_AN_OUTAGE * max(self._deadline, LONGEST_PAUSE):
            raise _final(fault, f"No request has succeeded for {outage:.0f} s.", Retry.STOP_MODEL) from None
        asked = f"The server asked for a wait of {fault.wait:.0f} s. " if fault.wait else ""
        raise _final(fault, f"{asked}Gave up after attempt {count}.", Retry.AT_END) from None


def _final(fault: RetryableError, why: str, retry: Retry) -> MeasurementError:
    return MeasurementError(fault.cause, f"{fault.message} {why}", retry=retry, model=fault.model)
