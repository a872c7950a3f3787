"""Passes values and descriptors between the harness, the helper and a sandbox's init process."""

import errno
import marshal
import os
import socket
import struct
from collections.abc import Sequence
from typing import Any

_LARGEST_PACKET = 1 << 14
_MOST_DESCRIPTORS = 4


def socket_pair() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def adopt(descriptor: int) -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET, 0, descriptor)


def send(channel: socket.socket, value: tuple[Any, ...], descriptors: Sequence[int] = ()) -> None:
    """Sends a value. One that is too large for a packet travels in a file."""
    packet = marshal.dumps(value)
    if len(packet) <= _LARGEST_PACKET:
        _send(channel, packet, descriptors)
        return
    with open(os.memfd_create("message"), "wb") as file:
        file.write(packet)
        file.flush()
        _send(channel, marshal.dumps(len(packet)), [*descriptors, file.fileno()])


def send_error(channel: socket.socket, error: OSError) -> None:
    send(channel, ("failed", error.errno or errno.EIO, error.strerror, error.filename))


def receive(channel: socket.socket) -> tuple[tuple[Any, ...], list[int]]:
    """Returns a value and its descriptors. Raises what `send_error` sent, or BrokenPipeError if the sender is gone."""
    room = socket.CMSG_SPACE(4 * _MOST_DESCRIPTORS)
    packet, extras, flags, _ = channel.recvmsg(_LARGEST_PACKET, room, socket.MSG_CMSG_CLOEXEC)
    descriptors: list[int] = [number for _, _, data in extras for (number,) in struct.iter_unpack("i", data)]
    if flags & socket.MSG_CTRUNC.value:
        for descriptor in descriptors:
            os.close(descriptor)
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
    if not packet:
        raise BrokenPipeError(errno.EPIPE, "The sandbox's own process has ended")
    value = marshal.loads(packet)
    if isinstance(value, int):
        file = descriptors.pop()
        value = marshal.loads(os.pread(file, value, 0))
        os.close(file)
    if value[0] == "failed":
        raise OSError(*value[1:])
    return value, descriptors


def _send(channel: socket.socket, packet: bytes, descriptors: Sequence[int]) -> None:
    rights = struct.pack(f"{len(descriptors)}i", *descriptors)
    channel.sendmsg([packet], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, rights)] if rights else [], socket.MSG_NOSIGNAL)
