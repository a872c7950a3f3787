"""Starts commands a few at a time, first come first served.

Two hundred short commands that share the cores all end last, and their trials then wait for the model in step and meet
again. Taking turns, most end early, and the cores stay busy while the others wait.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from weakref import WeakValueDictionary

_AT_ONCE = 2 * (os.cpu_count() or 1)
_TURN_SECONDS = 0.025
"""A command that takes longer runs on beside the next."""

_queues: WeakValueDictionary[int, asyncio.Semaphore] = WeakValueDictionary()


@asynccontextmanager
async def turn_to_start() -> AsyncIterator[float]:
    """Gives the seconds that were spent waiting."""
    loop = asyncio.get_running_loop()
    queue = _queues.get(id(loop)) or _queues.setdefault(id(loop), asyncio.Semaphore(_AT_ONCE))
    asked = loop.time()
    await queue.acquire()
    with ExitStack() as turn:
        turn.callback(queue.release)
        turn.callback(loop.call_later(_TURN_SECONDS, turn.close).cancel)
        yield loop.time() - asked
