"""Tells whether this machine was busy while a trial ran."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_PRESSURE_FILES = ("/proc/pressure/cpu", "/proc/pressure/io", "/proc/pressure/memory", "/sys/fs/cgroup/cpu.pressure")
"""Each counts the microseconds for which some process had to wait. The last is a container's own."""
_BUSY_SHARE = 0.1
_FRESH_SECONDS = 1
"""Trials that start this soon after a reading share it."""


class MachineLoad:
    """Watches the machine for the trials of one runner."""

    def __init__(self) -> None:
        self._under_way = 0
        self._read_at, self._waited = time.monotonic(), _seconds_waited()

    @contextmanager
    def watch(self) -> Iterator[Callable[[float], bool]]:
        """Yields a test of whether processes have since waited enough to matter to commands with that many seconds."""
        self._under_way += 1
        if time.monotonic() - self._read_at > _FRESH_SECONDS:
            self._read_at, self._waited = time.monotonic(), _seconds_waited()
        trials, started, before = self._under_way, self._read_at, self._waited

        def was_busy(seconds: float) -> bool:
            if waits := [now - before[path] for path, now in _seconds_waited().items() if path in before]:
                return max(waits) > _BUSY_SHARE * min(seconds, time.monotonic() - started)
            # The load average takes a minute to rise, so it may not show this run's own trials yet.
            return max(os.getloadavg()[0], trials, self._under_way) > (os.cpu_count() or 1)

        try:
            yield was_busy
        finally:
            self._under_way -= 1


def _seconds_waited() -> dict[str, float]:
    waits = {}
    for path in _PRESSURE_FILES:
        with suppress(OSError, ValueError), open(path, "rb", buffering=0) as file:
            waits[path] = int(file.read(256).partition(b"\n")[0].rpartition(b"total=")[2]) / 1e6
    return waits
