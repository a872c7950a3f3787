"""Whether a skill loads when it should, and only then."""

import json
from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

from ..harness.record import Axes
from .tallies import Tally, pool_cases


@dataclass
class Triggers:
    """A skill's trigger cases under one combination of the other axes."""

    axes: Axes
    errors: int
    not_run: int
    hits: int = 0
    wanted: int = 0
    """Measured trials in which it should have loaded."""
    false_fires: int = 0
    unwanted: int = 0
    """Measured trials in which it should not have."""
    taken_by: dict[str, int] = field(default_factory=dict)
    """The siblings that loaded when it should have and did not."""


def tally_triggers(cells: list[Tally], trials: pd.DataFrame) -> list[Triggers]:
    groups = pool_cases(cell for cell in cells if cell.trigger)
    if not groups:
        return []
    tallies = [Triggers(group.axes, group.errors, group.not_run) for group in groups]
    of_cell = {cell: tally for group, tally in zip(groups, tallies, strict=True) for cell in group.cells}
    columns = ["cell", "should_trigger", "skill_loaded", "loaded_skills"]
    answered = trials.loc[trials["outcome"] != "error", columns].dropna()
    for (cell, should, loaded, names), count in Counter(answered.itertuples(index=False, name=None)).items():
        tally = of_cell[cell]
        if should:
            tally.wanted += count
            tally.hits += count * bool(loaded)
            for sibling in [] if loaded else json.loads(names)[:1]:
                tally.taken_by[sibling] = tally.taken_by.get(sibling, 0) + count
        else:
            tally.unwanted += count
            tally.false_fires += count * bool(loaded)
    return tallies
