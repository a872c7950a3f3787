"""Starts confined commands, watches their limits and ends them."""

import _thread
import asyncio
import errno
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from ..command import Command
from ..janitor import kill_marked
from ..policy import MEGABYTE
from ..workspaces import workspaces
from . import landlock
from .limits import INTERVAL, DiskUse, exceeded_disk, exceeded_limit
from .rules import seccomp_program
from .shortage import Shortage
from .spawn import confine_thread, spawn
from .supervisor import Supervisor
from .syscalls import pidfd_open

DISK_OVERSHOOT = 1024 * MEGABYTE
"""Past the limit, a command may still start, to clean up. Each can write a little more before it is stopped."""
_PATIENCE = 10
"""Seconds to wait for killed processes, which a stuck disk can hold for ever."""
_spawning: set[int] = set()
"""The marks of commands, in any sandbox, whose first process may still share the harness's open files."""


class LinuxLauncher:
    def __init__(self) -> None:
        self._marks: set[int] = set()
        self._jobs: list[ConfinedJob] = []
        self._disk: DiskUse | None = None
        self._spawning_during_writes: set[int] = set()

    def note_write(self) -> None:
        self._spawning_during_writes |= _spawning

    async def start(self, command: Command) -> "ConfinedJob":
        if fault := next(filter(None, (job.fault for job in self._jobs)), None):  # met in the background
            raise fault
        # Another trial's child may hold a copy of the descriptor, and running the file would give "Text file busy".
        while not self._spawning_during_writes.isdisjoint(_spawning):
            await asyncio.sleep(0.001)
        self._disk = self._disk or DiskUse(command.reach.writable, command.policy.max_disk)
        if self._disk.used > command.policy.max_disk + DISK_OVERSHOOT:
            raise OSError(errno.EFBIG, "Not started: far over the sandbox's limit on disk", command.argv[0])
        job = ConfinedJob(command, self._marks, self._disk)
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


class ConfinedJob:
    _supervisor: Supervisor
    _pid: int

    def __init__(self, command: Command, sandbox_marks: set[int], disk: DiskUse) -> None:
        self._command, self._sandbox_marks, self._disk = command, sandbox_marks, disk
        self._mark = workspaces().new_mark()
        sandbox_marks.add(self._mark)
        self._loop = asyncio.get_running_loop()
        self._exited: asyncio.Future[int] = self._loop.create_future()
        self.started: asyncio.Future[None] = self._loop.create_future()
        self.exceeded: str | None = None
        ruleset = landlock.build_ruleset(command.reach, command.policy.process_info)
        try:
            _thread.start_new_thread(self._launch, (ruleset,))  # threading.Thread would wait for it to start
        except RuntimeError as error:
            os.close(ruleset)
            raise OSError(errno.EAGAIN, str(error)) from error

    @property
    def fault(self) -> OSError | None:
        return self._supervisor.fault

    def is_running(self) -> bool:
        return self._supervisor.has_processes()

    async def wait(self) -> int:
        code = await asyncio.shield(self._exited)
        self._measure(lambda: exceeded_disk(self._disk))  # it may have come and gone between two looks
        if self.fault:
            raise self.fault
        return code

    async def end(self) -> None:
        self._next_look.cancel()
        deadline = time.monotonic() + _PATIENCE
        try:
            while self._supervisor.has_processes() and self._kill() and time.monotonic() < deadline:
                await asyncio.sleep(0.002)
        finally:
            self._supervisor.close()
        await asyncio.shield(self._exited)

    def _launch(self, ruleset: int) -> None:
        """Runs in a throwaway thread, since a thread that has been confined stays confined."""
        policy, tell_loop = self._command.policy, self._loop.call_soon_threadsafe
        try:
            program = seccomp_program(policy.network, bool(policy.ports), landlock.version())
            tell_loop(self._supervise, confine_thread(ruleset, program))
            _spawning.add(self._mark)
            try:
                pid = spawn(self._command)
            finally:
                _spawning.remove(self._mark)
            tell_loop(self._watch, pid, ruleset)
        except Exception as error:
            os.close(ruleset)
            tell_loop(self.started.set_exception, error)

    def _supervise(self, listener: int) -> None:
        self._supervisor = Supervisor(listener, self._command, self._mark, self._sandbox_marks)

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
        self._next_look = self._loop.call_later(INTERVAL, self._look)
        self.started.set_result(None)

    def _reap(self, descriptor: int) -> None:
        self._loop.remove_reader(descriptor)
        os.close(descriptor)
        code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        if code in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ):
            self.exceeded = "disk"
        self._exited.set_result(code)

    def _look(self) -> None:
        if self._supervisor.has_processes():
            self._next_look = self._loop.call_later(INTERVAL, self._look)
            self._supervisor.signal_groups(0)
            self._measure(lambda: exceeded_limit(self._sandbox_marks, self._command.policy, self._disk))
            if self.exceeded or self.fault:
                self._kill()

    def _measure(self, limit_passed: Callable[[], str | None]) -> None:
        with suppress(OSError):  # out of descriptors: the next look may have one
            try:
                found = limit_passed()
                self.exceeded = self.exceeded or found
            except Shortage as shortage:
                self._supervisor.fault = shortage

    def _kill(self) -> bool:
        """Says whether anything may still be running."""
        self._supervisor.signal_groups(signal.SIGKILL)
        try:
            return kill_marked(lambda mark: mark == self._mark)
        except OSError:
            return True
