"""A case that runs a script itself needs no load of the skill, in the gate or in a diagnosis."""

import json
from pathlib import Path

import pytest

SCRIPT, SUITE = "fee/scripts/fee.sh", "fee/evals/trials.yaml"
RUN = 'sh "$CTX_SKILLS_DIR/fee/scripts/fee.sh"'
READY = 'Reply with only "ready".'
BY_CHECK = {"prompt": READY, "expect": [{"equals": "{{n}}", "command": f"{RUN} {{{{n}}}}"}]}
BY_PROMPT = {"prompt": f"Run `{RUN} {{{{n}}}} > out.txt`", "expect": [{"equals": "{{n}}", "file": "out.txt"}]}
GATE = "gate --base main --direct --json --drop 0.8 --model scripted/careful"


@pytest.fixture
def fee(project_folder, commit):
    def write(script, *cases):
        numbers = {"vars": {"n": {"generate": "integer", "min": 10, "max": 99}}}
        texts = {
            "fee/SKILL.md": "---\nname: fee\ndescription: Computes postage.\n---\nUse scripts/fee.sh.\n",
            SCRIPT: script,
            "fee/scripts/spare.sh": "echo 1\n",
            SUITE: json.dumps({"cases": [{"name": f"c{n}", **numbers, **case} for n, case in enumerate(cases)]}),
        }
        for path, text in texts.items():
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_text(text)
        commit()

    return write


@pytest.mark.parametrize("case", [BY_CHECK, BY_PROMPT])
def test_a_fault_is_the_scripts_and_mending_it_is_a_gain(cli, fee, case):
    fee("echo 1\n", case)
    run = cli("run fee --direct --json --trials 1")
    assert ("wrong-value" in run.text, "skill-not-loaded" in run.text, run.json["fixes"]) == (True, False, [])
    Path(SCRIPT).write_text("echo $1\n")
    assert cli(GATE, "--confirm-gain").code == 0


@pytest.mark.parametrize("options", ["", "--no-sandbox"])
def test_a_harmless_edit_passes_and_only_what_ran_is_tested(cli, fee, edit, options):
    fee("echo $1\n", BY_CHECK)
    edit(SCRIPT, "\n", "  # as given\n")
    result = cli(f"{GATE} {options}")
    assert (result.code, result.json["headline"].partition(":")[0]) == (0, "No regression")
    edit("fee/scripts/spare.sh", "1", "2")
    edit("fee/SKILL.md", "Use", "Run")
    assert "Not tested: fee (SKILL.md); fee (scripts/spare.sh)" in cli(f"{GATE} {options}").json["headline"]


def test_it_does_not_hide_that_other_cases_never_load_new_instructions(cli, fee, edit):
    fee("echo $1\n", BY_CHECK, {"prompt": "Hello", "expect": [{"regex": ".*"}]})
    edit(SCRIPT, "\n", "  # as given\n")
    assert cli(GATE).code == 0
    edit("fee/SKILL.md", "Use", "Run")
    result = cli(GATE, "--confirm-gain")
    assert (result.code, "never loaded" in result.text, "--accept-suite" in result.text) == (4, True, False)


def test_a_script_that_checks_the_agents_file_leaves_the_blame_with_the_load(cli, fee):
    fee('cat "$1"\n', {"prompt": "Write a report", "expect": [{"contains": "a", "command": f"{RUN} report.txt"}]})
    assert "skill-not-loaded" in cli("run fee --direct --json --trials 1").text
