"""Lays a text out as a reader sees it: as lines, without Markdown's marks, each with its place in the whole."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

TITLE, PROSE, ITEM = 7, 8, 9
"""The depths below the six levels of heading. A title is a line such as "North:" or "**North**"."""
CELL = 100

_MARKER = re.compile(
    r"(?m)^(?P<lead>[ \t>]*+(?P<heading>#++ )?[*_]*+)(?P<number>\d{1,3})"
    r"(?:(?:\.\d{1,2})*(?P<dot>[.)])|(?(heading)(?:\.\d{1,2})*|(?!)))(?=[*_]*+ ++\S)"
)
_COLUMN_GAP = re.compile(r"(?<!\s)(?:\s*+[|│\t]\s*+|\s{2,}+)")
_WRAP = re.compile(r"\n(?<=.{60}[a-z]\n)(?=[a-z]+ [a-z])")  # a long line that breaks in the middle of a sentence
_JSON_OBJECT = re.compile(r"\{[^{}]*+\}")
_RULE = re.compile(r"[\s|+:=\-─-╿]*")
_ROW_NUMBERS = re.compile(r"(?i)#|no\.?|rank|row|step")
_WORDS_IN_A_NAME = 5
_MOST_NAMES = 8
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Line:
    """A line of text, a table's cell or a value in JSON."""

    text: str
    depth: int = PROSE
    """A line belongs to the nearest line above it that is less deep."""
    column: str = ""
    """What a cell's column is called, or a value's key."""
    row: tuple[str, ...] = ()
    """What a cell's row is called, or the keys and words around a value."""
    bold: tuple[str, ...] = ()
    """The passages in bold in its paragraph or cell."""


def markdown_lines(text: str) -> list[Line]:
    """The lines of a Markdown text, without list markers and struck-out words."""
    if values := _json_lines(text):
        return values
    lines: list[Line] = []
    rows: list[list[Line]] = []
    nesting, heading, number = 0, 0, ""
    for token in _markdown().parse(without_markers(text)):
        match token.type:
            case "heading_open" | "heading_close":
                heading = int(token.tag[1]) if token.nesting > 0 else 0
            case "list_item_open":
                # The markers are gone, so this is a sentence such as "42. That is all."
                nesting, number = nesting + 1, f"{token.info}. " if token.info else ""
            case "list_item_close":
                lines += [Line(number)] if number else []
                nesting, number = nesting - 1, ""
            case "tr_open":
                rows.append([])
            case "inline" if rows:
                rows[-1].append(Line(_rendered(token), bold=_bold(token)))
            case "table_close":
                lines += _cells([cell.text for cell in rows[0]], rows[1:])
                rows = []
            case "inline" if heading:
                lines.append(Line(_rendered(token), heading))
            case "inline":
                paragraph = number + _WRAP.sub(" ", _rendered(token))
                parts = plain_lines(paragraph, ITEM + nesting if nesting and not number else PROSE)
                bold = _bold(token)
                lines += [replace(part, bold=bold) for part in parts]
                number = ""
            case "fence" | "code_block":
                lines += plain_lines(token.content, ITEM + nesting)
    return lines


def plain_lines(text: str, depth: int = PROSE) -> list[Line]:
    """The lines of a plain text, which may be JSON, or have columns."""
    if values := _json_lines(text):
        return values
    lines: list[Line] = []
    texts = [line.strip() for line in text.splitlines() if not _RULE.fullmatch(line)]
    is_csv = bool(texts and re.fullmatch(r"[^\d,]++(?>(?:,[^\d\s,][^\d,]*+)+)", texts[0]))
    split = re.compile(",").split if is_csv else _COLUMN_GAP.split
    for width, group in groupby(texts, lambda line: len(split(line.strip("|│ ")))):
        block = list(group)
        if width > 1 and len(block) > 1:
            rows = [split(line.strip("|│ ")) for line in block]
            header = [""] * width if any(map(_is_value, rows[0])) else rows.pop(0)
            lines += _cells(header, [list(map(Line, row)) for row in rows])
        else:
            lines += [part for line in block for part in _parts(line, depth)]
    return lines


