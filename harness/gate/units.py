"""Makes the gate's decisions, as a state machine that hands out fixtures and takes their results. It does no I/O."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from math import ceil, isfinite
from random import Random
from typing import Literal, NamedTuple

from ..settings import GateSettings
from ..stats.sequential import Margin
from .cases import MOST_ERRORS, CaseTest
from .cost import MEASURES, Spending
from .results import Kind, Pair

Question = Literal["pass rate", "floor", "default floor", "checks", "loading", "scripts", "errors"]

FALSE_ALARM_SHARES: dict[Question | Literal["cases"], float] = {
    "pass rate": 0.55,
    "floor": 0.1,
    "cases": 0.1,
    "checks": 0.1,
    "loading": 0.05,
    "scripts": 0.05,
    "errors": 0.05,
}
COUNTED_KINDS: dict[Question, tuple[Kind, ...]] = {
    "errors": (Kind.ERROR,),
    "loading": (Kind.LOADING,),
    "scripts": (Kind.SCRIPT,),
    "checks": (Kind.CHECK, Kind.STATEMENT),
}
"""Beside the pass rate, these ask which side of each pair had more failures of a kind."""

DEFAULT_FLOOR = 0.5
DEFAULT_FLOOR_MARGIN = 0.2
DEFAULT_FLOOR_ERROR_RATE = 0.05
DEFAULT_FLOOR_DRAWS = 80
"""A new skill that is still this near the default floor has not shown that it reaches it."""

MOST_ERROR_SHARE = 1 / 3
SPARE_SHARE = 8
"""One pair may be under way for this many counted, so that a long test keeps its concurrency near a boundary."""
BROKEN_LOSS = 0.25

Conclusion = Literal["held", "fell", "case-broke", "errors"]


@dataclass(frozen=True, eq=False)
class Unit:
    """A group of one skill's cases on one model, which must pass by itself."""

    skill: str
    setting: str
    """The model, with the header, host and location where they vary."""
    cases: tuple[str, ...]
    group: str = ""
    """Which of the skill's cases these are, where they are not just its existing tasks."""
    paired: bool = True
    """False where there is no old version to run, or it is the same as the new."""
    new_cases: bool = False
    new_skill: bool = False
    triggers: bool = False
    known_failures: frozenset[str] = frozenset()

    @property
    def sides(self) -> int:
        return 2 if self.paired else 1

    def max_pairs(self, settings: GateSettings) -> int:
        return settings.max_pairs or max(1000, 10 * len(self.cases))


class Fixture(NamedTuple):
    """Trial `number` (from 0) of a case, to run on each side. Each is handed out at most once."""

    unit: Unit
    case: str
    number: int


