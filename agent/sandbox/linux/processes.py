"""Looks at a sandboxed process from outside: its ancestors, its view of the files, and how it ended."""

import errno
import fcntl
import os
import re
import select
import signal
import stat
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from .syscalls import AT_FDCWD, O_PATH, syscall

KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
KEEPS_EXIT_STATUS = KERNEL >= (6, 15)
"""Whether a pidfd still tells how a process ended after its parent has reaped it."""

_PIDFD_GET_INFO, _PIDFD_INFO_EXIT = 0xC040FF0B, 1 << 3
_PIDFD_INFO = struct.Struct("Q52xi")
_IN_ROOT = 0x10
_OWN_DOING = (signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGPIPE, signal.SIGSEGV)
_CANNOT_INTERRUPT = sum(1 << number - 1 for number in (*_OWN_DOING, 32, 33))
"""A process brings the first on itself, between calls. The last two are the C library's, which has calls restarted."""
_RESTARTING = ("bash", "make", "node", "timeout")
_PARENT, _START_TIME, _EXIT_STATUS = 1, 19, 49
"""Places in /proc/PID/stat, after the name."""


class Process(NamedTuple):
    """Identifies a process, even once its number has been reused."""

    pid: int
    started: bytes


class FoundFile(NamedTuple):
    path: str
    """As the sandbox knows it, with no symlinks."""
    mode: int


def process_of(thread: int) -> int:
    return int(_read(f"/proc/{thread}/status").partition(b"\nTgid:")[2].split(None, 1)[0])


def parent_of(pid: int) -> int:
    return int(_stat(pid)[_PARENT])


def lineage(thread: int) -> Iterator[Process]:
    """Yields the process of a thread, and then its ancestors below the harness."""
    pid = process_of(thread)
    with suppress(FileNotFoundError, ProcessLookupError):  # an ancestor has just ended
        while pid > 1 and pid != os.getpid():
            fields = _stat(pid)
            yield Process(pid, fields[_START_TIME])
            pid = int(fields[_PARENT])


def program_name(pid: int) -> str:
    return os.path.basename(os.readlink(f"/proc/{pid}/exe"))


def calling_library(thread: int) -> str:
    """Names the library or program whose code has asked the C library for the call in which a thread waits."""
    for _ in range(100):
        if len(registers := _read(f"/proc/{thread}/syscall").split()) > 1:
            break
        time.sleep(0.0005)  # it has handed over its call, and is about to wait
    else:
        raise OSError(errno.EBUSY, "The thread is still running")
    with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
        stack = os.pread(memory.fileno(), 64, int(registers[-2], 16))
    code = re.findall(rb"(?m)^(\w+)-(\w+) ..x. \S+ \S+ \S+ *(.*)", Path(f"/proc/{thread}/maps").read_bytes())
    for address in memoryview(stack).cast("Q"):  # the first that points into code is where the call returns to
        for start, end, file in code:
            if int(start, 16) <= address < int(end, 16):
                return os.path.basename(os.fsdecode(file))
    return ""


def may_see_interruptions(pid: int) -> bool:
    """Says whether a process handles a signal that can come at any time, and may not have its calls restarted."""
    try:
        handled = int(_read(f"/proc/{pid}/status").partition(b"\nSigCgt:")[2].split(None, 1)[0], 16)
        return bool(handled & ~_CANNOT_INTERRUPT) and program_name(pid) not in _RESTARTING
    except OSError:
        return False


def is_closed_to_us(error: OSError) -> bool:
    """Says whether the kernel refused a look into a process, as Yama does once its parent has exited."""
    return isinstance(error, PermissionError) and str(error.filename).endswith(("/mem", "/syscall"))


def command_line(pid: int) -> str:
    return os.fsdecode(_read(f"/proc/{pid}/cmdline")).replace("\0", " ")


def absolute(pid: int, path: str, folder: int = AT_FDCWD) -> str:
    """Makes a path absolute as a process would, from its working folder or from one of its descriptors."""
    if path.startswith("/"):
        return path
    start = os.readlink(f"/proc/{pid}/cwd" if folder == AT_FDCWD else f"/proc/{pid}/fd/{folder}")
    return f"{start}/{path}" if path else start


def find_file(pid: int, path: str) -> FoundFile | None:
    """Finds the regular file at an absolute path under a process's own root, without opening it for reading."""
    try:
        file = open_in_root(pid, os.fsencode(path))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None
    try:
        mode = os.fstat(file).st_mode
        return FoundFile(os.readlink(f"/proc/self/fd/{file}"), mode) if stat.S_ISREG(mode) else None
    finally:
        os.close(file)


def open_in_root(pid: int, path: bytes, follow: bool = True) -> int:
    """Returns an O_PATH descriptor for what a process finds at an absolute path."""
    how = struct.pack("3Q", O_PATH | os.O_CLOEXEC | (0 if follow else os.O_NOFOLLOW), 0, _IN_ROOT)
    root = os.open(f"/proc/{pid}/root", os.O_PATH)
    try:
        for _ in range(100):
            try:
                return syscall("openat2", root, path, how, len(how))
            except BlockingIOError:  # a rename or a mount anywhere on the machine, while it followed `..`
                continue
        raise OSError(errno.EBUSY, "The path keeps changing")
    finally:
        os.close(root)


def has_ended(pidfd: int) -> bool:
    return bool(_events(pidfd, select.POLLIN))


def exit_code(process: Process, pidfd: int) -> int | None:
    """Returns an ended process's exit code or its fatal signal, negated, if the kernel still knows."""
    with suppress(OSError):
        if (fields := _stat(process.pid))[_START_TIME] == process.started and int(fields[_EXIT_STATUS]):
            return os.waitstatus_to_exitcode(int(fields[_EXIT_STATUS]))
        if KEEPS_EXIT_STATUS and fields[_START_TIME] == process.started:  # not yet reaped
            return 0
    if KEEPS_EXIT_STATUS:
        with suppress(OSError):
            mask, status = _PIDFD_INFO.unpack(
                fcntl.ioctl(pidfd, _PIDFD_GET_INFO, _PIDFD_INFO.pack(_PIDFD_INFO_EXIT, 0))
            )
            if mask & _PIDFD_INFO_EXIT:
                return os.waitstatus_to_exitcode(status)
    return None


def closed_streams(pid: int) -> Literal["none", "output", "both"]:
    """Says whether a process's output, and its errors with it, go to a pipe whose reader has had enough."""
    with ExitStack() as stack, suppress(FileNotFoundError):
        stack.callback(os.close, output := os.open(f"/proc/{pid}/fd/1", os.O_PATH))
        if stat.S_ISFIFO(os.fstat(output).st_mode):
            stack.callback(os.close, pipe := os.open(f"/proc/self/fd/{output}", os.O_WRONLY | os.O_NONBLOCK))
            if _events(pipe, 0) & select.POLLERR:
                errors = f"/proc/{pid}/fd/2"
                return "both" if os.path.exists(errors) and os.path.samefile(errors, output) else "output"
    return "none"


def _events(descriptor: int, wanted: int) -> int:
    poll = select.poll()
    poll.register(descriptor, wanted)
    return next((events for _, events in poll.poll(0)), 0)


def _stat(pid: int) -> list[bytes]:
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def _read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 1 << 16)
    finally:
        os.close(descriptor)
