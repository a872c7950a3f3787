"""Answers the few system calls that still need judgement inside namespaces.

A sandbox's network has only loopback. To reach anything else, a command is handed one of the harness's sockets.
"""

import asyncio
import ctypes
import errno
import fcntl
import os
import re
import socket
import struct
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Protocol

from ...command import Command
from ..addresses import LOCALHOST, endpoint, local_path
from ..processes import program_name
from ..seccomp import ADDRESS_CALLS, MOVE_CALLS, RENAME_CALLS, SYSTEM_V_CALLS
from ..supervisor import Relay, Supervisor, Syscall
from ..syscalls import AT_FDCWD, MACHINE, syscall
from .moves import move_across_mounts

_SO_NETNS_COOKIE = 71
_UNDER_WAY = (errno.EINPROGRESS, errno.EALREADY, errno.EAGAIN)
_KEPT_OPTIONS = {
    socket.IPPROTO_TCP: "TCP_NODELAY TCP_KEEPIDLE TCP_KEEPINTVL TCP_KEEPCNT TCP_USER_TIMEOUT",
    socket.SOL_SOCKET: "SO_KEEPALIVE SO_LINGER SO_RCVTIMEO SO_SNDTIMEO",
}
_OWN_DESCRIPTORS, _ADD, _REMOVE = 0x400, 1, 2
_EVENT = struct.Struct("=IQ" if MACHINE == "x86_64" else "IQ")


class Machine(Protocol):
    """What the commands of one sandbox share."""

    served_ports: set[int]
    """The TCP ports on which any of them has listened."""

    async def count_system_v(self) -> None: ...

    def is_in_layer(self, folder: str) -> bool: ...


class NamespaceSupervisor(Supervisor):
    """Answers the system calls of one command in a private machine.

    It makes each call on the caller's own socket or file, so nothing can be swapped after the check.
    """

    def __init__(self, listener: int, relay: Relay | None, command: Command, mark: int, machine: Machine) -> None:
        super().__init__(listener, command, mark, relay)
        self._machine = machine
        self._tasks: set[asyncio.Task[None]] = set()

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        super().close()

    def _decide(self, call: Syscall) -> None:
        if call.name == "connect":
            self._connect(call)
        elif call.name in ADDRESS_CALLS.split():
            self._keep_apart(call, ("UDP",))
            call.proceed()
        elif call.name == "listen":
            self._listen(call)
        elif call.name == "socket":  # with `network`: for UDP, which can send anywhere, or to list the interfaces
            with socket.socket(call.integer(0), socket.SOCK_DGRAM, call.integer(2)) as ours:
                ours.setblocking(not call.integer(1) & os.O_NONBLOCK)
                call.return_descriptor(ours.fileno(), call.integer(1) & os.O_CLOEXEC)
        elif call.name in SYSTEM_V_CALLS.split():
            self._go_on(call, self._count_system_v(call), ExitStack())
        else:
            if call.name in RENAME_CALLS.split():
                self._note_rename(call)
            if call.name in MOVE_CALLS.split() and move_across_mounts(call):
                call.finish()
            else:
                call.proceed()

    def _note_rename(self, call: Syscall) -> None:
        """Notes that an overlay will not rename a folder of its layer. `mv` then copies it, but others may give up."""
        at = call.name != "rename"
        with suppress(OSError), call.pinned(call.integer(0) if at else AT_FDCWD, call.path(at), False) as file:
            if self._machine.is_in_layer(os.readlink(file)) and program_name(call.pid) != "mv":
                self._note_refusal(call, "renaming a folder of a large skill, which `mv` can do")

    def _group_leader(self, call: Syscall) -> int:
        return call.pid  # the arguments hold the sandbox's own numbers, and a shell's child also makes the call itself

    def _require_writable(self, file: str) -> None:
        if os.statvfs(file).f_flag & os.ST_RDONLY:
            raise PermissionError(errno.EACCES, "Outside the sandbox")

    async def _count_system_v(self, call: Syscall) -> None:
        await self._machine.count_system_v()
        call.proceed()

    def _listen(self, call: Syscall) -> None:
        with call.copy_of_socket() as theirs:
            if _is_ours(theirs):
                raise PermissionError(errno.EACCES, "Outside the sandbox")
            theirs.listen(call.integer(1))
            if theirs.family != socket.AF_UNIX:
                self._machine.served_ports.add(port := theirs.getsockname()[1])
                self._observer.note_port(call.pid, port, serving=True)
        call.finish()

    def _connect(self, call: Syscall) -> None:
        with ExitStack() as held:
            theirs = target = held.enter_context(call.copy_of_socket())
            (address,) = call.addresses()
            blocking = os.get_blocking(theirs.fileno())
            if place := endpoint(address):
                self._observer.note_port(call.pid, place.port, serving=False)
            if theirs.family == socket.AF_UNIX:
                if path := local_path(address):
                    file = held.enter_context(call.pinned(AT_FDCWD, path))
                    self._require_writable(file)  # a read-only mount does not protect a socket
                    address = address[:2] + file.encode()
            elif theirs.family == socket.AF_NETLINK:
                if any(address[4:]):  # the harness may be allowed more than the kernel's own address
                    raise PermissionError(errno.EPERM, "Outside the sandbox")
            elif _is_ours(theirs):
                if not (self._command.policy.network or self._leads_out(address)):
                    raise OSError(errno.ENETUNREACH, "Outside the sandbox")
                self._keep_apart(call, ("UDP",))
            elif theirs.type == socket.SOCK_STREAM and self._leads_out(address):
                target = held.enter_context(_stand_in_for(theirs))

            def finish(result: int) -> None:
                if target is not theirs and result == errno.EINPROGRESS:  # a refusal on loopback is known at once
                    result = target.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) or result
                # After a failure the caller keeps its socket, with which it may yet reach a server of its own.
                if target is not theirs and result in (0, errno.EINPROGRESS):
                    _replace_socket(call, theirs, target)
                call.finish(result)

            result = _try_connecting(target, address, blocking)
            if blocking and result in _UNDER_WAY:
                self._go_on(call, _finish_connecting(target, address, finish), held.pop_all())
            else:
                finish(result)

    def _leads_out(self, address: bytes) -> bool:
        """Says whether a TCP connection belongs in the machine's own network."""
        if not (place := endpoint(address)):
            return False
        if place.host == LOCALHOST and place.port in self._command.policy.ports:
            return True
        return self._command.policy.network and not (
            place.port in self._machine.served_ports and place.is_on_this_machine
        )

    def _go_on(self, call: Syscall, work: Coroutine[None, None, None], held: ExitStack) -> None:
        """Leaves a call to a task, and lets go of what is `held` after that."""

        def when_done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            held.close()
            if not task.cancelled() and isinstance(error := task.exception(), OSError) and self._listening:
                self._fail(call, error)

        self._tasks.add(task := self._loop.create_task(work))
        task.add_done_callback(when_done)


