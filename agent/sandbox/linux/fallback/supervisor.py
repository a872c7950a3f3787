"""Answers the calls that Landlock cannot decide, and notes where a command lacks what a private machine would have."""

import asyncio
import errno
import os
import re
import signal
import socket
import zlib
from collections.abc import Callable, Container
from contextlib import ExitStack, suppress
from pathlib import Path

from ...cleanup import mark_of, marked_processes
from ...command import Command
from ...machine_errors import is_machine_error
from ...policy import PathRules, contains
from ..addresses import LOCALHOST, endpoint, local_path
from ..processes import absolute, calling_library, parent_of, program_name
from ..seccomp import ADDRESS_CALLS, SYSTEM_V_CALLS, TARGETED_CALLS, Refusal
from ..supervisor import Supervisor, Syscall
from ..syscalls import AT_FDCWD, pidfd_open
from . import landlock

_URLLIB3 = re.compile(rb"/urllib3/|/pip-[^/]*\.whl$")

_SHARED_MEMORY_CALLS = {"openat": (1,), "link": (0, 1), "linkat": (1, 3), "unlink": (0,), "unlinkat": (1,)}
"""Each call, with the positions of the arguments that are paths."""

_PATH_AND_FOLDER = {
    **dict.fromkeys(("open", "creat", "mkdir"), (0, None)),
    **dict.fromkeys(("rename", "link", "symlink"), (1, None)),
    **dict.fromkeys(("openat", "mkdirat", "mknodat"), (1, 0)),
    **dict.fromkeys(("renameat", "renameat2", "linkat"), (3, 2)),
    "symlinkat": (2, 1),
}
"""The positions of the path that a call opens or makes, and of the folder that it starts from."""

# Many programs try something in passing and do well without it: Java its statistics, and grep /proc/self/maps.
_SCRATCH = re.compile(r"(?:/tmp|/var/tmp|/dev/shm)(?!/hsperfdata_)(?:/.*)?")
_PROCESSES = re.compile(r"/proc(?:/\d+(?:/.*)?|/self/(?:status|statm|cmdline))?")

_ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGKILL, signal.SIGTERM)
_SECONDS_TO_DIE = 0.25


