"""Measures a race's error rates, cost and bias by driving its decision code with simulated trials. Prints Markdown."""

import argparse
import heapq
import json
import tempfile
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass
from math import sqrt
from pathlib import Path
from random import Random
from statistics import fmean, stdev

from skilltrial.agent.scripted.server import ScriptedServer
from skilltrial.cli.main import main as skilltrial
from skilltrial.harness.race.planning import MARGIN_OF_A_THRESHOLD, MARGIN_OF_A_TIE, MOST_TRIALS
from skilltrial.harness.race.rules import BestRace, CheapestRace, Race, Result
from skilltrial.harness.settings import Settings

CASES = 20
ROUNDING = 1e-9


@dataclass(frozen=True)
class Field:
    """The arms of a simulated race, the cheapest first."""

    rates: tuple[float, ...]
    uneven: bool = False
    """Whether each arm has its own cases that always pass and that never do, with its rate as their mean."""
    errors: float = 0
    threshold: float = 0

    def __str__(self) -> str:
        rates = ", ".join(f"{100 * rate:.0f}" for rate in self.rates)
        return f"{rates}%" + f"; {CASES} uneven cases" * self.uneven + f"; {self.errors:.0%} errors" * bool(self.errors)


def play(race: Race, field: Field, chance: Random) -> int:
    """Runs a race at the default concurrency, and counts every trial that starts. Failures finish sooner."""
    by_case = [
        [min(1, max(0, rate * CASES - case)) if field.uneven else rate for case in range(CASES)] for rate in field.rates
    ]
    for rates in by_case:
        chance.shuffle(rates)
    cases: dict[int, int] = {}
    under_way: list[tuple[float, int, int, Result | None]] = []
    now, started, concurrency = 0.0, 0, Settings.model_fields["concurrency"].default
    while True:
        while len(under_way) < concurrency and (wanted := race.next_trial()):
            arm, fixture = wanted
            passed = chance.random() < by_case[arm][cases.setdefault(fixture, chance.randrange(CASES))]
            # Each arm costs twice the one before, give or take a fifth.
            result = None if chance.random() < field.errors else Result(passed, 2**arm * chance.lognormvariate(0, 0.2))
            heapq.heappush(under_way, (now + (1 + passed) * chance.lognormvariate(0, 0.5), arm, fixture, result))
            started += 1
        if not under_way:
            return started
        now, *ended = heapq.heappop(under_way)
        race.record(*ended)


def best_row(field: Field, races: int) -> str:
    rates, chance = field.rates, Random(str(field))
    trials, right, wrong, tied, wrongly_tied, fresh, naive = [], 0, 0, 0, 0, [], []
    for _ in range(races):
        race = BestRace(len(rates), MOST_TRIALS, MARGIN_OF_A_TIE)
        trials.append(play(race, field, chance))
        if len(race.leaders) > 1:
            tied += 1
            wrongly_tied += any(max(rates) - rates[arm] > race.margin - ROUNDING for arm in race.leaders)
        elif race.leaders:
            [winner] = race.leaders
            is_right = all(rate < rates[winner] for arm, rate in enumerate(rates) if arm != winner)
            right, wrong = right + is_right, wrong + (not is_right)
            if race.runner_up is not None and (pairs := race.fresh_pairs()):
                gap = rates[winner] - rates[race.runner_up]
                every = zip(race.arms[winner].counted, race.arms[race.runner_up].counted, strict=True)
                fresh.append(fmean(first - second for first, second in pairs) - gap)
                naive.append(fmean(one.passed - two.passed for one, two in every if one and two) - gap)
    shares = " | ".join(f"{count / races:.1%}" for count in (right, wrong, tied, wrongly_tied))
    return f"| {field} | {fmean(trials):,.0f} | {shares} | {bias(fresh)} | {bias(naive)} |"


def bias(errors: list[float]) -> str:
    """Writes the mean in points, with two standard errors."""
    return f"{100 * fmean(errors):+z.1f} ± {200 * stdev(errors) / sqrt(len(errors)):.1f}" if len(errors) > 9 else "-"


