"""A summary fit for a pull request."""

import re

from ..harness.wording import command, visible
from .blocks import Block, Command, Heading, Paragraph, Quote, Table
from .outline import figures, findings, headline
from .summary import Summary

_MAX_CHARACTERS = 60_000
"""GitHub refuses a comment of more than 65,536."""

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#]|:(?=\S)|(?<=www)\.|^[-+=]|^\d+[.)](?= |$)", re.IGNORECASE)
# GitHub finds mentions and issue numbers after it has read the escapes, so only a gap in them helps.
_REFERENCE = re.compile(r"[@#](?=\w)")


def render_markdown(summary: Summary) -> str:
    parts = [f"## {escape(headline(summary).text)}"]
    size, cut = len(parts[0]), False
    for block in [*findings(summary), *figures(summary)]:
        part = _block(block)
        if isinstance(block, Table) and size + len(part) > _MAX_CHARACTERS:
            part, cut = "This table is left out.", True
        size += len(part) + 2
        if size > _MAX_CHARACTERS:
            cut = True
            break
        parts.append(part)
    if cut:
        whole = Command(command("report", summary.run.id, summary.store.folder))
        parts += ["The whole report is too long for a comment. To see it:", _block(whole)]
    return "\n\n".join(parts) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"### {escape(block.text)}"
        case Paragraph():
            first, _, rest = block.text.partition("\n")
            return f"{escape(first)}\n\n{_fenced(rest)}" if rest.strip() else escape(first)
        case Command():
            return _fenced(block.text)
        case Quote():
            return f"{escape(block.caption)}:\n\n{_fenced(block.text)}"
        case Table():
            lines = [
                map(escape, block.columns),
                ["---"] * len(block.columns),
                *(["<br>".join(map(escape, entry.text.split("\n"))) for entry in row] for row in block.rows),
            ]
            return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def escape(text: str) -> str:
    escaped = _MARKUP.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", " ".join(visible(text).split()))
    return _REFERENCE.sub(r"\g<0>&#8203;", escaped)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([f"{fence}text", visible(text).removesuffix("\n"), fence])
