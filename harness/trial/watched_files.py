"""Names the files of a trial whose use is recorded."""

import os
from collections.abc import Iterator
from contextlib import suppress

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

    def name_of(self, path: str) -> str | None:
        for folder, prefix in self._folders.items():
            if path.startswith(folder):
                name = f"{prefix}/{path.removeprefix(folder)}"
                return f"created/{name}" if self._is_agents_work(name, path) else name
        if (inside := path.removeprefix(f"{self.sandbox.project}/")) != path:
            if self._workspace.is_input(inside):
                return f"project/{inside}"
            return f"created/{inside}" if _CLUTTER.isdisjoint(inside.split("/")) else None
        # A gate keeps each side's copy of a tool folder under that folder's whole path.
        tails = (path[at + 1 :] for at, letter in enumerate(path) if letter == "/") if self._snapshot.tools else ()
        return next((f"tools/{tail}" for tail in tails if tail in self._snapshot.tools), None)

    def name_of_typed(self, path: str, folder: str = "") -> str | None:
        """Names the file at a path that may be relative, or lead through links."""
        with suppress(ValueError):
            return self.name_of(os.path.realpath(os.path.join(folder or self.sandbox.project, path)))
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
        before = self._prepared.get(path, file.content)
        with suppress(OSError):
            return is_script(name, file) and self.sandbox.read(path, len(before) + 1) != before
        return False

    def _scripts_as_prepared(self) -> Iterator[tuple[str, bytes]]:
        """Reads the installed scripts, which the case's `setup` or `skill_files` may have changed."""
        for folder, prefix in self._folders.items():
            for name, file in self.shipped.items():
                if name.startswith(f"{prefix}/") and is_script(name, file):
                    path = folder + name.removeprefix(f"{prefix}/")
                    with suppress(OSError):
                        yield path, self.sandbox.read(path, MAX_READ_BYTES)
