import json
import subprocess

import pytest
from skilltrial.agent.scripted.exchange import Call, Message, Request
from skilltrial.agent.scripted.models import CANNOT, careful, chatty, guesser, judge, literal
from skilltrial.agent.skills.headers import HEADERS
from skilltrial.agent.skills.skill import load_skill

TOOLS = {"Bash": ["command"], "Read": ["file_path"], "Skill": ["name", "args"]}
LOCATED = "Skill: a (located at my skills/a)\n\n"
CATALOG = "You have these skills:\n\n- apple: Reports the checksum of the data file.\n- pear: Counts words in a file."


def converse(model, prompt, *results, system="", tools=TOOLS):
    """The first argument of each call, and the answer."""
    messages, asked, results = [Message("system", system), Message("user", prompt)], [], iter(results)
    while isinstance(move := model(Request("m", messages, tools)), Call):
        asked.append(next(iter(move.arguments.values())))
        messages += [Message("assistant", "", (move,)), Message("tool", next(results))]
    return asked, move


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("model", [careful, literal])
def test_whether_the_script_is_found_follows_from_the_header(tmp_path, header, model):
    folder = tmp_path / "it's my & é" / "apple"
    (folder / "scripts").mkdir(parents=True)
    (folder / "scripts/go.sh").write_text("echo found")
    (folder / "SKILL.md").write_text("---\nname: apple\ndescription: Finds.\n---\nRun `sh scripts/go.sh` now.")
    skill = load_skill(folder)
    [command], _ = converse(model, HEADERS[header](skill, skill.body, tmp_path), "")
    ran = subprocess.run(f"CTX_SKILLS_DIR=$(echo $PWD/it*); {command}", shell=True, cwd=tmp_path, capture_output=True)
    assert (ran.stdout == b"found\n") == (header == "resolved" or (model is careful and header != "none"))


@pytest.mark.parametrize(
    ("body", "asked"),
    [
        ("Run `ls`, then run `pwd`. Never run `rm x`.", ["ls", "pwd"]),
        (
            "```bash\npython scripts/x.py in.csv\n```\n```json\nRun `no`\n```",
            ["python 'my skills/a/scripts/x.py' in.csv"],
        ),
        ('Run `cat "assets/x" /abs/scripts/y.sh`', ['cat "my skills/a/assets/x" /abs/scripts/y.sh']),
        ('Run `"my skills/a/scripts/x.sh"`', ['"my skills/a/scripts/x.sh"']),
        ("Read `references/x.txt`. Read the file notes.txt.", ["my skills/a/references/x.txt", "notes.txt"]),
        ("Run `a.sh`.\nSkill: b (located at b)\nRun `b.sh`.", ["'my skills/a/a.sh'", "b/b.sh"]),
    ],
)
def test_steps_are_taken_in_order(body, asked):
    assert converse(careful, LOCATED + body, *["     1\tlast"] * 2)[0] == asked


def test_a_reference_file_may_hold_further_steps():
    results = ("     1\tRun `scripts/x.sh`. Read `how.md`.", "x", "     1\t42\n")
    asked = ["my skills/a/how.md", "'my skills/a/scripts/x.sh'", "my skills/a/how.md"]
    assert converse(careful, LOCATED + "Read `how.md`.", *results) == (asked, "42")


def test_a_failure_ends_the_plan():
    assert converse(careful, "Run `a`. Run `b`.", "Exit code 1\nno") == (["a"], "That failed: Exit code 1\nno")


@pytest.mark.parametrize(
    ("prompt", "outcome"),
    [
        ("What is the checksum of my data?", (["apple", "ls"], "42")),
        ("Use the pear skill.", (["pear", "ls"], "42")),
        ("What is in this file?", ([], CANNOT)),
        ('Respond with exactly "pong".', ([], "pong")),
    ],
)
def test_a_skill_is_loaded_only_if_the_prompt_is_close_to_it(prompt, outcome):
    assert converse(careful, prompt, "Run `ls`.", "42\n", system=CATALOG) == outcome


def test_the_other_models_fail_in_their_own_ways():
    assert converse(chatty, "Run `ls`.", "42")[1].startswith("Sure! Here is the result: 42")
    assert converse(guesser, "Run `ls`.")[0] == []


@pytest.mark.parametrize(("response", "holds"), [("The total revenue was 9.", True), ("Hello.", False)])
def test_the_judge_goes_by_word_overlap_and_says_so(response, holds):
    _, verdict = converse(judge, f"<rubric>States the total revenue</rubric><response>{response}</response>")
    assert json.loads(verdict)["holds"] is holds
    assert "Scripted" in json.loads(verdict)["evidence"]
