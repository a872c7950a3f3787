"""Trials that each keep to their limits can still exhaust the machine together. The largest then gives way as an error,
before the kernel kills a bystander or the harness itself."""

import errno
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from weakref import WeakKeyDictionary

from ..policy import MEGABYTE

MEMORY_RESERVE = 1024 * MEGABYTE
"""Or a tenth of the memory, on a small machine."""
DISK_RESERVE = 256 * MEGABYTE
MODEST = 64 * MEGABYTE
"""A trial that holds less is never why the machine is short."""
CONTAINER = Path("/sys/fs/cgroup")
_FRESH_SECONDS = 0.5


class Shortage(OSError):
    """This sandbox has to give way."""


_holdings: WeakKeyDictionary[object, tuple[int, float]] = WeakKeyDictionary()


def memory_is_short() -> bool:
    return _memory_is_short(int(time.monotonic() * 20))


def give_way(holder: object, size: int, code: int) -> None:
    """Raises `Shortage` in the holder of the most bytes. Its first report is spared: a larger one may follow."""
    now = time.monotonic()
    fresh = {other: held for other, (held, when) in _holdings.items() if now - when < _FRESH_SECONDS}
    _holdings[holder] = size, now
    if holder in fresh and size >= max(MODEST, *(fresh | {holder: size}).values()):
        del _holdings[holder]
        wanted = "memory" if code == errno.ENOMEM else "disk"
        raise Shortage(code, f"it is running out of {wanted}, of which this trial held {size // MEGABYTE} MB")


@lru_cache(maxsize=1)
def _memory_is_short(_moment: int) -> bool:
    return any(free < min(MEMORY_RESERVE, total // 10) for free, total in _free_and_total_memory())


def _free_and_total_memory() -> Iterator[tuple[int, int]]:
    kilobytes = _figures(Path("/proc/meminfo"))
    yield (kilobytes["MemAvailable"] + kilobytes["SwapFree"]) << 10, kilobytes["MemTotal"] << 10
    with suppress(FileNotFoundError, PermissionError, ValueError):  # not in a container, or in one without a limit
        total, used = int((CONTAINER / "memory.max").read_text()), _figures(CONTAINER / "memory.stat")
        yield total - used["anon"] - used["shmem"], total


def _figures(file: Path) -> dict[str, int]:
    return {name: int(figure) for name, figure in re.findall(r"(\w+):? +(\d+)", file.read_text())}
