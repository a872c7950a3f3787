from random import Random

import pytest
from skilltrial.harness.nightly.allowance import Allowance, Score, allowance, trials_wanted
from skilltrial.harness.nightly.statistics import History, Night, assess

ALONE = assess([])


def allowed_after(passes, threshold=None, together=ALONE, most=40):
    nights = [Night(passed, 40, 50) for passed in passes]
    return allowance(assess(nights), together, nights[-1], most, threshold)


def play(allowed, fails):
    score = Score(0, 0)
    while (total := trials_wanted([(allowed, score)])[0]) > score.total:
        score = Score(sum(fails[:total]), total)
    return score


@pytest.mark.parametrize(
    ("passes", "threshold", "first"),
    [
        ([38] * 6, None, 40),
        ([38] * 7, None, 10),
        ([38] * 7 + [31], None, 40),
        ([38] * 7 + [10] + [38] * 2, None, 40),
        ([40, 28] * 4 + [40], None, 40),
        ([38] * 7, 0.9, 14),
        ([38] * 7 + [35], 0.9, 40),
        ([35] * 6 + [38], 0.9, 40),
        ([40] * 7, 1, 40),
    ],
)
def test_only_a_steady_cell_that_meets_its_threshold_starts_with_few(passes, threshold, first):
    assert allowed_after(passes, threshold).first == first


def test_a_cell_runs_in_full_while_its_skills_cases_together_are_low():
    assert allowed_after([38] * 8, together=assess([Night(190, 200, 50)] * 7 + [Night(165, 200, 50)])).first == 40


def test_cases_that_look_bad_only_together_all_run_in_full():
    allowed = Allowance(8, 30, 5, 0.95)
    assert trials_wanted([(allowed, Score(0, 8)), *[(allowed, Score(1, 13))] * 3]) == [8, 13, 13, 13]
    assert trials_wanted([(allowed, Score(0, 8)), *[(allowed, Score(3, 23))] * 3]) == [30] * 4


def test_short_nights_do_not_bias_the_variation_between_nights():
    random, allowed, history = Random(0), Allowance(8, 30, 5, 0.9), History()
    for _ in range(5000):
        rate = random.choice([0.83, 0.97])
        fails = [random.random() > rate for _ in range(30)]
        failed, total = play(allowed, fails)
        history.add(Night(total - failed, total, 50, (8 - sum(fails[:8]), 8)))
    assert history.variation(5000, doubt=0) ** 0.5 == pytest.approx(0.07, abs=0.007)


def test_a_night_never_stops_early_below_its_threshold_nor_without_a_pass():
    random, short = Random(0), 0
    for _ in range(2000):
        most, threshold = random.randint(1, 60), random.choice([None, random.random()])
        allowed, rate = allowed_after([random.randint(0, 40)] * 7, threshold, most=most), random.random()
        failed, total = play(allowed, [random.random() > rate for _ in range(most)])
        assert 0 < total <= most
        if total < most:
            short += 1
            assert 1 - failed / total > (threshold or 0)
    assert short > 100
