import asyncio
from contextlib import suppress

from skilltrial.agent.providers.retries import ConcurrencyLimit, RetryableError


async def widths(slots, count, fault_at=lambda number, width: None):
    """How many requests were in flight as each one began."""
    seen, in_flight = [], 0

    async def request(number):
        nonlocal in_flight
        with suppress(RetryableError):
            async with slots.hold():
                seen.append(in_flight + 1)
                cause = fault_at(number, in_flight + 1)
                in_flight += 1
                for _ in range(1 if cause else 20):
                    await asyncio.sleep(0)
                in_flight -= 1
                if cause:
                    raise RetryableError(cause, "")

    await asyncio.gather(*map(request, range(count)))
    return seen


async def test_rate_limits_narrow_the_flow_and_successes_widen_it_to_the_ceiling():
    slots = ConcurrencyLimit(32)
    limited = await widths(slots, 200, lambda _, width: "rate-limit" if width > 4 else None)
    assert max(limited[32:]) <= 6
    assert sum(width > 4 for width in limited[32:]) < 50
    assert max(await widths(slots, 400)) == 32


async def test_server_errors_do_not_narrow_it():
    seen = await widths(ConcurrencyLimit(32), 300, lambda number, _: "server-error" if number % 3 == 0 else None)
    assert max(seen[-50:]) == 32


async def test_stray_rate_limits_hardly_narrow_it():
    seen = await widths(ConcurrencyLimit(32), 600, lambda number, _: "rate-limit" if number % 20 == 0 else None)
    assert max(seen[-50:]) >= 30


async def test_a_cancelled_request_keeps_no_slot():
    slots = ConcurrencyLimit(1)
    async with slots.hold():
        queued, admitted = (asyncio.create_task(slots.hold().__aenter__()) for _ in range(2))
        await asyncio.sleep(0)
        queued.cancel()
    admitted.cancel()
    assert await asyncio.wait_for(widths(slots, 2), 5) == [1, 1]
