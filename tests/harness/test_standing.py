"""One rule says whether a run passed, in its exit code, in JUnit and in pytest."""

import itertools
from pathlib import Path
from xml.etree import ElementTree

import pytest
from skilltrial.agent.scripted.exchange import Raw
from skilltrial.agent.scripted.models import MODELS

SUITE = Path("skills/apple/evals/trials.yaml")


@pytest.fixture
def run(cli, scriptless):
    def call(more=""):
        result = cli(f"run skills --direct --json --trials 5 {more}")
        return result.code, result.json["verdict"]

    return call


def add_case(fields):
    SUITE.write_text(f"{SUITE.read_text()}  - {{name: hard, prompt: /apple, {fields}}}\n")


def test_a_run_in_which_nothing_passed_exits_1(run):
    assert run("--model scripted/guesser") == (1, "regression")


def test_one_case_that_never_passes_fails_the_run_although_easy_checks_hold(run):
    add_case("expect: [equals: never, max_turns: 10]")
    assert run() == (1, "regression")


def test_a_weak_model_beside_a_good_one_is_a_result(run):
    assert run("--model scripted/careful") == (0, "pass")
    assert run("--model scripted/careful --model scripted/guesser") == (0, "measured")
    assert run("--model scripted/careful --model scripted/guesser --threshold 0.5") == (1, "regression")


def test_the_arm_without_the_skill_neither_fails_a_run_nor_saves_it(run):
    assert run("--lift") == (0, "pass")
    add_case("task: 'Reply with `bare`', expect: [equals: bare]")
    assert run("--lift") == (1, "regression")


def test_a_known_failure_is_exempt(run):
    add_case("known_failure: true, expect: [equals: never]")
    assert [run(), run("--threshold 0.9")] == [(0, "measured"), (0, "pass")]


def test_a_case_is_not_blamed_while_the_model_that_might_pass_it_is_down(run, scripted_server):
    url = scripted_server({"down": lambda _: Raw(401)}).url
    assert run(f"--model scripted/guesser --model compat/down --base-url {url}") == (3, "error")


def test_a_cap_that_stops_a_run_before_any_pass_is_no_green(run):
    assert run("--model scripted/guesser --max-trials 2") == (4, "inconclusive")


@pytest.mark.parametrize(
    ("script", "known", "code", "junit", "word"),
    [
        ("P" * 17 + "FFF", False, 0, "system-out", "1 passed"),
        ("P" * 16 + "FFFF", False, 1, "failure", "1 failed"),
        ("P" * 17 + "FFE", False, 0, "system-out", "1 passed"),
        ("P" * 16 + "FFFE", False, 1, "failure", "1 failed"),
        ("P" * 16 + "FFEE", False, 3, "error", "1 error"),
        ("P" * 14 + "FFFFEE", False, 1, "failure", "1 failed"),
        ("F" * 20, True, 0, "skipped", "1 xfailed"),
    ],
)
def test_the_exit_code_junit_and_pytest_agree(
    cli, run_pytest, apple, scripted_server, script, known, code, junit, word
):
    letters = itertools.cycle(script)

    def model(request):
        if request.text("user") != "Go":
            return MODELS["careful"](request)
        return {"P": "right", "F": "wrong", "E": Raw(400)}[next(letters)]

    url = scripted_server({"mixed": model}).url
    SUITE.write_text(f"cases: [{{name: c, prompt: Go, known_failure: {known}, expect: [equals: right, max_turns: 9]}}]")
    Path("skilltrial.yaml").write_text(f"models: {{compat/mixed: {{base_url: '{url}'}}}}\nthreshold: 0.85")

    assert cli("run skills --direct").code == code
    assert ElementTree.fromstring(cli("report --format junit").out).findall(".//testcase")[-1][0].tag == junit
    assert word in run_pytest("--skilltrial").splitlines()[-1]
