"""Answers, on the event loop, the system calls that a command's filter cannot decide alone."""

import asyncio
import errno
import os
import select
from collections.abc import Container
from contextlib import suppress

from ..command import Command
from ..faults import is_machine_fault
from ..janitor import mark_of
from .connections import SOCKET_CALLS
from .limits import mark_and_limit
from .metadata import change_metadata
from .request import Request
from .rules import METADATA_CALLS
from .shared_memory import SHARED_MEMORY_CALLS, keep_private
from .signals import ends_a_child_of_dash, kill_and_wait, require_own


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
            elif request.call in SHARED_MEMORY_CALLS:
                keep_private(request, self._command.reach)
            else:
                self._aim(request)
        except OSError as error:
            if is_machine_fault(error):
                self.fault = error
            request.finish(error.errno or errno.EPERM)

    def _aim(self, request: Request) -> None:
        def finish() -> None:
            if self._listening:
                request.finish()

        require_own(request.integer(0), self._sandbox_marks)
        if ends_a_child_of_dash(request):
            kill_and_wait(request, finish)
        else:
            request.proceed()

    def _note_group(self, request: Request) -> None:
        if not self._marked:
            mark_and_limit(request.pid, self._mark, self._command.policy)
            self._marked = True
        leader = (request.call == "setpgid" and request.integer(0)) or request.pid
        if mark_of(leader) == self._mark:
            self._groups.add(leader)
