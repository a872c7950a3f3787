"""How trigger cases enter a report's opening."""

import re
import shutil
from pathlib import Path

import pytest
from skilltrial.harness.record import CheckResult

P, F = "P" * 10, "F" * 10


@pytest.fixture
def cells(attempt):
    """Makes an arm's cells from its trials in a task, where the skill should load, and where it should not."""

    def trigger(letter, should):
        check = CheckResult(label="triggers", held=letter == "P", needs_skill=True)
        return attempt(letter, checks=[check], trigger=should, skill_loaded=should == (letter == "P"))

    def make(axes, task="", wanted="", unwanted=""):
        kinds = [("wanted", wanted, True), ("unwanted", unwanted, False)]
        return [(axes, task)] * bool(task) + [
            (axes | {"case": case, "header": "-"}, [trigger(letter, should) for letter in letters])
            for case, letters, should in kinds
            if letters
        ]

    return make


@pytest.mark.parametrize("axis", ["model", "variant", "host", "location"])
@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        (
            (P, P),
            (P, F),
            "y is clearly worse at loading. Where the skill should load, it did in 0 of 10 trials with y, against "
            "10 of 10 with x. Otherwise, the AXISs x and y each passed 10 of 10 trials outside trigger cases;",
        ),
        (
            (F, P),
            (P, F),
            "No AXIS is best at everything: y passed 10 of 10 trials outside trigger cases, against 0 for x, but is "
            "clearly worse at loading. Where the skill should load, it did in 0 of 10 trials with y,",
        ),
        (
            (P, P, P),
            (F, P, F),
            "x is the best AXIS: it passed 10 of 10 trials outside trigger cases, against 0 for y. "
            "Where the skill should not load, it did in 10 of 10 trials with y, against 0 of 10 with x.",
        ),
        ((P, P, F), (P, F, P), "The AXISs clearly differ in loading. Where the skill should load, it did in 0 of 10"),
        (
            (P, P, P),
            (P, *["PPPPPPFFFF"] * 2),
            "y is clearly worse at loading. The trigger cases passed in 12 of 20 trials with y, against 20 of 20",
        ),
        (("", P), ("", F), "x is the best AXIS: it passed 10 of 10 trials in trigger cases, against 0 for y."),
    ],
)
def test_no_arm_is_best_or_equal_without_a_clear_difference_in_loading(judged, reported, cells, axis, x, y, expected):
    report = reported(judged(*cells({axis: "x"}, *x), *cells({axis: "y"}, *y)))
    assert report["headline"].replace("“", "").replace("”", "").startswith(expected.replace("AXIS", axis))
    assert [found["axis"] for found in report["trigger_comparisons"]] == [axis]


def test_the_counts_of_the_opening_are_those_of_the_tables(judged, told, cells):
    text = told(judged(*cells({}, "PPPF", "PPFF", "PPPP")))
    assert text.startswith("apple passed 3 of 4 trials on scripted/careful, and 6 of 8 trials in trigger cases.")
    order = ["apple: case checksum", " 3/4 ", "apple: 2 trigger cases together", " 6/8 "]
    assert sorted(order, key=text.index) == order
    assert "9 of 11 measured trials passed, counting trigger cases." in told(judged(*cells({}, "PPPE", "PPFF", "PPPP")))


def test_a_race_says_that_it_counts_trigger_cases_and_how_they_went(cli, apple, edit):
    suite = apple / "evals/trials.yaml"
    suite.write_text(suite.read_text() + "  - {name: asked, prompt: Polish my zeppelin rivets., trigger: true}\n")
    shutil.copytree(apple, "keen")
    edit(Path("keen/SKILL.md"), "description: ", "description: Polish zeppelin rivets. ")
    headline = cli(f"run {apple} --variant keen --race --direct --seed 1 --model scripted/careful --json").json[
        "headline"
    ]
    assert re.search(r"counts trigger cases with the others. Where the skill should load, it did in 0 of \d+", headline)


def test_a_trigger_cell_is_named_without_a_header(judged, cells):
    (finding,) = judged(*cells({}, "PPPP", "PPFF"), threshold=0.9, trials=4).verdict.findings
    assert finding.subject == "apple · wanted · scripted/careful"
