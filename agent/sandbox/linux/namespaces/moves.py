"""Renames and links files between a sandbox's /tmp and the rest of its workspace.

A container keeps both on one mount. Here they are two mounts of one folder, which the kernel will not cross. So the
supervisor makes the call itself, by way of the workspace's mount, which holds both.
"""

import os
from contextlib import ExitStack, suppress

from ...machine_errors import is_machine_error
from ...policy import nearest
from ...workspaces import PRIVATE_WORKSPACE
from ..processes import absolute
from ..supervisor import Syscall
from ..syscalls import AT_FDCWD, syscall
from .layout import SCRATCH

_IN_WORKSPACE = {
    PRIVATE_WORKSPACE: PRIVATE_WORKSPACE,
    **{path: f"{PRIVATE_WORKSPACE}/{SCRATCH[path]}" for path in ("/tmp", "/var/tmp")},
}
"""Not /dev/shm, which is a mount of its own in a container too."""
_NO_REPLACE, _EXCHANGE, _FOLLOW = 1, 2, 0x400


def move_across_mounts(call: Syscall) -> bool:
    """Makes a call to rename or link that spans two of the workspace's mounts, and says whether it was one."""
    is_link, at = call.name.startswith("link"), call.name not in ("rename", "link")
    flags = call.integer(4) if call.name in ("linkat", "renameat2") else 0
    if flags & ~(_FOLLOW if is_link else _NO_REPLACE | _EXCHANGE):
        return False
    with ExitStack() as held:
        try:
            old, new = (_path(call, 1, 0), _path(call, 3, 2)) if at else (_path(call, 0), _path(call, 1))
            if is_link and flags:  # the harness would follow a link in its own root
                old = os.fsencode(os.readlink(held.enter_context(call.pinned(AT_FDCWD, old))))
            ends = [_End(call, path, held) for path in (old, new)]
            if ends[0].mount == ends[1].mount or (is_link and old.endswith(b"/")):
                return False
            source, target = (end.through_workspace() for end in ends)
        except OSError as error:
            if is_machine_error(error):
                raise
            return False  # the kernel will say what is wrong
        syscall("linkat" if is_link else "renameat2", *source, *target, 0 if is_link else flags)
    return True


class _End:
    """The old or the new name of a call, with its folder pinned."""

    def __init__(self, call: Syscall, path: bytes, held: ExitStack) -> None:
        self._call, self._held = call, held
        above, _, self._name = path.rstrip(b"/").rpartition(b"/")
        self._slash = b"/" * path.endswith(b"/")
        self._pinned = held.enter_context(call.pinned(AT_FDCWD, above or b"/"))
        self._folder = os.readlink(self._pinned)
        self.mount = nearest(_IN_WORKSPACE, self._folder)

    def through_workspace(self) -> tuple[int, bytes]:
        """Returns the same place on the workspace's mount, as a descriptor and a name, or raises OSError."""
        if not self.mount or self._name in (b".", b".."):
            raise FileNotFoundError
        same = os.fsencode(_IN_WORKSPACE[self.mount] + self._folder.removeprefix(self.mount))
        pinned = self._held.enter_context(self._call.pinned(AT_FDCWD, same))
        # They differ where a readable folder is mounted under /tmp, or a link has been swapped in.
        if not nearest((PRIVATE_WORKSPACE,), os.readlink(pinned)) or self._files(pinned) != self._files(self._pinned):
            raise FileNotFoundError
        return int(os.path.basename(pinned)), self._name + self._slash

    def _files(self, folder: str) -> list[tuple[int, int]]:
        found = [os.stat(folder)]
        with suppress(FileNotFoundError):
            found.append(os.lstat(os.fsencode(folder) + b"/" + self._name))
        return [(status.st_dev, status.st_ino) for status in found]


def _path(call: Syscall, position: int, folder: int | None = None) -> bytes:
    if not (given := call.path(position)):
        raise FileNotFoundError
    return os.fsencode(absolute(call.pid, os.fsdecode(given), AT_FDCWD if folder is None else call.integer(folder)))
