"""Finds the small breaks that can be made in a skill's Markdown: in its steps, sections, rules and numbers."""

import re
from collections.abc import Iterator
from itertools import accumulate

from .edits import Edit, moved

_OPPOSITES = {
    b"never": b"always",
    b"always": b"never",
    b"do not": b"do",
    b"don't": b"do",
    "don’t".encode(): b"do",
    b"must never": b"must always",
    b"must always": b"must never",
    b"must not": b"must",
    b"must": b"must not",
}
_CODE_OR_ADDRESS = rb"`[^`\n]*`|\]\([^)\n]*\)|\w+://\S+|<!--.*?-->"
_RULE = re.compile(rb"%s|(?<![\w-])(%s)(?![\w-])" % (_CODE_OR_ADDRESS, b"|".join(_OPPOSITES)), re.IGNORECASE)
_NUMBER = re.compile(
    rb"^[ \t>]*\d+[.)]|^[ \t]*#.*|\]\([^)\n]*\)|\w+://\S+|<!--.*?-->|\b(?:step|phase|section|python) \d+"
    rb"|(?<![\w.,$#/\[-])(\d+(?:\.\d+)?)(?![\w/\]]|[.,-]\d)",
    re.IGNORECASE | re.MULTILINE,
)
_STEPS = ("paragraph_open", "fence", "code_block", "table_open")


def prose_edits(content: bytes, body_line: int = 1) -> list[Edit]:
    """Lists the breaks in a Markdown file, from the line on which its body starts."""
    from markdown_it import MarkdownIt

    lines = content.splitlines(keepends=True)
    offsets = list(accumulate(map(len, lines), initial=0))[body_line - 1 :]
    if not offsets or not content[offsets[0] :].strip():
        return []
    parser = MarkdownIt().enable("table").disable("inline")
    tokens = parser.parse(content[offsets[0] :].decode("utf-8-sig", "replace"))

    edits = [Edit("empty body", offsets[0], len(content), b"")]
    open_sections: list[tuple[str, int]] = []
    for token in tokens:
        if not token.map:
            continue
        start, end = (offsets[min(line, len(offsets) - 1)] for line in token.map)
        if token.type == "heading_open" and not token.level:
            while open_sections and open_sections[-1][0] >= token.tag:
                edits.append(Edit("dropped section", open_sections.pop()[1], start, b""))
            open_sections.append((token.tag, start))
        elif token.type == "list_item_open" or (token.type in _STEPS and not token.level):
            edits.append(Edit("dropped step", start, end, b""))
        if token.type in ("paragraph_open", "tr_open"):
            edits += [*_flipped_rules(content, start, end), *_changed_numbers(content, start, end)]
        elif token.type == "fence" and token.info.strip() in ("bash", "sh", "shell"):
            edits += _changed_numbers(content, start, end)
    edits += [Edit("dropped section", start, len(content), b"") for _, start in open_sections]
    edits = [edit for edit in edits if content[edit.start : edit.end].strip()]
    # A body of one step or one section is dropped once, as the empty body.
    return sorted({edit[1:]: edit for edit in reversed(edits)}.values(), key=lambda edit: (edit.start, edit))


def _flipped_rules(content: bytes, start: int, end: int) -> Iterator[Edit]:
    for found in _RULE.finditer(content, start, end):
        if word := found[1]:
            opposite = _OPPOSITES[word.lower()]
            cased = opposite.upper() if word.isupper() else opposite.capitalize() if word[:1].isupper() else opposite
            yield Edit("flipped rule", *found.span(1), cased)


def _changed_numbers(content: bytes, start: int, end: int) -> Iterator[Edit]:
    for found in _NUMBER.finditer(content, start, end):
        if found[1] and (number := moved(found[1])):
            yield Edit("changed number", *found.span(1), number)
