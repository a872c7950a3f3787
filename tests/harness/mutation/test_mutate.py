import csv
import io
import json
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
import skilltrial
from skilltrial.agent.scripted.exchange import Call
from skilltrial.agent.scripted.models import MODELS
from skilltrial.harness.mutation.planning import draft_mutation
from skilltrial.harness.skills.targets import EXAMPLES
from skilltrial.harness.store import Store

MUTATE = "mutate tally --direct --seed 1 --trials 1"


@pytest.fixture
def skill(project_folder):
    """Writes a skill that runs one script, and whose one case has these checks."""

    def write(expect, script="echo 7\n", files=None, **case):
        suite = {"cases": [{"name": "seven", "prompt": "/tally", "expect": expect, **case}]}
        texts = {
            "SKILL.md": "---\nname: tally\ndescription: Counts.\n---\nRun `sh scripts/tally.sh`.\n",
            "scripts/tally.sh": script,
            "evals/trials.yaml": json.dumps(suite),
        }
        for path, text in (texts | (files or {})).items():
            Path("tally", path).parent.mkdir(parents=True, exist_ok=True)
            Path("tally", path).write_text(text)

    return write


def reasons(document):
    return Counter(mutant["reason"] for mutant in document["mutants"])


def test_each_mutant_gets_its_reason_in_every_format(cli, skill, page_data):
    body = "---\nname: tally\ndescription: Counts.\n---\nRun `sh scripts/tally.sh`.\n\nBe <b>brief</b>.\n"
    script = "echo 7\necho note >note.txt\nunset X\n"
    skill([{"equals": 7}], script, {"SKILL.md": body, "scripts/spare.py": "print(x)\n", "scripts/other.rb": ""})
    result = cli(MUTATE, "--json", "--threshold", 0.8)
    found = result.json

    assert [
        (m["file"], m["line"], m["change"].splitlines()[-1], m["outcome"], m["reason"]) for m in found["mutants"]
    ] == [
        ("SKILL.md", 5, "- Run `sh scripts/tally.sh`. (and 2 more lines)", "caught", "caught"),
        ("SKILL.md", 5, "- Run `sh scripts/tally.sh`.", "caught", "caught"),
        ("SKILL.md", 7, "- Be <b>brief</b>.", "survived", "not-needed"),
        ("scripts/spare.py", 1, "+ pass", "no-effect", "not-used"),
        ("scripts/tally.sh", 1, "+ :", "caught", "caught"),
        ("scripts/tally.sh", 1, "+ echo 8", "caught", "caught"),
        ("scripts/tally.sh", 2, "+ :", "survived", "unnoticed"),
        ("scripts/tally.sh", 3, "+ :", "no-effect", "not-reached"),
    ]
    assert (result.code, found["score"], found["scores"]["scripts"]) == (1, 0.5, 0.4)
    assert found["advice"].keys() == reasons(found).keys() - {"caught"}
    assert "scripts/other.rb" in found["notes"][0]["text"]
    assert Path("tally/scripts/tally.sh").read_text() == script
    assert "+ echo 8" in cli("show", found["mutants"][5]["trial"]).out

    assert "since then: nothing" not in cli("replay", found["mutants"][5]["trial"]).text

    assert cli("report --format json").json == found
    for format in ("table", "markdown"):
        assert "The script changed note.txt" in cli("report --format", format).text
    assert "The script changed note.txt" in str(page_data(cli("report --format html").out))
    rows = list(csv.DictReader(io.StringIO(cli("report --format csv").out)))
    assert [(row["outcome"], row["change"][:2]) for row in rows] == [(m["outcome"], "'-") for m in found["mutants"]]
    assert len(ElementTree.fromstring(cli("report --format junit").out).findall(".//failure")) == 1 + 4
    assert (cli("regrade").code, cli("runs --json").json["runs"][0]["kind"]) == (2, "mutate")


def test_a_suite_with_only_script_ran_catches_nothing_although_scripts_crash(skill):
    skill([{"script_ran": "scripts/tally.sh"}], "echo 7\nexit 0\n")
    results = skilltrial.mutate("tally", only="scripts", trials=1, seed=1)
    assert (results.score, results.verdict.status) == (0, "measured")
    assert "The script failed." in {mutant.detail for mutant in results.mutants}


