"""Decides from nightly counts whether a pass rate has dropped, or has clearly missed a threshold."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from math import comb, copysign, exp, lgamma, log, sqrt
from statistics import NormalDist
from typing import Literal, NamedTuple

WEEK = 7
LEARNING_NIGHTS = WEEK
WINDOWS = (1, 2, 3, 7, 14, 28)
"""The short ones catch a sudden drop, the long ones a slow slide."""
SUDDEN_NIGHTS = 3
SMALLEST_DROP = 0.05
NIGHTS_PER_FALSE_ALARM = 30
MIN_RATE_COUNT = 50
"""The fewest pass rates among which false alarms are shared, so that a lone cell does not raise one every month."""
FALSE_EARLY_BREAKS = 6
EARLY_RATE_COUNT = 500
"""Shared once among at least this many pass rates, so that a total break shows against a reference of few trials."""
EARLY_BREAK_ODDS = 20
"""Three passes and then three failures just reach this."""

VARIATION = 0.03
"""The least standard deviation with which a true rate is taken to vary between nights."""
PRIOR_NIGHTS = 7
LARGEST_JUMP = 0.1
"""The most that one outlying night adds to the sum from which the variation is estimated."""

# These are in standard errors.
ALREADY_LOW = 1.5
"""A week this far under the reference, just before a drop, was part of it."""
OTHERS_FELL_TOO = 2.0
"""A drop is more than a few cases' own if the other cases fell this far."""
REST_FELL_TOO = 1.0
"""The same, where most cases have an alarm of their own."""
CLEAR_STEP = 3.0
"""Nights this far above a drop have left it, and nights this far below it are a new break."""
PLAIN_FALL = 2.5
"""An early break ends when the nights since it began are no longer this far under the reference."""
BACK_AT_REFERENCE = 0.5


class Night(NamedTuple):
    passed: int
    total: int
    """Trials without an error. 0 if the cell was not run or could not be measured."""
    rate_count: int
    """How many pass rates were tested that night. They share one false alarm a month."""


@dataclass(frozen=True)
class Alarm:
    """A drop. Nights are positions in the history that was given."""

    raised: int
    last_good: int
    pace: Literal["sudden", "slow"]
    """Slow if the fall took more than three nights to show."""
    recovered: int | None = None
    is_new: bool = True
    """False for a case's part in a drop that its cases together had already shown."""

    def active_on(self, night: int) -> bool:
        return self.raised <= night and (self.recovered is None or night < self.recovered)


@dataclass(frozen=True)
class Drift:
    learning: bool
    """Whether the latest night became part of the reference."""
    reference: float | None
    """The rate over the first seven measured nights that were not part of a drop."""
    recent: float | None
    """The rate over the last seven measured nights, not reaching back past a drop or a recovery."""
    alarms: tuple[Alarm, ...]
    """All since the reference was accepted."""

    @property
    def drop(self) -> Alarm | None:
        """The latest alarm, if it still stands."""
        return self.alarms[-1] if self.alarms and self.alarms[-1].recovered is None else None

    @property
    def state(self) -> Literal["learning", "steady", "dropped"]:
        return "dropped" if self.drop else "learning" if self.learning else "steady"


