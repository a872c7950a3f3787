"""Finds what a trial changed in its workspace, and makes the same changes in another folder."""

import asyncio
import datetime as dt
import os
import re
import shutil
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary

from ...agent.sandbox import Layer, Sandbox
from ...agent.sandbox.files import MAX_ENTRIES
from ...fixtures.spec import SafePath
from ..checks.check import shortened
from ..record import FileChange, Outputs

MAX_KEPT_BYTES = 10 * 1024**2
MAX_KEPT_FILES = 2_000
"""Both limits hold for the agent's files, and again for those of the set-up commands."""

_CLOCK_TICK_NS = 20_000_000
"""A file system's clock moves in steps no longer than this."""
_DAY_NS = 86_400 * 10**9
_CACHE_OR_HOST_STATE = re.compile(
    r"home/(?:\.cache|\.npm|\.codex|\.claude\.json[^/]*|\.claude/(?!(?:skills|plugin)$)[^/]+)"
    r"|tmp/(?:claude-|node-compile-cache)[^/]*|(?!project/).*/__pycache__"
)

_Listing = dict[str, tuple[int, ...]]
"""The mode of each entry by its path, and then whatever shows that it was changed."""
_layer_listings: WeakKeyDictionary[Layer, _Listing] = WeakKeyDictionary()


class OutputFinder:
    """Compares a workspace with how it was when this was made, and after each `note_changes`."""

    def __init__(self, sandbox: Sandbox, date: dt.date) -> None:
        self.outputs = Outputs(started_ns=start_of(date), top=str(sandbox.project.parent))
        self._sandbox, self._top = sandbox, top_of(sandbox)
        set_times(self._top, self.outputs.started_ns, sandbox.overlay and sandbox.overlay.changes)
        self._before = self._list()

    async def note_setup(self) -> None:
        """Adds what the set-up commands changed, and waits until a write would get a later time than theirs."""
        self.note_changes(by_setup=True)
        await asyncio.sleep(_CLOCK_TICK_NS / 1e9)

    def note_changes(self, *, by_setup: bool = False) -> None:
        """Adds what has changed to `outputs`. Where the limit is near, the project's smallest files come first."""
        before, now = self._before, self._list()
        self._before = now
        if now == before:
            return
        changed = [path for path, stamp in now.items() if before.get(path) != stamp]
        changed.sort(key=lambda path: (not path.startswith("project/"), now[path][1:2], path))
        changes = [FileChange(path=path, kind="deleted") for path in self._named(sorted(before.keys() - now))]
        room = MAX_KEPT_BYTES
        for path in self._named(changed):
            changes.append(change := self._change_at(path, now[path], room))
            room -= len(change.content)
        for change in changes:
            change.by_setup = by_setup
        self.outputs.changes += changes

    def later_changes(self) -> list[FileChange]:
        """Returns what has changed since the last look, and leaves it out of `outputs`."""
        kept, self.outputs = self.outputs, Outputs()
        self.note_changes()
        later, self.outputs = self.outputs, kept
        return later.changes

    def _named(self, paths: list[str]) -> Iterator[str]:
        """Yields the paths that can be stored, and notes it if there are others."""
        for path in paths[:MAX_KEPT_FILES]:
            if _is_text(path):
                yield path
            else:
                self._lose(path, "a file's name is not UTF-8")
        for path in paths[MAX_KEPT_FILES : MAX_KEPT_FILES + 1]:
            self._lose(path, f"more than {MAX_KEPT_FILES:,} files changed, the most that a trial keeps")

    def _change_at(self, path: str, stamp: tuple[int, ...], room: int) -> FileChange:
        mode, seen_at = stamp[0], f"{self._sandbox.project.parent}/{path}"
        change = FileChange(path=path, kind="file", mode=mode & 0o777, modified_ns=stamp[2])
        if _has_special_attributes(self._top / path, mode):
            self.outputs.gaps.setdefault("attributes", "a file has special permissions or extended attributes")
        if stat.S_ISDIR(mode):
            return change.model_copy(update={"kind": "folder"})
        try:
            if stat.S_ISLNK(mode):
                target = shortened(os.readlink(self._top / path), 5000)
                return change.model_copy(update={"kind": "link", "target": target})
            if not stat.S_ISREG(mode):
                return FileChange(path=path, kind="other", gap="is a pipe or a socket")
            if (status := os.lstat(self._top / path)).st_nlink > 1:
                change.inode = status.st_ino
            if stamp[1] > room:
                change.gap = f"was over the {MAX_KEPT_BYTES >> 20} MB of files that a trial keeps"
            else:
                change.content = self._sandbox.read(seen_at, stamp[1])
        except OSError as error:
            change.gap = f"could not be read ({error.strerror})"
        return change

    def _list(self) -> _Listing:
        """Lists the workspace. Of one that lies over a layer, only the changes need a look."""
        if not (overlay := self._sandbox.overlay):
            return self._walk(self._top)
        if overlay.layer not in _layer_listings:
            _layer_listings[overlay.layer] = self._walk(overlay.layer.folder)
        shared, changes = _layer_listings[overlay.layer], self._walk(overlay.changes)
        folders = (path for path in changes if path in shared and stat.S_ISDIR(shared[path][0]))
        if replaced := tuple(f"{path}/" for path in folders if overlay.replaces(path, changes[path][0])):
            shared = {path: stamp for path, stamp in shared.items() if not path.startswith(replaced)}
        found = shared | changes
        for path, stamp in changes.items():
            if overlay.is_removal(stamp[0]):
                del found[path]
        return found

    def _walk(self, top: Path) -> _Listing:
        found: _Listing = {}
        pending = [""]
        while pending and len(found) <= MAX_ENTRIES:
            prefix = pending.pop()
            try:
                with os.scandir(f"{top}/{prefix}") as entries:
                    for entry in entries:
                        if _CACHE_OR_HOST_STATE.fullmatch(path := prefix + entry.name):
                            continue
                        with suppress(FileNotFoundError):
                            status = entry.stat(follow_symlinks=False)
                            if stat.S_ISDIR(status.st_mode):
                                found[path] = status.st_mode, 0, status.st_mtime_ns
                                pending.append(f"{path}/")
                            else:
                                found[path] = status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            except OSError as error:
                self._lose(prefix or "project/", f"a folder could not be listed ({error.strerror})")
        if pending:
            self._lose("project/", f"the workspace had more than {MAX_ENTRIES:,} files")
        return found

    def _lose(self, path: str, why: str) -> None:
        self.outputs.gaps.setdefault("project" if path.startswith("project/") else "elsewhere", why)


