"""Makes the gate's decisions, as a state machine that hands out trials and takes their results. It does no I/O."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import ceil, isfinite, log
from random import Random
from typing import Literal, NamedTuple

from ..settings import GateSettings
from ..stats.sequential import Count, Margin
from .cases import MOST_ERRORS, CaseTest, Table, evidence_of_break
from .cost import MEASURES, Spending, may_have_risen
from .results import Kind, Pair, Result, Side

Question = Literal["pass rate", "floor", "default floor", "checks", "loading", "scripts", "errors"]

FALSE_ALARM_SHARES: dict[Question | Literal["cases", "total break"], float] = {
    "pass rate": 0.4,
    "total break": 0.2,
    "floor": 0.1,
    "cases": 0.1,
    "checks": 0.08,
    "loading": 0.04,
    "scripts": 0.04,
    "errors": 0.04,
}
COUNTED_KINDS: dict[Question, tuple[Kind, ...]] = {
    "errors": (Kind.ERROR,),
    "loading": (Kind.LOADING,),
    "scripts": (Kind.SCRIPT,),
    "checks": (Kind.CHECK, Kind.STATEMENT),
}
"""Beside the pass rate, these ask which side of each pair had more failures of a kind."""

TOTAL_BREAK = ((0.9, 0.01),)
"""A test for this fall in the pass rate needs four lost pairs, where a bet needs eight."""

FIRST_PAIRS = 3
"""These always get an old side."""
FLAWS_WORTH_PAIRING = 0.1
"""Once this share of fixtures shows a flaw, an old side saves more trials than it costs."""
LOOKS_LOWER, COUNT_LOOKS_LOWER = 1.0, 2.0
"""Stored trials are put aside while the new side trails by this many standard errors, since only live ones can convict.
Against a stored count it trails by chance far more often."""

DEFAULT_FLOOR = 0.5
DEFAULT_FLOOR_MARGIN = 0.2
DEFAULT_FLOOR_ERROR_RATE = 0.05
DEFAULT_FLOOR_DRAWS = 80
"""A new skill that is still this near the default floor has not shown that it reaches it."""

MOST_ERROR_SHARE = 1 / 3
SPARE_SHARE = 16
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
    pooled: bool = False
    """Whether its cases are the trigger cases of several skills, beside one whose description changed."""
    always_old: bool = False
    """Whether every fixture needs its old side, which alone can use a file that was removed."""
    seeks_gain: bool = False
    """Whether a gain in its pass rate would confirm that the new version is better."""

    @property
    def sides(self) -> int:
        return 2 if self.paired else 1

    def max_pairs(self, settings: GateSettings) -> int:
        return settings.max_pairs or max(1000, 10 * len(self.cases))


class Fixture(NamedTuple):
    """Trial `number` (from 0) of a case."""

    unit: Unit
    case: str
    number: int


class NextTrial(NamedTuple):
    """One side of a fixture. Each is handed out at most once, and the old only after the new has finished."""

    fixture: Fixture
    side: Side
    may_reuse: bool = False
    """Whether it may be given a stored trial's fixture and replies."""
    fair_sample: bool = True
    """False for an old side that is run only because the new one failed."""


