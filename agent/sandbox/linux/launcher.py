"""Starts confined commands, watches their limits and ends them.

Each command is spawned from a thread that has confined itself. Landlock, seccomp and capabilities all belong to a
thread, so the harness itself is neither restricted nor forked.
"""

import _thread
import asyncio
import ctypes
import errno
import os
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import pairwise, starmap
from pathlib import Path
from queue import SimpleQueue

from ..cleanup import COMMAND_BITS, RLIMIT_LOCKS, kill_marked, mark_of
from ..command import Command
from ..machine_errors import is_machine_error
from ..policy import MEGABYTE, PathRules
from ..workspaces import workspaces
from . import landlock
from .limits import INTERVAL, DiskUse, EvictedError, exceeded_limit, exceeded_space
from .seccomp import seccomp_program
from .spawn import PR_GET_DUMPABLE, PR_SET_DUMPABLE, give_up_privileges, install_filter, spawn
from .supervisor import Supervisor
from .syscalls import AUDIT_ARCHITECTURES, MACHINE, NUMBERS, libc, pidfd_open, syscall

OVERSHOOT = 1024 * MEGABYTE
"""Past a limit, a command may still start, to clean up. Each can write a little more before it is stopped."""
_KILL_TIMEOUT = 10
"""Seconds to wait for killed processes, which a stuck disk can hold for ever."""

_CLOSE_RANGE_UNSHARE, _NO_DESCRIPTOR = 1 << 1, 1 << 32
_YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


class LinuxLauncher:
    """Starts the commands of one sandbox, which share its limits."""

    def __init__(self) -> None:
        self.marks: set[int] = set()
        self._jobs: list[ConfinedJob] = []
        self._disk: DiskUse | None = None

    def close(self) -> None:
        """Does nothing: only the jobs hold anything."""

    def kept_memory(self) -> int:
        """Returns the bytes that the sandbox would hold even without its processes and files."""
        return 0

    async def start(self, command: Command) -> "ConfinedJob":
        if error := next(filter(None, (job.error for job in self._jobs)), None):  # met in the background
            raise error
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
        self._jobs = [*filter(ConfinedJob.is_running, self._jobs), job]
        return job

    async def _new_job(self, command: Command, disk: DiskUse) -> "ConfinedJob":
        return _LandlockJob(command, self, disk)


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
    def error(self) -> OSError | None:
        return self._supervisor.error

    def is_running(self) -> bool:
        return self._supervisor.has_processes()

    async def wait(self) -> int:
        code = await asyncio.shield(self._exited)
        # It may have come and gone between two polls.
        self._measure(lambda: exceeded_space(self._command.policy, self._disk, self._launcher.kept_memory()))
        if self.error:
            raise self.error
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


class _LandlockJob(ConfinedJob):
    """A command that a thread of the harness starts."""

    _pid: int

    def __init__(self, command: Command, launcher: LinuxLauncher, disk: DiskUse) -> None:
        super().__init__(command, launcher, disk)
        ruleset = landlock.build_ruleset(command.paths, command.policy.process_info)
        try:
            _thread.start_new_thread(self._launch, (ruleset,))  # threading.Thread would wait for it to start
        except RuntimeError as error:
            os.close(ruleset)
            raise OSError(errno.EAGAIN, str(error)) from error

    def _launch(self, ruleset: int) -> None:
        """Confines this thread and spawns the command. The thread is thrown away, since it stays confined."""
        command, policy, tell_loop = self._command, self._command.policy, self._loop.call_soon_threadsafe
        try:
            program = seccomp_program(policy.network, bool(policy.ports), landlock.version(), command.activity.watch)
            tell_loop(self._supervise, _confine_thread(ruleset, program))
            around = partial(_without_other_files, kept={command.stdout, command.stderr})
            pid = spawn(command.argv, command.env, command.cwd, (command.stdout, command.stderr), around)
            tell_loop(self._watch, pid, ruleset)
        except Exception as error:
            os.close(ruleset)
            tell_loop(self.started.set_exception, error)

    def _supervise(self, listener: int) -> None:
        self._supervisor = Supervisor(listener, self._command, self._mark, self._launcher.marks)

    def _watch(self, pid: int, ruleset: int) -> None:
        self._pid = pid
        os.close(ruleset)  # only now, so that there is a descriptor to spare for the next line
        try:
            descriptor = pidfd_open(pid)
        except Exception as error:  # in a callback it would be lost, and the trial would wait for ever
            os.killpg(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            self.started.set_exception(error)
            return
        self._loop.add_reader(descriptor, self._reap, descriptor)
        self._note_start()

    def _reap(self, descriptor: int) -> None:
        self._loop.remove_reader(descriptor)
        os.close(descriptor)
        self._note_exit(os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1]))


def linux_unsupported_reason() -> str | None:
    """Says why this machine cannot confine commands, or returns None if it can."""
    if MACHINE not in AUDIT_ARCHITECTURES or sys.maxsize < 1 << 32:
        return f"only 64-bit Python on x86_64 or aarch64 is supported, and this is {MACHINE}"
    if not hasattr(libc, "posix_spawn_file_actions_addclosefrom_np"):
        return "glibc 2.34 or later is needed"
    try:
        if landlock.version() < 2:
            return "Linux 5.19 or later is needed"
        if _YAMA.exists() and int(_YAMA.read_text()) > (2 if os.geteuid() == 0 else 1):
            return "kernel.yama.ptrace_scope keeps a process from supervising its own children (set it to 1)"
        with ThreadPoolExecutor(1) as throwaway:
            throwaway.submit(_try_confinement).result()
    except OSError as error:
        if is_machine_error(error):
            raise
        return f"the kernel or the container refuses Landlock or seccomp ({error.filename}: {error.strerror})"
    return None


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


def _try_confinement() -> None:
    ruleset = landlock.build_ruleset(PathRules((), (), ()), process_info=False)
    try:
        os.close(_confine_thread(ruleset, seccomp_program(False, False, landlock.version())))
    finally:
        os.close(ruleset)


def _confine_thread(ruleset: int, program: bytes) -> int:
    """Confines the calling thread for good, and returns the descriptor on which the supervisor listens."""
    give_up_privileges(keep_file_access=True)
    syscall("landlock_restrict_self", ruleset, 0)
    return install_filter(program)


def _without_other_files(start: Callable[[], int], kept: set[int]) -> int:
    """Calls `start` in a thread that has closed its own copy of every other descriptor, and returns its error number.

    The child waits in setsid before it closes anything. If it held the supervisor's descriptor while the harness was
    killed, it would wait for ever, with the harness's locks, sockets and pipe to the watcher process.
    """
    codes: SimpleQueue[int] = SimpleQueue()

    gaps = [
        (below + 1, above - 1) for below, above in pairwise([2, *sorted(kept), _NO_DESCRIPTOR]) if above > below + 1
    ]
    calls = [tuple(map(ctypes.c_long, (NUMBERS["close_range"], *gap, _CLOSE_RANGE_UNSHARE))) for gap in gaps[::-1]]

    def alone() -> None:
        # No other Python runs between these calls. While the copy of a descriptor for a script that another trial has
        # just written is open, running that script gives "Text file busy".
        failed = any(starmap(libc.syscall, calls))
        codes.put(ctypes.get_errno() if failed else start())

    try:
        _thread.start_new_thread(alone, ())
    except RuntimeError:
        return errno.EAGAIN
    return codes.get()
