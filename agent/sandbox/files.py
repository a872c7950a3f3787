"""Reads, writes and lists a sandbox's files for the harness, while a running command may be rearranging them.

A path is checked and then opened one name at a time without following symlinks, so what is opened is what was checked.
"""

import errno
import os
import stat
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager

from .layout import PATH_MAX, Layout
from .machine_errors import is_machine_error
from .policy import PathRules

MAX_ENTRIES = 200_000
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def read(layout: Layout, paths: PathRules, path: str, limit: int) -> bytes:
    with _opened(layout, paths.readable_root, path, os.O_RDONLY) as descriptor:
        size = _regular_size(descriptor, path)
        with open(descriptor, "rb", closefd=False) as file:
            return file.read(min(limit, size))


def write(layout: Layout, paths: PathRules, path: str, content: bytes, executable: bool) -> None:
    with _opened(layout, paths.writable_root, path, os.O_WRONLY | os.O_CREAT) as descriptor:
        if _regular_size(descriptor, path):
            os.ftruncate(descriptor, 0)
        if executable:
            os.fchmod(descriptor, 0o755)
        rest = memoryview(content)
        while rest:
            rest = rest[os.write(descriptor, rest) :]


def list_files(layout: Layout, paths: PathRules, folder: str, without: Container[str]) -> list[str]:
    top = layout.resolve(folder)
    found: list[str] = []
    pending = [""]
    entries_left = MAX_ENTRIES
    while pending:
        if (prefix := pending.pop()) in without:
            continue
        try:
            with (
                _opened(layout, paths.readable_root, f"{top}/{prefix}", _FOLDER) as descriptor,
                os.scandir(descriptor) as scan,
            ):
                for entry in scan:
                    if (entries_left := entries_left - 1) < 0:
                        break
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{prefix}{entry.name}/")
                    else:
                        found.append(prefix + entry.name)
        except OSError as error:
            if not prefix or is_machine_error(error):
                raise
        if entries_left < 0:
            raise OSError(errno.E2BIG, f"More than {MAX_ENTRIES:,} files and folders", folder)
    return sorted(found)


@contextmanager
def _opened(layout: Layout, root_of: Callable[[str], str | None], path: str, flags: int) -> Iterator[int]:
    try:
        try:
            descriptor = _open_beneath(root_of, layout.outside(path), flags)  # most paths have nothing to resolve
        except (OSError, UnicodeError):
            descriptor = _open_beneath(root_of, layout.outside(layout.resolve(path)), flags)
    except UnicodeError:
        raise OSError(errno.EINVAL, "Not a usable path", path) from None
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _open_beneath(root_of: Callable[[str], str | None], path: str, flags: int) -> int:
    if "\0" in path or len(path) > PATH_MAX:
        raise OSError(errno.EINVAL, "Not a usable path")
    root = root_of(path)
    if root is None or {"", ".", ".."} & set(path.removesuffix("/").split("/")[1:]):
        raise PermissionError(errno.EACCES, "Permission denied (outside the sandbox)")
    start = f"{root}/." if root.startswith("/proc/self/fd/") else root  # an overlay's view is a link of our own
    *folders, last = start, *filter(None, path[len(root) :].split("/"))
    parent = None
    try:
        for name in folders:
            previous, parent = parent, _open_folder(name, parent, create=bool(flags & os.O_CREAT))
            if previous is not None:
                os.close(previous)
        return os.open(last, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=parent)
    finally:
        if parent is not None:
            os.close(parent)


def _open_folder(name: str, parent: int | None, create: bool) -> int:
    try:
        return os.open(name, _FOLDER, dir_fd=parent)
    except FileNotFoundError:
        if not create:
            raise
    os.mkdir(name, dir_fd=parent)
    return os.open(name, _FOLDER, dir_fd=parent)


def _regular_size(descriptor: int, path: str) -> int:
    status = os.fstat(descriptor)
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file", path)
    return status.st_size
