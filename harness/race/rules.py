"""Decides which trial a race needs next, and what its results show. It does no I/O, so simulations drive it too.

Arms and fixtures are numbered from 0, and fixture n is the same for every arm. Results are counted in the order of
their fixtures, whatever order they finish in. So a race's answer depends on its results alone, and quick failures
cannot outrun slow passes.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations
from math import ceil, inf, sqrt
from statistics import fmean
from typing import Literal, NamedTuple

from ..stats.sequential import MOST_AT_RISK, ROUNDING, Bet

ERROR_RATE = 0.05
ERRORS_IN_A_ROW_THAT_WITHDRAW = 10
FEWEST_AHEAD = 8
"""How many fixtures may start before the results ahead of them are in. It grows with the race."""
PRICING_TRIALS = 3
"""The trials that show what an arm costs, before any is tried in earnest."""
CLEARLY_COSTLIER = 4
"""The standard errors by which an arm must cost more, to need no further pricing."""
SLOWER_THAN_IDEAL = 1.3
"""A bet has to learn its stakes, so it takes about this much longer than one that knew them."""

State = Literal["open", "dropped", "good-enough", "withdrawn"]


class Result(NamedTuple):
    """A measured trial. None stands for an error."""

    passed: bool
    dollars: float | None = 0
    tokens: int = 0


@dataclass
class Arm:
    state: State = "open"
    counted: list[Result | None] = field(default_factory=list)
    """Its results on the first fixtures, which are all that any decision has seen."""
    beaten_by: int | None = None
    arrived: dict[int, Result | None] = field(default_factory=dict)
    """Its results on later fixtures."""
    started: int = 0
    """The fixtures before this one are under way, or done."""


class Race(ABC):
    """Hands out trials, and counts their results in order."""

    def __init__(self, arms: int, most_trials: int, margin: float) -> None:
        """`most_trials` is the most that one arm gets."""
        self.arms = [Arm() for _ in range(arms)]
        self.most_trials = most_trials
        self.margin = margin
        self._due = list(range(arms))
        """The arms whose next result the next decision needs."""

    def next_trial(self) -> tuple[int, int] | None:
        """Returns an arm and a fixture, or None if the race is over or must wait for results."""
        ready = []
        for index in self._due:
            arm = self.arms[index]
            arm.started = max(arm.started, len(arm.counted))
            while arm.started in arm.arrived:
                arm.started += 1
            if arm.started < min(self._reach(index), self.most_trials):
                # The arms take turns to go first, so that none always meets the warm cache or the rate limit.
                ready.append((arm.started, (index + arm.started) % len(self.arms), index))
        if not ready:
            return None
        fixture, _, index = min(ready)
        self.arms[index].started += 1
        return index, fixture

    def record(self, index: int, fixture: int, result: Result | None) -> None:
        """Takes a trial's result, and makes every decision that was waiting for it."""
        self.arms[index].arrived[fixture] = result
        while self._due and all(len(self.arms[due].counted) in self.arms[due].arrived for due in self._due):
            for due in self._due:
                arm = self.arms[due]
                arm.counted.append(arm.arrived.pop(len(arm.counted)))
                latest = arm.counted[-ERRORS_IN_A_ROW_THAT_WITHDRAW:]
                if arm.state == "open" and latest.count(None) == ERRORS_IN_A_ROW_THAT_WITHDRAW:
                    arm.state = "withdrawn"
            self._due = self._decide(self._due)

    @property
    def is_over(self) -> bool:
        """Whether it wants no more trials."""
        return not self._due

    def arms_in(self, *states: State) -> list[int]:
        return [index for index, arm in enumerate(self.arms) if arm.state in states]

    @abstractmethod
    def more_trials(self) -> int:
        """Estimates how many more trials each open arm would need to settle the race."""

    @abstractmethod
    def _decide(self, counted: list[int]) -> list[int]:
        """Acts on one more result from each of these arms, and returns the arms to hear from next."""

    def _reach(self, index: int) -> int:
        """An arm's first fixture that may not start yet. This bounds the trials that a decision makes needless."""
        counted = len(self.arms[index].counted)
        return counted + max(FEWEST_AHEAD, counted // 4)


class BestRace(Race):
    """Finds the arm with the highest pass rate, or arms that are all within the margin of it.

    Every two arms bet on their shared fixtures. With k arms, each bet has an error rate of 5% / 2(k - 1), so a given
    best arm is dropped at most 2.5% of the time. A wrong winner needs that, or else that an equally good arm is
    dropped. A wrong tie needs that, or else that one of k - 1 arms wrongly wins its bet to be close to the best.
    """

    def __init__(self, arms: int, most_trials: int, margin: float) -> None:
        super().__init__(arms, most_trials, margin)
        rate, matches = ERROR_RATE / (2 * (arms - 1)), list(permutations(range(arms), 2))
        self._beats = {match: Bet(rate, margin, worst=1, eager=True) for match in matches}
        self._keeps_up = {match: Bet(rate, margin, worst=1 - margin, eager=True) for match in matches}
        self._close: set[tuple[int, int]] = set()
        """The matches in which the first is known to trail the second by less than the margin, if at all."""
        self.leaders: list[int] = []
        """Once it is settled, the winner or the arms that are tied."""
        self.runner_up: int | None = None
        self._fresh = range(0)
        """The fixtures after the decision, on which the winner's gain is measured."""

    def fresh_pairs(self) -> list[tuple[bool, bool]]:
        """Whether the winner and the runner-up passed, on fixtures that had no part in choosing them."""
        if self.runner_up is None or not self.is_over:
            return []
        sides = (self.arms[index].counted[self._fresh.start :] for index in (*self.leaders, self.runner_up))
        return [(first.passed, second.passed) for first, second in zip(*sides, strict=True) if first and second]

    def more_trials(self) -> int:
        def rounds(first: int, second: int) -> float:
            pairs = zip(self.arms[first].counted, self.arms[second].counted, strict=True)
            leads = [one.passed - two.passed for one, two in pairs if one and two] or [1, -1]
            ways = {(first, second): leads, (second, first): [-lead for lead in leads]}
            to_win = (_rounds_to_win(self._beats[way], ways[way]) for way in ways)
            to_tie = (
                _rounds_to_win(self._keeps_up[way], [lead + self.margin for lead in ways[way]])
                for way in ways.keys() - self._close
            )
            return min(*to_win, max(to_tie, default=0))

        leader, *rivals = sorted(self.arms_in("open"), key=self._passes, reverse=True)
        return ceil(max((rounds(leader, rival) for rival in rivals), default=0))

    def _decide(self, counted: list[int]) -> list[int]:
        done = len(self.arms[counted[0]].counted)
        if self.leaders:
            return counted if done < self._fresh.stop else []
        self._bet(counted)
        dropped = self._drop_losers()
        left = self.arms_in("open")
        if not self._close.issuperset(permutations(left, 2)):
            return left if done < self.most_trials else []
        self.leaders = left
        if len(left) != 1 or not dropped or done == self.most_trials:
            return []
        # The trials that are already under way are just these, so they are not wasted.
        self.runner_up, self._fresh = dropped[-1], range(done, min(super()._reach(left[0]), self.most_trials))
        return [*left, self.runner_up]

    def _bet(self, counted: list[int]) -> None:
        passed = {index: result.passed for index in counted if (result := self.arms[index].counted[-1])}
        for match in permutations(passed, 2):
            lead = passed[match[0]] - passed[match[1]]
            self._beats[match].add(lead)
            if match not in self._close:
                self._keeps_up[match].add(lead + self.margin)
                if self._keeps_up[match].is_won():
                    self._close.add(match)

    def _drop_losers(self) -> list[int]:
        """Drops each arm that an open arm has beaten, and returns them, the weakest first."""
        left, dropped = self.arms_in("open"), []
        beaten = [
            index for index in left if any(self._beats[rival, index].is_won() for rival in left if rival != index)
        ]
        for index in sorted(beaten, key=self._passes):
            if winners := [rival for rival in left if rival != index and self._beats[rival, index].is_won()]:
                self.arms[index].state, self.arms[index].beaten_by = "dropped", max(winners, key=self._passes)
                left.remove(index)
                dropped.append(index)
        return dropped

    def _passes(self, index: int) -> int:
        return sum(result.passed for result in self.arms[index].counted if result)

    def _reach(self, index: int) -> int:
        if len(self._due) == 2:
            return self._fresh.stop or super()._reach(index)
        # An arm that is about to be dropped waits for its results, while the others fill its places.
        counted = len(self.arms[index].counted)
        to_lose = min(self._beats[rival, index].rounds_at(1) for rival in self._due if rival != index)
        return min(super()._reach(index), counted + max(to_lose + 1, counted // 8))


class CheapestRace(Race):
    """Finds the cheapest arm that reaches a threshold, trying one arm at a time from the cheapest up.

    The answer is wrong if the cheapest arm that truly reaches the threshold is dropped, which its bet allows 2.5% of
    the time, or if any arm that is the margin below it is taken, for which the arms share another 2.5%.
    """

    def __init__(self, arms: int, most_trials: int, margin: float, threshold: float) -> None:
        super().__init__(arms, most_trials, margin)
        self.threshold = threshold
        self._bar = max(threshold - margin, 0)
        self._falls = [Bet(ERROR_RATE / 2, margin, worst=1 - threshold, eager=True) for _ in range(arms)]
        self._holds = [Bet(ERROR_RATE / 2 / arms, margin, worst=self._bar, eager=True) for _ in range(arms)]
        self._surplus = [0.0] * arms
        self._extra = {match: (_Mean(), _Mean()) for match in permutations(range(arms), 2)}
        """How many more dollars, and tokens, the first used than the second, on the fixtures that both have."""

    @property
    def cheapest_good(self) -> int | None:
        """The cheapest arm that is known to be good enough."""
        return self._cheapest(self.arms_in("good-enough"))

    def in_doubt(self) -> list[int]:
        """The arms that could still change the answer."""
        good, undecided = self.cheapest_good, self.arms_in("open", "withdrawn")
        return [index for index in undecided if good is None or not self._costs_no_less(index, good)]

    def more_trials(self) -> int:
        def rounds(index: int) -> float:
            passes = [result.passed for result in self.arms[index].counted if result] or [True, False]
            to_fall = _rounds_to_win(self._falls[index], [self.threshold - passed for passed in passes])
            to_hold = _rounds_to_win(self._holds[index], [passed - self._bar for passed in passes])
            return to_fall if self._surplus[index] < -ROUNDING else min(to_fall, to_hold)

        return ceil(max(map(rounds, self.in_doubt()), default=0))

    def _decide(self, counted: list[int]) -> list[int]:
        for index in counted:
            self._judge(index)
            self._price(index, counted)
        left = [index for index in self.arms_in("open") if len(self.arms[index].counted) < self.most_trials]
        if unpriced := [index for index in left if len(self.arms[index].counted) < PRICING_TRIALS]:
            return unpriced
        doubted = self.in_doubt()
        cheapest = self._cheapest([index for index in left if index in doubted])
        return [] if cheapest is None else [cheapest]

    def _judge(self, index: int) -> None:
        arm = self.arms[index]
        if result := arm.counted[-1]:
            self._surplus[index] += result.passed - self.threshold
            self._falls[index].add(self.threshold - result.passed)
            self._holds[index].add(result.passed - self._bar)
            if self._falls[index].is_won():
                arm.state = "dropped"
            # As in any run, a rate that was measured under the threshold never meets it, however near.
            elif self._holds[index].is_won() and self._surplus[index] > -ROUNDING:
                arm.state = "good-enough"

    def _price(self, index: int, counted: list[int]) -> None:
        fixture, mine = len(self.arms[index].counted) - 1, self.arms[index].counted[-1]
        for other, arm in enumerate(self.arms):
            theirs = arm.counted[fixture] if fixture < len(arm.counted) else None
            if mine and theirs and not (other in counted and other >= index):
                for match, first, second in ((index, other), mine, theirs), ((other, index), theirs, mine):
                    dollars, tokens = self._extra[match]
                    tokens.add(first.tokens - second.tokens)
                    if first.dollars is not None and second.dollars is not None:
                        dollars.add(first.dollars - second.dollars)

    def _extra_cost(self, first: int, second: int) -> "_Mean":
        """Dollars decide. Where they are equal or unknown, as for free models, tokens do."""
        dollars, tokens = self._extra[first, second]
        return dollars if dollars.squares else tokens

    def _cheapest(self, arms: list[int]) -> int | None:
        cheapest = None
        for index in arms:
            if cheapest is None or self._extra_cost(index, cheapest).total < 0:
                cheapest = index
        return cheapest

    def _costs_no_less(self, index: int, good: int) -> bool:
        """Whether an arm costs no less: clearly, or else over every fixture that the good arm has."""
        extra, has_all = self._extra_cost(index, good), len(self.arms[index].counted) >= len(self.arms[good].counted)
        return bool(extra.count) and extra.total >= 0 and (has_all or extra.is_clearly_not_negative())

    def _reach(self, index: int) -> int:
        return PRICING_TRIALS if len(self.arms[index].counted) < PRICING_TRIALS else super()._reach(index)


@dataclass
class _Mean:
    count: int = 0
    total: float = 0
    squares: float = 0

    def add(self, value: float) -> None:
        self.count += 1
        self.total += value
        self.squares += value * value

    def is_clearly_not_negative(self) -> bool:
        if self.count < PRICING_TRIALS:
            return False
        variance = max(self.squares - self.total**2 / self.count, 0) / (self.count - 1)
        return self.total >= CLEARLY_COSTLIER * sqrt(variance * self.count)


def _rounds_to_win(bet: Bet, gains: Sequence[float]) -> float:
    """About how many more rounds would win a bet, if its gains went on like these."""
    mean, square = fmean(gains), fmean(gain * gain for gain in gains)
    if mean <= 0:
        return inf
    stake = min(mean / square, MOST_AT_RISK)
    return SLOWER_THAN_IDEAL * max(bet.missing, 0) / (stake * mean - stake**2 * square / 2)


def new_race(arms: int, most_trials: int, margin: float, threshold: float | None) -> BestRace | CheapestRace:
    return CheapestRace(arms, most_trials, margin, threshold) if threshold else BestRace(arms, most_trials, margin)