async def _finish_connecting(target: socket.socket, address: bytes, finish: Callable[[int], None]) -> None:
    """Tries until a blocking call would have returned, and does not hold up the event loop."""
    seconds, microseconds = struct.unpack("ll", target.getsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, 16))
    deadline = time.monotonic() + (seconds + microseconds / 1e6 or float("inf"))
    pause = 0.001
    while (result := _try_connecting(target, address, blocking=True)) in _UNDER_WAY:
        if time.monotonic() > deadline:
            break
        await asyncio.sleep(pause)
        pause = min(2 * pause, 0.02)
    finish({errno.EISCONN: 0, errno.EALREADY: errno.EINPROGRESS}.get(result, result))


def _try_connecting(target: socket.socket, address: bytes, blocking: bool) -> int:
    os.set_blocking(target.fileno(), False)
    try:
        return syscall("connect", target.fileno(), ctypes.create_string_buffer(address), len(address))
    except OSError as error:
        return error.errno or errno.EIO
    finally:
        os.set_blocking(target.fileno(), blocking)


def _is_ours(target: socket.socket) -> bool:
    """Says whether a socket is in the machine's own network."""
    return target.getsockopt(socket.SOL_SOCKET, _SO_NETNS_COOKIE, 8) == _our_network()


@cache
def _our_network() -> bytes:
    with socket.socket(socket.AF_UNIX) as any_socket:
        return any_socket.getsockopt(socket.SOL_SOCKET, _SO_NETNS_COOKIE, 8)


def _stand_in_for(theirs: socket.socket) -> socket.socket:
    """Returns a socket in the machine's own network, with the same options."""
    ours = socket.socket(theirs.family)
    for level, names in _KEPT_OPTIONS.items():
        for option in (getattr(socket, name) for name in names.split()):
            ours.setsockopt(level, option, theirs.getsockopt(level, option, 16))
    return ours


def _replace_socket(call: Syscall, theirs: socket.socket, ours: socket.socket) -> None:
    """Replaces a socket under each of the caller's descriptors for it, and in each of its epoll sets."""
    inode = os.fstat(theirs.fileno()).st_ino
    for number in map(int, os.listdir(f"/proc/{call.pid}/fd")):
        with suppress(FileNotFoundError):  # another thread has closed it
            target = os.readlink(f"/proc/{call.pid}/fd/{number}")
            if target == f"socket:[{inode}]":
                call.hand_over(ours, number)
            elif target == "anon_inode:[eventpoll]":
                entries = Path(f"/proc/{call.pid}/fdinfo/{number}").read_text()
                for entry in re.findall(rf"tfd: *(\d+) events: *(\w+) data: *(\w+) .*ino:{inode:x} sdev", entries):
                    event = _EVENT.pack(int(entry[1], 16), int(entry[2], 16))
                    with open(call.descriptor(number), "rb", buffering=0) as epoll, ThreadPoolExecutor(1) as throwaway:
                        files = epoll.fileno(), theirs.fileno(), ours.fileno()
                        throwaway.submit(_register_again, files, int(entry[0]), event).result()


def _register_again(files: tuple[int, int, int], number: int, event: bytes) -> None:
    """Moves an epoll entry to another socket. It is known by the caller's number, so this thread borrows that."""
    syscall("unshare", _OWN_DESCRIPTORS)
    epoll, old, new = (fcntl.fcntl(file, fcntl.F_DUPFD, number + 1) for file in files)
    try:
        for file, change in ((old, _REMOVE), (new, _ADD)):
            os.dup2(file, number)
            syscall("epoll_ctl", epoll, change, number, event)
    finally:
        syscall("close_range", 3, 0xFFFFFFFF, 0)
