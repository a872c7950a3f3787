"""Collects one output stream of a command in bounded memory."""

import asyncio
import os
from collections.abc import Callable

from .policy import MEGABYTE

FLOOD = 64 * MEGABYTE
_CHUNK = 1 << 16

LineWatcher = Callable[[str], bool | None]


class Output:
    """Keeps the start and the end. Calls `stop` on a flood, or when `on_line` returns True or raises."""

    def __init__(self, limit: int, stop: Callable[[], None], on_line: LineWatcher | None = None) -> None:
        self._source, self.sink = os.pipe()
        self._limit, self._stop, self._on_line = limit, stop, on_line
        self._kept = bytearray()
        self._line = bytearray()
        self._size = 0
        self._open = True
        self.failure: Exception | None = None
        os.set_blocking(self._source, False)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._source, self._read)

    @property
    def truncated(self) -> bool:
        return self._size > self._limit

    @property
    def flooded(self) -> bool:
        return self._size > max(FLOOD, self._limit)

    def finish(self) -> str:
        """What has been written so far. The pipe stays open, so that a background process can go on writing."""
        for _ in range(MEGABYTE // _CHUNK):  # the most that a pipe can hold
            if not (self._open and self._read()):
                break
        if self._line:
            self._watch(b"\n")
        self._on_line = None
        if self.truncated:
            middle = self._limit // 2
            gap = f"\n[... {self._size - self._limit:,} bytes left out ...]\n".encode()
            return (self._kept[:middle] + gap + self._kept[middle:]).decode(errors="replace")
        return self._kept.decode(errors="replace")

    def close(self) -> None:
        if self._open:
            self._open = False
            self._loop.remove_reader(self._source)
            os.close(self._source)

    def _read(self) -> bool:
        try:
            chunk = os.read(self._source, _CHUNK)
        except BlockingIOError:
            return False
        self._size += len(chunk)
        self._kept += chunk
        if (excess := len(self._kept) - self._limit) > 0:
            del self._kept[self._limit // 2 : self._limit // 2 + excess]
        self._watch(chunk)
        if self.flooded:
            self._stop()
        if self.flooded or not chunk:
            self.close()
        return self._open

    def _watch(self, chunk: bytes) -> None:
        if self._on_line is None:
            return
        self._line += chunk
        if b"\n" not in chunk:
            return
        *lines, self._line = self._line.split(b"\n")
        try:
            done = any(self._on_line(line.decode(errors="replace")) for line in lines)
        except Exception as error:  # raised again by the caller of `run`, where it can be handled
            self.failure, done = error, True
        if done:
            self._on_line = None
            self._stop()
