"""Each watched cell's nights, kept apart from the trials so that a year of them reads quickly."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from ..record import Axes
from ..run import Run
from .store import Store


class CellNight(NamedTuple):
    run: str
    passed: int
    measured: int
    watched: int
    """How many pass rates were measured that night: the cells, and each skill's cases together."""
    covered: bool
    """Whether the skill had its turn in the rotation."""
    skill_digest: str
    suite_digest: str
    model_version: str

    @property
    def failed(self) -> int:
        return self.measured - self.passed


class Totals(NamedTuple):
    """A cell's trials over all its nights."""

    axes: Axes
    passed: int
    failed: int


def save_night(store: Store, run: Run, nights: Iterable[tuple[Axes, CellNight]]) -> None:
    with store.writing() as database:
        for axes, night in nights:
            database.execute("INSERT OR IGNORE INTO watched (axes) VALUES (?)", (cell_key(axes),))
            database.execute(
                """
                INSERT OR REPLACE INTO nights
                SELECT watched.id, position, ?, ?, ?, ?, ?, ?, ? FROM watched, runs WHERE axes = ? AND runs.id = ?
                """,
                (*night[1:], cell_key(axes), run.id),
            )


def watched_cells(store: Store) -> list[Axes]:
    return [json.loads(axes) for (axes,) in store.connection.execute("SELECT axes FROM watched")]


def history(store: Store, axes: Axes, until: Run | None = None) -> dict[int, CellNight]:
    """A cell's nights since its reference began, measured or not, by their position in the store and oldest first."""
    rows = store.connection.execute(
        """
        SELECT night, runs.id, passed, measured, cells, covered, skill_digest, suite_digest, model_version
        FROM watched JOIN nights ON cell = watched.id JOIN runs ON position = night
        WHERE axes = ?1 AND night >= reference_from
            AND (?2 IS NULL OR night <= (SELECT position FROM runs WHERE id = ?2))
        ORDER BY night
        """,
        (cell_key(axes), until and until.id),
    )
    return {position: CellNight(*night) for position, *night in rows}


def totals(store: Store, until: Run) -> list[Totals]:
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
    with store.writing() as database:
        database.execute(
            "UPDATE watched SET reference_from = (SELECT position FROM runs WHERE id = ?) WHERE axes = ?",
            (run_id, cell_key(axes)),
        )


def last_turns(store: Store, before: Run) -> dict[str, int]:
    """For each skill, the position of the last night on which it had its turn."""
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
    row = store.connection.execute("SELECT id FROM runs WHERE kind = 'nightly' ORDER BY position DESC").fetchone()
    return row and store.run(row[0])


def model_versions(store: Store, run: Run) -> dict[int, str]:
    """What the servers said they ran, by cell."""
    versions: dict[int, list[str]] = {}
    for cell, version in store.connection.execute(
        "SELECT DISTINCT cell, model_version FROM trials WHERE run = ? AND latest AND model_version != '' ORDER BY 2",
        (run.id,),
    ):
        versions.setdefault(cell, []).append(version)
    return {cell: ", ".join(names) for cell, names in versions.items()}


def cell_key(axes: Axes) -> str:
    """Identifies a cell across nights. Turning lift on or off does not make it a new one."""
    return json.dumps({axis: value for axis, value in axes.items() if axis != "arm"}, sort_keys=True)
