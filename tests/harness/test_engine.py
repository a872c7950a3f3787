import re
from pathlib import Path

import pytest
from skilltrial.agent.scripted.exchange import Answer, Raw
from skilltrial.agent.scripted.models import MODELS
from skilltrial.harness.store import Store

RUN = "run --direct --json --seed 1"
CAREFUL = MODELS["careful"]


def counts(result, *axes):
    return {
        tuple(cell[axis] for axis in axes): (cell["passed"], cell["failed"], cell["errors"])
        for cell in result.json["cells"]
    }


def records(folder="runs"):
    with Store(Path(folder)) as store:
        return [store.record(trial) for (trial,) in store.connection.execute("SELECT id FROM trials").fetchall()]


def test_cells_differ_by_model_and_header(cli):
    result = cli(f"{RUN} checksum --trials 2 --header all --model scripted/careful --model scripted/literal")
    assert result.code == 0
    failing = {(cell["model"], cell["header"]): cell["causes"] for cell in result.json["cells"] if cell["rate"] != 1}
    assert failing == {
        ("scripted/careful", "none"): {"wrong-path": 2},
        **{("scripted/literal", h): {"wrong-path": 2} for h in ("located", "none", "base-directory", "xml", "env")},
    }


def test_a_broken_script_fails_every_cell(cli, apple):
    script = apple / "scripts/checksum.sh"
    script.write_text(script.read_text().replace("sha256sum", "md5sum"))
    result = cli(f"{RUN} skills --trials 1 --header all")
    assert list(counts(result, "header").values()) == [(0, 1, 0)] * 6


def test_fixtures_follow_the_seed_and_are_shared_by_cells(cli):
    drawn = cli("run checksum --direct --trials 3 --header located --header xml --store first")
    seed = re.search(r"seed (\d+)", drawn.err)[1]
    cli(f"run checksum --direct --trials 3 --seed {seed} --store again")
    cli("run checksum --direct --trials 3 --store other")
    first, again, other = (
        {(record.trial.number, record.checks[0].expected) for record in records(folder)}
        for folder in ("first", "again", "other")
    )
    assert len(first) == 3
    assert first == again
    assert first.isdisjoint(other)


def test_cells_are_interleaved(cli):
    cli(f"{RUN} checksum --trials 3 --header located --header xml --concurrency 1")
    assert [record.trial.number for record in records()] == [1, 1, 2, 2, 3, 3]


def test_a_server_that_fails_often_changes_no_count(cli, scripted_server):
    server = scripted_server(fail_rate=0.3)
    result = cli(f"{RUN} checksum --trials 8 --model compat/careful --model compat/literal --base-url {server.url}")
    assert (result.code, counts(result, "model")) == (
        0,
        {("compat/careful",): (8, 0, 0), ("compat/literal",): (0, 8, 0)},
    )


def impatient(url, *names):
    settings = "".join(f"  compat/{name}: {{base_url: '{url}', retry_deadline: 0}}\n" for name in names)
    Path("skilltrial.yaml").write_text(f"models:\n{settings}")


def failing_for(trials, reply):
    """As `careful`, but the first requests of trials get `reply`."""
    left = [trials]

    def model(request):
        if "checksum.sh" in request.text("user") and left[0] > 0:
            left[0] -= 1
            return reply
        return CAREFUL(request)

    return model


def test_a_passing_fault_gets_a_second_attempt_at_the_end(cli, scripted_server):
    impatient(scripted_server({"shaky": failing_for(1, Raw(503))}).url, "shaky")
    result = cli(f"{RUN} checksum --trials 3 --concurrency 1")
    assert (result.code, counts(result)) == (0, {(): (3, 0, 0)})
    assert [(r.trial.number, r.outcome) for r in records()] == [(1, "error"), (2, "pass"), (3, "pass"), (1, "pass")]


def test_lasting_faults_are_errors_outside_the_rate_and_a_resume_redoes_only_them(cli, scripted_server):
    impatient(scripted_server({"down": failing_for(4, Raw(503))}).url, "down")
    result = cli(f"{RUN} checksum --trials 3 --concurrency 1")
    assert (result.code, counts(result), result.json["cells"][0]["rate"]) == (3, {(): (2, 0, 1)}, 1)

    Path("skilltrial.yaml").unlink()
    resumed = cli(f"run --direct --json --resume {result.json['run']}")
    assert (resumed.code, counts(resumed)) == (0, {(): (3, 0, 0)})
    assert sorted(record.trial.number for record in records() if record.outcome == "pass") == [1, 2, 3]


