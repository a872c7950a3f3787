"""Checks for text in a body that a host will treat otherwise than its author meant."""

import re
from collections.abc import Iterator
from itertools import islice

from ..injection import INJECTION
from ..skill import Skill
from .finding import Finding
from .lines import Line

MAX_LINES = 500

_NEVER_SUBSTITUTED = re.compile(r"\{baseDir\}|\$CLAUDE_SKILL_DIR\b")


def check_text(skill: Skill, lines: list[Line]) -> Iterator[Finding]:
    body, first_line = skill.body, skill.document.body_line
    if not lines:
        yield Finding("empty-body", "there are no instructions below the frontmatter; add them")
    if (count := body.rstrip().count("\n") + 1) > MAX_LINES:
        yield Finding("long-body", f"the body has {count:,} lines; the specification advises under {MAX_LINES}")
    for number, message in hard_coded_paths(skill, body, first_line):
        yield Finding(
            "hard-coded-path", f"{message}; use a path relative to the skill, or ${{CLAUDE_SKILL_DIR}}", number
        )
    if found := _NEVER_SUBSTITUTED.search(body):
        number = first_line + body.count("\n", 0, found.start())
        yield Finding("placeholder", f"Claude Code does not fill in {found[0]}; use ${{CLAUDE_SKILL_DIR}}", number)
    for line in lines:
        if "!`" in line.text and any(map(_ends_code_span, islice(INJECTION.finditer(line.text), 20))):
            yield Finding("injection", "the text after !` will be run as a command; reword the code span", line.number)


def hard_coded_paths(skill: Skill, text: str, first_line: int) -> Iterator[tuple[int, str]]:
    """The first place where `text` says where this skill is installed. Other skills' folders are just subjects."""
    if f"/{skill.name}" not in text:
        return
    install = r"(?<![^\s`'\"(=])(?:[~$/.][^\s`'\"]{0,200}/)?(?:\.\w+|mnt|\.yao/\S{1,80})/skills/(?:\w+/)?"
    absolute = r"(?<![^\s`'\"(=])(?:~|/home|/Users|/root|/opt)/(?:[^\s`'\"]{0,200}/)?"
    if found := re.search(rf"(?:{install}|{absolute}){re.escape(skill.name)}(?![\w-]|\.\w)", text):
        yield (
            first_line + text.count("\n", 0, found.start()),
            f"{found[0]} holds only where the skill is installed there",
        )


def _ends_code_span(injection: re.Match[str]) -> bool:
    return bool(injection["inline"]) and injection.string.count("`", 0, injection.start()) % 2 == 1
