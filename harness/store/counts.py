"""The counts that verdicts are drawn from."""

from dataclasses import dataclass

from skilltrial.causes import Cause

from ..run import Run
from .store import Store


@dataclass(frozen=True)
class Counts:
    passed: int = 0
    failed: int = 0
    errors: int = 0
    failing_trial: int | None = None
    errored_trial: int | None = None

    @property
    def measured(self) -> int:
        return self.passed + self.failed

    @property
    def ended(self) -> int:
        return self.measured + self.errors


def cell_counts(store: Store, run: Run) -> list[Counts]:
    """One for each of the run's cells, in their order."""
    rows = store.connection.execute(
        """
        SELECT cell, sum(outcome = 'pass'), sum(outcome = 'fail'), sum(outcome = 'error'),
            min(id) FILTER (WHERE outcome = 'fail'), min(id) FILTER (WHERE outcome = 'error')
        FROM trials WHERE run = ? AND latest GROUP BY cell
        """,
        (run.id,),
    )
    found = {cell: Counts(*counts) for cell, *counts in rows}
    return [found.get(cell.index, Counts()) for cell in run.plan.cells]


def measured_trials(store: Store, run: Run) -> dict[tuple[int, int], int]:
    """The id of each trial that passed or failed, by cell and number."""
    rows = store.connection.execute(
        "SELECT cell, number, id FROM trials WHERE run = ? AND latest AND outcome != 'error'", (run.id,)
    )
    return {(cell, number): trial_id for cell, number, trial_id in rows}


def error_causes(store: Store, run: Run) -> set[Cause]:
    rows = store.connection.execute(
        "SELECT DISTINCT cause FROM trials WHERE run = ? AND latest AND outcome = 'error'", (run.id,)
    )
    return {Cause(cause) for (cause,) in rows}