class History:
    """The measured nights, arranged to compare any two spans in constant time. A span is a range of them."""

    def __init__(self, nights: Sequence[Night]) -> None:
        self.positions = [position for position, night in enumerate(nights) if night.total]
        measured = [nights[position] for position in self.positions]
        self.rate_counts = [night.rate_count for night in measured]
        self._nights = measured
        self._add_up()
        # Differences between neighbouring nights measure the variation without mistaking a slide for it.
        self._jumps = [VARIATION**2, *(_excess_variance(*neighbours) for neighbours in pairwise(measured))]
        self._jump_sums = [0.0, *accumulate(self._jumps)]

    def __len__(self) -> int:
        return len(self.positions)

    def span(self, start: int, stop: int) -> range:
        """The measured nights between two positions in the history that was given."""
        return range(bisect_left(self.positions, start), bisect_left(self.positions, stop))

    def rate(self, span: range) -> float:
        return (self.passed[span.stop] - self.passed[span.start]) / (self.total[span.stop] - self.total[span.start])

    def fall(self, high: range, low: range) -> float:
        """Returns by how many standard errors `low` is under `high`.

        That is the signed root of a likelihood ratio, reduced for the variation between nights. The variation is
        learned from the nights before `low`, so that a fall cannot excuse itself.
        """
        (high_passed, high_total), (low_passed, low_total) = self.counts(high), self.counts(low)
        shared = (high_passed + low_passed) / (high_total + low_total)
        if shared in (0, 1):
            return 0.0
        deviance = _deviance(high_passed, high_total, shared) + _deviance(low_passed, low_total, shared)
        sampling = shared * (1 - shared) * (1 / high_total + 1 / low_total)
        variation = self._variation(low.start) * (self._weight(high) + self._weight(low))
        size = sqrt(max(0.0, deviance) * sampling / (sampling + variation))
        return copysign(size, high_passed / high_total - low_passed / low_total)

    def forget_variation(self, span: range) -> None:
        """Leaves the steps into and out of a real drop out of the variation, so that they do not hide the next one."""
        self._jumps[span.start : span.stop] = [self._variation(span.start)] * len(span)
        self._jump_sums = [0.0, *accumulate(self._jumps)]

    def leave_out(self, span: range) -> None:
        """Makes these nights count for nothing, so that a reference can reach across them."""
        self._nights[span.start : span.stop] = [Night(0, 0, 0)] * len(span)
        self._add_up()

    def _add_up(self) -> None:
        self.passed = [0, *accumulate(night.passed for night in self._nights)]
        self.total = [0, *accumulate(night.total for night in self._nights)]
        self._squared_totals = [0, *accumulate(night.total**2 for night in self._nights)]

    def counts(self, span: range) -> tuple[int, int]:
        return self.passed[span.stop] - self.passed[span.start], self.total[span.stop] - self.total[span.start]

    def _weight(self, span: range) -> float:
        """How much of one night's variation is left in the span's rate: 1/n for n equal nights."""
        squared = self._squared_totals[span.stop] - self._squared_totals[span.start]
        return squared / (self.total[span.stop] - self.total[span.start]) ** 2

    def _variation(self, before: int) -> float:
        return max(VARIATION**2, (self._jump_sums[before] + PRIOR_NIGHTS * VARIATION**2) / (before + PRIOR_NIGHTS))


def _deviance(passed: int, total: int, rate: float) -> float:
    failed = total - passed
    of_passes = passed * log(passed / (total * rate)) if passed else 0.0
    of_failures = failed * log(failed / (total * (1 - rate))) if failed else 0.0
    return 2 * (of_passes + of_failures)


def _excess_variance(first: Night, second: Night) -> float:
    """Half the squared step between two nights, less what sampling alone would explain."""
    total = first.total + second.total
    shared = (first.passed + second.passed) / total
    sampling = shared * (1 - shared) * total / (total - 1) * (1 / first.total + 1 / second.total)
    return min(LARGEST_JUMP, ((first.passed / first.total - second.passed / second.total) ** 2 - sampling) / 2)


def assess(nights: Sequence[Night]) -> Drift:
    """Judges one pass rate from its nights since the reference was accepted, oldest first and tonight last.

    Each night is judged from the nights up to it alone, so later nights never move an earlier alarm.
    """
    history = History(nights)
    if not history:
        return Drift(learning=True, reference=None, recent=None, alarms=())
    alarms, learned, level_from = _find_alarms(history)
    return Drift(
        learning=len(history) <= learned,
        reference=history.rate(range(min(learned, len(history)))),
        recent=history.rate(range(max(level_from if alarms else 0, len(history) - WEEK), len(history))),
        alarms=tuple(alarms),
    )


