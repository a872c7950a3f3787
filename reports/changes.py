"""What changed between two runs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import pandas as pd
from skilltrial.errors import InputError

from ..harness.record import Axes
from ..harness.run import Run
from ..harness.stats.comparisons import Difference, correct_together
from ..harness.stats.unpaired import Case, Unpaired
from .comparisons import Scorer, pair, trials_a_cell
from .tallies import Tally, identity, pool_cases, without

Match = tuple[Tally, Tally]
"""One cell in this run, and in the other."""


class RunResults(NamedTuple):
    """One of two runs to compare."""

    run: Run
    trials: pd.DataFrame
    tallies: list[Tally]


@dataclass(frozen=True)
class Shift:
    now: Tally
    before: Tally
    paired: bool
    """Whether both runs had the very same fixtures."""
    difference: Difference


@dataclass(frozen=True)
class Changes:
    against: Run
    swapped: dict[str, tuple[str, str]]
    """The axes that each run held at a value of its own: this run's, then the other's."""
    edited_suites: list[str]
    """The skills whose cases or checks may differ between the runs."""
    unmatched: int
    """Cells that only one of the runs measured."""
    rows: list[Shift]
    """Over the cases that both measured, and case by case."""

    @cached_property
    def by_cell(self) -> dict[int, Shift]:
        return {change.now.cells[0]: change for change in self.rows if len(change.now.cells) == 1}


def compare_runs(this: RunResults, other: RunResults) -> Changes:
    run, against = this.run, other.run
    _check_comparable(run, against)
    swapped = _swapped_axes(run, against)
    now, before = _measured(this.tallies, swapped), _measured(other.tallies, swapped)
    matches = [(now[key], before[key]) for key in now if key in before]
    if not matches:
        raise InputError(
            f"Runs {run.id} and {against.id} measured no cell in common. Give --against a run of the same cases."
        )
    edited = {new.axes["skill"] for new, old in matches if _suite(run, new) != _suite(against, old)}
    same_draw = (run.plan.seed, run.plan.product_version) == (against.plan.seed, against.plan.product_version)
    scores_now, scores_before = Scorer.of_passes(run.plan, this.trials), Scorer.of_passes(against.plan, other.trials)

    rows = []
    for group in _groups(matches):
        new, old = (side[0] if len(side) == 1 else pool_cases(side)[0] for side in zip(*group, strict=True))
        paired = same_draw and new.axes["skill"] not in edited
        if paired:
            sample = pair(scores_now(new), scores_before(old))
        else:
            sample = Unpaired(tuple(Case(one.passed, one.measured, two.passed, two.measured) for one, two in group))
        rows.append(Shift(new, old, paired, Difference(sample, trials_a_cell(new, old))))
    # "What changed?" is one question, however many rows answer it.
    corrected = correct_together([row.difference for row in rows])
    rows = [replace(row, difference=gap) for row, gap in zip(rows, corrected, strict=True)]
    unmatched = len(run.plan.cells) + len(against.plan.cells) - 2 * len(matches)
    return Changes(against, swapped, sorted(edited), unmatched, rows)


def _check_comparable(run: Run, against: Run) -> None:
    if run.id == against.id:
        raise InputError(f"--against {against.id}: is the run being reported. Name another.")
    for side in run, against:
        if side.plan.kind == "gate":
            raise InputError(
                f"Run {side.id} is a gate, which stops on its results, so its rates cannot be set against another "
                "run's. Use --against with two runs from `skilltrial run` or `skilltrial nightly`."
            )


def _swapped_axes(run: Run, against: Run) -> dict[str, tuple[str, str]]:
    if not run.plan.cells or not against.plan.cells:
        return {}
    now, before = run.plan.cells[0].axes, against.plan.cells[0].axes
    fixed = without(now, "case", "arm", *run.plan.varying_axes, *against.plan.varying_axes)
    return {axis: (value, before[axis]) for axis, value in fixed.items() if before.get(axis, value) != value}


def _measured(tallies: list[Tally], swapped: dict[str, tuple[str, str]]) -> dict[object, Tally]:
    def key(axes: Axes) -> object:
        # A run that measures no lift has no `arm`, and is all with the skill.
        return identity({"arm": "with"} | without(axes, *swapped))

    return {key(tally.axes): tally for tally in tallies if tally.measured}


def _suite(run: Run, cell: Tally) -> str:
    return run.plan.versions[run.plan.cells[cell.cells[0]].snapshot].suite_digest


def _groups(matches: list[Match]) -> Iterator[list[Match]]:
    groups: dict[object, list[Match]] = {}
    for match in matches:
        groups.setdefault((match[0].trigger, identity(without(match[0].axes, "case"))), []).append(match)
    for group in groups.values():
        if len(group) > 1:
            yield group
        yield from ([match] for match in group)
