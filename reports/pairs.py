"""Matches trials that had the same fixture under two versions of a skill, so that they can be read side by side."""

from collections.abc import Iterator
from typing import NamedTuple

from ..harness.record import Axes, is_baseline
from ..harness.run import Run
from ..harness.store import Store
from .changes import Changes
from .tallies import axes_key, without


class CellPair(NamedTuple):
    """Two cells whose trials of one number are a pair. Only `old` can be of another run."""

    old_run: str
    old: int
    new: int
    names: tuple[str, str]
    same_fixtures: bool = True


class TrialPair(NamedTuple):
    old: int
    new: int
    names: tuple[str, str]
    same_fixture: bool = True


GATE_SIDES = "Old skill", "New skill"


def cell_pairs(run: Run, changes: Changes | None) -> list[CellPair]:
    """Pairs each cell with its self in the other run, on a gate's old side, or under the target of the variants."""
    if changes:
        names = f"Then ({changes.against.id})", "Now"
        return [
            CellPair(changes.against.id, change.before.cells[0], cell, names, change.paired)
            for cell, change in changes.by_cell.items()
        ]
    axis, first = ("variant", next(iter(run.plan.variants))) if run.plan.variants else ("side", "old")

    def key(axes: Axes) -> object:
        return axes_key(without(axes, axis))

    cells = [cell for cell in run.plan.cells if axis in cell.axes and not is_baseline(cell.axes)]
    olds = {key(cell.axes): cell.index for cell in cells if cell.axes[axis] == first}
    return [
        CellPair(run.id, olds[key(cell.axes)], cell.index, GATE_SIDES if axis == "side" else (first, cell.axes[axis]))
        for cell in cells
        if cell.axes[axis] != first and key(cell.axes) in olds
    ]


def trial_pairs(store: Store, run: Run, cells: CellPair, number: int | None = None) -> Iterator[TrialPair]:
    """Yields the pair with this number or, without one, those in which one trial passed and the other failed."""
    which = (
        "new.number = :number" if number else "old.outcome != new.outcome AND 'error' NOT IN (old.outcome, new.outcome)"
    )
    rows = store.connection.execute(
        f"""
        SELECT old.id, new.id FROM trials AS new JOIN trials AS old USING (number)
        WHERE (old.run, old.cell, new.run, new.cell) = (:old_run, :old, :run, :new) AND old.latest AND new.latest
            AND {which}
        ORDER BY new.outcome, number
        """,
        {"old_run": cells.old_run, "old": cells.old, "run": run.id, "new": cells.new, "number": number},
    )
    return (TrialPair(old, new, cells.names, cells.same_fixtures) for old, new in rows.fetchall())


def example_pair(store: Store, run: Run, pairs: list[CellPair]) -> TrialPair | None:
    """Picks two trials that ended differently, from the two cells that most often did."""
    differing = max((list(trial_pairs(store, run, cells)) for cells in pairs), key=len, default=[])
    return next((pair for pair in differing if store.has_trace(pair.old) and store.has_trace(pair.new)), None)
