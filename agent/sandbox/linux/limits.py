"""Limits on processes, memory and disk, without cgroups, which an ordinary user often cannot create."""

import errno
import itertools
import os
import resource
import time
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from ..janitor import RLIMIT_LOCKS, marked_processes
from ..policy import MEGABYTE, Policy
from ..workspaces import workspaces
from . import shortage

INTERVAL = 0.05
"""Seconds between looks at a sandbox that has processes."""
_SPARE_TASKS = 8192
_ENTRY_BYTES = 4096


def mark_and_limit(pid: int, mark: int, policy: Policy) -> None:
    """Sets what the kernel can enforce alone. These are backstops: `exceeded_limit` usually acts first."""
    resource.prlimit(pid, RLIMIT_LOCKS, (mark, mark))
    for kind, wanted in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_FSIZE, policy.max_disk),
        (resource.RLIMIT_NPROC, _tasks_at_start() + _SPARE_TASKS + policy.max_processes),
    ):
        current = resource.getrlimit(kind)[0]
        value = wanted if current == resource.RLIM_INFINITY else min(current, wanted)
        resource.prlimit(pid, kind, (value, value))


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

    def is_short(self) -> bool:
        disks = map(os.statvfs, self._folders)
        return any(disk.f_blocks and disk.f_bavail * disk.f_frsize < shortage.DISK_RESERVE for disk in disks)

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


def exceeded_limit(marks: Container[int], policy: Policy, disk: DiskUse) -> str | None:
    """Raises `Shortage` if the machine is running short and this sandbox has to give way."""
    pids = [pid for pid, mark in _census(int(time.monotonic() / INTERVAL)).items() if mark in marks]
    living = filter(None, map(_resident_bytes, pids))  # a container without an init never buries its zombies
    sizes = list(itertools.islice(living, policy.max_processes + 1))
    if len(sizes) > policy.max_processes:
        return "processes"
    if sum(sizes) > policy.max_memory:
        return "memory"
    return exceeded_disk(disk, sum(sizes))


def exceeded_disk(disk: DiskUse, resident: int = 0) -> str | None:
    if disk.is_over():
        return "disk"
    if shortage.memory_is_short():
        shortage.give_way(disk, resident + (disk.count() if workspaces().in_memory else 0), errno.ENOMEM)
    elif disk.is_short():
        shortage.give_way(disk, disk.count(), errno.ENOSPC)
    return None


@lru_cache(maxsize=1)
def _census(_interval: int) -> dict[int, int]:
    """One pass over /proc serves every sandbox in an interval."""
    return marked_processes()


def _resident_bytes(pid: int) -> int:
    try:
        with open(f"/proc/{pid}/statm", "rb", buffering=0) as pages:
            return int(pages.read().split()[1]) * resource.getpagesize()
    except OSError:
        return 0


@cache
def _tasks_at_start() -> int:
    """RLIMIT_NPROC counts all of a user's threads, so it has to start above those that are there already."""
    return int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
