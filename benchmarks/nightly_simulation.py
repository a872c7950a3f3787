"""Measure the nightly watch's false alarms and detection by driving its code with simulated nights. Prints Markdown."""

import argparse
import time
from statistics import median

import numpy as np
from skilltrial.harness.nightly.drift import LEARNING_NIGHTS, Alarm, assess
from skilltrial.harness.nightly.history import Night

TRIALS = 30
YEAR = 365
RATES = (0.5, 0.8, 0.95)
WATCHES = (50, 720)
WOBBLE = 0.03
SLIDE_NIGHTS = 60

random = np.random.default_rng(0)


def simulate(rates: list[float], cells: int, wobble: float = WOBBLE) -> list[Night]:
    """Each night's true rate is normal around the given one, and cut off at 0 and 1."""
    passes = random.binomial(TRIALS, random.normal(rates, wobble).clip(0, 1))
    return [Night(passed, TRIALS, cells) for passed in passes.tolist()]


def stable_year(cells: int, wobble: float, years: int) -> list[str]:
    counts, seconds = [], []
    for _ in range(years):
        histories = [simulate([RATES[cell % len(RATES)]] * YEAR, cells, wobble) for cell in range(cells)]
        started = time.process_time()
        counts.append(sum(len(assess(nights).alarms) for nights in histories))
        seconds.append(time.process_time() - started)
    return [str(cells), f"{wobble * 100:.0f}", f"{np.mean(counts):.1f}", str(max(counts)), f"{median(seconds):.2f}"]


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
    show(
        "Stable cells",
        ["Cells", "Wobble, points", "False alarms a year", "In the worst year", "CPU seconds to judge a year"],
        [stable_year(cells, wobble, options.years) for cells in WATCHES for wobble in (WOBBLE, 0.05, 0.08)],
    )
    drops = ((0.95, 0.6), (0.95, 0.8), (0.8, 0.5))
    show(
        "Sudden drops",
        ["Cells", "Drop", "Caught in 1 night", "In 2", "In 3", "In 7", "Called sudden", "Alerted twice"],
        [sudden_drop(cells, *drop, options.runs) for cells in WATCHES for drop in drops],
    )
    show(
        f"Slides over {SLIDE_NIGHTS} nights",
        ["Cells", "Slide", "Caught by its end", "30 nights later", "Median night", "Called slow", "Alerted twice"],
        [slow_slide(cells, *drop, options.runs) for cells in WATCHES for drop in drops],
    )


if __name__ == "__main__":
    main()