class LandlockSupervisor(Supervisor):
    """Answers the system calls of one command that shares this machine's folders, processes and network."""

    def __init__(self, listener: int, command: Command, mark: int, sandbox_marks: Container[int]) -> None:
        super().__init__(listener, command, mark)
        self._sandbox_marks, self._landlock_version = sandbox_marks, landlock.version()
        self._with_urllib3: set[int] = set()

    def _decide(self, call: Syscall) -> None:
        paths = self._command.paths
        if call.name in ADDRESS_CALLS.split() and self._command.policy.network:
            self._keep_apart(call, ("TCP", "UDP"))
            call.proceed()
        elif call.name == "connect":
            self._connect(call)
        elif call.name == "bind":
            self._bind(call)
        elif call.name == "listen" and _is_listening(call):
            call.finish()
        elif call.name == "listen":
            self._refuse(call, Refusal(errno.EACCES, "a local server"))
        elif call.name in SYSTEM_V_CALLS.split():
            self._refuse(call, Refusal(errno.EPERM, "System V IPC"))
        elif call.name in TARGETED_CALLS.split():
            self._check_target(call)
        elif not _redirect_shared_memory(call, paths):
            if what := _refused_path(call, self._command):
                self._note_refusal(call, what)
            with suppress(OSError):
                if call.name == "openat" and _URLLIB3.search(call.path(1)):
                    self._with_urllib3.add(call.pid)
            call.proceed()  # Landlock decides

    def _is_probe(self, call: Syscall) -> bool:
        if call.name.endswith("setxattr"):  # cp, mv and sed try to set an ACL
            return not call.path(1).startswith(b"user.")
        if call.name == "socket" and call.integer(0) == socket.AF_INET6 and call.pid in self._with_urllib3:
            return True  # it tries IPv6 as it is imported
        if call.name == "socket" and call.integer(0) == socket.AF_INET and call.integer(1) & 0xF == socket.SOCK_STREAM:
            return calling_library(call.pid) == "libnet.so"  # Java tries one whenever it starts
        return super()._is_probe(call)

    def _group_leader(self, call: Syscall) -> int:
        return (call.name == "setpgid" and call.integer(0)) or call.pid

    def _require_writable(self, file: str) -> None:
        if not self._command.paths.writable_root(os.readlink(file)):
            raise PermissionError(errno.EPERM, "Outside the sandbox")

    def _connect(self, call: Syscall) -> None:
        """Connects the caller to an allowed loopback port, or to a socket in its workspace.

        Landlock's own rule for a port would allow it on every host. The supervisor connects a socket of its own and
        puts it in the place of the caller's, so the address cannot change after it was checked.
        """
        (address,), paths = call.addresses(), self._command.paths
        if path := local_path(address):
            with call.pinned(AT_FDCWD, _moved_from_tmp(path, paths) or path) as file:
                self._require_writable(file)
                _connect_for(call, socket.AF_UNIX, file)
        elif (place := endpoint(address)) and place.host == LOCALHOST and place.port in self._command.policy.ports:
            if address.startswith(socket.AF_INET.to_bytes(2, "little")):
                _connect_for(call, socket.AF_INET, (str(LOCALHOST), place.port))
            else:
                _connect_for(call, socket.AF_INET6, (f"::ffff:{LOCALHOST}", place.port))
        elif place:
            call.finish(errno.ENETUNREACH)
        else:
            self._refuse(call, Refusal(errno.ENETUNREACH, "an abstract socket"))

    def _bind(self, call: Syscall) -> None:
        (address,) = call.addresses()
        if moved := _moved_from_tmp(local_path(address), self._command.paths):
            with suppress(FileNotFoundError):  # the caller cannot remove the one that it made before
                os.unlink(moved)
            with socket.socket(socket.AF_UNIX) as ours:
                ours.bind(moved)
                ours.listen()
                call.hand_over(ours, call.integer(0))
            call.finish()
        else:
            call.proceed()  # Landlock decides where a socket file may be made

    def _check_target(self, call: Syscall) -> None:
        """Lets a signal or a change of scheduling through if its target is in this sandbox."""

        def finish() -> None:
            if self._listening:
                call.finish()

        _require_in_sandbox(call.integer(0), self._sandbox_marks)
        if _ends_a_child_of_dash(call):
            _kill_and_wait(call, finish)
        else:
            call.proceed()


# Paths


def _refused_path(call: Syscall, command: Command) -> str | None:
    """Describes the path that a call asks for, if a private machine has it and Landlock is about to refuse it."""
    if call.name not in _PATH_AND_FOLDER:
        return None
    position, folder = _PATH_AND_FOLDER[call.name]
    with suppress(OSError):  # the caller has gone, or its call fails anyway
        start = AT_FDCWD if folder is None else call.integer(folder)
        path = os.path.normpath(absolute(call.pid, os.fsdecode(call.path(position)), start))
        if path == "/dev/ptmx":
            return "a terminal"
        if _PROCESSES.fullmatch(path) and not command.policy.process_info:
            return f"the list of processes, at {path}"
        if _SCRATCH.fullmatch(path) and not command.paths.readable_root(path):
            if call.name.startswith("open"):
                makes = call.integer(position + 1) & (os.O_CREAT | os.O_TMPFILE & ~os.O_DIRECTORY)
            else:  # `mkdir -p` tries each folder above the one that it makes
                makes = not any(contains(path, root) for root in (*command.paths.writable, "/tmp", "/var/tmp"))
            return f"a path that trials would have to share: {path}" if makes else None
    return None


# Sockets


def _is_listening(call: Syscall) -> bool:
    """Says whether this is a socket that `_bind` has left listening. No other may listen."""
    inode = os.stat(f"/proc/{call.pid}/fd/{call.integer(0)}").st_ino
    return bool(re.search(rb" 00010000 0001 01 +%d " % inode, Path("/proc/net/unix").read_bytes()))


