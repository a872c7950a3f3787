import pytest
from skilltrial.errors import InputError
from skilltrial.reports.formats import render
from skilltrial.reports.summary import summarize


def test_a_best_is_named_only_where_the_data_support_it(stored, reported, told, matrix):
    run = stored(*matrix)
    found = {(row["axis"], row["within"].get("model")): row for row in reported(run)["comparisons"]}
    assert found["header", "scripted/literal"]["best"] == "resolved"
    assert found["header", "scripted/careful"]["best"] is None
    assert "With scripted/literal: “resolved” is the best header: it passed 20 of 20 trials, against 0" in told(run)
    assert "Elsewhere the leaders passed equally often." in told(run)


def test_ten_in_ten_against_none_is_a_clear_win_among_many_cells(cli):
    models = "--model scripted/careful --model scripted/literal --model scripted/chatty"
    found = cli(f"run checksum {models} --header all --trials 10 --seed 1 --direct --json").json["comparisons"]
    best = {(row["axis"], row["within"].get("model") or row["within"]["header"]): row["best"] for row in found}
    assert (best["header", "scripted/literal"], best["model", "located"]) == ("resolved", "scripted/careful")
    assert "against 0 for “located”. The difference is +100 (+38 to +100)" in cli("report").text
    assert len(cli("report --format html").out.encode()) < 500_000


def test_a_lead_that_proves_nothing_says_how_many_more_trials_would(stored, reported, told, store):
    run = stored(({"model": "a/x"}, "PPPP"), ({"model": "a/y"}, "PPPF"))
    assert "We cannot tell which model is best: a/x passed 4 of 4 trials and a/y 3;" in told(run)
    (comparison,) = reported(run)["comparisons"]
    assert comparison["more_trials"] == comparison["differences"][0]["more_trials"] == 26
    assert "about 26 more trials a cell (--trials 30) would settle it if the gap is real" in told(run)
    assert "about 26 more trials a cell" in render(summarize(store, run), "markdown")


def test_advice_counts_trials_a_cell_and_allows_for_errors(stored, reported):
    def total(cases, letters):
        cells = [({"model": model, "case": case}, trials) for case in cases for model, trials in letters.items()]
        return len(letters["a/x"]) + reported(stored(*cells))["comparisons"][0]["more_trials"]

    assert total("a", {"a/x": "PPPP", "a/y": "PPPF"}) == 30
    assert total("abc", {"a/x": "PPPP", "a/y": "PPPF"}) == 10
    assert total("a", {"a/x": "PPPPEEEE", "a/y": "PPPFPPPP"}) == 60


@pytest.mark.parametrize(
    ("trials", "advice"),
    [
        (10, "(--trials 36) would rule out a gap of 10 points. The difference is +0 (-31 to +31)."),
        (40, "a gap of 10 points is ruled out. The difference is +0 (-9 to +9)."),
    ],
)
def test_level_arms_say_what_gap_is_still_possible(stored, told, trials, advice):
    assert advice in told(stored(({"model": "a/x"}, "P" * trials), ({"model": "a/y"}, "P" * trials)))


def test_a_dead_third_model_is_named_as_the_reason_for_no_winner(stored, reported, told):
    run = stored(({"model": "a/x"}, "P" * 10), ({"model": "a/y"}, "F" * 10), ({"model": "a/z"}, "E" * 10))
    assert "as no fixture was measured on both a/x and a/z; a/x is clearly ahead of a/y" in told(run)
    assert reported(run)["comparisons"][0]["more_trials"] is None


def test_the_rows_of_what_changed_are_one_question(stored, reported):
    def changes(cases):
        before, now = (stored(*(({"model": f"a/{case}"}, letter * 6) for case in cases)) for letter in "PF")
        return [(row["clear"], row["more_trials"]) for row in reported(now, before)["against"]["changes"]]

    assert changes("x") == [(True, None)]
    assert changes("xy") == [(False, 1), (False, 1)]


