"""Changes modes, owners and times for a confined process, inside its workspace only. Landlock ignores all three."""

import ctypes
import errno
import os
from contextlib import AbstractContextManager

from ..reach import Reach
from .request import AT_FDCWD, Request
from .syscalls import syscall

_AT_SYMLINK_NOFOLLOW = 0x100
_SETUID_AND_SETGID = 0o6000
_TWO_TIMESPECS = 32


def change_metadata(request: Request, reach: Reach) -> None:
    with _target(request, reach) as file:
        if "chmod" in request.call:
            mode = request.arguments[2 if request.call == "fchmodat" else 1]
            os.chmod(file, mode & 0o7777 & ~_SETUID_AND_SETGID)
        elif request.call == "utimensat":
            times = request.memory(2, _TWO_TIMESPECS) if request.arguments[2] else None
            buffer = times and ctypes.create_string_buffer(times, _TWO_TIMESPECS)
            syscall("utimensat", AT_FDCWD, file.encode(), buffer, 0)
        # A change of owner succeeds and does nothing: tar and cp ask for one as root, and files must stay removable.
    request.finish()


def _target(request: Request, reach: Reach) -> AbstractContextManager[str]:
    call = request.call
    if call in ("fchmod", "fchown") or (call == "utimensat" and not request.arguments[1]):
        if request.integer(0) < 0:
            raise OSError(errno.EBADF, "Bad descriptor")
        return request.pinned(reach, request.integer(0), b"")
    if call in ("chmod", "chown", "lchown"):
        return request.pinned(reach, AT_FDCWD, request.path(0) or _no_such_file(), follow=call != "lchown")
    flags = {"fchmodat": 0, "fchownat": request.arguments[4], "utimensat": request.arguments[3]}[call]
    return request.pinned(reach, request.integer(0), request.path(1), follow=not flags & _AT_SYMLINK_NOFOLLOW)


def _no_such_file() -> bytes:
    raise FileNotFoundError(errno.ENOENT, "Empty path")
