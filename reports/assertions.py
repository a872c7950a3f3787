"""Each assertion by itself."""

import json
from collections import Counter
from dataclasses import dataclass

import pandas as pd

from ..harness.record import Axes
from ..harness.run import Plan


@dataclass
class Assertion:
    """One assertion in one cell, over the trials that were measured."""

    axes: Axes
    label: str
    judged: bool = False
    """Decided by a model."""
    judge_version: str = ""
    """What the judge's server said it ran."""
    held: int = 0
    broken: int = 0
    unavailable: int = 0
    """Trials whose host or arm could not answer it."""
    rejudged: int = 0
    """Trials in which the judge was asked more than once."""
    disagreed: int = 0
    """Those in which its answers differed."""


def tally_assertions(plan: Plan, trials: pd.DataFrame) -> list[Assertion]:
    axes = {cell.index: cell.axes for cell in plan.cells}
    patterns = Counter(zip(*(trials[column].tolist() for column in ("cell", "outcome", "checks")), strict=True))
    assertions: dict[tuple[int, int, str], Assertion] = {}
    for (cell, outcome, checks), count in patterns.items():
        if outcome == "error":
            continue
        for place, (label, held, judged, judge_version, disagreed) in enumerate(json.loads(checks)):
            assertion = assertions.setdefault((cell, place, label), Assertion(axes[cell], label))
            assertion.judged |= judged
            assertion.judge_version = judge_version or assertion.judge_version
            assertion.held += count * (held is True)
            assertion.broken += count * (held is False)
            assertion.unavailable += count * (held is None)
            assertion.rejudged += count * (disagreed is not None)
            assertion.disagreed += count * (disagreed is True)
    return [assertions[key] for key in sorted(assertions)]
