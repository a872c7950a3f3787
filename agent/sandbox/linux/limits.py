"""Enforces the limits on processes, memory and disk, without cgroups, which an ordinary user often cannot create.

Trials that each keep to their limits can still exhaust the machine together. The largest is then evicted, as an error,
before the kernel kills another program or the harness itself.
"""

import errno
import itertools
import os
import re
import resource
import time
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from weakref import WeakKeyDictionary

from ..cleanup import RLIMIT_LOCKS, marked_processes
from ..policy import MEGABYTE, Policy
from ..workspaces import workspaces

INTERVAL = 0.05
"""Seconds between polls of a sandbox that has processes."""
_SPARE_TASKS = 8192
_ENTRY_BYTES = 4096

MEMORY_RESERVE = 1024 * MEGABYTE
"""Or a tenth of the memory, on a small machine."""
DISK_RESERVE = 256 * MEGABYTE
MIN_EVICTION_SIZE = 64 * MEGABYTE
"""A trial that holds less is never evicted."""
CONTAINER = Path("/sys/fs/cgroup")
_FRESH_SECONDS = 0.5
_REST_FACTOR = 10
"""After an exact count of memory, the next waits this many times as long as that took, unless the memory grows."""

_overcounts: WeakKeyDictionary[object, tuple[int, float]] = WeakKeyDictionary()
_usage: WeakKeyDictionary[object, tuple[int, float]] = WeakKeyDictionary()


class EvictedError(OSError):
    """The machine is low on memory or disk, and this sandbox holds the most."""


class DiskUse:
    """Counts what was written since the first command, and only when the disk has lost enough space to matter."""

    def __init__(self, folders: tuple[str, ...], limit: int) -> None:
        self._folders, self._limit = folders, limit
        self._since = time.time() - 0.01  # file times lag the clock by a tick
        self._room, self._most_free = limit, self._free()
        self.used = 0
        """At the last count."""

    def is_over(self) -> bool:
        free = self._free()
        self._most_free = max(self._most_free, free)
        if self._most_free - free < self._room:
            return False
        over = self.count() > self._limit
        self._room, self._most_free = 0 if over else max(self._limit - self.used, MEGABYTE), free
        return over

    def count(self) -> int:
        self.used = sum(self._sizes())
        return self.used

    def is_low(self) -> bool:
        disks = map(os.statvfs, self._folders)
        return any(disk.f_blocks and disk.f_bavail * disk.f_frsize < DISK_RESERVE for disk in disks)

    def _free(self) -> int:
        disks = {disk.f_fsid: disk for disk in map(os.statvfs, self._folders)}
        return sum(disk.f_bfree * disk.f_frsize + disk.f_ffree * _ENTRY_BYTES for disk in disks.values())

    def _sizes(self) -> Iterator[int]:
        pending = list(self._folders)
        while pending:
            with suppress(OSError), os.scandir(pending.pop()) as scan:
                for entry in scan:
                    status = entry.stat(follow_symlinks=False)
                    if status.st_ctime >= self._since:
                        yield max(status.st_blocks * 512, _ENTRY_BYTES)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)


def mark_and_limit(pid: int, mark: int, policy: Policy) -> None:
    """Marks a process and sets the limits that the kernel can enforce alone. `exceeded_limit` usually acts first."""
    resource.prlimit(pid, RLIMIT_LOCKS, (mark, mark))
    for kind, wanted in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_FSIZE, policy.max_disk),
        (resource.RLIMIT_NPROC, _tasks_at_start() + _SPARE_TASKS + policy.max_processes),
    ):
        current = resource.getrlimit(kind)[0]
        value = wanted if current == resource.RLIM_INFINITY else min(current, wanted)
        resource.prlimit(pid, kind, (value, value))


def exceeded_limit(marks: Container[int], policy: Policy, disk: DiskUse, kept: int) -> str | None:
    """Names the limit that a sandbox has passed, if any. Raises `EvictedError` if the machine needs its room.

    `kept` is the memory that the sandbox would hold even without its processes.
    """
    pids = [pid for pid, mark in _cached_marks(_current_interval()).items() if mark in marks]
    living = filter(None, map(_resident_bytes, pids))  # a container without an init never reaps its zombies
    sizes = list(itertools.islice(living, policy.max_processes + 1))
    if len(sizes) > policy.max_processes:
        return "processes"
    unmapped = kept and max(kept - sum(map(_shared_bytes, pids)), 0)
    resident = sum(sizes) + unmapped
    if resident > policy.max_memory:
        resident = _with_pages_counted_once(disk, resident, pids, kept, policy.max_memory)
    return exceeded_space(policy, disk, resident)


