"""Decides whether a skill helps, from the same fixtures with it and without it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from ..harness.record import Axes, is_baseline
from ..harness.run import Run
from ..harness.stats.comparisons import Difference, correct_together
from ..harness.store import Store
from .scores import Scores, pair_up, trials_per_cell
from .tallies import Tally, axes_key, pool_cases, without

# Three tests can each lead to "helps" or "hurts", so they share the 5%: the first two in both directions, and the
# third only towards harm. The first gets just enough for six pairs won and none lost to be clear.
_PASSES_ALPHA = 0.016
_CHECKS_ALPHA = 0.004
_CASES_ALPHA = 0.01


class HurtCase(NamedTuple):
    skilled: Tally
    baseline: Tally


@dataclass(frozen=True)
class Lift:
    """How much a skill helps in one setting. Each difference is with it, minus without it."""

    axes: Axes
    skilled: Tally
    baseline: Tally
    passes: Difference
    fair_passes: Difference
    """The same, if checks that only the skill could meet failed no trial. The skill cannot do harm through those."""
    share: Difference
    """In the share of checks that hold, as a question of its own."""
    hurt_cases: list[HurtCase]
    """Where there are several cases, those that clearly pass less often with the skill, the worst first."""

    @cached_property
    def checks(self) -> Difference:
        """`share`, as a part of the question whether the skill helps."""
        return replace(self.share, alpha=_CHECKS_ALPHA, later_alpha=_CHECKS_ALPHA)

    @cached_property
    def answer(self) -> Literal["helps", "hurts", "cannot tell"]:
        """Goes by the pass rate, and by the share of checks only where the pass rate does not point the other way."""
        # Errors can make the two rates of the table say otherwise than the pairs do.
        lead = (self.skilled.rate or 0) - (self.baseline.rate or 0)
        if lead >= 0 and (self.passes.low > 0 or (self.checks.low > 0 and self.passes.mean >= 0)):
            return "helps"
        if lead <= 0 and (self.fair_passes.high < 0 or (self.checks.high < 0 and self.fair_passes.mean <= 0)):
            return "hurts"
        return "cannot tell"

    @property
    def rests_on_checks(self) -> bool:
        """Whether only the share of checks gives the answer, as when few trials pass in full."""
        return {"helps": self.passes.low <= 0, "hurts": self.fair_passes.high >= 0}.get(self.answer, False)

    @property
    def unfair_failures(self) -> int:
        """The paired trials that failed only on checks that the arm without the skill is spared."""
        return round((self.fair_passes.mean - self.passes.mean) * self.passes.pairs)


def measure_lift(store: Store, run: Run, cells: list[Tally]) -> list[Lift]:
    """Compares each arm that has the skill with the arm that does not. `cells` has a tally for each of the run's."""

    def task(tally: Tally) -> object:
        # Without a skill there is no header or location, so one baseline serves them all, and every variant.
        return axes_key(without(tally.axes, "arm", "header", "location", "variant"))

    pooled = pool_cases(cell for cell in cells if "arm" in cell.axes)
    baselines = {task(tally): tally for tally in (*pooled, *cells) if is_baseline(tally.axes)}
    arms = [tally for tally in pooled if not is_baseline(tally.axes) and task(tally) in baselines]
    if not arms:
        return []
    passes, fair, shares = (Scores(store, run, of) for of in ("passes", "fair passes", "lift"))

    def gap(tally: Tally, scores: Scores) -> Difference:
        baseline = baselines[task(tally)]
        sample = pair_up(scores.of(tally), (shares if scores is shares else passes).of(baseline))
        return Difference(sample, trials_per_cell(tally, baseline))

    def hurt_cases(arm: Tally) -> list[HurtCase]:
        cases = [cells[index] for index in arm.cells if len(arm.cells) > 1 and task(cells[index]) in baselines]
        gaps = correct_together([gap(case, fair) for case in cases], _CASES_ALPHA)
        worst_first = sorted(zip(cases, gaps, strict=True), key=lambda found: found[1].mean)
        return [HurtCase(case, baselines[task(case)]) for case, found in worst_first if found.high < 0]

    return [
        Lift(
            axes=without(arm.axes, "arm"),
            skilled=arm,
            baseline=baselines[task(arm)],
            passes=replace(gap(arm, passes), alpha=_PASSES_ALPHA, later_alpha=_PASSES_ALPHA),
            fair_passes=replace(gap(arm, fair), alpha=_PASSES_ALPHA, later_alpha=_PASSES_ALPHA),
            share=gap(arm, shares),
            hurt_cases=hurt_cases(arm),
        )
        for arm in arms
    ]
