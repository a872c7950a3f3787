"""Keeps the number of open sandboxes within the limit on open files, so that a trial waits and does not break."""

import asyncio
import resource
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from weakref import WeakValueDictionary

_FOR_THE_HARNESS, _FOR_A_TRIAL = 100, 10
"""Descriptors. A trial's are its command's pipes and handles, and its connections to a model."""

_places: WeakValueDictionary[int, asyncio.Semaphore] = WeakValueDictionary()
_has_place = ContextVar("has_place", default=False)


@asynccontextmanager
async def place_for_a_sandbox() -> AsyncIterator[None]:
    """A trial's second sandbox, for the suite's Python, shares the place of its first, or trials could deadlock."""
    if _has_place.get():
        yield
        return
    loop = id(asyncio.get_running_loop())
    async with _places.get(loop) or _places.setdefault(loop, asyncio.Semaphore(_count())):
        _has_place.set(True)
        try:
            yield
        finally:
            _has_place.set(False)


def _count() -> int:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return 1 << 30 if limit == resource.RLIM_INFINITY else max(1, (limit - _FOR_THE_HARNESS) // _FOR_A_TRIAL)
