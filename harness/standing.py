"""Decides whether each cell of a run passed. `run`, nights, JUnit and pytest all go by this one rule."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from .record import Cell
from .run import Plan
from .store.counts import Counts

TOLERATED_ERROR_SHARE = 0.05
"""A cell that lacks more of its trials than this was not measured."""

Standing = Literal[
    "met",
    "below",  # its pass rate is under the threshold
    "never-passed",  # its case passed in none of its cells
    "unmeasured",  # too few of its trials have a result to tell
    "exempt",  # it failed, as the arm without the skill or a known failure is expected to
]


def standings(plan: Plan, counts: Sequence[Counts], default_threshold: float = 0) -> list[Standing]:
    """Judges each of the plan's cells from its counts, which come in the same order."""
    threshold = default_threshold if plan.settings.threshold is None else plan.settings.threshold
    found: list[Standing] = [_standing(plan, cell, counts[cell.index], threshold) for cell in plan.cells]
    for cells in cases_that_must_pass(plan):
        # A cell that lacks trials might be the one in which the case passes.
        if all(is_measured(plan, counts[cell.index].measured) and not counts[cell.index].passed for cell in cells):
            for cell in cells:
                found[cell.index] = "never-passed"
    return found


def cases_that_must_pass(plan: Plan) -> list[list[Cell]]:
    """Groups the cells by case, leaving out those that are expected to fail."""
    cases: dict[tuple[str, str], list[Cell]] = defaultdict(list)
    for cell in plan.cells:
        if cell.must_pass:
            cases[cell.axes["skill"], cell.axes["case"]].append(cell)
    return list(cases.values())


def is_measured(plan: Plan, measured: int) -> bool:
    """Says whether this many passes and failures are nearly all of a cell's planned trials."""
    return measured >= (1 - TOLERATED_ERROR_SHARE) * plan.settings.trials


def hangs_on_unclear(cell: Cell, count: Counts, threshold: float) -> bool:
    """Says whether a cell would be below the threshold if its unclear answers were wrong."""
    return cell.must_pass and bool(count.unclear) and count.passed / (count.measured + count.unclear) < threshold


def _standing(plan: Plan, cell: Cell, count: Counts, threshold: float) -> Standing:
    measured = is_measured(plan, count.measured) or plan.stopped_early(cell, count.measured)
    # A cell that lacks trials is below the threshold only if it would be had they all passed.
    trials = count.measured if measured else plan.settings.trials
    if cell.must_pass and (trials - count.failed) / trials < threshold:
        return "below"
    if not measured or hangs_on_unclear(cell, count, threshold):
        return "unmeasured"
    return "exempt" if count.failed and not cell.must_pass else "met"
