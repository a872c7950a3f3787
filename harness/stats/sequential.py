"""Sequential tests by betting, which stay valid however often they are looked at."""

from copy import copy
from math import ceil, inf, log, log1p, prod, sqrt
from typing import NamedTuple

MOST_AT_RISK = 0.8
"""The share of its wealth that a bet may lose on one pair."""
PRIOR_PAIRS = 10
PRIOR_SQUARE = 0.25
"""The first stakes assume a skill that passes about 85% of the time. That affects speed, never validity."""
ALL_IN = 0.15
"""The share of its wealth with which a bet on "no drop" plays for no loss at all, so that 19 passes in a row win."""
MISS_SPENT = 0.9
"""Wealth creeps up to the passing mark, so Ville's bound is nearly exact there. This keeps some of it in reserve."""
COUNT_SHARE = 0.85
"""Of the misses, for a bet against a stored count. The rest is for live pairs, in case the count is out of date."""
ROUNDING = 1e-9


class Count(NamedTuple):
    passed: float = 0
    trials: float = 0


class Bet:
    """Evidence that independent gains have a mean above zero.

    Wealth starts at 1 and is multiplied by 1 + stake * gain, with the stake chosen beforehand. If the mean is at most
    zero, wealth ever reaches 1 / error_rate with probability at most error_rate (Ville's inequality).
    """

    def __init__(self, error_rate: float, edge: float, worst: float, eager: bool = False, all_in: float = 0) -> None:
        """`edge` is the smallest mean worth finding quickly. No gain may be below -`worst`.

        An eager bet raises its stake on seeing a larger mean: quicker on a huge effect, a little slower on a small one.
        `all_in` is a share of the wealth that is staked whole in every round, with its winnings.
        """
        self.missing = -log(error_rate)
        """The log of the wealth still to be won. The bet is won at zero."""
        self._edge = edge
        self._worst = worst
        self._eager = eager
        self._top_stake = MOST_AT_RISK / max(worst, edge)
        self._count = PRIOR_PAIRS
        self._total = 0.0
        self._squares = PRIOR_PAIRS * PRIOR_SQUARE
        self._all_in = all_in if worst > 0 else 0
        self._set_stake(edge / PRIOR_SQUARE)

    def add(self, gain: float) -> None:
        """Settles one round."""
        self.missing -= log1p(self._stake * gain)
        if self._all_in:
            self._all_in *= max(0, 1 + gain / self._worst) / (1 + self._stake * gain)
        self._count += 1
        self._total += gain
        self._squares += gain * gain
        hoped = self._edge * self._count
        # Mean over mean square approximates the stake at which wealth grows fastest (Kelly).
        self._set_stake((max(self._total, hoped) if self._eager else hoped) / self._squares)

    def add_odds(self, odds: float) -> None:
        """Settles a round that was priced elsewhere, and multiplied the wealth by `odds`."""
        self.missing -= log(odds)

    def _set_stake(self, kelly: float) -> None:
        self._stake = self._kelly = min(kelly, self._top_stake)
        if self._all_in:
            self._all_in = min(self._all_in, 1 - ROUNDING)
            self._stake += self._all_in * (1 / self._worst - self._stake)

    def is_won(self, unseen: int = 0) -> bool:
        """Whether it is won, even if `unseen` more rounds went as badly as they can."""
        lost = log1p(-self._all_in) + unseen * log1p(-self._kelly * self._worst) if unseen else 0
        return self.missing - lost <= 0

    def rounds_at(self, gain: float) -> int:
        """How many rounds of this positive gain would win, at the present stake."""
        # The all-in share grows faster than the rest, and the stake with it.
        stake = (self._stake + 1 / self._worst) / 2 if self._all_in else self._stake
        return max(1, ceil(self.missing / log1p(stake * gain)))

    def rounds_expected(self) -> float:
        """How many rounds would win if gains went on as they have, give or take a few like those hoped for."""
        mean = (self._total + PRIOR_PAIRS * self._edge) / self._count
        growth = self._stake * mean - self._stake**2 * self._squares / self._count / 2
        return self.missing / growth if growth > 0 and self.missing > 0 else inf

    def step_size(self) -> float:
        """About how far one round moves the log of the wealth."""
        return self._stake * sqrt(self._squares / self._count)