class UnitTest:
    """Draws cases at random until the pooled questions are settled, and then tests each case that is not yet cleared.

    Results are read in an order that depends on the seed and on earlier results alone. Pairs are started ahead of that
    order, but one that finishes early cannot bias the evidence.
    """

    def __init__(
        self, unit: Unit, settings: GateSettings, false_alarm: float, rivals: int, seed: int, false_gain: float
    ) -> None:
        """`rivals` is the number of models, of which the best must reach the default floor."""
        self.unit = unit
        self.conclusion: Conclusion | None = None
        self.fallen: Question | None = None
        self.culprit: CaseTest | None = None
        """The case that broke, or that could not be measured."""
        self.drawn: list[Pair] = []
        """The pairs behind the pooled questions."""
        self.started = 0
        """The fixtures that were handed out."""
        case_alarm = false_alarm * FALSE_ALARM_SHARES["cases"] / len(unit.cases)
        self.cases = {
            name: CaseTest(
                name,
                case_alarm,
                settings.miss,
                paired=unit.paired,
                must_pass=unit.new_cases and name not in unit.known_failures,
            )
            for name in unit.cases
        }
        self._pool = [case for name, case in self.cases.items() if name not in unit.known_failures]
        self.margins = _margins(unit, settings, false_alarm, rivals) if self._pool else {}
        self.gain = Margin(false_gain, settings.miss, settings.drop) if unit.seeks_gain else None
        """The test of the pass rate with the sides swapped: it falls on a gain, and holds if that is under `drop`."""
        self._settings = settings
        self._random = Random(f"{seed}/{unit.skill}/{unit.setting}")
        self._draws: deque[CaseTest] = deque()
        self._drawing = bool(self.margins)
        self._errors = self._errors_in_a_row = self._hidden_losses = self._losses = self._flaws = 0
        self._passes = Table()
        """The drawn pairs that can convict."""
        self._total_break = -log(false_alarm * FALSE_ALARM_SHARES["total break"])
        self._watching_cost = self._old_is_free = False

    def next_trial(self) -> NextTrial | None:
        if self.conclusion:
            return None
        for case, number, want_old in self._due():
            if case.lacks_old(number, wanted=want_old):
                case.old_started.add(number)
                return NextTrial(Fixture(self.unit, case.name, number), "old", fair_sample=want_old)
            if number == case.started and self.started < self.unit.max_pairs(self._settings):
                self.started += 1
                case.started += 1
                return NextTrial(Fixture(self.unit, case.name, number), "new", self._may_reuse(case))
        return None

    @property
    def has_gained(self) -> bool:
        return bool(self.gain and self.gain.fell)

    def advance(self) -> None:
        """Reads the results that are due, as far as they have finished."""
        while not self.conclusion and (self._read_draw() if self._drawing else self._read_cases()):
            pass

    def spending(self) -> dict[str, Spending]:
        cases = [case.pairs for case in self.cases.values()]
        return {measure: found for measure in MEASURES if (found := Spending.of(measure, cases))}

    def trials_expected(self) -> int:
        """Estimates how many more trials would settle it."""
        pooled = max((margin.pairs_expected() for margin in self._open_margins()), default=1)
        single = sum(2 * case.pairs_wanted for case in self.cases.values())
        pairs = max(ceil(pooled) if isfinite(pooled) else self.unit.max_pairs(self._settings), single)
        return pairs * (self.unit.sides if self._flaws or not self.drawn else 1)

    def _due(self) -> Iterator[tuple[CaseTest, int, bool]]:
        """Yields the pairs that are worth having under way, and whether each gets an old side in any event."""
        if self._drawing:
            ahead = Counter[CaseTest]()
            for place, case in enumerate(self._upcoming(max(self._horizon(), len(self.drawn) // SPARE_SHARE))):
                yield case, len(case.pairs) + ahead[case], self._draw_wants_old(case, place)
                ahead[case] += 1
            # Where the draws may soon convict by themselves, a pair spent on a single case would be wasted.
            if self._losses + self._errors + 1 > BROKEN_LOSS * (len(self.drawn) + 1):
                return
        for case in self.cases.values():
            for number in range(len(case.pairs), len(case.pairs) + case.pairs_wanted):
                yield case, number, self._case_wants_old(case)

    def _horizon(self) -> int:
        """Returns the fewest further draws that could settle the pooled questions."""
        horizon = min((margin.horizon() for margin in self._open_margins()), default=1)
        if self.unit.paired and not self.drawn:
            return FIRST_PAIRS
        if self.unit.paired:
            each_loss = evidence_of_break(Table(old_only=1), TOTAL_BREAK)
            horizon = min(horizon, ceil((self._total_break - evidence_of_break(self._passes, TOTAL_BREAK)) / each_loss))
        return horizon

    def _draw_wants_old(self, case: CaseTest, ahead: int = 0) -> bool:
        """Whether a draw gets an old side. Earlier draws decide, as one run after a failure would favour the old."""
        drawn = len(self.drawn) + ahead
        # Only errors on the old side can show that those on the new are chance.
        is_flawed = self._flaws >= FLAWS_WORTH_PAIRING * drawn or self._hidden_losses > 0
        return drawn < FIRST_PAIRS or is_flawed or self._watching_cost or self._case_wants_old(case)

    def _case_wants_old(self, case: CaseTest) -> bool:
        return self.unit.always_old or self.unit.seeks_gain or not self._pool or self._old_is_free or case.wants_old

    def _may_reuse(self, case: CaseTest) -> bool:
        limit = COUNT_LOOKS_LOWER if self._settings.reuse_counts else LOOKS_LOWER
        margins = self._open_margins()
        # A floor speaks of today's model, of which stored replies say nothing.
        if not self.unit.paired or any(margin.floor for margin in margins):
            return False
        return not any(test.looks_lower(limit) for test in (case, *margins))

    def _upcoming(self, count: int) -> islice:
        """Returns the next draws. They are made with replacement, which makes the pairs independent and alike."""
        while len(self._draws) < count:
            self._draws.append(self._random.choice(self._pool))
        return islice(self._draws, count)

    def _open_margins(self) -> list[Margin]:
        gain = [self.gain] if self.gain and not self.has_gained else []
        return [margin for margin in (*self.margins.values(), *gain) if not margin.held]

    def _read_draw(self) -> bool:
        case = next(self._upcoming(1))
        want_old = self._draw_wants_old(case)
        if not (pair := case.read_next(want_old=want_old)):
            return False
        self._draws.popleft()
        self.drawn.append(pair)
        self._flaws += not pair.flawless
        # An old side that costs nothing is worth having, if only for the next gate to find in the store.
        self._old_is_free = bool(pair.old and pair.old.free and not pair.new.stored)
        if self.gain and pair.old and not self.has_gained:
            # An error may hide a loss, so here it counts at its worst, even one that a skill can cause.
            self.gain.add(pair.new.passed, pair.old.passed or not pair.old.measured)
        if pair.counts:
            self._errors_in_a_row = 0
            self._count(pair, can_convict=want_old and pair.live)
        else:
            self._count_error(pair)
            # Where only a failure brings an old side, an error in that must not drop the failure.
            if pair.new.measured and not want_old:
                self._count(Pair(Result(), pair.new), can_convict=False)
        if case.broken and not self.conclusion:
            self.conclusion, self.culprit = "case-broke", case
        self._drawing = bool(self._open_margins())
        if pair.new.tokens or pair.new.cost:
            self._watching_cost = self._cost_may_have_risen()
        return True

    def _count(self, pair: Pair, *, can_convict: bool) -> None:
        old, new = pair.old or pair.new, pair.new
        self._losses += old.passed - new.passed
        # An error may hide a failure. The losses that errors would add if they did count against a pass.
        unseen = max(0, self._hidden_losses)
        for question, margin in self.margins.items():
            if kinds := COUNTED_KINDS.get(question):
                more_failures = new.count(*kinds) - old.count(*kinds) if pair.measured or question == "errors" else 0
                margin.add(more_failures > 0, more_failures < 0, can_convict=can_convict)
            elif question == "pass rate" and old.count_stored and self._is_worth_using(old.count_stored, new):
                margin.add_against(old.count_stored, new.passed, unseen)
            else:
                score = new.score if question == "default floor" else new.passed
                margin.add(old.passed, score, unseen, can_convict if margin.floor is None else not new.stored)
            too_near = question == "default floor" and len(self.drawn) >= DEFAULT_FLOOR_DRAWS and not margin.held
            if margin.fell or too_near:
                self.conclusion, self.fallen = "fell", question
                return
        if can_convict and self.unit.paired:
            self._passes = self._passes.add(old.passed, new.passed)
            if evidence_of_break(self._passes, TOTAL_BREAK) >= self._total_break:
                self.conclusion, self.fallen = "fell", "pass rate"

    def _is_worth_using(self, stored: Count, new: Result) -> bool:
        """Whether to use the stored count. A pair says more if its sides shared replies, or if trials seldom pass."""
        return not new.stored and stored.passed >= 2 * self._settings.drop * stored.trials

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
            while (state := case.state) == "open" and case.read_next(want_old=self._case_wants_old(case)):
                pass
            by_state.setdefault(state, case)
        if "broken" in by_state:
            self.conclusion, self.culprit = "case-broke", by_state["broken"]
        elif "open" in by_state:
            return False
        elif "unmeasured" in by_state:
            self.conclusion, self.culprit = "errors", by_state["unmeasured"]
        elif (unpaired := [c for c in self.cases.values() if not c.has_old]) and self._cost_may_have_risen():
            for case in unpaired:
                case.lacks_old_cost = True
        elif self._pool and self._cost_is_unclear():
            self._drawing = self._watching_cost = True
        else:
            self.conclusion = "held"
        return True

    def _cost_may_have_risen(self) -> bool:
        cases = [case.pairs for case in self.cases.values()]
        return not self.unit.triggers and may_have_risen(cases, self._settings.cost_ratio)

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

    Start trials while `next_trial` gives them, and ask again after each `record`.
    It is over when `next_trial` gives None and nothing is under way, or as soon as `decided`. To stop earlier, at a
    cap on trials or dollars, just stop asking: what `tests` have concluded is valid at any moment.
    """

    def __init__(self, units: Sequence[Unit], settings: GateSettings, seed: int, gain_attempt: int = 1) -> None:
        rivals = Counter((unit.skill, unit.group) for unit in units)
        false_gain = false_gain_rate(settings, gain_attempt or 1) / max(1, sum(unit.seeks_gain for unit in units))
        # Any unit can raise an alarm, so they share the false alarms. All must pass, so each keeps the whole miss rate.
        self.tests = {
            unit: UnitTest(
                unit, settings, settings.false_alarm / len(units), rivals[unit.skill, unit.group], seed, false_gain
            )
            for unit in units
        }
        self._open = deque(self.tests.values())

    @property
    def decided(self) -> bool:
        return not self._open

    def next_trial(self) -> NextTrial | None:
        """Returns the next to start, rotating through the units. None while those under way could be enough."""
        for _ in range(len(self._open)):
            self._open.rotate(-1)
            if trial := self._open[-1].next_trial():
                return trial
        return None

    def record(self, fixture: Fixture, side: Side, result: Result) -> None:
        """Takes results in any order. An old side that costs nothing may be given unasked, before the new."""
        test = self.tests[fixture.unit]
        case = test.cases[fixture.case]
        case.finished[side][fixture.number] = result
        if side == "old":
            case.old_started.add(fixture.number)
        self._advance(test)
        for passed in [case for case in test.cases.values() if case.must_pass and case.has_passed]:
            self._mark_passed(fixture.unit.skill, passed.name)

    def _mark_passed(self, skill: str, case: str) -> None:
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


def false_gain_rate(settings: GateSettings, attempt: int) -> float:
    """How often this attempt may confirm a gain that is not there. All attempts together add up to `false_alarm`."""
    return settings.false_alarm / (attempt * (attempt + 1))


def is_regression(test: UnitTest) -> bool:
    return test.conclusion == "case-broke" or (test.conclusion == "fell" and test.fallen != "default floor")
