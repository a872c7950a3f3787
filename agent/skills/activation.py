"""The three ways in which a skill gets loaded: from the catalog, by a `/name` command, or by reading its SKILL.md."""

import re
from collections.abc import Sequence
from functools import lru_cache

from ..trace import ToolUse
from .discovery import Installed
from .skill import Skill

_MAX_ENTRY = 1536
"""Where Claude Code cuts a description together with its `when_to_use`."""

_MAX_STACKED = 6

_COMMAND = re.compile(r"/(\S+)\s*")

_PATH_ARGUMENT = {"Read": "file_path", "Bash": "command"}
_DISTINCTIVE_LENGTH = 12
"""A shorter line, such as a code fence, could come from anywhere."""


def catalog(skills: Sequence[Skill]) -> str:
    """Writes the list of names and descriptions from which a model chooses. Empty if it may load no skill."""
    entries = "\n".join(f"- {skill.command}: {_summary(skill)}" for skill in skills if skill.model_invocable)
    return entries and (
        f"You have access to the following skills:\n\n{entries}\n\n"
        "When a skill matches the user's request, load it with the Skill tool and follow its instructions. "
        "If its instructions are already in the conversation, follow them without loading it again."
    )


def _summary(skill: Skill) -> str:
    text = " ".join(" - ".join(filter(None, (skill.description, skill.when_to_use))).split())
    return text if len(text) <= _MAX_ENTRY else text[: _MAX_ENTRY - 1] + "…"


def leading_name(prompt: str) -> str:
    """Returns what follows an opening slash, which may be a skill's name or just the start of a path."""
    command = _COMMAND.match(prompt)
    return command[1] if command else ""


def parse_slash(prompt: str, installed: Installed) -> tuple[list[Skill], str]:
    """Returns the skills that `/a /b arguments` names, and their shared arguments. No skills means plain text."""
    skills: list[Skill] = []
    rest = prompt
    while len(skills) < _MAX_STACKED and (command := _COMMAND.match(rest)) and (skill := installed.find(command[1])):
        if skills and not (_stacks(skills[0]) and _stacks(skill)):
            break
        skills.append(skill)
        rest = rest[command.end() :]
    return skills, rest.strip()


def _stacks(skill: Skill) -> bool:
    """Whether a skill can share a prompt with other `/name` commands."""
    return skill.user_invocable and not skill.forks


def skills_read(use: ToolUse, skills: Sequence[Skill]) -> list[Skill]:
    """Returns the skills whose instructions this call showed to the model. Every host uses it, so they agree.

    A command is judged by its output, so `cat`, `sed` and wildcards count, while `ls`, `find` and `wc` do not.
    """
    target = str(use.arguments.get(_PATH_ARGUMENT.get(use.name, ""), ""))
    if "skill" not in target.lower():
        return []
    named = [skill for skill in skills if skill.name in target and _names_skill_file(target, skill)]
    if use.name == "Read":
        return [] if use.failed else named
    if named:
        return [skill for skill in named if any(line in use.output for line in _distinctive_lines(skill.body))]
    shown = [skill for skill in skills if _opening_shown(skill, use.output)]
    # Siblings can open with the same words, and then the frontmatter tells them apart.
    return [skill for skill in shown if skill.description[:60] in use.output] or shown


def _names_skill_file(target: str, skill: Skill) -> bool:
    return bool(re.search(rf"""(?<![\w-]){re.escape(skill.name)}["']?/+(?i:skill\.md)(?![\w.])""", target))


def _opening_shown(skill: Skill, output: str) -> bool:
    opening = _distinctive_lines(skill.body)[:3]
    return bool(opening) and all(line in output for line in opening)


@lru_cache(maxsize=512)
def _distinctive_lines(body: str) -> list[str]:
    lines = [stripped for line in body.splitlines() if (stripped := line.strip())]
    return [line for line in lines if len(line) >= _DISTINCTIVE_LENGTH] or lines
