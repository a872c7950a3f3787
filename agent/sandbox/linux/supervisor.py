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
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from skilltrial.errors import MeasurementError

from ..activity import NEVER_ALLOWED
from ..cleanup import mark_of, marked_processes
from ..command import Command
from ..layout import PATH_MAX
from ..machine_errors import is_machine_error
from .addresses import LONGEST_ADDRESS, Endpoint, endpoint
from .limits import mark_and_limit
from .observer import Observer
from .processes import calling_library, is_closed_to_us, may_see_interruptions, open_in_root, process_of
from .seccomp import METADATA_CALLS, SETUID_AND_SETGID, Refusal, refusal_of
from .spawn import NOTIFICATION, receive_call, translate_pid
from .syscalls import AT_FDCWD, NAMES, pidfd_open, syscall

_SEND, _ID_VALID, _ADD_DESCRIPTOR = 0xC0182101, 0x40082102, 0x40182103
_CONTINUE, _AT_THIS_NUMBER, _AS_THE_RESULT = 1, 1, 2

_FIRST_OPEN_PORT = Path("/proc/sys/net/ipv4/ip_unprivileged_port_start")
_LONGEST_BATCH, _BATCHED_MESSAGE = 64, 64
_PUNCH_HOLE = 2
_AFTER_A_FAILED_EXIT = [code for number in (signal.SIGSEGV, signal.SIGTRAP) for code in (-number, 128 + number)]
"""Newer C libraries crash if a signal interrupts their exit."""
_AT_SYMLINK_NOFOLLOW, _TWO_TIMESPECS = 0x100, 32
_BY_DESCRIPTOR = re.compile(rb"(?:/proc/self|/proc/thread-self|/dev)/fd/(\d{1,9})(?:/+(.*))?")
_PROBING_LIBRARIES = re.compile(r"lib(?:c\.|c-|curl|net\.so|nss_|resolv|systemd)|logger$")
"""They try sockets for name caches, logs and IPv6, and do without them."""


class Relay(NamedTuple):
    """Brings the calls that another process has received from the listener."""

    calls: int
    """A pipe."""
    pid_namespace: int
    """That process's, in which the callers are numbered."""


