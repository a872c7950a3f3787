"""An edit to one of a skill's files, and how it is shown as a diff."""

import re
from decimal import Decimal
from typing import NamedTuple

_CONTEXT = 60
"""Bytes of a long line that a diff shows on each side of the edit."""


class Edit(NamedTuple):
    operator: str
    start: int
    end: int
    replacement: bytes | None
    """What takes the place of those bytes. None removes the file."""

    def applied_to(self, content: bytes) -> bytes:
        return content[: self.start] + (self.replacement or b"") + content[self.end :]

    def line_in(self, content: bytes) -> int:
        return content.count(b"\n", 0, self.start) + 1

    def diff(self, content: bytes) -> str:
        """Writes the line as it was after a `-`, and as it is now after a `+` unless it was dropped."""
        if self.replacement is None:
            return "- (the whole file)"
        old = content[self.start : self.end]
        if not self.replacement:
            first, *more = old.strip().splitlines()
            rest = f" (and {len(more):,} more line{'s' * (len(more) > 1)})" * bool(more)
            return f"- {_text(first[: 2 * _CONTEXT])}{'...' * (len(first) > 2 * _CONTEXT)}{rest}"
        before = content[content.rfind(b"\n", 0, self.start) + 1 : self.start].lstrip()
        after = content[self.end :].partition(b"\n")[0].rstrip()
        before = b"..." * (len(before) > _CONTEXT) + before[-_CONTEXT:]
        after = after[:_CONTEXT] + b"..." * (len(after) > _CONTEXT)
        if len(old) > 2 * _CONTEXT and old not in self.replacement:
            old = old[: 2 * _CONTEXT] + b"..."
        return f"- {_text(before + old + after)}\n+ {_text(before + self.replacement + after)}"


def moved(number: bytes) -> bytes | None:
    """Adds one to the last digit of a plain decimal number, so that 3 becomes 4 and 0.05 becomes 0.06."""
    if not re.fullmatch(rb"(?:0|[1-9][\d_]{0,19})?(?:\.\d{1,20})?", number):
        return None
    value = Decimal(number.decode().replace("_", ""))
    return f"{value + Decimal(1).scaleb(-len(number.partition(b'.')[2])):f}".encode()


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace")
