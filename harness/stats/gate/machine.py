"""The gate as a state machine: it hands out pairs, takes their scores and gives a verdict. It does no I/O."""

from collections import deque
from collections.abc import Sequence

from .records import VERDICTS, GateResult, Pair, Scores, Unit
from .settings import GateSettings
from .summary import summarise
from .unit import UnitTest


class Gate:
    """Start pairs while `next_pair` gives them, and ask again after each `record`.

    It is over when `next_pair` gives None and no pair is in flight, or as soon as `decided`. To stop earlier, at a cap
    on trials or dollars, just stop asking: `result` is valid at any moment.
    """

    def __init__(self, units: Sequence[Unit], settings: GateSettings, seed: int) -> None:
        """Each unit needs at least one case."""
        self._settings = settings
        # Any unit can raise an alarm, so they share the false alarms. All must pass, so each keeps the whole miss rate.
        self._tests = {unit: UnitTest(unit, settings, settings.false_alarm / len(units), seed) for unit in units}
        self._open = deque(self._tests.values())

    @property
    def decided(self) -> bool:
        """Whether the verdict is final, so that pairs still in flight may be cancelled."""
        return not self._open

    def next_pair(self) -> Pair | None:
        """The next pair to start, from each unit in turn. None while those in flight could be enough."""
        for _ in range(len(self._open)):
            if self.decided:
                break
            test = self._open[0]
            self._open.rotate(-1)
            if pair := test.next_pair():
                return pair
            self._close_if_found(test)
        return None

    def record(self, pair: Pair, old: float | None, new: float | None) -> None:
        """Take scores in [0, 1], or None for an error, in any order. `old` is ignored if the unit is not paired."""
        test = self._tests[pair.unit]
        test.record(pair.case, pair.trial, Scores(old if pair.unit.paired else 0.0, new))
        self._close_if_found(test)

    def result(self) -> GateResult:
        return GateResult(tuple(summarise(test, self._settings) for test in self._tests.values()))

    def _close_if_found(self, test: UnitTest) -> None:
        if test.finding is None or test not in self._open:
            return
        if VERDICTS[test.finding] == "regression":
            self._open.clear()
        else:
            self._open.remove(test)