class UnitTest:
    """Draws cases at random until the pooled questions are settled, and then tests each case that is not yet cleared.

    Results are read in an order that depends on the seed and on earlier results alone. Pairs are started ahead of that
    order, but one that finishes early cannot bias the evidence.
    """

    def __init__(self, unit: Unit, settings: GateSettings, false_alarm: float, rivals: int, seed: int) -> None:
        """`rivals` is the number of models, of which the best must reach the default floor."""
        self.unit = unit
        self.conclusion: Conclusion | None = None
        self.fallen: Question | None = None
        self.culprit: CaseTest | None = None
        """The case that broke, or that could not be measured."""
        self.drawn: list[Pair] = []
        """The pairs behind the pooled questions."""
        self.started = 0
        case_alarm = false_alarm * FALSE_ALARM_SHARES["cases"] / len(unit.cases)
        self.cases = {
            name: CaseTest(
                name, case_alarm, settings.miss, must_pass=unit.new_cases and name not in unit.known_failures
            )
            for name in unit.cases
        }
        self._pool = [case for name, case in self.cases.items() if name not in unit.known_failures]
        self.margins = _margins(unit, settings, false_alarm, rivals) if self._pool else {}
        self._settings = settings
        self._random = Random(f"{seed}/{unit.skill}/{unit.setting}")
        self._draws: deque[CaseTest] = deque()
        self._drawing = bool(self.margins)
        self._errors = self._errors_in_a_row = self._hidden_losses = self._losses = 0

    def next_fixture(self) -> Fixture | None:
        if self.conclusion or self.started == self.unit.max_pairs(self._settings) or not (case := self._next_case()):
            return None
        self.started += 1
        case.started += 1
        return Fixture(self.unit, case.name, case.started - 1)

    def advance(self) -> None:
        """Reads the results that are due, as far as they have finished."""
        while not self.conclusion and (self._read_draw() if self._drawing else self._read_cases()):
            pass

    def spending(self) -> dict[str, Spending]:
        cases = [case.pairs for case in self.cases.values()]
        return {measure: found for measure in MEASURES if (found := Spending.of(measure, cases))}

    def pairs_expected(self) -> int:
        """Estimates how many more pairs would settle it."""
        pooled = max((margin.pairs_expected() for margin in self._open_margins()), default=1)
        single = sum(2 * case.pairs_wanted for case in self.cases.values())
        return max(ceil(pooled) if isfinite(pooled) else self.unit.max_pairs(self._settings), single)

    def _next_case(self) -> CaseTest | None:
        if self._drawing:
            horizon = min((margin.horizon() for margin in self._open_margins()), default=1)
            ahead = Counter[CaseTest]()
            for case in self._upcoming(max(horizon, len(self.drawn) // SPARE_SHARE)):
                ahead[case] += 1
                if case.started < len(case.pairs) + ahead[case]:
                    return case
            # Where the draws may soon convict by themselves, a pair spent on a single case would be wasted.
            if self._losses + self._errors + 1 > BROKEN_LOSS * (len(self.drawn) + 1):
                return None
        return next((case for case in self.cases.values() if case.started < len(case.pairs) + case.pairs_wanted), None)

    def _upcoming(self, count: int) -> islice:
        """Returns the next draws. They are made with replacement, which makes the pairs independent and alike."""
        while len(self._draws) < count:
            self._draws.append(self._random.choice(self._pool))
        return islice(self._draws, count)

    def _open_margins(self) -> list[Margin]:
        return [margin for margin in self.margins.values() if not margin.held]

    def _read_draw(self) -> bool:
        case = next(self._upcoming(1))
        if not (pair := case.read_next()):
            return False
        self._draws.popleft()
        self.drawn.append(pair)
        if pair.counts:
            self._errors_in_a_row = 0
            self._count(pair)
        else:
            self._count_error(pair)
        if case.broken and not self.conclusion:
            self.conclusion, self.culprit = "case-broke", case
        self._drawing = bool(self._open_margins())
        return True

    def _count(self, pair: Pair) -> None:
        old, new = pair.old or pair.new, pair.new
        self._losses += old.passed - new.passed
        for question, margin in self.margins.items():
            if kinds := COUNTED_KINDS.get(question):
                more_failures = new.count(*kinds) - old.count(*kinds) if pair.measured or question == "errors" else 0
                margin.add(more_failures > 0, more_failures < 0)
            else:
                # An error may hide a failure. The losses that errors would add if they did count against a pass.
                score = new.score if question == "default floor" else new.passed
                margin.add(old.passed, score, unseen=max(0, self._hidden_losses))
            too_near = question == "default floor" and len(self.drawn) >= DEFAULT_FLOOR_DRAWS and not margin.held
            if margin.fell or too_near:
                self.conclusion, self.fallen = "fell", question
                return

    def _count_error(self, pair: Pair) -> None:
        self._errors += 1
        self._errors_in_a_row += 1
        self._hidden_losses += (pair.old is None or pair.old.passed) - pair.new.passed
        too_frequent = self._errors >= max(2 * MOST_ERRORS, MOST_ERROR_SHARE * len(self.drawn))
        if too_frequent or self._errors_in_a_row == MOST_ERRORS:
            self.conclusion = "errors"

    def _read_cases(self) -> bool:
        by_state: dict[str, CaseTest] = {}
        for case in self.cases.values():
            while (state := case.state) == "open" and case.read_next():
                pass
            by_state.setdefault(state, case)
        if "broken" in by_state:
            self.conclusion, self.culprit = "case-broke", by_state["broken"]
        elif "open" in by_state:
            return False
        elif "unmeasured" in by_state:
            self.conclusion, self.culprit = "errors", by_state["unmeasured"]
        elif self._pool and self._cost_is_unclear():
            self._drawing = True
        else:
            self.conclusion = "held"
        return True

    def _cost_is_unclear(self) -> bool:
        ratio, amounts = self._settings.cost_ratio, () if self.unit.triggers else self.spending().values()
        over = [amount for amount in amounts if amount.exceeds(ratio)]
        return bool(over) and not any(amount.clearly_exceeds(ratio) for amount in over)


def _margins(unit: Unit, settings: GateSettings, false_alarm: float, rivals: int) -> dict[Question, Margin]:
    def margin(question: Question, drop: float, floor: float | None = None) -> Margin:
        return Margin(false_alarm * FALSE_ALARM_SHARES[question], settings.miss, drop, floor)

    margins: dict[Question, Margin] = {}
    if unit.paired:
        margins["pass rate"] = margin("pass rate", settings.drop)
        # About twice the drop: these are to catch a plain break, and should seldom outlast the test of the pass rate.
        margins |= {question: margin(question, 1 - (1 - settings.drop) ** 2) for question in COUNTED_KINDS}
    if settings.floor:
        margins["floor"] = margin("floor", settings.drop, settings.floor)
    elif unit.new_skill:
        rate = DEFAULT_FLOOR_ERROR_RATE
        margins["default floor"] = Margin(rate, rate / rivals, DEFAULT_FLOOR_MARGIN, DEFAULT_FLOOR)
    return margins


class Gate:
    """Runs the tests of all units side by side.

    Start fixtures while `next_fixture` gives them, and ask again after each `record`.
    It is over when `next_fixture` gives None and nothing is under way, or as soon as `decided`. To stop earlier, at a
    cap on trials or dollars, just stop asking: what `tests` have concluded is valid at any moment.
    """

    def __init__(self, units: Sequence[Unit], settings: GateSettings, seed: int) -> None:
        rivals = Counter((unit.skill, unit.group) for unit in units)
        # Any unit can raise an alarm, so they share the false alarms. All must pass, so each keeps the whole miss rate.
        self.tests = {
            unit: UnitTest(unit, settings, settings.false_alarm / len(units), rivals[unit.skill, unit.group], seed)
            for unit in units
        }
        self._open = deque(self.tests.values())

    @property
    def decided(self) -> bool:
        return not self._open

    def next_fixture(self) -> Fixture | None:
        """Returns the next to start, rotating through the units. None while those under way could be enough."""
        for _ in range(len(self._open)):
            self._open.rotate(-1)
            if fixture := self._open[-1].next_fixture():
                return fixture
        return None

    def record(self, fixture: Fixture, pair: Pair) -> None:
        """Takes results in any order."""
        test = self.tests[fixture.unit]
        case = test.cases[fixture.case]
        case.finished[fixture.number] = pair
        self._advance(test)
        for passed in [case for case in test.cases.values() if case.must_pass and case.has_passed]:
            self._excuse(fixture.unit.skill, passed.name)

    def _excuse(self, skill: str, case: str) -> None:
        """Stops trying a new case on the other models, once it has passed on one."""
        for unit, test in self.tests.items():
            if unit.skill == skill and case in test.cases:
                test.cases[case].must_pass = False
                self._advance(test)

    def _advance(self, test: UnitTest) -> None:
        if test not in self._open:
            return
        test.advance()
        if is_regression(test):
            self._open.clear()
        elif test.conclusion:
            self._open.remove(test)


def is_regression(test: UnitTest) -> bool:
    return test.conclusion == "case-broke" or (test.conclusion == "fell" and test.fallen != "default floor")
