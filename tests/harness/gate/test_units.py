"""The gate's decisions, driven with made-up results. `make bench-stats` measures its error rates closely."""

import random
from collections import Counter
from dataclasses import replace
from itertools import product
from math import exp, prod

import pytest
from pydantic import ValidationError
from skilltrial.harness.gate.cases import Table, evidence_of_break
from skilltrial.harness.gate.findings import Report
from skilltrial.harness.gate.results import ERRORED, NOT_LOADED, NOT_PASSED, Failure, Kind, Result
from skilltrial.harness.gate.units import Gate, Unit
from skilltrial.harness.record import Cell, CheckResult, PlannedTrial, Record
from skilltrial.harness.run import worst_status
from skilltrial.harness.settings import GateSettings
from skilltrial.harness.stats.sequential import Count

PASS = Result()
FAIL = Result(frozenset({NOT_PASSED, Failure(Kind.CHECK)}))
OUTAGE = Result(measured=False)
OVERFLOW = Result(frozenset({NOT_PASSED, ERRORED}), measured=False)
UNLOADED = Result(frozenset({NOT_LOADED}))


def judged(*held):
    failures = {Failure(Kind.STATEMENT, place, f"s{place}") for place, holds in enumerate(held) if not holds}
    return Result(frozenset(failures and {NOT_PASSED, *failures}), statements=len(held))


def unit(cases=1, model="m", **options):
    return Unit("skill", model, tuple(f"c{number}" for number in range(cases)), **options)


def new_skill(cases=1, model="m", **options):
    return unit(cases, model, paired=False, new_cases=True, new_skill=True, **options)


class Outcome:
    def __init__(self, gate, settings):
        self.tests = list(gate.tests.values())
        self.test, report = self.tests[0], Report(settings, trials={})
        findings = [*report.of_skills(self.tests), *(f for test in self.tests for f in report.of_unit(test, True))]
        self.status = worst_status(finding.status for finding in findings)
        self.text = " ".join(finding.text for finding in findings)
        self.started = sum(test.started for test in self.tests)
        self.counted = sum(len(case.pairs) for test in self.tests for case in test.cases.values())


def drive(units, results, seed=0, order=0, in_flight=8, cap=None, stored=None, **settings):
    """Runs a gate to its end, finishing trials in an order of their own. `stored` gives pairs that reuse a trial."""
    settings = GateSettings(**settings)
    gate = Gate(units if isinstance(units, list) else [units], settings, seed)
    shuffle, running, pairs, asked = random.Random(order), [], {}, set()
    while not gate.decided:
        while len(running) < in_flight and len(asked) != cap and (trial := gate.next_trial()):
            assert trial[:2] not in asked
            assert (trial.side == "old") == (trial.fixture in pairs)
            asked.add(trial[:2])
            running.append(trial)
        if not running:
            break
        fixture, side, may_reuse, _ = running.pop(shuffle.randrange(len(running)))
        if side == "new":
            old, new = stored(fixture) if stored and may_reuse else results(fixture)
            pairs[fixture] = {"old": old, "new": new}
            if old and old.count_stored:
                gate.record(fixture, "old", old)
        gate.record(fixture, side, pairs[fixture][side])
    outcome = Outcome(gate, settings)
    outcome.trials = len(asked)
    return outcome


def always(old, new):
    return lambda fixture: (old, new)


def coins(old, new, seed):
    toss = random.Random(seed).random
    return lambda fixture: (PASS if toss() < old else FAIL, PASS if toss() < new else FAIL)


def test_a_harmless_edit_passes_after_every_case_has_run_twice():
    seen = Counter()
    outcome = drive(unit(40), lambda fixture: seen.update([fixture.case]) or (PASS, PASS))
    assert (outcome.status, "A drop of 15 points is ruled out" in outcome.text) == ("pass", True)
    assert (len(seen), min(seen.values())) == (40, 2)
    assert outcome.trials <= 88


@pytest.mark.parametrize("cases", [1, 20, 200])
def test_a_total_break_takes_a_handful_of_trials(cases):
    outcome = drive(unit(cases), always(PASS, FAIL))
    assert (outcome.status, outcome.trials <= 10) == ("regression", True)


def test_a_flawless_new_side_needs_the_old_on_three_fixtures_only():
    outcome = drive(unit(), always(PASS, PASS))
    assert (outcome.status, outcome.trials) == ("pass", 22)
    assert "3/3 passed before, and 19/19 now" in outcome.text


