"""Starts confined commands, watches their limits and ends them."""

import asyncio
import errno
import resource
import signal
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

from ..cleanup import COMMAND_BITS, RLIMIT_LOCKS, kill_marked, mark_of
from ..command import Command
from ..policy import MEGABYTE
from ..workspaces import workspaces
from .limits import INTERVAL, DiskUse, EvictedError, exceeded_limit, exceeded_space
from .spawn import PR_GET_DUMPABLE, PR_SET_DUMPABLE
from .supervisor import Supervisor
from .syscalls import syscall

OVERSHOOT = 1024 * MEGABYTE
"""Past a limit, a command may still start, to clean up. Each can write a little more before it is stopped."""
_KILL_TIMEOUT = 10
"""Seconds to wait for killed processes, which a stuck disk can hold for ever."""


class LinuxLauncher(ABC):
    """Starts the commands of one sandbox, which share its limits."""

    def __init__(self) -> None:
        self.marks: set[int] = set()
        self._jobs: list[ConfinedJob] = []
        self._disk: DiskUse | None = None

    def close(self) -> None:
        self._jobs.clear()

    def kept_memory(self) -> int:
        """Returns the bytes that the sandbox would hold even without its processes and files."""
        return 0

    def raise_any_error(self) -> None:
        """Raises the error that any command has met, also in the background."""
        if error := next(filter(None, (job.error for job in self._jobs)), None):
            raise error

    async def start(self, command: Command) -> "ConfinedJob":
        self.raise_any_error()
        self._disk = self._disk or DiskUse(command.paths.writable, command.policy.max_disk)
        if self._disk.used > command.policy.max_disk + OVERSHOOT:
            raise OSError(errno.EFBIG, "Not started: far over the sandbox's limit on disk", command.argv[0])
        if self.kept_memory() > command.policy.max_memory + OVERSHOOT:
            raise OSError(errno.EFBIG, "Not started: far over the sandbox's limit on memory", command.argv[0])
        job = await self._new_job(command, self._disk)
        try:
            await asyncio.shield(job.started)
        except asyncio.CancelledError:
            # The thread is still using the command's descriptors, and may yet start the program.
            with suppress(OSError):
                await job.started
                await job.end()
            raise
        self._jobs = [*(other for other in self._jobs if other.is_running() or other.error), job]
        return job

    @abstractmethod
    async def _new_job(self, command: Command, disk: DiskUse) -> "ConfinedJob": ...


class ConfinedJob:
    """A confined command and its descendants, with their supervisor. A subclass starts it."""

    _supervisor: Supervisor

    def __init__(self, command: Command, launcher: LinuxLauncher, disk: DiskUse) -> None:
        self._command, self._launcher, self._disk = command, launcher, disk
        self._mark = workspaces().new_mark()
        launcher.marks.add(self._mark)
        self._loop = asyncio.get_running_loop()
        self._exited: asyncio.Future[int] = self._loop.create_future()
        self.started: asyncio.Future[None] = self._loop.create_future()
        self.exceeded: str | None = None

    @property
    def error(self) -> Exception | None:
        return self._supervisor.error

    def is_running(self) -> bool:
        return self._supervisor.has_processes()

    async def wait(self) -> int:
        code = await asyncio.shield(self._exited)
        # It may have come and gone between two polls.
        self._measure(lambda: exceeded_space(self._command.policy, self._disk, self._launcher.kept_memory()))
        if self.error:
            raise self.error
        self._launcher.raise_any_error()
        return code

    async def end(self) -> None:
        self._next_poll.cancel()
        deadline = time.monotonic() + _KILL_TIMEOUT
        try:
            while self._supervisor.has_processes() and self._kill() and time.monotonic() < deadline:
                await asyncio.sleep(0.002)
        finally:
            self._supervisor.close()
        await asyncio.shield(self._exited)

    def _note_start(self) -> None:
        self._next_poll = self._loop.call_later(INTERVAL, self._poll_limits)
        self.started.set_result(None)

    def _note_exit(self, code: int) -> None:
        if code in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ):
            self.exceeded = "disk"
        self._supervisor.note_end(code)
        self._exited.set_result(code)

    def _poll_limits(self) -> None:
        if self._supervisor.has_processes():
            self._next_poll = self._loop.call_later(INTERVAL, self._poll_limits)
            self._supervisor.signal_groups(0)
            launcher, policy = self._launcher, self._command.policy
            self._measure(lambda: exceeded_limit(launcher.marks, policy, self._disk, launcher.kept_memory()))
            if self.exceeded or self.error:
                self._kill()

    def _measure(self, limit_passed: Callable[[], str | None]) -> None:
        with suppress(OSError):  # out of descriptors: the next poll may have one
            try:
                found = limit_passed()
                self.exceeded = self.exceeded or found
            except EvictedError as eviction:
                self._supervisor.error = eviction

    def _kill(self) -> bool:
        """Kills the processes, and says whether any may still be running."""
        self._supervisor.signal_groups(signal.SIGKILL)
        try:
            return kill_marked(lambda mark: mark == self._mark)
        except OSError:
            return True


@cache
def is_inside_a_sandbox() -> bool:
    """Says whether this process is itself confined.

    Anyone can set the mark, but only the sandbox's filter then refuses to set it again.
    """
    if sys.platform != "linux" or mark_of(0) >> COMMAND_BITS <= 0:
        return False
    try:
        resource.prlimit(0, RLIMIT_LOCKS, resource.prlimit(0, RLIMIT_LOCKS))
    except PermissionError:
        return True
    return False


@contextmanager
def dumpable_restored() -> Iterator[None]:
    """Opens this process's memory to debuggers again after the block, if it was open before."""
    was_dumpable = syscall("prctl", PR_GET_DUMPABLE, 0, 0, 0, 0) == 1
    try:
        yield
    finally:
        if was_dumpable:
            syscall("prctl", PR_SET_DUMPABLE, 1, 0, 0, 0)
