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

from skilltrial.harness.gate.findings import Report
from skilltrial.harness.gate.results import NOT_PASSED, Failure, Kind, Result
from skilltrial.harness.gate.units import Fixture, Gate, NextTrial, Unit
from skilltrial.harness.run import worst_status
from skilltrial.harness.settings import GateSettings
from skilltrial.harness.stats.sequential import Count

SETTINGS = GateSettings()
JUDGE_NOISE = 0.03
"""How often the judge gets one statement wrong."""
TRIALS_AT_ONCE = 16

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
    reach: float | None = None
    """In an edit to a script, the share of trials in which the model sees a difference. None for a rewording."""
    stored: int = 0
    """How many of the old skill's trials are in the store, over all cases."""
    drift: float = 0
    """How much the model has gained since they were stored."""
    counts: bool = False
    """Whether they may stand for the old side."""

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
        text = f"{self.baseline:.0%}, {checks}, {cases}, {self.errors:.0%} errors, {self.models} models"
        text += f", reaches {self.reach:.0%}" if self.reach is not None else ""
        return text + f", {self.stored} stored{' counts' * self.counts}, drift {self.drift:+.0%}" * bool(self.stored)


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


def reusing(drifts: tuple[float, ...], reach: float | None = None, counts: bool = False) -> list[Suite]:
    """With 140 stored trials, and a model that has drifted since."""
    return [
        Suite(
            baseline,
            cases=cases,
            uneven=cases > 1 and baseline < 1,
            reach=reach,
            stored=140,
            drift=drift,
            counts=counts,
        )
        for baseline, cases, drift in product((1, 0.95, 0.8, 0.5), (1, 20), drifts)
        if baseline - drift <= 1
    ]


DRIFTS = (-0.15, 0, 0.15)
BREAK = partial(every_case, 0)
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
    "total": Scenario("Total break", suites(1, 0.8, 0.5, cases=(1, 20)), BREAK, NOT_CAUGHT),
    "new-30": Scenario("A new skill that passes 30%", new_skills(0.3), None, ("pass",)),
    "new-70": Scenario("A new skill that passes 70%", new_skills(0.7), None, NOT_PASS),
    "replies": Scenario("Harmless edit, stored replies", reusing(DRIFTS, reach=0.3), unchanged, NOT_PASS),
    "replies-15": Scenario("15 points lost, stored replies", reusing(DRIFTS, reach=0.3), even_drop, ("pass",)),
    "counts": Scenario("Harmless edit, stored count", reusing(DRIFTS, counts=True), unchanged, NOT_PASS),
    "counts-15": Scenario("15 points lost, stored count", reusing((-0.15, 0), counts=True), even_drop, ("pass",)),
    "counts-up": Scenario(
        "The same, after the model improved", reusing((0.03, 0.15), counts=True), even_drop, ("pass",)
    ),
}

COSTS = [
    *(("Reworded", Suite(rate, cases=cases), unchanged) for cases in (1, 20) for rate in (1, 0.95, 0.8, 0.5)),
    *(("Reworded", Suite(rate, stored=140, counts=True), unchanged) for rate in (0.95, 0.8)),
    ("Reworded", Suite(0.6, stored=140, counts=True, drift=-0.4), unchanged),
    *(("Refactored", Suite(rate, reach=0, stored=stored), unchanged) for stored in (0, 20) for rate in (1, 0.8, 0.5)),
    *(("A script's output changed", Suite(0.8, reach=0.3, stored=stored), unchanged) for stored in (0, 140)),
    *(("15 points lost", Suite(rate), even_drop) for rate in (1, 0.8)),
    *(("Total break", Suite(rate), BREAK) for rate in (1, 0.95, 0.8, 0.5)),
    ("Total break", Suite(0.95, reach=1, stored=140), BREAK),
]


def trial(suite: Suite, rates: list[float], toss: Callable[[], float]) -> Result:
    if toss() < suite.errors:
        return Result(measured=False)
    kind = Kind.STATEMENT if suite.judged else Kind.CHECK
    failures = [Failure(kind, position) for position, rate in enumerate(rates) if rate < 1 and toss() >= rate]
    return Result(frozenset([NOT_PASSED, *failures] if failures else []), statements=suite.checks * suite.judged)


