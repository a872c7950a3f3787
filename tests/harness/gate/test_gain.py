"""`gate --confirm-gain`: a pass means that the new version is better, on what no search has seen."""

import shutil
from pathlib import Path
from random import Random

import pytest
from skilltrial.harness.gate.results import ERRORED, NOT_PASSED, Failure, Kind, Result
from skilltrial.harness.gate.units import Gate, Unit, false_gain_rate
from skilltrial.harness.settings import GateSettings
from skilltrial.harness.store import Store
from skilltrial.harness.store.counts import unconfirmed_attempts

SKILL, SUITE = "skills/apple/SKILL.md", "skills/apple/evals/trials.yaml"
CONFIRM = "gate --base main --direct --json --drop 0.8 --confirm-gain --model"
PASS, FAIL, OUTAGE = Result(), Result(frozenset({NOT_PASSED, Failure(Kind.CHECK)})), Result(measured=False)


def gains(result_of, seed=0):
    gate = Gate([Unit("skill", "model", ("case",), seeks_gain=True)], GateSettings(drop=0.3, false_alarm=0.2), seed)
    while trial := gate.next_trial():
        gate.record(trial.fixture, trial.side, result_of(trial.side))
    return any(test.has_gained for test in gate.tests.values())


@pytest.mark.parametrize(("new_rate", "low", "high"), [(0.5, 0, 0.1), (0.8, 0.85, 1)])
def test_how_often_a_gain_is_confirmed(new_rate, low, high):
    toss, rates = Random(1).random, {"old": 0.5, "new": new_rate}
    confirmed = [gains(lambda side: PASS if toss() < rates[side] else FAIL, seed) for seed in range(100)]
    assert low <= sum(confirmed) / 100 <= high


def test_errors_that_hide_failures_make_no_gain():
    toss = Random(1).random

    def result_of(side):
        return PASS if toss() < 0.85 else OUTAGE if side == "new" else FAIL

    assert sum(gains(result_of, seed) for seed in range(30)) <= 3


def test_the_old_versions_errors_make_no_gain():
    rejected = Result(frozenset({NOT_PASSED, ERRORED}), measured=False)
    assert not gains(lambda side: rejected if side == "old" else PASS)


def test_all_attempts_together_keep_to_the_error_rate():
    assert sum(false_gain_rate(GateSettings(), attempt) for attempt in range(1, 10_000)) < 0.05


def test_attempts_are_counted_until_a_gain_is_confirmed_on_fresh_fixtures(cli, apple, commit, edit):
    edit(SUITE, "    prompt:", "    known_failure: true\n    prompt:")
    commit()
    searched = cli("run skills --direct --json --trials 2 --model scripted/literal").json
    edit(SKILL, "Respond with", "Reply with")
    same = cli(CONFIRM, "scripted/careful")
    assert (same.code, same.json["headline"].partition(".")[0]) == (
        4,
        "No gain is confirmed: one of 80 points is ruled out",
    )

    edit(SKILL, "`scripts/", "`${CLAUDE_SKILL_DIR}/scripts/")
    better = cli(CONFIRM, "scripted/literal")
    assert better.code == 0
    assert better.json["headline"].startswith("A gain is confirmed on fresh fixtures, in apple · scripted/literal: 0/")
    old, new = (
        sum(cell["passed"] + cell["failed"] for cell in better.json["cells"] if cell["side"] == side)
        for side in ("old", "new")
    )
    assert f" 0/{old} passed before, and {new}/{new} now" in better.json["headline"]
    assert "attempt 2 " in better.text and "0.83%" in better.text
    first = cli(f"show {searched['trials'] + same.json['trials'] + 1} --json").json
    assert (first["trial"]["seed"], first["trial"]["reuses"]) == (better.json["seed"], None)
    with Store(Path("runs")) as store:
        assert unconfirmed_attempts(store, ["apple"]) == 0


def test_a_description_that_fits_only_the_searched_prompts_is_no_gain(cli, apple, commit, edit):
    Path(SUITE).write_text(
        "cases:\n- {name: seen, prompt: Is the download corrupt, trigger: true}\n"
        "- {name: unseen, prompt: Was my archive tampered with, trigger: true, held_out: true}\n"
    )
    commit()
    search = cli("run skills --direct --json --trials 1 --case *n")
    assert [cell["case"] for cell in search.json["cells"]] == ["seen"]
    assert "tampered" not in search.text

    edit(SKILL, "data file.", "data file. Finds a corrupt download.")
    overfitted = cli(CONFIRM, "scripted/careful")
    assert overfitted.code == 4
    assert "tampered" not in overfitted.text
    edit(SKILL, "download.", "download or tampered archive.")
    assert "(held-out trigger cases)" in cli(CONFIRM, "scripted/careful").json["headline"]

    shutil.copytree(apple, apple.parent / "copy")
    assert "only one of its versions stands beside copy" in cli(CONFIRM, "scripted/careful").text


def test_an_edited_suite_confirms_nothing(cli, apple, commit, edit):
    commit()
    Path(SUITE).write_text("cases: [{name: checksum, prompt: /apple, expect: [regex: .]}]")
    result = cli(CONFIRM, "scripted/literal")
    assert (result.code, "--accept-suite" in result.text) == (4, False)
    for option in "--accept-suite", "--seed=1", "--case=checksum":
        assert cli(CONFIRM, "scripted/literal", option).code == 2


@pytest.mark.parametrize(
    ("cases", "code"),
    [
        ("- {name: a, prompt: Is the download corrupt, trigger: true}", 2),
        (
            "- {name: a, prompt: 'Corrupt {{n}}', vars: {n: {generate: integer}}, expect: [skill_loaded: true]}",
            2,
        ),
        (
            "- {name: a, prompt: Is the download corrupt, trigger: true}\n"
            "- {name: b, prompt: /apple, vars: {n: {generate: integer}}, expect: [skill_loaded: true]}",
            4,
        ),
    ],
)
def test_a_prompt_that_a_search_can_see_shows_no_gain_for_a_description(cli, apple, commit, edit, cases, code):
    Path(SUITE).write_text(f"cases:\n{cases}")
    commit()
    edit(SKILL, "data file.", "data file. Finds a corrupt download.")
    result = cli(CONFIRM, "scripted/careful")
    assert (result.code, "held_out: true" in result.text) == (code, True)


@pytest.mark.parametrize(("more", "code"), [("", 2), (", held_out: true", 0)])
def test_a_case_with_fixed_data_shows_a_gain_only_if_it_is_held_out(cli, apple, commit, edit, more, code):
    Path(SUITE).write_text(f"cases: [{{name: a, prompt: /apple, expect: [contains: pear]{more}}}]")
    commit()
    Path("skills/apple/scripts/checksum.sh").write_text("#!/bin/sh\necho pear\n")
    assert cli(CONFIRM, "scripted/careful").code == code
