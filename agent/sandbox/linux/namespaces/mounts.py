"""Builds a sandbox's root folder out of mounts."""

import errno
import os
import stat
import struct
from collections.abc import Sequence
from contextlib import suppress

from ..syscalls import AT_EMPTY_PATH, AT_FDCWD, syscall

Mount = tuple[str, str, str]
"""A path inside, a kind and a source. The kinds are `read`, `overlay`, `write`, `device`, `hide` and `link`.

`overlay` is `read` for a folder that lies in a writable one. Landlock would allow writing to its named pipes, which a
read-only mount does not prevent. An overlay's pipes are its own, and lead nowhere.
"""

NEW_MOUNTS, _OWN_ROOT = 0x20000, 0x200
_READ_ONLY, _NO_SETUID, _NO_DEVICES, _NO_PROGRAMS = 1, 2, 4, 8
_ATTRIBUTES = {
    "read": _READ_ONLY | _NO_SETUID | _NO_DEVICES,
    "overlay": _READ_ONLY | _NO_SETUID | _NO_DEVICES,
    "write": _NO_SETUID | _NO_DEVICES,
    "device": _READ_ONLY | _NO_SETUID,  # it can still be written to, but its mode and times cannot change
    "hide": _READ_ONLY | _NO_SETUID | _NO_DEVICES,
}
_PRIVATE, _ALL_BELOW, _DETACH = 1 << 18, 1 << 14, 2
_CLONE_TREE, _AT_RECURSIVE, _FROM_DESCRIPTOR = 1, 0x8000, 4
_SMALL = b"mode=755,size=64k,nr_inodes=8192"


class SharedRoot:
    """The read-only part of a root folder. Most mounts are here, and one call copies them all for a sandbox.

    `prepare`, `enter` and `add` change the calling thread's view of the files for good.
    """

    def __init__(self) -> None:
        self._namespace: int | None = None
        self._built_from: object = None
        self._own_folders: dict[str, int] = {}
        """The root and the folders that hide others, each with its device."""

    def prepare(self, mounts: Sequence[Mount]) -> None:
        """Builds the shared part of these mounts."""
        self._built_from = None
        if self._namespace is not None:
            os.close(self._namespace)
            self._namespace = None
        shared, own = _split(mounts)
        sources = _sources(mounts)
        syscall("unshare", NEW_MOUNTS)
        syscall("mount", None, b"/", None, _ALL_BELOW | _PRIVATE, None)
        self._namespace = os.open("/proc/thread-self/ns/mnt", os.O_RDONLY)
        trees = [_detached(mount) for mount in shared]
        _enter_empty_root()
        _attach_all(shared, trees)
        for path, kind, _ in own:
            if kind == "write":
                _make(path, stat.S_IFDIR)
        # Landlock does not stop a change of modes or times, which the next sandbox would see.
        _set_attributes(AT_FDCWD, b"/", _AT_RECURSIVE, _READ_ONLY)
        hiding = [path for path, kind, _ in shared if kind == "hide"]
        self._own_folders = {path: os.stat(path).st_dev for path in ("/", *hiding) if os.path.isdir(path)}
        self._built_from = sources

    def fits(self, mounts: Sequence[Mount]) -> bool:
        """Says whether it was prepared for these mounts, and their sources are still the same files."""
        return self._built_from == _sources(mounts)

    def enter(self, mounts: Sequence[Mount], overlays: dict[str, int]) -> None:
        """Enters a copy of the root, with a sandbox's own mounts. An overlay stands in for a folder of this machine."""
        assert self._namespace is not None
        syscall("unshare", NEW_MOUNTS if overlays else _OWN_ROOT)
        for folder, overlay in overlays.items():
            _attach(overlay, folder)
            os.close(overlay)
        own = _split(mounts)[1]
        trees = [_detached(mount) for mount in own]
        syscall("setns", self._namespace, NEW_MOUNTS)
        syscall("unshare", NEW_MOUNTS)
        syscall("mount", b"devpts", b"/dev/pts", b"devpts", _NO_SETUID | _NO_PROGRAMS, b"ptmxmode=666,mode=620,max=64")
        _attach_all(own, trees)

    def add(self, namespace: int, mounts: Sequence[Mount]) -> None:
        """Adds mounts to a sandbox that is already running. They leave their marks in the root, so it is used up."""
        self._built_from = None
        syscall("unshare", _OWN_ROOT)
        trees = [_detached(mount) for mount in mounts]
        syscall("setns", namespace, NEW_MOUNTS)
        for folder, device in self._own_folders.items():
            if os.path.isdir(folder) and os.stat(folder).st_dev == device:  # no later mount covers it
                _set_attributes(AT_FDCWD, os.fsencode(folder), 0, cleared=_READ_ONLY)
        _attach_all(mounts, trees)