def _find_alarms(history: History) -> tuple[list[Alarm], int, int]:
    """Finds every alarm, how many nights the reference may hold, and the night on which the present level began."""
    alarms: list[Alarm] = []
    learned, since, drop, unlearned = LEARNING_NIGHTS, 1, None, 0
    for stop in range(2, len(history) + 1):
        tonight = history.positions[stop - 1]
        if drop and (recovery := _recovery(history, range(learned), drop, stop)):
            alarms = [replace(alarm, recovered=alarm.recovered or tonight) for alarm in alarms]
            history.forget_variation(range(since, recovery.start + 1))
            if unlearned:
                history.leave_out(range(learned, recovery.start))
                learned, unlearned = recovery.start + unlearned, 0
            since, drop = recovery.start, None
        elif fall := _further_drop(history, drop, stop) if drop else _drop(history, learned, since, stop):
            if fall.start < learned:
                learned, unlearned = fall.start, learned - fall.start
            start = fall.start if drop else _slide_start(history, range(learned), max(since, learned), fall.start)
            pace = "sudden" if stop - start <= SUDDEN_NIGHTS else "slow"
            alarms.append(Alarm(tonight, history.positions[start - 1], pace))
            history.forget_variation(fall)
            since, drop = fall.start, fall
    return alarms, learned, since


def _drop(history: History, learned: int, since: int, stop: int) -> range | None:
    """If the nights before `stop` raise an alarm, finds the span of them that is most clearly under the reference."""

    def fall_from(start: int) -> float:
        return history.fall(range(min(start, learned)), range(start, stop))

    earliest = max(since, learned)
    starts = [stop - length for length in WINDOWS if stop - length >= earliest]
    if stop <= learned + WINDOWS[-1]:
        # A drop may have begun on any night of learning, and take weeks to become clear.
        starts += range(since, min(learned, stop))
    passed, total = history.passed, history.total
    for start in starts:
        end = start if start < learned else learned
        low = passed[stop] - passed[start] <= (passed[end] / total[end] - SMALLEST_DROP) * (total[stop] - total[start])
        if low and fall_from(start) > _alarming_fall(history.rate_counts[stop - 1]):
            return range(max(range(since, stop), key=fall_from), stop)
    return _early_break(history, learned, since, stop)


def _early_break(history: History, learned: int, since: int, stop: int) -> range | None:
    """Finds the nights since the last pass, if even a reference of few trials shows that they are a break."""
    start = bisect_left(history.passed, history.passed[stop])
    if not since <= start < stop:
        return None
    reference, span = range(min(start, learned)), range(start, stop)
    # Half of these false alarms go to a break on night 2, a sixth to one on night 3, and so on.
    chance = FALSE_EARLY_BREAKS / (max(history.rate_counts[stop - 1], EARLY_RATE_COUNT) * start * (start + 1))
    if history.fall(reference, span) <= _fall_at(chance):
        return None
    # Standard errors flatter a handful of trials, so Fisher's exact test must agree.
    (passed, total), (_, failed) = history.counts(reference), history.counts(span)
    return span if comb(total + failed, passed) >= EARLY_BREAK_ODDS * comb(total, passed) else None


def _slide_start(history: History, reference: range, since: int, start: int) -> int:
    """Steps back over the weeks that were already low, though not low enough for an alarm."""
    while (week := range(max(since, start - WEEK), start)) and history.fall(reference, week) > ALREADY_LOW:
        start = week.start
    return start


def _further_drop(history: History, drop: range, stop: int) -> range | None:
    """Finds a new break under a standing alarm. It is judged against the week before, so a slide alerts only once."""
    return _break(history, drop, stop, _alarming_fall(history.rate_counts[stop - 1]))


def _break(history: History, drop: range, stop: int, least: float) -> range | None:
    """Finds the last few nights before `stop`, if they fell by more than `least` from the level of a drop."""
    for start in reversed(range(max(drop.stop, stop - SUDDEN_NIGHTS), stop)):
        before, span = range(max(drop.start, start - WEEK), start), range(start, stop)
        if history.fall(before, span) > least:
            return span
    return None


def _recovery(history: History, reference: range, drop: range, stop: int) -> range | None:
    """Finds the last nights, if they are back at the reference. It takes at least three, or a slide would flap."""
    # An early break rests on a few trials, and passes soon after it can show that it was chance.
    passing_from = bisect_right(history.passed, history.passed[drop.stop]) - 1
    if (
        passing_from < stop
        and history.fall(reference, drop) <= _alarming_fall(history.rate_counts[drop.stop - 1])
        and history.fall(reference, range(drop.start, stop)) < PLAIN_FALL
    ):
        return range(passing_from, stop)
    # A reference that a drop cut short may have been lucky, and must not be out of reach for ever.
    near = BACK_AT_REFERENCE * sqrt(LEARNING_NIGHTS / len(reference))
    for length in WINDOWS[2:]:
        span = range(stop - length, stop)
        if span.start < drop.stop:
            break
        if history.fall(reference, span) < near and history.fall(span, drop) > CLEAR_STEP:
            return span
    return None


