"""`skilltrial report`: writes a stored run's report in any format."""

import sys
from pathlib import Path

from skilltrial.errors import InputError

from ..harness import DEFAULT_STORE
from ..reports import Format

_BY_SUFFIX: dict[str, Format] = {".json": "json", ".csv": "csv", ".md": "markdown", ".xml": "junit", ".html": "html"}


def report(
    run: str | None = None,
    /,
    *,
    store: Path = DEFAULT_STORE,
    format: Format | None = None,
    output: Path | None = None,
    against: str | None = None,
) -> int:
    """Report on a stored run.

    Parameters
    ----------
    run
        The run's id. The default is the latest run.
    store
        The folder that holds the runs.
    format
        The default is what the ending of --output suggests, or else table.
    output
        Write to this file instead of standard output.
    against
        Another run, to say what changed since.
    """
    from rich.console import Console

    from ..harness.store import Store
    from ..reports.formats import print_summary, render
    from ..reports.summary import summarize

    format = format or _BY_SUFFIX.get(output.suffix.lower() if output else "", "table")
    with Store(store) as opened:
        summary = summarize(opened, opened.run(run), opened.run(against) if against else None)
        if output:
            _write(output, render(summary, format))
        elif format == "table":
            print_summary(summary, Console())
        else:
            sys.stdout.buffer.write(render(summary, format).encode())
    return 0


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}. Give --output another file.") from error
