"""The test of a unit's mean score, over cases drawn at random."""

from collections import deque
from random import Random

from .betting import Margin
from .cases import CaseWatch
from .records import Finding, Scores
from .settings import GateSettings

MOST_ERRORS = 5
"""This many errored pairs end the test if they come in a row, or are a larger share than the drop."""
LOOK_WITHOUT_FLOOR = 10
"""Draws for new cases that have no floor to meet: enough to report a rough score."""
SPARE_SHARE = 8
"""One pair may be in flight for this many counted, so a long test keeps its concurrency near a boundary."""
BROKEN_LOSS = 0.25


class PooledTest:
    """Cases are drawn with replacement, which makes the pairs independent and alike, as the bets require.

    A draw takes the case's next trial that this test has not used, even if a retest has already run it. So what is
    counted, and in which order, depends on the seed alone, and retests cannot bias it.
    """

    def __init__(
        self, cases: list[CaseWatch], paired: bool, settings: GateSettings, false_alarm: float, random: Random
    ) -> None:
        floors = [None] * paired + ([] if settings.floor is None else [settings.floor])
        self.margins = [Margin(false_alarm / len(floors), settings.miss, settings.drop, floor) for floor in floors]
        """Those still undecided."""
        self.finding: Finding | None = None
        self.counted: list[tuple[CaseWatch, int]] = []
        self._cases = cases
        self._random = random.random
        self._drop = settings.drop
        self._waiting: deque[tuple[CaseWatch, int]] = deque()
        self._errors = 0
        self._errors_in_a_row = 0
        self._loss = 0.0
        self._window = self._horizon()

    def wants_a_draw(self) -> bool:
        return self.finding is None and len(self._waiting) < self._window

    def looks_broken(self) -> bool:
        """Whether it may well end the unit soon by itself, which would waste any pair spent on a single case."""
        return self.finding is None and self._loss + 1 > BROKEN_LOSS * (len(self.counted) + 1)

    def draw(self) -> CaseWatch:
        case = self._cases[int(self._random() * len(self._cases))]
        self._waiting.append((case, case.drawn))
        case.drawn += 1
        return case

    def catch_up(self) -> None:
        """Count what has finished, in drawn order."""
        while self.finding is None and self._waiting:
            case, trial = self._waiting[0]
            if trial not in case.results:
                return
            self.counted.append(self._waiting.popleft())
            self.finding = self._count(case.results[trial])
            if self.finding is None:
                self._window = max(self._horizon(), len(self.counted) // SPARE_SHARE)

    def pairs_expected(self) -> float:
        if self.finding is not None:
            return 0
        return max([margin.pairs_expected() for margin in self.margins], default=self._horizon())

    def _count(self, scores: Scores) -> Finding | None:
        old, new = scores
        self._loss += 1 if old is None or new is None else old - new
        if None in scores:
            self._errors += 1
            self._errors_in_a_row += 1
            too_frequent = self._errors >= MOST_ERRORS and self._errors > self._drop * len(self.counted)
            if too_frequent or self._errors_in_a_row == MOST_ERRORS:
                return "errors"
        else:
            self._errors_in_a_row = 0
        if not self.margins:
            return "no-floor" if len(self.counted) == LOOK_WITHOUT_FLOOR else None
        for margin in self.margins:
            margin.add(old, new)
            if margin.fell:
                return "dropped" if margin.floor is None else "below-floor"
            if margin.held:
                self.margins = [other for other in self.margins if other is not margin]
        return None if self.margins else "held"

    def _horizon(self) -> int:
        return min(map(Margin.horizon, self.margins), default=LOOK_WITHOUT_FLOOR - len(self.counted))
