"""Tests each case alone. One broken case in twenty moves the pass rate too little for the pooled test to see."""

from functools import lru_cache
from math import exp, log, sqrt, ulp
from operator import mul
from statistics import fmean
from typing import Literal, NamedTuple

from ..stats.sequential import MISS_SPENT
from .results import ERRORED, NOT_PASSED, Failure, Kind, Pair, Result, Side

BREAKS = ((0.98, 0.02), (0.98, 0.25), (0.6, 0.02))
"""The breaks to look for, as how often something held before and holds now: lost, mostly lost, and flaky and lost."""
MOST_ERRORS = 6
TRIES_TO_PASS = 20
"""A new case gets this many trials in which to pass once."""


class Table(NamedTuple):
    """How many pairs something held in, by side."""

    both: int = 0
    old_only: int = 0
    new_only: int = 0
    neither: int = 0

    def add(self, old: bool, new: bool) -> "Table":
        both, old_only, new_only, neither = self
        if old:
            return Table(both + new, old_only + (not new), new_only, neither)
        return Table(both, old_only, new_only + new, neither + (not new))

    def log_likelihood(self, old_rate: float, new_rate: float) -> float:
        return sum(map(mul, self, _log_chances(old_rate, new_rate)))


@lru_cache(maxsize=4096)
def _log_chances(old: float, new: float) -> list[float]:
    """Returns the log of the chance of each entry of a table, where the sides hold independently at these rates."""
    chances = old * new, old * (1 - new), (1 - old) * new, (1 - old) * (1 - new)
    return [log(chance or ulp(0)) for chance in chances]


@lru_cache(maxsize=4096)
def odds_of_no_break(table: Table) -> float:
    """Returns how much better one unchanged rate explains the pairs than the likeliest break does, as a logarithm."""
    rate = (2 * table.both + table.old_only + table.new_only) / (2 * sum(table) or 1)
    return table.log_likelihood(rate, rate) - max(table.log_likelihood(*rates) for rates in BREAKS)


@lru_cache(maxsize=4096)
def evidence_of_break(table: Table, breaks: tuple[tuple[float, float], ...] = BREAKS) -> float:
    """Returns the log of an e-value. If nothing changed, it ever reaches log(1 / x) with a chance of at most x.

    Each break is set against the rate midway between its two, which is valid whatever the true rate on each fixture.
    """
    odds = [table.log_likelihood(old, new) - table.log_likelihood(*[(old + new) / 2] * 2) for old, new in breaks]
    best = max(odds)
    return best + log(fmean([exp(each - best) for each in odds]))


