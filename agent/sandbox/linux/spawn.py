"""Confines the calling thread and starts a program from it. The helper process imports this too."""

import ctypes
import fcntl
import os
import struct
from collections.abc import Callable, Iterable
from contextlib import suppress

from .syscalls import libc, syscall

PR_GET_DUMPABLE, PR_SET_DUMPABLE, _PR_SET_NO_NEW_PRIVS = 3, 4, 38
_CAPABILITY_VERSION, _CAP_DAC_OVERRIDE = 0x20080522, 1 << 1
_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 1, 1 << 3, 1 << 5
_RECEIVE, _SET_FLAGS, _WAKE_ON_THIS_CPU = 0xC0502100, 0x40082104, 1
_PID_FROM_NAMESPACE = 0x8004B706
NOTIFICATION = struct.Struct("QIIiIQ6Q")
_SETSIGDEF, _SETSIGMASK, _SETSID = 0x04, 0x08, 0x80
_ALL_SIGNALS, _NO_SIGNALS = b"\xff" * 128, bytes(128)

# CDLL lets go of the GIL, which the supervisor needs while the child waits for it. os.posix_spawn would keep it.
_releasing_libc = ctypes.CDLL(None)


def give_up_privileges(keep_file_access: bool) -> None:
    """Closes this process's memory to others, and drops this thread's capabilities for good.

    `keep_file_access` keeps root's way past file permissions, needed in another user's project. The sandbox bounds it.
    """
    # The thread shares a Landlock domain with its child, and memory with the rest of its own process.
    syscall("prctl", PR_SET_DUMPABLE, 0, 0, 0, 0)
    syscall("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    header, held = struct.pack("Ii", _CAPABILITY_VERSION, 0), ctypes.create_string_buffer(24)
    syscall("capget", header, held)
    kept = struct.unpack_from("I", held)[0] & _CAP_DAC_OVERRIDE if keep_file_access else 0
    syscall("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


def install_filter(program: bytes) -> int:
    """Puts this thread under a seccomp filter, and returns the descriptor on which the supervisor listens."""
    address = ctypes.cast(ctypes.c_char_p(program), ctypes.c_void_p).value
    header = struct.pack("HP", len(program) // 8, address)
    return syscall("seccomp", _SET_MODE_FILTER, _NEW_LISTENER | _WAIT_KILLABLE_RECV, header)


def receive_call(listener: int) -> bytes:
    """Takes a waiting call's `NOTIFICATION`, or returns nothing if the caller has stopped waiting.

    Until then a signal can interrupt the call, and from then on only a fatal one can.
    """
    received = bytearray(NOTIFICATION.size)
    try:
        fcntl.ioctl(listener, _RECEIVE, received)
    except (FileNotFoundError, InterruptedError):
        return b""
    return bytes(received)


def translate_pid(namespace: int, pid: int) -> int:
    """Returns the number that this process knows for a thread of a PID namespace."""
    return fcntl.ioctl(namespace, _PID_FROM_NAMESPACE, pid)


def wake_at_once(listener: int) -> None:
    """Has a caller give its CPU straight to whoever waits on the listener, from Linux 6.6."""
    with suppress(OSError):
        fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_THIS_CPU)


def spawn(
    argv: list[str],
    env: dict[str, str],
    cwd: str,
    outputs: tuple[int, int],
    around: Callable[[Callable[[], int]], int] = lambda start: start(),
) -> int:
    """Starts the program and returns its pid. Its first call is setsid, at which the supervisor marks and limits it.

    `around` is given the call that starts it, and returns that call's error number.
    """
    actions, attributes, pid = ctypes.create_string_buffer(256), ctypes.create_string_buffer(512), ctypes.c_int()
    libc.posix_spawn_file_actions_init(actions)
    libc.posix_spawnattr_init(attributes)
    try:
        code = (
            libc.posix_spawn_file_actions_adddup2(actions, outputs[0], 1)
            or libc.posix_spawn_file_actions_adddup2(actions, outputs[1], 2)
            or libc.posix_spawn_file_actions_addclosefrom_np(actions, 3)
            or libc.posix_spawn_file_actions_addopen(actions, 0, b"/dev/null", os.O_RDONLY, 0)
            or libc.posix_spawn_file_actions_addchdir_np(actions, os.fsencode(cwd))
            or libc.posix_spawnattr_setsigdefault(attributes, _ALL_SIGNALS)
            or libc.posix_spawnattr_setsigmask(attributes, _NO_SIGNALS)
            or libc.posix_spawnattr_setflags(attributes, _SETSIGDEF | _SETSIGMASK | _SETSID)
        )
        words, variables = _strings(argv), _strings(map("=".join, env.items()))
        code = code or around(
            lambda: _releasing_libc.posix_spawn(ctypes.byref(pid), words[0], actions, attributes, words, variables)
        )
    finally:
        libc.posix_spawn_file_actions_destroy(actions)
    if code:
        raise OSError(code, os.strerror(code), argv[0])
    return pid.value


def _strings(texts: Iterable[str]) -> ctypes.Array[ctypes.c_char_p]:
    encoded = [os.fsencode(text) for text in texts]
    return (ctypes.c_char_p * (len(encoded) + 1))(*encoded)
