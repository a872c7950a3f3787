"""Packs the page's data, and keeps it within a size."""

import base64
import json
import zlib
from collections.abc import Iterable
from typing import Any

from ...harness.wording import clip, visible
from ..blocks import Block, Contrast, Diff, Entry, Fold, Inset, Quote, Selection, SideBySide, Table

_LONGEST_QUOTE = 20_000


class Bundle:
    """Lines of JSON, compressed as one stream and written in base64. `assets/data.js` reads them."""

    def __init__(self, limit: int) -> None:
        """`limit` is in bytes of the page."""
        self.limit = limit
        self._compressor = zlib.compressobj()
        self._packed = bytearray()
        self._at_most = 0

    @property
    def size(self) -> int:
        return _in_base64(len(self._packed) + len(self._compressor.copy().flush()))

    def mark(self, share: float) -> int:
        """Returns the size at which this share of the room that is now left will be used."""
        size = self.size
        return size + int(share * (self.limit - size))

    def add(self, *entries: list[Any], until: float | None = None) -> bool:
        """Adds all the entries, unless the size would then pass `until` or else the limit. Says whether it did."""
        until = self.limit if until is None else until
        text = "".join(json.dumps(entry, separators=(",", ":"), allow_nan=False) + "\n" for entry in entries).encode()
        # Measuring costs more than adding, so it waits until the text might not fit even if it did not shrink.
        if (at_most := self._at_most + _in_base64(len(text) + len(text) // 100 + 16)) <= until:
            self._packed += self._compressor.compress(text)
        else:
            compressor = self._compressor.copy()
            packed = compressor.compress(text)
            if (at_most := _in_base64(len(self._packed) + len(packed) + len(compressor.copy().flush()))) > until:
                return False
            self._compressor = compressor
            self._packed += packed
        self._at_most = at_most
        return True

    def __str__(self) -> str:
        return base64.b64encode(self._packed + self._compressor.copy().flush()).decode()


def _in_base64(size: int) -> int:
    return -(-size // 3) * 4


def encoded(blocks: Iterable[Block]) -> list[list[Any]]:
    """Writes blocks as `assets/blocks.js` takes them: each a list of its kind and its fields."""
    return [[type(block).__name__, *_fields(block)] for block in blocks]


def _fields(block: Block) -> Iterable[Any]:
    match block:
        case Table():
            return [list(map(visible, block.columns)), [list(map(_entry, row)) for row in block.rows]]
        case Quote() | Contrast() | Diff():
            return (visible(clip(text, _LONGEST_QUOTE)) for text in block)
        case Fold():
            return [visible(block.title), encoded(block.blocks)]
        case Inset():
            return [encoded(block.blocks)]
        case SideBySide():
            return [block.trials, encoded(block.old), encoded(block.new)]
        case _:
            return map(_value, block)


def _entry(entry: Entry) -> list[Any]:
    if tally := entry.tally:
        shares = [share and round(share, 2) for share in (tally.rate, *tally.interval)]
        return [visible(entry.text), entry.tone, _value(Selection(tally.cells)), shares]
    return [visible(entry.text), entry.tone, _value(entry.trials)]


def _value(value: object) -> object:
    if isinstance(value, Selection):
        parts = {"cells": ",".join(map(str, value.cells)), "cause": value.cause, "check": visible(value.check)}
        return {name: part for name, part in parts.items() if part}
    return visible(value) if isinstance(value, str) else value
