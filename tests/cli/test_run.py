import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from skilltrial.agent.scripted.exchange import Answer, Broken, Raw
from skilltrial.agent.scripted.models import MODELS
from skilltrial.harness import runner as runner

RUN = "run --direct --seed 1"
KEY = "sk-0123456789abcdefghijklmnopqrstuvwxyz"


def test_a_long_report_opens_and_ends_with_its_answer(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    models = "--model scripted/careful --model scripted/literal --model scripted/chatty"
    lines = cli(f"{RUN} checksum --trials 1 --header all {models}").out.splitlines()
    assert lines[0] == lines[-1]
    assert lines[0].startswith("We cannot tell which model is best across headers")


def test_commands_name_the_program_as_it_was_called_if_it_is_not_on_path(cli, monkeypatch):
    cli(f"{RUN} checksum --trials 1 --header none")
    monkeypatch.setattr(sys, "argv", [".venv/bin/skilltrial"])
    monkeypatch.setenv("PATH", "")
    assert f"  {os.getcwd()}/.venv/bin/skilltrial show 1 --run " in cli("report").out


def test_the_scripted_server_is_labelled_through_any_provider(cli, scripted_server):
    report = cli(f"{RUN} checksum --json --trials 1 --model compat/careful --base-url {scripted_server().url}").json
    assert (report["scripted"], report["cells"][0]["scripted"]) == (["compat/careful"], True)
    assert "The model is scripted" in cli("show 1").text


def test_an_unusable_model_gets_one_message(cli):
    result = cli(f"{RUN} checksum --header all --model anthropic/claude-haiku-4-5")
    assert (result.code, result.text.count("ANTHROPIC_API_KEY")) == (3, 1)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_free_model_does_not_hide_a_dear_one_from_the_cap(cli, scripted_server, seed):
    free = scripted_server({"free": lambda _: "no"})
    dear = scripted_server({"dear": lambda _: Answer("no", input_tokens=1_000_000)}, delay=0.1)
    Path("skilltrial.yaml").write_text(
        f"models:\n  compat/free: {{base_url: '{free.url}', price: {{input: 0, output: 0}}}}\n"
        f"  compat/dear: {{base_url: '{dear.url}', price: {{input: 1, output: 0}}}}\n"
    )
    report = cli(f"run checksum --direct --json --seed {seed} --max-cost 2.5").json
    assert report["cost"] == 2
    assert [cell["failed"] for cell in report["cells"]] in ([2, 2], [3, 2])
    assert "$2.5" in report["headline"]


@pytest.mark.parametrize("variable", ["COMPAT_API_KEY", "GATEWAY_TOKEN"])
def test_a_key_that_a_server_repeats_is_not_kept_even_where_the_text_is_cut(
    cli, scripted_server, monkeypatch, variable
):
    monkeypatch.setenv("GATEWAY_TOKEN", "unused-token")
    monkeypatch.setenv(variable, f"{KEY}\n")
    server = scripted_server({"echo": lambda _: f"{'.' * 95}{KEY}{'.' * 300}{KEY}{'.' * 95}"})
    settings = f"base_url: '{server.url}', headers: {{x-token: '${{GATEWAY_TOKEN}}'}}"
    Path("skilltrial.yaml").write_text(f"models: {{compat/echo: {{{settings}}}}}")
    shown = cli(f"{RUN} checksum --trials 1").text + cli("show 1 --json").text
    assert f"[{variable}]" in shown
    assert KEY[:16] not in shown
    assert KEY[-16:] not in shown


def test_a_key_in_the_wrong_place_is_refused_and_not_repeated(cli):
    in_url = cli(f"{RUN} checksum --model compat/x --base-url http://me:{KEY}@127.0.0.1:1")
    Path("skilltrial.yaml").write_text(f"models: {{compat/x: {{api_key: {KEY}}}}}")
    for result in in_url, cli(f"{RUN} checksum"):
        assert (result.code, KEY in result.text) == (2, False)
        assert "key_variable" in result.text


def test_a_dangling_link_to_a_skill_is_reported_and_hides_no_other(cli, apple):
    for name in "pear", "README.md":
        (apple.parent / name).symlink_to("../moved")
    result = cli(f"{RUN} --json --trials 1")
    assert (result.code, result.json["cells"][0]["passed"]) == (3, 1)
    assert [(note["subject"], "links to ../moved" in note["text"]) for note in result.json["notes"]] == [("pear", True)]
    linted = cli("lint --json")
    assert (linted.code, [skill["loaded"] for skill in linted.json["skills"]]) == (1, [True, False])


def test_the_agent_says_why_a_slash_command_loads_nothing(cli, project_folder, monkeypatch):
    monkeypatch.setenv("HOME", str(project_folder))
    Path(".claude/skills").mkdir(parents=True)
    Path(".claude/skills/pear").symlink_to("moved")
    dangling = cli("agent --model scripted/careful -p /pear")
    assert (dangling.code, "links to moved" in dangling.err) == (2, True)
    assert "/plum is not an installed skill" in cli("agent --model scripted/careful -p /plum").err


@pytest.mark.parametrize("typo", ["/appel", "/Apple"])
def test_a_misspelt_command_is_not_blamed_on_the_skill(cli, apple, typo):
    suite = apple / "evals/trials.yaml"
    suite.write_text(suite.read_text().replace("/apple", typo))
    result = cli(f"{RUN} skills")
    assert (result.code, "Write /apple" in result.err) == (2, True)


def test_a_server_that_never_answers_is_named_while_the_run_waits(cli, scripted_server, monkeypatch):
    monkeypatch.setattr(runner, "QUIET_SECONDS", 0.01)
    url = scripted_server({"mute": lambda _: Broken("stall")}).url
    Path("skilltrial.yaml").write_text(
        f"models: {{compat/mute: {{base_url: '{url}', request_timeout: 0.1, retry_deadline: 0}}}}"
    )
    result = cli(f"{RUN} checksum --trials 1")
    assert (result.code, "Still waiting for compat/mute" in result.err) == (3, True)


def test_small_amounts_are_not_rounded_away(cli):
    assert "1 trial. Roughly $0.000" in cli("run checksum --dry-run --trials 1 --model openai/gpt-5-nano").out
    assert "threshold of 99.5%" in cli(f"{RUN} checksum --trials 1 --header none --threshold 0.995").out


def test_an_error_names_the_skill_that_it_hit(cli, apple, scripted_server):
    shutil.copytree(apple, apple.with_name("pear"))
    careful = MODELS["careful"]
    url = scripted_server({"picky": lambda asked: Raw(400) if "pear" in asked.text("user") else careful(asked)}).url
    result = cli(f"{RUN} skills --trials 1 --model compat/picky --base-url {url}")
    assert (result.code, "1 trial in pear could not be measured" in result.text) == (3, True)


def test_a_marketplace_that_cannot_be_read_is_named(cli, apple):
    Path(".claude-plugin").mkdir()
    Path(".claude-plugin/marketplace.json").write_text("{")
    assert ".claude-plugin/marketplace.json: " in cli("run skills --dry-run").out


def test_a_scripted_judge_is_labelled_under_any_name(cli, apple, scripted_server):
    (apple / "evals/trials.yaml").write_text("cases: [{name: kind, prompt: hi, expect: [rubric: It is kind.]}]")
    result = cli(f"{RUN} --json --trials 1 --judge compat/judge --base-url {scripted_server().url}")
    assert result.json["scripted"] == ["scripted/careful", "compat/judge"]
    assert "the judge is scripted" in cli("show 1").text


@pytest.mark.parametrize("provider", ["openrouter", "compat"])
def test_no_trial_starts_before_its_models_preflight_has_passed(cli, scripted_server, monkeypatch, provider):
    def model(request):
        return MODELS["careful"](request) if "checksum.sh" in request.text("user") else Raw(401)

    monkeypatch.setenv("OPENROUTER_API_KEY", "key-0123456789")
    server = scripted_server({"m": model}, record=True, delay=0.2)
    Path("skilltrial.yaml").write_text(f"models: {{{provider}/m: {{base_url: '{server.url}'}}}}")
    result = cli(f"{RUN} checksum --trials 2 --json")
    assert (result.code, result.json["cells"][0]["errors"]) == (3, 2)
    assert not any("checksum.sh" in request.text("user") for request in server.requests)


def test_direct_in_the_settings_saves_the_option_and_verbose_logs_each_trial(cli):
    Path("skilltrial.yaml").write_text("direct: true")
    quiet, verbose = cli("run checksum --trials 2"), cli("run checksum --trials 2 --verbose")
    assert (quiet.code, "Prefect" in quiet.err, "Trial" in quiet.err) == (0, False, False)
    assert ("Trial 4, checksum: pass" in verbose.err, "2 of 2 trials: 2 passed" in verbose.err) == (True, True)


@pytest.mark.parametrize("line", ["sandbox: false", "gate: {accept_suite: true}", "store: elsewhere"])
def test_what_is_only_an_option_is_refused_in_the_settings(cli, line):
    Path("skilltrial.yaml").write_text(line)
    result = cli(f"{RUN} checksum")
    assert (result.code, "is only an option" in result.err) == (2, True)


def test_a_header_of_ones_own_is_an_axis_like_any_other(cli, apple):
    (apple / "SKILL.md").write_text((apple / "SKILL.md").read_text() + "\nKeep {{name}} as it is.")
    templates = {
        "mine": "This skill's folder is {{ folder }}\n{{name}} {{absolute_folder}}\n{{body}}",
        "bare": "{{body}}",
    }
    Path("skilltrial.yaml").write_text(json.dumps({"header_templates": templates}))
    cells = cli(f"{RUN} skills --json --trials 1 --header all").json["cells"]
    assert [(cell["header"], cell["rate"]) for cell in cells[-2:]] == [("mine", 1), ("bare", 0)]
    cli(f"{RUN} skills --trials 1 --header mine --store other")
    steps = cli("show 1 --json --store other").json["trace"]["steps"]
    prompt = next(step["text"] for step in steps if step.get("role") == "user")
    assert re.match(r"This skill's folder is .claude/skills/apple\napple /\S+/apple\n.*Keep {{name}}", prompt, re.S)


@pytest.mark.parametrize(
    ("templates", "said"),
    [("{mine: Hello}", "lacks {{body}}"), ("{mine: '{{bdy}}'}", "{{bdy}}"), ("{xml: '{{body}}'}", "built-in")],
)
def test_a_header_that_cannot_work_is_refused(cli, templates, said):
    Path("skilltrial.yaml").write_text(f"header_templates: {templates}")
    result = cli(f"{RUN} checksum")
    assert (result.code, "skilltrial.yaml:1" in result.err, said in result.err) == (2, True, True)