def _moved_from_tmp(path: bytes, paths: PathRules) -> bytes | None:
    """Returns the path in the workspace that stands for a socket in /tmp.

    LibreOffice ignores TMPDIR, and will not start without such a socket.
    """
    folder, name = os.path.split(path)
    return os.fsencode(paths.writable[0]) + b"/%08x.socket" % zlib.crc32(name) if folder == b"/tmp" else None


def _connect_for(call: Syscall, family: int, address: str | tuple[str, int]) -> None:
    with socket.socket(family) as ours:
        ours.setblocking(False)
        if family != socket.AF_UNIX:
            ours.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        result = ours.connect_ex(address)
        if result == errno.EINPROGRESS:
            # A loopback handshake is over at once, unless the server's queue is full. Then the first send waits.
            result = ours.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if not result:
            call.hand_over(ours, call.integer(0))
    call.finish(result)


# Semaphores and shared memory


def _redirect_shared_memory(call: Syscall, paths: PathRules) -> bool:
    """Answers a call for POSIX semaphores or shared memory, on which process pools are built. Says whether it was one.

    The C library keeps both as files in /dev/shm, which every program on the machine shares. They are kept at the top
    of the workspace instead: a command cannot swap that folder, and no symlink in it is followed.
    """
    flags = call.integer(2)
    if call.name == "openat" and not (flags & os.O_RDWR and flags & (os.O_EXCL | os.O_NOFOLLOW)):
        return False
    match [_private_path(call, position, paths) for position in _SHARED_MEMORY_CALLS.get(call.name, ())]:
        case [bytes(path)] if call.name == "openat":
            _open_for(call, path)
        case [bytes(path)]:
            os.unlink(path)
            call.finish()
        case [bytes(old), bytes(new)]:
            os.link(old, new, follow_symlinks=False)
            call.finish()
        case _:
            return False
    return True


def _private_path(call: Syscall, position: int, paths: PathRules) -> bytes | None:
    try:
        folder, name = os.path.split(call.path(position))
    except OSError as error:
        if is_machine_error(error):
            raise
        return None  # a process whose memory is closed to us can still work on ordinary files
    return os.fsencode(paths.writable[0]) + b"/shm." + name if folder == b"/dev/shm" else None


def _open_for(call: Syscall, path: bytes) -> None:
    flags = call.integer(2)
    creation = flags & (os.O_CREAT | os.O_EXCL | os.O_TRUNC)
    ours = os.open(path, creation | os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
    try:
        call.return_descriptor(ours, flags & os.O_CLOEXEC)
    finally:
        os.close(ours)


# Signals and scheduling


def _require_in_sandbox(target: int, marks: Container[int]) -> None:
    if target > 0:
        if mark_of(target) not in marks:
            raise PermissionError(errno.EPERM, "Outside the sandbox")
        return
    for pid, mark in marked_processes().items():
        with suppress(ProcessLookupError):
            if target < -1 and mark in marks and os.getpgid(pid) == -target:
                return
    raise ProcessLookupError(errno.ESRCH, "No such group in the sandbox")


def _ends_a_child_of_dash(call: Syscall) -> bool:
    """Says whether this is dash killing a child of its own, which needs `_kill_and_wait`.

    A signal interrupts a call that the supervisor has not yet taken. In `kill A B`, A's SIGCHLD would interrupt the
    call for B, and dash, unlike other shells, neither has calls restarted nor tries them again.
    """
    if call.name != "kill" or call.integer(0) <= 0 or call.integer(1) not in _ENDING_SIGNALS:
        return False
    with suppress(FileNotFoundError, PermissionError):
        return parent_of(call.integer(0)) == call.pid and program_name(call.pid) == "dash"
    return False


def _kill_and_wait(call: Syscall, then: Callable[[], None]) -> None:
    """Sends the signal for the caller, whose SIGCHLD arrives while it still waits, where it interrupts nothing."""
    loop = asyncio.get_running_loop()
    os.kill(call.integer(0), call.integer(1))
    child = pidfd_open(call.integer(0))
    waiting = ExitStack()
    waiting.callback(then)
    waiting.callback(os.close, child)
    waiting.callback(loop.remove_reader, child)
    waiting.callback(loop.call_later(_SECONDS_TO_DIE, waiting.close).cancel)
    loop.add_reader(child, waiting.close)