def rendered(text: str) -> str:
    """The words of a Markdown text, without its marks and struck-out words."""
    return "\n".join(_rendered(token) if token.children else token.content for token in _markdown().parse(text))


def without_markers(text: str) -> str:
    """Turns the numbers of list items and headings into bullets. A lone "42." is no marker: markers count up."""
    numbers = {int(marker["number"]) for marker in _MARKER.finditer(text)}

    def bullet(marker: re.Match[str]) -> str:
        number = int(marker["number"])
        is_section = marker["heading"] and "." in marker[0] and number < 10
        counts_up = (number == 1 and marker["dot"]) or not numbers.isdisjoint((number - 1, number + 1))
        return f"{marker['lead']}-" if is_section or counts_up else marker[0]

    return _MARKER.sub(bullet, text)


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # slow, and many suites need none

    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def _rendered(inline: "Token") -> str:
    parts, struck = [], 0
    for token in inline.children or ():
        if token.tag == "s":
            struck += token.nesting
        elif not struck:
            parts.append("\n" if token.tag == "br" else token.content)
    return "".join(parts)


def _bold(inline: "Token") -> tuple[str, ...]:
    return tuple(token.content for opening, token in pairwise(inline.children or ()) if opening.type == "strong_open")


def _parts(text: str, depth: int) -> list[Line]:
    """A line, followed by the values of any JSON objects that it quotes."""
    values = [value for quoted in _JSON_OBJECT.findall(text) for value in _json_lines(quoted)]
    text = _JSON_OBJECT.sub(lambda quoted: "" if _json_lines(quoted[0]) else quoted[0], text)
    is_title = depth == PROSE and (text.endswith(":") or not re.search(r"[\d.!?:]", text))
    return [Line(text, TITLE if is_title else depth), *values]


def _is_value(cell: str) -> bool:
    return bool(re.match(r"\W{0,3}\d", cell))


def _names(cells: list[str]) -> tuple[str, ...]:
    names = (cell[:_LONGEST_NAME] for cell in cells if len(cell.split()) <= _WORDS_IN_A_NAME and not _is_value(cell))
    return tuple(names)[:_MOST_NAMES]


def _cells(header: list[str], rows: list[list[Line]]) -> Iterator[Line]:
    """A table's cells. A row is called by its first cell, and by the short ones that are not numbers."""
    if _ROW_NUMBERS.fullmatch(header[0]) and [row[0].text for row in rows[:1]] == ["1"] and len(header) > 1:
        header, rows = header[1:], [row[1:] for row in rows]
    yield from (Line(cell, CELL) for cell in header if not rows)
    for row in rows:
        first, others = row[0].text[:_LONGEST_NAME], _names([cell.text for cell in row[1:]])
        for index, (title, cell) in enumerate(zip(header, row, strict=True)):
            names = (first if index else "", *(name for name in others if name != cell.text))
            yield Line(cell.text, CELL, title[:_LONGEST_NAME], names, cell.bold)


def _json_lines(text: str) -> list[Line]:
    if not text.lstrip().startswith(("{", "[")):
        return []
    try:
        return list(_values(json.loads(text, parse_int=str, parse_float=str), Line("", CELL)))
    except (ValueError, RecursionError):
        return []


def _values(thing: Any, place: Line) -> Iterator[Line]:
    """The values in JSON. Each is called by its keys, and by the words beside it in its object."""
    if isinstance(thing, dict):
        beside = _names([value for value in thing.values() if isinstance(value, str)])
        row = tuple(filter(None, (*beside, place.column, *place.row)))[: 2 * _MOST_NAMES]
        for key, value in thing.items():
            yield from _values(value, Line("", CELL, key[:_LONGEST_NAME], row))
    elif isinstance(thing, list):
        for item in thing:
            yield from _values(item, place)
    elif isinstance(thing, str):
        yield replace(place, text=thing)