@pytest.mark.parametrize(("letters", "cost", "shown"), [("PPP", 0, False), ("PPP", 0.01, True), ("PPF", 0, True)])
def test_consistency_and_cost_appear_where_they_add_to_the_rates(stored, told, attempt, letters, cost, shown):
    cells = [({"model": model}, [attempt(letter, cost) for letter in letters]) for model in ("a/x", "a/y")]
    assert ("Consistency and cost" in told(stored(*cells))) == shown


def test_a_pair_with_an_error_is_left_out(stored, reported):
    (comparison,) = reported(stored(({"model": "a/x"}, "PPEP"), ({"model": "a/y"}, "FEPP")))["comparisons"]
    (gap,) = comparison["differences"]
    assert (gap["pairs"], gap["mean"], comparison["best"]) == (2, 0.5, None)


def test_a_dead_model_is_neither_beaten_nor_tied(stored, reported, told):
    run = stored(({"model": "a/x"}, "P" * 20), ({"model": "a/y"}, "E" * 20))
    (comparison,) = reported(run)["comparisons"]
    assert comparison["best"] is comparison["differences"][0]["mean"] is None
    assert "no fixture was measured on two" in told(run)


def test_a_host_without_headers_meets_the_other_under_each_header(stored, reported):
    run = stored(({"header": "none"}, "FF"), ({"header": "xml"}, "PP"), ({"header": "-", "host": "codex"}, "PP"))
    hosts = [row for row in reported(run)["comparisons"] if row["axis"] == "host"]
    assert [(row["within"]["header"], row["differences"][0]["mean"]) for row in hosts] == [("none", -1), ("xml", 0)]


def test_a_gate_has_counts_and_no_fixed_size_statistics(stored, reported, told):
    cells = [({"side": side, "model": model}, "PPF") for side in ("old", "new") for model in ("a/x", "a/y")]
    run = stored(*cells, kind="gate", trials=20)
    assert reported(run)["comparisons"] == []
    assert "2/3" in told(run)
    assert "%" not in told(run)
    assert "not run" not in told(run)


@pytest.mark.parametrize(
    ("difference", "paired"), [({}, True), ({"skill": "edited"}, True), ({"seed": 2}, False), ({"suite": "t2"}, False)]
)
def test_runs_are_paired_only_on_the_same_fixtures(stored, reported, told, difference, paired):
    before, now = stored(({}, "P" * 20)), stored(({}, "PFFF" * 5), **difference)
    (change,) = reported(now, before)["against"]["changes"]
    assert (change["paired"], change["mean"], change["clear"]) == (paired, -0.75, True)
    assert "20/20 -> 5/20" in told(now, before)
    assert ("unpaired" in told(now, before)) != paired


def test_a_case_that_only_one_run_has_cannot_fake_a_change(stored, reported, told):
    shared = [({"case": "a"}, "PPPP"), ({"case": "b"}, "PPFF")]
    before, now = stored(*shared), stored(*shared, ({"case": "hard"}, "FFFF"), seed=2)
    changes = reported(now, before)["against"]["changes"]
    assert [(row.get("case"), row["mean"]) for row in changes] == [(None, 0), ("a", 0), ("b", 0)]
    assert "Left out: 1 cell" in told(now, before)


def test_two_runs_on_one_model_each_compare_the_models(stored, told):
    before, now = stored(({"model": "a/x"}, "F" * 20)), stored(({"model": "a/y"}, "P" * 20))
    assert "The model was a/x then, and is a/y now." in told(now, before)
    assert "better" in told(now, before)


def test_runs_that_cannot_be_compared_are_refused(stored, reported):
    run = stored(({}, "P"))
    for other, reason in [
        (run, "being reported"),
        (stored(({"case": "other"}, "P")), "no cell in common"),
        (stored(({"side": "new"}, "P"), kind="gate"), "is a gate"),
    ]:
        with pytest.raises(InputError, match=reason):
            reported(run, other)