def make_overlay(parent: str, lower: str, upper: str, work: str) -> int:
    """Returns a detached, writable overlay of three folders in `parent`. It needs a thread of its own."""
    syscall("unshare", NEW_MOUNTS)
    os.chdir(parent)  # its path could hold the characters that part the options
    options = f"lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile"
    syscall("mount", b"overlay", upper.encode(), b"overlay", _NO_SETUID | _NO_DEVICES, options.encode())
    return _copy_of(upper.encode())


def _split(mounts: Sequence[Mount]) -> tuple[list[Mount], list[Mount]]:
    """Parts the mounts that sandboxes can share from the writable ones and those within them."""
    writable = tuple(f"{path}/" for path, kind, _ in mounts if kind == "write")
    shared = [mount for mount in mounts if not f"{mount[0]}/".startswith(writable)]
    return shared, [mount for mount in mounts if f"{mount[0]}/".startswith(writable)]


def _sources(mounts: Sequence[Mount]) -> list[object]:
    """Describes mounts so that the description changes if a source, or something to hide, is made or replaced."""
    found: list[object] = []
    for path, kind, source in mounts:
        found.append((path, kind, kind != "write" and source))
        if kind in ("read", "overlay", "hide"):
            with suppress(OSError):
                status = os.stat(path if kind == "hide" else source)
                found.append((status.st_dev, status.st_ino, status.st_ctime_ns))
    return found


def _enter_empty_root() -> None:
    syscall("mount", b"tmpfs", b"/dev", b"tmpfs", _NO_SETUID | _NO_DEVICES, _SMALL)  # any folder would do
    os.chdir("/dev")
    for folder in ("proc", "dev", "dev/pts"):
        os.mkdir(folder)
    # Read-only, since root needs no capability to change the kernel's settings there. Init is left out of the list.
    flags = _READ_ONLY | _NO_SETUID | _NO_DEVICES | _NO_PROGRAMS
    syscall("mount", b"proc", b"proc", b"proc", flags, b"hidepid=ptraceable")
    syscall("pivot_root", b".", b".")
    syscall("umount2", b".", _DETACH)
    os.chdir("/")


def _set_attributes(folder: int, path: bytes, flags: int, wanted: int = 0, cleared: int = 0) -> None:
    """Changes a mount's attributes, and cuts it off from what this machine mounts later."""
    attributes = struct.pack("4Q", wanted, cleared, _PRIVATE, 0)
    syscall("mount_setattr", folder, path, flags, attributes, len(attributes))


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
    _set_attributes(tree, b"", AT_EMPTY_PATH | _AT_RECURSIVE, _ATTRIBUTES[kind])
    return tree


def _copy_of(source: bytes) -> int:
    return syscall("open_tree", AT_FDCWD, source, _CLONE_TREE | _AT_RECURSIVE | os.O_CLOEXEC)


def _overlay_of(source: str) -> int:
    folder = os.open(source, os.O_PATH | os.O_DIRECTORY)
    # An overlay needs a second layer, and an empty one will do.
    syscall("mount", b"tmpfs", b"/dev", b"tmpfs", 0, _SMALL)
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
