"""Describes a command, its output and its result, and the Protocols that a launcher implements."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from .activity import Activity
from .policy import MEGABYTE, PathRules, Policy
from .shared_ports import SharedPorts

_MAX_STREAM = 64 * MEGABYTE
_CHUNK = 1 << 16

LineWatcher = Callable[[str], bool | None]


@dataclass(frozen=True)
class Command:
    """Everything that a launcher needs to start a program."""

    argv: list[str]
    """Starts with the path of the program."""
    env: dict[str, str]
    cwd: str
    stdout: int
    stderr: int
    policy: Policy
    paths: PathRules
    activity: Activity
    """What to observe, where the launcher can."""
    shared_ports: SharedPorts


@dataclass(frozen=True)
class Completed:
    """What a command printed, and how it ended."""

    output: str
    errors: str
    exit_code: int
    """As a shell reports it: 128 plus the number of a fatal signal, and 127 for a missing program."""
    timed_out: bool = False
    truncated: bool = False
    """The middle of `output` or `errors` was left out."""
    exceeded: str | None = None
    """The limit that ended the command: `processes`, `memory`, `disk` or `output`."""


class Job(Protocol):
    """A command and every process that descends from it."""

    exceeded: str | None

    async def wait(self) -> int:
        """Waits for the first process alone, and returns its exit code or its fatal signal's number, negated."""
        ...

    async def end(self) -> None:
        """Kills whatever is left. It may be called again."""
        ...


class Launcher(Protocol):
    """Starts the commands of one sandbox."""

    def close(self) -> None:
        """Lets go of what the sandbox's commands shared, once they have all ended."""
        ...

    async def start(self, command: Command) -> Job:
        """Starts a command. Raises OSError if the program could not be started."""
        ...


class Output:
    """Collects one output stream in bounded memory, keeping its start and its end.

    Calls `stop` when the stream overflows, or when `on_line` returns True or raises.
    """

    def __init__(self, limit: int, stop: Callable[[], None], on_line: LineWatcher | None = None) -> None:
        self._source, self.sink = os.pipe()
        self._limit, self._stop, self._on_line = limit, stop, on_line
        self._kept = bytearray()
        self._line = bytearray()
        self._size = 0
        self._open = True
        self.failure: Exception | None = None
        os.set_blocking(self._source, False)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._source, self._read)

    @property
    def truncated(self) -> bool:
        return self._size > self._limit

    @property
    def overflowed(self) -> bool:
        return self._size > max(_MAX_STREAM, self._limit)

    def finish(self) -> str:
        """Returns what has been written so far. The pipe stays open, so that a background process can go on writing."""
        for _ in range(MEGABYTE // _CHUNK):  # the most that a pipe can hold
            if not (self._open and self._read()):
                break
        if self._line:
            self._watch(b"\n")
        self._on_line = None
        if self.truncated:
            middle = self._limit // 2
            gap = f"\n[... {self._size - self._limit:,} bytes left out ...]\n".encode()
            return (self._kept[:middle] + gap + self._kept[middle:]).decode(errors="replace")
        return self._kept.decode(errors="replace")

    def close(self) -> None:
        if self._open:
            self._open = False
            self._loop.remove_reader(self._source)
            os.close(self._source)

    def _read(self) -> bool:
        try:
            chunk = os.read(self._source, _CHUNK)
        except BlockingIOError:
            return False
        self._size += len(chunk)
        self._kept += chunk
        if (excess := len(self._kept) - self._limit) > 0:
            del self._kept[self._limit // 2 : self._limit // 2 + excess]
        self._watch(chunk)
        if self.overflowed:
            self._stop()
        if self.overflowed or not chunk:
            self.close()
        return self._open

    def _watch(self, chunk: bytes) -> None:
        if self._on_line is None:
            return
        self._line += chunk
        if b"\n" not in chunk:
            return
        *lines, self._line = self._line.split(b"\n")
        try:
            done = any(self._on_line(line.decode(errors="replace")) for line in lines)
        except Exception as error:  # raised again by the caller of `run`, where it can be handled
            self.failure, done = error, True
        if done:
            self._on_line = None
            self._stop()
