"""Puts one of the harness's TCP sockets in the place of a command's, so that the command notices no difference."""

import fcntl
import os
import re
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ..supervisor import Syscall
from ..syscalls import MACHINE, syscall

_KEPT_OPTIONS = {
    socket.IPPROTO_TCP: "TCP_NODELAY TCP_KEEPIDLE TCP_KEEPINTVL TCP_KEEPCNT TCP_USER_TIMEOUT",
    socket.SOL_SOCKET: "SO_KEEPALIVE SO_LINGER SO_RCVTIMEO SO_SNDTIMEO",
}
_OWN_DESCRIPTORS, _ADD, _REMOVE = 0x400, 1, 2
_EVENT = struct.Struct("=IQ" if MACHINE == "x86_64" else "IQ")


def stand_in_for(theirs: socket.socket) -> socket.socket:
    """Returns a socket in the machine's own network, with the same options."""
    ours = socket.socket(theirs.family)
    for level, names in _KEPT_OPTIONS.items():
        for option in (getattr(socket, name) for name in names.split()):
            ours.setsockopt(level, option, theirs.getsockopt(level, option, 16))
    return ours


def replace_socket(call: Syscall, theirs: socket.socket, ours: socket.socket) -> None:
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
