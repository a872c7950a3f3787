import pytest
from skilltrial.agent.trace import SkillLoad, Trace
from skilltrial.harness.record import CheckResult, PlannedTrial, Record
from skilltrial.reports.summary import summarize


def test_tokens_that_the_server_did_not_count_have_no_mean(stored, reported, attempt):
    assert reported(stored(({}, [attempt("P", trace=Trace())])))["cells"][0]["mean_tokens"] is None


def test_errors_stand_outside_the_rate(store, stored, reported):
    (cell,) = reported(stored(({}, "PPPFEE")))["cells"]
    assert (cell["passed"], cell["failed"], cell["errors"], cell["rate"]) == (3, 1, 2, 0.75)
    assert (cell["low"], cell["high"]) == pytest.approx((0.3006, 0.9544), abs=1e-4)
    assert (cell["causes"], cell["error_causes"]) == ({"wrong-path": 1}, {"rate-limit": 2})
    assert (cell["mean_tokens"], cell["mean_seconds"]) == (1200, 0.5)
    assert cell["cost_per_pass"] == pytest.approx(0.04 / 3)
    assert cell["pass_hat_3"] == 0.25
    assert store.record(cell["failing_trial"]).outcome == "fail"


def test_a_cell_that_measured_nothing_has_no_rate_and_is_still_listed(stored, reported, told):
    run = stored(({"header": "none"}, "EE"), ({"header": "xml"}, ""), trials=5)
    cells = reported(run)["cells"]
    assert [(cell["rate"], cell["low"], cell["high"], cell["not_run"]) for cell in cells] == [
        (None, None, None, 3),
        (None, None, None, 5),
    ]
    assert "8 more planned but not run" in told(run)
    assert "not measured" in told(run)
    assert "0%" not in told(run)


def test_only_the_latest_attempt_counts_but_every_one_was_paid_for(store, stored, reported, attempt):
    run = stored(({}, [attempt("P", outcome="error", cause="judge-failed")]))
    store.add(run, Record(trial=PlannedTrial(cell=run.plan.cells[0], number=1, seed=1), **attempt("P")))
    report = reported(run)
    assert (report["cells"][0]["passed"], report["cells"][0]["errors"]) == (1, 0)
    assert (report["trials"], report["attempts"], report["cost"]) == (1, 2, 0.02)


@pytest.mark.parametrize("costs", [(0.01, None), (None, None)])
def test_one_unknown_price_makes_the_cost_unknown(stored, reported, told, attempt, costs):
    run = stored(*(({"case": f"c{n}"}, [attempt("P", cost)]) for n, cost in enumerate(costs)))
    report = reported(run)
    assert [cell["cost"] for cell in report["cells"]] == list(costs)
    assert report["cost"] is report["pooled"][0]["cost"] is report["pooled"][0]["cost_per_pass"] is None
    assert "cost unknown" in told(run)


@pytest.mark.parametrize("axis", ["skill", "model", "header", "host", "location", "side", "some-new-axis"])
def test_only_cases_are_pooled_and_no_axis_is_hidden(stored, reported, told, axis):
    cells = [({axis: value, "case": case}, trials) for value, trials in [("one", "PP"), ("two", "PF")] for case in "ab"]
    run = stored(*cells)
    assert [(row[axis], row["passed"], row["failed"]) for row in reported(run)["pooled"]] == [
        ("one", 4, 0),
        ("two", 2, 2),
    ]
    for expected in "one", "two", "4/4", "2/4", "by case", "1/2", "about that case only":
        assert expected in told(run)


def test_each_assertion_is_counted_by_itself(stored, reported, told, attempt):
    def checks(kind, split):
        return [
            CheckResult(label="has a total", held=True),
            CheckResult(label="is kind", held=kind, judged=True, judge_disagreed=split),
            CheckResult(label="ran the script", held=None),
        ]

    trials = [
        attempt("P", checks=checks(True, False), script_skipped=True),
        attempt("F", checks=checks(False, True)),
        attempt("E", checks=checks(False, True)),
    ]
    run = stored(({"model": "openai/x"}, trials), judge="scripted/judge")
    counts = [
        (row["label"], row["held"], row["broken"], row["unavailable"], row["judged"], row["disagreed"])
        for row in reported(run)["assertions"]
    ]
    assert counts == [
        ("has a total", 2, 0, 0, False, 0),
        ("is kind", 1, 1, 0, True, 1),
        ("ran the script", 0, 0, 2, False, 0),
    ]
    assert reported(run)["scripted"] == ["scripted/judge"]
    for expected in "is kind (model-judged)", "judge split in 1/2", "2 unavailable", "1 passed without the skill's":
        assert expected in told(run)


def test_triggers_give_hits_false_fires_and_the_sibling_that_took_the_prompt(stored, reported, told, attempt):
    def trial(should, *loaded):
        fired = "apple" in loaded
        trace = Trace(steps=[SkillLoad(name=name, via="tool") for name in loaded])
        return attempt("P" if fired == should else "F", trigger=should, skill_loaded=fired, trace=trace)

    wanted = [trial(True, "apple"), trial(True, "pear"), trial(True), attempt("E", trigger=True, skill_loaded=False)]
    unwanted = [trial(False, "apple"), trial(False, "plum"), trial(False), trial(False)]
    run = stored(({}, "PPPP"), ({"case": "yes", "header": "-"}, wanted), ({"case": "no", "header": "-"}, unwanted))
    (found,) = reported(run)["triggers"]
    assert [found[key] for key in ("hits", "wanted", "false_fires", "unwanted", "errors")] == [1, 3, 1, 4, 1]
    assert found["taken_by"] == {"pear": 1}
    assert "pear (1)" in told(run)
    assert [(row["passed"], row["failed"]) for row in reported(run)["pooled"]] == [(4, 0)]


def test_the_example_of_a_cause_is_its_lowest_numbered_trial_whenever_that_ended(store, stored, attempt):
    run = stored(({}, ""), trials=3)
    for number in 3, 1, 2:
        trial = PlannedTrial(cell=run.plan.cells[0], number=number, seed=1)
        store.add(run, Record(trial=trial, **attempt("F", detail=f"Fixture {number}.")))
    (cause,) = summarize(store, run).tallies[0].causes
    assert (cause.count, cause.trial, cause.detail) == (3, 2, "Fixture 1.")
