"""Races from the command line, against a stand-in server."""

import json
from pathlib import Path

import pytest
import skilltrial
from skilltrial.agent.scripted.exchange import Raw
from skilltrial.harness.race.planning import Lineup, draft_race

RACE = "run skills --race --direct --json --seed 1"
QUICK = f"{RACE} --margin 0.5"


@pytest.fixture
def models(apple, scripted_server):
    """Serves models that each give one reply, at a price that rises in the order given. Returns the server."""
    write_cases(apple, {"name": "ask"})

    def serve(priced=True, **replies):
        served = {name: (lambda _, name=name: replies[name]) for name in replies}
        server = scripted_server(served, record=True)
        server.replies = replies
        reached = {"base_url": server.url, "retry_deadline": 0}
        settings = {
            f"compat/{name}": reached | ({"price": {"input": 2**place, "output": 1}} if priced else {})
            for place, name in enumerate(replies)
        }
        Path("skilltrial.yaml").write_text(json.dumps({"models": settings, "trials": 2, "lift": True}))
        return server

    return serve


def write_cases(apple, *cases, expected="yes"):
    cases = [
        {"prompt": "/apple"} | case | ({} if "trigger" in case else {"expect": [{"equals": expected}]})
        for case in cases
    ]
    (apple / "evals/trials.yaml").write_text(json.dumps({"cases": cases}))


def test_a_race_names_the_best_and_makes_no_fixed_size_claim(cli, models, apple):
    models(bad="no", good="yes")
    done = cli(QUICK)
    found = done.json

    assert (done.code, found["verdict"], found["best"]) == (0, "measured", {"model": "compat/good"})
    assert [arm["state"] for arm in found["race"]["arms"]] == ["dropped", "open"]
    assert (found["race"]["gain"]["pairs"], found["race"]["gain"]["mean"]) == (8, 1)
    assert found["comparisons"] == []
    assert {(cell["low"], cell["high"], cell["not_run"]) for cell in found["cells"]} == {(None, None, 0)}
    assert skilltrial.load().best == found["best"]
    assert "95% interval) passed" not in cli("report").text
    assert "<failure" not in cli("report --format junit").out

    write_cases(apple, {"name": "ask"}, expected="no")
    regraded = cli("regrade --json").json
    assert regraded["best"] == {"model": "compat/bad"}
    assert "is a race" in cli("report --against", found["run"]).text


def test_a_race_that_is_cut_short_cannot_tell_and_a_resume_pays_for_no_trial_twice(cli, models):
    server = models(one="yes", two="yes")
    short = cli(f"{QUICK} --max-trials 6")
    assert (short.code, short.json["best"]) == (4, None)
    assert "Cannot tell between compat/one and compat/two: the cap of 6 trials" in short.json["headline"]
    assert f"About {short.json['race']['more_trials']} more trials" in short.json["headline"]

    while (done := cli("run --direct --json --resume", short.json["run"])).code == 4:
        pass
    assert (done.code, done.json["best"], len(done.json["race"]["tied"])) == (0, None, 2)
    assert "within 50 points" in done.json["headline"]
    assert sum("checksum" in json.dumps(request.body) for request in server.requests) == done.json["trials"]

    capped = cli(f"{QUICK} --trials 2")
    assert (capped.code, capped.json["trials"]) == (4, 4)
    assert "--trials" in capped.json["headline"]


def test_a_model_that_cannot_be_measured_does_not_lose(cli, models):
    server = models(good="yes", down=Raw(400, {"error": {"message": "no"}}))
    done = cli(QUICK)
    assert (done.code, done.json["best"]) == (3, None)
    assert [arm["state"] for arm in done.json["race"]["arms"]] == ["open", "withdrawn"]

    server.replies["down"] = "no"
    resumed = cli("run --direct --json --resume", done.json["run"])
    assert (resumed.code, resumed.json["best"]) == (0, {"model": "compat/good"})


def test_a_case_that_never_passes_fails_a_race_as_it_does_a_run(cli, models):
    models(one="no", two="no")
    done = cli(f"{QUICK} --trials 2")
    assert (done.code, done.json["best"]) == (1, None)
    assert "1 case never passed" in done.json["headline"]


def test_a_threshold_finds_the_cheapest_that_is_good_enough(cli, models, apple):
    models(cheap="no", fair="yes", dear="yes")
    done = cli(f"{RACE} --threshold 0.6 --margin 0.3")
    assert (done.code, done.json["verdict"], done.json["best"]) == (0, "pass", {"model": "compat/fair"})
    assert {cell["model"]: cell["passed"] for cell in done.json["cells"]}["compat/dear"] == 3

    regraded = cli("regrade --json").json
    assert regraded["race"] == done.json["race"]

    models(cheap="no", dear="no")
    none = cli(f"{RACE} --threshold 0.9 --margin 0.3")
    assert (none.code, none.json["best"]) == (1, None)
    assert none.json["headline"].startswith("None is good enough")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--race --model scripted/careful", "nothing to compare"),
        ("--race --lift", "without --race"),
        ("--race --threshold 0.8", "compat/one: has no known price"),
        ("--margin 0.1", "Add --race"),
    ],
)
def test_a_race_that_makes_no_sense_is_refused(cli, models, options, message):
    models(priced=False, one="yes", two="yes")
    refused = cli(f"run skills {options}")
    assert (refused.code, message in refused.text) == (2, True), refused.text


def test_a_dry_run_rehearses_the_race(cli, models):
    models(one="yes", two="yes")
    found = cli(f"{RACE} --dry-run").json
    assert 50 < found["trials"] < 150
    assert found["most_trials"] == 2000


@pytest.mark.parametrize(("options", "arms", "cases"), [({"headers": ["xml", "env"]}, 4, 2), ({}, 2, 3)])
def test_every_arm_has_every_case_on_the_same_fixtures(models, apple, options, arms, cases):
    models(one="yes", two="yes")
    write_cases(apple, {"name": "a"}, {"name": "b"}, {"name": "c", "prompt": "Hello", "trigger": False})
    plan = draft_race(["skills"], {"race": True, "seed": 1, **options}).plan()
    lineup, after_a_resume = Lineup(plan), Lineup(plan)

    assert [len(arm.cells) for arm in lineup.arms] == [cases] * arms
    for fixture in reversed(range(30)):
        trials = [lineup.trial(arm, fixture) for arm in range(arms)]
        assert len({(trial.cell.axes["case"], trial.number) for trial in trials}) == 1
        assert [after_a_resume.place(trial) for trial in trials] == [(arm, fixture) for arm in range(arms)]
