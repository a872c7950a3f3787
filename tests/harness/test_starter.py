import json
import re
from pathlib import Path
from random import Random

import pytest
import yaml
from skilltrial.agent.scripted.exchange import Call
from skilltrial.harness.skills.suite_lint import lint_suite
from skilltrial.harness.starter.suite import start


def rates(cli, folder):
    return {cell["case"]: cell["rate"] for cell in cli("run --direct --json --trials 1", folder).json["cells"]}


@pytest.mark.parametrize(("folder", "skill"), [("skills/my-skill", "skills/my-skill"), (".", "apple")])
def test_an_empty_folder_gets_the_example(cli, folder, skill):
    assert cli("init", folder).code == 0
    assert rates(cli, skill) == {"checksum": 1}
    assert cli("lint --json", skill).json["skills"][0]["findings"] == []


def write_skill(name, description, body="Hi.", **scripts):
    Path(name, "scripts").mkdir(parents=True)
    Path(name, "SKILL.md").write_text(f"---\nname: {name}\ndescription: {description}\n---\n{body}\n")
    for stem, text in scripts.items():
        Path(name, "scripts", f"{stem}.{'sh' if text.startswith('#!') else 'py'}").write_text(text)


def written(cli, name):
    assert cli("init", name).code == 0
    return yaml.safe_load(Path(name, "evals/trials.yaml").read_text())["cases"]


def test_the_suite_runs_as_written_and_lint_says_what_it_lacks(cli):
    write_skill("mail", "Use when the user wants to send a newsletter about CSV exports.")
    hint = 'Use when the user wants to tally CSV rows, "fast".\nargument-hint: <input-file> [label]'
    write_skill("tally", hint, 'Run `sh scripts/tally.sh "$0" "$1"`.', tally='#!/bin/sh\ntest -n "$2" && wc -l "$1"')
    assert cli("init tally").code == 0
    assert rates(cli, "tally") == {"tally": 1, "stays-out-1": 1}
    assert [finding["rule"] for finding in cli("lint --json tally").json["skills"][0]["findings"]] == ["weak-case"]


PARSER = "import argparse, csv, json, sys\nparser = argparse.ArgumentParser()\n"
OPENS = "parser.add_argument('input', help='{}')\nfile = open(parser.parse_args().input)\n"


@pytest.mark.parametrize(
    ("body", "script", "arguments", "must_succeed"),
    [
        (
            "`python tool.py --old 1` or:\n```\npython3 scripts/tool.py \\\n  --rate=0.1 > out.txt\n```",
            "parser.add_argument('--rate', type=float, required=True)\nprint(parser.parse_args())",
            "--rate 0.1",
            True,
        ),
        (
            "Use tool.py.",
            OPENS.format("A CSV file") + "print([(row['who'], float(row['cost'])) for row in csv.DictReader(file)])",
            "input.csv",
            False,
        ),
        (
            "Run `scripts/tool.py <plan>`.",
            OPENS.format("JSON") + "SAMPLE = {'seats': 3}\nprint(json.load(file)['seats'])",
            "input.json",
            True,
        ),
        (
            "Run `scripts/tool.py orders.json`.",
            OPENS.format("") + "print(orders := json.load(file)['orders'])\nsys.exit(len(orders) > 9)",
            "sample.json",
            False,
        ),
    ],
)
def test_the_inputs_fit_the_script(cli, served, body, script, arguments, must_succeed):
    def obedient(request):
        command = re.search(r"Run `([^`]+)` and tell", request.text("user"))
        if request.results or not command:
            return "Done."
        return Call("Bash", {"command": f"python3 .claude/skills/kit/{command[1]}"})

    write_skill("kit", "Helps.", body, tool=PARSER + script)
    Path("kit/sample.json").write_text('{"orders": [1]}')
    [case] = written(cli, "kit")
    assert f"`scripts/tool.py {arguments}`" in case["prompt"]
    assert case["expect"][0].get("succeeded", False) == must_succeed
    assert cli(f"run kit --direct --json --trials 1 {served(obedient)}").json["verdict"] == "pass"
    assert "Exit code" not in cli("show 1").text


