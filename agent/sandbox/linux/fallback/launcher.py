"""Starts each command from a thread that has confined itself.

Landlock, seccomp and capabilities all belong to a thread, so the harness itself is neither restricted nor forked.
"""

import _thread
import ctypes
import errno
import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise, starmap
from pathlib import Path
from queue import SimpleQueue

from ...command import Command
from ...machine_errors import is_machine_error
from ...policy import PathRules
from ..launcher import ConfinedJob, LinuxLauncher
from ..limits import DiskUse
from ..seccomp import fallback_program
from ..spawn import give_up_privileges, install_filter, spawn
from ..syscalls import AUDIT_ARCHITECTURES, MACHINE, NUMBERS, libc, pidfd_open, syscall
from . import landlock
from .supervisor import LandlockSupervisor

_CLOSE_RANGE_UNSHARE, _NO_DESCRIPTOR = 1 << 1, 1 << 32
_YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


class LandlockLauncher(LinuxLauncher):
    async def _new_job(self, command: Command, disk: DiskUse) -> ConfinedJob:
        return _LandlockJob(command, self, disk)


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
            program = fallback_program(policy.network, bool(policy.ports), landlock.version(), command.activity.watch)
            tell_loop(self._supervise, _confine_thread(ruleset, program))
            around = partial(_without_other_files, kept={command.stdout, command.stderr})
            pid = spawn(command.argv, command.env, command.cwd, (command.stdout, command.stderr), around)
            tell_loop(self._watch, pid, ruleset)
        except Exception as error:
            os.close(ruleset)
            tell_loop(self.started.set_exception, error)

    def _supervise(self, listener: int) -> None:
        self._supervisor = LandlockSupervisor(listener, self._command, self._mark, self._launcher.marks)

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


def _try_confinement() -> None:
    ruleset = landlock.build_ruleset(PathRules((), (), ()), process_info=False)
    try:
        os.close(_confine_thread(ruleset, fallback_program(False, False, landlock.version())))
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
