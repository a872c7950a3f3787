import numpy as np
import pytest
from skilltrial.harness.nightly.statistics import Alarm, Night, assess, assess_cases

MISSED = None


def nights(passes, total=30, cells=50):
    return [Night(0, 0, cells) if passed is MISSED else Night(passed, total, cells) for passed in passes]


def simulated(rates, random, variation=0.03, total=30):
    return nights(random.binomial(total, random.normal(rates, variation).clip(0, 1)).tolist(), total)


def news(history):
    """What each night changed, as seen on that night."""
    told = {}
    for night in range(len(history)):
        for alarm in assess(history[: night + 1]).alarms:
            if night in (alarm.raised, alarm.recovered):
                told[night] = "dropped" if night == alarm.raised else "recovered"
    return told


def test_the_first_seven_measured_nights_are_learning():
    assert (assess([]).state, assess([]).reference) == ("learning", None)
    assert assess(nights([30, MISSED] * 7)).state == "learning"
    drift = assess(nights([27] * 7 + [30]))
    assert (drift.state, drift.reference, drift.recent) == ("steady", 0.9, 192 / 210)


@pytest.mark.parametrize("passed", [0, 30])
def test_a_cell_that_never_varies_is_steady(passed):
    assert assess(nights([passed] * 40)).alarms == ()


def test_a_sudden_drop_alerts_once_and_names_the_last_good_night():
    history = nights([29] * 10 + [MISSED, 6, MISSED] + [6] * 40)
    drift = assess(history)
    assert (drift.state, drift.recent, drift.alarms) == ("dropped", 0.2, (Alarm(11, last_good=9, pace="sudden"),))
    assert news(history) == {11: "dropped"}


def test_recovery_is_told_once_and_leaves_the_watch_as_sharp_as_before():
    history = nights([29] * 10 + [0] * 2 + [29] * 5 + [15] * 3)
    assert news(history) == {10: "dropped", 14: "recovered", 17: "dropped"}
    assert (assess(history[:17]).state, assess(history[:17]).recent) == ("steady", 29 / 30)


def test_a_partial_recovery_is_still_a_drop():
    assert news(nights([29] * 10 + [0] * 2 + [21] * 30)) == {10: "dropped"}


def test_a_standing_alarm_does_not_hide_a_new_break():
    history = nights([30] * 10 + [18] * 20 + [0] * 10)
    assert news(history) == {10: "dropped", 30: "dropped"}


def test_a_slow_slide_is_caught_against_the_frozen_reference():
    drift = assess(nights([29] * 7 + [29 - night // 10 for night in range(100)]))
    [alarm] = drift.alarms
    assert (drift.state, drift.reference, alarm.pace) == ("dropped", 29 / 30, "slow")
    assert alarm.last_good < alarm.raised - 7


def test_more_cells_ask_for_more_evidence():
    passes = [29] * 7 + [20]
    assert assess(nights(passes, cells=50)).state == "dropped"
    assert assess(nights(passes, cells=5000)).state == "steady"


def test_a_cell_that_varies_is_given_more_room():
    assert assess(nights([800] * 20 + [600], total=1000)).state == "dropped"
    assert assess(nights([800] + [700, 900] * 10 + [600], total=1000)).state == "steady"


def test_later_nights_never_move_an_earlier_alarm():
    random = np.random.default_rng(0)
    for _ in range(10):
        history = simulated(np.repeat([0.9, *random.choice([0.9, 0.7, 0.3], 7)], 10), random)
        alarms = assess(history).alarms
        expected = {alarm.raised: "dropped" for alarm in alarms}
        expected |= {alarm.recovered: "recovered" for alarm in alarms if alarm.recovered}
        assert news(history) == expected != {}


def test_a_year_of_50_stable_cells_raises_at_most_one_alarm_a_month():
    random = np.random.default_rng(0)
    years = [simulated([(0.05, 0.2, 0.5, 0.8, 0.95, 1)[cell % 6]] * 365, random) for cell in range(50 * 3)]
    assert sum(len(assess(year).alarms) for year in years) <= 12 * 3


def test_a_drop_from_95_to_60_is_caught_within_two_nights():
    random = np.random.default_rng(0)
    assert sum(assess(simulated([0.95] * 20 + [0.6] * 2, random)).state == "dropped" for _ in range(500)) >= 450


@pytest.mark.parametrize("good", range(1, 8))
def test_a_break_while_learning_alerts_that_night_and_stays_out_of_the_reference(good):
    history = nights([29] * good + [0] * 40)
    assert (news(history), assess(history).reference) == ({good: "dropped"}, 29 / 30)


def test_a_drop_that_takes_nights_to_become_clear_stays_out_of_the_reference():
    drift = assess(nights([2] + [0] * 20, total=2))
    [alarm] = drift.alarms
    assert (drift.reference, alarm.last_good, alarm.raised > 1) == (1, 0, True)


def test_a_cell_recovers_from_a_break_on_night_2_though_its_first_night_was_lucky():
    assert news(nights([20, 0, 19, 19, 19], total=20)) == {1: "dropped", 4: "recovered"}


def news_of_cases(*cases, total=3):
    """The nights of the alarms that are news: of the cases together, and of any case alone."""
    together, alone = assess_cases([nights(passes, total) for passes in cases])
    own = [alarm.raised for drift in alone for alarm in drift.alarms if alarm.is_new]
    return [alarm.raised for alarm in together.alarms], own


def test_cases_together_show_a_break_first_and_their_own_alarms_are_no_news():
    assert news_of_cases(*[[2] + [0] * 20] * 6) == ([1], [])


def test_one_broken_case_is_not_a_drop_of_the_cases_together():
    assert news_of_cases([20] + [0] * 20, *[[20] * 21] * 2, total=20) == ([], [1])


def test_a_drop_of_the_cases_together_does_not_hide_a_later_break_of_one():
    assert news_of_cases([10] + [7] * 9 + [0] * 5, *[[10] + [7] * 14] * 9, total=10) == ([1], [10])


def test_errors_in_an_easy_case_are_not_a_drop_of_the_cases_together():
    together, _ = assess_cases([nights([30] * 7) + nights([1] * 7, total=1), nights([0] * 14)])
    assert together.state == "steady"


@pytest.mark.parametrize("cells", [1, 50, 864])
@pytest.mark.parametrize("trials", [3, 5, 10])
@pytest.mark.parametrize("good_nights", range(1, 7))
def test_a_total_break_in_the_first_week_alarms_that_night(cells, trials, good_nights):
    assert news(nights([trials] * good_nights + [0] * 10, trials, cells)) == {good_nights: "dropped"}


def test_an_early_break_that_was_chance_ends_and_the_reference_is_learned_around_it():
    history = nights([3, 0, 0] + [2, 1] * 10, total=3)
    assert sorted(news(history).values()) == ["dropped", "recovered"]
    assert (assess(history).state, assess(history).reference) == ("steady", (3 + 9) / 21)


def test_a_rare_pass_does_not_end_an_early_break():
    assert news(nights([3] + [0, 0, 1] * 10, total=3)) == {1: "dropped"}
