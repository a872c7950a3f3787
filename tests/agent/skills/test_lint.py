import json

import pytest
from skilltrial.agent.skills.lint import lint_skill
from skilltrial.cli.authoring import lint
from skilltrial.errors import InputError

SCRIPT = "#!/bin/sh\necho ok\n"


def rules(folder):
    return [finding.rule for finding in lint_skill(folder).findings]


@pytest.mark.parametrize(
    ("frontmatter", "expected"),
    [
        ("name: apple\ndescription: Fine.\nversion: 2\nauthor: x\nmetadata: {a: 1}", []),
        ("", ["name", "description"]),
        ("name: pear\ndescription: Fine.", ["name"]),
        ("name: My--Apple\ndescription: Fine.", ["name"]),
        (f"name: apple\ndescription: {'x' * 1024}\ncompatibility: {'x' * 500}", []),
        (f"name: apple\ndescription: {'x' * 1025}\ncompatibility: {'x' * 501}", ["too-long", "too-long"]),
        ("name: apple\ndescription: Fixes #12", ["yaml"]),
        ("name: apple\ndescription: Fine.\nargument-hint: [file]", []),
        ("name: apple\ndescription: One.\ndescription: Two.", ["key"]),
        ("name: apple\ndescription: Fine.\ndisable_model_invocation: true", ["key"]),
        ("name: apple\ndescription: Fine.\nuser-invocable: maybe", ["flag"]),
        ("name: apple\ndescription: Fine.\nuser-invocable: no\ndisable-model-invocation: yes", ["flag"]),
    ],
    ids=range(12),
)
def test_fields(tmp_path, write_skill, frontmatter, expected):
    assert rules(write_skill(tmp_path, "apple", files={"SKILL.md": f"---\n{frontmatter}\n---\nBody"})) == expected


@pytest.mark.parametrize("name", ["навык-1", "技能", "कौशल"])
def test_a_name_may_be_in_any_script(tmp_path, write_skill, name):
    assert rules(write_skill(tmp_path, name)) == []


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("", "empty-body"),
        ("line\n" * 501, "long-body"),
        ("Read `references/gone.md`.", "missing-file"),
        ("See [the guide](GUIDE.md#top).", "missing-file"),
        ("```bash\npython scripts/gone.py\n```", "missing-file"),
        ('```bash\n"$CTX_SKILLS_DIR/apple/bin/gone.sh"\n```', "missing-file"),
        ("Run `scripts/plain.sh` first.", "not-executable"),
        ("```sh\ncd x && ${CLAUDE_SKILL_DIR}/scripts/plain.sh\n```", "not-executable"),
        ("Run `bash scripts/windows.sh`.", "crlf"),
        ("Run `.claude/skills/apple/scripts/ok.sh`.", "hard-coded-path"),
        ("cd ~/.agents/skills/apple", "hard-coded-path"),
        ("Run /Users/kim/work/apple/scripts/ok.sh", "hard-coded-path"),
        ("Run `scripts/fixed.sh`.", "hard-coded-path"),
        ("Run {baseDir}/scripts/ok.sh", "placeholder"),
        ("Run $CLAUDE_PLUGIN_ROOT/bin/tool", "placeholder"),
        ("Run ${CLAUDE_PLUGIN_ROOT:-.}/bin/tool", "placeholder"),
        ("Run `python scripts/shared.py`.", "missing-file"),
        ("The plan costs $5.", "overwritten"),
        ("Plans start at $5.", "overwritten"),
        ("```sql\nSELECT $1\n```", "overwritten"),
        ("Type `done !` and then `quit`.", "injection"),
    ],
    ids=range(21),
)
def test_what_will_bite(tmp_path, write_skill, body, rule):
    assert rules(skill_with(tmp_path, write_skill, body)) == [rule]


@pytest.mark.parametrize(
    "body",
    [
        "Run `scripts/ok.sh`, then `bash scripts/plain.sh`. `scripts/plain.sh` prints a word.",
        "See [a](https://example.com/a.md), [b](#b), [c](/docs/c.md) and `[d](references/d.md)`.",
        "Edit src/main.py. Save it to assets/out.png, as assets/{name}.png or scripts/test_*.py.",
        "```yaml\nrun: scripts/deploy.sh\n```\n```bash\nls assets/logo.png\n```",
        "Run `python scripts/shared.py`, which is at the plugin's root, or ${CLAUDE_PLUGIN_ROOT}/scripts/shared.py.",
        "Examples: `references/tax.md`.\nKeep a file for each (`references/aws.md`, `references/gcp.md`, etc.).",
        "See `pear`'s `references/shared.md`.",
        "New skills go in ~/.claude/skills/ or .claude/skills/apple-pie.",
        "It costs $50, $5.99, $5k or \\$5.",
        "Translate $0 into $1.\n```sh\nscripts/ok.sh $0 | awk '{print $1}'\n```",
        "Find the price of $0 in $1.",
        "A `#REF!` error, and `x`. Today is !`date`.",
    ],
)
def test_what_is_only_noise(tmp_path, write_skill, body):
    write_skill(tmp_path, "pear", files={"references/shared.md": ""})
    assert rules(skill_with(tmp_path, write_skill, body)) == []


def skill_with(tmp_path, write_skill, body):
    for folder in (".claude-plugin", "scripts"):
        (tmp_path / folder).mkdir(exist_ok=True)
    (tmp_path / "scripts/shared.py").touch()
    scripts = {"ok": SCRIPT, "plain": "echo ok\n", "windows": SCRIPT.replace("\n", "\r\n")}
    scripts["fixed"] = f"{SCRIPT}cat .claude/skills/apple/data.txt\n"
    return write_skill(tmp_path, "apple", body, files={f"scripts/{name}.sh": text for name, text in scripts.items()})


def test_warnings_exit_0_and_give_the_line(tmp_path, write_skill, capsys):
    folder = write_skill(tmp_path, "apple", "\nFirst.\nIt costs $5.")
    assert lint(folder / "SKILL.md") == 0
    first, last = capsys.readouterr().out.splitlines()
    assert first.startswith(f"{folder}/SKILL.md:7: warning: an argument would replace $5")
    assert last == "1 skill, 0 errors, 1 warning"


def test_a_broken_skill_exits_1_and_hides_no_other(tmp_path, write_skill, capsys):
    write_skill(tmp_path, "a", files={"SKILL.md": "---\nname: a\n"})
    good = write_skill(tmp_path, "b")
    assert lint(tmp_path, good, json=True) == 1
    broken, loaded = json.loads(capsys.readouterr().out)["skills"]
    assert (broken["loaded"], broken["findings"][0]["severity"]) == (False, "error")
    assert loaded == {"path": str(good), "name": "b", "description": "Does a thing.", "loaded": True, "findings": []}


def test_a_broken_suite_exits_1(tmp_path, write_skill, capsys):
    assert lint(write_skill(tmp_path, "a", files={"evals/trials.yaml": "cases:\n  - promt: /a\n"})) == 1
    assert "evals/trials.yaml:2: error" in capsys.readouterr().out


def test_a_skills_text_cannot_drive_the_terminal(tmp_path, write_skill, capsys):
    write_skill(tmp_path, "a\x1b[2J", files={"SKILL.md": "Body"})
    lint(tmp_path)
    assert "a\\x1b[2J" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["", "absent"])
def test_nothing_to_lint_is_bad_input(tmp_path, name):
    with pytest.raises(InputError, match="Name a skill"):
        lint(tmp_path / name)
