"""Removes from a store what old runs no longer need, and leaves no copy of it in the file."""

import sqlite3
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from skilltrial.errors import InputError
from skilltrial.version import VERSION

from ..run import Run
from .contents import drop_unused
from .counts import count_by_cell, error_causes
from .nightly import last_night
from .store import Store


@dataclass
class Pruned:
    traces: int = 0
    resumable: list[str] = field(default_factory=list)
    """The old runs whose skills and suites were kept for a resume."""


def prune(store: Store, before: datetime) -> Pruned:
    """Drops the reports, traces, files, details and skills of the runs that started earlier.

    Reports go first, and then traces a run at a time, so that it works on a full disk.
    """
    database, pruned = store.connection, Pruned()
    changes = database.total_changes
    old = [name for (name,) in database.execute("SELECT id FROM runs WHERE started < ?", (before.isoformat(),))]
    for run_id in old:
        store.report_path(run_id).unlink(missing_ok=True)
    finished = set(old)
    for run_id in _holding_something(store, old):
        finished.remove(run_id)
        # A run that is under way still needs everything.
        with suppress(InputError), store.claim(run_id, run_id):
            run = store.run(run_id)
            pruned.traces += _drop_traces(store, run)
            _drop_details(store, run)
            if _can_resume(store, run):
                pruned.resumable.append(run_id)
            else:
                finished.add(run_id)
    _drop_snapshots(store, finished)
    if database.total_changes > changes and not store.is_in_use():
        # Deleted rows are overwritten, but SQLite may have left copies when it moved them. This needs free space.
        with suppress(sqlite3.OperationalError):
            database.execute("VACUUM")
    _checkpoint(store)
    return pruned


def _holding_something(store: Store, runs: list[str]) -> list[str]:
    """Passes over the runs that are pruned already, of which a year of nights has many."""
    holds = """
        SELECT 1 FROM trials LEFT JOIN records ON trial = id WHERE run = ?1 AND (trial NOT NULL OR detail != '')
        UNION ALL
        SELECT 1 FROM runs, json_each(plan, '$.versions') AS used
        WHERE runs.id = ?1 AND EXISTS (SELECT 1 FROM snapshot_files WHERE snapshot = used.key) LIMIT 1
        """
    return [run_id for run_id in runs if store.connection.execute(holds, (run_id,)).fetchall()]


def _drop_traces(store: Store, run: Run) -> int:
    with store.writing() as database:
        of_run = "WHERE trial IN (SELECT id FROM trials WHERE run = ?)"
        for table in "trial_files", "trial_texts", "judgements":
            database.execute(f"DELETE FROM {table} {of_run}", (run.id,))
        dropped = database.execute(f"DELETE FROM records {of_run}", (run.id,)).rowcount
    if dropped:
        _checkpoint(store)
    return dropped


def _drop_details(store: Store, run: Run) -> None:
    """Clears each trial's explanation, which quotes its output, also where the verdict repeats it."""
    rows = store.connection.execute("SELECT DISTINCT detail FROM trials WHERE run = ? AND detail != ''", (run.id,))
    if not (details := sorted((detail for (detail,) in rows), key=len, reverse=True)):
        return
    for finding in run.verdict.findings if run.verdict else ():
        for detail in details:
            finding.text = finding.text.replace(f": {detail}", ".").replace(f"\n{detail}", "")
    if run.verdict and run.verdict.mutation:
        for mutant in run.verdict.mutation.where(reason="error").mutants:
            mutant.detail = ""
    with store.writing() as database:
        database.execute("UPDATE trials SET detail = '' WHERE run = ? AND detail != ''", (run.id,))
        database.execute(
            "UPDATE runs SET verdict = ? WHERE id = ?", (run.verdict and run.verdict.model_dump_json(), run.id)
        )


def _can_resume(store: Store, run: Run) -> bool:
    """Whether `--resume` would still have trials to do, now that the traces are gone."""
    plan, counts = run.plan, count_by_cell(store, run.id).values()
    if plan.product_version != VERSION or plan.regraded:
        return False
    if plan.kind in ("gate", "mutate") and any(count.measured for count in counts):
        return False
    if not run.verdict or run.verdict.interrupted or any(cause.resume_helps for cause in error_causes(store, run)):
        return True
    # What a capped night leaves out is taken up by the next.
    if plan.kind == "nightly" and (last := last_night(store)) and last.id != run.id:
        return False
    return sum(count.ended for count in counts) < plan.trial_count


def _drop_snapshots(store: Store, finished: set[str]) -> None:
    with store.writing() as database:
        database.execute("BEGIN IMMEDIATE")  # or a run could start between the look and the deletion
        used = database.execute("SELECT runs.id, used.key FROM runs, json_each(plan, '$.versions') AS used")
        drop_unused(database, {digest for run_id, digest in used if run_id not in finished})


def _checkpoint(store: Store) -> None:
    """Empties the write-ahead log, which holds the pages as they were."""
    with store.writing() as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
