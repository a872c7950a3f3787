"""Notices a model that loads a skill by reading its SKILL.md. Every host uses this, so they agree."""

import re
from collections.abc import Sequence

from ..trace import ToolUse
from .skill import Skill

_PATH_ARGUMENT = {"Read": "file_path", "Bash": "command"}
_TELLING_LENGTH = 12
"""A shorter line, such as a code fence, could come from anywhere."""


def skills_read(use: ToolUse, skills: Sequence[Skill]) -> list[Skill]:
    """The skills whose instructions this call showed to the model.

    A command is judged by its output, so `cat`, `sed` and wildcards count, while `ls`, `find` and `wc` do not.
    """
    request = str(use.arguments.get(_PATH_ARGUMENT.get(use.name, ""), ""))
    if "skill" not in request.lower():
        return []
    named = [skill for skill in skills if _names(request, skill)]
    if use.name == "Read":
        return [] if use.failed else named
    if named:
        return [skill for skill in named if any(line in use.output for line in _lines(skill))]
    shown = [skill for skill in skills if _opening_shown(skill, use.output)]
    # Siblings can open with the same words, and then the frontmatter tells them apart.
    return [skill for skill in shown if skill.description[:60] in use.output] or shown


def _names(request: str, skill: Skill) -> bool:
    return bool(re.search(rf"""(?<![\w-]){re.escape(skill.name)}["']?/+(?i:skill\.md)(?![\w.])""", request))


def _opening_shown(skill: Skill, output: str) -> bool:
    opening = _lines(skill)[:3]
    return bool(opening) and all(line in output for line in opening)


def _lines(skill: Skill) -> list[str]:
    lines = [stripped for line in skill.body.splitlines() if (stripped := line.strip())]
    return [line for line in lines if len(line) >= _TELLING_LENGTH] or lines
