"""Times what users call besides `run`, at a usual size and at ten times that.

Each figure is one whole process of the real command line, with scripted models. CPU time includes the commands that
trials run, and memory is the peak of the largest process. A command that does not exit 0 stops the benchmark.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from speed import APPLE, BIN, cost_of, scripted_server

SKILLTRIAL = BIN / "skilltrial"
RUN = [SKILLTRIAL, "run", "--direct", "--threshold", 1]
GATE = [SKILLTRIAL, "gate", "--base", "HEAD", "--direct", "--seed", 1]
ENVIRONMENT = os.environ | {"STAND_IN_KEY": "only-the-scripted-server-sees-this"}

Commands = Iterator[tuple[str, list[object]]]
"""What to time, each with a word to tell it from the others of its row. Whatever comes before a yield is not timed."""


def gate(skills: int) -> Commands:
    copy_skills(skills)
    commit()
    for script in Path().glob("skills/*/scripts/checksum.sh"):
        script.write_text(script.read_text() + "# A harmless change.\n")
    yield "", GATE


def triggers(skills: int) -> Commands:
    """One edit to a description, in a store that has seen another. Each skill's trigger case must then be run."""
    folders = copy_skills(skills)
    for skill in folders:
        case = f"{{name: fires, prompt: Use the {skill.name} skill, trigger: true}}"
        (skill / "evals/trials.yaml").write_text(f"cases: [{case}]")
    commit()
    file = folders[0] / "SKILL.md"
    for word, options in ("first", ["--max-trials", 1, "--allow-inconclusive"]), ("next", []):
        file.write_text(file.read_text().replace("description: ", "description: Please "))
        yield word, [*GATE, *options]


def resume(trials: int) -> Commands:
    copy_skills(1)
    yield "", [SKILLTRIAL, "run", "--direct", "--resume", make_up("unfinished", trials)]


def lint(skills: int) -> Commands:
    copy_skills(skills)
    yield "", [SKILLTRIAL, "lint"]


def report(trials: int) -> Commands:
    make_up("matrix", trials)
    for format in "table", "json", "csv", "markdown", "junit", "html":
        yield format, [SKILLTRIAL, "report", "--format", format, "--output", "report"]


def pytest(skills: int) -> Commands:
    copy_skills(skills)
    yield "", [BIN / "pytest", "--skilltrial"]


def provider(name: str, trials: int) -> Commands:
    with scripted_server(0) as url:
        settings = f"{{base_url: '{url}', key_variable: STAND_IN_KEY}}"
        Path("skilltrial.yaml").write_text(f"models: {{{name}/careful: {settings}}}")
        yield "", [*RUN, "checksum", "--trials", trials]


def files(count: int) -> Commands:
    [skill] = copy_skills(1)
    for number in range(count):
        note = skill / f"references/{number // 100}/{number}.md"
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(f"Line of note {number}.\n" * 100)
    yield "", RUN


def fixture(megabytes: int) -> Commands:
    [skill] = copy_skills(1)
    suite = skill / "evals/trials.yaml"
    suite.write_text(suite.read_text().replace("generate: text", f"generate: text, size: {megabytes}MB"))
    yield "", RUN


def nights(skills: int) -> Commands:
    copy_skills(skills)
    make_up("nights", 365)
    yield "", [SKILLTRIAL, "nightly", "--direct"]


def example(name: str, trials: int) -> Commands:
    yield "", [*RUN, name, "--trials", trials]


def host(name: str, trials: int) -> Commands:
    yield "", [*RUN, "checksum", "--host", name, "--trials", trials, "--concurrency", 4]


def race(arms: int) -> Commands:
    """Every second variant is broken."""
    target, *others = (shutil.copytree(APPLE, f"{number}/apple") for number in range(arms))
    for number, other in enumerate(others):
        with open(f"{other}/scripts/checksum.sh", "a") as script:
            script.write(f"{'#' * (number % 2)} echo {number}\n")
    yield "", [SKILLTRIAL, "run", target, "--direct", "--seed", 1, "--race", *(f"--variant={each}" for each in others)]


def mutate(lines: int) -> Commands:
    [skill] = copy_skills(1)
    with open(skill / "scripts/checksum.sh", "a") as script:
        script.writelines(f'[ -s data.txt ] || echo "Warning {number}"\n' for number in range(lines))
    yield "", [SKILLTRIAL, "mutate", skill, "--direct", "--seed", 1]


