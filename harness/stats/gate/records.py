"""What goes into a gate and what comes out."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Verdict = Literal["regression", "error", "inconclusive", "pass"]

Finding = Literal[
    "dropped",  # the mean score fell
    "case-broke",  # one case is worse every time
    "below-floor",
    "errors",  # too many pairs could not be measured
    "never-passes",  # neither side passed any trial, so the comparison proves nothing
    "undecided",  # stopped by max_pairs, from outside, or by a regression elsewhere
    "held",  # the drop is ruled out, and the floor is met if there is one
    "no-floor",  # new cases that ran and can pass, with no floor to hold them to
]

VERDICTS: dict[Finding, Verdict] = {
    "dropped": "regression",
    "case-broke": "regression",
    "below-floor": "regression",
    "errors": "error",
    "never-passes": "inconclusive",
    "undecided": "inconclusive",
    "held": "pass",
    "no-floor": "pass",
}
"""Worst first: a gate's verdict is the first that any of its units has."""


@dataclass(frozen=True, eq=False)
class Unit:
    """One skill on one model, which must pass by itself. Compared by identity, so it is a cheap dictionary key."""

    skill: str
    model: str
    cases: tuple[str, ...]
    paired: bool = True
    """False for a new skill, or a skill's new cases: only the new side is run."""

    @property
    def sides(self) -> int:
        return 2 if self.paired else 1


class Pair(NamedTuple):
    """Trial number `trial` (from 0) of a case, on both sides. Each is handed out at most once."""

    unit: Unit
    case: str
    trial: int


class Scores(NamedTuple):
    """Each side's share of assertions that held: 1 is a pass, None an error. A side that is not run counts as 0."""

    old: float | None
    new: float | None


@dataclass(frozen=True)
class UnitResult:
    unit: Unit
    finding: Finding
    started: int
    """Pairs handed out."""
    counted: int
    """Pairs that the finding rests on, errored ones and retests included."""
    errored: int
    old_mean: float | None
    """Over the randomly drawn pairs without an error, or over the broken case's. None if there are none."""
    new_mean: float | None
    ruled_out: float | None
    """The smallest drop that was ruled out: the set one for a pass, perhaps a larger one if undecided."""
    case: str | None
    """The case that broke, or that could not be measured."""
    example: Pair | None
    """For a regression, the pair that shows it best."""
    failing_cases: tuple[str, ...]
    """Cases that were run and never passed on either side."""
    more_pairs: int
    """If undecided, about how many more pairs would settle it."""

    @property
    def verdict(self) -> Verdict:
        return VERDICTS[self.finding]


@dataclass(frozen=True)
class GateResult:
    units: tuple[UnitResult, ...]

    @property
    def verdict(self) -> Verdict:
        findings = {result.finding for result in self.units}
        for finding, verdict in VERDICTS.items():
            if finding in findings:
                return verdict
        return "pass"

    @property
    def more_trials(self) -> int:
        """About how many more trials would settle every undecided unit."""
        return sum(result.more_pairs * result.unit.sides for result in self.units)
