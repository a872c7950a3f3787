"""Renders a summary in any format. The terminal's table and Markdown are written here."""

import io
import re
from collections.abc import Callable

from rich.console import Console

from ..harness.wording import command, visible
from . import Format
from .blocks import Block, Command, Heading, Paragraph, Quote, Table, print_blocks
from .exports import render_csv, render_json, render_junit
from .page import render_html
from .sections import body, findings, headline
from .summary import Summary

_MAX_MARKDOWN_LENGTH = 60_000
"""The most characters of Markdown. GitHub refuses a comment of more than 65,536."""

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


def print_summary(summary: Summary, console: Console) -> None:
    """Prints the report on a terminal, with the verdict last."""
    print_blocks([*body(summary), Heading("Verdict"), *findings(summary), headline(summary)], console)


def _render_table(summary: Summary) -> str:
    text = io.StringIO()
    print_summary(summary, Console(file=text, width=80, force_terminal=False))
    return text.getvalue()


def _render_markdown(summary: Summary) -> str:
    """Writes a report that fits a comment on a pull request, with the verdict first."""
    parts = [f"## {escape_markdown(headline(summary).text)}"]
    size, cut = len(parts[0]), False
    for block in [*findings(summary), *body(summary)]:
        part = _markdown_block(block)
        if isinstance(block, Table) and size + len(part) > _MAX_MARKDOWN_LENGTH:
            part, cut = "This table is left out.", True
        size += len(part) + 2
        if size > _MAX_MARKDOWN_LENGTH:
            cut = True
            break
        parts.append(part)
    if cut:
        whole = Command(command("report", summary.run.id, summary.store.folder))
        parts += ["The whole report is too long for a comment. To see it:", _markdown_block(whole)]
    return "\n\n".join(parts) + "\n"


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


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([f"{fence}text", visible(text).removesuffix("\n"), fence])
