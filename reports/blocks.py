"""The pieces that a report is made of. They hold plain text: the terminal, Markdown and HTML each escape it."""

from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from .tallies import Tally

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


class Entry(NamedTuple):
    text: str
    tone: Tone = "plain"
    """Of its first line."""
    tally: "Tally | None" = None
    """The trials behind it, for a format that can lead to them."""


class Table(NamedTuple):
    columns: list[str]
    """The first names the row."""
    rows: list[list[Entry]]


Block = Heading | Paragraph | Quote | Command | Table


def row(*entries: str | Entry) -> list[Entry]:
    return [Entry(entry) if isinstance(entry, str) else entry for entry in entries]
