"""Answers, on the event loop, the system calls that a command's filter cannot decide alone."""

import asyncio
import errno
import os
import select
from collections.abc import Container
from contextlib import suppress

from ..command import Command
from ..faults import is_machine_fault
from ..janitor import mark_of, marked_processes
from .connections import SOCKET_CALLS
from .limits import mark_and_limit
from .metadata import change_metadata
from .request import Request
from .rules import METADATA_CALLS


class Supervisor:
    def __init__(self, listener: int, command: Command, mark: int, sandbox_marks: Container[int]) -> None:
        self._listener, self._command, self._mark, self._sandbox_marks = listener, command, mark, sandbox_marks
        self._marked = False
        self._groups: set[int] = set()
        self._listening = True
        self.fault: OSError | None = None
        """Set when a call failed for want of resources, so that the command's result means nothing."""
        self._poll = select.poll()
        self._poll.register(listener, select.POLLIN)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(listener, self.has_processes)

    def has_processes(self) -> bool:
        """Also answers a waiting call. The kernel hangs up when the last process under the filter is gone."""
        if self._listening:
            for _, events in self._poll.poll(0):
                if events & select.POLLIN:
                    with suppress(FileNotFoundError, InterruptedError):  # the caller stopped waiting
                        self._answer(Request(self._listener))
                elif events & select.POLLHUP:
                    self.close()
        return self._listening

    def signal_groups(self, number: int) -> None:
        """A fork cannot outrun a signal to its group. Empty groups are forgotten before a stranger gets the number."""
        for group in list(self._groups):
            try:
                os.killpg(group, number)
            except OSError:
                if not os.path.exists(f"/proc/{group}"):  # otherwise it may be about to found the group
                    self._groups.remove(group)

    def close(self) -> None:
        if self._listening:
            self._listening = False
            self._loop.remove_reader(self._listener)
            os.close(self._listener)

    def _answer(self, request: Request) -> None:
        try:
            if request.call in ("setsid", "setpgid"):
                self._note_group(request)
                request.proceed()
            elif request.call in SOCKET_CALLS:
                SOCKET_CALLS[request.call](request, self._command)
            elif request.call in METADATA_CALLS.split():
                change_metadata(request, self._command.reach)
            else:
                self._require_own(request.integer(0))
                request.proceed()
        except OSError as error:
            if is_machine_fault(error):
                self.fault = error
            request.finish(error.errno or errno.EPERM)

    def _note_group(self, request: Request) -> None:
        if not self._marked:
            mark_and_limit(request.pid, self._mark, self._command.policy)
            self._marked = True
        leader = (request.call == "setpgid" and request.integer(0)) or request.pid
        if mark_of(leader) == self._mark:
            self._groups.add(leader)

    def _require_own(self, target: int) -> None:
        """Signals and scheduling may be aimed only at this sandbox's processes and groups."""
        if target > 0:
            if mark_of(target) not in self._sandbox_marks:
                raise PermissionError(errno.EPERM, "Outside the sandbox")
            return
        for pid, mark in marked_processes().items():
            with suppress(ProcessLookupError):
                if target < -1 and mark in self._sandbox_marks and os.getpgid(pid) == -target:
                    return
        raise ProcessLookupError(errno.ESRCH, "No such group in the sandbox")