def cheapest_row(field: Field, races: int) -> str:
    rates, chance, trials, dearest, wrong, unsettled = field.rates, Random(str(field)), [], [], 0, 0
    cheapest = next((arm for arm, rate in enumerate(rates) if rate >= field.threshold), None)
    for _ in range(races):
        race = CheapestRace(len(rates), MOST_TRIALS, MARGIN_OF_A_THRESHOLD, field.threshold)
        trials.append(play(race, field, chance))
        dearest.append(race.arms[-1].started)
        if race.in_doubt():
            unsettled += 1
        elif (named := race.cheapest_good) is None:
            wrong += cheapest is not None
        else:
            too_low = rates[named] < field.threshold - race.margin + ROUNDING
            wrong += too_low or (cheapest is not None and named > cheapest)
    counts = f"{fmean(trials):,.0f} | {fmean(dearest):,.0f}"
    return f"| {field} | {field.threshold:.0%} | {counts} | {wrong / races:.1%} | {unsettled / races:.1%} |"


def served(field: Field, races: int) -> str:
    """Races scripted models through the command line, and counts at their server. A trial is one request."""
    toss = Random(0).random
    models = {f"rate-{rate}": lambda _, rate=rate: "yes" if toss() < rate else "no" for rate in field.rates}
    requests, right = [], 0
    with tempfile.TemporaryDirectory() as folder, ScriptedServer(models, record=True, delay=0.05).in_thread() as server:
        (evals := Path(folder, "coin", "evals")).mkdir(parents=True)
        (evals.parent / "SKILL.md").write_text("---\nname: coin\ndescription: Tosses a coin.\n---\nSay yes.\n")
        (evals / "trials.yaml").write_text("cases: [{name: toss, prompt: /coin, expect: [{equals: 'yes'}]}]")
        command = ["run", "coin", "--race", "--direct", "--json"]
        command += [f"--base-url={server.url}", *(f"--model=compat/{name}" for name in models)]
        for _ in range(races):
            with chdir(folder), open("race.json", "w") as printed, redirect_stdout(printed):
                skilltrial(command)
            right += json.loads(Path(folder, "race.json").read_text())["best"] == {
                "model": f"compat/rate-{max(field.rates)}"
            }
            requests.append(len(server.requests))
            server.requests.clear()
    spread = 2 * stdev(requests) / sqrt(races)
    return f"{field}: {fmean(requests):.0f} ± {spread:.0f} requests a race, and the right winner in {right} of {races}."


FOR_THE_BEST = (
    Field((0.95, 0.6, 0.4, 0.2)),
    Field((0.95, 0.6, 0.4, 0.2), uneven=True),
    Field((0.95, 0.6, 0.4, 0.2), errors=0.02),
    Field((1, 0)),
    Field((0.9, 0.75)),
    Field((0.8, 0.75)),
    Field((1, 1)),
    Field((0.9, 0.9)),
    Field((0.5, 0.5)),
    Field((0.5, 0.5), uneven=True),
    Field((0.8, 0.8, 0.5, 0.2)),
)
FOR_THE_CHEAPEST = (
    Field((0.4, 0.95, 1), threshold=0.8),
    Field((0.4, 0.95, 1), uneven=True, threshold=0.8),
    Field((0.95, 0.95, 1), threshold=0.8),
    Field((0.2, 0.4, 0.6), threshold=0.8),
    Field((0.75, 0.75, 0.95), threshold=0.8),
    Field((0.8, 0.95, 1), threshold=0.8),
    Field((0.9, 1, 1), threshold=1),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--races", type=int, default=2_000, help="for each row; a quarter as many with a threshold")
    parser.add_argument("--served", action="store_true", help="race the first row through the command line instead")
    arguments = parser.parse_args()
    races = arguments.races
    if arguments.served:
        print(served(FOR_THE_BEST[0], races))
        return
    print("| True pass rates | Trials | Right winner | Wrong winner | Tie | Wrong tie | Bias | Bias over all trials |")
    print("|---" + "|--:" * 7 + "|")
    for field in FOR_THE_BEST:
        print(best_row(field, races), flush=True)
    print("\n| True pass rates, cheapest first | Threshold | Trials | On the dearest | Wrong answer | Cannot tell |")
    print("|---" + "|--:" * 5 + "|")
    for field in FOR_THE_CHEAPEST:
        print(cheapest_row(field, races // 4), flush=True)


if __name__ == "__main__":
    main()