def stored(trials: int) -> Commands:
    copy_skills(1)
    cost_of([*RUN, "--trials", trials], ENVIRONMENT)
    for name, *arguments in ["runs"], ["show", 1], ["replay", 1], ["regrade"], ["prune", "--keep-days", 0]:
        yield str(name), [SKILLTRIAL, name, *arguments]


def init(skills: int) -> Commands:
    folders = copy_skills(skills)
    shutil.rmtree(folders[0] / "evals")
    yield "", [SKILLTRIAL, "init", folders[0]]


class Row(NamedTuple):
    commands: Callable[[int], Commands]
    usual: int
    unit: str


ROWS = {
    "gate": Row(gate, 3, "changed skills"),
    "triggers": Row(triggers, 10, "skills with trigger cases, one edited"),
    "resume": Row(resume, 1_000, "trials, 20 of them left"),
    "lint": Row(lint, 40, "skills with suites"),
    "report": Row(report, 10_000, "made-up trials"),
    "pytest": Row(pytest, 5, "skills, 20 trials each"),
    "openai": Row(partial(provider, "openai"), 100, "trials by Responses"),
    "anthropic": Row(partial(provider, "anthropic"), 100, "trials by Messages"),
    "openrouter": Row(partial(provider, "openrouter"), 100, "trials by Chat Completions"),
    "oracle": Row(partial(example, "file-transform"), 20, "trials with a Python oracle"),
    "files": Row(files, 2_000, "files in the skill, 20 trials"),
    "fixture": Row(fixture, 10, "MB of fixture, 20 trials"),
    "nights": Row(nights, 1, "skills, the night after 365"),
    "conversation": Row(partial(example, "conversation"), 20, "trials with replies and a Python stub"),
    "mcp": Row(partial(example, "mcp"), 20, "trials with an MCP tool"),
    "race": Row(race, 3, "variants"),
    "mutate": Row(mutate, 3, "more lines in the script"),
    "stored": Row(stored, 200, "stored trials"),
    "init": Row(init, 40, "skills, one of them without a suite"),
}
HOSTS = {name: Row(partial(host, name), 4, "trials, 4 at once") for name in ("claude-code", "codex")}
"""Run only when they are named, since they need these programs on PATH."""


def copy_skills(count: int) -> list[Path]:
    """The checksum skill under that many names."""
    skills = [Path(shutil.copytree(APPLE, f"skills/apple-{number}")) for number in range(count)]
    for skill in skills:
        for file in skill / "SKILL.md", skill / "evals/trials.yaml":
            file.write_text(file.read_text().replace("apple", skill.name))
    return skills


def commit() -> None:
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "commit.gpgsign=false"]
    for arguments in ["init"], ["add", "."], ["commit", "--message=base"]:
        subprocess.run([*git, *arguments], check=True, capture_output=True)


def stored_bytes() -> int:
    return sum(file.stat().st_size for file in Path().glob("runs/*.sqlite"))


def make_up(history: str, size: int) -> str:
    """In a process of its own, because a command's peak memory starts from that of its parent."""
    command = [sys.executable, Path(__file__).with_name("made_up.py"), history, str(size)]
    return subprocess.check_output(command, text=True).strip()


def measure(command: list[object]) -> str:
    before = stored_bytes()
    seconds, cpu_seconds, megabytes = cost_of(command, ENVIRONMENT)
    return f"{seconds:7.2f} {cpu_seconds:7.2f} {megabytes:7.0f} {(stored_bytes() - before) / 1e6:9.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    rows = ROWS | HOSTS
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=f"any of: {', '.join(rows)}")
    names = parser.parse_args().rows
    if unknown := set(names).difference(rows):
        parser.error(f"there is no row named {min(unknown)}")
    print(f"Scripted models, {os.cpu_count()} cores.\n{'':16} {'wall s':>7} {'CPU s':>7} {'peak MB':>7} store +MB")
    for name in names:
        row = rows[name]
        for size in row.usual, 10 * row.usual:
            with TemporaryDirectory() as folder, chdir(folder):
                Path("skilltrial.yaml").write_text("models: scripted/careful")
                for word, command in row.commands(size):
                    print(f"{f'{name} {word}':16} {measure(command)}  {size:,} {row.unit}", flush=True)


if __name__ == "__main__":
    main()
