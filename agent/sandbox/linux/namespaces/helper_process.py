"""Starts and stops the helper process, keeps its idle init processes, and finds out whether namespaces are allowed."""

import atexit
import os
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from ...machine_errors import is_machine_error
from ...programs import INTERPRETER, interpreter_variables
from ..syscalls import syscall
from .messages import receive, send, socket_pair

# The folder is not named in the arguments, which every sandbox can see.
_PROGRAM = "import sys; sys.path.append('.'); from linux.namespaces.helper import main; main({})"
_MOST_IDLE = 64
_lock = threading.Lock()
_by_process: dict[int, "_Helper"] = {}


class Init:
    """The harness's hold on an init process."""

    def __init__(self, channel: socket.socket, descriptors: list[int]) -> None:
        self.channel = channel
        self._pidfd, *self.pid_namespace = descriptors
        """The second is a descriptor, if init relays calls."""

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            syscall("pidfd_send_signal", self._pidfd, signal.SIGKILL, None, 0)

    def close(self) -> None:
        self.kill()
        self.channel.close()
        for descriptor in (self._pidfd, *self.pid_namespace):
            os.close(descriptor)

    def release(self) -> None:
        """Leaves it for another sandbox."""
        with _lock:
            if (helper := _by_process.get(os.getpid())) and len(helper.idle) < _MOST_IDLE:
                helper.idle.append(self)
                return
        self.close()


class _Helper:
    def __init__(self) -> None:
        self.idle: list[Init] = []
        self.channel, theirs = socket_pair()
        self._creator = os.getpid()
        with theirs:
            self.process = subprocess.Popen(
                [INTERPRETER, "-IS", "-Xutf8", "-c", _PROGRAM.format(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd=Path(__file__).parents[2],
                # With more arenas, malloc opens files. Under a filter it would wait for init with the GIL held.
                env=interpreter_variables() | {"MALLOC_ARENA_MAX": "1"},
                start_new_session=True,
            )
        atexit.register(self.close)
        try:
            receive(self.channel)
            _map_users(self.process.pid)
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        if os.getpid() == self._creator:
            atexit.unregister(self.close)
            while self.idle:
                self.idle.pop().close()
            self.channel.shutdown(socket.SHUT_RDWR)  # a fork of this process may hold a copy
            self.channel.close()
            self.process.wait()


def take_idle_init() -> Init | None:
    """Returns an init that no sandbox uses. It may have died since."""
    with _lock:
        helper = _by_process.get(os.getpid())
        return helper.idle.pop() if helper and helper.idle else None


def ask_for_init() -> socket.socket:
    """Has the helper, which is started if need be, fork an init. Returns its channel, where its descriptors come."""
    with _lock:
        if (helper := _by_process.get(os.getpid())) and helper.process.poll() is not None:
            _by_process.pop(os.getpid()).close()
        if os.getpid() not in _by_process:
            _by_process[os.getpid()] = _Helper()
        return ask(_by_process[os.getpid()].channel, ("init",))


def ask(channel: socket.socket, request: tuple[Any, ...], descriptors: Sequence[int] = ()) -> socket.socket:
    """Sends a request, and returns the socket on which the answer comes."""
    ours, theirs = socket_pair()
    with theirs:
        try:
            send(channel, request, [theirs.fileno(), *descriptors])
        except OSError:
            ours.close()
            raise
    return ours


@cache
def namespaces_allowed() -> bool:
    """Says whether an empty sandbox can be built. A system can refuse at any step, from the first to mounting /proc."""
    try:
        with (
            ask_for_init() as channel,
            closing(Init(channel, receive(channel)[1])),
            ask(channel, ("machine", [], "probe", (), ())) as machine,
        ):
            receive(machine)
    except OSError as error:
        # The kernel also says "no space" where a limit on namespaces is zero.
        if is_machine_error(error) and error.filename != "unshare":
            raise
        _close_helper()
        return False
    return True


@contextmanager
def helper_closed() -> Iterator[None]:
    """Stops the helper after the block, if the block started it."""
    existed = os.getpid() in _by_process
    try:
        yield
    finally:
        if not existed:
            _close_helper()


def _close_helper() -> None:
    with _lock:
        if helper := _by_process.pop(os.getpid(), None):
            helper.close()


def _map_users(pid: int) -> None:
    """Maps the user to itself. Root maps everyone, or it could not work in another user's project."""
    process = Path(f"/proc/{pid}")
    (process / "setgroups").write_text("deny")
    for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
        ranges = map(str.split, Path("/proc/self", name).read_text().splitlines())
        try:
            (process / name).write_text("".join(f"{first} {first} {count}\n" for first, _, count in ranges))
        except PermissionError:
            (process / name).write_text(f"{own} {own} 1\n")
