import itertools
import math
import random

import pytest
from scipy.stats import binom, binomtest
from skilltrial.harness.stats.comparisons import (
    best_arm,
    compare_arms,
    contenders,
    difference_from_sums,
    paired_difference,
    unpaired_difference,
)
from skilltrial.harness.stats.intervals import pass_hat_k, wilson


@pytest.mark.parametrize(("passed", "total"), [(0, 1), (1, 1), (0, 20), (7, 20), (20, 20), (950, 1000)])
def test_wilson_agrees_with_scipy(passed, total):
    assert wilson(passed, total) == pytest.approx(tuple(binomtest(passed, total).proportion_ci(method="wilson")))


def test_no_trials_say_nothing():
    assert wilson(0, 0) == (0, 1)
    assert pass_hat_k(2, 2, 3) is None
    nothing = paired_difference([])
    assert (nothing.low, nothing.high, nothing.clear) == (-1, 1, False)


def test_pass_hat_k_is_unbiased():
    expected = sum(math.comb(10, n) * 0.8**n * 0.2 ** (10 - n) * pass_hat_k(n, 10, 3) for n in range(11))
    assert expected == pytest.approx(0.8**3)


def exact_coverage(pairs, win, loss, step=1, comparisons=1):
    covered = 0.0
    for wins in range(pairs + 1):
        for losses in range(pairs + 1 - wins):
            gap = difference_from_sums(pairs, step * wins - losses, step**2 * wins + losses, comparisons)
            if gap.low <= step * win - loss <= gap.high:
                ways = math.comb(pairs, wins) * math.comb(pairs - wins, losses)
                covered += ways * win**wins * loss**losses * (1 - win - loss) ** (pairs - wins - losses)
    return covered


@pytest.mark.parametrize("pairs", [3, 5, 10, 20, 40])
@pytest.mark.parametrize("step", [1, 1 / 6], ids=["outcomes", "small gains against whole losses"])
def test_intervals_cover_at_small_sizes(pairs, step):
    for first, second in itertools.product([0, 0.05, 0.2, 0.5, 0.8, 0.95, 1], repeat=2):
        assert exact_coverage(pairs, first * (1 - second), second * (1 - first), step) >= 0.95, (first, second)


@pytest.mark.parametrize("pairs", [5, 10, 20, 40])
@pytest.mark.parametrize("rate", [0.5, 0.8, 0.95])
def test_each_of_15_comparisons_of_equal_arms_keeps_to_its_share(pairs, rate):
    assert 1 - exact_coverage(pairs, rate * (1 - rate), rate * (1 - rate), comparisons=15) <= 0.05 / 15


def test_three_wins_in_three_are_not_a_finding_but_ten_in_ten_are():
    assert not paired_difference([1] * 3).clear
    assert paired_difference([1] * 10).low > 0
    assert paired_difference([-1] * 10).high < 0


def test_only_shared_fixtures_are_compared():
    gap = compare_arms({"a": {1: 1, 2: 0.5, 3: 0}, "b": {1: 0, 2: 0.5, 4: 1}})["a", "b"]
    assert (gap.pairs, gap.mean) == (2, 0.5)


@pytest.mark.parametrize(("first_total", "second_total"), [(3, 3), (5, 20), (20, 20)])
def test_unpaired_intervals_cover_at_small_sizes(first_total, second_total):
    counts = itertools.product(range(first_total + 1), range(second_total + 1))
    gaps = {(a, b): unpaired_difference([(a, first_total, b, second_total)]) for a, b in counts}
    for first, second in itertools.product([0, 0.05, 0.2, 0.5, 0.8, 0.95, 1], repeat=2):
        of_a = binom.pmf(range(first_total + 1), first_total, first)
        of_b = binom.pmf(range(second_total + 1), second_total, second)
        assert sum(of_a[a] * of_b[b] for (a, b), gap in gaps.items() if gap.low <= first - second <= gap.high) >= 0.95


def test_running_the_easy_case_more_often_is_no_unpaired_difference():
    gap = unpaired_difference([(90, 100, 9, 10), (1, 10, 10, 100)])
    assert (gap.mean, gap.clear) == (pytest.approx(0), False)
    assert unpaired_difference([(90, 100, 5, 10), (5, 10, 10, 100)]).low > 0


def arms(**passes):
    return compare_arms({arm: {n: float(n < count) for n in range(30)} for arm, count in passes.items()})


def test_the_best_arm_must_beat_every_other():
    assert best_arm(arms(a=5, b=30, c=10)) == "b"
    assert best_arm(arms(a=5, b=30, c=28)) is None
    assert contenders(arms(a=5, b=30, c=28)) == ["b", "c"]
    assert best_arm(arms(a=30)) is None


def test_six_equal_arms_seldom_show_any_difference():
    draw = random.Random(0).random
    runs = [compare_arms({arm: {n: draw() < 0.5 for n in range(40)} for arm in range(6)}) for _ in range(300)]
    assert sum(any(gap.clear for gap in run.values()) for run in runs) <= 15
