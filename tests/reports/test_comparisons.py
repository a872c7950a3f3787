import pytest
from skilltrial.errors import InputError
from skilltrial.harness.record import CheckResult
from skilltrial.harness.stats.comparisons import paired_difference


def test_a_best_is_named_only_where_the_data_support_it(stored, reported, told, matrix):
    run = stored(*matrix)
    found = {(row["axis"], row["within"].get("model")): row for row in reported(run)["comparisons"]}
    assert found["header", "scripted/literal"]["best"] == "resolved"
    assert found["header", "scripted/careful"]["best"] is None
    assert "Header, with scripted/literal: resolved, +100" in told(run)
    assert "Cannot tell elsewhere: the leaders passed equally often." in told(run)
    widest = next(gap for gap in found["header", "scripted/literal"]["differences"] if gap["second"] == "resolved")
    assert widest["high"] == pytest.approx(paired_difference([-1] * 20, comparisons=3 * 15 + 6 * 3).high)


def test_a_lead_that_proves_nothing_is_spelled_out(stored, told):
    run = stored(({"model": "a/x"}, "PPPP"), ({"model": "a/y"}, "PPPF"))
    assert "Model: cannot tell between a/x and a/y, which differ by +25 (" in told(run)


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
