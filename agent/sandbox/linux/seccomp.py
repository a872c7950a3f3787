"""Builds the seccomp filter, which allows, refuses or passes to the supervisor the calls that Landlock leaves open."""

import ctypes
import os
import signal
import socket
import struct
from collections.abc import Iterable, Iterator
from errno import EACCES, ENETUNREACH, ENOSYS, EOPNOTSUPP, EPERM
from functools import cache
from typing import NamedTuple

from ..activity import NEVER_ALLOWED, Watch
from ..cleanup import RLIMIT_LOCKS
from ..policy import Policy
from .syscalls import AT_EMPTY_PATH, AT_FDCWD, AUDIT_ARCHITECTURES, MACHINE, NEWEST_REVIEWED, NUMBERS, O_PATH, libc

METADATA_CALLS = "chmod fchmod fchmodat chown fchown lchown fchownat utimensat"
SYSTEM_V_CALLS = "msgget semget shmget"
_SIGNAL_CALLS = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"
_SCHEDULING_CALLS = "sched_setaffinity sched_setattr sched_setparam sched_setscheduler"
TARGETED_CALLS = f"{_SIGNAL_CALLS} {_SCHEDULING_CALLS}"
RENAME_CALLS = "rename renameat renameat2"
MOVE_CALLS = f"{RENAME_CALLS} link linkat"
ADDRESS_CALLS = "bind connect sendto sendmsg sendmmsg"

SETUID_AND_SETGID = 0o6000
NOT_FOR_READING = os.O_WRONLY | os.O_TRUNC | os.O_EXCL | os.O_DIRECTORY | O_PATH

_AF_NETLINK, _NETLINK_ROUTE, _NETLINK_SOCK_DIAG = 16, 0, 4
_AF_PACKET = 17
_NO_DATAGRAMS = f"a Unix datagram socket{NEVER_ALLOWED}"
_CLONE_NEWUSER = 0x10000000
_MSG_FASTOPEN = 0x20000000
_F_SETOWN, _F_SETOWN_EX, _F_SETLEASE = 8, 15, 1024
_FIOSETOWN, _SIOCSPGRP = 0x8901, 0x8902
_FS_IOC_SETFLAGS, _FS_IOC_FSSETXATTR, _FS_IOC_ENABLE_VERITY = 0x40086602, 0x401C5820, 0x40806685

_ALLOW = 0x7FFF0000
_ASK_SUPERVISOR = 0x7FC00000
_LOAD, _AND, _JUMP_IF_EQUAL, _JUMP_IF_GREATER, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_WHOLE_WORD = 0xFFFFFFFF
_INSTRUCTION_POINTER = -1
"""As the position of an argument: it lies just before the first."""


class _Argument(NamedTuple):
    """A condition that holds when half of an argument, masked, equals a value."""

    position: int
    value: int
    mask: int = _WHOLE_WORD
    high_half: bool = False

    def holds(self, arguments: list[int]) -> bool:
        return (arguments[self.position] >> 32 * self.high_half) & self.mask == self.value


_LOCAL, *_INTERNET = (_Argument(0, family) for family in (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6))
_STREAM, _PACKETS, _DATAGRAMS = (
    _Argument(1, kind, mask=0xF) for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET, socket.SOCK_DGRAM)
)
_INTERFACES = _Argument(0, _AF_NETLINK), _Argument(2, _NETLINK_ROUTE)


class _Rule(NamedTuple):
    """An action for some calls. The first rule whose conditions all hold decides; with none, a call is allowed."""

    calls: str
    """Names, with spaces between. Those that this architecture lacks are skipped."""
    action: int
    conditions: tuple[_Argument, ...] = ()
    lacks: str = ""
    """What a container would have allowed. The supervisor then makes the refusal, so that it can note it."""


class Refusal(NamedTuple):
    error: int
    lacks: str


@cache
def fallback_program(network: bool, has_ports: bool, landlock_version: int, watch: Watch = "nothing") -> bytes:
    """Returns the filter for a command under Landlock alone, as a BPF program."""
    return _assemble([*_guards(network, has_ports, landlock_version), *_refusable(watch), *_observed(watch)])


@cache
def namespace_program(network: bool, watch: Watch) -> bytes:
    """Returns the filter for a command in namespaces, which leave far less to refuse."""
    return _assemble([*_guards(network, False, None), _Rule(MOVE_CALLS, _ASK_SUPERVISOR), *_observed(watch)])


def refusal_of(call: str, arguments: list[int], policy: Policy, landlock_version: int | None) -> Refusal | None:
    """Returns the refusal that the filter has left to the supervisor, if any. In namespaces the version is None."""
    for rule in _guards_of(call, policy.network, bool(policy.ports), landlock_version):
        if all(condition.holds(arguments) for condition in rule.conditions):
            return Refusal(rule.action & 0xFFFF, rule.lacks) if rule.lacks else None
    return None


