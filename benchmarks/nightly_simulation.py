"""Measure nightly runs' cost, false alarms and detection by driving their code with simulated nights. Prints Markdown.

Each figure is for nights on a budget. In brackets is what the same coin tosses give when every trial is run.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from statistics import fmean, median

import numpy as np
from skilltrial.harness.nightly.allowance import FEWEST, Allowance, Score, allowance, trials_wanted
from skilltrial.harness.nightly.statistics import (
    LEARNING_NIGHTS,
    Alarm,
    DriftDetector,
    Night,
    add_cases,
    assess_cases,
)
from skilltrial.harness.nightly.threshold import clearly_misses

TRIALS = 30
YEAR = 365
RATES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)
CELL_COUNTS = (50, 720)
CASES = 5
"""In each stable skill."""
HIGHEST_THRESHOLD = 0.95
"""A rate that varies below 100% really does miss a threshold of 100%."""
VARIATION = 0.03
SLIDE_NIGHTS = 60
LATEST_CHANGE = 120
BOTH = (True, False)
"""On a budget, and in full."""

random = np.random.default_rng(0)


@dataclass
class Skill:
    """A skill's nights, tossed in advance, so that they can be played both on a budget and in full."""

    failures: list[list[list[int]]]
    """By case and night, how many of the first 0, 1, 2, ... trials fail."""
    rate_count: int

    def play(self, budget: bool, thresholds: list[float] | None = None) -> list[list[Night]]:
        """Returns each case's nights."""
        most = len(self.failures[0][0]) - 1
        if not budget or most <= FEWEST:
            return [[Night(most - night[-1], most, self.rate_count) for night in case] for case in self.failures]
        cases: list[list[Night]] = [[] for _ in self.failures]
        watches, together = [DriftDetector() for _ in cases], DriftDetector()
        for tonight in zip(*self.failures, strict=True):
            shared = together.drift
            allowed = [
                allowance(watch.drift, shared, nights[-1], most, threshold) if nights else Allowance(most, most)
                for watch, nights, threshold in zip(watches, cases, thresholds or [None] * len(cases), strict=True)
            ]
            for watch, nights, night in zip(watches, cases, self._night(allowed, tonight), strict=True):
                nights.append(night)
                watch.add(night)
            if len(cases) > 1:
                together.add(add_cases([nights[-1] for nights in cases]))
        return cases

    def _night(self, allowed: list[Allowance], failures: tuple[list[int], ...]) -> Iterator[Night]:
        totals, wanted = [], [each.first for each in allowed]
        while totals != wanted:
            totals = wanted
            cases = zip(allowed, failures, totals, strict=True)
            wanted = trials_wanted([(each, Score(failed[total], total)) for each, failed, total in cases])
        for (first, most, *_), failed, total in zip(allowed, failures, totals, strict=True):
            yield Night(
                total - failed[total], total, self.rate_count, (first - failed[first], first) if first < most else None
            )


def toss(rates: list[list[float]], rate_count: int, trials: int = TRIALS, variation: float = VARIATION) -> Skill:
    """Each night's true rate is normal around the given one. A rate of 0 is a skill that cannot work, and stays 0."""
    true = random.normal(rates, variation) * np.sign(rates)
    failed = random.random((*true.shape, trials + 1)) >= true[..., None]
    failed[..., 0] = False
    return Skill(failed.cumsum(axis=-1).tolist(), rate_count)


def drop_alerts(cases: list[list[Night]]) -> list[int]:
    """The night of each drop that is news, of the cases together or alone."""
    together, alone = assess_cases(cases)
    return sorted(alarm.raised for drift in (together, *alone) for alarm in drift.alarms if alarm.is_new)


def threshold_alerts(nights: list[Night], threshold: float) -> Iterator[int]:
    """The night on which the miss became clear, in each run of nights below the threshold."""
    told = False
    for position, night in enumerate(nights):
        if night.passed / night.total >= threshold:
            told = False
        elif not told and clearly_misses(nights[: position + 1], threshold):
            told = True
            yield position


def compared(figure: Callable[..., float], results: list, form: str) -> str:
    on_a_budget, in_full = map(figure, results)
    return f"{on_a_budget:{form}} ({in_full:{form}})"


