"""Decides whether a skill helps, from the same fixtures with it and without it."""

from dataclasses import dataclass

from ..harness.record import Axes, is_baseline
from ..harness.run import Run
from ..harness.stats.comparisons import (
    Difference,
)
from ..harness.store import Store
from .scores import Scores, pair_up, trials_per_cell
from .tallies import Tally, axes_key, without


@dataclass(frozen=True)
class Lift:
    """How much the skill helps: the share of assertions that hold with it, minus the share without it."""

    axes: Axes
    difference: Difference


def measure_lift(store: Store, run: Run, pooled: list[Tally]) -> list[Lift]:
    """Compares each arm that has the skill with the arm that does not."""

    def task(tally: Tally) -> object:
        # Without a skill there is no header or location, so one baseline serves them all, and every variant.
        return axes_key(without(tally.axes, "arm", "header", "location", "variant"))

    baselines = {task(tally): tally for tally in pooled if is_baseline(tally.axes)}
    skilled = [tally for tally in pooled if tally.axes.get("arm") == "with" and task(tally) in baselines]
    if not skilled:
        return []
    scores = Scores(store, run, "lift")
    lifts = []
    for tally in skilled:
        baseline = baselines[task(tally)]
        gap = Difference(pair_up(scores.of(tally), scores.of(baseline)), trials_per_cell(tally, baseline))
        lifts.append(Lift(without(tally.axes, "arm"), gap))
    return lifts
