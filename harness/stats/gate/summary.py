"""The facts behind a unit's finding."""

from math import ceil, isfinite
from statistics import fmean

from .betting import Margin
from .records import VERDICTS, Finding, Pair, Scores, UnitResult
from .settings import GateSettings
from .unit import UnitTest

DROP_STEPS = 20
"""An undecided unit's ruled-out drop is sought in steps of five points."""


def summarise(test: UnitTest, settings: GateSettings) -> UnitResult:
    evidence = test.evidence()
    errored = sum(None in scores for scores in evidence.values())
    finding = test.finding or ("errors" if evidence and errored == len(evidence) else "undecided")
    culprit = test.culprit
    shown = [(culprit, trial) for trial in range(culprit.read)] if culprit else test.pooled.counted
    measured = _measured({(case.name, trial): case.results[trial] for case, trial in shown})
    worst = min(measured, key=lambda key: measured[key][1] - measured[key][0], default=None)
    tried = {name for name, _ in _measured(evidence)}
    passed = {name for (name, _), scores in evidence.items() if 1 in scores}
    return UnitResult(
        unit=test.unit,
        finding=finding,
        started=test.started,
        counted=len(evidence),
        errored=errored,
        old_mean=fmean([old for old, _ in measured.values()]) if measured and test.unit.paired else None,
        new_mean=fmean([new for _, new in measured.values()]) if measured else None,
        ruled_out=_ruled_out(test, finding, settings) if test.unit.paired and passed else None,
        case=culprit.name if culprit else None,
        example=Pair(test.unit, *worst) if worst and VERDICTS[finding] == "regression" else None,
        failing_cases=tuple(name for name in test.unit.cases if name in tried and name not in passed),
        more_pairs=_more_pairs(test, settings) if finding == "undecided" else 0,
    )


def _measured(pairs: dict[tuple[str, int], Scores]) -> dict[tuple[str, int], tuple[float, float]]:
    return {key: (old, new) for key, (old, new) in pairs.items() if old is not None and new is not None}


def _ruled_out(test: UnitTest, finding: Finding, settings: GateSettings) -> float | None:
    if finding == "held":
        return settings.drop
    if finding != "undecided":
        return None
    # Going down from the largest and stopping at the first that stands needs no correction for their number.
    drawn = [case.results[trial] for case, trial in test.pooled.counted]
    smallest = None
    for drop in (step / DROP_STEPS for step in range(DROP_STEPS - 1, 0, -1)):
        if drop < settings.drop or not _rules_out(drop, drawn, settings):
            break
        smallest = drop
    return smallest


def _rules_out(drop: float, drawn: list[Scores], settings: GateSettings) -> bool:
    margin = Margin(settings.false_alarm, settings.miss, drop)
    for scores in drawn:
        margin.add(*scores)
        if margin.held:
            return True
    return False


def _more_pairs(test: UnitTest, settings: GateSettings) -> int:
    pooled = test.pooled.pairs_expected()
    single = sum(case.pairs_expected() for case in test.open_cases.values())
    return max(ceil(pooled) if isfinite(pooled) else settings.max_pairs, single)
