"""Decides from nightly counts whether a pass rate has dropped."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate
from math import comb, copysign, log, sqrt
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
ERRATIC = 0.05
"""A rate that varies by more than this is not steady enough for short nights, which give bad nights more weight."""
PRIOR_NIGHTS = 7
LARGEST_JUMP = 0.1
"""The most that one outlying night adds to the sum from which the variation is estimated."""

# These are in standard errors.
DOUBT = 1.0
"""Short nights must show a larger variation by this much, or their noise would blunt the test."""
WAVERING = 2.0
"""Nights this far under the reference may be the start of a drop, so the next gets all its trials."""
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
    first: tuple[int, int] | None = None
    """If the night could stop early, the passes and the total of the trials that it ran whatever happened."""

    @property
    def fixed_sample(self) -> tuple[int, int]:
        return self.first or (self.passed, self.total)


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
    calm: bool = False
    """Whether the reference is complete, and the latest nights show no sign of a drop."""

    @property
    def drop(self) -> Alarm | None:
        """The latest alarm, if it still stands."""
        return self.alarms[-1] if self.alarms and self.alarms[-1].recovered is None else None

    @property
    def state(self) -> Literal["learning", "steady", "dropped"]:
        return "dropped" if self.drop else "learning" if self.learning else "steady"


class History:
    """The measured nights, arranged to compare any two spans in constant time. A span is a range of them."""

    def __init__(self, nights: Iterable[Night] = ()) -> None:
        self.positions: list[int] = []
        self.rate_counts: list[int] = []
        self.passed, self.total, self._squared_totals = [0], [0], [0]
        self._nights: list[Night] = []
        self._jumps: list[float] = []
        self._jump_sums = [0.0]
        self._noise_sums = [0.0]
        self._next_position = 0
        for night in nights:
            self.add(night)

    def add(self, night: Night) -> None:
        if night.total:
            # Differences between neighbouring nights measure the variation without mistaking a slide for it.
            jump, noise = _excess_variance(self._nights[-1], night) if self._nights else (VARIATION**2, 0)
            self._jumps.append(jump)
            self._noise_sums.append(self._noise_sums[-1] + noise)
            self._jump_sums.append(self._jump_sums[-1] + self._jumps[-1])
            self.positions.append(self._next_position)
            self.rate_counts.append(night.rate_count)
            self._nights.append(night)
            self._add_up(night)
        self._next_position += 1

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
        variation = self.variation(low.start) * (self._weight(high) + self._weight(low))
        size = sqrt(max(0.0, deviance) * sampling / (sampling + variation))
        return copysign(size, high_passed / high_total - low_passed / low_total)

    def forget_variation(self, span: range) -> None:
        """Leaves the steps into and out of a real drop out of the variation, so that they do not hide the next one."""
        self._jumps[span.start : span.stop] = [self.variation(span.start)] * len(span)
        self._jump_sums = [0.0, *accumulate(self._jumps)]

    def leave_out(self, span: range) -> None:
        """Makes these nights count for nothing, so that a reference can reach across them."""
        self._nights[span.start : span.stop] = [Night(0, 0, 0)] * len(span)
        self.passed, self.total, self._squared_totals = [0], [0], [0]
        for night in self._nights:
            self._add_up(night)

    def _add_up(self, night: Night) -> None:
        self.passed.append(self.passed[-1] + night.passed)
        self.total.append(self.total[-1] + night.total)
        self._squared_totals.append(self._squared_totals[-1] + night.total**2)

    def counts(self, span: range) -> tuple[int, int]:
        return self.passed[span.stop] - self.passed[span.start], self.total[span.stop] - self.total[span.start]

    def _weight(self, span: range) -> float:
        """How much of one night's variation is left in the span's rate: 1/n for n equal nights."""
        squared = self._squared_totals[span.stop] - self._squared_totals[span.start]
        return squared / (self.total[span.stop] - self.total[span.start]) ** 2

    def variation(self, before: int, doubt: float = DOUBT) -> float:
        """Estimates the variance of the true rate between nights, less `doubt` standard errors of short nights."""
        learned = self._jump_sums[before] - doubt * sqrt(self._noise_sums[before])
        return max(VARIATION**2, (learned + PRIOR_NIGHTS * VARIATION**2) / (before + PRIOR_NIGHTS))


def _deviance(passed: int, total: int, rate: float) -> float:
    failed = total - passed
    of_passes = passed * log(passed / (total * rate)) if passed else 0.0
    of_failures = failed * log(failed / (total * (1 - rate))) if failed else 0.0
    return 2 * (of_passes + of_failures)


def _excess_variance(earlier: Night, later: Night) -> tuple[float, float]:
    """Half the squared step between two nights, less what sampling alone would explain.

    Trials that were run because others had failed would bias it, and are left out. That makes it noisier, and the
    second value is the variance which this adds.
    """
    (passed_then, total_then), (passed_now, total_now) = earlier.fixed_sample, later.fixed_sample
    total = total_then + total_now
    shared = (passed_then + passed_now) / total
    sampling = shared * (1 - shared) * total / (total - 1) * (1 / total_then + 1 / total_now)
    jump = min(LARGEST_JUMP, ((passed_then / total_then - passed_now / total_now) ** 2 - sampling) / 2)
    return jump, sampling**2 / 2 if earlier.first or later.first else 0


class DriftDetector:
    """Follows one pass rate from night to night. Later nights never move an earlier alarm."""

    def __init__(self) -> None:
        self._history = History()
        self._alarms: list[Alarm] = []
        self._learned = LEARNING_NIGHTS
        """How many nights the reference may hold."""
        self._unlearned = 0
        """How many of those a drop has taken from it."""
        self._since = 1
        """The night on which the present level began."""
        self._drop: range | None = None
        self._deepest_fall = 0.0

    @property
    def drift(self) -> Drift:
        history, nights = self._history, len(self._history)
        if not nights:
            return Drift(learning=True, reference=None, recent=None, alarms=())
        return Drift(
            learning=nights <= self._learned,
            reference=history.rate(range(min(self._learned, nights))),
            recent=history.rate(range(max(self._since if self._alarms else 0, nights - WEEK), nights)),
            alarms=tuple(self._alarms),
            calm=nights >= self._learned
            and not self._drop
            and self._deepest_fall < WAVERING
            and history.variation(nights, doubt=0) < ERRATIC**2,
        )

    def add(self, night: Night) -> None:
        history = self._history
        history.add(night)
        if not night.total or (stop := len(history)) < 2:
            return
        if not self._drop:
            fall = self._new_drop(stop)
        elif recovery := _recovery(history, range(self._learned), self._drop, stop):
            self._recover(recovery)
            return
        else:
            fall = _further_drop(history, self._drop, stop)
        if fall:
            self._raise_alarm(fall)

    def _new_drop(self, stop: int) -> range | None:
        """If tonight raises an alarm, finds the span of nights that is most clearly under the reference."""
        history, learned, since = self._history, self._learned, self._since

        def fall_from(start: int) -> float:
            return history.fall(range(min(start, learned)), range(start, stop))

        self._deepest_fall = max(map(fall_from, _low_starts(history, learned, since, stop)), default=0)
        if self._deepest_fall > _alarming_fall(history.rate_counts[-1]):
            return range(max(range(since, stop), key=fall_from), stop)
        return _early_break(history, learned, since, stop)

    def _raise_alarm(self, fall: range) -> None:
        history, start = self._history, fall.start
        if start < self._learned:
            self._learned, self._unlearned = start, self._learned - start
        if not self._drop:
            start = _slide_start(history, range(self._learned), max(self._since, self._learned), start)
        pace = "sudden" if len(history) - start <= SUDDEN_NIGHTS else "slow"
        self._alarms.append(Alarm(history.positions[-1], history.positions[start - 1], pace))
        history.forget_variation(fall)
        self._since, self._drop = fall.start, fall

    def _recover(self, recovery: range) -> None:
        history = self._history
        self._alarms = [replace(alarm, recovered=alarm.recovered or history.positions[-1]) for alarm in self._alarms]
        history.forget_variation(range(self._since, recovery.start + 1))
        if self._unlearned:
            history.leave_out(range(self._learned, recovery.start))
            self._learned, self._unlearned = recovery.start + self._unlearned, 0
        self._since, self._drop, self._deepest_fall = recovery.start, None, 0


def assess(nights: Sequence[Night]) -> Drift:
    """Judges one pass rate from its nights since the reference was accepted, oldest first and tonight last."""
    detector = DriftDetector()
    for night in nights:
        detector.add(night)
    return detector.drift


def _low_starts(history: History, learned: int, since: int, stop: int) -> Iterator[int]:
    """Yields the first night of each window that is far enough under the reference to matter."""
    earliest = max(since, learned)
    starts = [stop - length for length in WINDOWS if stop - length >= earliest]
    if stop <= learned + WINDOWS[-1]:
        # A drop may have begun on any night of learning, and take weeks to become clear.
        starts += range(since, min(learned, stop))
    passed, total = history.passed, history.total
    for start in starts:
        end = start if start < learned else learned
        if passed[stop] - passed[start] <= (passed[end] / total[end] - SMALLEST_DROP) * (total[stop] - total[start]):
            yield start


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
    return [add_cases(nights) for nights in zip(*cases, strict=True)]


def add_cases(cases: Sequence[Night]) -> Night:
    """Adds up a night's cases, each scaled to the fewest trials: errors in an easy case must not look like a drop."""
    passed, total = _scaled_sum([(night.passed, night.total) for night in cases])
    short = any(night.first for night in cases)
    return Night(
        passed, total, cases[0].rate_count, _scaled_sum([night.fixed_sample for night in cases]) if short else None
    )


def _scaled_sum(counts: list[tuple[int, int]]) -> tuple[int, int]:
    fewest = min(total for _, total in counts)
    return round(fewest * sum(passed / total for passed, total in counts)) if fewest else 0, fewest * len(counts)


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


def false_alarm_chance(rate_count: int) -> float:
    """Shares one false alarm a month among all nights, pass rates and windows."""
    return 1 / (NIGHTS_PER_FALSE_ALARM * max(rate_count, MIN_RATE_COUNT) * len(WINDOWS))


def _alarming_fall(rate_count: int) -> float:
    return _fall_at(false_alarm_chance(rate_count))


@lru_cache(maxsize=1024)
def _fall_at(chance: float) -> float:
    return -NormalDist().inv_cdf(chance)
