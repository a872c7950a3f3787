"""What a gate pays for, by the requests that reach a scripted server."""

import json
import random
import shutil
from pathlib import Path

import pytest
from skilltrial.agent.scripted.exchange import Call, Raw
from skilltrial.agent.scripted.models import MODELS
from skilltrial.harness.store import Store

SKILL, SCRIPT, SUITE = (Path("skills/apple", name) for name in ("SKILL.md", "scripts/checksum.sh", "evals/trials.yaml"))


class Provider:
    """A model that is right at a set rate, and a judge. It counts the requests of trials, which preflights are not."""

    def __init__(self):
        self.rate, self.version, self.toss = 1, "v1", random.Random(1).random
        self.first_turns = self.later_turns = self.judged = 0

    def agent(self, request):
        move = MODELS["careful"](request)
        if "Bash" in request.tools:
            self.later_turns += bool(request.results)
            self.first_turns += not request.results
        message = {"role": "assistant", "content": move if self.toss() < self.rate else "deadbeef"}
        if isinstance(move, Call):
            function = {"name": move.name, "arguments": json.dumps(move.arguments)}
            message |= {"content": None, "tool_calls": [{"id": str(self.toss()), "function": function}]}
        usage = {"prompt_tokens": len(json.dumps(request.body)) // 4, "completion_tokens": 10}
        choices = [{"message": message, "finish_reason": "stop"}]
        return Raw(200, {"model": self.version, "choices": choices, "usage": usage})

    def judge(self, request):
        self.judged += "<rubric>" in request.text("user")
        return json.dumps({"evidence": "It is one word.", "holds": True})


@pytest.fixture
def provider(apple, commit, scripted_server):
    provider = Provider()
    server = {"base_url": scripted_server({"agent": provider.agent, "judge": provider.judge}).url}
    priced = server | {"price": {"input": 1, "output": 1}}
    settings = {"models": {"compat/agent": priced}, "judge": priced | {"model": "compat/judge"}, "direct": True}
    Path("skilltrial.yaml").write_text(json.dumps(settings))
    commit()
    return provider


@pytest.fixture
def paid(cli, provider):
    """Runs a command, and gives its JSON with the requests that it sent."""

    def call(line):
        provider.first_turns = provider.later_turns = provider.judged = 0
        result = cli(f"{line} --json")
        text = " ".join([result.json["headline"], *(found["text"] for found in result.json["findings"])])
        return result.json | {"text": text, "requests": (provider.first_turns, provider.later_turns)}

    return call


def refactor():
    SCRIPT.write_text(f"{SCRIPT.read_text()}# Tidied.\n")


def reword():
    SKILL.write_text(f"{SKILL.read_text()}\nBe brief.\n")


def test_a_rewording_of_a_flawless_skill_costs_22_trials(paid):
    reword()
    gate = paid("gate --base main")
    assert (gate["verdict"], gate["requests"]) == ("pass", (22, 22))


def test_a_refactoring_pays_for_one_side_and_the_next_gate_for_nothing(paid, provider, cli):
    provider.rate = 0.6
    refactor()
    first = paid("gate --base main")
    assert (first["verdict"], first["requests"]) == ("pass", (19, 19))
    assert "19 of 38 trials called the model" in first["text"]
    refactor()
    second = paid("gate --base main")
    assert (second["verdict"], second["requests"], second["cost"]) == ("pass", (0, 0), 0)
    assert f"were stored, by run {first['run']}" in second["text"]
    assert first["cost"] > 0
    assert cli("regrade --json").json["verdict"] == "pass"


def test_stored_replies_cannot_hide_a_broken_script_and_live_trials_confirm_it(paid, edit):
    paid("run --trials 8")
    edit(SCRIPT, "sha256sum data", "md5sum data")
    gate = paid("gate --base main")
    assert gate["verdict"] == "regression"
    assert gate["requests"][0] >= 3
    assert gate["trials"] <= 16


@pytest.mark.parametrize("change", ["model", "age", "option", "suite", "committed store", "none"])
def test_stored_trials_are_used_only_while_all_else_is_the_same(paid, provider, edit, commit, git, change):
    paid("run --trials 2")
    if change == "model":
        provider.version = "v2"
    elif change == "age":
        with Store(Path("runs")) as store, store.writing() as database:
            database.execute("UPDATE runs SET started = '2001-01-01T00:00:00+00:00'")
    elif change == "suite":
        edit(SUITE, "cases:", "# Cases.\ncases:")
        commit()
    elif change == "committed store":
        git("add", "--force", "runs")
    refactor()
    gate = paid("gate --base main --max-pairs 2" + " --reuse-days 0" * (change == "option"))
    assert gate["requests"] == ((0, 0) if change == "none" else (2, 2))


def test_a_stored_count_is_used_only_when_asked_for_and_the_verdict_says_so(paid, provider):
    paid("run --trials 12")
    reword()
    counted = paid("gate --base main --drop 0.3 --reuse-counts")
    assert (counted["verdict"], "if the model has improved" in counted["headline"]) == ("pass", True)
    assert {cell["side"] for cell in counted["cells"] if cell["passed"]} == {"new"}
    provider.version = "v2"
    assert "stood for" not in paid("gate --base main --drop 0.5 --reuse-counts")["text"]


def test_a_model_that_got_worse_since_is_not_blamed_on_the_change(paid, provider):
    paid("run --trials 10")
    reword()
    provider.rate = 0
    assert paid("gate --base main --reuse-counts --max-pairs 15")["verdict"] == "inconclusive"


def test_a_listing_of_files_is_the_same_in_every_trial(cli, apple, configure, shell_model):
    configure({"lister": shell_model("ls -la --full-time . .claude/skills/apple/scripts")})
    cli("run --direct --trials 2 --model compat/lister")
    first, second = (cli(f"show {trial} --json").json["trace"]["steps"][-2]["output"] for trial in (1, 2))
    assert (first, "checksum.sh" in first) == (second, True)


def test_stored_replies_cannot_meet_a_floor(paid, provider):
    paid("run --trials 6")
    refactor()
    provider.rate = 0
    assert paid("gate --base main --floor 0.8 --drop 0.5")["verdict"] == "regression"


def test_a_pair_asks_the_judge_once_and_two_fixtures_never_share(paid, provider, commit):
    SUITE.write_text("cases: [{name: same, prompt: /apple, expect: [{rubric: It is short.}]}]")
    Path("skills/apple/data.txt").write_text("The same in every trial.")
    commit()
    reword()
    gate = paid("gate --base main --max-pairs 3")
    assert (gate["requests"], provider.judged) == ((6, 6), 3)


def test_show_names_the_trial_that_gave_the_replies_and_replay_has_its_fixture(paid, cli):
    paid("run --trials 1 --seed 7")
    refactor()
    paid("gate --base main --max-pairs 1 --seed 8")
    assert "came from" not in cli("show 1").text
    for trial in (2, 3):
        assert f"2 of its 2 replies came from trial {trial - 1}," in cli(f"show {trial}").text
        assert cli(f"replay {trial}").code == 0
    assert cli("regrade --json").json["headline"].startswith("No outcome changed")


def test_a_resumed_pair_keeps_its_fixture(paid):
    paid("run --trials 3 --seed 7 --concurrency 1")
    refactor()
    gate = paid("gate --base main --max-pairs 3 --max-trials 4 --concurrency 1 --seed 8")
    with Store(Path("runs")) as store, store.writing() as database:
        database.execute("UPDATE trials SET outcome = 'error', cause = 'server-error' WHERE id = 4")
        database.execute("UPDATE trials SET reusable = 0 WHERE id = 1")
    paid(f"run --resume {gate['run']}")
    with Store(Path("runs")) as store:
        rows = store.connection.execute("SELECT id FROM trials WHERE run = ? AND latest", (gate["run"],)).fetchall()
        trials = [store.record(trial_id).trial for (trial_id,) in rows]
    pairs = {(trial.number, trial.seed, trial.fixture) for trial in trials}
    assert (len(trials), sorted(pairs)) == (6, [(1, 7, 1), (2, 7, 2), (3, 7, 3)])
    assert sorted(trial.reuses for trial in trials if trial.reuses) == [2, 3]


@pytest.mark.parametrize("errored", ["", "new"])
def test_no_stored_trial_serves_two_fixtures_after_a_resume(paid, errored):
    paid("run --trials 2")
    refactor()
    gate = paid("gate --base main --max-pairs 2 --max-trials 2 --concurrency 1")
    with Store(Path("runs")) as store, store.writing() as database:
        if errored:  # its old side still has the stored trial's replies
            database.execute("UPDATE trials SET outcome = 'error', cause = 'server-error' WHERE reuses")
    paid(f"run --resume {gate['run']}")
    with Store(Path("runs")) as store:
        rows = store.connection.execute("SELECT id FROM trials WHERE run = ? AND latest", (gate["run"],)).fetchall()
        trials = [store.record(trial_id).trial for (trial_id,) in rows]
    assert {(trial.number, trial.fixture) for trial in trials} == {(1, 1), (2, 2)}


def test_a_self_check_shares_nothing(paid):
    paid("run --trials 2")
    assert paid("gate --self-check --max-pairs 2")["requests"] == (4, 4)


def test_a_reply_that_holds_a_secret_is_not_kept(paid, commit, monkeypatch):
    monkeypatch.setenv("LEDGER_TOKEN", "a-secret-of-some-length")
    settings = json.loads(Path("skilltrial.yaml").read_text()) | {"skills": {"apple": {"variables": ["LEDGER_TOKEN"]}}}
    Path("skilltrial.yaml").write_text(json.dumps(settings))
    SCRIPT.write_text('echo "$LEDGER_TOKEN"')
    run = paid("run --trials 1")
    with Store(Path("runs")) as store:
        assert (run["requests"], store.record(1).replies) == ((1, 1), [])


def test_the_siblings_of_a_description_are_one_question_and_one_that_loses_is_caught(cli, apple, commit, edit):
    shutil.rmtree(apple)
    names = ["quince", "medlar", "damson", "sorrel", "lovage"]
    for name in names:
        folder = Path("skills", name)
        (folder / "evals").mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Weighs {name} crates.\n---\nSay {name}.\n")
        case = {"name": "asked", "prompt": f"Weighs {name} crates?", "trigger": True}
        (folder / "evals/trials.yaml").write_text(
            json.dumps({"cases": [case | {"siblings": sorted({*names} - {name})}]})
        )
    commit()
    edit("skills/damson/SKILL.md", "crates.", "crates quickly.")
    gate = cli("gate --base main --direct --json --model scripted/careful").json
    assert (gate["verdict"], gate["trials"] <= 48) == ("pass", True), gate["findings"]
    edit("skills/damson/SKILL.md", "crates quickly.", "or medlar crates.")
    gate = cli("gate --base main --direct --json --model scripted/careful").json
    assert (gate["verdict"], "medlar" in gate["headline"] + gate["findings"][0]["text"]) == ("regression", True)
