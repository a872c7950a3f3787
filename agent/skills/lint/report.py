"""Runs every check on one skill."""

from dataclasses import dataclass
from pathlib import Path

from skilltrial.errors import InputError

from ..skill import load_skill
from .dollars import check_dollars
from .fields import check_fields
from .files import check_files
from .finding import Finding
from .lines import body_lines
from .text import check_text


@dataclass(frozen=True)
class SkillReport:
    path: str
    name: str
    """The frontmatter's, or else the folder's."""
    description: str
    loaded: bool
    findings: list[Finding]


def lint_skill(folder: Path) -> SkillReport:
    try:
        skill = load_skill(folder)
    except InputError as error:
        return SkillReport(
            str(folder), folder.absolute().name, "", False, [Finding("load", error.message, severity="error")]
        )
    lines = body_lines(skill)
    findings = [*check_fields(skill)]
    for check in (check_text, check_dollars, check_files):
        findings += dict.fromkeys(check(skill, lines))
    return SkillReport(str(folder), skill.declared_name or skill.name, skill.description, True, findings)
