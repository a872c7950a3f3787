"""Starts the command line, with process-wide settings that importing skilltrial must not change."""

import gc
import io
import os
import sys
from typing import Any, TextIO


class _Output(io.FileIO):
    """Standard output or error. A reader that closes the pipe early, as `head` does, is no error."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def _reopened(stream: TextIO) -> TextIO:
    raw = _Output(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, "backslashreplace", line_buffering=True)


def console() -> None:
    # Imports make few cycles and many objects: the default threshold spends a quarter of a short run looking at them.
    # The oldest objects then need their turn sooner, or a long run's garbage would pile up.
    gc.set_threshold(50_000, 10, 1)
    # No table here needs BLAS, whose threads would spin on the cores that trials need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout, sys.stderr = _reopened(sys.stdout), _reopened(sys.stderr)

    from .main import main

    exit_code = main()
    gc.freeze()  # spares the last collection, which frees nothing that exiting would not
    sys.exit(exit_code)


if __name__ == "__main__":
    console()
