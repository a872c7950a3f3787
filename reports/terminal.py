"""Reports and trials on a terminal, or in a pipe."""

import io
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from ..harness.wording import visible
from .blocks import Block, Command, Entry, Heading, Paragraph, Quote, Table, Tone

if TYPE_CHECKING:
    from .summary import Summary

_STYLES: dict[Tone, str] = {"plain": "", "good": "green", "bad": "red", "warning": "yellow", "quiet": "dim"}
_ROW_NAME_WIDTH = 14
_COLUMN_WIDTH = 21
# GitHub Actions obeys a line that starts with two colons, and wrapping can put any word first.
_RUNNER_COMMAND = re.compile(r"(?<!\S)::(?=\w)")


def print_summary(summary: "Summary", console: Console) -> None:
    from .outline import figures, findings, headline  # Imports pandas, which `show` does without.

    print_blocks([*figures(summary), Heading("Verdict"), *findings(summary), headline(summary)], console)


def render_table(summary: "Summary") -> str:
    text = io.StringIO()
    print_summary(summary, Console(file=text, width=80, force_terminal=False))
    return text.getvalue()


def print_blocks(blocks: Iterable[Block], console: Console) -> None:
    for block in blocks:
        match block:
            case Heading():
                console.print(Text(f"\n{_line(block.text)}", "bold"))
            case Paragraph():
                # A command must survive being copied, and a finding being searched for in a log.
                whole = "skilltrial " in block.text or (block.tone != "quiet" and not console.is_terminal)
                console.print(Text(_inert(block.text), _STYLES[block.tone]), soft_wrap=whole)
            case Command():
                console.print(Text(f"  {_line(_runnable(block.text))}", "cyan"), soft_wrap=True)
            case Quote():
                # Behind the bar, no line can pose as ours, or as a command to a CI runner.
                caption = Text(f"{_line(block.caption)}:", _STYLES[block.tone] or "bold")
                console.print(caption, soft_wrap=True)
                lines = visible(block.text).removesuffix("\n").split("\n") if block.text else []
                console.out("\n".join(f"  | {line}" for line in lines) or "  (empty)", highlight=False)
            case Table():
                for table in _fitted(block, console.width):
                    console.print(table)


def _runnable(command: str) -> str:
    """Names the program as it was called where it is not on PATH, as after `make demo`."""
    program, _, arguments = command.partition(" ")
    if Path(sys.argv[0]).name == program and not shutil.which(program):
        return f"{shlex.quote(sys.argv[0])} {arguments}"
    return command


def _inert(text: str) -> str:
    return _RUNNER_COMMAND.sub(r"\\::", visible(text))


def _line(text: str) -> str:
    return _inert(text).replace("\n", " ")


def _fitted(table: Table, width: int) -> Iterator[RichTable]:
    """Columns that do not fit go on in another table, under the same row names."""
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
    first, newline, rest = _inert(entry.text).partition("\n")
    return Text.assemble((first, _STYLES[entry.tone]), newline + rest)
