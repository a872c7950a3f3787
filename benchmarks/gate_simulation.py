"""Measures the gate's error rates and cost by driving its decision code with simulated trials. Prints Markdown."""

import argparse
import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, product
from math import prod
from random import Random
from statistics import fmean

from skilltrial.harness.gate.results import NOT_PASSED, Failure, Kind, Pair, Result
from skilltrial.harness.gate.units import Fixture, Gate, Unit
from skilltrial.harness.gate.verdict import Report
from skilltrial.harness.run import worst_status
from skilltrial.harness.settings import GateSettings

SETTINGS = GateSettings()
JUDGE_NOISE = 0.03
"""How often the judge gets one statement wrong."""
PAIRS_AT_ONCE = 8

Rates = list[list[float]]
"""How often each check of each case holds."""


@dataclass(frozen=True)
class Suite:
    baseline: float
    """The share of trials in which the old skill's work is right. A noisy judge passes fewer."""
    checks: int = 1
    easy: int = 0
    """How many of the checks always hold. The others fail independently."""
    judged: bool = False
    cases: int = 1
    uneven: bool = False
    errors: float = 0
    models: int = 1

    def rates(self) -> Rates:
        hard, noise = self.checks - self.easy, JUDGE_NOISE * self.judged
        right = [rate ** (1 / hard) for rate in self._case_rates()]
        return [[rate * (1 - noise) + (1 - rate) * noise] * hard + [1.0] * self.easy for rate in right]

    def _case_rates(self) -> list[float]:
        """Uneven cases run from never passing to always passing, with the baseline as their mean."""
        if not self.uneven:
            return [self.baseline] * self.cases
        ramps = (
            [min(1, max(0, 2 * case / self.cases + shift / 1000)) for case in range(self.cases)]
            for shift in range(-2000, 1000)
        )
        return min(ramps, key=lambda ramp: abs(fmean(ramp) - self.baseline))

    def __str__(self) -> str:
        checks = f"{self.checks} {'judged' if self.judged else 'checks'}" + f" ({self.easy} easy)" * bool(self.easy)
        cases = f"{self.cases} {'uneven ' * self.uneven}cases"
        return f"{self.baseline:.0%}, {checks}, {cases}, {self.errors:.0%} errors, {self.models} models"


def suites(*baselines: float, cases: tuple[int, ...] = (1, 5, 20), uneven: bool = True) -> list[Suite]:
    checks = ((1, 0, False), (4, 3, False), (10, 0, False), (7, 0, True))
    return [
        Suite(baseline, *kind, size, spread, errors)
        for baseline, kind, size, spread, errors in product(baselines, checks, cases, (False, True), (0, 0.05))
        if not spread or (uneven and size > 1 and baseline < 1)
    ]


def unchanged(rates: Rates) -> Rates:
    return rates


def scaled(case: list[float], factor: float) -> list[float]:
    return [case[0] * factor, *case[1:]]


def even_drop(rates: Rates) -> Rates:
    return [scaled(case, 1 - SETTINGS.drop / fmean(map(prod, rates))) for case in rates]


def drop_in_few_cases(rates: Rates) -> Rates:
    """The same loss, taken by halving as few cases as that needs."""
    left, changed = SETTINGS.drop * len(rates), []
    for case in reversed(rates):
        loss = min(left, prod(case) / 2)
        changed.insert(0, scaled(case, 1 - loss / prod(case)) if loss else case)
        left -= loss
    return changed


def last_case(factor: float, rates: Rates) -> Rates:
    return [*rates[:-1], scaled(rates[-1], factor)]


def every_case(factor: float, rates: Rates) -> Rates:
    return [scaled(case, factor) for case in rates]


@dataclass(frozen=True)
class Scenario:
    title: str
    suites: list[Suite]
    change: Callable[[Rates], Rates] | None
    """What happens on the last model. None for a new skill."""
    wrong: tuple[str, ...]
    """The verdicts that would be a mistake."""


def with_three_models(chosen: list[Suite]) -> list[Suite]:
    return chosen + [replace(suite, models=3) for suite in chosen if suite.checks in (1, 7) and suite.cases != 5]


EVERY = suites(1, 0.95, 0.8, 0.5)
SELDOM_PASS = [
    Suite(rate**7, 7, 0, True, cases, errors=errors)
    for rate, cases, errors in product((0.6, 0.7, 0.8), (1, 5, 20), (0, 0.05))
]
NOT_PASS = ("regression", "error", "inconclusive")
NOT_CAUGHT = ("pass", "error", "inconclusive")


def new_skills(rate: float) -> list[Suite]:
    """For judged cases the floor speaks of statements, so each holds at that rate."""
    plain = suites(rate, uneven=False)
    return with_three_models([replace(suite, baseline=rate**7) if suite.judged else suite for suite in plain])


