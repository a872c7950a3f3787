"""Answers the few system calls that still need judgement inside namespaces.

A sandbox's network has only loopback. To reach anything else, a command is handed one of the harness's sockets.
"""

import asyncio
import ctypes
import errno
import ipaddress
import os
import re
import socket
import struct
from collections.abc import Coroutine, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Protocol

from ...command import Command
from ..seccomp import SETUID_AND_SETGID, SYSTEM_V_CALLS
from ..supervisor import Supervisor, Syscall, local_path, socket_address
from ..syscalls import AT_FDCWD, pidfd_open, syscall

_RESOLVE_IN_ROOT = 0x10
_SO_NETNS_COOKIE = 71
_UNDER_WAY = (errno.EINPROGRESS, errno.EALREADY, errno.EAGAIN)
_KEPT_OPTIONS = (
    (socket.IPPROTO_TCP, socket.TCP_NODELAY),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE),
    (socket.SOL_SOCKET, socket.SO_RCVTIMEO),
    (socket.SOL_SOCKET, socket.SO_SNDTIMEO),
)
_LOCALHOST = ipaddress.ip_address("127.0.0.1")


class Machine(Protocol):
    """What the commands of one sandbox share."""

    served_ports: set[int]
    """The TCP ports on which any of them has listened."""

    async def count_system_v(self) -> None: ...


class NamespaceSupervisor(Supervisor):
    """Answers the system calls of one command in a private machine.

    It makes each call on the caller's own socket or file, so nothing can be swapped after the check.
    """

    def __init__(self, listener: int, command: Command, mark: int, machine: Machine) -> None:
        super().__init__(listener, command, mark, sandbox_marks=())
        self._machine = machine
        self._tasks: set[asyncio.Task[None]] = set()

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        super().close()

    def _decide(self, call: Syscall) -> None:
        if call.name == "connect":
            self._connect(call)
        elif call.name == "listen":
            self._listen(call)
        elif call.name == "socket":  # for UDP with `network`, which can send anywhere without connecting
            with socket.socket(call.integer(0), socket.SOCK_DGRAM, call.integer(2)) as ours:
                ours.setblocking(not call.integer(1) & os.O_NONBLOCK)
                call.return_descriptor(ours.fileno(), call.integer(1) & os.O_CLOEXEC)
        elif "chmod" in call.name:
            _change_mode(call)
        elif call.name in SYSTEM_V_CALLS.split():
            self._go_on(self._count_system_v(call), ExitStack())
        else:
            call.proceed()

    def _group_leader(self, call: Syscall) -> int:
        return call.pid  # the arguments hold the sandbox's own numbers, and a shell's child also makes the call itself

    async def _count_system_v(self, call: Syscall) -> None:
        try:
            await self._machine.count_system_v()
            call.proceed()
        except OSError as error:
            self._fail(call, error)

    def _listen(self, call: Syscall) -> None:
        with _socket_of(call) as theirs:
            if _is_ours(theirs):
                raise PermissionError(errno.EACCES, "Outside the sandbox")
            theirs.listen(call.integer(1))
            if theirs.family != socket.AF_UNIX:
                self._machine.served_ports.add(theirs.getsockname()[1])
        call.finish()

    def _connect(self, call: Syscall) -> None:
        with ExitStack() as held:
            target = held.enter_context(_socket_of(call))
            address = socket_address(call)[: call.integer(2)]
            blocking = os.get_blocking(target.fileno())
            if target.family == socket.AF_UNIX and (path := local_path(address.ljust(2, b"\0"))):
                file = held.enter_context(_pinned(call, AT_FDCWD, path))
                if os.statvfs(file).f_flag & os.ST_RDONLY:  # a read-only mount does not protect a socket
                    raise PermissionError(errno.EACCES, "Outside the sandbox")
                address = address[:2] + file.encode()
            elif _is_ours(target):
                if not (self._command.policy.network or self._leads_out(address)):
                    raise OSError(errno.ENETUNREACH, "Outside the sandbox")
            elif target.family != socket.AF_UNIX and target.type == socket.SOCK_STREAM and self._leads_out(address):
                theirs, target = target, held.enter_context(socket.socket(target.family))
                for level, option in _KEPT_OPTIONS:
                    target.setsockopt(level, option, theirs.getsockopt(level, option, 16))
                call.hand_over(target)
            result = _try_connecting(target, address, blocking)
            if blocking and result in _UNDER_WAY:
                self._go_on(self._finish_connecting(call, target, address), held.pop_all())
            else:
                call.finish(result)

    def _leads_out(self, address: bytes) -> bool:
        """Says whether a TCP connection belongs in the machine's own network."""
        address = address.ljust(24, b"\0")
        (family,), (port,) = struct.unpack_from("H", address), struct.unpack_from("!H", address, 2)
        if family == socket.AF_INET:
            host = ipaddress.IPv4Address(address[4:8])
        elif family == socket.AF_INET6:
            host = ipaddress.IPv6Address(address[8:24])
            host = host.ipv4_mapped or host
        else:
            return False
        if host == _LOCALHOST and port in self._command.policy.ports:
            return True
        is_own_server = port in self._machine.served_ports and (host.is_loopback or host.is_unspecified)
        return self._command.policy.network and not is_own_server

    def _go_on(self, work: Coroutine[None, None, None], held: ExitStack) -> None:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: held.close())

    async def _finish_connecting(self, call: Syscall, target: socket.socket, address: bytes) -> None:
        """Tries until a blocking call would have returned, and does not hold up the event loop."""
        seconds, microseconds = struct.unpack("ll", target.getsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, 16))
        deadline = self._loop.time() + (seconds + microseconds / 1e6 or float("inf"))
        pause = 0.001
        while (result := _try_connecting(target, address, blocking=True)) in _UNDER_WAY:
            if self._loop.time() > deadline:
                break
            await asyncio.sleep(pause)
            pause = min(2 * pause, 0.02)
        call.finish({errno.EISCONN: 0, errno.EALREADY: errno.EINPROGRESS}.get(result, result))