def test_every_fixture_gets_an_old_side_where_only_that_can_use_a_removed_file():
    outcome = drive(unit(5, always_old=True), always(PASS, PASS))
    assert outcome.trials == 2 * outcome.started


def test_an_old_side_that_was_run_because_the_new_one_failed_cannot_convict():
    outcomes = [drive(unit(), coins(0.93, 0.93, seed), seed=seed, drop=0.05, max_pairs=150) for seed in range(60)]
    assert sum(outcome.status == "regression" for outcome in outcomes) <= 3


@pytest.mark.parametrize("cases", [1, 20])
@pytest.mark.parametrize("count", [None, Count(140, 140)])
def test_stored_trials_never_convict(cases, count):
    lost = always(replace(PASS, stored=bool(count), count_stored=count), replace(FAIL, stored=not count))
    assert (
        drive(unit(cases), always(FAIL, FAIL), stored=lost, reuse_counts=bool(count), max_pairs=300).status
        != "regression"
    )
    outcome = drive(unit(cases), always(PASS, FAIL), stored=lost, reuse_counts=bool(count))
    assert outcome.status == "regression"
    assert sum(pair.live for pair in outcome.test.drawn) >= 3


def test_a_stored_count_clears_a_harmless_edit_cheaply_and_seldom_a_drop():
    def gate(seed, rate):
        toss = random.Random(f"stored {seed}").random
        count, live = Count(sum(toss() < 0.8 for _ in range(140)), 140), coins(0.8, rate, seed)

        def stored(fixture):
            old, new = live(fixture)
            return (replace(old, stored=True, count_stored=count) if fixture.number < 140 else old), new

        return drive(unit(), live, stored=stored, seed=seed, reuse_counts=True)

    assert sum(gate(seed, 0.8).trials for seed in range(60)) / 60 <= 115
    assert sum(gate(seed, 0.65).status == "pass" for seed in range(30)) <= 4


@pytest.mark.parametrize("seed", range(40))
def test_a_check_that_always_holds_never_changes_a_verdict(seed):
    pick = random.Random(seed)
    cases, checks, is_judged = pick.choice([1, 3, 20]), pick.randint(1, 7), pick.random() < 0.5
    the_unit = pick.choice([unit, unit, new_skill])(cases)
    old_rates = [[pick.choice([1, 1, 0.95, 0.7]) for _ in range(checks)] for _ in range(cases)]
    new_rates = [[rate * pick.choice([1] * 12 + [0.8, 0.3, 0]) for rate in case] for case in old_rates]
    floor, place = pick.choice([None, None, 0.6]), pick.randint(0, checks)
    # A new skill's floor is over its statements, so one more of those is no idle check.
    easy = CheckResult(label="easy", held=True, judged=is_judged and the_unit.paired and pick.random() < 0.5)
    trial = PlannedTrial(cell=Cell(index=0, axes={}, snapshot=""), number=1, seed=0)

    def outcome(extra):
        def side(fixture, name, rates):
            toss = random.Random(f"{seed}{name}{fixture[1:]}").random
            holds = [toss() < rate for rate in rates[int(fixture.case[1:])]]
            results = [CheckResult(label=str(at), held=held, judged=is_judged) for at, held in enumerate(holds)]
            results[place:place] = extra
            return Result.of(Record(trial=trial, outcome="pass" if all(holds) else "fail", checks=results), 0)

        found = drive(the_unit, lambda f: (side(f, "old", old_rates), side(f, "new", new_rates)), floor=floor)
        return found.status, found.started

    assert outcome([]) == outcome([easy]) == outcome([easy] * 9)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (PASS, FAIL, "passed before, and"),
        (judged(0, 1, 1), judged(0, 1, 0), "The check “s2” failed in 0 trials before"),
        (PASS, UNLOADED, "The skill did not load in 0 trials before"),
        (PASS, Result(frozenset({Failure(Kind.SCRIPT, name="skill/a.py")})), "a.py failed in 0 trials before"),
        (judged(0, 1), OVERFLOW, "It ended in an error in 0 trials before"),
    ],
)
@pytest.mark.parametrize(("cases", "case"), [(1, "c0"), (20, "c0"), (20, "c19")])
def test_whatever_one_case_has_lost_is_found_and_named(cases, case, old, new, said):
    for seed in range(5):
        outcome = drive(unit(cases), lambda f: (old, new) if f.case == case else (PASS, PASS), seed=seed)
        assert (outcome.status, said in outcome.text, case in outcome.text or cases == 1) == ("regression", True, True)