class Supervisor(ABC):
    """Answers the system calls of one command, and keeps track of its process groups."""

    def __init__(self, listener: int, command: Command, mark: int, relay: Relay | None = None) -> None:
        self._listener, self._command, self._mark = listener, command, mark
        self._relay, self._calls = relay, relay.calls if relay else listener
        self._observer = Observer(command.activity, command.argv)
        self._landlock_version: int | None = None
        self._allocated = 0
        self._marked = False
        self._next_call: int | None = None
        """The kernel numbers calls in order, so a gap is one that a signal interrupted before it was received."""
        self._has_had_an_exit = False
        self._groups: set[int] = set()
        self._listening = True
        self.error: Exception | None = None
        """Set when a call failed for want of resources or of a port, so that the command's result means nothing."""
        self._poll = select.poll()
        self._poll.register(listener, 0)
        self._poll.register(self._calls, select.POLLIN)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._calls, self.has_processes)

    def has_processes(self) -> bool:
        """Answers any waiting call, and says whether a process is left. The kernel hangs up after the last."""
        for _, events in self._poll.poll(0) if self._listening else ():
            if events & select.POLLIN and self._listening:
                self._answer_waiting()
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

    def note_end(self, code: int) -> None:
        """Takes the first process's exit code. If a child's end interrupted its exit, no later call shows the gap."""
        if code < 0 and code in _AFTER_A_FAILED_EXIT and self._has_had_an_exit:
            self._command.activity.interrupted = True

    def close(self) -> None:
        if self._listening:
            self._listening = False
            self._loop.remove_reader(self._calls)
            for descriptor in {self._listener, self._calls}:
                os.close(descriptor)

    def _answer_waiting(self) -> None:
        received = os.read(self._calls, 64 * NOTIFICATION.size) if self._relay else receive_call(self._listener)
        for identity, pid, _, number, _, _, *arguments in NOTIFICATION.iter_unpack(received):
            if self._next_call not in (None, identity):
                self._note_withdrawn_call()
            self._next_call = (identity + 1) % (1 << 64)
            try:
                pid = translate_pid(self._relay.pid_namespace, pid) if self._relay else pid
            except ProcessLookupError:  # the caller was killed
                continue
            self._answer(Syscall(self._listener, identity, pid, NAMES[number], arguments))

    def _note_withdrawn_call(self) -> None:
        """Notes it if a program that would not have tried again may have made the call.

        Calls come in order and every exit is held, so that program is still there, unless it has crashed.
        """
        activity = self._command.activity
        if activity.interrupted:
            return
        try:
            ours = (pid for pid, mark in marked_processes().items() if mark == self._mark)
            activity.interrupted = any(map(self._is_interruptible, ours))
            activity.interrupted |= self._observer.saw_an_end(_AFTER_A_FAILED_EXIT)
        except OSError:
            activity.interrupted = True

    def _is_interruptible(self, pid: int) -> bool:
        with suppress(FileNotFoundError, ProcessLookupError):
            return may_see_interruptions(pid) and not self._observer.is_the_host(pid)
        return False

    def _answer(self, call: "Syscall") -> None:
        try:
            self._observer.observe(call)
            if call.name == "exit_group":
                self._has_had_an_exit = True
                call.proceed()
            elif call.name in ("setsid", "setpgid"):
                self._note_group(call)
                call.proceed()
            elif refusal := refusal_of(call.name, call.arguments, self._command.policy, self._landlock_version):
                self._refuse(call, refusal)
            elif call.name in METADATA_CALLS.split():
                self._change_metadata(call)
            elif call.name == "fallocate":
                self._allocate(call)
            else:
                self._decide(call)
        except OSError as error:
            self._fail(call, error)
        except MeasurementError as clash:
            self.error = clash
            call.finish(errno.EACCES)

    def _fail(self, call: "Syscall", error: OSError) -> None:
        if is_machine_error(error):
            self.error = error
        elif is_closed_to_us(error):
            self._command.activity.note_refusal(f"`{call.name}` to a process that it cannot inspect")
        call.finish(error.errno or errno.EPERM)

    @abstractmethod
    def _decide(self, call: "Syscall") -> None:
        """Answers a call. One that was held only for the observer proceeds."""

    @abstractmethod
    def _group_leader(self, call: "Syscall") -> int: ...

    def _refuse(self, call: "Syscall", refusal: Refusal) -> None:
        is_probe = False
        with suppress(OSError):  # the caller has gone, or is closed to us
            is_probe = self._is_probe(call)
        if not is_probe:
            self._note_refusal(call, refusal.lacks)
        call.finish(refusal.error)

    def _note_refusal(self, call: "Syscall", what: str) -> None:
        """Notes that a command lacked something that it would have in a container."""
        if not self._observer.is_the_host(call.pid):
            self._command.activity.note_refusal(what)

    def _is_probe(self, call: "Syscall") -> bool:
        """Says whether a refused call is one that ordinary programs try, and do without."""
        return call.name == "socket" and bool(_PROBING_LIBRARIES.match(calling_library(call.pid)))

    @abstractmethod
    def _require_writable(self, file: str) -> None:
        """Raises PermissionError for a pinned file that is not the sandbox's own."""

    def _change_metadata(self, call: "Syscall") -> None:
        """Changes a mode or times for the caller. The setuid and setgid bits would outlast it in a project that stays.

        A change of owner succeeds and does nothing: tar and cp ask for one as root, and files must stay removable.
        """
        with call.pinned(*_file_to_change(call)) as file:
            self._require_writable(file)
            if "chmod" in call.name:
                os.chmod(file, call.arguments[2 if call.name == "fchmodat" else 1] & 0o7777 & ~SETUID_AND_SETGID)
            elif call.name == "utimensat":
                times = call.memory(call.arguments[2], _TWO_TIMESPECS) if call.arguments[2] else None
                buffer = times and ctypes.create_string_buffer(times, _TWO_TIMESPECS)
                syscall("utimensat", AT_FDCWD, file.encode(), buffer, 0)
        call.finish()

    def _allocate(self, call: "Syscall") -> None:
        """Lets a command reserve as much disk as its limit, in all. Beyond that, posix_fallocate writes instead."""
        wanted = 0 if call.integer(1) & _PUNCH_HOLE else call.arguments[3]
        if self._allocated + wanted <= self._command.policy.max_disk:
            self._allocated += wanted
            call.proceed()
        else:
            self._refuse(call, Refusal(errno.EOPNOTSUPP, f"`fallocate` of more than `max_disk_mb`{NEVER_ALLOWED}"))

    def _keep_apart(self, call: "Syscall", protocols: tuple[str, ...]) -> None:
        """Raises `MeasurementError` if a call to bind, connect or send would meet another trial at a port."""
        ports = self._command.shared_ports
        try:
            protocol = call.protocol()
            places = filter(None, map(endpoint, call.addresses())) if protocol in protocols else ()
        except PermissionError:  # its memory is closed to us
            if call.name in ("bind", "connect"):
                ports.require_turn()
            protocol, places = "", ()
        for place in places:
            if protocol == "TCP" and place.port:
                self._observer.note_port(call.pid, place.port, serving=call.name == "bind")
            if call.name != "bind":
                if place.is_on_this_machine:
                    ports.require_unclaimed(f"{protocol} {place.port}")
            elif place.port and ports.claim(f"{protocol} {place.port}"):
                self._prepare_port(call, protocol, place)

    def _prepare_port(self, call: "Syscall", protocol: str, place: Endpoint) -> None:
        """Clears a port of the last trial's connections, and notes it if the machine itself stands in the way."""
        family = socket.AF_INET if place.host.version == 4 else socket.AF_INET6
        with socket.socket(family, socket.SOCK_STREAM if protocol == "TCP" else socket.SOCK_DGRAM) as probe:
            if protocol == "TCP":
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                with suppress(PermissionError), call.copy_of_socket() as theirs:  # Docker refuses this
                    theirs.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((str(place.host), place.port))
            except OSError as error:
                taken = error.errno == errno.EADDRINUSE
            else:
                taken = False
        if taken or place.port < int(_FIRST_OPEN_PORT.read_text()):
            self._note_refusal(call, f"port {protocol} {place.port}, which this machine uses or reserves")

    def _note_group(self, call: "Syscall") -> None:
        if not self._marked:
            mark_and_limit(call.pid, self._mark, self._command.policy)
            self._marked = True
        leader = self._group_leader(call)
        if mark_of(leader) == self._mark:
            self._groups.add(leader)


