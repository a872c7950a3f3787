import itertools
import math
import random

import pytest
import scipy
from skilltrial.harness.stats.comparisons import (
    Difference,
)
from skilltrial.harness.stats.intervals import CaseCounts, Paired, Unpaired, pass_hat_k, wilson

# scipy.stats loads at its first use and takes a second, which one process can spend for all.
pytestmark = pytest.mark.xdist_group("scipy")


def paired(gaps):
    return Difference(Paired.of(gaps), len(gaps))


def unpaired(*cases):
    return Difference(Unpaired(tuple(CaseCounts(*case) for case in cases)), min(cases[0][1], cases[0][3]))


RATES = [0, 0.05, 0.2, 0.5, 0.8, 0.95, 1]


@pytest.mark.parametrize(("passed", "total"), [(0, 1), (1, 1), (0, 20), (7, 20), (20, 20), (950, 1000)])
def test_wilson_agrees_with_scipy(passed, total):
    assert wilson(passed, total) == pytest.approx(
        tuple(scipy.stats.binomtest(passed, total).proportion_ci(method="wilson"))
    )


def test_no_trials_say_nothing():
    assert wilson(0, 0) == (0, 1)
    assert pass_hat_k(2, 2, 3) is None
    nothing = paired([])
    assert (nothing.low, nothing.high, nothing.clear, nothing.more_trials) == (-1, 1, False, None)


def test_pass_hat_k_is_unbiased():
    expected = sum(math.comb(10, n) * 0.8**n * 0.2 ** (10 - n) * pass_hat_k(n, 10, 3) for n in range(11))
    assert expected == pytest.approx(0.8**3)


def test_paired_outcomes_are_decided_by_the_sign_test():
    for wins, losses in [*itertools.product(range(1, 25), range(12)), (5099, 4901), (5098, 4902)]:
        gap = paired([1] * wins + [-1] * losses + [0] * 5)
        assert gap.sample.p_value == pytest.approx(
            scipy.stats.binomtest(wins, wins + losses, alternative="greater").pvalue
        )
        assert gap.clear == (scipy.stats.binomtest(wins, wins + losses).pvalue < 0.05)
        assert gap.low <= gap.mean <= gap.high


@pytest.mark.parametrize("pairs", [5, 10, 20, 2000])
def test_a_clean_sweep_has_the_exact_binomial_limit(pairs):
    gap = paired([1] * pairs)
    assert (gap.low, gap.high) == pytest.approx((2 * scipy.stats.beta.ppf(0.025, pairs, 1) - 1, 1), abs=1e-4)


@pytest.mark.parametrize("scale", [1, 30], ids=["exact", "saddlepoint"])
def test_the_limit_for_shares_agrees_with_random_weights(scale):
    counts = {1: 2 * scale, 1 / 3: 5 * scale, 0: 3 * scale, -1 / 2: scale}
    means = scipy.stats.dirichlet.rvs([*counts.values(), 1], 200_000, random_state=0) @ [*counts, -1]
    gap = paired([value for value, count in counts.items() for _ in range(count)])
    assert (means <= gap.low).mean() == pytest.approx(0.025, abs=0.0015)


def test_unpaired_runs_are_decided_by_fishers_test():
    for a, b in itertools.product(range(9), range(14)):
        gap, table = unpaired((a, 8, b, 13)), [[a, 8 - a], [b, 13 - b]]
        better, worse = (scipy.stats.fisher_exact(table, alternative=side).pvalue for side in ("greater", "less"))
        assert gap.sample.p_value == pytest.approx(better)
        assert (gap.low > 0, gap.high < 0) == (better < 0.025, worse < 0.025)
        assert -1 <= gap.low <= gap.mean <= gap.high <= 1


def test_fishers_test_is_stratified_by_case():
    gap = unpaired((10, 10, 6, 10), (4, 10, 0, 10))
    exact = sum(
        scipy.stats.hypergeom.pmf(easy, 20, 16, 10) * scipy.stats.hypergeom.sf(13 - easy, 20, 4, 10)
        for easy in range(11)
    )
    assert gap.sample.p_value == pytest.approx(exact)
    assert gap.low > 0


@pytest.mark.parametrize("pairs", [3, 5, 10, 20, 40])
@pytest.mark.parametrize("step", [1, 1 / 6], ids=["outcomes", "small gains against whole losses"])
def test_paired_intervals_cover(pairs, step):
    gaps = {
        (wins, losses): paired([step] * wins + [-1] * losses + [0] * (pairs - wins - losses))
        for wins in range(pairs + 1)
        for losses in range(pairs + 1 - wins)
    }
    limits = {counts: (gap.low, gap.high) for counts, gap in gaps.items()}
    for first, second in itertools.product(RATES, repeat=2):
        win, loss = first * (1 - second), second * (1 - first)
        covered = sum(
            math.comb(pairs, w) * math.comb(pairs - w, n) * win**w * loss**n * (1 - win - loss) ** (pairs - w - n)
            for (w, n), (low, high) in limits.items()
            if low <= step * win - loss <= high
        )
        assert covered >= 0.95, (first, second)


@pytest.mark.parametrize(("first_total", "second_total"), [(3, 3), (5, 20), (20, 20)])
def test_unpaired_intervals_cover(first_total, second_total):
    counts = itertools.product(range(first_total + 1), range(second_total + 1))
    gaps = {(a, b): unpaired((a, first_total, b, second_total)) for a, b in counts}
    for first, second in itertools.product(RATES, repeat=2):
        of_a = scipy.stats.binom.pmf(range(first_total + 1), first_total, first)
        of_b = scipy.stats.binom.pmf(range(second_total + 1), second_total, second)
        assert sum(of_a[a] * of_b[b] for (a, b), gap in gaps.items() if gap.low <= first - second <= gap.high) >= 0.95


def test_running_the_easy_case_more_often_is_no_unpaired_difference():
    gap = unpaired((90, 100, 9, 10), (1, 10, 10, 100))
    assert (gap.mean, gap.clear) == (0, False)
    assert unpaired((90, 100, 5, 10), (5, 10, 10, 100)).low > 0


def test_shares_that_cancel_are_level():
    assert paired([1 - 2 / 3, 1 / 3, -2 / 3]).mean == 0


def test_100_000_pairs_narrow_the_gap_to_a_point():
    draw = random.Random(0)
    shares = [draw.randint(0, 7) / 7 - draw.randint(0, 9) / 9 for _ in range(100_000)]
    gaps = [paired(shares), paired([1, -1] * 50_000), unpaired(*[(2500, 5000, 2505, 5000)] * 20)]
    assert all(gap.largest < 0.01 and gap.more_trials is not None for gap in gaps)
