"""Answers, on the event loop, the system calls that a command's seccomp filter cannot decide alone."""

import asyncio
import ctypes
import errno
import fcntl
import os
import re
import select
import signal
import socket
import struct
import zlib
from collections.abc import Callable, Container, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from ..cleanup import mark_of, marked_processes
from ..command import Command
from ..machine_errors import is_machine_error
from ..policy import PathRules
from .limits import mark_and_limit
from .observer import Observer
from .seccomp import METADATA_CALLS, SETUID_AND_SETGID
from .syscalls import AT_FDCWD, NAMES, pidfd_open, syscall

_RECEIVE, _SEND, _ID_VALID, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_CONTINUE, _AT_THIS_NUMBER, _AS_THE_RESULT = 1, 1, 2
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_PATH_MAX = 4096

_LOOPBACK = {
    socket.inet_pton(socket.AF_INET, "127.0.0.1"): (socket.AF_INET, "127.0.0.1"),
    socket.inet_pton(socket.AF_INET6, "::ffff:127.0.0.1"): (socket.AF_INET6, "::ffff:127.0.0.1"),
}
_LONGEST_ADDRESS = 110

_AT_SYMLINK_NOFOLLOW = 0x100
_TWO_TIMESPECS = 32

_SHARED_MEMORY_CALLS = {"openat": (1,), "link": (0, 1), "linkat": (1, 3), "unlink": (0,), "unlinkat": (1,)}
"""Each call, with the positions of the arguments that are paths."""

_ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGKILL, signal.SIGTERM)
_SECONDS_TO_DIE = 0.25


class Supervisor:
    """Answers the system calls of one command, and keeps track of its process groups."""

    def __init__(self, listener: int, command: Command, mark: int, sandbox_marks: Container[int]) -> None:
        self._listener, self._command, self._mark, self._sandbox_marks = listener, command, mark, sandbox_marks
        self._observer = Observer(command.activity, command.argv)
        self._marked = False
        self._groups: set[int] = set()
        self._listening = True
        self.error: OSError | None = None
        """Set when a call failed for want of resources, so that the command's result means nothing."""
        self._poll = select.poll()
        self._poll.register(listener, select.POLLIN)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(listener, self.has_processes)

    def has_processes(self) -> bool:
        """Answers any waiting call, and says whether a process is left. The kernel hangs up after the last."""
        if self._listening:
            for _, events in self._poll.poll(0):
                if events & select.POLLIN:
                    with suppress(FileNotFoundError, InterruptedError):  # the caller stopped waiting
                        self._answer(Syscall(self._listener))
                elif events & select.POLLHUP:
                    self.close()
        return self._listening

    def signal_groups(self, number: int) -> None:
        """Signals the command's process groups, which a fork cannot outrun.

        Empty groups are forgotten before their numbers are reused.
        """
        for group in list(self._groups):
            try:
                os.killpg(group, number)
            except OSError:
                if not os.path.exists(f"/proc/{group}"):  # otherwise it may be about to found the group
                    self._groups.remove(group)

    def close(self) -> None:
        if self._listening:
            self._listening = False
            self._loop.remove_reader(self._listener)
            os.close(self._listener)

    def _answer(self, call: "Syscall") -> None:
        try:
            if self._observer.observe(call):
                call.proceed()
            elif call.name in ("setsid", "setpgid"):
                self._note_group(call)
                call.proceed()
            else:
                self._decide(call)
        except OSError as error:
            self._fail(call, error)

    def _fail(self, call: "Syscall", error: OSError) -> None:
        if is_machine_error(error):
            self.error = error
        call.finish(error.errno or errno.EPERM)

    def _decide(self, call: "Syscall") -> None:
        if call.name in _SOCKET_CALLS:
            _SOCKET_CALLS[call.name](call, self._command)
        elif call.name in METADATA_CALLS.split():
            _change_metadata(call, self._command.paths)
        elif call.name in _SHARED_MEMORY_CALLS:
            _redirect_shared_memory(call, self._command.paths)
        else:
            self._check_target(call)

    def _group_leader(self, call: "Syscall") -> int:
        return (call.name == "setpgid" and call.integer(0)) or call.pid

    def _check_target(self, call: "Syscall") -> None:
        """Lets a signal or a change of scheduling through if its target is in this sandbox."""

        def finish() -> None:
            if self._listening:
                call.finish()

        _require_in_sandbox(call.integer(0), self._sandbox_marks)
        if _ends_a_child_of_dash(call):
            _kill_and_wait(call, finish)
        else:
            call.proceed()

    def _note_group(self, call: "Syscall") -> None:
        if not self._marked:
            mark_and_limit(call.pid, self._mark, self._command.policy)
            self._marked = True
        leader = self._group_leader(call)
        if mark_of(leader) == self._mark:
            self._groups.add(leader)


