"""The progress bar. It goes to stderr, and only to a terminal."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..harness.record import Record


@contextmanager
def progress_bar(total: int | None) -> Iterator[Callable[[Record], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (BarColumn(), MofNCompleteColumn(), "{task.description}", TimeElapsedColumn())
    counts, retried = Counter[str](), set[tuple[int, int]]()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        bar = progress.add_task("starting", total=total)

        def advance(record: Record) -> None:
            trial = record.trial.cell.index, record.trial.number
            if record.recourse == "retry" and trial not in retried:
                retried.add(trial)
                return
            counts[record.outcome] += 1
            tally = f"{counts['pass']} passed, {counts['fail']} failed, {counts['error']} errors"
            progress.update(bar, advance=1, description=tally)

        yield advance
