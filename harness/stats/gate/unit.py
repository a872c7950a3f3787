"""One unit's two tests, the pooled one and the watch on each case, sharing one supply of pairs."""

from random import Random

from .cases import CaseWatch, losses_to_convict
from .pooled import PooledTest
from .records import VERDICTS, Finding, Pair, Scores, Unit
from .settings import GateSettings

CASE_SHARE = 0.1
"""The part of a unit's false alarms that goes to single cases. Each halving costs a broken case one more pair."""


class UnitTest:
    def __init__(self, unit: Unit, settings: GateSettings, false_alarm: float, seed: int) -> None:
        random = Random(f"{seed}/{unit.skill}/{unit.model}")
        losses_needed = losses_to_convict(false_alarm * CASE_SHARE / len(unit.cases))
        watches = [CaseWatch(name, losses_needed) for name in random.sample(unit.cases, len(unit.cases))]
        self.unit = unit
        self.cases = {case.name: case for case in watches}
        self.pooled = PooledTest(watches, unit.paired, settings, false_alarm * (1 - CASE_SHARE), random)
        self.finding: Finding | None = None
        self.culprit: CaseWatch | None = None
        self.open_cases = dict(self.cases)
        self.started = 0
        self._max_pairs = settings.max_pairs
        self._suspects: dict[str, CaseWatch] = {}

    def next_pair(self) -> Pair | None:
        if self.started == self._max_pairs:
            return None
        if self._suspects and (pair := self._start_one_of(self._suspects)):
            return pair
        while self.finding is None and self.pooled.wants_a_draw():
            case = self.pooled.draw()
            if case.drawn > case.started:
                return self._start(case)
            self._decide()
        return self._start_one_of(self.open_cases)

    def record(self, name: str, trial: int, scores: Scores) -> None:
        case = self.cases[name]
        case.results[trial] = scores
        if self.finding is not None:
            return
        if case.state == "open":
            self._watch(case)
        self._decide()

    def evidence(self) -> dict[tuple[str, int], Scores]:
        """The pairs that either test has counted."""
        read = [(case, trial) for case in self.cases.values() for trial in range(case.read)]
        return {(case.name, trial): case.results[trial] for case, trial in self.pooled.counted + read}

    def _start_one_of(self, cases: dict[str, CaseWatch]) -> Pair | None:
        if self.finding is None and not self.pooled.looks_broken():
            for case in cases.values():
                if case.wants_a_trial():
                    return self._start(case)
        return None

    def _start(self, case: CaseWatch) -> Pair:
        self.started += 1
        case.started += 1
        return Pair(self.unit, case.name, case.started - 1)

    def _watch(self, case: CaseWatch) -> None:
        case.catch_up()
        if case.state != "open":
            del self.open_cases[case.name]
            self._suspects.pop(case.name, None)
            if case.state != "cleared":
                self.culprit = case
        elif case.losses:
            self._suspects[case.name] = case

    def _decide(self) -> None:
        self.pooled.catch_up()
        pooled = self.pooled.finding
        if pooled is not None and VERDICTS[pooled] == "regression":
            self.finding, self.culprit = pooled, None
        elif self.culprit is not None:
            self.finding = "case-broke" if self.culprit.state == "broken" else "errors"
        elif pooled is None:
            return
        elif VERDICTS[pooled] != "pass":
            self.finding = pooled
        elif not self.open_cases:
            self.finding = pooled if any(1 in scores for scores in self.evidence().values()) else "never-passes"
