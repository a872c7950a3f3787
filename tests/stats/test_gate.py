import random
from collections import Counter

import pytest
from pydantic import ValidationError
from skilltrial.harness.stats.gate.estimate import estimate_trials
from skilltrial.harness.stats.gate.machine import Gate
from skilltrial.harness.stats.gate.records import Unit
from skilltrial.harness.stats.gate.settings import GateSettings


def unit(cases=1, model="m", paired=True):
    return Unit("skill", model, tuple(f"c{number}" for number in range(cases)), paired)


def drive(units, scores, seed=0, order=0, in_flight=8, cap=None, **settings):
    """Runs a gate to its end, finishing pairs in an order of their own."""
    gate = Gate(units, GateSettings(**settings), seed)
    shuffle, running, started = random.Random(order), [], set()
    while not gate.decided:
        while len(running) < in_flight and len(started) != cap and (pair := gate.next_pair()):
            assert pair not in started
            started.add(pair)
            running.append(pair)
        if not running:
            break
        pair = running.pop(shuffle.randrange(len(running)))
        gate.record(pair, *scores(pair))
    result = gate.result()
    assert sum(each.started for each in result.units) == len(started)
    return result


def alone(the_unit, scores, **options):
    return drive([the_unit], scores, **options).units[0]


def always(old, new):
    return lambda pair: (old, new)


def coins(old, new, seed):
    toss = random.Random(seed).random
    return lambda pair: (float(toss() < old), float(toss() < new))


def test_a_harmless_edit_passes_after_every_case_has_run():
    seen = set()
    result = alone(unit(40), lambda pair: seen.add(pair.case) or (1, 1))
    assert (result.verdict, result.finding, result.ruled_out) == ("pass", "held", 0.15)
    assert len(seen) == 40


@pytest.mark.parametrize("cases", [1, 20, 200])
def test_a_total_break_takes_a_handful_of_pairs(cases):
    result = alone(unit(cases), always(1, 0))
    assert (result.verdict, result.finding, result.old_mean, result.new_mean) == ("regression", "dropped", 1, 0)
    assert result.started <= 10


@pytest.mark.parametrize("broken", [(1, 0), (1, 5 / 6), (0.5, 0)])
@pytest.mark.parametrize("case", ["c0", "c19"])
def test_one_broken_case_in_twenty_is_named(case, broken):
    for seed in range(10):
        result = alone(unit(20), lambda pair: broken if pair.case == case else (1, 1), seed=seed)
        assert (result.finding, result.case, result.example.case) == ("case-broke", case, case)
        assert (result.old_mean, result.new_mean) == pytest.approx(broken)


def test_one_flaky_failure_is_retested_and_forgiven():
    assert alone(unit(20), lambda pair: (1, float((pair.case, pair.trial) != ("c3", 0)))).verdict == "pass"


def test_a_fall_in_the_share_of_assertions_counts():
    assert alone(unit(3), lambda pair: (1, 0.5 if pair.trial else 1)).finding == "dropped"


def test_finishing_order_changes_nothing():
    verdicts = set()
    for seed in range(25):
        toss = random.Random(seed).random
        table = {(f"c{c}", n): (float(toss() < 0.9), float(toss() < 0.82)) for c in range(6) for n in range(200)}
        results = [
            alone(unit(6), lambda pair, table=table: table[pair[1:]], seed=seed, order=order, in_flight=in_flight)
            for order, in_flight in [(0, 1), (1, 8), (2, 100)]
        ]
        assert len({(each.verdict, each.old_mean, each.new_mean) for each in results}) == 1
        verdicts.add(results[0].verdict)
    assert verdicts >= {"pass", "regression"}


def test_later_pairs_wait_for_an_earlier_one():
    gate = Gate([unit()], GateSettings(), 0)
    first, *later = iter(gate.next_pair, None)
    for pair in later:
        gate.record(pair, 1, 0)
    assert (gate.next_pair(), gate.result().units[0].counted) == (None, 0)
    gate.record(first, 1, 0)
    assert gate.result().verdict == "regression"


def test_the_seed_decides_the_cases_drawn():
    def opening(seed):
        return [pair.case for pair in iter(Gate([unit(40)], GateSettings(), seed).next_pair, None)]

    assert opening(1) == opening(1) != opening(2)


def test_false_alarms_are_shared_among_units():
    units = [unit(2, model) for model in "abc"]
    verdicts = Counter(drive(units, coins(0.9, 0.9, seed), seed=seed).verdict for seed in range(300))
    assert verdicts["regression"] <= 15
    assert verdicts["pass"] >= 280


def test_cases_that_move_both_ways_do_not_fool_the_pooled_test():
    def scores(seed):
        down, up = coins(0.9, 0.6, seed), coins(0.6, 0.9, -seed - 1)
        return lambda pair: down(pair) if pair.case < "c3" else up(pair)

    assert sum(alone(unit(6), scores(seed), seed=seed).finding == "dropped" for seed in range(300)) <= 15


def test_a_15_point_drop_seldom_passes_and_a_harmless_edit_is_cheap():
    assert sum(alone(unit(), coins(0.95, 0.8, seed)).verdict == "pass" for seed in range(500)) <= 50
    assert sum(alone(unit(), coins(0.95, 0.95, seed)).started for seed in range(300)) / 300 <= 45


