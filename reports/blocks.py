"""Defines the blocks that a report or a transcript is made of, and prints them on a terminal.

Blocks hold plain text, which each format escapes in its own way.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from ..harness.wording import counted, visible

if TYPE_CHECKING:
    from .tallies import Tally

Tone = Literal["plain", "good", "bad", "warning", "quiet"]
"""`good` passed or is better, `bad` failed or is worse, and `warning` was not measured or not settled."""

MOST_ROWS = 15


class Selection(NamedTuple):
    """Some of a run's trials, for a format that can lead to them. A part that is empty selects all."""

    cells: Sequence[int] = ()
    cause: str = ""
    check: str = ""
    """The label of a check that broke."""


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    text: str
    tone: Tone = "plain"
    trials: Selection | None = None


class Quote(NamedTuple):
    """Verbatim text, as from a model or a program."""

    caption: str
    text: str
    tone: Tone = "plain"


class Contrast(NamedTuple):
    """Two verbatim texts that should have been the same."""

    expected: str
    actual: str


class Diff(NamedTuple):
    """An edit of a file. Lines that start with + were added, and those with - removed."""

    caption: str
    text: str


class Command(NamedTuple):
    """A command to copy, which is never broken across lines."""

    text: str
    trial: int | None = None
    """The trial that it shows."""


class Entry(NamedTuple):
    """One entry of a table."""

    text: str
    tone: Tone = "plain"
    """The tone of its first line."""
    tally: "Tally | None" = None
    """The tally whose pass rate it gives."""
    trials: Selection | None = None


class Table(NamedTuple):
    columns: list[str]
    """The headings. The first column holds the names of the rows."""
    rows: list[list[Entry]]


class Fold(NamedTuple):
    """Blocks that a reader can unfold. A terminal shows only the title."""

    title: str
    blocks: "list[Block]"


class Inset(NamedTuple):
    """Blocks that are set in, such as a subagent's steps."""

    blocks: "list[Block]"


class SideBySide(NamedTuple):
    """Parts of an old and a new trial. A narrow format puts one under the other."""

    trials: tuple[int, int]
    old: "list[Block]"
    new: "list[Block]"


Block = Heading | Paragraph | Quote | Contrast | Diff | Command | Table | Fold | Inset | SideBySide
_STYLES: dict[Tone, str] = {"plain": "", "good": "green", "bad": "red", "warning": "yellow", "quiet": "dim"}
_ROW_NAME_WIDTH = 14
_COLUMN_WIDTH = 21
_DIFF_LINES = 30
# GitHub Actions obeys a line that starts with two colons, and wrapping can put any word first.
_RUNNER_COMMAND = re.compile(r"(?<!\S)::(?=\w)")


def row(*entries: str | Entry) -> list[Entry]:
    return [Entry(entry) if isinstance(entry, str) else entry for entry in entries]


def shortened_table(columns: list[str], rows: Sequence[tuple[bool, list[Entry]]]) -> Iterator[Block]:
    """Lays out rows, each given with whether it is notable. A long table folds all but its first notable rows."""
    if len(rows) <= MOST_ROWS:
        yield Table(columns, [entries for _, entries in rows])
        return
    ordered = [entries for _, entries in sorted(rows, key=lambda found: not found[0])]
    if shown := min(MOST_ROWS, sum(is_notable for is_notable, _ in rows)):
        yield Table(columns, ordered[:shown])
    yield Fold(counted(len(rows) - shown, "more row" if shown else "row"), [Table(columns, ordered[shown:])])


def print_blocks(blocks: Iterable[Block], console: Console | None = None, indent: str = "") -> None:
    """Prints blocks on a terminal or into a pipe, so that no text in them can control either."""
    console = console or Console()
    for block in blocks:
        match block:
            case Heading():
                console.print(Text(f"\n{_line(block.text)}", "bold"))
            case Paragraph():
                # A command must survive being copied, and a finding being searched for in a log.
                whole = "skilltrial " in block.text or (block.tone != "quiet" and not console.is_terminal)
                console.print(Text(indent + _escape(block.text), _STYLES[block.tone]), soft_wrap=whole)
            case Command():
                console.print(Text(f"{indent}  {_line(block.text)}", "cyan"), soft_wrap=True)
            case Quote():
                # Behind the bar, no line can pose as ours, or as a command to a CI runner.
                caption = Text(f"{indent}{_line(block.caption)}:", _STYLES[block.tone] or "bold")
                console.print(caption, soft_wrap=True)
                lines = visible(block.text).removesuffix("\n").split("\n") if block.text else []
                console.out("\n".join(f"{indent}  | {line}" for line in lines) or f"{indent}  (empty)", highlight=False)
            case Contrast():
                print_blocks([Quote("Expected", block.expected), Quote("Actual", block.actual)], console, indent)
            case Diff():
                lines = block.text.split("\n")
                lines[_DIFF_LINES:] = ["@@ more in the HTML report @@"] * (len(lines) > _DIFF_LINES)
                print_blocks([Quote(block.caption, "\n".join(lines))], console, indent)
            case Table():
                for table in _split_to_fit(block, console.width):
                    console.print(table)
            case Fold():
                print_blocks([Paragraph(f"+ {block.title} (in the HTML report)")], console, indent)
            case Inset():
                print_blocks(block.blocks, console, indent + "    ")
            case SideBySide():
                print_blocks([Inset(block.old), Inset(block.new)], console, indent)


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


def _line(text: str) -> str:
    return _escape(text).replace("\n", " ")


def _escape(text: str) -> str:
    return _RUNNER_COMMAND.sub(r"\\::", visible(text))
