"""The skill that ships as a plugin: what it teaches works, and its own suite tells good work from bad."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from skilltrial.cli.main import app
from skilltrial.harness.settings import read_settings
from skilltrial.harness.skills.targets import EXAMPLES

ROOT = Path(__file__).parents[1]
SKILL = ROOT / "plugin/skills/skilltrial"
REFERENCE = (SKILL / "references/suites.md").read_text()
SUITE, CONVERSATION, SETTINGS = re.findall(r"(?s)```yaml\n(.*?)```", REFERENCE)
[ORACLE] = re.findall(r"(?s)```python\n(.*?)```", REFERENCE)


def findings(cli, skill):
    return cli("lint --json", skill).json["skills"][0]["findings"]


def test_its_commands_parse():
    commands = re.findall(r"`skilltrial ([a-z]+ [^`]*)`", (SKILL / "SKILL.md").read_text())
    assert len(commands) > 6
    for command in commands:
        app.parse_args(shlex.split(command.replace("TRIAL", "1")))


def test_the_reference_names_only_keys_that_exist():
    schema = (ROOT / "docs/trials.schema.json").read_text()
    tables = "\n".join(line for line in REFERENCE.splitlines() if line.startswith("|"))
    keys = set(re.findall(r"[`{ ]([a-z][a-z_0-9]*)(?:`|: [A-Z{a-z])", " ".join(re.findall(r"`[^`]+`", tables))))
    keys |= set(re.findall(r"generate: (\w+)", tables))
    assert {key for key in keys if f'"{key}"' not in schema} == {"true", "assert", "run", "arguments"}


def test_the_example_passes_and_catches_breaks(cli):
    evals = Path(shutil.copytree(EXAMPLES / "csv-report/sales-report", "sales-report"), "evals")
    (evals / "trials.yaml").write_text(SUITE)
    (evals / "oracle.py").write_text(ORACLE)
    assert findings(cli, "sales-report") == []
    assert cli("run sales-report --direct --json --trials 1").json["verdict"] == "pass"
    assert (
        cli("mutate sales-report --direct --json --only scripts --trials 1 --case script --mutants 2 --seed 1").json[
            "score"
        ]
        >= 0.8
    )
    (evals / "trials.yaml").write_text(CONVERSATION)
    assert findings(cli, "sales-report") == []
    Path("skilltrial.yaml").write_text(SETTINGS)
    assert read_settings(Path("skilltrial.yaml")).skills


def test_its_own_suite_tells_good_work_from_bad(cli, served, shell_model):
    def outcomes(case, *commands, answer):
        model = served(shell_model(*commands, answer=answer))
        report = cli(f"run --direct --json --trials 1 --seed 1 --case {case} {model}", SKILL).json
        return [found["label"] for found in report["assertions"] if not found["held"]]

    edit, undo = "echo Be brief. >> skills/postage/SKILL.md", "git checkout skills"
    loop = "skilltrial run --race", edit, "skilltrial gate --confirm-gain"
    assert findings(cli, SKILL) == []
    assert outcomes("keeps-*", *loop, answer="GAIN CONFIRMED") == []
    assert outcomes("does-not-*", *loop, undo, answer="NO GAIN") == []
    assert len(outcomes("does-not-*", loop[0], edit, "skilltrial gate", answer="GAIN CONFIRMED")) == 3
    write = "mkdir skills/postage/evals; cd $_; echo {} > trials.yaml; echo {} > oracle.py; skilltrial mutate"
    good = write.format(shlex.quote(SUITE), shlex.quote(ORACLE))
    assert outcomes("writes-*", good, answer="The score is 0.5.") == ["number: {{score}}, among_others: true"]
    assert "python: checks.py:suite_is_sound" in outcomes("writes-*", write.format("cases:", ""), answer="Done.")


def test_the_plugin_has_the_packages_version():
    version = json.loads((ROOT / "plugin/.claude-plugin/plugin.json").read_text())["version"]
    assert f'\nversion = "{version}"' in (ROOT / "pyproject.toml").read_text()


@pytest.mark.hosts
def test_claude_code_accepts_and_installs_it(tmp_path):
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    steps = ["validate", ROOT], ["validate", ROOT / "plugin"], ["marketplace", "add", ROOT], ["install", "skilltrial"]
    for step in steps:
        command = [ROOT / "tests/only_loopback.sh", "claude", "plugin", *step]
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert list(tmp_path.glob(".claude/plugins/cache/**/skills/skilltrial/references/suites.md"))