def _try_connecting(target: socket.socket, address: bytes, blocking: bool) -> int:
    os.set_blocking(target.fileno(), False)
    try:
        return syscall("connect", target.fileno(), ctypes.create_string_buffer(address), len(address))
    except OSError as error:
        return error.errno or errno.EIO
    finally:
        os.set_blocking(target.fileno(), blocking)


def _socket_of(call: Syscall) -> socket.socket:
    """Returns a copy of the descriptor that is the call's first argument."""
    (process,) = re.findall(rb"(?m)^Tgid:\s*(\d+)", Path(f"/proc/{call.pid}/status").read_bytes())
    handle = pidfd_open(int(process))
    try:
        call.require_waiting()
        descriptor = syscall("pidfd_getfd", handle, call.integer(0), 0)
    finally:
        os.close(handle)
    blocking = os.get_blocking(descriptor)
    try:
        theirs = socket.socket(fileno=descriptor)
    except OSError:
        os.close(descriptor)
        raise
    os.set_blocking(descriptor, blocking)  # Python changes it if it has a default time-out
    return theirs


def _is_ours(target: socket.socket) -> bool:
    """Says whether a socket is in the machine's own network."""
    return target.getsockopt(socket.SOL_SOCKET, _SO_NETNS_COOKIE, 8) == _our_network()


@cache
def _our_network() -> bytes:
    with socket.socket(socket.AF_UNIX) as any_socket:
        return any_socket.getsockopt(socket.SOL_SOCKET, _SO_NETNS_COOKIE, 8)


def _change_mode(call: Syscall) -> None:
    """Changes a mode without its setuid and setgid bits, which would outlast the sandbox in a project that stays."""
    if call.name == "fchmod":
        folder, path, mode = call.integer(0), b"", call.arguments[1]
    elif call.name == "chmod":
        folder, path, mode = AT_FDCWD, call.path(0), call.arguments[1]
    else:
        folder, path, mode = call.integer(0), call.path(1), call.arguments[2]
    with _pinned(call, folder, path) as file:
        os.chmod(file, mode & 0o7777 & ~SETUID_AND_SETGID)
    call.finish()


@contextmanager
def _pinned(call: Syscall, folder: int, path: bytes) -> Iterator[str]:
    """Yields a name that no swap can redirect for the file that the caller finds at a path."""
    if through_proc := re.fullmatch(rb"/proc/self/fd/(\d{1,9})(?:/+(.*))?", path):
        folder, path = int(through_proc[1]), through_proc[2] or b""
    start = b"/proc/%d/" % call.pid + (b"cwd" if folder == AT_FDCWD else b"fd/%d" % folder)
    with ExitStack() as opened:
        if path:
            opened.callback(os.close, root := os.open(f"/proc/{call.pid}/root", os.O_PATH))
            path = path if path.startswith(b"/") else os.readlink(start) + b"/" + path
            how = struct.pack("3Q", os.O_PATH | os.O_CLOEXEC, 0, _RESOLVE_IN_ROOT)
            file = _open_in_root(root, path, how)
        else:
            file = os.open(start, os.O_PATH)
        opened.callback(os.close, file)
        call.require_waiting()
        yield f"/proc/self/fd/{file}"


def _open_in_root(root: int, path: bytes, how: bytes) -> int:
    for _ in range(20):
        with suppress(BlockingIOError):  # a mount or a rename, anywhere, came during a step through ".."
            return syscall("openat2", root, path, how, len(how))
    raise OSError(errno.EBUSY, "The path keeps changing")
