import itertools
import random

import pytest
from skilltrial.harness.stats.comparisons import (
    SMALL_GAP,
    Difference,
    best_arm,
    contenders,
    correct_together,
    more_trials_to_win,
)
from skilltrial.harness.stats.intervals import CaseCounts, Paired, Unpaired


def paired(gaps):
    return Difference(Paired.of(gaps), len(gaps))


def unpaired(*cases):
    return Difference(Unpaired(tuple(CaseCounts(*case) for case in cases)), min(cases[0][1], cases[0][3]))


def outcomes(draw, rate, trials):
    return [int(draw.random() < rate) for _ in range(trials)]


def compare(scores):
    return {
        (first, second): paired([a - b for a, b in zip(scores[first], scores[second], strict=True)])
        for first, second in itertools.combinations(scores, 2)
    }


def arms(**passes):
    return compare({arm: [int(n < count) for n in range(30)] for arm, count in passes.items()})


def test_the_best_arm_must_beat_every_other():
    assert best_arm(arms(a=5, b=30, c=10)) == "b"
    assert best_arm(arms(a=5, b=30, c=28)) is None
    assert contenders(arms(a=5, b=30, c=28)) == ["b", "c"]
    assert best_arm(arms(a=30)) is None


def test_more_rivals_do_not_raise_the_bar_for_a_winner():
    assert best_arm(arms(a=6, b=0, c=0, d=0, e=0, f=0)) == "a"


@pytest.mark.parametrize(("tied", "weak"), [(2, 0), (3, 0), (6, 0), (2, 4), (3, 3)])
def test_a_wrong_winner_is_seldom_named_and_a_best_arm_seldom_dropped(tied, weak):
    draw, rates = random.Random(0), [0.6] * tied + [0.1] * weak
    runs = [compare({arm: outcomes(draw, rate, 40) for arm, rate in enumerate(rates)}) for _ in range(600)]
    assert sum(best_arm(run) is not None for run in runs) <= 30
    assert sum(0 not in contenders(run) for run in runs) <= 30


@pytest.mark.parametrize("same_fixtures", [True, False])
def test_many_unchanged_cells_seldom_show_a_change(same_fixtures):
    draw = random.Random(0)

    def cell(rate):
        now, before = outcomes(draw, rate, 20), outcomes(draw, rate, 20)
        return compare({0: now, 1: before})[0, 1] if same_fixtures else unpaired((sum(now), 20, sum(before), 20))

    runs = [correct_together([cell(rate) for rate in [0.5, 0.5, 0.8, 0.95, 1] * 6]) for _ in range(300)]
    assert sum(any(gap.clear for gap in run) for run in runs) <= 15


def test_steady_cells_do_not_hide_one_that_broke():
    steady = [paired([0] * 10), paired([1, -1] + [0] * 8), unpaired((10, 10, 9, 10))] * 100
    gaps = correct_together([paired([-1] * 10), unpaired((0, 10, 10, 10)), *steady])
    assert [gap.clear for gap in gaps] == [True, True] + [False] * 300


@pytest.mark.parametrize(
    "seen",
    [[1] + [0] * 9, [1] * 4 + [-1], [-1] * 6 + [1] * 4, [1 / 3] * 4 + [0] * 4 + [-1 / 3] * 2, [1, -1] + [0] * 8],
)
def test_the_advised_trials_settle_it_about_four_times_in_five(seen):
    draw, gap = random.Random(0), paired(seen)
    reruns = [paired(draw.choices(seen, k=gap.trials + gap.more_trials)) for _ in range(300)]
    assert 0.7 < sum(run.clear if gap.mean else run.largest < SMALL_GAP for run in reruns) / 300 < 0.9


@pytest.mark.parametrize("seen", [[(7, 10, 4, 10)], [(5, 5, 15, 20)], [(9, 10, 9, 10), (1, 10, 1, 10)]])
def test_the_advice_holds_for_unpaired_runs(seen):
    draw, gap = random.Random(0), unpaired(*seen)
    trials = gap.trials + gap.more_trials

    def passes(rate):
        return sum(outcomes(draw, rate, trials))

    reruns = [unpaired(*((passes(a / n), trials, passes(b / m), trials) for a, n, b, m in seen)) for _ in range(300)]
    assert 0.7 < sum(run.clear if gap.mean else run.largest < SMALL_GAP for run in reruns) / 300 < 0.95


def test_the_advice_allows_for_having_to_beat_every_rival():
    draw, rates = random.Random(0), [0.8, 0.5, 0.5, 0.5, 0.5]
    trials = 10 + more_trials_to_win([paired([1] * 4 + [-1] + [0] * 5)] * 4)
    runs = [compare({arm: outcomes(draw, rate, trials) for arm, rate in enumerate(rates)}) for _ in range(300)]
    assert 0.7 < sum(best_arm(run) == 0 for run in runs) / 300 < 0.9


@pytest.mark.parametrize(("gap", "seen", "enough"), [(1, 3, 6), (0, 10, 36)])
def test_without_noise_the_advice_is_just_enough(gap, seen, enough):
    assert paired([gap] * seen).more_trials == enough - seen
    assert paired([gap] * (enough - 1)).more_trials == 1
    assert not paired([gap] * enough).more_trials
