"""Starts the command line, with tuning that would be rude to apply to a program that only imports us."""

import gc
import os
import sys


def console() -> None:
    # Imports make few cycles and many objects: the default threshold spends a quarter of a short run looking at them.
    gc.set_threshold(50_000)
    # No table here needs BLAS, whose threads would spin on the cores that trials need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # pyright: ignore[reportAttributeAccessIssue]

    from .main import main

    exit_code = main()
    gc.freeze()  # spares the last collection, which frees nothing that exiting would not
    sys.exit(exit_code)


if __name__ == "__main__":
    console()