def test_one_flaky_failure_is_retested_forgiven_and_named():
    outcome = drive(unit(20), lambda fixture: (PASS, FAIL if fixture[1:] == ("c3", 0) else PASS))
    assert (outcome.status, "then cleared: c3 (5/5 before, 4/5 now)" in outcome.text) == ("pass", True)


def test_a_case_that_has_lost_is_named_when_the_gate_is_stopped():
    outcome = drive(unit(20), lambda fixture: (PASS, FAIL if fixture.case == "c3" else PASS), max_pairs=55, seed=2)
    assert (outcome.status, "not cleared: c3" in outcome.text, "ruled out" in outcome.text) == (
        "inconclusive",
        True,
        False,
    )


def test_one_case_of_twenty_that_falls_to_a_fifth_is_caught():
    def results(seed):
        fallen = coins(1, 0.2, seed)
        return lambda fixture: fallen(fixture) if fixture.case == "c7" else (PASS, PASS)

    assert sum(drive(unit(20), results(seed), seed=seed).status == "regression" for seed in range(100)) >= 85


def test_a_suite_that_seldom_passes_in_full_gets_a_verdict_and_notices_a_lost_statement():
    def results(seed, first):
        toss = random.Random(seed).random
        return lambda _: [judged(toss() < rate, *(toss() < 0.7 for _ in range(6))) for rate in (0.7, first)]

    assert sum(drive(unit(), results(seed, 0.7), seed=seed).status == "pass" for seed in range(20)) >= 18
    assert sum(drive(unit(), results(seed, 0), seed=seed).status == "regression" for seed in range(20)) >= 18


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.61, 0.9, 1])
def test_the_evidence_against_a_case_does_not_grow_on_average_when_nothing_changed(rate):
    for pairs in range(1, 5):
        mean = 0
        for sides in product([True, False], repeat=2 * pairs):
            table = Table()
            for old, new in zip(sides[::2], sides[1::2], strict=True):
                table = table.add(old, new)
            mean += prod(rate if held else 1 - rate for held in sides) * exp(evidence_of_break(table))
        assert mean <= 1 + 1e-9


def test_finishing_order_changes_nothing():
    statuses = set()
    for seed in range(5):

        def results(fixture, seed=seed):
            return coins(0.9, 0.82, f"{seed}{fixture[1:]}")(fixture)

        ways = [(0, 1), (1, 8), (2, 100)]
        outcomes = [drive(unit(6), results, seed=seed, order=order, in_flight=most) for order, most in ways]
        assert len({(outcome.status, len(outcome.test.drawn)) for outcome in outcomes}) == 1
        statuses.add(outcomes[0].status)
    assert statuses >= {"pass", "regression"}


def test_later_pairs_wait_for_an_earlier_one():
    gate = Gate([unit()], GateSettings(), 0)
    [test], (first, *later) = gate.tests.values(), iter(gate.next_trial, None)
    for trial in later:
        gate.record(trial.fixture, "new", FAIL)
    for trial in iter(gate.next_trial, None):
        gate.record(trial.fixture, "old", PASS)
    assert (gate.next_trial(), test.drawn) == (None, [])
    gate.record(first.fixture, "new", FAIL)
    gate.record(gate.next_trial().fixture, "old", PASS)
    assert len(test.drawn) == 3


def test_the_seed_decides_the_cases_drawn():
    def opening(seed):
        return [trial.fixture.case for trial in iter(Gate([unit(40)], GateSettings(), seed).next_trial, None)]

    assert opening(1) == opening(1) != opening(2)


def test_false_alarms_are_shared_among_units():
    units = [unit(2, model) for model in "abc"]
    statuses = Counter(drive(units, coins(0.9, 0.9, seed), seed=seed).status for seed in range(25))
    assert statuses["regression"] <= 1
    assert statuses["pass"] >= 23


def test_cases_that_move_both_ways_do_not_fool_the_pooled_test():
    def results(seed):
        down, up = coins(0.9, 0.6, seed), coins(0.6, 0.9, -seed - 1)
        return lambda fixture: down(fixture) if fixture.case < "c3" else up(fixture)

    assert sum(drive(unit(6), results(seed), seed=seed).test.conclusion == "fell" for seed in range(60)) <= 3


def test_a_15_point_drop_seldom_passes_and_a_harmless_edit_is_cheap():
    assert sum(drive(unit(), coins(0.95, 0.8, seed)).status == "pass" for seed in range(120)) <= 12
    assert sum(drive(unit(), coins(0.95, 0.95, seed)).trials for seed in range(30)) / 30 <= 70