@pytest.mark.parametrize(
    "refusal", [Raw(401, {"error": {"message": "Bad key."}}), Raw(402, {"error": {"message": "No credit."}})]
)
def test_an_unusable_model_stops_at_once_and_the_others_go_on(cli, scripted_server, refusal):
    server = scripted_server({"broke": failing_for(1000, refusal)}, record=True)
    impatient(server.url, "broke", "careful")
    result = cli(f"{RUN} checksum --trials 5 --concurrency 1")
    assert (result.code, counts(result, "model")) == (3, {("compat/broke",): (0, 0, 5), ("compat/careful",): (5, 0, 0)})
    assert sum(r.model == "broke" and "checksum.sh" in r.text("user") for r in server.requests) == 1
    assert [finding["subject"] for finding in result.json["findings"] if finding["status"] == "error"] == [
        "compat/broke"
    ]


def test_a_missing_key_measures_nothing_and_says_so(cli):
    result = cli("run checksum --direct --model anthropic/claude-haiku-4-5")
    assert result.code == 3
    assert "ANTHROPIC_API_KEY" in result.text


def test_threshold(cli):
    assert cli(f"{RUN} checksum --trials 2 --threshold 0.9").code == 0
    assert cli(f"{RUN} checksum --trials 2 --threshold 0.9 --header none").code == 1


def test_a_cap_on_trials_keeps_what_was_learned(cli):
    result = cli(f"{RUN} checksum --max-trials 3")
    assert (result.code, counts(result)) == (0, {(): (3, 0, 0)})
    assert "17 did not run" in result.json["headline"]
    assert cli(f"{RUN} checksum --max-trials 1 --header all").code == 4


def test_a_cap_on_dollars_is_kept(cli, scripted_server):
    server = scripted_server({"dear": lambda _: Answer("no", input_tokens=1_000_000)})
    price = "price: {input: 1, output: 0}"
    Path("skilltrial.yaml").write_text(f"models: {{compat/dear: {{base_url: '{server.url}', {price}}}}}")
    result = cli(f"{RUN} checksum --max-cost 4.5")
    assert sum(record.usage.cost for record in records()) == 4
    assert "$4.5" in result.json["headline"]


def test_a_cap_on_dollars_needs_a_price(cli, scripted_server):
    server = scripted_server(record=True)
    result = cli(f"{RUN} checksum --max-cost 5 --model compat/careful --base-url {server.url}")
    assert (result.code, server.requests) == (2, [])
    assert "price" in result.err


def test_a_dry_run_calls_and_stores_nothing(cli):
    result = cli("run checksum --dry-run --json --header all --model anthropic/claude-haiku-4-5")
    assert (result.code, result.json["trials"]) == (0, 120)
    assert 0.1 < result.json["cost"] < 5
    assert not Path("runs").exists()


def test_a_passed_variable_stays_out_of_the_store(cli, apple, monkeypatch, page_data):
    monkeypatch.setenv("SERVICE_TOKEN", "token-0123456789")
    Path("skilltrial.yaml").write_text("skills: {apple: {variables: [SERVICE_TOKEN]}}")
    (apple / "scripts/checksum.sh").write_text("#!/bin/sh\necho $SERVICE_TOKEN")
    result = cli("run skills --direct --trials 1")
    (record,) = records()
    assert record.trace.answer == "[SERVICE_TOKEN]"
    page = str(page_data(next(Path("runs").glob("*.html")).read_text()))
    assert "token-0123456789" not in record.model_dump_json() + result.text + page


def test_one_broken_skill_does_not_hold_up_the_others(cli, apple):
    (apple.parent / "pear/evals").mkdir(parents=True)
    (apple.parent / "pear/SKILL.md").write_text("---\nname: pear\ndescription: Ripens.\n---\nWait.")
    (apple.parent / "pear/evals/trials.yaml").write_text("cases: [{nmae: x}]")
    result = cli(f"{RUN} --trials 1")
    assert (result.code, counts(result, "skill")) == (3, {("apple",): (1, 0, 0)})
    assert "trials.yaml" in result.json["notes"][0]["text"]


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("nowhere", "checksum"),
        (".", "holds no SKILL.md"),
        ("checksum --header fancy", "base-directory"),
        ("checksum --model gpt-5", "provider/"),
        ("checksum --trials 0", "--trials 0"),
        ("checksum --trials many", "--trials"),
        ("checksum --case chekcsum", "apple/checksum"),
        ("checksum --base-url http://127.0.0.1:1", "compat/"),
        ("checksum --config absent.yaml", "absent.yaml"),
        ("--resume nothing", "holds no runs"),
        ("--resume nothing --trials 3", "every option but --store"),
    ],
)
def test_bad_usage_exits_2_with_the_fix(cli, arguments, hint):
    result = cli(f"run --direct {arguments}")
    assert result.code == 2
    assert hint in result.text
    assert not Path("runs").exists()
