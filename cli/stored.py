"""The commands that work on a store: `report`, `show`, `replay` and `prune`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators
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


def show(trial: int, /, *, store: Path = DEFAULT_STORE, json: bool = False) -> int:
    """Show one trial: the exact prompt, each command and its output, and expected against actual.

    Parameters
    ----------
    trial
        The trial's id, as a report gives it.
    store
        The folder that holds the runs.
    json
        Print the whole stored record as JSON.
    """
    from rich.console import Console

    from ..harness.record import WITHOUT_CONTENTS
    from ..harness.store import Store
    from ..reports.blocks import Paragraph, print_blocks
    from ..reports.transcript import transcript

    with Store(store) as opened:
        record = opened.record(trial)
        result = opened.latest_attempt(trial)
    if json:
        print(record.model_dump_json(indent=2, ensure_ascii=True, exclude=WITHOUT_CONTENTS))
        return 0
    blocks = list(transcript(trial, record, store))
    if result != trial:
        blocks.insert(0, Paragraph(f"This attempt was made again. Trial {result} is the one that counts.", "warning"))
    print_blocks(blocks, Console())
    return 0


def replay(
    trial: int,
    /,
    *,
    store: Path = DEFAULT_STORE,
    skill: Path | None = None,
    config: Path | None = None,
    sandbox: bool = True,
) -> int:
    """Rebuild a trial's workspace, keep it, and rerun its commands against today's skill. No model is called.

    Parameters
    ----------
    trial
        The trial's id, as a report gives it.
    store
        The folder that holds the runs.
    skill
        The skill's folder, if it is no longer where the run found it.
    config
        The settings file, if not the nearest skilltrial.yaml.
    sandbox
        With --no-sandbox, the recorded commands can do whatever you can.
    """
    import asyncio

    from rich.console import Console

    from ..harness.replay import replay_trial
    from ..harness.settings import load_settings
    from ..reports.blocks import print_blocks
    from ..reports.replay import account

    settings = load_settings({"store": store, "config": config, "sandbox": sandbox})
    done = asyncio.run(replay_trial(trial, settings, skill))
    print_blocks(account(done), Console())
    return 0


def prune(
    *, keep_days: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=36_500))], store: Path = DEFAULT_STORE
) -> int:
    """Drop old runs' traces, details, copies of skills and HTML reports. Counts, causes and nightly references stay.

    Parameters
    ----------
    keep_days
        Runs that started within this many days keep everything.
    store
        The folder that keeps runs and reports.
    """
    from datetime import UTC, datetime, timedelta

    from ..harness.store import Store, pruning
    from ..harness.wording import listed

    with Store(store) as opened:
        pruned = pruning.prune(opened, datetime.now(UTC) - timedelta(days=keep_days))
    print(f"Traces dropped: {pruned.traces:,}.")
    if pruned.resumable:
        print(
            f"These runs can still be resumed, so their skills were kept: {listed(pruned.resumable)}.", file=sys.stderr
        )
    return 0
