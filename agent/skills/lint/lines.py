"""A skill's body as lines that know whether they are code."""

import re
from dataclasses import dataclass

from ..skill import Skill

SHELLS = {"", "!", "sh", "bash", "shell", "zsh", "console"}

_FENCE = re.compile(r"\s*+(`{3,}+|~{3,}+)\s*+([^`\s]*+)[^`]*+$")


@dataclass(slots=True)
class Line:
    number: int
    text: str
    language: str | None
    """The code block's language, which may be empty. None in prose."""


def body_lines(skill: Skill) -> list[Line]:
    lines: list[Line] = []
    opening, language = "", None
    for number, text in enumerate(skill.body.split("\n"), skill.document.body_line):
        fence = _FENCE.match(text)
        if fence and not opening:
            opening, language = fence[1], fence[2].lower()
        elif fence and fence[1].startswith(opening) and not fence[2]:
            opening, language = "", None
        elif text:
            lines.append(Line(number, text, language))
    return lines