@cache
def _guards_of(call: str, network: bool, has_ports: bool, landlock_version: int | None) -> list[_Rule]:
    return [rule for rule in _guards(network, has_ports, landlock_version) if call in rule.calls.split()]


def _guards(network: bool, has_ports: bool, landlock_version: int | None) -> list[_Rule]:
    if landlock_version is None:
        own = [*_private_files(), *_private_sockets(network)]
    else:
        own = [*_files(landlock_version), *_shared_memory(), *_processes(), *_sockets(network, has_ports)]
    return [*_kernel(), *_limits(), *own]


def _kernel() -> Iterator[_Rule]:
    # A filter cannot see the arguments of these. Programs fall back on older calls.
    yield _Rule("clone3 io_uring_setup", _fail(ENOSYS))
    yield _Rule("add_key keyctl request_key", _fail(EPERM))
    yield _Rule("fsopen fspick mount mount_setattr move_mount open_tree pivot_root umount2", _fail(EPERM))
    yield _Rule("bpf fanotify_init perf_event_open setns syslog unshare userfaultfd", _fail(EPERM))
    yield _Rule("clone", _fail(EPERM), (_Argument(0, _CLONE_NEWUSER, _CLONE_NEWUSER),))
    yield _Rule("pidfd_getfd", _fail(EPERM))
    yield _Rule("ptrace process_vm_readv process_vm_writev", _fail(EPERM), lacks=f"a debugger{NEVER_ALLOWED}")
    # A lease would hold up whoever opens the file.
    yield _Rule("fcntl", _fail(EPERM), (_Argument(1, _F_SETLEASE),), f"a lease on a file{NEVER_ALLOWED}")
    for request in (_FS_IOC_SETFLAGS, _FS_IOC_FSSETXATTR, _FS_IOC_ENABLE_VERITY):
        yield _Rule("ioctl", _fail(EPERM), (_Argument(1, request),), f"a change of a file's flags{NEVER_ALLOWED}")
    yield _Rule("fallocate", _ASK_SUPERVISOR)  # it could fill the disk between two polls


def _files(landlock_version: int) -> Iterator[_Rule]:
    yield _Rule(METADATA_CALLS, _ASK_SUPERVISOR)
    yield _Rule("utime utimes futimesat", _fail(ENOSYS))  # the C library uses utimensat for all three
    yield _Rule("setxattr lsetxattr fsetxattr", _fail(EOPNOTSUPP), lacks="an extended attribute")
    yield _Rule("removexattr lremovexattr fremovexattr", _fail(EOPNOTSUPP))
    if landlock_version < 3:  # it does not know of truncation
        yield _Rule("truncate", _fail(EACCES), lacks="truncating a file by its name")
        yield _Rule("openat2", _fail(ENOSYS))
        for call, flags in (("open", 1), ("openat", 2)):
            for not_writing in (os.O_RDONLY, 3):
                yield _Rule(call, _fail(EACCES), (_Argument(flags, os.O_TRUNC | not_writing, os.O_TRUNC | 3),))


def _shared_memory() -> Iterator[_Rule]:
    """Passes on only the calls that sem_open and shm_open make, so that everyday work on files seldom waits."""
    for flag in (os.O_EXCL, os.O_NOFOLLOW):
        yield _Rule("openat", _ASK_SUPERVISOR, (_Argument(2, os.O_RDWR | flag, os.O_ACCMODE | flag),))
    if "link" in NUMBERS:
        yield _Rule("link unlink", _ASK_SUPERVISOR)
    else:
        yield _Rule("linkat unlinkat", _ASK_SUPERVISOR, (_Argument(0, AT_FDCWD & 0xFFFFFFFF),))


def _processes() -> Iterator[_Rule]:
    yield _Rule("pidfd_send_signal", _fail(ENOSYS))
    yield _Rule("msgctl msgrcv msgsnd semctl semop semtimedop shmat shmctl", _fail(EPERM))
    yield _Rule("mq_open mq_unlink", _fail(EPERM), lacks="a message queue")
    yield _Rule("tgkill", _ALLOW, (_Argument(2, signal.SIGURG),))  # harmless, and Go sends itself many
    yield _Rule(f"kill {_SCHEDULING_CALLS}", _ALLOW, (_Argument(0, 0),))
    yield _Rule(TARGETED_CALLS, _ASK_SUPERVISOR)
    yield _Rule("setpriority", _ALLOW, (_Argument(0, os.PRIO_PROCESS), _Argument(1, 0)))
    yield _Rule("setpriority ioprio_set", _fail(EPERM), lacks="a change of priority")
    # These have the kernel signal another process.
    for call, commands in (("fcntl", (_F_SETOWN, _F_SETOWN_EX)), ("ioctl", (_FIOSETOWN, _SIOCSPGRP))):
        yield from (_Rule(call, _fail(EPERM), (_Argument(1, each),), "signals from a file") for each in commands)