@pytest.mark.parametrize(
    ("script", "need"),
    [
        (PARSER + OPENS.format("A PDF file"), "a file at evals/inputs/input.pdf"),
        (PARSER + "parser.add_argument('colour')", "a value for colour"),
        ("import subprocess\nprint(open('ran', 'w'))", "stubs"),
        ("import openpyxl\nprint(1)", "the packages for openpyxl"),
    ],
)
def test_a_case_that_could_not_work_is_left_as_a_comment(cli, script, need):
    write_skill("kit", "Helps.", "Use tool.py.", tool=script)
    assert [case["name"] for case in written(cli, "kit")] == ["loads"]
    assert f"# To use this case, add: {need}" in Path("kit/evals/trials.yaml").read_text()
    assert not list(Path().rglob("ran"))


def test_near_misses_come_from_what_is_ruled_out_and_from_the_neighbours(cli):
    write_skill(
        "pricing",
        "Use when designing price tiers, or planning a price increase (e.g. yearly). Also when the user says "
        '"what should I charge" or "quote for". NOT for tax advice (use an accountant).',
    )
    write_skill("emails", "Use when the user wants to announce an increase to customers by email.")
    write_skill("twin", "Use when planning price tiers.")
    write_skill("garden", "Use when pruning old apple trees.")
    assert [(case["prompt"], case["trigger"]) for case in written(cli, "pricing")] == [
        ("I need help with tax advice.", False),
        ("Help me announce an increase to customers by email.", False),
    ]
    assert re.findall(r"#   prompt: (.*)\n  #   trigger: true", Path("pricing/evals/trials.yaml").read_text()) == [
        "I am designing price tiers. Can you help?",
        "I am planning a price increase. Can you help?",
        "What should I charge",
    ]


def test_a_script_that_the_body_does_not_name_gets_a_case_to_finish(cli):
    write_skill("kit", "Helps.", tool="print(7)", module="def f(): ...")
    cli("init kit")
    suite = Path("kit/evals/trials.yaml")
    assert "does not name scripts/tool.py. " in suite.read_text()
    case = re.search(r"  # - name: script-alone\n(  #   .*\n)+", suite.read_text())[0]
    suite.write_text("cases:\n" + case.replace("# ", "").replace("WHAT IT SHOULD PRINT", "7"))
    assert rates(cli, "kit") == {"script-alone": 1}


def test_any_description_and_command_give_a_suite_that_loads(project_folder):
    words = [
        *"\"'`#:,.{}<>é\x07/-",
        "{{x}}",
        "Use when ",
        "wants to ",
        "NOT for ",
        "says ",
        " doing it ",
        "a.csv",
        "--é",
    ]
    chance = Random(1)
    for number in range(60):
        description, rest = ("".join(chance.choices(words, k=size)) for size in (25, 3))
        script = f"{PARSER}parser.add_argument({'x' + rest!r}, choices=[1, 2])"
        write_skill(name := f"{number}/kit", json.dumps(description), f"Run `tool.py {rest}`.", tool=script)
        start(Path(name))
        assert [finding for finding in lint_suite(project_folder / name) if finding.severity == "error"] == []


def test_the_commented_case_is_valid(cli):
    Path("notes").mkdir()
    Path("notes/SKILL.md").write_text("---\nname: notes\ndescription: Notes.\ndisable-model-invocation: true\n---\nHi.")
    cli("init notes")
    suite = Path("notes/evals/trials.yaml")
    above, start, below = suite.read_text().partition("  # - name: total")
    suite.write_text(above + (start + below).replace("\n  # ", "\n  ").replace("  # -", "  -", 1))
    cells = cli("run notes --direct --json --trials 1 --judge scripted/judge").json["cells"]
    assert {cell["case"]: cell["errors"] for cell in cells} == {"loads": 0, "total": 0}


def test_nothing_is_overwritten(cli, apple):
    before = (apple / "evals/trials.yaml").read_bytes()
    refusal = cli("init", apple)
    assert refusal.code == 2 and "already exists" in refusal.text
    assert (apple / "evals/trials.yaml").read_bytes() == before
    assert cli("init", apple.parent).code == 2


def test_a_plugin_of_commands_gets_a_suite_that_lint_covers(cli):
    for path, text in {".claude-plugin/plugin.json": '{"name": "kit"}', "commands/hi.md": "Run `echo hi`."}.items():
        Path("kit", path).parent.mkdir(parents=True)
        Path("kit", path).write_text(text)
    assert cli("init kit").code == 0
    assert rates(cli, "kit") == {"hi": 1}
    assert [finding["rule"] for finding in cli("lint --json kit").json["skills"][0]["findings"]] == ["weak-case"]
    Path("kit/evals/trials.yaml").write_text("cases: [{name: a, prompt: /ho, expect: [max_turns: 1]}]")
    assert "unknown-skill" in cli("lint kit").out
