"""The pieces that a report is made of. They hold plain text: the terminal, Markdown and HTML each escape it."""

from typing import Literal, NamedTuple

Tone = Literal["plain", "good", "bad", "warning", "quiet"]


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    text: str
    tone: Tone = "plain"


class Quote(NamedTuple):
    """Verbatim text, as from a model or a program."""

    caption: str
    text: str
    tone: Tone = "plain"


class Command(NamedTuple):
    """One to copy, so it is never broken across lines."""

    text: str


class Table(NamedTuple):
    """The first column names the row. An entry's tone is that of its first line."""

    columns: list[str]
    rows: list[list[Paragraph]]


Block = Heading | Paragraph | Quote | Command | Table


def row(*entries: str | Paragraph) -> list[Paragraph]:
    return [Paragraph(entry) if isinstance(entry, str) else entry for entry in entries]
