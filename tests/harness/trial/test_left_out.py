import sys
from dataclasses import replace
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only the sandbox on Linux observes")

RUN = "run skills --direct --trials 1 --model scripted/careful"


@pytest.fixture
def cause_with(cli, apple, git):
    Path(".gitignore").write_text("rates.json\ndist/\ncache/\n.env\n")
    for name in ("rates.json", "dist/x.sh", "cache/old", ".env", "venv/pyvenv.cfg"):
        (apple / name).parent.mkdir(exist_ok=True)
        (apple / name).write_text("")

    def run(script):
        (apple / "scripts/checksum.sh").write_text(f'#!/bin/bash\ntop="${{0%/*}}/.."\n{script}\necho wrong\n')
        cli(RUN)
        return cli("show 1 --json").json

    return run


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ('test -f "$top/rates.json"', "ignored-file"),
        ("python3 -Sc \"import os; os.path.exists('$top/rates.json')\"", "ignored-file"),
        ('"$top/dist/x.sh" 2>/dev/null', "ignored-file"),
        ('cat "$top"/dist/x.sh &>/dev/null', "ignored-file"),
        ('source "$top/venv/bin/activate"', "ignored-file"),
        ('test -d "$top/venv"; test -d "$top/cache" || mkdir "$top/cache"', "wrong-value"),
        ("# rates.json is optional", "wrong-value"),
    ],
)
def test_a_script_that_quietly_goes_without_an_ignored_file_has_not_failed(cause_with, script, cause):
    assert cause_with(script)["cause"] == cause


@pytest.mark.parametrize(
    ("command", "script", "lacks"),
    [
        ("sh scripts/t.sh", "python3 -Sc \"import sqlite3; sqlite3.connect('r.db').execute('select 1')\"", True),
        ("sh scripts/t.sh", "echo data/*.csv", True),
        ("sh scripts/t.sh", "python3 -Sc \"import os; os.listdir('mixed')\"", True),
        ("sh scripts/t.sh", "echo mixed/*.txt", False),
        ("sh scripts/t.sh", "cp -r mixed copy; echo copy/*.txt", True),
        ("sh scripts/t.sh", "cp -r notes copy", False),
        ("sh scripts/t.sh", "echo notes/*.log", True),
        ("cat r.db", "cat r.db", False),
        ("cat scripts/t.sh r.db", "cat r.db", True),
        ("sh scripts/t.sh", "test -d data || mkdir data; echo data/*", False),
        ("sh scripts/t.sh", "echo scripts/* *", False),
        ("source dist/setup.sh; true", "", True),
        ("dist/python scripts/t.sh", "", True),
        ("PATH=$PWD/node_modules/.bin:$PATH sh -c tool", "", True),
        ("PATH=$PWD/node_modules/.bin:$PATH sh -c ls", "", False),
        ("ls dist/ data mixed", "", False),
    ],
)
async def test_a_left_out_file_is_lacked_however_it_is_sought(attempt, snapshot_of, command, script, lacks):
    skill = {"SKILL.md": "---\ndescription: Does it.\n---\nGo.", "scripts/t.sh": script, "mixed/a.txt": "a"}
    skill["notes/a.md"] = "a"
    names = ("r.db", "notes/old.log", "data/a.csv", "mixed/b.csv", "scripts/debug.log", "dist", "node_modules")
    snapshot = snapshot_of("expect: [equals: x]", skill=skill)
    snapshot = replace(snapshot, left_out={f"skill/{name}": name for name in names})
    record = await attempt(snapshot, f"$ cd .claude/skills/demo; {command}", "ok")
    assert record.outcome == ("error" if lacks else "fail")
    assert (record.cause == "ignored-file") == lacks
    assert "commit" not in record.detail.lower()


def test_the_advice_on_a_dot_env_ends_the_error(cause_with, cli, monkeypatch):
    record = cause_with('source "$top/.env" 2>/dev/null')
    assert record["cause"] == "ignored-file"
    Path("skilltrial.yaml").write_text(record["detail"].partition("skilltrial.yaml:\n")[2])
    monkeypatch.setenv("NAME", "a value")
    assert cli(RUN).code == 1
