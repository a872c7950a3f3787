"""Keeps signals and scheduling within one sandbox."""

import asyncio
import errno
import os
import signal
from collections.abc import Callable, Container
from contextlib import ExitStack, suppress
from pathlib import Path

from ..janitor import mark_of, marked_processes
from .request import Request
from .syscalls import pidfd_open

_ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGKILL, signal.SIGTERM)
_SECONDS_TO_DIE = 0.25


def require_own(target: int, marks: Container[int]) -> None:
    if target > 0:
        if mark_of(target) not in marks:
            raise PermissionError(errno.EPERM, "Outside the sandbox")
        return
    for pid, mark in marked_processes().items():
        with suppress(ProcessLookupError):
            if target < -1 and mark in marks and os.getpgid(pid) == -target:
                return
    raise ProcessLookupError(errno.ESRCH, "No such group in the sandbox")


def ends_a_child_of_dash(request: Request) -> bool:
    """A signal interrupts a call that the supervisor has not yet taken. In `kill A B`, A's SIGCHLD would interrupt
    the call for B, and dash, unlike other shells, neither has calls restarted nor tries them again."""
    if request.call != "kill" or request.integer(0) <= 0 or request.integer(1) not in _ENDING_SIGNALS:
        return False
    with suppress(FileNotFoundError, PermissionError):
        parent = Path(f"/proc/{request.integer(0)}/stat").read_bytes().rpartition(b") ")[2].split()[1]
        return int(parent) == request.pid and os.readlink(f"/proc/{request.pid}/exe").endswith("/dash")
    return False


def kill_and_wait(request: Request, then: Callable[[], None]) -> None:
    """Sends the signal for the caller, whose SIGCHLD arrives while it still waits, where it interrupts nothing."""
    loop = asyncio.get_running_loop()
    os.kill(request.integer(0), request.integer(1))
    child = pidfd_open(request.integer(0))
    waiting = ExitStack()
    waiting.callback(then)
    waiting.callback(os.close, child)
    waiting.callback(loop.remove_reader, child)
    waiting.callback(loop.call_later(_SECONDS_TO_DIE, waiting.close).cancel)
    loop.add_reader(child, waiting.close)