def _limits() -> Iterator[_Rule]:
    """Lets the supervisor keep track of processes and memory. A process can lower its limits, but not shed its mark."""
    yield _Rule(f"setsid setpgid {SYSTEM_V_CALLS}", _ASK_SUPERVISOR)
    yield _Rule("prlimit64", _ALLOW, (_Argument(2, 0), _Argument(2, 0, high_half=True)))
    yield _Rule("prlimit64", _fail(EPERM), (_Argument(1, RLIMIT_LOCKS),))
    yield _Rule("prlimit64", _ALLOW, (_Argument(0, 0),))
    yield _Rule("prlimit64", _fail(EPERM), lacks=f"a change of another process's limits{NEVER_ALLOWED}")
    yield _Rule("setrlimit", _fail(EPERM), (_Argument(0, RLIMIT_LOCKS),))


def _sockets(network: bool, has_ports: bool) -> Iterator[_Rule]:
    refusal = _fail(EACCES if network else ENETUNREACH)
    # A datagram socket, even one of a pair, can send to any address without connecting.
    yield from (_Rule("socketpair", _ALLOW, (_LOCAL, kind)) for kind in (_STREAM, _PACKETS))
    yield _Rule("socket socketpair", _fail(EACCES), (_LOCAL, _DATAGRAMS), _NO_DATAGRAMS)
    yield _Rule("socketpair", _fail(EACCES))
    # It reaches only the kernel, and changes nothing without a capability. A refusal could not be told from the one
    # that every lookup of a name would meet.
    yield _Rule("socket", _ALLOW, _INTERFACES)
    if network:
        # The kernel makes the connections, so there must be no socket that could reach Docker's or an SSH agent's.
        yield from (_Rule("socket", _ALLOW, (family,)) for family in _INTERNET)
        yield from _addressed()
    else:
        yield _Rule("socket", _ALLOW, (_LOCAL, _STREAM))
        yield _Rule("bind connect", _ASK_SUPERVISOR)
        if has_ports:
            for protocol in (0, socket.IPPROTO_TCP):
                yield from (_Rule("socket", _ALLOW, (family, _STREAM, _Argument(2, protocol))) for family in _INTERNET)
            yield _Rule("listen", _ASK_SUPERVISOR)
            yield from _no_fast_open()
        for family in _INTERNET:
            # With no names to look up, a TCP socket is nearly always for localhost.
            yield _Rule(
                "socket", refusal, (family, _STREAM), "a TCP socket, for a local server or for want of `network`"
            )
            yield _Rule("socket", refusal, (family, _DATAGRAMS), "a UDP socket")
    yield _Rule("socket", refusal, (_LOCAL,), "a Unix socket")
    yield _Rule("socket", refusal)


def _no_fast_open() -> Iterator[_Rule]:
    """Refuses TCP Fast Open, which connects as it sends."""
    for call, flags in (("sendto sendmmsg", 3), ("sendmsg", 2)):
        yield _Rule(call, _fail(EOPNOTSUPP), (_Argument(flags, _MSG_FASTOPEN, _MSG_FASTOPEN),))


def _addressed() -> Iterator[_Rule]:
    """Passes on every call that may name one of the machine's ports."""
    yield _Rule("sendto", _ALLOW, (_Argument(5, 0),))
    yield _Rule(ADDRESS_CALLS, _ASK_SUPERVISOR)


def _refusable(watch: Watch) -> Iterator[_Rule]:
    """Passes on the calls by which a command may ask for a path that only a private machine has."""
    if watch == "nothing":
        return
    # The harness's malloc opens files in /proc and /sys. On a confined thread it would wait with the GIL held.
    start = ctypes.cast(libc["__open_nocancel"], ctypes.c_void_p).value or 0
    for block in {start & ~0xFF, (start + 0xFF) & ~0xFF}:
        low = _Argument(_INSTRUCTION_POINTER, block & _WHOLE_WORD, mask=_WHOLE_WORD & ~0xFF)
        yield _Rule("openat", _ALLOW, (low, _Argument(_INSTRUCTION_POINTER, block >> 32, high_half=True)))
    yield _Rule(f"open openat creat mkdir mkdirat mknodat symlink symlinkat {RENAME_CALLS}", _ASK_SUPERVISOR)


