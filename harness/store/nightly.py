"""Stores what one nightly run must know of those before it: each cell's counts, open problems and sent alerts.

The counts are kept apart from the trials, so that a year of them reads quickly. Two tables have older names than the
code: `watched` lists the cells, and `troubles` the open problems.
"""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..record import Axes
from ..run import Run, SampleSize
from .platforms import Platform
from .store import Store


class CellNight(NamedTuple):
    """One cell's counts on one night, and the versions that they were measured on."""

    run: str
    passed: int
    measured: int
    rate_count: int
    """How many pass rates were measured that night: the cells, and each skill's cases together."""
    covered: bool
    """Whether the skill had all the trials that it needed, and so goes to the back of the rotation."""
    skill_digest: str
    suite_digest: str
    model_version: str
    sandbox: str = ""
    host_version: str = ""
    stopped_early: bool = False
    """Whether the cell was steady, and passed a few trials in place of them all."""
    first_passed: int = 0
    first_measured: int = 0
    """If it could have stopped early, the results of the trials that it ran whatever happened."""

    @property
    def platform(self) -> Platform:
        return Platform(self.sandbox, self.host_version)


class Totals(NamedTuple):
    """A cell's trials over all its nights."""

    axes: Axes
    passed: int
    failed: int

    @property
    def measured(self) -> int:
        return self.passed + self.failed


class NightlyRun(NamedTuple):
    """The part of a nightly run's plan that the trend needs."""

    id: str
    started: str
    axes: list[Axes]
    """By cell."""
    digests: dict[str, tuple[str, str]]
    """By skill: its own digest, and its suite's."""
    sample_sizes: dict[int, SampleSize]
    most_trials: int


class Problem(NamedTuple):
    """Something wrong other than a drop. It stays open from night to night, so that it is alerted only once."""

    subject: str
    """A model, a skill that cannot be read, the night as a whole, or a rule that a case or cell breaks."""
    case: str = ""
    """Empty for the subject as a whole."""
    cause: str = ""


def cell_key(axes: Axes) -> str:
    """Identifies a cell across nights. Turning lift on or off does not make it a new one."""
    return json.dumps({axis: value for axis, value in axes.items() if axis != "arm"}, sort_keys=True)


def save_night(store: Store, run: Run, nights: Iterable[tuple[Axes, CellNight]]) -> None:
    """Stores each cell's counts for a night, replacing any that a resumed run stored before."""
    with store.writing() as database:
        for axes, night in nights:
            database.execute("INSERT OR IGNORE INTO watched (axes) VALUES (?)", (cell_key(axes),))
            database.execute(
                """
                INSERT OR REPLACE INTO nights
                SELECT watched.id, position, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?
                FROM watched, runs WHERE axes = ? AND runs.id = ?
                """,
                (*night[1:], cell_key(axes), run.id),
            )


def nightly_cells(store: Store) -> list[Axes]:
    """Lists every cell that any night has planned."""
    return [json.loads(axes) for (axes,) in store.connection.execute("SELECT axes FROM watched")]


def cell_history(store: Store, axes: Axes, until: Run | None, *, inclusive: bool) -> dict[int, CellNight]:
    """Returns a cell's nights since its reference began, measured or not, oldest first and by run position."""
    rows = store.connection.execute(
        """
        SELECT night, runs.id, passed, measured, cells, covered, skill_digest, suite_digest, model_version,
               sandbox, host_version, stopped_early, first_passed, first_measured
        FROM watched JOIN nights ON cell = watched.id JOIN runs ON position = night
        WHERE axes = ?1 AND night >= reference_from
            AND (?2 IS NULL OR night < (SELECT position + ?3 FROM runs WHERE id = ?2))
        ORDER BY night
        """,
        (cell_key(axes), until and until.id, inclusive),
    )
    return {position: CellNight(*night) for position, *night in rows}


def cell_totals(store: Store, until: Run) -> list[Totals]:
    """Adds up each cell's nights, including those before its reference was restarted."""
    rows = store.connection.execute(
        """
        SELECT axes, sum(passed), sum(measured - passed) FROM watched JOIN nights ON cell = watched.id
        WHERE night <= (SELECT position FROM runs WHERE id = ?) GROUP BY watched.id
        """,
        (until.id,),
    )
    return [Totals(json.loads(axes), passed, failed) for axes, passed, failed in rows]


def restart_reference(store: Store, axes: Axes, run_id: str) -> None:
    """Makes a cell's history begin at this run."""
    with store.writing() as database:
        database.execute(
            "UPDATE watched SET reference_from = (SELECT position FROM runs WHERE id = ?) WHERE axes = ?",
            (run_id, cell_key(axes)),
        )


