import re
from pathlib import Path

import pytest
from skilltrial.agent.scripted.exchange import Call
from skilltrial.agent.scripted.models import careful
from skilltrial.agent.skills.skill import load_skill

RUN = "run skills/apple --direct --json --trials 1"


def apply(fix):
    for edit in sorted(fix["edits"], key=lambda edit: -edit["line"]):
        path = Path(fix["folder"], edit["file"])
        lines = path.read_text().split("\n")
        assert lines[edit["line"] - 1] == edit["old"]
        lines[edit["line"] - 1] = edit["new"]
        path.write_text("\n".join(lines))


@pytest.fixture
def mended(cli):
    """Runs the skill, applies its one fix, and sees every trial pass. Gives the fix."""

    def mend(options, cause):
        before = cli(f"{RUN} {options}").json
        [fix] = before["fixes"]
        assert fix["cause"] == cause
        assert fix["trials"] == sum(cell["failed"] for cell in before["cells"])
        apply(fix)
        after = cli(f"{RUN} {options}").json
        assert (after["verdict"], after["fixes"]) == ("pass", [])
        return fix

    return mend


def write_body(apple, body):
    (apple / "SKILL.md").write_text(f"---\nname: apple\ndescription: Reports the checksum.\n---\n{body}\n")


@pytest.mark.parametrize(
    ("body", "mended_body"),
    [
        ("Run `./scripts/checksum.sh`. checksum.sh is quick.", 'Run `"@"`. checksum.sh is quick.'),
        ('```sh\nbash "~/.claude/skills/apple/scripts/checksum.sh"\n```', '```sh\nbash "@"\n```'),
        ("Run `bash checksum.sh`, from https://x.test/scripts/checksum.sh", 'Run `bash "@"`, from https://x.test/'),
    ],
)
def test_the_whole_path_works_even_in_a_folder_with_a_space(apple, mended, body, mended_body):
    write_body(apple, body)
    mended("--model scripted/literal --location awkward", "wrong-path")
    assert mended_body.replace("@", "${CLAUDE_SKILL_DIR}/scripts/checksum.sh") in (apple / "SKILL.md").read_text()


def test_a_misspelt_script_gets_its_name(apple, mended):
    write_body(apple, "Run `scripts/check_sum.sh`.")
    mended("--model scripted/careful", "missing-script")


def test_a_script_that_is_never_named_gets_its_line(apple, mended, edit):
    write_body(apple, "Give the checksum.")
    edit(apple / "evals/trials.yaml", "    expect:\n", "    expect:\n      - script_ran: scripts/checksum.sh\n")
    mended("--model scripted/literal", "no-tool-call")


def test_a_padded_answer_gets_a_line_on_format(apple, mended, served):
    def talkative(request):
        move = careful(request)
        return move if isinstance(move, Call) or "with only" in request.text("user") else f"It is {move}, I think."

    write_body(apple, "Run `scripts/checksum.sh`.")
    assert "I think" in mended(served(talkative), "wrong-format")["text"]


def test_a_file_that_nothing_named_gets_its_name(apple, mended, served):
    def saver(request):
        name = re.search(r"as `(.+?)`", request.text("user"))
        return "Saved." if request.results else Call("Bash", {"command": f"touch {name[1] if name else 'mine.txt'}"})

    (apple / "evals/trials.yaml").write_text("cases: [{name: a, prompt: /apple, expect: [file_exists: sum.txt]}]")
    assert "mine.txt" in mended(served(saver), "missing-file")["text"]


@pytest.mark.parametrize(
    "description", ["Reports the checksum", '"Reports: the checksum."', ">\n  Reports\n  the checksum.\nlicense: MIT"]
)
def test_a_prompt_that_a_sibling_took_goes_into_the_description(apple, mended, description):
    (apple / "SKILL.md").write_text(f"---\nname: apple\ndescription: {description}\n---\nHi.\n")
    Path("skills/pear").mkdir()
    Path("skills/pear/SKILL.md").write_text("---\nname: pear\ndescription: Finds a corrupt download.\n---\nHi.\n")
    prompt = 'Quick: is my "release" download corrupt?'
    (apple / "evals/trials.yaml").write_text(f"cases: [{{name: a, prompt: '{prompt}', trigger: true}}]")

    fix = mended("--model scripted/careful", "sibling-triggered")

    assert fix["prompts"] == [{"case": "a", "prompt": prompt, "trials": 1, "taken_by": ["pear"]}]
    assert "Finds a corrupt download" in fix["text"]
    assert not load_skill(apple).document.repaired


def test_a_false_trigger_names_its_prompt(cli, apple):
    prompt = "Who invented the checksum of a data file?"
    (apple / "evals/trials.yaml").write_text(f"cases: [{{name: a, prompt: '{prompt}', trigger: false}}]")
    text = cli("run skills/apple --direct --trials 2").text
    assert f"{prompt} (2 trials)" in text
    assert f"Do not use it for requests such as “{prompt}”." in text


@pytest.mark.parametrize(
    ("script", "mode", "words"),
    [
        ("#!/bin/sh\necho 1", 0o644, "chmod +x scripts/checksum.sh"),
        ("#!/bin/sh\necho 'usage: checksum.sh FILE' >&2; exit 2", 0o755, "(line 6), to fit “usage: checksum.sh FILE”"),
        ("#!/bin/sh\npython3 -c 'import no_such_package'", 0o755, "packages: [no_such_package]"),
    ],
)
def test_a_script_that_cannot_start(cli, apple, script, mode, words):
    (apple / "scripts/checksum.sh").write_text(script)
    (apple / "scripts/checksum.sh").chmod(mode)
    [fix] = cli(RUN).json["fixes"]
    assert words in fix["text"]


def test_no_advice_where_none_follows(cli, apple):
    """The skill already asks for the bare value, and names the tool. A wrong value could have any reason."""
    (apple / "scripts/checksum.sh").write_text("#!/bin/sh\necho wrong")
    report = cli(f"{RUN} --lift --model scripted/careful --model scripted/guesser").json
    assert {"wrong-value", "no-tool-call"} <= {cause for cell in report["cells"] for cause in cell["causes"]}
    assert report["fixes"] == []
    report = cli("run checksum --direct --json --trials 1 --model scripted/chatty").json
    assert (report["cells"][0]["causes"], report["fixes"]) == ({"wrong-format": 1}, [])
