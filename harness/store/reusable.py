"""Finds the stored trials that a later gate can use again."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from ..record import Cell
from ..run import Run
from .store import Store


class ReusableTrial(NamedTuple):
    id: int
    passed: bool
    versions: tuple[str, str, str]
    """The model's version, the kind of sandbox and the host's version."""


def runs_since(store: Store, since: datetime, before: Run, snapshots: Iterable[str]) -> Iterator[Run]:
    """Yields the runs in that time that had any of these snapshots, newest first."""
    rows = store.connection.execute(
        """
        SELECT runs.id, used.key FROM runs, json_each(plan, '$.versions') AS used
        WHERE started >= ? AND started < ? ORDER BY position DESC
        """,
        (since.isoformat(), before.started.isoformat()),
    ).fetchall()
    wanted = set(snapshots)
    return map(store.run, dict.fromkeys(run_id for run_id, digest in rows if digest in wanted))


def reusable_trials(store: Store, run: Run, cell: Cell) -> list[ReusableTrial]:
    rows = store.connection.execute(
        """
        SELECT id, outcome = 'pass', model_version, sandbox, host_version FROM trials
        WHERE run = ? AND cell = ? AND latest AND reusable ORDER BY number
        """,
        (run.id, cell.index),
    )
    return [ReusableTrial(trial_id, bool(passed), tuple(versions)) for trial_id, passed, *versions in rows]


def trials_reused_by(store: Store, run: Run) -> set[int]:
    """Returns the earlier trials whose replies were offered to a run's measured ones, directly or by a new side."""
    rows = store.connection.execute(
        """
        WITH measured AS (SELECT id, follows FROM trials WHERE run = ?1 AND latest AND outcome != 'error')
        SELECT reuses FROM trials WHERE run = ?1 AND reuses NOT NULL
        AND id IN (SELECT id FROM measured UNION SELECT follows FROM measured)
        """,
        (run.id,),
    )
    return {trial_id for (trial_id,) in rows}
