"""The system calls that Landlock leaves open, and what becomes of each."""

import os
import signal
import socket
from collections.abc import Iterator
from errno import EACCES, ENETUNREACH, ENOSYS, EOPNOTSUPP, EPERM
from functools import cache

from ..janitor import RLIMIT_LOCKS
from .bpf import ALLOW, ASK_SUPERVISOR, Argument, Rule, assemble, fail
from .request import AT_FDCWD
from .syscalls import NUMBERS

METADATA_CALLS = "chmod fchmod fchmodat chown fchown lchown fchownat utimensat"
SIGNAL_CALLS = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"
SCHEDULING_CALLS = "sched_setaffinity sched_setattr sched_setparam sched_setscheduler"

_CLONE_NEWUSER = 0x10000000
_MSG_FASTOPEN = 0x20000000
_F_SETOWN, _F_SETOWN_EX, _F_SETLEASE = 8, 15, 1024
_FIOSETOWN, _SIOCSPGRP = 0x8901, 0x8902
_FS_IOC_SETFLAGS, _FS_IOC_FSSETXATTR, _FS_IOC_ENABLE_VERITY = 0x40086602, 0x401C5820, 0x40806685


@cache
def seccomp_program(network: bool, has_ports: bool, landlock_version: int) -> bytes:
    files = *_files(landlock_version), *_shared_memory()
    return assemble([*_kernel(), *files, *_processes(), *_sockets(network, has_ports)])


def _kernel() -> Iterator[Rule]:
    # A filter cannot see the arguments of these. Programs fall back on older calls.
    yield Rule("clone3 io_uring_setup pidfd_send_signal", fail(ENOSYS))
    yield Rule("add_key keyctl request_key", fail(EPERM))
    yield Rule("msgctl msgget msgrcv msgsnd semctl semget semop semtimedop shmat shmctl shmget", fail(EPERM))
    yield Rule("mq_open mq_unlink bpf fanotify_init perf_event_open setns syslog unshare userfaultfd", fail(EPERM))
    yield Rule("clone", fail(EPERM), (Argument(0, _CLONE_NEWUSER, _CLONE_NEWUSER),))


def _files(landlock_version: int) -> Iterator[Rule]:
    yield Rule(METADATA_CALLS, ASK_SUPERVISOR)
    yield Rule("utime utimes futimesat", fail(ENOSYS))  # the C library uses utimensat for all three
    yield Rule("setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr", fail(EOPNOTSUPP))
    yield Rule("fallocate", fail(EOPNOTSUPP))  # it could fill the disk between two looks
    for request in (_FS_IOC_SETFLAGS, _FS_IOC_FSSETXATTR, _FS_IOC_ENABLE_VERITY):
        yield Rule("ioctl", fail(EPERM), (Argument(1, request),))
    if landlock_version < 3:  # it does not know of truncation
        yield Rule("truncate", fail(EACCES))
        yield Rule("openat2", fail(ENOSYS))
        for call, flags in (("open", 1), ("openat", 2)):
            for not_writing in (os.O_RDONLY, 3):
                yield Rule(call, fail(EACCES), (Argument(flags, os.O_TRUNC | not_writing, os.O_TRUNC | 3),))


def _shared_memory() -> Iterator[Rule]:
    """Only the forms that sem_open and shm_open use, so that everyday work on files seldom waits."""
    for flag in (os.O_EXCL, os.O_NOFOLLOW):
        yield Rule("openat", ASK_SUPERVISOR, (Argument(2, os.O_RDWR | flag, os.O_ACCMODE | flag),))
    if "link" in NUMBERS:
        yield Rule("link unlink", ASK_SUPERVISOR)
    else:
        yield Rule("linkat unlinkat", ASK_SUPERVISOR, (Argument(0, AT_FDCWD & 0xFFFFFFFF),))


def _processes() -> Iterator[Rule]:
    yield Rule("ptrace process_vm_readv process_vm_writev pidfd_getfd ioprio_set", fail(EPERM))
    yield Rule("setsid setpgid", ASK_SUPERVISOR)
    yield Rule("tgkill", ALLOW, (Argument(2, signal.SIGURG),))  # harmless, and Go sends itself many
    yield Rule(f"kill {SCHEDULING_CALLS}", ALLOW, (Argument(0, 0),))
    yield Rule(f"{SIGNAL_CALLS} {SCHEDULING_CALLS}", ASK_SUPERVISOR)
    yield Rule("setpriority", ALLOW, (Argument(0, os.PRIO_PROCESS), Argument(1, 0)))
    yield Rule("setpriority", fail(EPERM))
    # These have the kernel signal, or hold up, another process.
    for command in (_F_SETOWN, _F_SETOWN_EX, _F_SETLEASE):
        yield Rule("fcntl", fail(EPERM), (Argument(1, command),))
    for request in (_FIOSETOWN, _SIOCSPGRP):
        yield Rule("ioctl", fail(EPERM), (Argument(1, request),))
    # A process may read limits and lower its own, but not the one that marks it.
    yield Rule("prlimit64", ALLOW, (Argument(2, 0), Argument(2, 0, high_half=True)))
    yield Rule("prlimit64", fail(EPERM), (Argument(1, RLIMIT_LOCKS),))
    yield Rule("prlimit64", ALLOW, (Argument(0, 0),))
    yield Rule("prlimit64", fail(EPERM))
    yield Rule("setrlimit", fail(EPERM), (Argument(0, RLIMIT_LOCKS),))


def _sockets(network: bool, has_ports: bool) -> Iterator[Rule]:
    local = Argument(0, socket.AF_UNIX)
    stream, packets = (Argument(1, kind, mask=0xF) for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET))
    internet = [Argument(0, family) for family in (socket.AF_INET, socket.AF_INET6)]
    # A datagram socket, even one of a pair, can send to any address without connecting.
    yield Rule("socketpair", ALLOW, (local, stream))
    yield Rule("socketpair", ALLOW, (local, packets))
    yield Rule("socketpair", fail(EACCES))
    if network:  # connections go unchecked, so there must be no socket that could reach Docker's or an SSH agent's
        yield from (Rule("socket", ALLOW, (family,)) for family in internet)
        yield Rule("socket", fail(EACCES))
        return
    yield Rule("socket", ALLOW, (local, stream))
    yield Rule("bind connect", ASK_SUPERVISOR)
    if has_ports:
        for protocol in (0, socket.IPPROTO_TCP):
            yield from (Rule("socket", ALLOW, (family, stream, Argument(2, protocol))) for family in internet)
        yield Rule("listen", ASK_SUPERVISOR)
        for call, flags in (("sendto sendmmsg", 3), ("sendmsg", 2)):  # Fast Open connects as it sends
            yield Rule(call, fail(EOPNOTSUPP), (Argument(flags, _MSG_FASTOPEN, _MSG_FASTOPEN),))
    yield Rule("socket", fail(ENETUNREACH))