def test_known_failures_do_not_dilute_a_drop():
    def results(seed):
        real = coins(1, 0.7, seed)
        return lambda fixture: real(fixture) if fixture.case == "c0" else (FAIL, FAIL)

    the_unit = unit(10, known_failures=frozenset(f"c{number}" for number in range(1, 10)))
    assert {drive(the_unit, results(seed), seed=seed).status for seed in range(20)} == {"regression"}


def test_a_regression_on_one_model_stops_the_whole_gate():
    units = [unit(model="good"), unit(model="bad")]
    outcome = drive(units, lambda fixture: (PASS, PASS if fixture.unit.setting == "good" else FAIL))
    assert (outcome.status, outcome.test.conclusion) == ("regression", None)


@pytest.mark.parametrize("make", [unit, new_skill])
@pytest.mark.parametrize("cases", [1, 20])
@pytest.mark.parametrize("error", [OUTAGE, OVERFLOW])
def test_errors_on_every_side_end_it_quickly(cases, make, error):
    outcome = drive(make(cases), always(error, error))
    assert (outcome.status, "ruled out" in outcome.text, outcome.started <= 16) == ("error", False, True)


def test_a_dead_model_does_not_hide_a_regression_on_another():
    units = [unit(model="dead"), unit(model="live")]
    for new, status in (FAIL, "regression"), (PASS, "error"):
        assert (
            drive(units, lambda f, new=new: (OUTAGE,) * 2 if f.unit.setting == "dead" else (PASS, new)).status == status
        )


def test_an_outage_never_makes_a_regression():
    assert drive(unit(), lambda fixture: (PASS, OUTAGE if fixture.number % 3 else PASS)).status == "error"


def test_errors_that_hide_the_new_sides_failures_do_not_make_a_pass():
    def results(seed):
        toss = random.Random(seed).random
        return lambda _: (PASS, OUTAGE if toss() < 0.15 else PASS)

    assert sum(drive(unit(), results(seed), max_pairs=100).status == "pass" for seed in range(80)) <= 8


def test_a_few_errors_on_both_sides_do_not_hold_up_a_flawless_skill():
    def results(seed):
        toss = random.Random(seed).random
        return lambda _: [OUTAGE if toss() < 0.05 else PASS for _ in range(2)]

    assert {drive(unit(), results(seed), max_pairs=200).status for seed in range(30)} == {"pass"}


def test_errors_on_the_old_side_do_not_make_up_for_a_drop():
    def results(seed):
        toss = random.Random(seed).random
        return lambda _: (OUTAGE if toss() < 0.15 else PASS, FAIL if toss() < 0.15 else PASS)

    assert sum(drive(unit(), results(seed), max_pairs=40).status == "pass" for seed in range(200)) <= 20


def test_a_change_that_ends_an_error_passes():
    assert drive(unit(3), always(OVERFLOW, PASS)).status == "pass"


def test_a_case_that_cannot_be_measured_is_no_pass():
    outcome = drive(unit(40), lambda fixture: (OUTAGE, OUTAGE) if fixture.case == "c7" else (PASS, PASS))
    assert (outcome.status, "c7" in outcome.text) == ("error", True)


def test_a_suite_that_never_passes_proves_nothing_unless_it_does_on_another_model():
    alone = drive(unit(3), always(FAIL, FAIL))
    assert (alone.status, "proves nothing" in alone.text, "ruled out" in alone.text) == ("inconclusive", True, False)
    units = [unit(3, "weak"), unit(3, "good")]
    assert (
        drive(units, lambda fixture: (FAIL, FAIL) if fixture.unit.setting == "weak" else (PASS, PASS)).status == "pass"
    )


@pytest.mark.parametrize(("rate", "fewest", "most"), [(0.1, 0, 0), (0.3, 0, 10), (0.7, 180, 200)])
def test_a_new_skill_must_reach_the_default_floor(rate, fewest, most):
    statuses = Counter(drive(new_skill(3), coins(0, rate, seed), seed=seed).status for seed in range(200))
    assert fewest <= statuses["pass"] <= most
    assert statuses.keys() <= {"pass", "inconclusive"}