def test_a_mutant_calls_the_model_only_from_the_first_request_that_differs(cli, skill, served):
    requests = []
    model = served(lambda request: requests.append(request) or MODELS["careful"](request))
    skill([{"equals": 7, "file": "out.txt"}], "echo 7 >out.txt\necho done\n")
    assert reasons(cli(f"{MUTATE} --only scripts --json {model}").json) == {"caught": 2, "unnoticed": 1}
    # The baseline's two, and one for the mutant that printed something else.
    assert [len(request.results) for request in requests if "tally" in request.text("user")] == [0, 1, 1]


def test_a_model_that_fails_whenever_it_is_asked_again_catches_nothing(cli, skill, served):
    answers = iter(["7"])
    model = served(lambda request: next(answers, "no") if request.results else MODELS["careful"](request))
    skill([{"equals": 7}], "echo done\n")
    result = cli(f"{MUTATE} --only scripts --json {model}")
    assert (result.code, result.json["score"], reasons(result.json)) == (4, None, {"flaky": 1})


@pytest.mark.parametrize(
    ("more", "reason"),
    [([], "worked-around"), ([{"script_ran": "scripts/tally.sh", "succeeded": True}], "caught")],
)
def test_a_model_that_works_around_a_break_is_named(cli, skill, served, more, reason):
    def resourceful(request):
        if len(request.results) == 1 and request.results[0].text.strip() != "7":
            return Call("Bash", {"command": "echo 7"})
        return "7" if request.results else MODELS["careful"](request)

    skill([{"equals": 7}, *more], 'N=7\necho "${N:?}"\n')
    mutants = cli(f"{MUTATE} --only scripts --json {served(resourceful)}").json["mutants"]
    assert [mutant["reason"] for mutant in mutants if mutant["change"] == "- N=7\n+ :"] == [reason]


@pytest.mark.parametrize(("check", "reason"), [({"equals": 7}, "caught"), ({"skill_loaded": True}, "unnoticed")])
def test_an_endless_loop_is_caught_only_by_a_check(cli, skill, check, reason):
    skill([check], "while sleep '0.01'; do\n  break\ndone\necho '7'\n", timeout=2)
    looping = cli(f"{MUTATE} --only scripts --json").json["mutants"][0]
    assert (looping["reason"], "ran out of time" in looping["detail"]) == (reason, True)


def test_a_check_that_crashes_on_a_mutant_leaves_it_undecided(cli, skill):
    grader = "def seven(trial):\n    return int(trial.answer) == 7\n"
    skill([{"python": "grade.py:seven"}], files={"evals/grade.py": grader})
    result = cli(f"{MUTATE} --only scripts --json --threshold 0.8")
    assert (result.code, result.json["score"], reasons(result.json)) == (4, 1, {"caught": 1, "error": 1})


def test_output_that_a_later_command_shows_is_an_effect_and_the_scripts_source_is_not(cli, skill):
    steps = 'Run `sh scripts/tally.sh >"$TMPDIR/n"`. Run `cat scripts/tally.sh`. Run `cat "$TMPDIR/n"`.\n'
    skill([{"skill_loaded": True}], "echo a\nunset X\n", {"SKILL.md": f"---\ndescription: Counts.\n---\n{steps}"})
    mutants = cli(f"{MUTATE} --only scripts --json").json["mutants"]
    assert [mutant["reason"] for mutant in mutants] == ["unnoticed", "not-reached"]


def test_a_script_that_only_a_check_runs_is_tried(cli, skill):
    check = {"contains": "a", "command": 'sh "$CTX_SKILLS_DIR/tally/scripts/other.sh"'}
    skill([check], "", {"scripts/other.sh": "echo a\necho b\nunset X\n"})
    mutants = cli(f"{MUTATE} --only scripts --json").json["mutants"]
    assert [mutant["reason"] for mutant in mutants] == ["caught", "unnoticed", "not-reached"]