def _observed(watch: Watch) -> Iterator[_Rule]:
    """Passes on the calls that the observer looks at. These rules come last, so that they lift no refusal."""
    if watch != "nothing":
        yield _Rule("execve execveat exit_group", _ASK_SUPERVISOR)
    if watch == "lookups":
        yield _Rule("access faccessat faccessat2 stat lstat", _ASK_SUPERVISOR)
        for call, flags in (("newfstatat", 3), ("statx", 2)):
            yield _Rule(call, _ASK_SUPERVISOR, (_Argument(flags, 0, AT_EMPTY_PATH),))
    if watch in ("files", "lookups"):
        for call, flags in (("open", 1), ("openat", 2)):
            yield _Rule(call, _ASK_SUPERVISOR, (_Argument(flags, 0, NOT_FOR_READING & ~os.O_DIRECTORY),))


def _private_files() -> Iterator[_Rule]:
    # tar and cp ask for a change of owner as root, and files must stay removable.
    yield _Rule("chown fchown lchown fchownat", _fail(0))
    for calls, mode in (("chmod fchmod", 1), ("fchmodat", 2)):
        yield _Rule(calls, _ALLOW, (_Argument(mode, 0, mask=SETUID_AND_SETGID),))
        yield _Rule(calls, _ASK_SUPERVISOR)


def _private_sockets(network: bool) -> Iterator[_Rule]:
    # A datagram socket could send to a socket file in a readable folder without connecting.
    yield from (_Rule("socket socketpair", _ALLOW, (_LOCAL, kind)) for kind in (_STREAM, _PACKETS))
    for family in _INTERNET:
        yield _Rule("socket", _ALLOW, (family, _STREAM))
        yield _Rule("socket", _ASK_SUPERVISOR if network else _ALLOW, (family, _DATAGRAMS))
    # Its own interfaces are loopback alone, from which programs would take the machine to be offline.
    yield _Rule("socket", _ASK_SUPERVISOR if network else _ALLOW, _INTERFACES)
    yield _Rule("socket", _ALLOW, (_Argument(0, _AF_NETLINK), _Argument(2, _NETLINK_SOCK_DIAG)))
    yield _Rule("socket socketpair", _fail(EACCES), (_LOCAL,), _NO_DATAGRAMS)
    for family in (socket.AF_INET, socket.AF_INET6, _AF_PACKET):
        yield _Rule("socket", _fail(EACCES), (_Argument(0, family),), f"a raw socket{NEVER_ALLOWED}")
    yield _Rule("socket socketpair", _fail(EACCES))
    yield _Rule("connect listen", _ASK_SUPERVISOR)
    yield from _no_fast_open()
    if network:
        yield from _addressed()


def _fail(code: int) -> int:
    return 0x00050000 | code


def _assemble(rules: Iterable[_Rule]) -> bytes:
    bodies: dict[str, bytes] = {}
    decided = set()
    for rule in rules:
        for call in rule.calls.split():
            if call not in decided:
                bodies[call] = bodies.get(call, b"") + _test(rule)
            if not rule.conditions:
                decided.add(call)
    # The kernel compiles the program for every command, so calls that are treated alike share their instructions.
    alike: dict[bytes, list[int]] = {}
    for call, body in bodies.items():
        if call in NUMBERS:
            alike.setdefault(body if call in decided else body + _op(_RETURN, _ALLOW), []).append(NUMBERS[call])
    program = [
        _op(_LOAD, _ARCHITECTURE),
        _op(_JUMP_IF_EQUAL, AUDIT_ARCHITECTURES[MACHINE], skip_if_true=1),
        _op(_RETURN, _fail(ENOSYS)),
        _op(_LOAD, _NUMBER),
        _op(_JUMP_IF_GREATER, NEWEST_REVIEWED, skip_if_false=1),
        _op(_RETURN, _fail(ENOSYS)),
    ]
    for body, (*numbers, last) in alike.items():
        program += [_op(_JUMP_IF_EQUAL, number, len(numbers) - index) for index, number in enumerate(numbers)]
        program += [_op(_JUMP_IF_EQUAL, last, skip_if_false=len(body) // 8), body]
    return b"".join([*program, _op(_RETURN, _ALLOW)])


def _test(rule: _Rule) -> bytes:
    code = _op(_RETURN, _ASK_SUPERVISOR if rule.lacks else rule.action)
    for argument in reversed(rule.conditions):
        load = _op(_LOAD, _ARGUMENTS + 8 * argument.position + 4 * argument.high_half)
        mask = b"" if argument.mask == _WHOLE_WORD else _op(_AND, argument.mask)
        code = load + mask + _op(_JUMP_IF_EQUAL, argument.value, skip_if_false=len(code) // 8) + code
    return code


def _op(code: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, operand)
