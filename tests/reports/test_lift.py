import pytest
from skilltrial.harness.record import CheckResult
from skilltrial.reports import lift

WITH, WITHOUT = {"arm": "with"}, {"arm": "without", "header": "-"}


@pytest.fixture
def trials(attempt):
    """Makes trials from words, in which each 1 is a check that held and each 0 one that broke."""

    def trial(word):
        checks = [CheckResult(label=f"check {place}", held=digit == "1") for place, digit in enumerate(word)]
        return attempt("F" if "0" in word else "P", checks=checks)

    return lambda words: [trial(word) for word in words.split()]


@pytest.fixture
def lifted(judged, reported, trials):
    """Takes each case's trials with and without the skill, and gives the report's JSON."""

    def report(**cases):
        arms = (
            (arm | {"case": case}, words)
            for case in cases
            for arm, words in zip((WITH, WITHOUT), cases[case], strict=True)
        )
        return reported(judged(*((axes, trials(words)) for axes, words in arms), threshold=0))

    return report


def test_lift_leaves_out_what_only_the_skill_could_satisfy(stored, reported, told, attempt):
    def trials(letter, right, used_skill):
        checks = [CheckResult(label="right", held=right), CheckResult(label="ran", held=used_skill, needs_skill=True)]
        return [attempt(letter, checks=checks)] * 20

    run = stored(
        ({"arm": "without", "header": "-"}, trials("F", False, False)),
        ({"arm": "with"}, trials("P", True, True)),
        ({"arm": "with", "location": "user"}, trials("F", False, True)),
    )
    lifts = [(row["location"], row["mean"], row["pairs"], row["clear"]) for row in reported(run)["lifts"]]
    assert lifts == [("project", 1, 20, True), ("user", 0, 20, False)]
    assert len(reported(run)["pooled"]) == 3
    assert "helps" in told(run)


def test_easy_checks_do_not_turn_a_lower_pass_rate_into_help(lifted):
    diluted = "11111 " * 2 + "01111 " * 58, "11111 " * 60
    report = lifted(a=diluted, b=diluted, c=("1 " * 60, "0 " * 60))
    (found,) = report["lifts"]
    assert (found["mean"] > 0, found["clear"], found["pass_rate"]["high"] < 0) == (True, True, True)
    assert (found["answer"], found["hurt_cases"]) == ("hurts", ["a", "b"])
    assert report["headline"].startswith("apple hurts: 64 of 180 trials passed with it, and 120 of 180 without.")
    assert "the other way: with the skill, the share of checks that hold is 20 points higher." in report["headline"]


def test_a_clear_gain_in_pass_rate_leads_and_the_case_that_it_hurts_follows(lifted):
    diluted = "11111 " * 20, "01111 " * 20
    assert lifted(a=diluted, b=diluted, c=("1 " + "0 " * 19, "1 " * 20))["headline"].startswith(
        "apple helps overall: 41 of 60 trials passed with it, and 20 of 60 without. "
        "It clearly hurts the case c: 1 of 20 passed with it, and 20 of 20 without. The checks point the other way"
    )


def test_where_few_trials_pass_in_full_the_checks_answer(lifted):
    assert lifted(a=("1111 " + "1110 " * 19, "1000 " * 20))["headline"].startswith(
        "apple helps, going by its checks: 1 of 20 trials passed with it, and 0 of 20 without, "
        "and with it the share of checks that hold is 51 points higher."
    )


def test_the_checks_cannot_answer_against_a_lower_pass_rate(lifted):
    (found,) = lifted(a=("1110 " * 39 + "1111", "1111 " * 2 + "0000 " * 38))["lifts"]
    assert (found["clear"], found["answer"]) == (True, "cannot tell")


def test_a_check_that_only_the_skill_could_meet_does_no_harm(judged, reported, attempt, trials):
    checks = [CheckResult(label="right", held=True), CheckResult(label="ran", held=False, needs_skill=True)]
    run = judged((WITH, trials("1") + [attempt("F", checks=checks)] * 19), (WITHOUT, trials("1 " * 20)))
    assert reported(run)["headline"].startswith(
        "Cannot tell whether apple helps: 1 of 20 trials passed with it, and 20 of 20 without; the two are not graded "
        "alike. 19 trials failed only on checks that are left out without the skill."
    )


def test_the_three_tests_share_five_percent_and_six_wins_are_enough(lifted):
    assert pytest.approx(0.05) == 2 * lift._PASSES_ALPHA + 2 * lift._CHECKS_ALPHA + lift._CASES_ALPHA
    assert [lifted(a=("1 " * wins, "0 " * wins))["lifts"][0]["answer"] for wins in (5, 6)] == ["cannot tell", "helps"]