SCENARIOS = {
    "harmless": Scenario("Harmless edit", with_three_models(EVERY + SELDOM_PASS), unchanged, NOT_PASS),
    "even": Scenario("15 points lost evenly", EVERY, even_drop, ("pass",)),
    "few": Scenario("15 points lost in a few cases", suites(1, 0.8, 0.5, cases=(5, 20)), drop_in_few_cases, ("pass",)),
    "case": Scenario(
        "One case of 20 never passes any more", suites(0.95, cases=(20,)), partial(last_case, 0), NOT_CAUGHT
    ),
    "fifth": Scenario("One case of 20 falls to 20%", suites(1, cases=(20,)), partial(last_case, 0.2), NOT_CAUGHT),
    "statement": Scenario(
        "One of seven statements is lost, in one case", SELDOM_PASS, partial(last_case, 0), NOT_CAUGHT
    ),
    "total": Scenario("Total break", suites(1, 0.8, 0.5, cases=(1, 20)), partial(every_case, 0), NOT_CAUGHT),
    "new-30": Scenario("A new skill that passes 30%", new_skills(0.3), None, ("pass",)),
    "new-70": Scenario("A new skill that passes 70%", new_skills(0.7), None, NOT_PASS),
}


def trial(suite: Suite, rates: list[float], toss: Callable[[], float]) -> Result:
    if toss() < suite.errors:
        return Result(measured=False)
    kind = Kind.STATEMENT if suite.judged else Kind.CHECK
    failures = [Failure(kind, position) for position, rate in enumerate(rates) if rate < 1 and toss() >= rate]
    return Result(frozenset([NOT_PASSED, *failures] if failures else []), statements=suite.checks * suite.judged)


def simulate(suite: Suite, old: Rates, new: Rates | None, random: Random) -> tuple[str, int]:
    """One gate's verdict, and the pairs that it started. They finish out of order, and losing ones finish sooner."""
    names = tuple(map(str, range(suite.cases)))
    units = [
        Unit("skill", str(model), names, paired=bool(new), new_cases=not new, new_skill=not new)
        for model in range(suite.models)
    ]
    gate, toss, order = Gate(units, SETTINGS, random.getrandbits(32)), random.random, count()
    running: list[tuple[float, int, Fixture, Pair]] = []
    now = 0.0
    while not gate.decided:
        while len(running) < PAIRS_AT_ONCE and (fixture := gate.next_fixture()):
            case = int(fixture.case)
            rates = new if new and fixture.unit is units[-1] else old
            pair = Pair(trial(suite, old[case], toss) if new else None, trial(suite, rates[case], toss))
            heapq.heappush(
                running, (now + (0.5 + toss()) * (1 if pair.new.passed else 0.5), next(order), fixture, pair)
            )
        if not running:
            break
        now, _, fixture, pair = heapq.heappop(running)
        gate.record(fixture, pair)
    tests, report = list(gate.tests.values()), Report(SETTINGS, trials={})
    findings = [*report.of_skills(tests), *(finding for test in tests for finding in report.of_unit(test, True))]
    return worst_status(finding.status for finding in findings), sum(test.started for test in tests)


@dataclass(frozen=True)
class Row:
    suite: Suite
    shares: Counter[str]
    pairs: float

    def share(self, *verdicts: str) -> float:
        return sum(self.shares[verdict] for verdict in verdicts)


def measure(scenario: Scenario, gates: int, suite: Suite) -> Row:
    old, random = suite.rates(), Random(f"{scenario.title}/{suite}/{gates}")
    new = scenario.change and scenario.change(old)
    verdicts, pairs = zip(*(simulate(suite, old, new, random) for _ in range(gates)), strict=True)
    return Row(suite, Counter({verdict: n / gates for verdict, n in Counter(verdicts).items()}), fmean(pairs))


def summary(scenario: Scenario, rows: list[Row], measure_again: Callable[[list[Suite]], Iterator[Row]]) -> str:
    """The worst of many noisy figures is too bad by chance, so the worst few are measured afresh with more gates."""

    def worst(*verdicts: str) -> str:
        suspects = sorted(rows, key=lambda row: row.share(*verdicts))[-3:]
        row = max(measure_again([row.suite for row in suspects]), key=lambda row: row.share(*verdicts))
        return f"{row.share(*verdicts):.1%} ({row.suite})"

    def pairs(models: int) -> str:
        means = [row.pairs for row in rows if row.suite.models == models]
        return f"{min(means):.0f}-{max(means):.0f}" if means else ""

    mean = f"{fmean(row.share(*scenario.wrong) for row in rows):.1%}"
    alarms = f"; regression {worst('regression')}" if scenario.change is unchanged else ""
    cells = (
        scenario.title,
        len(rows),
        " or ".join(scenario.wrong),
        mean,
        worst(*scenario.wrong) + alarms,
        pairs(1),
        pairs(3),
    )
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", choices=SCENARIOS, action="append", help="repeats; default: all")
    parser.add_argument("--gates", type=int, default=250, help="simulated gates for each kind of suite")
    parser.add_argument("--rows", action="store_true", help="also print each kind of suite")
    options = parser.parse_args()
    print("| Change | Suites | Wrong verdict | Mean | Worst suite | Pairs, 1 model | Pairs, 3 models |")
    print("|---|--:|---|--:|---|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for scenario in (SCENARIOS[name] for name in options.scenario or SCENARIOS):
            rows = list(pool.map(partial(measure, scenario, options.gates), scenario.suites))
            again = partial(pool.map, partial(measure, scenario, 8 * options.gates))
            print(summary(scenario, rows, again), flush=True)
            for row in rows if options.rows else ():
                shares = ", ".join(f"{verdict} {share:.1%}" for verdict, share in row.shares.most_common())
                print(f"    {row.suite}: {shares}; {row.pairs:.1f} pairs")


if __name__ == "__main__":
    main()
