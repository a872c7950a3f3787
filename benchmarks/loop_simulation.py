"""Measures how often the loop that improves a skill claims a gain, on simulated trials. Prints Markdown.

It drives the race's and the gate's own decision code. Its agent is as eager as can be: in every round it takes the
variant that passed most often to `gate --confirm-gain`, whatever the race concluded, until a gain is confirmed.
"""

import argparse
from random import Random
from statistics import fmean
from typing import NamedTuple

from gate_simulation import Suite, simulate
from race_simulation import Field, play
from skilltrial.harness.race.planning import MARGIN_OF_A_TIE
from skilltrial.harness.race.rules import BestRace
from skilltrial.harness.stats.intervals import wilson

VARIANTS = 3
RACE_TRIALS = 30


class Scenario(NamedTuple):
    rate: float
    gain: float = 0
    """What one variant of each round adds to the pass rate. The others change nothing."""
    rounds: int = 5
    errors: float = 0


class Ending(NamedTuple):
    round: int
    """In which a gain was confirmed, or 0."""
    is_real: bool
    trials: int


def loop(scenario: Scenario, chance: Random) -> Ending:
    rates = (scenario.rate,) * VARIANTS + (scenario.rate + scenario.gain,)
    trials = 0
    for attempt in range(1, scenario.rounds + 1):
        race = BestRace(len(rates), RACE_TRIALS, MARGIN_OF_A_TIE)
        trials += play(race, Field(rates, errors=scenario.errors), chance)
        seen = [fmean([result.passed for result in arm.counted if result] or [0]) for arm in race.arms]
        chosen = max(chance.sample(range(1, len(rates)), VARIANTS), key=seen.__getitem__)
        suite = Suite(scenario.rate, errors=scenario.errors)
        verdict, spent = simulate(suite, [[rates[0]]], [[rates[chosen]]], chance, gain_attempt=attempt)
        trials += spent
        if verdict == "pass":
            return Ending(attempt, rates[chosen] > rates[0], trials)
    return Ending(0, False, trials)


def row(scenario: Scenario, loops: int) -> str:
    chance = Random(str(scenario))
    endings = [loop(scenario, chance) for _ in range(loops)]
    false = sum(bool(ending.round) and not ending.is_real for ending in endings)
    low, high = wilson(false, loops)
    first, ever = (fmean(end.is_real and end.round <= last for end in endings) for last in (1, scenario.rounds))
    found = f"{first:.0%} | {ever:.0%}" if scenario.gain else "- | -"
    skill = f"{scenario.rate:.0%}" + f"; {scenario.errors:.0%} errors" * bool(scenario.errors)
    return (
        f"| {skill} | {100 * scenario.gain:+.0f} | {scenario.rounds} "
        f"| {false / loops:.1%} ({100 * low:.1f}-{100 * high:.1f}) | {found} "
        f"| {fmean(ending.trials for ending in endings):,.0f} |"
    )


SCENARIOS = (
    Scenario(0.5),
    Scenario(0.8),
    Scenario(0.8, errors=0.05),
    Scenario(0.95, rounds=20),
    Scenario(0, 0.9),
    Scenario(0.5, 0.3),
    Scenario(0.5, 0.15),
    Scenario(0.8, 0.15),
    Scenario(0.8, 0.15, errors=0.05),
    Scenario(0.8, 0.05),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loops", type=int, default=400, help="for each row")
    loops = parser.parse_args().loops
    print("| Pass rate | Gain | Rounds | False claim | Found in round 1 | Found | Trials |")
    print("|---" + "|--:" * 6 + "|")
    for scenario in SCENARIOS:
        print(row(scenario, loops), flush=True)


if __name__ == "__main__":
    main()
