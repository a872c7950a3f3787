"""Reads each trial's score, and pairs two arms' scores fixture by fixture."""

from array import array
from math import ceil, fsum, isnan, nan
from typing import Literal

from ..harness.run import Run
from ..harness.stats.intervals import Paired
from ..harness.store import Store
from .tallies import Tally

ByCase = dict[tuple[str, str], "array[float]"]
"""For each skill and case, the scores by trial number, which within one run names a fixture. NaN is no score."""


_SCORES = {
    "passes": "outcome = 'pass'",
    "lift": "lift_score",
    # As the arm without the skill is graded: a check that only the skill could meet fails no trial.
    "fair passes": "outcome = 'pass' OR lift_score IS 1",
}


class Scores:
    """The score of each of a run's trials, in eight bytes."""

    def __init__(
        self,
        store: Store,
        run: Run,
        of: Literal["passes", "fair passes", "lift"] = "passes",
        *,
        fixed_sample: bool = True,
    ) -> None:
        """`fixed_sample` leaves out the trials that a night ran only because others had failed."""
        self._plan = plan = run.plan
        self._cells = [array("d") for _ in plan.cells]
        score = _SCORES[of]
        for cell, number, value in store.connection.execute(
            f"SELECT cell, number, {score} FROM trials WHERE run = ? AND latest AND outcome != 'error' ORDER BY 1, 2",
            (run.id,),
        ):
            is_extra = fixed_sample and cell in plan.sample_sizes and number > plan.sample_sizes[cell].first
            if value is not None and not is_extra:
                self._cells[cell].extend([nan] * (number - 1 - len(self._cells[cell])) + [value])

    def of(self, *tallies: Tally, by_skill: bool = True) -> ByCase:
        """Returns the tallies' mean score on each fixture that all of their cells measured."""
        found: dict[tuple[str, str], list[array[float]]] = {}
        for cell in (self._plan.cells[index] for tally in tallies for index in tally.cells):
            found.setdefault((cell.axes["skill"] * by_skill, cell.axes["case"]), []).append(self._cells[cell.index])
        return {
            case: array("d", (fsum(scores) / len(cells) for scores in zip(*cells, strict=False)))
            for case, cells in found.items()
        }


def pair_up(first: ByCase, second: ByCase) -> Paired:
    """Pairs the scores on the fixtures that both have."""
    gaps = (
        one - two for case in first.keys() & second.keys() for one, two in zip(first[case], second[case], strict=False)
    )
    return Paired.of(round(gap, 12) for gap in gaps if not isnan(gap))


def fixtures_in(scores: ByCase) -> int:
    return sum(not isnan(score) for case in scores.values() for score in case)


def trials_per_cell(*arms: Tally) -> int:
    """Returns the trials that each cell ran, in the arm that ran fewest.

    Errors count, as a larger run will have them too.
    """
    return min(ceil((arm.measured + arm.errors) / len(arm.cells)) for arm in arms)