class CaseTest:
    """Reads one case's pairs in order, and follows each thing that has failed in them by itself.

    The case is cleared when none of those looks broken, which takes two pairs if nothing fails. A later pair can open
    it again. It is convicted when one of them has lost too often for chance.

    The new side runs first. If nothing goes wrong in it, the old side can have done no better, and need not be run.
    """

    def __init__(self, name: str, false_alarm: float, miss: float, *, paired: bool, must_pass: bool) -> None:
        self.name = name
        self.pairs: list[Pair] = []
        """Those that have been read."""
        self.finished: dict[Side, dict[int, Result]] = {"old": {}, "new": {}}
        """The results that wait to be read, by number."""
        self.started = 0
        self.old_started: set[int] = set()
        self.lacks_old_cost = False
        """Whether it has yet to show what the old side spends, and that matters."""
        self.tables: dict[Failure, Table] = {NOT_PASSED: Table()}
        self.broken: Failure | None = None
        self.must_pass = must_pass
        """Whether it is new, and has yet to pass on any model."""
        self.errors = 0
        self._paired = paired
        self._flawless = True
        self._is_clear = False
        self._false_alarm = false_alarm
        self._odds_to_clear = -log(miss * MISS_SPENT)
        self._never_failed = Table()
        """The table of anything that has not failed yet."""
        self._suspects: dict[Failure, Table] = {}
        """The pairs since each thing's first loss, in the order of those losses."""

    @property
    def state(self) -> Literal["open", "cleared", "broken", "unmeasured"]:
        counted = len(self.pairs) - self.errors
        if self.broken:
            return "broken"
        if self.errors > counted:
            return "unmeasured" if self.errors >= MOST_ERRORS else "open"
        if not counted or self.lacks_old_cost or (self.must_pass and counted < TRIES_TO_PASS):
            return "open"
        return "cleared" if self._is_clear or not self._paired else "open"

    @property
    def pairs_wanted(self) -> int:
        """How many pairs to have under way: one while a loss may be chance, and more as the losses mount."""
        if self.state != "open":
            return 0
        return max(1, *(min(table.old_only - table.new_only - 1, 3) for table in self.tables.values()))

    def looks_lower(self, standard_errors: float) -> bool:
        """Whether it is in doubt, and something has lost this much more often than won. It is only a hint."""
        tables = () if self._is_clear else self.tables.values()
        return any(lost - won >= standard_errors * sqrt(lost + won) > 0 for _, lost, won, _ in tables)

    @property
    def has_old(self) -> bool:
        return any(pair.old for pair in self.pairs)

    @property
    def wants_old(self) -> bool:
        """Whether its next pair gets an old side, whatever the new side does."""
        return self.lacks_old_cost or (not self._flawless and self.state == "open")

    @property
    def can_pass(self) -> bool:
        """Whether it has shown that it can hold: each check on some side, or for a judge's, any one of them."""
        results = [side for pair in self.pairs for side in pair if side and side.measured]
        never = _never_held(results)
        return bool(results) and not never.count(Kind.CHECK) and (not never.statements or never.score > 0)

    @property
    def has_passed(self) -> bool:
        """Whether the new side has passed. A judge's statements need not have held in the same trial."""
        checks_held = any(pair.new.measured and not pair.new.count(Kind.CHECK) for pair in self.pairs)
        return checks_held and not self.never_held.count(Kind.STATEMENT)

    @property
    def never_held(self) -> Result:
        """What has failed in every trial of the new side."""
        return _never_held([pair.new for pair in self.pairs if pair.new.measured])

    def lacks_old(self, number: int, *, wanted: bool) -> bool:
        """Whether a pair's new side has finished, and its old side should now start."""
        new = self.finished["new"].get(number) if self._paired and number not in self.old_started else None
        return bool(new and (wanted or new.failures))

    @property
    def finished_pairs(self) -> list[Pair]:
        """`pairs`, and those that were started ahead and never read. They decide nothing, but a report counts them."""
        old, new = self.finished["old"], self.finished["new"]
        return self.pairs + [Pair(old.get(number), new[number]) for number in sorted(new)]

    def read_next(self, *, want_old: bool) -> Pair | None:
        """Counts the next pair, if it has finished."""
        number, old, new = len(self.pairs), self.finished["old"], self.finished["new"]
        under_way = number in self.old_started and number not in old
        if number not in new or under_way or self.lacks_old(number, wanted=want_old):
            return None
        pair = Pair(old.pop(number, None), new.pop(number))
        self.pairs.append(pair)
        self._flawless &= pair.flawless
        self.lacks_old_cost &= not pair.old
        if not pair.counts:
            self.errors += 1
        elif self._paired:
            self._compare(pair, can_convict=want_old and pair.live)
        return pair

    def _compare(self, pair: Pair, *, can_convict: bool) -> None:
        old, new = (pair.old or pair.new).failures, pair.new.failures
        for failure in sorted(self.tables.keys() | old | new) if pair.measured else (NOT_PASSED, ERRORED):
            held = failure not in old, failure not in new
            self.tables[failure] = self.tables.get(failure, self._never_failed).add(*held)
            if can_convict and failure in self._suspects:
                self._suspects[failure] = self._suspects[failure].add(*held)
            elif held == (True, False):
                self._suspects.setdefault(failure, Table())
        self._never_failed = self._never_failed.add(True, True)
        self._is_clear = min(map(odds_of_no_break, (self._never_failed, *self.tables.values()))) >= self._odds_to_clear
        # The nth suspect gets 1 / (n² + n) of the false alarms, so the shares do not depend on the number of checks.
        for rank, (failure, table) in enumerate(self._suspects.items(), 1):
            is_losing = table.old_only > table.new_only
            if is_losing and evidence_of_break(table) >= log(rank * (rank + 1) / self._false_alarm):
                self.broken = self.broken or failure


def _never_held(results: list[Result]) -> Result:
    """Returns a result whose failures are those that all of `results` share."""
    if not results:
        return Result()
    return Result(frozenset.intersection(*(result.failures for result in results)), statements=results[0].statements)