def test_the_default_floor_is_for_the_best_model_and_over_judged_statements():
    units = [new_skill(5, "weak"), new_skill(5, "good")]
    outcome = drive(units, lambda fixture: (None, FAIL if fixture.unit.setting == "weak" else PASS))
    assert (outcome.status, outcome.started < 50) == ("pass", True)

    def statements(missed):
        return lambda fixture: (None, judged(*((fixture.number + place) % 7 >= missed for place in range(7))))

    assert [drive(new_skill(), statements(missed)).status for missed in (1, 5)] == ["pass", "inconclusive"]


@pytest.mark.parametrize("failing", [FAIL, judged(1, 1, 1, 0)])
def test_each_new_case_must_pass_once_unless_it_is_a_known_failure(failing):
    def results(fixture):
        return None, failing if fixture.case == "c9" else PASS

    outcome = drive(new_skill(10), results)
    assert (outcome.status, "never passed" in outcome.text, "c9" in outcome.text) == ("inconclusive", True, True)
    assert drive(new_skill(10, known_failures=frozenset(["c9"])), results).status == "pass"


@pytest.mark.parametrize("make", [unit, new_skill])
def test_a_floor_is_on_the_pass_rate(make):
    def half(fixture):
        return [judged(1, 1, 1, fixture.number % 2)] * 2

    assert [drive(make(), half, floor=floor).status for floor in (0.3, 0.8, 1)] == ["pass", "regression", "regression"]
    assert drive(make(), always(PASS, PASS), floor=1).status == "pass"


@pytest.mark.parametrize(
    ("factor", "cases", "status"), [(1.5, 1, "pass"), (10, 1, "inconclusive"), (60, 20, "inconclusive")]
)
def test_a_rise_in_tokens_is_told_and_blocks_when_it_is_large(factor, cases, status):
    for seed in range(10):
        noise = random.Random(seed).lognormvariate

        def results(fixture, noise=noise):
            sizes = 1000, 1000 * (factor if fixture.case == "c0" else 1)
            return [replace(PASS, tokens=round(size * noise(0, 0.4))) for size in sizes]

        outcome = drive(unit(cases), results, seed=seed)
        assert (outcome.status, "tokens went from" in outcome.text) == (status, True)


def test_a_rise_in_dollars_alone_blocks_too():
    results = always(replace(PASS, tokens=9, cost=0.01), replace(PASS, tokens=9, cost=0.03))
    assert [drive(unit(), results, cost_ratio=ratio).status for ratio in (2, 4)] == ["inconclusive", "pass"]


@pytest.mark.parametrize("limit", [{"cap": 13}, {"max_pairs": 10}])
def test_a_stopped_gate_says_what_it_learned_and_what_is_missing(limit):
    needed = drive(unit(), always(PASS, PASS)).counted
    stopped = drive(unit(), always(PASS, PASS), **limit)
    assert (stopped.status, stopped.started, "A drop of 25 points is ruled out" in stopped.text) == (
        "inconclusive",
        10,
        True,
    )
    assert needed - 10 <= stopped.test.trials_expected() <= 2 * (needed - 10)


def test_nothing_run_is_inconclusive():
    assert drive(unit(), always(PASS, PASS), cap=0).status == "inconclusive"


def test_any_settings_and_results_end_within_the_limit():
    kinds = [
        PASS,
        PASS,
        FAIL,
        OUTAGE,
        OVERFLOW,
        UNLOADED,
        judged(0, 1),
        replace(PASS, tokens=5),
        replace(PASS, tokens=50),
    ]
    for seed in range(600):
        pick = random.Random(seed).choice
        values = [pick(kinds) for _ in range(4)]
        settings = {
            "false_alarm": pick([1e-6, 0.5]),
            "miss": pick([1e-3, 0.5]),
            "drop": pick([0.01, 0.15, 0.99]),
            "floor": pick([None, 0.01, 0.5, 1]),
            "max_pairs": pick([1, 60]),
        }
        the_unit = pick([unit, new_skill])(pick([1, 7]), known_failures=frozenset(pick([[], ["c0"]])))
        outcome = drive(the_unit, lambda _, pick=pick, values=values: (pick(values), pick(values)), **settings)
        assert outcome.counted <= outcome.started <= settings["max_pairs"]
        if not outcome.test.conclusion:
            assert (outcome.started, outcome.status != "pass") == (settings["max_pairs"], True)


@pytest.mark.parametrize("setting", [{"drop": 15}, {"floor": 80}, {"max_pairs": 0}, {"cost_ratio": 0.5}, {"flor": 1}])
def test_senseless_settings_are_refused(setting):
    with pytest.raises(ValidationError):
        GateSettings(**setting)
