"""Tells which calls ask for a path that a private machine has, and that Landlock is about to refuse."""

import os
import re
from contextlib import suppress

from ...command import Command
from ...policy import contains
from .. import processes
from ..supervisor import Syscall
from ..syscalls import AT_FDCWD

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


def refused_path(call: Syscall, command: Command) -> str | None:
    """Describes what the caller will lack, if anything."""
    if call.name not in _PATH_AND_FOLDER:
        return None
    position, folder = _PATH_AND_FOLDER[call.name]
    with suppress(OSError):  # the caller has gone, or its call fails anyway
        start = AT_FDCWD if folder is None else call.integer(folder)
        path = os.path.normpath(processes.absolute(call.pid, os.fsdecode(call.path(position)), start))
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
