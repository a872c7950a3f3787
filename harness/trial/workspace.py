"""Writes into a trial's sandbox, and reads what the agent left there without trusting it."""

import asyncio
import datetime as dt
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.sandbox import Sandbox
from ...fixtures.oracles import THREAD_ABOVE_BYTES
from ...fixtures.tree import File, Tree
from ..checks.check import MAX_READ_BYTES, MissingEvidence, ShellResult, Workspace
from ..skills.snapshot import as_shared
from .outputs import start_of

MAX_OUTPUT_BYTES = 16 * 1024**2
COMMAND_SECONDS = 120.0
MANY_FILES = 50
SHARED_ABOVE_FILES = 30
"""Fewer are copied about as fast as they are mounted."""

_CLUTTER = {".git", "__pycache__", "node_modules", ".venv"}


class TrialWorkspace(Workspace):
    """The `Workspace` that checks read, with the means to fill it."""

    def __init__(self, sandbox: Sandbox, *, may_share: bool = False) -> None:
        self.sandbox, self._may_share = sandbox, may_share
        self._project = sandbox.outside()
        self.installed: list[str] = []
        """Folders that hold skills, and so are no part of the project's files."""
        self._inputs: dict[str, tuple[int, int] | None] = {}

    def note_inputs(self, paths: Iterable[str]) -> None:
        """Records the project's files as the agent starts, so that its work can be told from them."""
        self._inputs = {path: self._stamp(path) for path in paths}

    def is_input(self, path: str) -> bool:
        return path in self._inputs

    async def write(self, folder: Path, tree: Tree) -> None:
        def write_all() -> None:
            for path, file in tree.items():
                self.sandbox.write(f"{folder}/{path}", file.content, file.executable)

        try:
            if len(tree) > MANY_FILES or sum(len(file.content) for file in tree.values()) > THREAD_ABOVE_BYTES:
                await asyncio.to_thread(write_all)
            else:
                write_all()
        except OSError as error:
            raise MeasurementError(
                Cause.FIXTURE_FAILED, f"Could not write {error.filename}: {error.strerror}."
            ) from error

    async def install(self, folder: Path, parts: dict[str, Tree], date: dt.date) -> None:
        """Puts trees, by their paths from `folder`, into the fresh workspace. Trials share them if they are large."""

        def joined(start: str) -> Tree:
            return {f"{start}{part}{path}": file for part in sorted(parts) for path, file in parts[part].items()}

        if self._may_share and sum(map(len, parts.values())) > SHARED_ABOVE_FILES:
            start = f"{folder.relative_to(self.sandbox.project.parent)}/"
            # By content, since the trigger cases of all the skills in a folder install the same files.
            key = start, frozenset((part, as_shared(tree).digest) for part, tree in parts.items())
            if await self.sandbox.share(key, partial(joined, start), start_of(date)):
                self._project = self.sandbox.outside()
                return
        await self.write(folder, joined(""))

    async def shell(self, command: str) -> ShellResult:
        argv = ["bash", "-o", "pipefail", "-c", command]
        done = await self.sandbox.run(argv, timeout=COMMAND_SECONDS, max_output=MAX_OUTPUT_BYTES)
        if done.timed_out:
            failure = f"ran for more than {COMMAND_SECONDS:.0f} s"
        elif done.exceeded:
            failure = f"went over the sandbox's limit on {done.exceeded}"
        elif done.truncated:
            failure = f"printed more than {MAX_OUTPUT_BYTES >> 20} MiB"
        else:
            failure = f"exited with {done.exit_code}" if done.exit_code else ""
        return ShellResult(done.output, done.errors, failure)

    def read(self, path: str, limit: int = MAX_READ_BYTES) -> bytes:
        try:
            content = self.sandbox.read(path, limit + 1)
        except OSError as error:
            raise MissingEvidence(Cause.MISSING_FILE, f"{path}: {error.strerror}") from None
        if not self.sandbox.outside(path).is_relative_to(self._project):
            raise MissingEvidence(Cause.MISSING_FILE, f"{path}: links to a file outside the project")
        if len(content) > limit > 0:
            raise MissingEvidence(
                Cause.WRONG_VALUE, f"{path}: larger than {limit >> 20} MiB, the most that a check reads"
            )
        return content

    def is_file(self, path: str) -> bool:
        with suppress(MissingEvidence):
            self.read(path, limit=0)
            return True
        return False

    def files(self) -> list[str]:
        project = f"{self.sandbox.project}/"
        try:
            return self.sandbox.files(without={f"{folder}/".removeprefix(project) for folder in self.installed})
        except OSError as error:
            raise MissingEvidence(Cause.MISSING_FILE, f"the project cannot be listed: {error.strerror}") from None

    def created(self) -> list[str]:
        return [path for path in self.files() if path not in self._inputs and _CLUTTER.isdisjoint(path.split("/"))]

    def edited(self) -> list[str]:
        inputs = ((path, stamp) for path, stamp in self._inputs.items() if _CLUTTER.isdisjoint(path.split("/")))
        return [path for path, stamp in inputs if self._stamp(path) not in (stamp, None)]

    def removed(self) -> list[str]:
        return [path for path in self._inputs if self._stamp(path) is None]

    def contents(self, paths: list[str]) -> Tree:
        tree: Tree = {}
        size = 0
        for path in paths:
            with suppress(MissingEvidence):
                tree[path] = File(self.read(path))
                size += len(tree[path].content)
            if size > MAX_READ_BYTES:
                raise MissingEvidence(Cause.WRONG_VALUE, f"the project is larger than {MAX_READ_BYTES >> 20} MiB")
        return tree

    def _stamp(self, path: str) -> tuple[int, int] | None:
        with suppress(OSError):
            status = os.lstat(f"{self._project}/{path}")
            return status.st_size, status.st_mtime_ns
        return None
