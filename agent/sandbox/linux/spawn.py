"""Confines the calling thread for good, and starts a program that inherits the confinement.

Landlock, seccomp and capabilities all belong to a thread, so the harness itself is neither restricted nor forked.
"""

import _thread
import ctypes
import errno
import os
import struct
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from queue import SimpleQueue

from ..command import Command
from .syscalls import libc, syscall

_PR_SET_DUMPABLE, _PR_SET_NO_NEW_PRIVS = 4, 38
_CAPABILITY_VERSION, _CAP_DAC_OVERRIDE = 0x20080522, 1 << 1
_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 1, 1 << 3, 1 << 5
_SETSIGDEF, _SETSIGMASK, _SETSID = 0x04, 0x08, 0x80
_CLOSE_RANGE_UNSHARE, _NO_DESCRIPTOR = 1 << 1, 1 << 32
_ALL_SIGNALS, _NO_SIGNALS = b"\xff" * 128, bytes(128)

# CDLL lets go of the GIL, which the supervisor needs while the child waits for it. os.posix_spawn would keep it.
_releasing_libc = ctypes.CDLL(None)


def confine_thread(ruleset: int, program: bytes) -> int:
    """Returns the descriptor on which the supervisor is asked."""
    # This thread shares a Landlock domain with its child, and memory with the harness and its keys.
    syscall("prctl", _PR_SET_DUMPABLE, 0, 0, 0, 0)
    syscall("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _drop_capabilities()
    syscall("landlock_restrict_self", ruleset, 0)
    address = ctypes.cast(ctypes.c_char_p(program), ctypes.c_void_p).value
    header = struct.pack("HP", len(program) // 8, address)
    return syscall("seccomp", _SET_MODE_FILTER, _NEW_LISTENER | _WAIT_KILLABLE_RECV, header)


def spawn(command: Command) -> int:
    """Returns the child's pid. Its first call is setsid, at which the supervisor marks and limits it."""
    actions, attributes, pid = ctypes.create_string_buffer(256), ctypes.create_string_buffer(512), ctypes.c_int()
    libc.posix_spawn_file_actions_init(actions)
    libc.posix_spawnattr_init(attributes)
    try:
        code = (
            libc.posix_spawn_file_actions_adddup2(actions, command.stdout, 1)
            or libc.posix_spawn_file_actions_adddup2(actions, command.stderr, 2)
            or libc.posix_spawn_file_actions_addclosefrom_np(actions, 3)
            or libc.posix_spawn_file_actions_addopen(actions, 0, b"/dev/null", os.O_RDONLY, 0)
            or libc.posix_spawn_file_actions_addchdir_np(actions, os.fsencode(command.cwd))
            or libc.posix_spawnattr_setsigdefault(attributes, _ALL_SIGNALS)
            or libc.posix_spawnattr_setsigmask(attributes, _NO_SIGNALS)
            or libc.posix_spawnattr_setflags(attributes, _SETSIGDEF | _SETSIGMASK | _SETSID)
        )
        argv, env = _strings(command.argv), _strings(map("=".join, command.env.items()))
        start = partial(_releasing_libc.posix_spawn, ctypes.byref(pid), argv[0], actions, attributes, argv, env)
        code = code or _without_other_files(start, kept={command.stdout, command.stderr})
    finally:
        libc.posix_spawn_file_actions_destroy(actions)
    if code:
        raise OSError(code, os.strerror(code), command.argv[0])
    return pid.value


def _without_other_files(start: Callable[[], int], kept: set[int]) -> int:
    """Calls `start` in a thread that has closed its own copy of every other descriptor, and returns its error number.

    The child waits in setsid before it closes anything. If it held the supervisor's descriptor while the harness was
    killed, it would wait for ever, with the harness's locks, sockets and line to the janitor.
    """
    codes: SimpleQueue[int] = SimpleQueue()

    def alone() -> None:
        try:
            for below, above in reversed(list(pairwise([2, *sorted(kept), _NO_DESCRIPTOR]))):
                if above - below > 1:
                    syscall("close_range", below + 1, above - 1, _CLOSE_RANGE_UNSHARE)
            codes.put(start())
        except OSError as error:
            codes.put(error.errno or errno.EIO)

    try:
        _thread.start_new_thread(alone, ())
    except RuntimeError:
        return errno.EAGAIN
    return codes.get()


def _drop_capabilities() -> None:
    """Root keeps only its way past file permissions, to work in another user's project. Landlock still bounds it."""
    header, held = struct.pack("Ii", _CAPABILITY_VERSION, 0), ctypes.create_string_buffer(24)
    syscall("capget", header, held)
    kept = struct.unpack_from("I", held)[0] & _CAP_DAC_OVERRIDE
    syscall("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


def _strings(texts: Iterable[str]) -> ctypes.Array[ctypes.c_char_p]:
    encoded = [os.fsencode(text) for text in texts]
    return (ctypes.c_char_p * (len(encoded) + 1))(*encoded)