def test_a_regression_on_one_model_stops_the_whole_gate():
    result = drive([unit(model="good"), unit(model="bad")], lambda pair: (1, float(pair.unit.model == "good")))
    assert result.verdict == "regression"
    assert [each.finding for each in result.units] == ["undecided", "dropped"]


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("cases", [1, 20])
def test_a_dead_provider_ends_quickly(cases, paired):
    result = alone(unit(cases, paired=paired), always(None, None))
    assert (result.verdict, result.new_mean, result.ruled_out) == ("error", None, None)
    assert result.errored == result.counted <= result.started <= 15


def test_a_dead_model_does_not_hide_a_regression_on_another():
    units = [unit(model="dead"), unit(model="live")]
    assert drive(units, lambda pair: (None, None) if pair.unit.model == "dead" else (1, 0)).verdict == "regression"
    assert drive(units, lambda pair: (None, None) if pair.unit.model == "dead" else (1, 1)).verdict == "error"


@pytest.mark.parametrize("errored", [(1, None), (None, 0), (None, None)])
def test_an_error_counts_as_a_loss_towards_a_pass(errored):
    with_error = alone(unit(), lambda pair: errored if pair.trial == 5 else (1, 1))
    with_loss = alone(unit(), lambda pair: (1, 0) if pair.trial == 5 else (1, 1))
    assert (with_error.verdict, with_error.errored, with_error.new_mean) == ("pass", 1, 1)
    assert with_error.counted == with_loss.counted > alone(unit(), always(1, 1)).counted


def test_errors_never_make_a_regression():
    assert alone(unit(), lambda pair: (1, None if pair.trial % 3 else 1)).verdict == "error"


def test_a_case_that_cannot_be_measured_is_no_pass():
    result = alone(unit(40), lambda pair: (None, None) if pair.case == "c7" else (1, 1))
    assert (result.verdict, result.case) == ("error", "c7")


@pytest.mark.parametrize("score", [0, 0.5])
def test_a_suite_that_never_passes_proves_nothing(score):
    result = alone(unit(3), always(score, score))
    assert (result.verdict, result.finding, result.ruled_out) == ("inconclusive", "never-passes", None)
    assert result.failing_cases == ("c0", "c1", "c2")


@pytest.mark.parametrize(
    ("score", "floor", "finding"),
    [
        (1, None, "no-floor"),
        (0, None, "never-passes"),
        (1, 0.8, "held"),
        (1, 1, "held"),
        (0.75, 0.8, "below-floor"),
        (0, 0.8, "below-floor"),
        (0, 0.1, "below-floor"),
    ],
)
def test_new_cases_are_held_to_the_floor(score, floor, finding):
    result = alone(unit(3, paired=False), always(None, score), floor=floor)
    assert (result.finding, result.old_mean, result.new_mean, result.errored) == (finding, None, score, 0)


def test_the_floor_also_binds_an_unchanged_score():
    def half(pair):
        return (pair.trial % 2,) * 2

    assert alone(unit(), half).finding == "held"
    assert alone(unit(), half, floor=0.3).finding == "held"
    assert alone(unit(), half, floor=0.9).finding == "below-floor"


@pytest.mark.parametrize("limit", ["cap", "max_pairs"])
def test_a_stopped_gate_says_what_it_learned_and_what_is_missing(limit):
    needed = alone(unit(), always(1, 1)).counted
    result = drive([unit()], always(1, 1), **{limit: 10})
    [stopped] = result.units
    assert (result.verdict, stopped.started, result.more_trials) == ("inconclusive", 10, 2 * stopped.more_pairs)
    assert 0.15 < stopped.ruled_out < 0.5
    assert needed - 10 <= stopped.more_pairs <= 2 * (needed - 10)


def test_nothing_run_is_inconclusive_and_nothing_to_run_is_a_pass():
    assert drive([unit()], always(1, 1), cap=0).verdict == "inconclusive"
    assert drive([], always(1, 1)).verdict == "pass"


def test_any_settings_and_scores_end_within_the_limit():
    for seed in range(300):
        pick = random.Random(seed).choice
        values = [pick([0, 1, 1, 0.3, None]) for _ in range(5)]
        settings = {
            "false_alarm": pick([1e-6, 0.5]),
            "miss": pick([1e-3, 0.5]),
            "drop": pick([0.01, 0.15, 0.99]),
            "floor": pick([None, 0.01, 0.5, 1]),
            "max_pairs": pick([1, 60]),
        }
        the_unit = unit(pick([1, 7]), paired=pick([True, False]))
        result = alone(the_unit, lambda pair, pick=pick, values=values: (pick(values), pick(values)), **settings)
        assert result.counted <= result.started <= settings["max_pairs"]
        if result.finding == "undecided":
            assert result.started == settings["max_pairs"]
            assert result.more_pairs > 0


def test_the_estimate_matches_a_run():
    units = [unit(), unit(paired=False)]
    estimate = estimate_trials(units, GateSettings())
    ran = drive(units, always(1, 1), in_flight=1)
    assert estimate.steady == sum(each.started * each.unit.sides for each in ran.units)
    assert estimate.steady < estimate.typical < estimate.most == 1500


@pytest.mark.parametrize("setting", [{"drop": 15}, {"floor": 80}, {"false_alarm": 0}, {"max_pairs": 0}, {"flor": 1}])
def test_senseless_settings_are_refused(setting):
    with pytest.raises(ValidationError):
        GateSettings(**setting)