def trials_used(rate: float, threshold: float | None, runs: int) -> list[str]:
    """The share of all trials that a stable skill gets in its first year."""

    def share(cases: int, trials: int) -> float:
        skills = (toss([[rate] * YEAR] * cases, CELL_COUNTS[0], trials) for _ in range(runs // cases))
        played = (skill.play(True, [threshold] * cases if threshold else None) for skill in skills)
        return fmean(night.total for skill in played for nights in skill for night in nights) / trials

    shares = [f"{share(*shape):.0%}" for shape in ((1, 10), (1, 20), (1, 30), (CASES, 20), (CASES, 30))]
    return [f"{rate:.0%}", f"{threshold:.0%}" if threshold else "none", *shares]


def stable_year(cells: int, trials: int, variation: float) -> list[dict[str, list[int]]]:
    """Lists the night of each finding in a first year, by kind. Each cell is a case."""
    both: list[dict[str, list[int]]] = [{"drop": [], "threshold": [], "never": []} for _ in BOTH]
    for first in range(0, cells, CASES):
        rates = [RATES[cell % len(RATES)] for cell in range(first, first + CASES)]
        skill = toss([[rate] * YEAR for rate in rates], cells + cells // CASES, trials, variation)
        thresholds = [min(rate, HIGHEST_THRESHOLD) for rate in rates]
        for budget, found in zip(BOTH, both, strict=True):
            # A threshold leaves few nights short, so drops are counted without one.
            found["drop"] += drop_alerts(skill.play(budget))
            for threshold, nights in zip(thresholds, skill.play(budget, thresholds), strict=True):
                found["threshold"] += threshold_alerts(nights, threshold)
                # A cell runs in full until it is steady, so a case is failing from night 1 or never.
                found["never"] += [] if nights[0].passed else [0]
    return both


def stable(cells: int, trials: int, variation: float, years: int) -> list[str]:
    both = list(zip(*(stable_year(cells, trials, variation) for _ in range(years)), strict=True))
    # A night's new findings share one alert.
    alerts = [[len(set().union(*year.values())) for year in found] for found in both]
    kinds = [[[len(year[kind]) for year in found] for found in both] for kind in ("drop", "threshold")]
    means = [compared(fmean, counts, ".1f") for counts in (alerts, *kinds)]
    never = fmean(len(year["never"]) for year in both[0])
    return [str(cells), str(trials), f"{variation * 100:.0f}", str(years), *means, f"{never:.1f}"]


def early_break(cases: int, trials: int, before: float, after: float, runs: int) -> list[str]:
    """A skill breaks on night 2, and stays broken. A cell gets all its trials in its first week."""

    def alert_nights(rate_count: int) -> list[int]:
        week = [before] + [after] * (LEARNING_NIGHTS - 1)
        return drop_alerts(toss([week] * cases, rate_count, trials).play(budget=False))

    caught = [
        f"{sum(min(nights, default=YEAR) < night for nights in found) / runs:.0%}"
        for found in ([alert_nights(rate_count) for _ in range(runs)] for rate_count in CELL_COUNTS)
        for night in (2, 7)
    ]
    return [str(cases), str(trials), f"{before:.0%} to {after:.0%}", *caught]


Found = list[list[tuple[int, Alarm]]]
"""For each run, the alarms that followed a change, each with its delay in nights."""


def alarms_after(before: float, after: list[float], cells: int, runs: int, cases: int = 1) -> list[Found]:
    """The change comes to every case of a skill on any night of its first four months, after learning."""
    both: list[Found] = [[] for _ in BOTH]
    for _ in range(runs):
        steady = int(random.integers(LEARNING_NIGHTS, LATEST_CHANGE))
        skill = toss([[before] * steady + after] * cases, cells)
        for budget, found in zip(BOTH, both, strict=True):
            together, alone = assess_cases(skill.play(budget))
            news = [alarm for drift in (together, *alone) for alarm in drift.alarms if alarm.is_new]
            news.sort(key=lambda alarm: alarm.raised)
            found.append([(alarm.raised - steady + 1, alarm) for alarm in news if alarm.raised >= steady])
    return both


def caught_within(nights: int, both: list[Found]) -> str:
    return compared(lambda found: fmean(bool(alarms) and alarms[0][0] <= nights for alarms in found), both, ".0%")


def sudden_drop(cells: int, cases: int, before: float, after: float, runs: int) -> list[str]:
    both = alarms_after(before, [after] * 7, cells, runs // cases, cases)
    return [str(cells), str(cases), f"{before:.0%} to {after:.0%}", *(caught_within(n, both) for n in (1, 2, 3, 7))]


def slow_slide(cells: int, before: float, after: float, runs: int) -> list[str]:
    slide = np.linspace(before, after, SLIDE_NIGHTS + 1)[1:].tolist() + [after] * 30
    both = alarms_after(before, slide, cells, runs)
    return [
        str(cells),
        f"{before:.0%} to {after:.0%}",
        *(caught_within(nights, both) for nights in (SLIDE_NIGHTS, len(slide))),
        compared(lambda found: median(alarms[0][0] for alarms in found if alarms), both, ".0f"),
        compared(lambda found: fmean(len(alarms) > 1 for alarms in found), both, ".0%"),
    ]


def missed_threshold(threshold: float, before: float, after: float, runs: int) -> list[str]:
    """How soon a night exits 1 for a cell that falls under its threshold after a month."""
    skills = [toss([[before] * 30 + [after] * 3], CELL_COUNTS[0]) for _ in range(runs)]
    both = [
        [
            [night.passed / night.total < threshold for night in skill.play(budget, [threshold])[0][30:]]
            for skill in skills
        ]
        for budget in BOTH
    ]
    within = [compared(lambda runs, n=n: fmean(any(below[:n]) for below in runs), both, ".0%") for n in (1, 2, 3)]
    return [f"{threshold:.0%}", f"{before:.0%} to {after:.0%}", *within]


def show(title: str, columns: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n### {title}\n")
    for row in chain([columns, ["--:"] * len(columns)], rows):
        print("|", " | ".join(row), "|", flush=True)
        random.bit_generator.state = np.random.PCG64(0).state  # so that no row depends on those before it


def cost_tables(runs: int) -> None:
    levels = ((1.0, None), (0.95, None), (0.8, None), (0.5, None), (0.95, 0.8), (0.95, 0.9))
    show(
        "Trials used",
        ["Pass rate", "Threshold", "10 trials", "20", "30", f"20, with {CASES} cases", f"30, with {CASES} cases"],
        (trials_used(*level, max(CASES, runs // 20)) for level in levels),
    )


def false_alarm_tables(runs: int) -> None:
    settings = ((20, VARIATION), (30, VARIATION), (3, VARIATION))
    rows = [(cells, *setting) for cells in CELL_COUNTS for setting in settings]
    rows += [(CELL_COUNTS[0], TRIALS, variation) for variation in (0.05, 0.08)]
    kinds = ["False alerts a year", "Drops", "Thresholds", "Never passed on night 1"]
    show(
        "Stable cells",
        ["Cells", "Trials", "Variation, points", "Years", *kinds],
        (stable(*row, years=max(2, runs // row[0])) for row in rows),
    )


def detection_tables(runs: int) -> None:
    drops = ((0.95, 0.6), (0.95, 0.8), (0.8, 0.5))
    sudden = [(cells, 1, *drop) for cells in CELL_COUNTS for drop in drops] + [(CELL_COUNTS[0], CASES, 0.95, 0.8)]
    show(
        "Sudden drops",
        ["Cells", "Cases", "Drop", "Caught in 1 night", "In 2", "In 3", "In 7"],
        (sudden_drop(*row, runs) for row in sudden),
    )
    show(
        f"Slides over {SLIDE_NIGHTS} nights",
        ["Cells", "Slide", "Caught by its end", "30 nights later", "Median night", "Alerted twice"],
        (slow_slide(cells, *drop, runs) for cells in CELL_COUNTS for drop in drops),
    )
    misses = ((0.9, 1.0, 0.85), (0.9, 0.95, 0.8), (0.8, 0.95, 0.7))
    show(
        "Missed thresholds",
        ["Threshold", "Drop", "Exit 1 in 1 night", "In 2", "In 3"],
        (missed_threshold(*row, runs) for row in misses),
    )
    breaks = [(1, 20, 1.0, 0.0), (1, 20, 0.5, 0.0), (1, 10, 0.8, 0.0), (1, 10, 0.5, 0.0), (1, 30, 0.95, 0.5)]
    breaks += [(1, 3, 1.0, 0.0), (1, 2, 1.0, 0.0), (3, 1, 1.0, 0.0), (6, 3, 0.8, 0.0), (6, 5, 0.95, 0.5)]
    show(
        "Breaks on night 2",
        ["Cases", "Trials", "Break", "On night 2", "By night 7", "On night 2, of 720", "By night 7, of 720"],
        (early_break(*row, runs) for row in breaks),
    )


def main() -> None:
    parts = {"cost": cost_tables, "false-alarms": false_alarm_tables, "detection": detection_tables}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="print just these tables")
    parser.add_argument("--runs", type=int, default=500, help="simulated drops a row, or years of one stable cell")
    options = parser.parse_args()
    for name in options.only or parts:
        parts[name](options.runs)


if __name__ == "__main__":
    main()
