"""The commands that help to write a skill's suite: `init` and `lint`."""

import os
from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from skilltrial.errors import InputError


def init(skill: Path, /) -> int:
    """Write a first suite for a skill. Nothing is ever overwritten.

    Parameters
    ----------
    skill
        The skill's folder. An empty or new folder gets a small example skill as well.
    """
    from ..harness.starter import start

    folder, written = start(skill)
    for path in written:
        print(f"Wrote {folder / path}")
    print(
        f"Edit the suite as its comments say, then: skilltrial run {quote(str(folder))} --direct --model PROVIDER/NAME"
    )
    return 0


if TYPE_CHECKING:
    from ..agent.skills.lint import SkillReport


def lint(*paths: Path, json: Annotated[bool, Parameter(negative=())] = False) -> int:
    """Find what stops a skill or its suite from loading (exit 1), and what will bite once it has.

    Parameters
    ----------
    paths
        Skills, or folders to search for skills. By default, the current folder.
    json
        Print one JSON document and nothing else.
    """
    from dataclasses import asdict
    from json import dumps

    folders = dict.fromkeys(folder for path in paths or [Path()] for folder in _folders(path))
    reports = [_report(folder) for folder in folders]
    print(dumps({"skills": [asdict(report) for report in reports]}, indent=2) if json else _as_text(reports))
    return int(any(finding.severity == "error" for report in reports for finding in report.findings))


def _folders(path: Path) -> list[Path]:
    from ..agent.skills.discovery import dead_skill_links, find_skill_folders, searched_folders
    from ..agent.skills.skill import is_skill_file

    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Name a skill, or a folder of skills.")
    folders = [path.parent] if is_skill_file(path.name) else find_skill_folders(path)
    # A plugin can have a suite of its own.
    folders += [place for place, names in searched_folders(path) if {".claude-plugin", "evals"} <= set(names)]
    folders += dead_skill_links(path)
    if not folders:
        raise InputError(f"{path}: no SKILL.md at any depth. Name a skill, or a folder of skills.")
    return folders


def _report(folder: Path) -> "SkillReport":
    from ..agent.skills.lint import SkillReport, lint_skill
    from ..agent.skills.skill import skill_file

    is_plugin = (folder / ".claude-plugin").is_dir() and not skill_file(folder)
    report = SkillReport(str(folder), folder.absolute().name, "", True, []) if is_plugin else lint_skill(folder)
    if report.loaded and any(entry.name.lower() == "evals" for entry in folder.iterdir()):
        from ..harness.settings import load_settings
        from ..harness.skills.suite_lint import lint_suite

        needs = {}
        with suppress(InputError):  # the settings are not what is being linted
            needs = load_settings({}).skills
        report.findings.extend(lint_suite(Path(os.path.abspath(folder)), needs))
    return report


def _as_text(reports: "list[SkillReport]") -> str:
    lines, severities = [], []
    for report in reports:
        for finding in report.findings:
            place = f"{Path(report.path, finding.file or 'SKILL.md')}{f':{finding.line}' if finding.line else ''}"
            line = f"{place}: {finding.severity}: {finding.message} [{finding.rule}]"
            lines.append("".join(char if char.isprintable() else ascii(char)[1:-1] for char in line))
            severities.append(finding.severity)
    counts = {"skill": len(reports), "error": severities.count("error"), "warning": severities.count("warning")}
    return "\n".join([*lines, ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())])
