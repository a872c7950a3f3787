"""Whether a cell's nightly pass rate has fallen from its frozen reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist
from typing import Literal

from .history import History, Night

WEEK = 7
LEARNING_NIGHTS = WEEK
REFERENCE = range(LEARNING_NIGHTS)
WINDOWS = (1, 2, 3, 7, 14, 28)
"""The short ones catch a sudden drop, the long ones a slow slide."""
SUDDEN_NIGHTS = 3
SMALLEST_DROP = 0.05
NIGHTS_PER_FALSE_ALARM = 30
FEWEST_CELLS = 50
"""A small watch is held to this many cells' threshold: one cell should not cry wolf every month."""
ALREADY_LOW = 1.5
"""In standard errors: a week this far under the reference, just before a drop, was part of it."""
RECOVERY_ABOVE_DROP = 3.0
RECOVERY_BELOW_REFERENCE = 0.5
"""In standard errors: recovered nights stand well clear of the drop, and about level with the reference."""


@dataclass(frozen=True)
class Alarm:
    """Nights are positions in the history that was given."""

    raised: int
    last_good: int
    pace: Literal["sudden", "slow"]
    """Slow if the fall took more than three nights to show."""
    recovered: int | None = None


@dataclass(frozen=True)
class Drift:
    state: Literal["learning", "steady", "dropped"]
    reference: float | None
    """The rate over the first seven measured nights, or those so far."""
    recent: float | None
    """The rate over the last seven measured nights, not reaching back past a drop or a recovery."""
    alarms: tuple[Alarm, ...]
    """All since the reference was accepted. While dropped, the last is the standing one."""


def assess(nights: Sequence[Night]) -> Drift:
    """Judge a cell from its nights since the reference was accepted, oldest first and tonight last.

    Each night is judged from the nights up to it alone, so later nights never move an earlier alarm.
    """
    history = History(nights)
    if len(history) <= LEARNING_NIGHTS:
        rate = history.rate(range(len(history))) if history else None
        return Drift("learning", rate, rate, ())
    alarms, level_from = _find_alarms(history)
    last = alarms[-1] if alarms else None
    return Drift(
        state="dropped" if last and last.recovered is None else "steady",
        reference=history.rate(REFERENCE),
        recent=history.rate(range(max(level_from, len(history) - WEEK), len(history))),
        alarms=tuple(alarms),
    )


def _find_alarms(history: History) -> tuple[list[Alarm], int]:
    """Every alarm, and the night on which the present level began."""
    alarms: list[Alarm] = []
    since, drop = LEARNING_NIGHTS, None
    for stop in range(LEARNING_NIGHTS + 1, len(history) + 1):
        if drop and (recovery := _recovery(history, drop, stop)):
            alarms[-1] = replace(alarms[-1], recovered=history.positions[stop - 1])
            history.forget_wobble(range(since, recovery.start + 1))
            since, drop = recovery.start, None
        elif fall := _further_drop(history, drop, stop) if drop else _drop(history, since, stop):
            start = fall.start if drop else _slide_start(history, since, fall.start)
            pace = "sudden" if stop - start <= SUDDEN_NIGHTS else "slow"
            alarms.append(Alarm(history.positions[stop - 1], history.positions[start - 1], pace))
            history.forget_wobble(fall)
            since, drop = fall.start, fall
    return alarms, since


def _drop(history: History, since: int, stop: int) -> range | None:
    """If the nights before `stop` raise an alarm, the span of them that is most clearly under the reference."""
    passed, total = history.passed, history.total
    ceiling = passed[LEARNING_NIGHTS] / total[LEARNING_NIGHTS] - SMALLEST_DROP
    for length in WINDOWS:
        start = stop - length
        if start < since:
            break
        low = passed[stop] - passed[start] <= ceiling * (total[stop] - total[start])
        if low and history.fall(REFERENCE, range(start, stop)) > _threshold(history.cells[stop - 1]):
            spans = (range(first, stop) for first in range(since, stop))
            return max(spans, key=lambda span: history.fall(REFERENCE, span))
    return None


def _slide_start(history: History, since: int, start: int) -> int:
    """Steps back over the weeks that were already low, though not low enough for an alarm."""
    while (week := range(max(since, start - WEEK), start)) and history.fall(REFERENCE, week) > ALREADY_LOW:
        start = week.start
    return start


def _further_drop(history: History, drop: range, stop: int) -> range | None:
    """A standing alarm must not hide a new break. Judged against the week before, so a slide does not alert again."""
    for start in reversed(range(max(drop.stop, stop - SUDDEN_NIGHTS), stop)):
        before, span = range(max(drop.start, start - WEEK), start), range(start, stop)
        if history.fall(before, span) > _threshold(history.cells[stop - 1]):
            return span
    return None


def _recovery(history: History, drop: range, stop: int) -> range | None:
    """The last nights, if they are back at the reference. It takes at least three, or a slide would flap."""
    for length in WINDOWS[2:]:
        span = range(stop - length, stop)
        if span.start < drop.stop:
            break
        if history.fall(REFERENCE, span) < RECOVERY_BELOW_REFERENCE and history.fall(span, drop) > RECOVERY_ABOVE_DROP:
            return span
    return None


@cache
def _threshold(cells: int) -> float:
    """Shares one false alarm a month among all nights, cells and windows."""
    return -NormalDist().inv_cdf(1 / (NIGHTS_PER_FALSE_ALARM * max(cells, FEWEST_CELLS) * len(WINDOWS)))