class Syscall:
    """A system call that waits for the supervisor's answer: one seccomp notification."""

    def __init__(self, listener: int, identity: int, pid: int, name: str, arguments: list[int]) -> None:
        self._listener, self._id = listener, identity
        self.pid, self.name, self.arguments = pid, name, arguments
        self._paths: dict[int, bytes] = {}

    def integer(self, position: int) -> int:
        return ctypes.c_int(self.arguments[position]).value

    def memory(self, address: int, size: int) -> bytes:
        """Reads the caller's memory. The result is shorter than `size` where that ends."""
        descriptor = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        try:
            self.require_waiting()
            return os.pread(descriptor, size, address)
        except (OverflowError, OSError):
            raise OSError(errno.EFAULT, "Bad address") from None
        finally:
            os.close(descriptor)

    def require_waiting(self) -> None:
        """Raises OSError if the caller has gone, after which its pid could be another's."""
        fcntl.ioctl(self._listener, _ID_VALID, struct.pack("Q", self._id))

    def path(self, position: int) -> bytes:
        if position not in self._paths:
            self._paths[position] = self.memory(self.arguments[position], PATH_MAX).partition(b"\0")[0]
        return self._paths[position]

    def addresses(self) -> list[bytes]:
        """Returns the socket addresses in a call to bind, connect or send. Only the last can have none, or several."""
        _, second, third, _, fifth, sixth = self.arguments
        if self.name in ("sendmsg", "sendmmsg"):
            size = _BATCHED_MESSAGE * (min(third, _LONGEST_BATCH) if self.name == "sendmmsg" else 1)
            headers = self.memory(second, size).ljust(size, b"\0")
            given = [struct.unpack_from("QI", headers, at) for at in range(0, size, _BATCHED_MESSAGE)]
            given = [(start, length) for start, length in given if start]
        else:
            given = [(fifth, sixth) if self.name == "sendto" else (second, third)]
        return [self.memory(start, min(length & 0xFFFFFFFF, LONGEST_ADDRESS)) for start, length in given]

    @contextmanager
    def pinned(self, folder: int, path: bytes, follow: bool = True) -> Iterator[str]:
        """Yields a name that no swap can redirect for the caller's file. An empty path stands for `folder` itself."""
        if by_descriptor := _BY_DESCRIPTOR.fullmatch(path):
            folder, path = int(by_descriptor[1]), by_descriptor[2] or b""
        start = b"/proc/%d/" % self.pid + (b"cwd" if folder == AT_FDCWD else b"fd/%d" % folder)
        if path:
            file = open_in_root(self.pid, path if path.startswith(b"/") else os.readlink(start) + b"/" + path, follow)
        else:
            file = os.open(start, os.O_PATH)
        try:
            self.require_waiting()
            yield f"/proc/self/fd/{file}"
        finally:
            os.close(file)

    def protocol(self) -> str:
        """Names the protocol of the socket that is the first argument, as `TCP` or `UDP` do for both families."""
        try:
            name = os.getxattr(f"/proc/{self.pid}/fd/{self.integer(0)}", "system.sockprotoname")
        except PermissionError:
            raise
        except OSError:  # not a socket, which the kernel will say
            return ""
        return name.rstrip(b"\0").decode().removesuffix("v6")

    def descriptor(self, number: int) -> int:
        """Returns a copy of one of the caller's descriptors."""
        handle = pidfd_open(process_of(self.pid))
        try:
            self.require_waiting()
            return syscall("pidfd_getfd", handle, number, 0)
        finally:
            os.close(handle)

    def copy_of_socket(self) -> socket.socket:
        """Returns a copy of the socket that is the first argument."""
        descriptor = self.descriptor(self.integer(0))
        blocking = os.get_blocking(descriptor)
        try:
            theirs = socket.socket(fileno=descriptor)
        except OSError:
            os.close(descriptor)
            raise
        os.set_blocking(descriptor, blocking)  # Python changes it if it has a default time-out
        return theirs

    def hand_over(self, ours: socket.socket, theirs: int) -> None:
        """Puts a socket in the place of one of the caller's descriptors."""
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


def _file_to_change(call: Syscall) -> tuple[int, bytes, bool]:
    """Returns the folder and the path that a call names, and whether it follows a link there."""
    name = call.name
    if name in ("fchmod", "fchown") or (name == "utimensat" and not call.arguments[1]):
        if call.integer(0) < 0:
            raise OSError(errno.EBADF, "Bad descriptor")
        return call.integer(0), b"", True
    if name in ("chmod", "chown", "lchown"):
        if not call.path(0):
            raise FileNotFoundError(errno.ENOENT, "Empty path")
        return AT_FDCWD, call.path(0), name != "lchown"
    flags = {"fchmodat": 0, "fchownat": call.arguments[4], "utimensat": call.arguments[3]}[name]
    return call.integer(0), call.path(1), not flags & _AT_SYMLINK_NOFOLLOW
