from pathlib import Path

import pytest


def rates(cli, folder):
    return {cell["case"]: cell["rate"] for cell in cli("run --direct --json --trials 1", folder).json["cells"]}


@pytest.mark.parametrize(("folder", "skill"), [("skills/my-skill", "skills/my-skill"), (".", "apple")])
def test_an_empty_folder_gets_the_example(cli, folder, skill):
    assert cli("init", folder).code == 0
    assert rates(cli, skill) == {"checksum": 1}
    assert cli("lint --json", skill).json["skills"][0]["findings"] == []


def test_the_suite_runs_as_written_and_catches_a_broken_script(cli):
    Path("tally/scripts").mkdir(parents=True)
    Path("tally/SKILL.md").write_text(
        '---\nname: tally\ndescription: Use when the user wants to tally CSV rows #1, "fast".\n'
        'argument-hint: <input-file> [label]\n---\nRun `sh scripts/tally.sh "$0" "$1"`.\n'
    )
    Path("tally/scripts/tally.sh").write_text('test -n "$2" && grep -c , "$1"\n')
    assert cli("init tally").code == 0
    assert rates(cli, "tally") == {"runs-its-script": 1, "fires-when-asked": 1, "stays-out-otherwise": 1}
    Path("tally/scripts/tally.sh").write_text("exit 3\n")
    assert rates(cli, "tally")["runs-its-script"] == 0


def test_the_commented_case_is_valid(cli):
    Path("notes").mkdir()
    Path("notes/SKILL.md").write_text("---\nname: notes\ndescription: Notes.\ndisable-model-invocation: true\n---\nHi.")
    cli("init notes")
    suite = Path("notes/evals/trials.yaml")
    above, start, below = suite.read_text().partition("  # - name: total")
    suite.write_text(above + (start + below).replace("\n  # ", "\n  ").replace("  # -", "  -", 1))
    cells = cli("run notes --direct --json --trials 1 --judge scripted/judge").json["cells"]
    assert {cell["case"]: cell["errors"] for cell in cells} == {"finishes": 0, "total": 0}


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
    assert cli("lint --json kit").json["skills"][0]["findings"] == []
    Path("kit/evals/trials.yaml").write_text("cases: [{name: a, prompt: /ho, expect: [max_turns: 1]}]")
    assert "unknown-skill" in cli("lint kit").out
