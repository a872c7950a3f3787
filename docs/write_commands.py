"""Prints docs/commands.md from the command line's own `--help`. `make docs` runs it."""

import re
from io import StringIO

from rich.console import Console
from skilltrial.cli.main import app

INTRODUCTION = """\
# Commands

<!-- Written by `make docs` from docs/write_commands.py and `skilltrial COMMAND --help`. Edit those, not this file. -->

Options override [`skilltrial.yaml`](settings.md). The store is `runs/`, unless `--store` names another folder.

## Exit codes

| Code | Meaning |
|---|---|
| 0 | All is well, or [some trials failed and no threshold was set](verdicts.md#a-run). \
`report`, `show` and `replay` exit 0 whatever the verdict or the checks say. |
| 1 | The gate found a regression, a case never passed, a cell (in a race, every arm) or a mutation score \
is below the threshold, a nightly drop stands, \
`lint` found an error, or `agent`'s model did not finish. |
| 2 | An option or a file is wrong, or `agent` could not invoke the skill. |
| 3 | Something could not be measured: more than 5% of a cell's trials were errors, one of several suites could not be \
read, the model could not be reached, or skilltrial itself failed. This says nothing about the skill. |
| 4 | The gate is inconclusive or blocked, or a cap stopped a run before its verdict was clear. |
| 130 | The command was interrupted. `run --resume RUN` carries on. |
"""


def help_of(*command: str) -> list[str]:
    text = StringIO()
    app([*command, "--help"], console=Console(file=text, width=1000, force_terminal=False))
    return text.getvalue().splitlines()


def rows_of(lines: list[str]) -> list[tuple[str, str]]:
    """The name and the meaning in each line of the help's panels."""
    cells = (re.split(r" {2,}", line.strip("│ *"), maxsplit=1) for line in lines if line.startswith("│"))
    return [(name, meaning) for name, meaning in cells]


def section(command: str, summary: str, options_of_run: list[tuple[str, str]]) -> str:
    lines = help_of(command)
    rows = rows_of(lines)
    text = f"\n## {command}\n\n`{lines[0].removeprefix('Usage: ').strip()}`\n\n{summary}\n"
    if command in ("gate", "nightly"):
        lacking = ", ".join(f"`{row[0].split()[0]}`" for row in options_of_run if row not in rows)
        text += f"It also takes the options of [run](#run), except {lacking}.\n"
        rows = [row for row in rows if row not in options_of_run]
    table = "".join(f"| `{name}` | {meaning} |\n" for name, meaning in rows)
    return f"{text}\n| Argument | Meaning |\n|---|---|\n{table}"


def page() -> str:
    commands = [row for row in rows_of(help_of()) if not row[0].startswith("-")]
    options_of_run = [row for row in rows_of(help_of("run")) if row[0].startswith("-")]
    return INTRODUCTION + "".join(section(*command, options_of_run) for command in commands)


if __name__ == "__main__":
    print(page(), end="")