def last_covered(store: Store, before: Run) -> dict[str, int]:
    """Returns, for each skill, the position of the last night that covered it, or 0."""
    rows = store.connection.execute(
        """
        SELECT json_extract(axes, '$.skill'), max((
            SELECT coalesce(max(night), 0) FROM nights
            WHERE cell = watched.id AND covered AND night < (SELECT position FROM runs WHERE id = ?)
        )) FROM watched GROUP BY 1
        """,
        (before.id,),
    )
    return dict(rows)


def last_night(store: Store) -> Run | None:
    """Returns the latest nightly run, finished or not."""
    row = store.connection.execute("SELECT id FROM runs WHERE kind = 'nightly' ORDER BY position DESC").fetchone()
    return row and store.run(row[0])


def recent_nights(store: Store, last: Run, limit: int) -> Iterator[NightlyRun]:
    """Yields the nightly runs up to this one, oldest first. It reads only part of each plan, as plans can be large."""
    rows = store.connection.execute(
        """
        SELECT id, started, json_extract(plan, '$.cells', '$.versions', '$.sample_sizes', '$.settings.trials') FROM runs
        WHERE kind = 'nightly' AND rowid <= (SELECT rowid FROM runs WHERE id = ?) ORDER BY rowid DESC LIMIT ?
        """,
        (last.id, limit),
    )
    for run_id, started, parts in reversed(rows.fetchall()):
        cells, versions, written, trials = json.loads(parts)
        used = {cell["axes"]["skill"]: versions[cell["snapshot"]] for cell in cells}
        digests = {skill: (found["skill_digest"], found["suite_digest"]) for skill, found in used.items()}
        sample_sizes = {int(cell): SampleSize(**size) for cell, size in (written or {}).items()}
        yield NightlyRun(run_id, started, [cell["axes"] for cell in cells], digests, sample_sizes, trials)


def model_versions(store: Store, run: Run) -> dict[int, str]:
    """Returns the model versions that the servers reported, by cell."""
    versions: dict[int, list[str]] = {}
    for cell, version in store.connection.execute(
        "SELECT DISTINCT cell, model_version FROM trials WHERE run = ? AND latest AND model_version != '' ORDER BY 2",
        (run.id,),
    ):
        versions.setdefault(cell, []).append(version)
    return {cell: ", ".join(names) for cell, names in versions.items()}


def first_counts(store: Store, run: Run, cell: int) -> tuple[int, int]:
    """Counts the passes and the results among a steady cell's first trials. Any other cell has (0, 0)."""
    size = run.plan.sample_sizes.get(cell)
    return store.connection.execute(
        """
        SELECT count(*) FILTER (WHERE outcome = 'pass'), count(*) FROM trials
        WHERE run = ? AND cell = ? AND number <= ? AND latest AND outcome != 'error'
        """,
        (run.id, cell, size.first if size else 0),
    ).fetchone()


def is_open(store: Store, problem: Problem) -> bool:
    """Says whether a problem has been found, and not closed since."""
    known = "SELECT 1 FROM troubles WHERE (subject, case_name, cause) = (?, ?, ?)"
    return bool(store.connection.execute(known, problem).fetchone())


def open_problems(store: Store, problems: Iterable[Problem], now: str) -> str:
    """Opens problems that share one alert, and returns when they began: `now`, unless one was open already."""
    problems = set(problems)
    known = "SELECT since FROM troubles WHERE (subject, case_name, cause) = (?, ?, ?)"
    with store.writing() as database:
        since = min((since for problem in problems for (since,) in database.execute(known, problem)), default=now)
        database.executemany(
            "INSERT OR IGNORE INTO troubles VALUES (?, ?, ?, ?)", [(*problem, since) for problem in problems]
        )
    return since


def close_problems(store: Store, tried: set[tuple[str, str]], found: set[Problem]) -> None:
    """Closes the problems that were not found again, so that their return is alerted.

    Only those whose subject and case were `tried` are closed. The others may well still be there.
    """
    with store.writing() as database:
        known = map(Problem._make, database.execute("SELECT subject, case_name, cause FROM troubles").fetchall())
        database.executemany(
            "DELETE FROM troubles WHERE (subject, case_name, cause) = (?, ?, ?)",
            [problem for problem in known if problem[:2] in tried and problem not in found],
        )


def sent_alerts(store: Store) -> set[str]:
    """Returns the keys of the alerts that have been delivered."""
    return {key for (key,) in store.connection.execute("SELECT key FROM alerts")}


def add_sent_alerts(store: Store, keys: Iterable[str]) -> None:
    """Records that these alerts have been delivered."""
    with store.writing() as database:
        database.executemany("INSERT OR IGNORE INTO alerts VALUES (?)", [(key,) for key in keys])
