"""Builds a sandbox's root folder out of mounts."""

import errno
import os
import stat
import struct
from collections.abc import Sequence

from ..syscalls import AT_FDCWD, syscall

Mount = tuple[str, str, str]
"""A path inside, a kind and a source. The kinds are `read`, `overlay`, `write`, `device`, `hide` and `link`.

`overlay` is `read` for a folder that lies in a writable one. Landlock would allow writing to its named pipes, which a
read-only mount does not prevent. An overlay's pipes are its own, and lead nowhere.
"""

NEW_MOUNTS = 0x20000
_READ_ONLY, _NO_SETUID, _NO_DEVICES, _NO_PROGRAMS = 1, 2, 4, 8
_ATTRIBUTES = {
    "read": _READ_ONLY | _NO_SETUID | _NO_DEVICES,
    "overlay": _READ_ONLY | _NO_SETUID | _NO_DEVICES,
    "write": _NO_SETUID | _NO_DEVICES,
    "device": _READ_ONLY | _NO_SETUID,  # it can still be written to, but its mode and times cannot change
    "hide": _READ_ONLY | _NO_SETUID | _NO_DEVICES,
}
_PRIVATE, _ALL_BELOW, _DETACH = 1 << 18, 1 << 14, 2
_CLONE_TREE, _AT_EMPTY_PATH, _AT_RECURSIVE, _FROM_DESCRIPTOR = 1, 0x1000, 0x8000, 4
_SMALL = b"mode=755,size=64k,nr_inodes=8192"


def build_root(mounts: Sequence[Mount]) -> None:
    """Replaces the root of this process's own mount namespace."""
    syscall("mount", None, b"/", None, _ALL_BELOW | _PRIVATE, None)
    trees = [_detached(mount) for mount in mounts]
    syscall("mount", b"tmpfs", b"/dev", b"tmpfs", _NO_SETUID | _NO_DEVICES, _SMALL)  # any folder would do
    os.chdir("/dev")
    for folder in ("proc", "dev", "dev/pts"):
        os.mkdir(folder)
    # Read-only, since root needs no capability to change the kernel's settings there. Init is left out of the list.
    flags = _READ_ONLY | _NO_SETUID | _NO_DEVICES | _NO_PROGRAMS
    syscall("mount", b"proc", b"proc", b"proc", flags, b"hidepid=ptraceable")
    syscall("mount", b"devpts", b"dev/pts", b"devpts", _NO_SETUID | _NO_PROGRAMS, b"ptmxmode=666,mode=620,max=64")
    syscall("pivot_root", b".", b".")
    syscall("umount2", b".", _DETACH)
    os.chdir("/")
    _attach_all(mounts, trees)


def add_mounts(namespace: int, mounts: Sequence[Mount]) -> None:
    """Adds mounts to a sandbox that is already running. This process ends up in its mount namespace."""
    syscall("unshare", NEW_MOUNTS)
    syscall("mount", None, b"/", None, _ALL_BELOW | _PRIVATE, None)
    trees = [_detached(mount) for mount in mounts]
    syscall("setns", namespace, NEW_MOUNTS)
    _attach_all(mounts, trees)


def _detached(mount: Mount) -> int | None:
    """Returns a copy of the source's mounts, made while the machine's own files are still in view."""
    _, kind, source = mount
    if kind == "link" or not source:
        return None
    try:
        tree = _overlay_of(source) if kind == "overlay" else _copy_of(os.fsencode(source))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        if kind not in ("read", "overlay"):
            raise
        return None
    attributes = struct.pack("4Q", _ATTRIBUTES[kind], 0, 0, 0)
    syscall("mount_setattr", tree, b"", _AT_EMPTY_PATH | _AT_RECURSIVE, attributes, len(attributes))
    return tree


def _copy_of(source: bytes) -> int:
    return syscall("open_tree", AT_FDCWD, source, _CLONE_TREE | _AT_RECURSIVE | os.O_CLOEXEC)


def _overlay_of(source: str) -> int:
    folder = os.open(source, os.O_PATH | os.O_DIRECTORY)
    syscall(
        "mount", b"tmpfs", b"/dev", b"tmpfs", 0, _SMALL
    )  # an overlay needs a second layer, and an empty one will do
    try:
        syscall("mount", b"overlay", b"/dev", b"overlay", _READ_ONLY, b"lowerdir=/proc/self/fd/%d:/dev" % folder)
    except OSError as error:
        fix = "Move this folder out of the temporary folder, as it cannot be mounted from there"
        raise OSError(errno.EINVAL, f"{error.strerror}. {fix}", source) from None
    tree = _copy_of(b"/dev")
    for _ in ("overlay", "tmpfs"):
        syscall("umount2", b"/dev", _DETACH)
    os.close(folder)
    return tree


def _attach_all(mounts: Sequence[Mount], trees: list[int | None]) -> None:
    for (path, kind, source), tree in zip(mounts, trees, strict=True):
        try:
            if kind == "hide":
                _hide(path, tree)
            elif kind == "link":
                _make(path, stat.S_IFLNK, source)
            elif tree is not None:
                _attach(tree, path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, path) from None
        if tree is not None:
            os.close(tree)


def _hide(path: str, unusable_device: int | None) -> None:
    if os.path.isdir(path):
        syscall("mount", b"tmpfs", os.fsencode(path), b"tmpfs", _NO_SETUID | _NO_DEVICES, _SMALL)
    elif os.path.exists(path) and unusable_device is not None:
        _attach(unusable_device, path)


def _attach(tree: int, path: str) -> None:
    _make(path, stat.S_IFMT(os.fstat(tree).st_mode))
    syscall("move_mount", tree, b"", AT_FDCWD, os.fsencode(path), _FROM_DESCRIPTOR)


def _make(path: str, kind: int, target: str = "") -> None:
    """Makes a folder, a link or an empty file, with its parents, unless something is there."""
    try:
        if kind == stat.S_IFDIR:
            os.mkdir(path)
        elif kind == stat.S_IFLNK:
            os.symlink(target, path)
        else:
            os.mknod(path)
    except FileExistsError:
        pass
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path))
        _make(path, kind, target)
