"""Splits a SKILL.md into fields and body, without letting YAML cut or retype a value."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from skilltrial.errors import InputError
from skilltrial.yaml_reader import NestedTooDeeply, read_leniently

MAX_CHARACTERS = 100_000
MAX_DEPTH = 32
PROSE = {"description", "when_to_use", "argument-hint", "compatibility"}
"""Fields that people type as sentences, in which `#`, `:` and brackets mean themselves."""

_OPENING = re.compile(r"\s*-{3,}[^\S\n]*\n")
_CLOSING = re.compile(r"^-{3,}[^\S\n]*$", re.MULTILINE)
# A top-level key, and its value with the indented or blank lines below it.
_ENTRY = re.compile(r"^([A-Za-z][\w-]*+)[ \t]*+[:：](.*+(?>(?:\n++[^\S\n].*+)*))", re.MULTILINE)


class FrontmatterError(Exception):
    """The frontmatter has no reading that is clearly the one meant."""


@dataclass(frozen=True)
class Document:
    """A parsed SKILL.md."""

    fields: dict[str, Any]
    """The frontmatter, with keys in lower case and every scalar as the text that was typed."""
    body: str
    body_line: int
    """Where the body starts in the file, counted from one."""
    keys: tuple[str, ...] = ()
    """The keys as typed, with any repeats. The last of a repeated key counts, as in Claude Code."""
    repaired: tuple[str, ...] = ()
    """Fields that a strict YAML parser would refuse or read differently."""


@lru_cache(maxsize=512)
def parse_document(text: str) -> Document:
    """Splits a SKILL.md into its fields and body. Cached, as every trial finds the same text again."""
    opening = _OPENING.match(text)
    if not opening:
        return Document({}, text, 1)
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        raise FrontmatterError("the frontmatter is never closed; end it with a line of three dashes (---)")
    if closing.start() > MAX_CHARACTERS:
        raise FrontmatterError(f"the frontmatter is over {MAX_CHARACTERS:,} characters; move text into the body")
    # Blank lines stand in for the opening, so that YAML's line numbers are the file's.
    source = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()]
    fields, repaired = _read_fields(source)
    body = text[closing.end() :].lstrip()
    body_line = text.count("\n", 0, len(text) - len(body)) + 1
    return Document(fields, body, body_line, tuple(key for key, _ in _ENTRY.findall(source)), repaired)


def _read_fields(source: str) -> tuple[dict[str, Any], tuple[str, ...]]:
    whole = _try_load(source)
    repaired: list[str] = []

    def repair(entry: re.Match[str]) -> str:
        key = entry[1]
        parsed = whole if isinstance(whole, dict) else _try_load(entry[0])
        if isinstance(parsed, dict) and not (key.lower() in PROSE and _altered(entry, parsed)):
            return entry[0]
        repaired.append(key)
        return f"{key}: {json.dumps(_fold(entry[2]), ensure_ascii=False)}" + "\n" * entry[0].count("\n")

    mended = _ENTRY.sub(repair, source)
    try:
        fields = whole if whole and not repaired else _load(mended) or {}
    except InputError as error:
        if error.line is None:
            raise FrontmatterError("the frontmatter holds a control character; remove it") from None
        raise FrontmatterError(
            f"line {error.line}: the frontmatter is not valid YAML ({error.message}); "
            "write each field as `key: value`, and indent a value's further lines with spaces"
        ) from None
    if not isinstance(fields, dict):
        raise FrontmatterError("the frontmatter has no fields; write each as `key: value`")
    return fields, tuple(repaired)


def _fold(value: str) -> str:
    """Joins lines as YAML joins those of a plain value, leaving out lines that are only a comment."""
    lines = (line.strip() for line in value.split("\n"))
    text = "\n".join(line for number, line in enumerate(lines) if number == 0 or not line.startswith("# "))
    return re.sub(r"\n(\n*)", lambda breaks: breaks[1] or " ", text.strip())


def _altered(entry: re.Match[str], parsed: dict[str, Any]) -> bool:
    """Whether YAML made of a sentence something other than what was typed."""
    if (value := parsed.get(entry[1].lower())) is None:
        # Either no space follows the colon, or the line lies inside another field's quotes.
        return not entry[0].startswith(f"{entry[1]}: ")
    typed = _fold(entry[2])
    return not isinstance(value, str) or not (value == typed or typed.startswith(("'", '"', "|", ">", "*")))


def _try_load(source: str) -> Any:
    try:
        return _load(source)
    except InputError:
        return None


def _load(source: str) -> Any:
    try:
        return read_leniently(source, MAX_DEPTH)
    except NestedTooDeeply:
        raise FrontmatterError(f"the frontmatter is nested over {MAX_DEPTH} levels deep; flatten it") from None