def test_a_slow_mutant_has_all_of_the_cases_time(cli, skill):
    skill([{"equals": 7}], "if false; then sleep '6'; fi\necho '7'\n")
    mutants = cli(f"{MUTATE} --only scripts --json").json["mutants"]
    assert [mutant["reason"] for mutant in mutants if mutant["operator"] == "negated condition"] == ["not-reached"]


OTHER = 'sh "$CTX_SKILLS_DIR/tally/scripts/other.sh"'


@pytest.mark.parametrize(
    ("check", "line", "detail"),
    [
        ({"json": 1, "at": "a", "command": OTHER}, """echo '{"a": 1, "b":' 5 '}'""", "gave other output"),
        ({"equals": "a", "command": f"cat </dev/null | {OTHER} | cut -c1"}, "echo a 5", "gave other output"),
        ({"regex": "^", "command": OTHER}, "echo 5 >out.txt", "changed out.txt"),
        ({"regex": "^", "command": OTHER}, "gh pr close 5", "called a stub differently"),
    ],
)
def test_what_a_checks_command_does_unchecked_is_unnoticed(cli, skill, check, line, detail):
    skill([check], "", {"scripts/other.sh": f"{line}\nunset X\n"}, stubs={"gh": [{}]})
    mutants = cli(f"{MUTATE} --only scripts --json").json["mutants"]
    assert [m.get("detail") for m in mutants if m["operator"] == "moved constant"] == [f"The script {detail}."]
    assert mutants[-1]["reason"] == "not-reached"


@pytest.mark.parametrize("check", [{}, {"command": OTHER.replace("other", "tally")}])
def test_a_time_in_the_output_is_no_effect_and_hides_none(cli, skill, check):
    script = "echo a 5 $(python3 -c 'import time; print(time.time())') | tee log\nunset X\n"
    skill([{"regex": "^a", **check}], script)
    mutants = cli("mutate tally --direct --seed 1 --only scripts --json").json["mutants"]
    assert [m["reason"] for m in mutants if m["operator"] == "moved constant"] == ["unnoticed"]
    assert (mutants[-1]["reason"], "such as a time" in mutants[-1]["detail"]) == ("not-reached", True)


def test_a_copied_script_is_mutated_unless_it_is_an_input(cli, skill):
    copied = ["scripts/tally.sh", "samples/bug.py"]
    skill([{"equals": 7, "command": "sh scripts/tally.sh"}], files={copied[1]: "f(1)"}, from_skill=copied)
    found = cli(f"{MUTATE} --only scripts --json").json
    assert (reasons(found), "samples/bug.py" in found["notes"][0]["text"]) == ({"caught": 2}, True)


def test_a_different_call_of_a_stub_is_an_effect(cli, skill):
    skill([{"called": "gh"}], "gh pr merge 7\n", stubs={"gh": [{}]})
    assert reasons(cli(f"{MUTATE} --only scripts --json").json) == {"caught": 1, "unnoticed": 1}


def test_a_baseline_that_fails_gives_no_score(cli, skill):
    skill([{"equals": 8}])
    result = cli(MUTATE, "--json")
    assert (result.code, result.json["score"], reasons(result.json).keys()) == (3, None, {"not-tried"})
    assert "expected '8', got '7'" in result.json["findings"][0]["text"]


def test_a_capped_run_resumes_without_repeating_a_trial(cli, skill):
    skill([{"equals": 7}])
    result = cli(f"{MUTATE} --only scripts --json --max-trials 7 --concurrency 1")
    assert (result.code, result.json["score"], "--resume" in result.json["headline"]) == (4, None, True)
    result = cli("mutate --json --resume", result.json["run"])
    assert (result.code, result.json["score"], result.json["trials"]) == (0, 1, 1 + 8 + 2 * 2)


@pytest.mark.slow
def test_a_killed_flow_resumes_to_the_same_mutants(cli, spawn, eventually):
    def stored():
        with Store(Path("runs")) as store:
            return store.connection.execute("SELECT count(*) FROM trials").fetchone()[0]

    process = spawn("mutate checksum --seed 1 --concurrency 1 --direct")
    run = re.match(r"Run (\S+),", process.stderr.readline())[1]
    eventually(lambda: stored() > 15, every=0.01)
    process.kill()
    process.wait()
    assert "No verdict" in cli("report").text

    def outcomes(document):
        return document["trials"], [(mutant["change"], mutant["reason"]) for mutant in document["mutants"]]

    resumed = json.loads(spawn("mutate --json --no-direct --resume", run).communicate()[0])
    assert outcomes(resumed) == outcomes(cli("mutate checksum --seed 1 --direct --json").json)


