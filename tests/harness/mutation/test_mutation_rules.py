import runpy
from pathlib import Path

import pytest
from skilltrial.harness.mutation.rules import CONTROLS, Attempt, MutationTest, Result

simulate = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/mutation_simulation.py"))["simulate"]
PASS, FAIL, ERROR = (Result(outcome, replayed=1, live=True) for outcome in ("pass", "fail", "error"))


def decided(mutant, control=lambda attempt: PASS, baseline=lambda attempt: PASS, mutants=1, cases=1):
    test = MutationTest([[cell] for cell in range(cases)], mutants, 3, lambda _, sites: sites)
    while attempt := test.next_attempt():
        is_baseline = attempt == Attempt.baseline(attempt.site)
        test.record(attempt, (baseline if is_baseline else control if attempt.mutant is None else mutant)(attempt))
    return test


def test_a_break_takes_two_trials_and_all_mutants_share_the_controls():
    test = decided(lambda _: FAIL, mutants=5)
    assert [found.catch.trials for found in test.evidence] == [2] * 5
    assert [attempt.live_from for attempt in test.results if attempt.mutant is None] == [0] * 3 + [1] * CONTROLS


def test_one_slip_is_no_catch_and_needs_no_controls():
    test = decided(lambda attempt: PASS if attempt.repeat else FAIL)
    [found] = test.evidence
    assert (found.is_done, found.catch, found.doubt) == (True, None, None)
    assert sum(attempt.mutant is None for attempt in test.results) == 3


@pytest.mark.parametrize("control", [FAIL, ERROR])
def test_a_failure_is_no_catch_unless_controls_pass(control):
    [found] = decided(lambda _: FAIL, control=lambda _: control).evidence
    assert found.doubt
    assert not found.catch


def test_an_error_is_no_catch():
    [found] = decided(lambda attempt: ERROR if attempt.repeat else FAIL).evidence
    assert (found.catch, len(found.errors)) == (None, 3)


@pytest.mark.parametrize(("result", "trials"), [(PASS, 5), (Result("pass", replayed=2), 15)])
def test_only_a_mutant_that_needs_no_call_meets_every_fixture(result, trials):
    assert len(decided(lambda _: result, cases=5).evidence[0].passes) == trials


@pytest.mark.parametrize(("first_pass", "failing"), [(8, []), (9, [[0]])])
def test_a_case_gets_a_few_more_fixtures_to_pass_on(first_pass, failing):
    test = decided(lambda _: FAIL, baseline=lambda attempt: PASS if attempt.site.fixture >= first_pass else FAIL)
    assert (test.failing_cases, bool(test.evidence[0].catch)) == (failing, not failing)


def test_a_flaky_model_is_seldom_credited_with_a_catch():
    rates = simulate(cases=3, slips=0.2, runs=100)
    assert rates.caught["harmless"] < 0.05
    assert rates.caught["broken"] > 0.98
    assert rates.undecided < 0.01
    assert rates.calls["broken"] < 6
