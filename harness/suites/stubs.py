"""Stand-ins for outside programs, which answer from the fixture and note how they were called."""

import shlex

from pydantic import Field

from ...fixtures.fixture import Fixture
from ...fixtures.oracles import Expected, Oracle
from ...fixtures.spec import Spec, Text
from ...fixtures.tree import File, Tree


class StubReply(Spec):
    when: Text = ""
    """Text that the arguments hold, once joined by spaces. The first reply that fits is used."""
    output: Expected = ""
    """What it prints: text, or an oracle such as `{content: FILE}`."""
    exit: int = Field(0, ge=0, le=255)


async def stub_files(name: str, replies: list[StubReply], fixture: Fixture) -> Tree:
    """The program, and beside it what it prints."""
    tree: Tree = {}
    lines = ["#!/bin/sh", f'printf \'%s\\0\' "$*" >> "${{0%/*}}/{call_log(name)}"', 'case "$*" in']
    for number, reply in enumerate(replies):
        text = await reply.output.value(fixture) if isinstance(reply.output, Oracle) else reply.output
        tree[f".{name}.{number}"] = File((text if text.endswith("\n") or not text else f"{text}\n").encode())
        printing = f'command -p cat "${{0%/*}}/.{name}.{number}"'
        lines.append(f"  *{shlex.quote(reply.when)}*) {printing}; exit {reply.exit};;")
    lines += ["esac", f"printf '%s\\n' \"{name}: cannot do this here: $*\" >&2", "exit 1", ""]
    return tree | {name: File("\n".join(lines).encode(), executable=True)}


def call_log(name: str) -> str:
    return f".{name}.calls"
