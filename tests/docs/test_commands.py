"""Each page's shell blocks, typed in order into a project like a reader's."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from skilltrial.cli.main import app

RUN_BY_THE_SHELL = ("git", "echo", "cp")
DOWNLOADS_OR_SERVES = ("make", "pip", "npm", "dask", "python", "llama-server")
ONLY_PARSED = re.compile(r"--cron|--dask|--host|--config| local/")
"""A line with one of these serves forever, or needs another program or a download."""


def lines_of(block):
    return [line for line in block.replace("\\\n", " ").splitlines() if shlex.split(line, comments=True)]


def without(words, *options):
    return [word for before, word in zip(["", *words], words, strict=False) if {before, word}.isdisjoint(options)]


def scripted(words):
    """The same command with no model but scripted ones, no Prefect, and few trials."""
    command = words[0]
    if command == "agent":
        return [*without(words, "--model"), "--model", "scripted/careful"]
    if command not in ("run", "gate", "nightly"):
        return words
    words = [*without(words, "--model", "--judge", "--base-url", "--trials"), *({"--direct"} - set(words))]
    if "--resume" in words:
        return words
    few_trials = ["--drop", "0.5"] if command == "gate" else ["--trials", "2"]
    if "--race" in words:
        few_trials = ["--margin", "0.6"]
    return [*words, "--model", "scripted/careful", "--judge", "scripted/judge", *few_trials]


@pytest.fixture
def type_in(cli, shell, run_pytest):
    def run(line, **placeholders):
        program, *words = (placeholders.get(word, word) for word in shlex.split(line, comments=True))
        program = Path(program).name
        if program == "skilltrial":
            app.parse_args(words)
            if not ONLY_PARSED.search(line):
                promised = re.search(r"# exits (\d)", line)
                result = cli("", *scripted(words))
                assert result.code == (int(promised[1]) if promised else 0), f"{line}\n{result.text}"
        elif program == "pytest":
            options = [*without(words, "--skilltrial-model"), "--skilltrial-model=scripted/careful"]
            assert re.search(r"= \d+ passed[^=]*=+$", said := run_pytest(*options, "--skilltrial-trials=2")), said
        elif program in RUN_BY_THE_SHELL:
            shell(line)
        else:
            assert program in DOWNLOADS_OR_SERVES, f"say here how to test: {line}"

    return run


def test_the_commands_of_a_page_work(shell_blocks, type_in, cli, shell, apple, sales_report):
    lines = lines_of("".join(shell_blocks))
    shutil.copytree(apple, ".claude/skills/apple")
    Path(".claude/skills/apple/data.txt").write_text("data\n")
    shutil.rmtree(".claude/skills/apple/evals")
    if "skills/summarise" in " ".join(lines):
        summarise = Path("skills/summarise")
        (summarise / "evals").mkdir(parents=True)
        (summarise / "SKILL.md").write_text("---\nname: summarise\ndescription: Summarises.\n---\nRun `echo short`.\n")
        entry = {"prompt": "Summarise this.", "assertions": ["It is short"]}
        (summarise / "evals/evals.json").write_text(json.dumps([entry]))
    shell("git init --quiet --initial-branch main && git add --all && git commit --quiet --message Start")
    shell("git update-ref refs/remotes/origin/main HEAD && echo >> skills/apple/SKILL.md")
    runs = {}
    for name in ("EARLIER_RUN", "RUN"):
        if name in " ".join(lines).split():
            runs[name] = cli("run skills/apple --direct --json --trials 4").json["run"]

    for line in lines:
        type_in(line, **runs)


def test_the_walk_through_ends_in_a_gate_that_catches_a_break(manual, type_in, shell, sales_report):
    shutil.rmtree(sales_report / "evals")
    shell("git init --quiet --initial-branch main && git add --all && git commit --quiet --message Start")

    for language, block in manual["adopting"].blocks:
        if language == "sh":
            for line in lines_of(block):
                type_in(line)
        else:
            adds, path = re.match(r"# (add to )?(\S+)\n", block).groups()
            Path(path).write_text((Path(path).read_text() if adds else "") + block)

    assert "# exits 1" in manual["adopting"].text


def test_the_tutorial_prints_what_it_shows(manual, project_folder):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    _install, *blocks = manual["tutorial"].blocks
    printed = ""
    for language, block in blocks:
        if language == "sh":
            done = subprocess.run(["bash", "-ec", block], capture_output=True, text=True, env=environment)
            assert done.returncode == int("# exits 1" in block), done.stdout + done.stderr
            printed = done.stdout
        else:
            assert [line for line in block.splitlines() if line != "..." and line not in printed] == [], printed


def test_the_example_workflows_commands_parse(root):
    text = "".join(path.read_text() for path in root.glob("docs/workflows/*.yml"))
    assert [app.parse_args(line) for line in re.findall(r"run: skilltrial (.*)", text)]


def test_the_demo_prints_the_readmes_table(manual, root, cli):
    def rates_and_causes(table):
        rows = re.findall(r"^([a-z-]+) +(\d+%.*(?:\n .*)*)", table, re.MULTILINE)
        return {header: re.findall(r"\d+%|[a-z-]+(?=, as)", cells) for header, cells in rows}

    [demo] = re.findall(r"^demo:.*\n\t\S+/skilltrial (.*)", (root / "Makefile").read_text(), re.MULTILINE)
    shown = rates_and_causes(manual["README"].code("text")[0])
    printed = rates_and_causes(cli(demo, "--direct", "--trials", 2).out)

    assert shown
    assert shown == {header: printed[header] for header in shown}


def test_the_command_reference_is_current(manual, root):
    assert manual["commands"].text == runpy.run_path(str(root / "docs/write_commands.py"))["page"](), "run `make docs`"
