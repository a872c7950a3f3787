"""Defines the store's file format, and opens or migrates the file."""

import fcntl
import sqlite3
from pathlib import Path

from skilltrial.causes import Cause
from skilltrial.errors import InputError, MeasurementError

_APPLICATION_ID = int.from_bytes(b"SkTr")

# Step n takes a store from format n to format n + 1. A released step never changes.
_MIGRATIONS = [
    """
    CREATE TABLE runs (
        position INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        kind TEXT NOT NULL,
        started TEXT NOT NULL,
        plan TEXT NOT NULL,
        verdict TEXT
    );
    CREATE TABLE trials (
        id INTEGER PRIMARY KEY,
        run TEXT NOT NULL REFERENCES runs (id),
        cell INTEGER NOT NULL,
        number INTEGER NOT NULL,
        latest INTEGER NOT NULL,
        outcome TEXT NOT NULL,
        cause TEXT NOT NULL,
        detail TEXT NOT NULL,
        score REAL,
        lift_score REAL,
        checks TEXT NOT NULL,
        turns INTEGER NOT NULL,
        seconds REAL NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cost REAL,
        model_version TEXT NOT NULL,
        should_trigger INTEGER,
        skill_loaded INTEGER,
        loaded_skills TEXT NOT NULL,
        script_skipped INTEGER NOT NULL
    );
    CREATE UNIQUE INDEX one_result_per_trial ON trials (run, cell, number) WHERE latest;
    CREATE INDEX attempts_by_run ON trials (run);
    CREATE TABLE records (trial INTEGER PRIMARY KEY REFERENCES trials, compressed_json BLOB NOT NULL);
    CREATE TABLE contents (hash TEXT PRIMARY KEY, content BLOB NOT NULL);
    CREATE TABLE snapshot_files (
        snapshot TEXT NOT NULL,
        path BLOB NOT NULL,
        executable INTEGER NOT NULL,
        hash TEXT NOT NULL REFERENCES contents,
        PRIMARY KEY (snapshot, path)
    ) WITHOUT ROWID;
    CREATE TABLE watched (id INTEGER PRIMARY KEY, axes TEXT NOT NULL UNIQUE, reference_from INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE nights (
        cell INTEGER NOT NULL REFERENCES watched,
        night INTEGER NOT NULL REFERENCES runs,
        passed INTEGER NOT NULL,
        measured INTEGER NOT NULL,
        cells INTEGER NOT NULL,
        covered INTEGER NOT NULL,
        skill_digest TEXT NOT NULL,
        suite_digest TEXT NOT NULL,
        model_version TEXT NOT NULL,
        PRIMARY KEY (cell, night)
    ) WITHOUT ROWID;
    CREATE TABLE troubles (
        subject TEXT NOT NULL,
        case_name TEXT NOT NULL,
        cause TEXT NOT NULL,
        since TEXT NOT NULL,
        PRIMARY KEY (subject, case_name, cause)
    ) WITHOUT ROWID;
    CREATE TABLE alerts (key TEXT PRIMARY KEY)
    """,
    """
    UPDATE runs SET plan = json_remove(json_set(plan, '$.settings', json_extract(plan, '$.project')), '$.project');
    ALTER TABLE trials ADD COLUMN sandbox TEXT NOT NULL DEFAULT '';
    ALTER TABLE trials ADD COLUMN host_version TEXT NOT NULL DEFAULT '';
    ALTER TABLE trials ADD COLUMN shared_tokens INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE trials ADD COLUMN shared_cost REAL NOT NULL DEFAULT 0;
    ALTER TABLE trials ADD COLUMN reusable INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE trials ADD COLUMN follows INTEGER;
    ALTER TABLE trials ADD COLUMN reuses INTEGER;
    ALTER TABLE trials ADD COLUMN sent_tokens INTEGER;
    ALTER TABLE trials ADD COLUMN cached_tokens INTEGER;
    ALTER TABLE trials ADD COLUMN agent_and_judge_usage TEXT;
    ALTER TABLE nights ADD COLUMN sandbox TEXT NOT NULL DEFAULT '';
    ALTER TABLE nights ADD COLUMN host_version TEXT NOT NULL DEFAULT '';
    ALTER TABLE nights ADD COLUMN stopped_early INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE nights ADD COLUMN first_passed INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE nights ADD COLUMN first_measured INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE trial_files (
        trial INTEGER NOT NULL REFERENCES trials,
        place INTEGER NOT NULL,
        hash TEXT NOT NULL REFERENCES contents,
        PRIMARY KEY (trial, place)
    ) WITHOUT ROWID;
    CREATE TABLE trial_texts (
        trial INTEGER NOT NULL REFERENCES trials,
        step INTEGER NOT NULL,
        hash TEXT NOT NULL REFERENCES contents,
        PRIMARY KEY (trial, step)
    ) WITHOUT ROWID;
    CREATE TABLE snapshot_parts (
        whole TEXT NOT NULL,
        name BLOB NOT NULL,
        part TEXT NOT NULL,
        PRIMARY KEY (whole, name)
    ) WITHOUT ROWID;
    CREATE TABLE judgements (
        question TEXT NOT NULL,
        trial INTEGER NOT NULL REFERENCES trials,
        PRIMARY KEY (question, trial)
    ) WITHOUT ROWID
    """,
]

FORMAT_VERSION = len(_MIGRATIONS)


def connect(path: Path) -> sqlite3.Connection:
    """Opens a store's database, creating or migrating its tables as needed."""
    try:
        # A flow's tasks use one connection one after another, each on its own thread.
        connection = sqlite3.connect(path, timeout=60, isolation_level="IMMEDIATE", check_same_thread=False)
        # A commit then survives the death of the process without waiting for the disk.
        connection.execute("PRAGMA synchronous = NORMAL")
        if _format_of(connection, path) < FORMAT_VERSION:
            _migrate(connection, path)
        # What is pruned must not stay readable in the file.
        connection.execute("PRAGMA secure_delete = ON")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise unwritable(path.parent, error) from error
        raise InputError(f"{path}: cannot be opened as a store: {error}. Choose another with --store.") from error
    return connection


def unwritable(folder: Path, reason: object) -> MeasurementError:
    """Makes the error for a store that cannot be written."""
    return MeasurementError(
        Cause.STORE, f"{folder}: cannot be written ({reason}). Free some space, as `skilltrial prune` does."
    )


def _format_of(connection: sqlite3.Connection, path: Path) -> int:
    version, application, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if tables and application != _APPLICATION_ID:
        raise InputError(f"{path}: is another program's database. Choose another folder with --store.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: has store format {version}, and this skilltrial reads up to {FORMAT_VERSION}. "
            "Upgrade skilltrial, or choose another folder with --store."
        )
    return version


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    # SQLite does not wait for a busy database when it changes journal mode, so first openers queue on a lock.
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Pruning then shrinks the file as it goes. VACUUM would need room for a second copy.
        connection.execute("PRAGMA auto_vacuum = FULL")
        connection.execute("PRAGMA journal_mode = WAL")
        for version in range(_format_of(connection, path), FORMAT_VERSION):
            connection.executescript(
                f"BEGIN IMMEDIATE; {_MIGRATIONS[version]}; PRAGMA user_version = {version + 1};"
                f"PRAGMA application_id = {_APPLICATION_ID}; COMMIT"
            )
