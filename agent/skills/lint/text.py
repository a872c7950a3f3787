"""Checks for text in a body that a host will treat otherwise than its author meant."""

import re
from collections.abc import Iterator

from ..arguments import AWK_PRINT, POSITIONAL
from ..injection import INJECTION
from ..skill import Skill
from .finding import Finding
from .lines import SHELLS, Line

MAX_LINES = 500

_POSITIONAL = re.compile(rf"{AWK_PRINT}|(?<!\\)(?P<placeholder>\${POSITIONAL})")
_MONEY = re.compile(
    r"\$[0-9](?:[0-9]|[.,][0-9]|[kKM]\b|\s?[-–]\s?\$?[0-9]|/[a-z]|\+| (?:per|each|a month|million)\b)"
    r"|\b(?:cost|price|pricing|fee|charge|pay|paid|spend|budget|USD|dollar)s?\b",
    re.IGNORECASE,
)
_OWN_PARAMETERS = re.compile(r"\bawk\b|\bsed\b|\bperl\b|\w=\"?\$[1-9]|dirname \"?\$0|Usage: \$0")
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
    yield from _check_dollars(lines)
    for line in lines:
        if "!`" in line.text and any(_ends_code_span(found) for found in INJECTION.finditer(line.text)):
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


def _check_dollars(lines: list[Line]) -> Iterator[Finding]:
    """`$1` may well be meant as an argument, so it is reported only where it reads as money or as code's own."""
    hits = [
        (line.number, found["placeholder"])
        for line in lines
        if "$" in line.text and _means_itself(line)
        for found in _POSITIONAL.finditer(line.text)
        if found["placeholder"]
    ]
    if hits:
        number, text = hits[0]
        more = f" (and {len(hits) - 1} more like it)" if len(hits) > 1 else ""
        yield Finding("overwritten", f"an argument would replace {text}{more}; write \\{text} to keep it", number)


def _means_itself(line: Line) -> bool:
    in_other_language = line.language is not None and line.language not in SHELLS
    return in_other_language or bool(_MONEY.search(line.text) or _OWN_PARAMETERS.search(line.text))


def _ends_code_span(injection: re.Match[str]) -> bool:
    return bool(injection["inline"]) and injection.string.count("`", 0, injection.start()) % 2 == 1
