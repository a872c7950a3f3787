"""Connects for a confined process, to an allowed loopback port or to a socket in its workspace.

Landlock's own rule for a port would allow it on every host. The supervisor connects a socket of its own and puts it
in the place of the caller's, so the address cannot change after it was checked.
"""

import errno
import os
import re
import socket
import struct
from pathlib import Path

from ..command import Command
from .request import AT_FDCWD, Request

_LOOPBACK = {
    socket.inet_pton(socket.AF_INET, "127.0.0.1"): (socket.AF_INET, "127.0.0.1"),
    socket.inet_pton(socket.AF_INET6, "::1"): (socket.AF_INET6, "::1"),
    socket.inet_pton(socket.AF_INET6, "::ffff:127.0.0.1"): (socket.AF_INET6, "::ffff:127.0.0.1"),
}
_LONGEST_ADDRESS = 110


def connect(request: Request, command: Command) -> None:
    address = request.memory(1, min(request.arguments[2], _LONGEST_ADDRESS)).ljust(_LONGEST_ADDRESS, b"\0")
    (family,), (port,) = struct.unpack_from("H", address), struct.unpack_from("!H", address, 2)
    host = {socket.AF_INET: address[4:8], socket.AF_INET6: address[8:24]}.get(family)
    if family == socket.AF_UNIX and (path := address[2:].partition(b"\0")[0]):
        with request.pinned(command.reach, AT_FDCWD, path) as file:
            _hand_over(request, socket.AF_UNIX, file)
    elif host in _LOOPBACK and port in command.policy.ports:
        family, name = _LOOPBACK[host]
        _hand_over(request, family, (name, port))
    else:
        request.finish(errno.ENETUNREACH)


def _hand_over(request: Request, family: int, address: str | tuple[str, int]) -> None:
    theirs = request.integer(0)
    status = Path(f"/proc/{request.pid}/fdinfo/{theirs}").read_text()
    flags = int(re.findall(r"flags:\s*(\d+)", status)[0], 8)
    with socket.socket(family) as ours:
        ours.setblocking(False)
        if family != socket.AF_UNIX:
            ours.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        result = ours.connect_ex(address)
        if not flags & os.O_NONBLOCK:
            # A loopback handshake is over at once, unless the server's queue is full. Then the first send waits.
            if result == errno.EINPROGRESS:
                result = ours.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            ours.setblocking(True)
        if result in (0, errno.EINPROGRESS):
            request.replace_descriptor(theirs, ours.fileno(), flags & os.O_CLOEXEC)
    request.finish(result)
