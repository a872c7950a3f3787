"""Gives each sandbox its own POSIX semaphores and shared memory, on which process pools are built.

The C library keeps both as files in /dev/shm, which every program on the machine shares. The supervisor keeps them at
the top of the workspace instead: a command cannot swap that folder, and no symlink in it is followed.
"""

import os

from ..faults import is_machine_fault
from ..reach import Reach
from .request import Request

SHARED_MEMORY_CALLS = {"openat": (1,), "link": (0, 1), "linkat": (1, 3), "unlink": (0,), "unlinkat": (1,)}
"""With the positions of their paths."""


def keep_private(request: Request, reach: Reach) -> None:
    match [_private_path(request, position, reach) for position in SHARED_MEMORY_CALLS[request.call]]:
        case [bytes(path)] if request.call == "openat":
            _open_for(request, path)
        case [bytes(path)]:
            os.unlink(path)
            request.finish()
        case [bytes(old), bytes(new)]:
            os.link(old, new, follow_symlinks=False)
            request.finish()
        case _:
            request.proceed()  # Landlock decides


def _private_path(request: Request, position: int, reach: Reach) -> bytes | None:
    try:
        folder, name = os.path.split(request.path(position))
    except OSError as error:
        if is_machine_fault(error):
            raise
        return None  # a process whose memory is closed to us can still work on ordinary files
    return os.fsencode(reach.writable[0]) + b"/shm." + name if folder == b"/dev/shm" else None


def _open_for(request: Request, path: bytes) -> None:
    flags = request.integer(2)
    creation = flags & (os.O_CREAT | os.O_EXCL | os.O_TRUNC)
    ours = os.open(path, creation | os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
    try:
        request.return_descriptor(ours, flags & os.O_CLOEXEC)
    finally:
        os.close(ours)
