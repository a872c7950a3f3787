"""Connects for a confined process, to an allowed loopback port or to a socket in its workspace.

Landlock's own rule for a port would allow it on every host. The supervisor connects a socket of its own and puts it
in the place of the caller's, so the address cannot change after it was checked.
"""

import errno
import os
import re
import socket
import struct
import zlib
from contextlib import suppress
from pathlib import Path

from ..command import Command
from .request import AT_FDCWD, Request

_LOOPBACK = {
    socket.inet_pton(socket.AF_INET, "127.0.0.1"): (socket.AF_INET, "127.0.0.1"),
    socket.inet_pton(socket.AF_INET6, "::ffff:127.0.0.1"): (socket.AF_INET6, "::ffff:127.0.0.1"),
}
_LONGEST_ADDRESS = 110


def connect(request: Request, command: Command) -> None:
    address = _address(request)
    (family,), (port,) = struct.unpack_from("H", address), struct.unpack_from("!H", address, 2)
    host = address[4:8] if family == socket.AF_INET else address[8:24] if family == socket.AF_INET6 else None
    if path := _local_path(address):
        with request.pinned(command.reach, AT_FDCWD, _moved_from_tmp(path, command) or path) as file:
            _connect_for(request, socket.AF_UNIX, file)
    elif host in _LOOPBACK and port in command.policy.ports:
        family, name = _LOOPBACK[host]
        _connect_for(request, family, (name, port))
    else:
        request.finish(errno.ENETUNREACH)


def bind(request: Request, command: Command) -> None:
    if moved := _moved_from_tmp(_local_path(_address(request)), command):
        with suppress(FileNotFoundError):  # the caller cannot remove the one that it made before
            os.unlink(moved)
        with socket.socket(socket.AF_UNIX) as ours:
            ours.bind(moved)
            ours.listen()
            _hand_over(request, ours)
        request.finish()
    else:
        request.proceed()  # Landlock decides where a socket file may be made


def listen(request: Request, _: Command) -> None:
    """Asked only where TCP sockets exist. None may listen, so this succeeds only if `bind` has done the work."""
    inode = os.stat(f"/proc/{request.pid}/fd/{request.integer(0)}").st_ino
    listening = re.search(rb" 00010000 0001 01 +%d " % inode, Path("/proc/net/unix").read_bytes())
    request.finish(0 if listening else errno.EACCES)


SOCKET_CALLS = {"connect": connect, "bind": bind, "listen": listen}


def _address(request: Request) -> bytes:
    return request.memory(1, min(request.arguments[2], _LONGEST_ADDRESS)).ljust(_LONGEST_ADDRESS, b"\0")


def _local_path(address: bytes) -> bytes:
    """Empty for an abstract socket, and for other families."""
    return address[2:].partition(b"\0")[0] if struct.unpack_from("H", address)[0] == socket.AF_UNIX else b""


def _moved_from_tmp(path: bytes, command: Command) -> bytes | None:
    """LibreOffice ignores TMPDIR, and will not start without a socket in /tmp. Such a name is kept in the workspace."""
    folder, name = os.path.split(path)
    return os.fsencode(command.reach.writable[0]) + b"/%08x.socket" % zlib.crc32(name) if folder == b"/tmp" else None


def _connect_for(request: Request, family: int, address: str | tuple[str, int]) -> None:
    with socket.socket(family) as ours:
        ours.setblocking(False)
        if family != socket.AF_UNIX:
            ours.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        result = ours.connect_ex(address)
        if result == errno.EINPROGRESS:
            # A loopback handshake is over at once, unless the server's queue is full. Then the first send waits.
            result = ours.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if not result:
            _hand_over(request, ours)
    request.finish(result)


def _hand_over(request: Request, ours: socket.socket) -> None:
    theirs = request.integer(0)
    status = Path(f"/proc/{request.pid}/fdinfo/{theirs}").read_text()
    flags = int(re.findall(r"flags:\s*(\d+)", status)[0], 8)
    ours.setblocking(not flags & os.O_NONBLOCK)
    request.replace_descriptor(theirs, ours.fileno(), flags & os.O_CLOEXEC)
