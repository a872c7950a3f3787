"""The commands that help to write a skill's suite: `init` and `lint`."""

import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from skilltrial.errors import InputError

if TYPE_CHECKING:
    from ..agent.skills.lint import SkillReport
    from ..harness.settings import Settings
    from ..harness.skills.reader import SnapshotReader


def init(skill: Path, /) -> int:
    """Write a first suite for a skill. Nothing is ever overwritten.

    Parameters
    ----------
    skill
        The skill's folder. An empty or new folder gets a small example skill as well.
    """
    from ..harness.starter.suite import start

    folder, written = start(skill)
    for path in written:
        print(f"Wrote {folder / path}")
    print(
        f"Edit the suite as its comments say, then: skilltrial run {quote(str(folder))} --direct --model PROVIDER/NAME"
    )
    return 0


def lint(*paths: Path, json: Annotated[bool, Parameter(negative=())] = False) -> int:
    """Find what stops a skill or its suite from loading (exit 1), and what may go wrong once it has loaded.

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
    settings = cache(_settings)  # Most skills need none, and they are slow to import.
    reader = cache(lambda: _reader(settings()))  # One for all, as each trigger case has every sibling read.
    reports = [_report(folder, reader) for folder in folders]
    reports += [report for path in paths or [Path()] if path.is_dir() and (report := _strays(path)).findings]
    for report in reports:
        folder = Path(os.path.abspath(report.path))
        report.findings[:] = [
            finding
            for finding in report.findings
            if not any(
                entry.covers(finding.rule, folder / (finding.file or "SKILL.md")) for entry in settings().lint.ignore
            )
        ]
    print(dumps({"skills": [asdict(report) for report in reports]}, indent=2) if json else _as_text(reports))
    return int(any(finding.severity == "error" for report in reports for finding in report.findings))


def _folders(path: Path) -> list[Path]:
    from ..agent.skills.discovery import dead_skill_links, find_skill_folders
    from ..agent.skills.skill import is_skill_file
    from ..harness.skills.plugins import find_plugins
    from ..harness.skills.targets import has_suite

    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Name a skill, or a folder of skills.")
    folders = [path.parent] if is_skill_file(path.name) else find_skill_folders(path)
    # A plugin can have a suite of its own.
    top = Path(os.path.abspath(path))
    folders += [
        path / root.relative_to(top) for root in find_plugins(top) if root.is_relative_to(top) and has_suite(root)
    ]
    folders += dead_skill_links(path)
    if not folders:
        raise InputError(f"{path}: no SKILL.md at any depth. Name a skill, or a folder of skills.")
    return folders


def _settings() -> "Settings":
    from ..harness.settings import Settings, load_settings

    try:
        return load_settings({})
    except InputError as error:
        print(f"The settings are not applied. {error}", file=sys.stderr)
        return Settings()


def _reader(settings: "Settings") -> "SnapshotReader":
    from ..harness.skills.reader import SnapshotReader

    return SnapshotReader(settings.skills)


def _report(folder: Path, reader: "Callable[[], SnapshotReader]") -> "SkillReport":
    from ..agent.skills.lint import SkillReport, lint_skill
    from ..agent.skills.skill import skill_file
    from ..harness.skills.targets import has_eval_files

    is_plugin = folder.is_dir() and not skill_file(folder)
    report = SkillReport(str(folder), folder.absolute().name, "", True, []) if is_plugin else lint_skill(folder)
    if report.loaded and has_eval_files(folder):
        from ..harness.skills.suite_lint import lint_suite

        report.findings.extend(lint_suite(Path(os.path.abspath(folder)), reader()))
    return report


def _strays(path: Path) -> "SkillReport":
    """Reports on the eval files that belong to no skill, in a report without a name."""
    from ..agent.skills.lint import Finding, SkillReport
    from ..harness.skills.strays import stray_evals

    strays = stray_evals(Path(os.path.abspath(path)))
    return SkillReport(str(path), "", "", True, [Finding("suite-unhonoured", text, file=at) for at, text in strays])


def _as_text(reports: "list[SkillReport]") -> str:
    lines, severities = [], []
    for report in reports:
        for finding in report.findings:
            place = f"{Path(report.path, finding.file or 'SKILL.md')}{f':{finding.line}' if finding.line else ''}"
            line = f"{place}: {finding.severity}: {finding.message} [{finding.rule}]"
            lines.append("".join(char if char.isprintable() else ascii(char)[1:-1] for char in line))
            severities.append(finding.severity)
    counts = {
        "skill": sum(bool(report.name) for report in reports),
        "error": severities.count("error"),
        "warning": severities.count("warning"),
    }
    return "\n".join([*lines, ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())])