def test_the_draw_is_seeded_and_spread_over_kinds_files_and_operators(skill):
    body = "---\nname: tally\ndescription: Counts.\n---\nRun `sh scripts/tally.sh`. See rules.md.\n"
    files = {"scripts/big.py": "".join(f"f({n})\n" for n in range(200)) + "x = a < b\n", "tests/test_it.py": "f()\n"}
    skill([{"equals": 7}], files=files | {"SKILL.md": body, "references/rules.md": "Never guess.\n", "NOTES.md": "a\n"})

    def drawn(seed, **options):
        return [cell.mutant for cell in draft_mutation(["tally"], {"seed": seed, "mutants": 8, **options}).cells[1:]]

    assert drawn(1) == drawn(1) != drawn(2)
    assert {(mutant.file, mutant.operator) for mutant in drawn(1)} == {
        ("SKILL.md", "empty body"),
        ("references/rules.md", "missing reference"),
        ("references/rules.md", "flipped rule"),
        ("scripts/tally.sh", "dropped statement"),
        ("scripts/tally.sh", "moved constant"),
        ("scripts/big.py", "dropped statement"),
        ("scripts/big.py", "moved constant"),
        ("scripts/big.py", "flipped comparison"),
    }
    assert {mutant.kind for mutant in drawn(1, only="instructions")} == {"instructions"}


def test_a_dry_run_stores_nothing_and_the_files_pass_rate_settings_do_not_apply(cli, skill):
    skill([{"equals": 7}])
    Path("skilltrial.yaml").write_text("trials: 500\nthreshold: 0.9\nlift: true\nmutate: {mutants: 2}\n")
    assert cli("mutate tally --dry-run --json").json["trials"] == 3 + 8 + 2 * 3
    assert draft_mutation(["tally"], {}).settings.threshold is None
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("case", "settings", "options", "message"),
    [
        ({"known_failure": True}, "", "", "only trigger cases and known failures"),
        ({"script": "# nothing\n"}, "", "--only scripts", "has nothing to break in its scripts"),
        ({}, "skills: {tally: {network: true}}", "", "--allow-network"),
        ({}, "", "--mutants 0", "--mutants 0"),
    ],
)
def test_what_cannot_be_scored_is_refused(cli, skill, case, settings, options, message):
    skill([{"equals": 7}], **case)
    Path("skilltrial.yaml").write_text(settings)
    result = cli(f"{MUTATE} {options}")
    assert (result.code, message in result.text) == (2, True), result.text


def test_a_folder_of_skills_is_refused(cli, orchard):
    assert "takes one skill, and skills holds 3" in cli("mutate skills").text


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(folder.parts[-3] for folder in EXAMPLES.glob("*/*/scripts")))
def test_an_examples_suite_catches_the_breaks_in_its_scripts(project_folder, name):
    results = skilltrial.mutate(name, only="scripts", seed=1, mutants=1000, threshold=0.8)
    assert results.verdict.status == "pass", results.verdict.headline


@pytest.mark.parametrize("last_line", ["exit 1", "echo 7"], ids=["never passed", "error on a mutant"])
def test_pruning_takes_what_a_trial_printed_out_of_the_verdict(cli, skill, last_line):
    grader = "def seven(trial):\n    return trial.answer.endswith('7') or int(trial.answer)\n"
    expect = {"equals": 7} if last_line == "exit 1" else {"python": "grade.py:seven"}
    skill([expect], f"tr a-z A-Z <<END\nprinted\nEND\n{last_line}\n", {"evals/grade.py": grader})
    assert "PRINTED" in cli(f"{MUTATE} --only scripts --json").out
    cli("prune --keep-days 0")
    assert "PRINTED" not in cli("report --format json").out