def top_of(sandbox: Sandbox) -> Path:
    """The folder on this machine in which a `FileChange`'s path starts."""
    return sandbox.outside().parent


def today() -> dt.date:
    """The day in UTC, once its start is far enough back for a file's time to differ from it."""
    return dt.datetime.fromtimestamp((time.time_ns() - _CLOCK_TICK_NS) // 10**9, dt.UTC).date()


def start_of(date: dt.date) -> int:
    """The time of a trial's first files, so that even an immediate write shows, and `ls -l` is the same in each."""
    return (date - dt.date(1970, 1, 1)).days * _DAY_NS


def set_times(top: Path, when_ns: int, like: Path | None = None) -> None:
    """Gives everything in a folder one time, so that a trial and its regrade start alike.

    With `like`, only the paths that are also in that folder get it.
    """
    os.utime(top, ns=(when_ns, when_ns))
    folders = [""]
    for folder in folders:
        with suppress(FileNotFoundError, PermissionError), os.scandir(f"{like or top}/{folder}") as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    os.utime(f"{top}/{folder}{entry.name}", ns=(when_ns, when_ns), follow_symlinks=False)
                if entry.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}{entry.name}/")


def apply_changes(changes: Iterable[FileChange], top: Path) -> None:
    """Makes stored changes in a folder where no command runs. It follows no link, since a store can come from anywhere.

    A file whose content was not kept is left empty. Raises `OSError` or `FixtureError`.
    """
    linked: dict[int, Path] = {}
    for change in sorted(changes, key=lambda change: change.path):
        place = top / SafePath(change.path)
        if os.path.realpath(place.parent) != str(place.parent) or place.parent.is_file():
            continue  # its folder was replaced
        if place.is_dir() and not place.is_symlink():
            if change.kind == "folder":
                continue
            shutil.rmtree(place)
        place.unlink(missing_ok=True)
        if change.kind != "deleted":
            place.parent.mkdir(parents=True, exist_ok=True)
        match change.kind:
            case "folder":
                place.mkdir()
            case "file" if change.inode in linked:
                os.link(linked[change.inode], place, follow_symlinks=False)
            case "file":
                place.write_bytes(change.content)
                place.chmod(change.mode & 0o777)
                if change.inode is not None:
                    linked[change.inode] = place
            case "link":
                place.symlink_to(change.target)
            case "other":
                os.mkfifo(place)
            case "deleted":
                continue
        if change.modified_ns is not None:
            os.utime(place, ns=(change.modified_ns, change.modified_ns), follow_symlinks=False)


def finish_folders(changes: Iterable[FileChange], top: Path) -> None:
    """Gives folders their permissions and times. It comes last, as filling a folder needs one and changes the other."""
    for path, change in sorted({change.path: change for change in changes}.items(), reverse=True):
        place = top / SafePath(path)
        if change.kind == "folder" and change.modified_ns is not None and os.path.realpath(place) == str(place):
            with suppress(FileNotFoundError, NotADirectoryError):
                os.utime(place, ns=(change.modified_ns, change.modified_ns))
                place.chmod(change.mode & 0o777)


def _has_special_attributes(place: Path, mode: int) -> bool:
    with suppress(OSError):
        # A folder inherits the set-group bit from its parent, and would do so again.
        if mode & 0o7000 and mode & 0o7000 & ~(place.parent.stat().st_mode & stat.S_ISGID):
            return True
        if sys.platform == "linux":
            return any(name.startswith("user.") for name in os.listxattr(place, follow_symlinks=False))
    return False


def _is_text(path: str) -> bool:
    return path.encode(errors="replace").decode() == path