class Syscall:
    """A system call that waits for the supervisor's answer: one seccomp notification."""

    def __init__(self, listener: int) -> None:
        received = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, _RECEIVE, received)
        fields: tuple[int, ...] = _NOTIFICATION.unpack(received)
        self._listener = listener
        self._id, self.pid, _, number, _, _, *self.arguments = fields
        self.name = NAMES[number]

    def integer(self, position: int) -> int:
        return ctypes.c_int(self.arguments[position]).value

    def memory(self, position: int, size: int) -> bytes:
        """Reads what an argument points to. The result is shorter than `size` where the caller's memory ends."""
        descriptor = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        try:
            self.require_waiting()
            return os.pread(descriptor, size, self.arguments[position])
        except (OverflowError, OSError):
            raise OSError(errno.EFAULT, "Bad address") from None
        finally:
            os.close(descriptor)

    def require_waiting(self) -> None:
        """Raises OSError if the caller has gone, after which its pid could be another's."""
        fcntl.ioctl(self._listener, _ID_VALID, struct.pack("Q", self._id))

    def path(self, position: int) -> bytes:
        return self.memory(position, _PATH_MAX).partition(b"\0")[0]

    @contextmanager
    def pinned(self, paths: PathRules, folder: int, path: bytes, follow: bool = True) -> Iterator[str]:
        """Yields a name that no swap can redirect for the caller's file. Refuses one outside the workspace."""
        process = b"/proc/%d" % self.pid
        if path.startswith(b"/"):
            path = re.sub(rb"^/proc/(self|thread-self)(?=/)|^/dev(?=/fd/)", process, path)
        else:
            start = process + (b"/cwd" if folder == AT_FDCWD else b"/fd/%d" % folder)
            path, follow = (start + b"/" + path, follow) if path else (start, True)
        descriptor = os.open(path, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
        try:
            name = f"/proc/self/fd/{descriptor}"
            if not paths.writable_root(os.readlink(name)):
                raise PermissionError(errno.EPERM, "Outside the sandbox")
            yield name
        finally:
            os.close(descriptor)

    def hand_over(self, ours: socket.socket) -> None:
        """Puts a socket in the place of the descriptor that is the call's first argument."""
        theirs = self.integer(0)
        status = Path(f"/proc/{self.pid}/fdinfo/{theirs}").read_text()
        flags = int(re.findall(r"flags:\s*(\d+)", status)[0], 8)
        ours.setblocking(not flags & os.O_NONBLOCK)
        addition = struct.pack("QIIII", self._id, _AT_THIS_NUMBER, ours.fileno(), theirs, flags & os.O_CLOEXEC)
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


# Sockets


def _connect(call: Syscall, command: Command) -> None:
    """Connects the caller to an allowed loopback port, or to a socket in its workspace.

    Landlock's own rule for a port would allow it on every host. The supervisor connects a socket of its own and puts
    it in the place of the caller's, so the address cannot change after it was checked.
    """
    address = socket_address(call)
    (family,), (port,) = struct.unpack_from("H", address), struct.unpack_from("!H", address, 2)
    host = address[4:8] if family == socket.AF_INET else address[8:24] if family == socket.AF_INET6 else None
    if path := local_path(address):
        with call.pinned(command.paths, AT_FDCWD, _moved_from_tmp(path, command) or path) as file:
            _connect_for(call, socket.AF_UNIX, file)
    elif host in _LOOPBACK and port in command.policy.ports:
        family, name = _LOOPBACK[host]
        _connect_for(call, family, (name, port))
    else:
        call.finish(errno.ENETUNREACH)


def _bind(call: Syscall, command: Command) -> None:
    if moved := _moved_from_tmp(local_path(socket_address(call)), command):
        with suppress(FileNotFoundError):  # the caller cannot remove the one that it made before
            os.unlink(moved)
        with socket.socket(socket.AF_UNIX) as ours:
            ours.bind(moved)
            ours.listen()
            call.hand_over(ours)
        call.finish()
    else:
        call.proceed()  # Landlock decides where a socket file may be made


def _listen(call: Syscall, _: Command) -> None:
    """Succeeds only for a socket that `_bind` has left listening, since no TCP socket may listen."""
    inode = os.stat(f"/proc/{call.pid}/fd/{call.integer(0)}").st_ino
    listening = re.search(rb" 00010000 0001 01 +%d " % inode, Path("/proc/net/unix").read_bytes())
    call.finish(0 if listening else errno.EACCES)


_SOCKET_CALLS = {"connect": _connect, "bind": _bind, "listen": _listen}


def socket_address(call: Syscall) -> bytes:
    return call.memory(1, min(call.arguments[2], _LONGEST_ADDRESS)).ljust(_LONGEST_ADDRESS, b"\0")


def local_path(address: bytes) -> bytes:
    """Returns a Unix socket's path, which is empty for an abstract socket and for other families."""
    return address[2:].partition(b"\0")[0] if struct.unpack_from("H", address)[0] == socket.AF_UNIX else b""


def _moved_from_tmp(path: bytes, command: Command) -> bytes | None:
    """Returns the path in the workspace that stands for a socket in /tmp.

    LibreOffice ignores TMPDIR, and will not start without such a socket.
    """
    folder, name = os.path.split(path)
    return os.fsencode(command.paths.writable[0]) + b"/%08x.socket" % zlib.crc32(name) if folder == b"/tmp" else None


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
            call.hand_over(ours)
    call.finish(result)


# Modes, owners and times


def _change_metadata(call: Syscall, paths: PathRules) -> None:
    """Changes a mode, owner or times for the caller, inside its workspace only. Landlock ignores all three."""
    with _file_to_change(call, paths) as file:
        if "chmod" in call.name:
            mode = call.arguments[2 if call.name == "fchmodat" else 1]
            os.chmod(file, mode & 0o7777 & ~SETUID_AND_SETGID)
        elif call.name == "utimensat":
            times = call.memory(2, _TWO_TIMESPECS) if call.arguments[2] else None
            buffer = times and ctypes.create_string_buffer(times, _TWO_TIMESPECS)
            syscall("utimensat", AT_FDCWD, file.encode(), buffer, 0)
        # A change of owner succeeds and does nothing: tar and cp ask for one as root, and files must stay removable.
    call.finish()


def _file_to_change(call: Syscall, paths: PathRules) -> AbstractContextManager[str]:
    name = call.name
    if name in ("fchmod", "fchown") or (name == "utimensat" and not call.arguments[1]):
        if call.integer(0) < 0:
            raise OSError(errno.EBADF, "Bad descriptor")
        return call.pinned(paths, call.integer(0), b"")
    if name in ("chmod", "chown", "lchown"):
        return call.pinned(paths, AT_FDCWD, call.path(0) or _no_such_file(), follow=name != "lchown")
    flags = {"fchmodat": 0, "fchownat": call.arguments[4], "utimensat": call.arguments[3]}[name]
    return call.pinned(paths, call.integer(0), call.path(1), follow=not flags & _AT_SYMLINK_NOFOLLOW)


def _no_such_file() -> bytes:
    raise FileNotFoundError(errno.ENOENT, "Empty path")


# Semaphores and shared memory


def _redirect_shared_memory(call: Syscall, paths: PathRules) -> None:
    """Gives each sandbox its own POSIX semaphores and shared memory, on which process pools are built.

    The C library keeps both as files in /dev/shm, which every program on the machine shares. They are kept at the top
    of the workspace instead: a command cannot swap that folder, and no symlink in it is followed.
    """
    match [_private_path(call, position, paths) for position in _SHARED_MEMORY_CALLS[call.name]]:
        case [bytes(path)] if call.name == "openat":
            _open_for(call, path)
        case [bytes(path)]:
            os.unlink(path)
            call.finish()
        case [bytes(old), bytes(new)]:
            os.link(old, new, follow_symlinks=False)
            call.finish()
        case _:
            call.proceed()  # Landlock decides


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
        parent = Path(f"/proc/{call.integer(0)}/stat").read_bytes().rpartition(b") ")[2].split()[1]
        return int(parent) == call.pid and os.readlink(f"/proc/{call.pid}/exe").endswith("/dash")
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
