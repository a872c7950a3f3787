"""What reports read from a store."""

import sqlite3
from typing import NamedTuple

from ..run import Run
from .store import Store


class Spend(NamedTuple):
    """Over every attempt, since one that was retried was still paid for."""

    attempts: int
    tokens: int
    cost: float | None


def results(store: Store, run: Run) -> sqlite3.Cursor:
    """One row a trial: its latest attempt."""
    return store.connection.execute(
        """
        SELECT id, cell, number, outcome, cause, detail, score, lift_score, checks, turns, seconds, input_tokens,
               output_tokens, cost, model_version, should_trigger, skill_loaded, loaded_skills, script_skipped
        FROM trials WHERE run = ? AND latest ORDER BY cell, number
        """,
        (run.id,),
    )


def spend(store: Store, run: Run) -> Spend:
    attempts, priced, tokens, cost = store.connection.execute(
        "SELECT count(*), count(cost), total(input_tokens + output_tokens), total(cost) FROM trials WHERE run = ?",
        (run.id,),
    ).fetchone()
    return Spend(attempts, int(tokens), cost if priced == attempts else None)


def has_trace(store: Store, trial_id: int) -> bool:
    return store.connection.execute("SELECT 1 FROM records WHERE trial = ?", (trial_id,)).fetchone() is not None


def latest_attempt(store: Store, trial_id: int) -> int:
    """The attempt that counts as this trial's result."""
    return store.connection.execute(
        """
        SELECT result.id FROM trials AS attempt JOIN trials AS result USING (run, cell, number)
        WHERE attempt.id = ? AND result.latest
        """,
        (trial_id,),
    ).fetchone()[0]
