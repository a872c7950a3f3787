"""Measure nightly runs' false alarms and detection by driving their code with simulated nights. Prints Markdown."""

import argparse
from collections.abc import Iterator
from statistics import median

import numpy as np
from skilltrial.harness.nightly.statistics import LEARNING_NIGHTS, Alarm, Night, assess, assess_cases, clearly_misses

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

random = np.random.default_rng(0)


def simulate(rates: list[float], rate_count: int, trials: int = TRIALS, variation: float = VARIATION) -> list[Night]:
    """Each night's true rate is normal around the given one, and cut off at 0 and 1."""
    passes = random.binomial(trials, random.normal(rates, variation).clip(0, 1))
    return [Night(passed, trials, rate_count) for passed in passes.tolist()]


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


def stable_year(cells: int, trials: int, variation: float) -> dict[str, list[int]]:
    """Lists the night of each finding in a first year, by kind. Each cell is a case, with a threshold at its rate."""
    found: dict[str, list[int]] = {"drop": [], "threshold": [], "never": []}
    for first in range(0, cells, CASES):
        rates = [RATES[cell % len(RATES)] for cell in range(first, first + CASES)]
        cases = [simulate([rate] * YEAR, cells + cells // CASES, trials, variation) for rate in rates]
        found["drop"] += drop_alerts(cases)
        for rate, nights in zip(rates, cases, strict=True):
            found["threshold"] += threshold_alerts(nights, min(rate, HIGHEST_THRESHOLD))
            # Every night is measured in full, so a case is failing from night 1 or never.
            found["never"] += [] if nights[0].passed else [0]
    return found


def stable(cells: int, trials: int, variation: float, years: int) -> list[str]:
    found = [stable_year(cells, trials, variation) for _ in range(years)]
    # A night's new findings share one alert.
    alerts = [len(set().union(*year.values())) for year in found]
    means = [f"{np.mean([len(year[kind]) for year in found]):.1f}" for kind in found[0]]
    return [str(cells), str(trials), f"{variation * 100:.0f}", f"{np.mean(alerts):.1f}", str(max(alerts)), *means]


def early_break(cases: int, trials: int, before: float, after: float, runs: int) -> list[str]:
    """A skill breaks on night 2, and stays broken for two weeks."""

    def alert_nights(rate_count: int) -> set[int]:
        return set(drop_alerts([simulate([before], rate_count, trials) + broken(rate_count) for _ in range(cases)]))

    def broken(rate_count: int) -> list[Night]:
        return simulate([after] * 14, rate_count, trials, VARIATION if after else 0)

    small, large = ([alert_nights(rate_count) for _ in range(runs)] for rate_count in CELL_COUNTS)
    caught = [
        f"{sum(min(nights, default=YEAR) < night for nights in found) / runs:.1%}"
        for found in (small, large)
        for night in (2, 7)
    ]
    twice = f"{sum(len(nights) > 1 for nights in small) / runs:.1%}"
    return [str(cases), str(trials), f"{before:.0%} to {after:.0%}", *caught, twice]


def alarms_after(before: float, after: list[float], cells: int) -> list[tuple[int, Alarm]]:
    """The alarms that follow a change, each with its delay. It comes on any night of a year, after learning."""
    steady = int(random.integers(LEARNING_NIGHTS, YEAR))
    alarms = assess(simulate([before] * steady + after, cells)).alarms
    return [(alarm.raised - steady + 1, alarm) for alarm in alarms if alarm.raised >= steady]


def sudden_drop(cells: int, before: float, after: float, runs: int) -> list[str]:
    found = [alarms_after(before, [after] * 30, cells) for _ in range(runs)]
    delays = [alarms[0][0] for alarms in found if alarms]
    within = [f"{sum(delay <= nights for delay in delays) / runs:.1%}" for nights in (1, 2, 3, 7)]
    return [str(cells), f"{before:.0%} to {after:.0%}", *within, called("sudden", found), repeated(found)]


def slow_slide(cells: int, before: float, after: float, runs: int) -> list[str]:
    slide = np.linspace(before, after, SLIDE_NIGHTS + 1)[1:].tolist() + [after] * 30
    found = [alarms_after(before, slide, cells) for _ in range(runs)]
    delays = [alarms[0][0] for alarms in found if alarms]
    within = [f"{sum(delay <= nights for delay in delays) / runs:.1%}" for nights in (SLIDE_NIGHTS, len(slide))]
    return [
        str(cells),
        f"{before:.0%} to {after:.0%}",
        *within,
        f"{median(delays):.0f}",
        called("slow", found),
        repeated(found),
    ]


def called(pace: str, found: list[list[tuple[int, Alarm]]]) -> str:
    return f"{np.mean([alarms[0][1].pace == pace for alarms in found if alarms]):.0%}"


def repeated(found: list[list[tuple[int, Alarm]]]) -> str:
    return f"{sum(len(alarms) > 1 for alarms in found) / len(found):.1%}"


def show(title: str, columns: list[str], rows: list[list[str]]) -> None:
    print(f"\n### {title}\n")
    for row in [columns, ["--:"] * len(columns), *rows]:
        print("|", " | ".join(row), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=10, help="simulated years a row of stable cells")
    parser.add_argument("--runs", type=int, default=2000, help="simulated drops a row")
    options = parser.parse_args()
    settings = ((20, VARIATION), (30, VARIATION), (3, VARIATION), (30, 0.05), (30, 0.08))
    kinds = ["False alerts a year", "In the worst year", "Drops", "Thresholds", "Never passed on night 1"]
    show(
        "Stable cells",
        ["Cells", "Trials", "Variation, points", *kinds],
        [stable(cells, *setting, options.years) for cells in CELL_COUNTS for setting in settings],
    )
    breaks = [(1, trials, before, 0.0) for trials in (20, 10) for before in (1.0, 0.8, 0.5)]
    breaks += [(1, 30, 0.95, 0.5), (1, 5, 1.0, 0.0), (1, 3, 1.0, 0.0), (1, 2, 1.0, 0.0)]
    breaks += [
        (3, 1, 1.0, 0.0),
        (3, 3, 1.0, 0.0),
        (6, 3, 1.0, 0.0),
        (6, 3, 0.8, 0.0),
        (6, 5, 0.8, 0.0),
        (6, 5, 0.95, 0.5),
    ]
    caught = ["On night 2", "By night 7", "On night 2, of 720", "By night 7, of 720"]
    show(
        "Breaks on night 2",
        ["Cases", "Trials", "Break", *caught, "Alerted twice"],
        [early_break(*row, options.runs) for row in breaks],
    )
    drops = ((0.95, 0.6), (0.95, 0.8), (0.8, 0.5))
    show(
        "Sudden drops",
        ["Cells", "Drop", "Caught in 1 night", "In 2", "In 3", "In 7", "Called sudden", "Alerted twice"],
        [sudden_drop(cells, *drop, options.runs) for cells in CELL_COUNTS for drop in drops],
    )
    show(
        f"Slides over {SLIDE_NIGHTS} nights",
        ["Cells", "Slide", "Caught by its end", "30 nights later", "Median night", "Called slow", "Alerted twice"],
        [slow_slide(cells, *drop, options.runs) for cells in CELL_COUNTS for drop in drops],
    )


if __name__ == "__main__":
    main()
