"""Renders a summary in any format. The terminal's table and Markdown are written here."""

import html
import io
import re
from collections.abc import Callable

from rich.console import Console

from ..harness.wording import visible
from . import Format
from .answer import answer
from .blocks import (
    Block,
    Command,
    Contrast,
    Diff,
    Fold,
    Heading,
    Inset,
    Paragraph,
    Quote,
    SideBySide,
    Table,
    print_blocks,
)
from .exports import render_csv, render_json, render_junit
from .page.document import render_html
from .sections.layout import body, opening
from .summary import Summary

_MAX_MARKDOWN_LENGTH = 60_000
"""The most characters of Markdown. GitHub refuses a comment of more than 65,536."""

_ONE_SCREEN = 24

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#]|:(?=\S)|(?<=www)\.|^[-+=]|^\d+[.)](?= |$)", re.IGNORECASE)
# GitHub finds mentions and issue numbers after it has read the escapes, so only a gap in them helps.
_REFERENCE = re.compile(r"[@#](?=\w)")


def render(summary: Summary, format: Format) -> str:
    """Returns the text of a report in the given format. HTML needs the summary's store to be open."""
    renderers: dict[Format, Callable[[Summary], str]] = {
        "table": _render_table,
        "json": render_json,
        "csv": render_csv,
        "markdown": _render_markdown,
        "junit": render_junit,
        "html": render_html,
    }
    return renderers[format](summary)


def print_summary(summary: Summary, console: Console | None = None) -> None:
    """Prints the report on a terminal. Where the answer has scrolled away by the end, it is given again."""
    console, found = console or Console(), answer(summary)
    first = Paragraph(found.text, found.tone)
    with console.capture() as captured:
        print_blocks([first, *opening(summary), *body(summary)], console)
    console.file.write(text := captured.get())
    if text.count("\n") > _ONE_SCREEN:
        print_blocks([Heading("In short"), first], console)


def _render_table(summary: Summary) -> str:
    text = io.StringIO()
    print_summary(summary, Console(file=text, width=80, force_terminal=False))
    return text.getvalue()


def _render_markdown(summary: Summary) -> str:
    """Writes a report that fits a comment on a pull request, with the answer first."""
    parts = [f"## {escape_markdown(answer(summary).text)}"]
    size, cut = len(parts[0]), False
    for block in [*opening(summary), *body(summary)]:
        part = _markdown_block(block)
        if isinstance(block, Table | Fold | Diff) and len(part) > (_MAX_MARKDOWN_LENGTH - size) // 2:
            title = block.title if isinstance(block, Fold) else block.caption if isinstance(block, Diff) else "A table"
            part, cut = f"{escape_markdown(title)} (left out)", True
        size += len(part) + 2
        if size > _MAX_MARKDOWN_LENGTH:
            cut = True
            break
        parts.append(part)
    if cut:
        whole = summary.commands.report("--output", "report.html")
        parts += ["The whole report is too long for a comment. To see it:", _markdown_block(whole)]
    return "\n\n".join(parts) + "\n"


def _markdown(blocks: list[Block]) -> str:
    return "\n\n".join(map(_markdown_block, blocks))


def _markdown_block(block: Block) -> str:
    match block:
        case Heading():
            return f"### {escape_markdown(block.text)}"
        case Paragraph():
            first, _, rest = block.text.partition("\n")
            return f"{escape_markdown(first)}\n\n{_fenced(rest)}" if rest.strip() else escape_markdown(first)
        case Command():
            return _fenced(block.text)
        case Quote():
            return f"{escape_markdown(block.caption)}:\n\n{_fenced(block.text)}"
        case Contrast():
            return _markdown([Quote("Expected", block.expected), Quote("Actual", block.actual)])
        case Diff():
            return f"{escape_markdown(block.caption)}:\n\n{_fenced(block.text, 'diff')}"
        case Fold():
            title = _REFERENCE.sub("\\g<0>\u200b", " ".join(visible(block.title).split()))
            return f"<details><summary>{html.escape(title)}</summary>\n\n{_markdown(block.blocks)}\n\n</details>"
        case Inset():
            return "\n".join(f"> {line}" for line in _markdown(block.blocks).split("\n"))
        case SideBySide():
            return _markdown([Inset(block.old), Inset(block.new)])
        case Table():
            lines = [
                map(escape_markdown, block.columns),
                ["---"] * len(block.columns),
                *(["<br>".join(map(escape_markdown, entry.text.split("\n"))) for entry in row] for row in block.rows),
            ]
            return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def escape_markdown(text: str) -> str:
    """Makes text read as itself on one line of Markdown, without notifying anyone whom it mentions."""
    escaped = _MARKUP.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", " ".join(visible(text).split()))
    return _REFERENCE.sub(r"\g<0>&#8203;", escaped)


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([f"{fence}{language}", visible(text).removesuffix("\n"), fence])
