"""Defines the blocks that a report or a transcript is made of, and prints them on a terminal.

Blocks hold plain text, which each format escapes in its own way.
"""

import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from ..harness.wording import visible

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
    """A command to copy, which is never broken across lines."""

    text: str


class Entry(NamedTuple):
    """One entry of a table."""

    text: str
    tone: Tone = "plain"
    """The tone of its first line."""
    tally: "Tally | None" = None
    """The trials behind it, for a format that can lead to them."""


class Table(NamedTuple):
    columns: list[str]
    """The headings. The first column holds the names of the rows."""
    rows: list[list[Entry]]


Block = Heading | Paragraph | Quote | Command | Table
_STYLES: dict[Tone, str] = {"plain": "", "good": "green", "bad": "red", "warning": "yellow", "quiet": "dim"}
_ROW_NAME_WIDTH = 14
_COLUMN_WIDTH = 21
# GitHub Actions obeys a line that starts with two colons, and wrapping can put any word first.
_RUNNER_COMMAND = re.compile(r"(?<!\S)::(?=\w)")


def print_blocks(blocks: Iterable[Block], console: Console) -> None:
    """Prints blocks on a terminal or into a pipe, so that no text in them can control either."""
    for block in blocks:
        match block:
            case Heading():
                console.print(Text(f"\n{_line(block.text)}", "bold"))
            case Paragraph():
                # A command must survive being copied, and a finding being searched for in a log.
                whole = "skilltrial " in block.text or (block.tone != "quiet" and not console.is_terminal)
                console.print(Text(_escape(block.text), _STYLES[block.tone]), soft_wrap=whole)
            case Command():
                console.print(Text(f"  {_line(_runnable(block.text))}", "cyan"), soft_wrap=True)
            case Quote():
                # Behind the bar, no line can pose as ours, or as a command to a CI runner.
                caption = Text(f"{_line(block.caption)}:", _STYLES[block.tone] or "bold")
                console.print(caption, soft_wrap=True)
                lines = visible(block.text).removesuffix("\n").split("\n") if block.text else []
                console.out("\n".join(f"  | {line}" for line in lines) or "  (empty)", highlight=False)
            case Table():
                for table in _split_to_fit(block, console.width):
                    console.print(table)


def _split_to_fit(table: Table, width: int) -> Iterator[RichTable]:
    """Splits a table that is too wide into several, each with the same row names."""
    step = max(1, (width - _ROW_NAME_WIDTH) // _COLUMN_WIDTH)
    for start in range(1, len(table.columns), step):
        shown = [0, *range(start, min(start + step, len(table.columns)))]
        part = RichTable(box=box.HORIZONTALS, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
        part.border_style = "dim"
        for column in shown:
            part.add_column(Text(_line(table.columns[column])), overflow="fold")
        for entries in table.rows:
            part.add_row(*(_entry(entries[column]) for column in shown))
        yield part


def _entry(entry: Entry) -> Text:
    first, newline, rest = _escape(entry.text).partition("\n")
    return Text.assemble((first, _STYLES[entry.tone]), newline + rest)


def _runnable(command: str) -> str:
    """Names the program as it was called where it is not on PATH, as after `make demo`."""
    program, _, arguments = command.partition(" ")
    if Path(sys.argv[0]).name == program and not shutil.which(program):
        return f"{shlex.quote(sys.argv[0])} {arguments}"
    return command


def _line(text: str) -> str:
    return _escape(text).replace("\n", " ")


def _escape(text: str) -> str:
    return _RUNNER_COMMAND.sub(r"\\::", visible(text))
