"""What reports read from a store."""

import json
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from ..record import Axes
from ..run import Run
from .store import Store


class Spend(NamedTuple):
    """Over every attempt, since one that was retried was still paid for."""

    attempts: int
    tokens: int
    cost: float | None


class NightlyRun(NamedTuple):
    id: str
    started: str
    axes: list[Axes]
    """By cell."""
    digests: dict[str, tuple[str, str]]
    """Of each skill and of its suite."""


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
        """
        SELECT count(*), count(cost), total(input_tokens + output_tokens), round(total(cost), 9)
        FROM trials WHERE run = ?
        """,
        (run.id,),
    ).fetchone()
    return Spend(attempts, int(tokens), cost if priced == attempts else None)


def nights(store: Store, last: Run, limit: int) -> Iterator[NightlyRun]:
    """The nightly runs up to this one, oldest first. Only a part of each plan is read: they can be large."""
    rows = store.connection.execute(
        """
        SELECT id, started, json_extract(plan, '$.cells', '$.versions') FROM runs
        WHERE kind = 'nightly' AND rowid <= (SELECT rowid FROM runs WHERE id = ?) ORDER BY rowid DESC LIMIT ?
        """,
        (last.id, limit),
    )
    for run_id, started, parts in reversed(rows.fetchall()):
        cells, versions = json.loads(parts)
        digests = {found["name"]: (found["skill_digest"], found["suite_digest"]) for found in versions.values()}
        yield NightlyRun(run_id, started, [cell["axes"] for cell in cells], digests)


def pass_counts(store: Store, run_id: str) -> list[tuple[int, int, int]]:
    """Each cell with how many of its trials passed and were measured, trigger cases aside."""
    return store.connection.execute(
        """
        SELECT cell, sum(outcome = 'pass'), sum(outcome != 'error') FROM trials
        WHERE run = ? AND latest AND should_trigger IS NULL GROUP BY cell
        """,
        (run_id,),
    ).fetchall()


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
