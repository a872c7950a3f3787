import pytest
import scipy
from skilltrial.harness.nightly.statistics import Night
from skilltrial.harness.nightly.threshold import clearly_misses


@pytest.mark.xdist_group("scipy")
@pytest.mark.parametrize("cells", [1, 720])
def test_a_clear_miss_is_an_exact_binomial_test_that_allows_for_variation(cells):
    chance = 1 / (30 * max(cells, 50) * 6)
    found = [clearly_misses([Night(passed, 30, cells)], 0.9) for passed in range(31)]
    assert found == [scipy.stats.binom.cdf(passed, 30, 0.87) < chance for passed in range(31)]


def test_misses_add_up_over_nights_until_the_threshold_is_met():
    bad, good, missed = Night(0, 3, 50), Night(3, 3, 50), Night(0, 0, 50)
    histories = [bad], [bad, missed, bad], [bad, bad, good, bad]
    assert [clearly_misses(nights, 0.9) for nights in histories] == [False, True, False]