def _with_pages_counted_once(holder: object, summed: int, pids: list[int], kept: int, limit: int) -> int:
    """Corrects a sum of resident sizes, which holds a page once for each process that shares it, as a browser's do.

    The kernel must walk every page for this, so a correction is used again for a while, though never to end a command.
    """
    overcount, good_until = _overcounts.get(holder, (0, 0.0))
    if (started := time.monotonic()) < good_until and summed - overcount <= limit:
        return summed - overcount
    shares = list(map(_proportional_bytes, pids))
    exact = sum(whole for whole, _ in shares) + max(kept - sum(shared for _, shared in shares), 0)
    _overcounts[holder] = summed - exact, started + (time.monotonic() - started) * _REST_FACTOR
    return exact


def exceeded_space(policy: Policy, disk: DiskUse, resident: int) -> str | None:
    """Does the part of `exceeded_limit` that still applies when the processes have ended."""
    if resident > policy.max_memory:
        return "memory"
    if disk.is_over():
        return "disk"
    if _memory_is_low(_current_interval()):
        _evict_if_largest(disk, resident + (disk.count() if workspaces().in_memory else 0), errno.ENOMEM)
    elif disk.is_low():
        _evict_if_largest(disk, disk.count(), errno.ENOSPC)
    return None


def _evict_if_largest(holder: object, size: int, code: int) -> None:
    """Raises `EvictedError` if `holder` has the most bytes. Its first report is spared: a larger one may follow."""
    now = time.monotonic()
    fresh = {other: held for other, (held, when) in _usage.items() if now - when < _FRESH_SECONDS}
    _usage[holder] = size, now
    if holder in fresh and size >= max(MIN_EVICTION_SIZE, *(fresh | {holder: size}).values()):
        del _usage[holder]
        wanted = "memory" if code == errno.ENOMEM else "disk"
        raise EvictedError(code, f"it is running out of {wanted}, of which this trial held {size // MEGABYTE} MB")


def _current_interval() -> int:
    return int(time.monotonic() / INTERVAL)


@lru_cache(maxsize=1)
def _cached_marks(_interval: int) -> dict[int, int]:
    """Returns the mark of each process, from one pass over /proc for all sandboxes in an interval."""
    return marked_processes()


def _resident_bytes(pid: int) -> int:
    try:
        with open(f"/proc/{pid}/statm", "rb", buffering=0) as pages:
            return int(pages.read().split()[1]) * resource.getpagesize()
    except OSError:
        return 0


def _shared_bytes(pid: int) -> int:
    """Returns the part of a process's resident memory that is shared memory."""
    try:
        return _read_counters(Path(f"/proc/{pid}/status")).get("RssShmem", 0) << 10
    except OSError:
        return 0


def _proportional_bytes(pid: int) -> tuple[int, int]:
    """Returns a process's share of the pages that it holds, and the part of that which is shared memory."""
    try:
        kilobytes = _read_counters(Path(f"/proc/{pid}/smaps_rollup"))
        return kilobytes["Pss"] << 10, kilobytes["Pss_Shmem"] << 10
    except (OSError, KeyError):  # it has gone, or is closed to us
        return _resident_bytes(pid), _shared_bytes(pid)


@cache
def _tasks_at_start() -> int:
    """Counts the threads that were there already, since RLIMIT_NPROC includes all of a user's."""
    return int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])


@lru_cache(maxsize=1)
def _memory_is_low(_interval: int) -> bool:
    return any(free < min(MEMORY_RESERVE, total // 10) for free, total in _free_and_total_memory())


def _free_and_total_memory() -> Iterator[tuple[int, int]]:
    kilobytes = _read_counters(Path("/proc/meminfo"))
    yield (kilobytes["MemAvailable"] + kilobytes["SwapFree"]) << 10, kilobytes["MemTotal"] << 10
    with suppress(FileNotFoundError, PermissionError, ValueError):  # not in a container, or in one without a limit
        total, used = int((CONTAINER / "memory.max").read_text()), _read_counters(CONTAINER / "memory.stat")
        yield total - used["anon"] - used["shmem"], total


def _read_counters(file: Path) -> dict[str, int]:
    return {name: int(figure) for name, figure in re.findall(r"(\w+):?[ \t]+(\d+)", file.read_text(errors="replace"))}
