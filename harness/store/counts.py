"""Counts a run's stored trials. Verdicts, standings, the trend and every report take their counts from here."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from skilltrial.causes import Cause

from ..record import Outcome
from ..run import Run
from .store import Store


@dataclass(frozen=True)
class Counts:
    """How the trials of a cell ended. Only a trial's latest attempt counts."""

    passed: int = 0
    failed: int = 0
    errors: int = 0
    failing_trial: int | None = None
    """The id of the first failure that was stored."""
    errored_trial: int | None = None
    """The id of the first error that was stored."""
    script_skipped: int = 0
    """Trials that passed without running the skill's script."""
    unclear: int = 0
    """The errors whose answer could not be read. Unlike an outage, these are more often wrong than right."""
    trigger: bool = False
    """Whether the trials ask if the skill loads, and not if it works."""

    @property
    def measured(self) -> int:
        return self.passed + self.failed

    @property
    def ended(self) -> int:
        return self.measured + self.errors


@dataclass(frozen=True)
class CauseCount:
    """How many trials failed, or ended in an error, for one cause."""

    name: str
    outcome: Outcome
    count: int
    trial: int
    """The id of the lowest-numbered of them, as an example."""
    detail: str
    """The example's explanation."""


class Spend(NamedTuple):
    """What a run paid for. It covers every attempt, since one that was retried was still paid for."""

    attempts: int
    tokens: int
    cost: float | None
    """None if any attempt has no price."""
    cached_share: float | None
    """Of the prompt tokens that were sent, the share that a provider had cached. None if none were counted."""


def cell_counts(store: Store, run: Run) -> list[Counts]:
    """Lists the counts of each planned cell, in the plan's order, whether or not it ran."""
    found = count_by_cell(store, run.id)
    return [found.get(cell.index, Counts()) for cell in run.plan.cells]


def count_by_cell(store: Store, run_id: str) -> dict[int, Counts]:
    """Counts the trials of each cell that has any, by the cell's index."""
    rows = store.connection.execute(
        """
        SELECT cell, sum(outcome = 'pass'), sum(outcome = 'fail'), sum(outcome = 'error'),
            min(id) FILTER (WHERE outcome = 'fail'), min(id) FILTER (WHERE outcome = 'error'),
            sum(script_skipped AND outcome != 'error'), sum(cause = ?), count(should_trigger)
        FROM trials WHERE run = ? AND latest GROUP BY cell
        """,
        (Cause.UNCLEAR_ANSWER.value, run_id),
    )
    return {cell: Counts(*counts, trigger=bool(triggers)) for cell, *counts, triggers in rows}


def cause_counts(store: Store, run: Run) -> list[list[CauseCount]]:
    """Splits each planned cell's failures and errors by cause, in the plan's order."""
    # SQLite takes `id` and `detail` from the row that min() picks.
    rows = store.connection.execute(
        """
        SELECT cell, cause, outcome, count(*), id, detail, min(number) AS first
        FROM trials WHERE run = ? AND latest AND outcome != 'pass' GROUP BY cell, outcome, cause ORDER BY cell, first
        """,
        (run.id,),
    )
    found: dict[int, list[CauseCount]] = {}
    for cell, *cause, _ in rows:
        found.setdefault(cell, []).append(CauseCount(*cause))
    return [found.get(cell.index, []) for cell in run.plan.cells]


def error_causes(store: Store, run: Run) -> set[Cause]:
    """Returns the causes of the trials that ended in an error."""
    rows = store.connection.execute(
        "SELECT DISTINCT cause FROM trials WHERE run = ? AND latest AND outcome = 'error'", (run.id,)
    )
    return {Cause(cause) for (cause,) in rows}


def measured_trials(store: Store, run: Run) -> dict[tuple[int, int], int]:
    """Returns the id of each trial that passed or failed, by cell and number."""
    rows = store.connection.execute(
        "SELECT cell, number, id FROM trials WHERE run = ? AND latest AND outcome != 'error'", (run.id,)
    )
    return {(cell, number): trial_id for cell, number, trial_id in rows}


def unconfirmed_attempts(store: Store, skills: Iterable[str]) -> int:
    """Counts the gates that have tried to confirm a gain in any of these skills, since the last one that did."""
    # One that ended without measuring anything had no chance to confirm a gain by luck.
    statuses = store.connection.execute(
        """
        SELECT json_extract(verdict, '$.status') FROM runs
        WHERE kind = 'gate' AND json_extract(plan, '$.gain_attempt')
            AND EXISTS (SELECT 1 FROM json_each(plan, '$.changes') WHERE key IN (SELECT value FROM json_each(?)))
            AND (verdict IS NULL OR EXISTS (SELECT 1 FROM trials WHERE run = runs.id AND outcome != 'error'))
        ORDER BY position DESC
        """,
        (json.dumps(list(skills)),),
    ).fetchall()
    return len(list(takewhile(lambda row: row[0] != "pass", statuses)))


def total_spend(store: Store, run: Run) -> Spend:
    """Adds up a run's attempts, tokens and cost."""
    attempts, priced, tokens, cost, cached_share = store.connection.execute(
        """
        SELECT count(*), count(cost), total(input_tokens + output_tokens - shared_tokens),
            round(total(cost - shared_cost), 9), 1.0 * sum(cached_tokens) / sum(sent_tokens)
        FROM trials WHERE run = ?
        """,
        (run.id,),
    ).fetchone()
    return Spend(attempts, int(tokens), cost if priced == attempts else None, cached_share)
