"""Measure the gate's error rates and cost by driving its decision code with simulated trials. Prints Markdown."""

import argparse
import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, count, product
from math import comb
from random import Random

from skilltrial.harness.stats.gate.machine import Gate
from skilltrial.harness.stats.gate.records import GateResult, Pair, Unit
from skilltrial.harness.stats.gate.settings import GateSettings

SETTINGS = GateSettings()
BASELINES = (1.0, 0.95, 0.8, 0.5)

Change = Callable[[float, int], list[float]]
"""From the baseline and the number of cases to each case's new pass rate."""


def harmless(baseline: float, cases: int) -> list[float]:
    return [baseline] * cases


def even_drop(baseline: float, cases: int) -> list[float]:
    return [baseline - SETTINGS.drop] * cases


def last_cases(baseline: float, cases: int) -> list[float]:
    """The same total loss as an even drop, taken from the end of the file."""
    loss = SETTINGS.drop * cases
    return [baseline - min(baseline, max(0, loss - baseline * behind)) for behind in reversed(range(cases))]


def one_case(baseline: float, cases: int) -> list[float]:
    return [0.0] + [baseline] * (cases - 1)


def total_break(baseline: float, cases: int) -> list[float]:
    return [0.0] * cases


@dataclass(frozen=True)
class Scenario:
    title: str
    change: Change
    cases: tuple[int, ...] = (1, 6, 20)
    models: tuple[int, ...] = (1, 3)
    one_model: bool = False
    """Whether the change harms only the last model."""


SCENARIOS = {
    "harmless": Scenario("Harmless edit", harmless),
    "even": Scenario("15 points lost evenly", even_drop),
    "last": Scenario("15 points lost in the last cases", last_cases, cases=(6, 20)),
    "model": Scenario("15 points lost on one model", even_drop, models=(3,), one_model=True),
    "case": Scenario("One case never passes any more", one_case, cases=(6, 20)),
    "total": Scenario("Total break", total_break),
}


def simulate(old: float, new: dict[Unit, dict[str, float]], in_flight: int, random: Random) -> tuple[GateResult, float]:
    """One gate, and how long it took in mean pair times. Pairs finish out of order, and losing ones finish sooner."""
    gate = Gate(list(new), SETTINGS, random.getrandbits(32))
    toss, order = random.random, count()
    running: list[tuple[float, int, Pair, bool, bool]] = []
    now = 0.0
    while not gate.decided:
        while len(running) < in_flight and (pair := gate.next_pair()):
            before, after = toss() < old, toss() < new[pair.unit][pair.case]
            took = (0.5 + toss()) * (0.5 if before > after else 1)
            heapq.heappush(running, (now + took, next(order), pair, before, after))
        if not running:
            break
        now, _, pair, before, after = heapq.heappop(running)
        gate.record(pair, before, after)
    return gate.result(), now


def measure(scenario: Scenario, baseline: float, cases: int, models: int, gates: int, in_flight: int) -> list[str]:
    names = tuple(f"case-{number}" for number in range(cases))
    new = {}
    for model in range(1, models + 1):
        change = harmless if scenario.one_model and model < models else scenario.change
        new[Unit("skill", f"model-{model}", names)] = dict(zip(names, change(baseline, cases), strict=True))
    random = Random(f"{scenario.title}/{baseline}/{cases}/{models}")
    verdicts: Counter[str] = Counter()
    started = counted = time = 0.0
    for _ in range(gates):
        result, took = simulate(baseline, new, in_flight, random)
        verdicts[result.verdict] += 1
        started += sum(unit.started for unit in result.units)
        counted += sum(unit.counted for unit in result.units)
        time += took
    return [
        *(f"{baseline:.0%}", str(cases), str(models)),
        *(f"{verdicts[verdict] / gates:.1%}" for verdict in ("regression", "pass", "inconclusive")),
        *(f"{started / gates:.1f}", f"{started / counted - 1:.0%}", f"{time / gates:.1f}"),
    ]


def table(scenario: Scenario, gates: int, in_flight: int) -> Iterator[list[str]]:
    columns = ["Baseline", "Cases", "Models", "Regression", "Pass", "Inconclusive", "Pairs", "Overshoot", "Time"]
    yield columns
    yield ["--:"] * len(columns)
    for baseline, cases, models in product(BASELINES, scenario.cases, scenario.models):
        yield measure(scenario, baseline, cases, models, gates, in_flight)


def fixed_size(old: float) -> int:
    """The fewest pairs at which a one-sided exact McNemar test keeps the same two error rates."""
    new = old - SETTINGS.drop
    loss, win = old * (1 - new), new * (1 - old)

    def chance(hits: int, tries: int, rate: float) -> float:
        return comb(tries, hits) * rate**hits * (1 - rate) ** (tries - hits)

    @cache
    def power(unequal: int) -> float:
        by_luck = accumulate(chance(wins, unequal, 0.5) for wins in range(unequal + 1))
        alarming = [wins for wins, tail in enumerate(by_luck) if tail <= SETTINGS.false_alarm]
        return sum(chance(wins, unequal, win / (win + loss)) for wins in alarming)

    return next(
        pairs
        for pairs in count(1)
        if sum(chance(unequal, pairs, win + loss) * power(unequal) for unequal in range(pairs + 1)) >= 1 - SETTINGS.miss
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", choices=SCENARIOS, action="append", help="repeats; default: all")
    parser.add_argument("--gates", type=int, default=2000, help="simulated gates a row")
    parser.add_argument("--in-flight", type=int, default=8, help="pairs at once")
    options = parser.parse_args()
    print("A fixed-size test needs:", ", ".join(f"{fixed_size(old)} pairs at {old:.0%}" for old in BASELINES))
    for name in options.scenario or SCENARIOS:
        print(f"\n### {SCENARIOS[name].title}\n")
        for row in table(SCENARIOS[name], options.gates, options.in_flight):
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
