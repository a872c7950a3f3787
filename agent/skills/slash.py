"""Reads the `/name` commands at the start of a prompt."""

import re

from .discovery import Installed
from .skill import Skill

MAX_STACKED = 6

_COMMAND = re.compile(r"/(\S+)\s*")


def leading_name(prompt: str) -> str:
    """What follows an opening slash, which may be a skill's name or just the start of a path."""
    command = _COMMAND.match(prompt)
    return command[1] if command else ""


def parse_slash(prompt: str, installed: Installed) -> tuple[list[Skill], str]:
    """The skills that `/a /b arguments` names, and the arguments that they share. No skills means plain text."""
    skills: list[Skill] = []
    rest = prompt
    while len(skills) < MAX_STACKED and (command := _COMMAND.match(rest)) and (skill := installed.find(command[1])):
        if skills and not (_stacks(skills[0]) and _stacks(skill)):
            break
        skills.append(skill)
        rest = rest[command.end() :]
    return skills, rest.strip()


def _stacks(skill: Skill) -> bool:
    return skill.user_invocable and not skill.forks
