"""A system call that waits for the supervisor's answer."""

import ctypes
import errno
import fcntl
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..reach import Reach
from .syscalls import NAMES

AT_FDCWD = -100
_RECEIVE, _SEND, _ID_VALID, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_CONTINUE, _AT_THIS_NUMBER, _AS_THE_RESULT = 1, 1, 2
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_PATH_MAX = 4096


class Request:
    def __init__(self, listener: int) -> None:
        received = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, _RECEIVE, received)
        fields: tuple[int, ...] = _NOTIFICATION.unpack(received)
        self._listener = listener
        self._id, self.pid, _, number, _, _, *self.arguments = fields
        self.call = NAMES[number]

    def integer(self, position: int) -> int:
        return ctypes.c_int(self.arguments[position]).value

    def memory(self, position: int, size: int) -> bytes:
        """What an argument points to. It is shorter than `size` where the caller's memory ends."""
        descriptor = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        try:
            fcntl.ioctl(self._listener, _ID_VALID, struct.pack("Q", self._id))  # the pid is still the caller's
            return os.pread(descriptor, size, self.arguments[position])
        except (OverflowError, OSError):
            raise OSError(errno.EFAULT, "Bad address") from None
        finally:
            os.close(descriptor)

    def path(self, position: int) -> bytes:
        return self.memory(position, _PATH_MAX).partition(b"\0")[0]

    @contextmanager
    def pinned(self, reach: Reach, folder: int, path: bytes, follow: bool = True) -> Iterator[str]:
        """A name for the file that the caller means, which no swap can redirect. Refuses one outside the workspace."""
        process = b"/proc/%d" % self.pid
        if path.startswith(b"/"):
            path = re.sub(rb"^/proc/(self|thread-self)(?=/)|^/dev(?=/fd/)", process, path)
        else:
            start = process + (b"/cwd" if folder == AT_FDCWD else b"/fd/%d" % folder)
            path, follow = (start + b"/" + path, follow) if path else (start, True)
        descriptor = os.open(path, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
        try:
            name = f"/proc/self/fd/{descriptor}"
            if not reach.writable_root(os.readlink(name)):
                raise PermissionError(errno.EPERM, "Outside the sandbox")
            yield name
        finally:
            os.close(descriptor)

    def replace_descriptor(self, theirs: int, ours: int, flags: int) -> None:
        addition = struct.pack("QIIII", self._id, _AT_THIS_NUMBER, ours, theirs, flags)
        fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, addition)

    def return_descriptor(self, ours: int, flags: int) -> None:
        addition = bytearray(struct.pack("QIIII", self._id, _AS_THE_RESULT, ours, 0, flags))
        fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, addition)

    def proceed(self) -> None:
        """Lets the kernel make the call. Safe only if the verdict did not rest on memory, which can change."""
        self._answer(0, _CONTINUE)

    def finish(self, error: int = 0) -> None:
        self._answer(-error, 0)

    def _answer(self, error: int, flags: int) -> None:
        with suppress(FileNotFoundError):  # the caller was killed
            fcntl.ioctl(self._listener, _SEND, struct.pack("QqiI", self._id, 0, error, flags))
