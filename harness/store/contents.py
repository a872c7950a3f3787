"""Stores each file, and each folder of a snapshot, once however many trials and snapshots hold it."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable
from weakref import WeakValueDictionary

from ...fixtures.tree import File, Tree
from ..skills.snapshot import SharedTree, Snapshot, digest_of_group


def add_content(database: sqlite3.Connection, content: bytes) -> str:
    """Stores a file's content unless it is there already, and returns its hash."""
    content_hash = hashlib.sha256(content).hexdigest()
    database.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", (content_hash, content))
    return content_hash


def add_snapshot(database: sqlite3.Connection, snapshot: Snapshot) -> None:
    """Stores a snapshot's own files, with links to its parts and to its group of skills."""
    if not _add_files(database, snapshot.digest, snapshot.own_files):
        return
    _add_parts(database, snapshot.digest, snapshot.parts)
    if group := snapshot.group:
        group_digest = digest_of_group(group)
        if not database.execute("SELECT 1 FROM snapshot_parts WHERE whole = ?", (group_digest,)).fetchone():
            _add_parts(database, group_digest, group)
        _link(database, snapshot.digest, "group", group_digest)


def _add_parts(database: sqlite3.Connection, whole: str, parts: dict[str, SharedTree]) -> None:
    for name, part in parts.items():
        _add_files(database, part.digest, part)
        _link(database, whole, name, part.digest)


def _link(database: sqlite3.Connection, whole: str, name: str, part: str) -> None:
    database.execute("INSERT INTO snapshot_parts VALUES (?, ?, ?)", (whole, os.fsencode(name), part))


def _add_files(database: sqlite3.Connection, digest: str, files: Tree) -> bool:
    """Stores files under a digest, and says whether it was new."""
    if database.execute("SELECT 1 FROM snapshot_files WHERE snapshot = ?", (digest,)).fetchone():
        return False
    for path, file in files.items():
        database.execute(
            "INSERT OR IGNORE INTO snapshot_files VALUES (?, ?, ?, ?)",
            (digest, os.fsencode(path), file.executable, add_content(database, file.content)),
        )
    return True


class StoredSnapshots:
    """Reads snapshots, which share in memory the parts that they share in the store."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._in_memory = WeakValueDictionary[str, SharedTree]()

    def read(self, digest: str, origin: str) -> Snapshot | None:
        """Returns None for one that was pruned."""
        if not (own_files := self._files(digest)):
            return None
        if not (links := self._links(digest)):  # format 1 kept every file with the snapshot
            return Snapshot.from_flattened(own_files, origin)
        group = self._links(links.pop("group")) if "group" in links else {}
        return Snapshot.from_parts(own_files, self._parts(links), self._parts(group), origin)

    def _links(self, whole: str) -> dict[str, str]:
        rows = self._database.execute("SELECT name, part FROM snapshot_parts WHERE whole = ?", (whole,))
        return {os.fsdecode(name): part for name, part in rows}

    def _parts(self, links: dict[str, str]) -> dict[str, Tree]:
        return {name: self._part(digest) for name, digest in links.items()}

    def _part(self, digest: str) -> SharedTree:
        return self._in_memory.get(digest) or self._in_memory.setdefault(digest, SharedTree(self._files(digest)))

    def _files(self, digest: str) -> Tree:
        rows = self._database.execute(
            "SELECT path, content, executable FROM snapshot_files JOIN contents USING (hash) WHERE snapshot = ?",
            (digest,),
        )
        return {os.fsdecode(path): File(content, bool(executable)) for path, content, executable in rows}


def drop_unused(database: sqlite3.Connection, snapshots: Iterable[str]) -> None:
    """Deletes all other snapshots, and every part and content that neither these nor a trial holds."""
    reach = """
        WITH RECURSIVE needed (digest) AS (
            SELECT value FROM json_each(?) UNION SELECT part FROM snapshot_parts JOIN needed ON whole = digest
        ) SELECT digest FROM needed
        """
    needed = set(database.execute(reach, (json.dumps(list(snapshots)),)))
    for table, column in ("snapshot_files", "snapshot"), ("snapshot_parts", "whole"):
        stored = database.execute(f"SELECT DISTINCT {column} FROM {table}")
        database.executemany(f"DELETE FROM {table} WHERE {column} = ?", set(stored) - needed)
    in_use = " UNION ".join(f"SELECT hash FROM {table}" for table in ("snapshot_files", "trial_files", "trial_texts"))
    database.execute(f"DELETE FROM contents WHERE hash NOT IN ({in_use})")
