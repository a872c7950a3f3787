"""Checks on the files that the agent left behind."""

import hashlib
from fnmatch import fnmatchcase
from itertools import islice
from typing import Self

from pydantic import PrivateAttr
from skilltrial.causes import Cause
from skilltrial.errors import FixtureError

from ...fixtures.fixture import Fixture
from ...fixtures.fixture_spec import MAX_BYTES
from ...fixtures.spec import RelativePath
from ...fixtures.tree import part_at
from .check import Evidence, Observation, UpToReply


class FileExists(UpToReply):
    key = "file_exists"
    cause = Cause.MISSING_FILE
    file_exists: RelativePath
    """A regular file in the project. `*` stands for any part of a name, and `**` for any folders."""

    async def observe(self, evidence: Evidence) -> Observation:
        reply, pattern = evidence.trace.user_reply(self.before_reply), self.file_exists
        paths = reply.created if reply else evidence.workspace.files()
        named = (path for path in paths if path == pattern or _fits(path.split("/"), pattern.split("/")))
        found = list(islice(named if reply else filter(evidence.workspace.is_file, named), 20))
        return Observation(bool(found), str(pattern), "\n".join(found or paths) or "no files")


class Unchanged(UpToReply):
    key = "unchanged"
    cause = Cause.CHANGED_INPUT
    unchanged: RelativePath
    """A file or folder from `files`, which must still hold the same bytes."""

    _digests: dict[str, bytes] = PrivateAttr({})

    async def bind(self, fixture: Fixture) -> Self:
        if not (originals := part_at(self.unchanged, fixture.files)):
            raise FixtureError(f"'unchanged' names {self.unchanged}, which is not among the case's files")
        check = self.model_copy()
        check._digests = {path: hashlib.sha256(file.content).digest() for path, file in originals.items()}
        return check

    async def observe(self, evidence: Evidence) -> Observation:
        workspace = evidence.workspace
        if reply := evidence.trace.user_reply(self.before_reply):
            changed = [path for path in reply.changed if path in self._digests]
        else:
            changed = [
                path
                for path, digest in self._digests.items()
                if not workspace.is_file(path) or hashlib.sha256(workspace.read(path, MAX_BYTES)).digest() != digest
            ]
        return Observation(not changed, "unchanged", f"changed: {', '.join(changed)}" if changed else "unchanged")


def _fits(names: list[str], pattern: list[str]) -> bool:
    reached = {0}
    for part in pattern:
        if part == "**":
            reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and fnmatchcase(names[at], part)}
    return len(names) in reached