def assess_cases(cases: Sequence[Sequence[Night]]) -> tuple[Drift, list[Drift]]:
    """Judges a skill's cases together, and each alone, so that one drop is alerted once. All list the same nights.

    With few trials a night, the cases together show a break long before any one of them can.
    """
    alone = [assess(nights) for nights in cases]
    together = assess(_pooled(cases) if len(cases) > 1 else [])
    shared = tuple(alarm for alarm in together.alarms if _is_shared(alarm, cases, alone))
    return replace(together, alarms=shared), [
        replace(
            drift, alarms=tuple(replace(alarm, is_new=_adds_to_shared(alarm, nights, shared)) for alarm in drift.alarms)
        )
        for nights, drift in zip(cases, alone, strict=True)
    ]


def _pooled(cases: Sequence[Sequence[Night]]) -> list[Night]:
    """Adds the cases up, each scaled to the night's fewest trials: errors in an easy case must not look like a drop."""
    pooled = []
    for nights in zip(*cases, strict=True):
        fewest = min(night.total for night in nights)
        passed = round(fewest * sum(night.passed / night.total for night in nights)) if fewest else 0
        pooled.append(Night(passed, fewest * len(nights), nights[0].rate_count))
    return pooled


def _is_shared(alarm: Alarm, cases: Sequence[Sequence[Night]], alone: list[Drift]) -> bool:
    """Whether a drop of the cases together goes beyond those that have an alarm of their own."""
    others = [
        nights
        for nights, drift in zip(cases, alone, strict=True)
        if not any(own.active_on(alarm.raised) for own in drift.alarms)
    ]
    if len(others) in (0, len(cases)):
        return bool(others)
    history = History(_pooled(others))
    fall = history.span(alarm.last_good + 1, alarm.raised + 1)
    least = OTHERS_FELL_TOO if 2 * len(others) >= len(cases) else REST_FELL_TOO
    return history.fall(range(max(0, fall.start - WEEK), fall.start), fall) > least


def _adds_to_shared(alarm: Alarm, nights: Sequence[Night], shared: Sequence[Alarm]) -> bool:
    """Whether a case's own alarm says more than the earlier alarms of the cases together."""
    told = [earlier for earlier in shared if earlier.raised < alarm.raised and earlier.active_on(alarm.raised)]
    if not told:
        return True
    history = History(nights[: alarm.raised + 1])
    return bool(_break(history, history.span(told[-1].last_good + 1, told[-1].raised + 1), len(history), CLEAR_STEP))


def clearly_misses(nights: Sequence[Night], threshold: float) -> bool:
    """Whether the nights since the threshold was last met are too far below it for chance and variation to explain."""
    passed = total = 0
    measured = (night for night in reversed(nights) if night.total)
    for length, night in enumerate(measured, 1):
        if length > WINDOWS[-1] or night.passed / night.total >= threshold:
            break
        passed, total = passed + night.passed, total + night.total
        if length in WINDOWS and _at_most(passed, total, threshold - VARIATION) < _false_alarm_chance(night.rate_count):
            return True
    return False


@cache
def _at_most(passed: int, total: int, rate: float) -> float:
    """The exact binomial chance of this many passes or fewer."""
    if rate <= 0:
        return 1.0
    return sum(
        exp(lgamma(total + 1) - lgamma(n + 1) - lgamma(total - n + 1) + n * log(rate) + (total - n) * log(1 - rate))
        for n in range(passed + 1)
    )


def _false_alarm_chance(rate_count: int) -> float:
    """Shares one false alarm a month among all nights, pass rates and windows."""
    return 1 / (NIGHTS_PER_FALSE_ALARM * max(rate_count, MIN_RATE_COUNT) * len(WINDOWS))


def _alarming_fall(rate_count: int) -> float:
    return _fall_at(_false_alarm_chance(rate_count))


@lru_cache(maxsize=1024)
def _fall_at(chance: float) -> float:
    return -NormalDist().inv_cdf(chance)