class Trials:
    """Makes up a gate's trials, with the sharing of replies, and counts those that call the model."""

    def __init__(self, suite: Suite, old: Rates, toss: Callable[[], float]) -> None:
        self.live = 0
        self._suite, self._old, self._toss = suite, old, toss
        then, calm = (
            replace(suite, baseline=suite.baseline - suite.drift).rates() if suite.drift else old,
            replace(suite, errors=0),
        )
        self._stored = [[trial(calm, case, toss) for _ in range(suite.stored // suite.cases)] for case in then]
        self._count = Count(sum(each.passed for case in self._stored for each in case), sum(map(len, self._stored)))
        self._old_sides: dict[Fixture, tuple[Result, bool]] = {}
        """What each fixture's old side will give, and whether that takes a call of its own."""

    def new_side(self, wanted: NextTrial, rates: Rates) -> tuple[Result, Result | None]:
        """Returns the new side, and the stored trial that stands for the old side, if one does."""
        suite, case, then = self._suite, int(wanted.fixture.case), None
        if wanted.may_reuse and self._stored[case]:
            then = replace(self._stored[case].pop(), stored=True, count_stored=self._count)
        if suite.reach is not None and self._toss() >= suite.reach:
            new = then or trial(suite, self._old[case], self._toss)
            self._old_sides[wanted.fixture] = new, False
            self.live += not then
        else:
            # All of the change falls in the trials that it reaches.
            reached = [
                old + (new - old) / (suite.reach or 1) for old, new in zip(self._old[case], rates[case], strict=True)
            ]
            new = replace(trial(suite, reached, self._toss), stored=bool(then) and suite.reach is not None)
            self._old_sides[wanted.fixture] = trial(suite, self._old[case], self._toss), True
            self.live += 1
        return new, then if suite.counts else None

    def old_side(self, fixture: Fixture) -> Result:
        result, is_live = self._old_sides.pop(fixture)
        self.live += is_live
        return replace(result, free=not is_live)


def simulate(suite: Suite, old: Rates, new: Rates | None, random: Random, gain_attempt: int = 0) -> tuple[str, int]:
    """One gate's verdict, and the live trials that it started. They finish out of order, and failures finish sooner.

    With `gain_attempt`, the gate has --confirm-gain.
    """
    names = tuple(map(str, range(suite.cases)))
    units = [
        Unit(
            "skill",
            str(model),
            names,
            paired=bool(new),
            new_cases=not new,
            new_skill=not new,
            seeks_gain=bool(gain_attempt),
        )
        for model in range(suite.models)
    ]
    settings = SETTINGS.model_copy(update={"reuse_counts": suite.counts})
    gate, toss, order = Gate(units, settings, random.getrandbits(32), gain_attempt), random.random, count()
    trials, now = Trials(suite, old, toss), 0.0
    running: list[tuple[float, int, NextTrial, Result]] = []
    while not gate.decided:
        while len(running) < TRIALS_AT_ONCE and (wanted := gate.next_trial()):
            if wanted.side == "old":
                result = trials.old_side(wanted.fixture)
            else:
                result, stored = trials.new_side(wanted, new if new and wanted.fixture.unit is units[-1] else old)
                if stored:
                    gate.record(wanted.fixture, "old", stored)
            heapq.heappush(running, (now + (0.5 + toss()) * (1 if result.passed else 0.5), next(order), wanted, result))
        if not running:
            break
        now, _, wanted, result = heapq.heappop(running)
        gate.record(wanted.fixture, wanted.side, result)
    tests, report = list(gate.tests.values()), Report(SETTINGS, trials={})
    findings = [*report.of_skills(tests), *(finding for test in tests for finding in report.of_unit(test, True))]
    status = worst_status(finding.status for finding in findings)
    lacks_gain = gain_attempt and status == "pass" and not any(test.has_gained for test in tests)
    return "inconclusive" if lacks_gain else status, trials.live


@dataclass(frozen=True)
class Row:
    suite: Suite
    shares: Counter[str]
    trials: float

    def share(self, *verdicts: str) -> float:
        return sum(self.shares[verdict] for verdict in verdicts)


def measure(scenario: Scenario, gates: int, suite: Suite) -> Row:
    old, random = suite.rates(), Random(f"{scenario.title}/{suite}/{gates}")
    new = scenario.change and scenario.change(old)
    verdicts, trials = zip(*(simulate(suite, old, new, random) for _ in range(gates)), strict=True)
    return Row(suite, Counter({verdict: n / gates for verdict, n in Counter(verdicts).items()}), fmean(trials))


def summary(scenario: Scenario, rows: list[Row], measure_again: Callable[[list[Suite]], Iterator[Row]]) -> str:
    """The worst of many noisy figures is too bad by chance, so the worst few are measured afresh with more gates."""

    def worst(*verdicts: str) -> str:
        suspects = sorted(rows, key=lambda row: row.share(*verdicts))[-2:]
        row = max(measure_again([row.suite for row in suspects]), key=lambda row: row.share(*verdicts))
        return f"{row.share(*verdicts):.1%} ({row.suite})"

    def trials(models: int) -> str:
        means = [row.trials for row in rows if row.suite.models == models]
        return f"{min(means):.0f}-{max(means):.0f}" if means else ""

    mean = f"{fmean(row.share(*scenario.wrong) for row in rows):.1%}"
    alarms = f"; regression {worst('regression')}" if scenario.change is unchanged else ""
    cells = (
        scenario.title,
        len(rows),
        " or ".join(scenario.wrong),
        mean,
        worst(*scenario.wrong) + alarms,
        trials(1),
        trials(3),
    )
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", choices=[*SCENARIOS, "cost"], action="append", help="repeats; default: all")
    parser.add_argument("--gates", type=int, default=40, help="simulated gates for each kind of suite")
    parser.add_argument("--rows", action="store_true", help="also print each kind of suite")
    options = parser.parse_args()
    print("| Change | Suites | Wrong verdict | Mean | Worst suite | Live trials, 1 model | 3 models |")
    print("|---|--:|---|--:|---|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for scenario in (SCENARIOS[name] for name in options.scenario or SCENARIOS if name != "cost"):
            rows = list(pool.map(partial(measure, scenario, options.gates), scenario.suites))
            again = partial(pool.map, partial(measure, scenario, 20 * options.gates))
            print(summary(scenario, rows, again), flush=True)
            for row in rows if options.rows else ():
                shares = ", ".join(f"{verdict} {share:.1%}" for verdict, share in row.shares.most_common())
                print(f"    {row.suite}: {shares}; {row.trials:.1f} live trials")
        if "cost" in (options.scenario or ["cost"]):
            print("\n| Change | Suite | Live trials |\n|---|---|--:|")
            rows = [
                pool.submit(measure, Scenario(title, [], change, ()), 10 * options.gates, suite)
                for title, suite, change in COSTS
            ]
            for (title, suite, _), row in zip(COSTS, rows, strict=True):
                print(f"| {title} | {suite} | {row.result().trials:.1f} |", flush=True)


if __name__ == "__main__":
    main()
