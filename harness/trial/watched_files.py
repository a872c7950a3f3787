"""Names the files of a trial whose use is recorded."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from ...fixtures.tree import Tree, under
from ..checks.check import MAX_READ_BYTES
from ..instructions import is_script
from ..skills.snapshot import Snapshot
from .workspace import TrialWorkspace

_CLUTTER = {".git", "node_modules", "site-packages"}


def shipped_files(snapshot: Snapshot) -> Tree:
    """The files under test, named as in `Record.files_used`."""
    files = under("skill", snapshot.skill) | under("tools", snapshot.tools) | under("plugin", snapshot.plugin)
    for name, tree in snapshot.siblings.items() if snapshot.plugin else ():
        files |= under(f"plugin/skills/{name}", tree)
    return files


class WatchedFiles:
    """Turns a path in the sandbox into a `FileEvent.file`. It is made just before the agent starts."""

    def __init__(self, snapshot: Snapshot, workspace: TrialWorkspace, *, as_shipped: bool) -> None:
        """`as_shipped` says that nothing was added to the installed skills or changed in them."""
        self.sandbox, self.shipped = workspace.sandbox, shipped_files(snapshot)
        self._snapshot, self._workspace, self._as_shipped = snapshot, workspace, as_shipped
        self._folders = dict(self._installed_folders())
        self._prepared = {} if as_shipped else dict(self._scripts_as_prepared())
        # Node looks in every node_modules above a script, also for a package that it then finds elsewhere.
        self.left_out = {name for name in snapshot.left_out if not re.search(r"^evals/|/node_modules$", name)}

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
        """Names the left-out file or folder that would hold a path."""
        name = self._installed_name(os.path.normpath(path)) if self.left_out else None
        while name and name not in self.left_out:
            name = name.rpartition("/")[0]
        return name or None

    def is_absent(self, name: str) -> bool:
        """Whether neither the case nor the trial has made a left-out file. One that a script makes is not needed."""
        folders = ((folder, f"{prefix}/") for folder, prefix in self._folders.items())
        places = (folder + name.removeprefix(prefix) for folder, prefix in folders if name.startswith(prefix))
        return not any(os.path.lexists(self.sandbox.outside(place)) for place in places)

    def name_of_typed(self, path: str, folder: str = "") -> str | None:
        """Names the file at a path that may be relative, or lead through links."""
        with suppress(OSError, ValueError):
            return self.name_of(self.sandbox.resolve(os.path.join(folder, path)))
        return None

    def _installed_name(self, path: str) -> str | None:
        inside = ((prefix, path.removeprefix(folder)) for folder, prefix in self._folders.items())
        return next((f"{prefix}/{rest}" for prefix, rest in inside if rest != path), None)

    def _original_of(self, path: str, otherwise: str | None) -> str | None:
        """Names the script of which a file is an unchanged copy. Running it is running that."""
        names = self._scripts_named.get(os.path.basename(path), [])
        # Every module that Python imports comes by here, so other names are tried only where the agent writes.
        writable = (f"{self.sandbox.project}/", f"{self.sandbox.tmp}/", "/tmp/")
        if path.startswith(writable) and _CLUTTER.isdisjoint(path.split("/")) and (suffix := os.path.splitext(path)[1]):
            names = names + [name for same in self._scripts_named.values() for name in same if name.endswith(suffix)]
        for name in names:
            if self._holds(path, self.shipped[name].content):
                return name
        return otherwise

    @cached_property
    def _scripts_named(self) -> dict[str, list[str]]:
        scripts: dict[str, list[str]] = {}
        for name, file in self.shipped.items():
            if file.content and is_script(name, file):
                scripts.setdefault(os.path.basename(name), []).append(name)
        return scripts

    def _holds(self, path: str, content: bytes) -> bool | None:
        with suppress(OSError):
            return self.sandbox.read(path, len(content) + 1) == content
        return None

    def _installed_folders(self) -> Iterator[tuple[str, str]]:
        snapshot = self._snapshot
        for folder in self._workspace.installed:
            if not snapshot.plugin:
                yield f"{folder}/", "skill" if folder.name == snapshot.name else f"siblings/{folder.name}"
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
            for name, file in self.shipped.items():
                if name.startswith(f"{prefix}/") and is_script(name, file):
                    path = folder + name.removeprefix(f"{prefix}/")
                    with suppress(OSError):
                        yield path, self.sandbox.read(path, MAX_READ_BYTES)
