"""Starts and stops the helper process, and finds out whether this machine allows namespaces."""

import atexit
import os
import socket
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from ...machine_errors import is_machine_error
from ...programs import INTERPRETER
from .messages import receive, send, socket_pair

# The folder is not named in the arguments, which every sandbox can see.
_PROGRAM = "import sys; sys.path.append('.'); from linux.namespaces.helper import main; main({})"
_lock = threading.Lock()
_by_process: dict[int, "_Helper"] = {}


class _Helper:
    def __init__(self) -> None:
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
                env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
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
            self.channel.shutdown(socket.SHUT_RDWR)  # a fork of this process may hold a copy
            self.channel.close()
            self.process.wait()


def ask_helper(request: tuple[Any, ...], descriptors: Sequence[int] = ()) -> socket.socket:
    """Sends a request to the helper, starting it if need be, and returns the socket on which the answer comes."""
    with _lock:
        if (helper := _by_process.get(os.getpid())) and helper.process.poll() is not None:
            _by_process.pop(os.getpid()).close()
        if os.getpid() not in _by_process:
            _by_process[os.getpid()] = _Helper()
        return ask(_by_process[os.getpid()].channel, request, descriptors)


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
        with ask_helper(("init", "probe", (), ())) as channel:
            for descriptor in receive(channel)[1]:
                os.close(descriptor)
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
