"""Names the files of a trial whose use is recorded."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from posixpath import basename, dirname, splitext

from ..checks.check import MAX_READ_BYTES
from ..instructions import is_script
from ..skills.snapshot import Snapshot
from .workspace import TrialWorkspace

_CLUTTER = {".git", "node_modules", "site-packages"}
_SCRAPS = re.compile(r"(?:\.(?:log(?:\.\d+)?|bak|orig|rej|sw[op]|tmp|pid)|~|/Thumbs\.db|/nohup\.out)$")
_TAKES_EVERY_FILE = re.compile(
    rb"copytree|make_archive|cpSync|\bcp +-|\b(?:rsync|tar|zip|zipfile|tarfile)\b|[/'\"]\*[\s;'\"]"
)
_SQLITE = b"SQLite format 3\0"


class WatchedFiles:
    """Turns a path in the sandbox into a `FileEvent.file`. It is made just before the agent starts."""

    def __init__(self, snapshot: Snapshot, workspace: TrialWorkspace, *, as_shipped: bool) -> None:
        """`as_shipped` says that nothing was added to the installed skills or changed in them."""
        self.sandbox, self.shipped = workspace.sandbox, snapshot.shipped
        self._snapshot, self._workspace, self._as_shipped = snapshot, workspace, as_shipped
        self._folders = dict(self._installed_folders())
        self._prepared = {} if as_shipped else dict(self._scripts_as_prepared())
        # uv and others look for a virtual environment in passing, so only a command's output shows one to be needed.
        self.left_out = {name for name in snapshot.left_out if not re.search(r"^evals/|/pyvenv\.cfg$", name)}
        self._left_out_by_folder: dict[str, list[str]] = {}
        for name in sorted(self.left_out):
            if not basename(name).startswith(".") and basename(name) not in _CLUTTER:
                self._left_out_by_folder.setdefault(dirname(name), []).append(name)

    def name_of(self, path: str) -> str | None:
        if name := self._installed_name(path):
            return self._original_of(path, f"created/{name}") if self._is_agents_work(name, path) else name
        if (inside := path.removeprefix(f"{self.sandbox.project}/")) != path:
            if self._workspace.is_input(inside):
                return f"project/{inside}"
            return self._original_of(path, f"created/{inside}") if _CLUTTER.isdisjoint(inside.split("/")) else None
        # A gate keeps each side's copy of a tool folder under that folder's whole path.
        tails = (path[at + 1 :] for at, letter in enumerate(path) if letter == "/") if self._snapshot.tools else ()
        return next((f"tools/{tail}" for tail in tails if tail in self._snapshot.tools), None) or self._original_of(
            path, None
        )

    def left_out_at(self, path: str) -> str | None:
        """Names the left-out file or folder that would hold a path, or the folder there if all in it was left out."""
        name = self._installed_name(os.path.normpath(path)) if self.left_out else None
        if name in self._emptied_folders:
            return name
        while name and name not in self.left_out:
            name = dirname(name)
        # Node looks in every node_modules above a script, also for a package that it then finds elsewhere.
        return name if name and (basename(name) != "node_modules" or "/node_modules/.bin/" in path) else None

    def left_out_in(self, folder: str, script: str) -> str | None:
        """Names a left-out file that a script may have wanted when it listed a folder.

        Python lists the folders that it imports from, so among scripts the file's suffix must be in the script too.
        The same goes for a log or a backup, and where the script picks the folder's other files by their suffix.
        """
        name = (self._installed_name(f"{os.path.normpath(folder)}/") or "").rstrip("/")
        if name in self._emptied_folders or name not in self._left_out_by_folder:
            return None
        source = self.shipped[script].content if script in self.shipped else b""
        has_code = any(dirname(other) == name for names in self._scripts_by_size.values() for other in names)
        picks = any(_names_suffix(source, other) for other in self.shipped if dirname(other) == name)
        takes_any = "/" in name and not has_code and (not picks or _TAKES_EVERY_FILE.search(source))
        for file in self._left_out_by_folder[name]:
            if _names_suffix(source, file) or (takes_any and not _SCRAPS.search(file)):
                return file
        return None

    def is_absent(self, name: str) -> bool:
        """Whether neither the case nor the trial has made a left-out file. One that a script makes is not needed.

        An empty file or a database does not count, as merely opening it makes it.
        """
        folders = ((folder, f"{prefix}/") for folder, prefix in self._folders.items())
        places = (folder + name.removeprefix(prefix) for folder, prefix in folders if name.startswith(prefix))
        return not any(self._was_made(place) for place in places)

    def name_of_typed(self, path: str, folder: str = "") -> str | None:
        """Names the file at a path that may be relative, or lead through links."""
        with suppress(OSError, ValueError):
            return self.name_of(self.sandbox.resolve(os.path.join(folder, path)))
        return None

    def _was_made(self, path: str) -> bool:
        with suppress(OSError):
            return self.sandbox.read(path, len(_SQLITE)) not in (b"", _SQLITE)
        return os.path.lexists(self.sandbox.outside(path))

    @cached_property
    def _emptied_folders(self) -> set[str]:
        """The folders that hold only left-out files."""

        def above(names: Iterable[str]) -> set[str]:
            return {name[:at] for name in names for at, letter in enumerate(name) if letter == "/"}

        wanted = above(name for names in self._left_out_by_folder.values() for name in names)
        return {name for name in wanted - above(self.shipped) if not name.startswith("siblings")} if wanted else set()

    def _installed_name(self, path: str) -> str | None:
        end = len(path)
        while (end := path.rfind("/", 0, end)) > 0:
            if prefix := self._folders.get(path[: end + 1]):
                return f"{prefix}/{path[end + 1 :]}"
        return None

    def _original_of(self, path: str, otherwise: str | None) -> str | None:
        """Names the script of which a file is an unchanged copy. Running it is running that."""
        if not _CLUTTER.isdisjoint(path.split("/")):  # every module that Python imports comes by here
            return otherwise
        try:
            alike = self._scripts_by_size.get(os.lstat(self.sandbox.outside(path)).st_size, [])
        except OSError:
            return otherwise
        for name in sorted(alike, key=lambda name: basename(name) != basename(path)):
            if self._holds(path, self.shipped[name].content):
                return name
        return otherwise

    @cached_property
    def _scripts_by_size(self) -> dict[int, list[str]]:
        scripts: dict[int, list[str]] = {}
        for name, file in self._snapshot.shipped_scripts.items():
            if file.content:
                scripts.setdefault(len(file.content), []).append(name)
        return scripts

    def _holds(self, path: str, content: bytes) -> bool | None:
        with suppress(OSError):
            return self.sandbox.read(path, len(content) + 1) == content
        return None

    def _installed_folders(self) -> Iterator[tuple[str, str]]:
        snapshot = self._snapshot
        for folder in self._workspace.installed:
            if not snapshot.plugin:
                name = folder.rpartition("/")[2]
                yield f"{folder}/", "skill" if name == snapshot.name else f"siblings/{name}"
                continue
            if snapshot.skill:
                yield f"{folder}/skills/{snapshot.name}/", "skill"
            yield f"{folder}/", "plugin"

    def _is_agents_work(self, name: str, path: str) -> bool:
        """Whether the agent added this file to a skill, or rewrote this script."""
        if name.startswith("siblings/"):
            return False
        if (file := self.shipped.get(name)) is None:
            return self._as_shipped
        return is_script(name, file) and self._holds(path, self._prepared.get(path, file.content)) is False

    def _scripts_as_prepared(self) -> Iterator[tuple[str, bytes]]:
        """Reads the installed scripts, which the case's `setup` or `skill_files` may have changed."""
        for folder, prefix in self._folders.items():
            for name in () if prefix.startswith("siblings/") else self._snapshot.shipped_scripts:
                if name.startswith(f"{prefix}/"):
                    path = folder + name.removeprefix(f"{prefix}/")
                    with suppress(OSError):
                        yield path, self.sandbox.read(path, MAX_READ_BYTES)


def _names_suffix(source: bytes, file: str) -> bool:
    suffix = os.fsencode(splitext(file)[1])
    return bool(suffix) and any(start + suffix in source for start in (b"*", b'"', b"'"))