class Margin:
    """Two opposed bets on the new score against a bar: that it is lower, and that it is not lower by `drop`.

    The bar is the old score, or else a fixed floor.
    """

    def __init__(self, false_alarm: float, miss: float, drop: float, floor: float | None = None) -> None:
        self.floor = floor
        self.fell = False
        self.held = False
        self._drop = drop
        self._surplus = self._squares = 0.0
        self._against_count = Count()
        self._holds_on_count: Bet | None = None
        self._lowest_bar, self._highest_bar = (0.0, 1.0) if floor is None else (floor, floor)
        self._falls = Bet(false_alarm, drop, worst=1 - self._lowest_bar, eager=True)
        self._holds = Bet(miss * MISS_SPENT, drop, worst=self._highest_bar - drop, all_in=ALL_IN * (floor is None))

    def add(self, old: float, new: float, unseen: int = 0, can_convict: bool = True) -> None:
        """Counts one pair of scores in [0, 1]. To hold, it must also survive `unseen` total losses.

        Whether a pair `can_convict` must not depend on its own scores.
        """
        lead = new - (old if self.floor is None else self.floor)
        if can_convict:
            self._falls.add(-lead)
        self._holds.add(lead + self._drop)
        if self._holds_on_count:
            self._holds_on_count.add(lead + self._drop)
        self._settle(lead, unseen)

    def add_against(self, stored: Count, passed: bool, unseen: int = 0) -> None:
        """Counts a new trial against the old side's stored count. That can clear a change, but never convict one.

        It weighs two forecasts of the trial, each made from all trials so far: one with no drop, and one with the drop.
        """
        new = self._against_count
        passes, trials = stored.passed + new.passed, stored.trials + new.trials
        unchanged = (passes + 0.5) / (trials + 1)
        dropped = max(min(1, (passes + self._drop * new.trials) / trials) - self._drop, ROUNDING)
        if not self._holds_on_count:
            self._holds_on_count = copy(self._holds)
            self._holds_on_count.add_odds(COUNT_SHARE)
            self._holds.add_odds(1 - COUNT_SHARE)
        self._holds_on_count.add_odds(unchanged / dropped if passed else (1 - unchanged) / (1 - dropped))
        self._against_count = Count(new.passed + passed, new.trials + 1)
        self._settle(passed - stored.passed / stored.trials, unseen)

    def _settle(self, lead: float, unseen: int) -> None:
        self._surplus += lead
        self._squares += lead * lead
        self.fell = self._falls.is_won()
        # A mean that is under the floor never passes it, however near.
        self.held |= self._best_hold.is_won(unseen) and (self.floor is None or self._surplus > -ROUNDING)

    @property
    def _best_hold(self) -> Bet:
        on_count = self._holds_on_count
        return on_count if on_count and on_count.missing < self._holds.missing else self._holds

    def looks_lower(self, standard_errors: float) -> bool:
        """Whether the new scores trail by this much. It is a hint, with no error rate."""
        if self._holds_on_count and self._holds_on_count.missing > self._holds.missing + 1:
            return True  # the count has done so badly that live pairs alone are the quicker way
        return -self._surplus >= standard_errors * sqrt(self._squares) - ROUNDING > 0

    def horizon(self) -> int:
        """The fewest further pairs that would decide it: all lost, or all as good as the bar can be."""
        return min(
            self._falls.rounds_at(self._highest_bar), self._best_hold.rounds_at(1 - self._highest_bar + self._drop)
        )

    def pairs_expected(self) -> float:
        bets = self._falls, self._best_hold
        # Midway between no drop and the full drop neither bet grows, and a random walk between the two marks decides.
        wander = prod(bet.missing / bet.step_size() if bet.missing > 0 else inf for bet in bets)
        return min(wander, *(bet.rounds_expected() for bet in bets))
