"""The decisions of a race, on made-up results."""

import runpy
from pathlib import Path
from random import Random
from statistics import fmean

import pytest
from skilltrial.harness.race.rules import BestRace, CheapestRace, Result

SIMULATION = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/race_simulation.py"))
Field, play = SIMULATION["Field"], SIMULATION["play"]


def run(race, result_of, chance=None):
    """Keeps 16 trials under way, which end in order or at random. Returns those that started."""
    under_way, started = [], []
    while True:
        while len(under_way) < 16 and (wanted := race.next_trial()):
            under_way.append(wanted)
            started.append(wanted)
        if not under_way:
            assert race.is_over
            assert len(set(started)) == len(started)
            return started
        arm, fixture = under_way.pop(chance.randrange(len(under_way)) if chance else 0)
        race.record(arm, fixture, result_of(arm, fixture))


def test_four_spread_rates_take_at_most_130_trials():
    chance, races = Random(0), [BestRace(4, 1000, 0.15) for _ in range(150)]
    assert fmean(play(race, Field((0.95, 0.6, 0.4, 0.2)), chance) for race in races) <= 130
    assert all(race.leaders == [0] for race in races)


def test_equal_arms_seldom_get_a_winner():
    chance, races = Random(0), [BestRace(2, 1000, 0.3) for _ in range(300)]
    for race in races:
        play(race, Field((0.5, 0.5), uneven=True), chance)
    assert sum(len(race.leaders) == 1 for race in races) <= 0.05 * len(races)


def test_the_gain_leaves_out_the_luck_that_chose_the_winner():
    race = BestRace(2, 1000, 0.15)
    run(race, lambda arm, fixture: Result(arm == 0 or bool(race.leaders) or fixture > 7))
    assert (race.leaders, race.runner_up) == ([0], 1)
    assert race.fresh_pairs() == [(True, True)] * 8


@pytest.mark.parametrize("new", [lambda: BestRace(3, 60, 0.15), lambda: CheapestRace(3, 60, 0.1, 0.6)])
@pytest.mark.parametrize("seed", range(8))
def test_neither_the_order_of_results_nor_a_resume_changes_a_decision(new, seed):
    chance = Random(seed)
    table = [
        [None if chance.random() < 0.1 else Result(chance.random() < rate, chance.random()) for _ in range(60)]
        for rate in (0.3, 0.9, 0.6)
    ]
    in_order, shuffled, resumed = new(), new(), new()
    stored = chance.sample(run(in_order, lambda arm, fixture: table[arm][fixture]), 20)
    run(shuffled, lambda arm, fixture: table[arm][fixture], chance)
    for arm, fixture in stored:
        resumed.record(arm, fixture, table[arm][fixture])

    assert set(stored).isdisjoint(run(resumed, lambda arm, fixture: table[arm][fixture], chance))
    for race in shuffled, resumed:
        assert [(arm.state, arm.counted) for arm in race.arms] == [(arm.state, arm.counted) for arm in in_order.arms]


@pytest.mark.parametrize("new", [lambda most: BestRace(2, most, 0.05), lambda most: CheapestRace(2, most, 0.05, 0.8)])
@pytest.mark.parametrize("fails_every", [2, 10, 1000])
def test_the_advice_of_a_race_that_is_cut_short_is_near_what_it_needs(new, fails_every):
    short, whole = new(10), new(1000)
    for race in short, whole:
        run(race, lambda arm, fixture: Result(arm == 1 or (fixture + 1) % fails_every > 0, arm))
    needed = max(len(arm.counted) for arm in whole.arms)
    assert needed / 2 < 10 + short.more_trials() < 2 * needed


def test_errors_are_no_losses():
    race = BestRace(3, 1000, 0.15)
    run(race, lambda arm, fixture: None if arm == 2 or (arm == 1 and fixture % 2) else Result(True))
    assert [arm.state for arm in race.arms] == ["open", "open", "withdrawn"]
    assert race.leaders == [0, 1]


@pytest.mark.parametrize(
    ("arms", "answer", "only_priced"),
    [
        ([Result(True, 9), Result(False, 1), Result(True, 3)], 2, [0]),
        ([Result(True, 1), Result(True, 1)], 0, [1]),
        ([Result(True, 0, tokens=900), Result(True, 0, tokens=100)], 1, [0]),
        ([Result(True, None, tokens=900), Result(True, None, tokens=100)], 1, [0]),
        ([Result(True, 0, tokens=900), Result(True, 1, tokens=100)], 0, [1]),
        ([Result(False, 1), Result(False, 2)], None, []),
    ],
)
def test_trials_go_to_the_cheapest_arm_that_may_be_good_enough(arms, answer, only_priced):
    race = CheapestRace(len(arms), 1000, 0.05, 0.8)
    run(race, lambda arm, _: arms[arm])
    assert (race.cheapest_good, race.in_doubt()) == (answer, [])
    assert [index for index, arm in enumerate(race.arms) if arm.started == 3] == only_priced


def test_an_arm_that_only_seemed_dearer_is_priced_further():
    race = CheapestRace(2, 1000, 0.05, 0.8)
    run(race, lambda arm, fixture: Result(True, 2 if arm == 0 else 9 if fixture == 0 else 1))
    assert race.cheapest_good == 1


def test_a_rate_just_under_the_threshold_is_never_good_enough():
    race = CheapestRace(1, 2000, 0.2, 0.8)
    run(race, lambda _, fixture: Result(fixture % 4 > 0))
    assert race.cheapest_good is None
