"""The commands that work on a store: `runs`, `report`, `show`, `replay` and `prune`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators
from skilltrial.errors import InputError

from ..harness import DEFAULT_STORE
from ..reports import Format

if TYPE_CHECKING:
    from ..harness.store import Store

_BY_SUFFIX: dict[str, Format] = {".json": "json", ".csv": "csv", ".md": "markdown", ".xml": "junit", ".html": "html"}

StoreFolder = Annotated[Path, Parameter(help="The folder that keeps runs and reports.")]
TrialId = Annotated[int, Parameter(help="The trial's id, as a report gives it.")]
OfRun = Annotated[str | None, Parameter(help="Refuse the trial unless it is of this run.")]
Config = Annotated[Path | None, Parameter(help="The settings file, if not the nearest skilltrial.yaml.")]


def runs(*, store: StoreFolder = DEFAULT_STORE, json: bool = False) -> int:
    """List the stored runs, newest first.

    Parameters
    ----------
    json
        Print one JSON document and nothing else.
    """
    from json import dumps

    from ..harness.skills.folders import STORE_FILE
    from ..harness.store import Store
    from ..harness.wording import visible

    found = []
    if (store / STORE_FILE).exists() or store != DEFAULT_STORE:  # a project that has not run anything is no mistake
        with Store(store) as opened:
            found = opened.runs()
    if json:
        keys = "run", "kind", "started", "verdict"
        text = dumps({"runs": [{key: run[key] for key in keys} for run in found]}, indent=2)
    else:
        lines = (f"{r['run']}  {r['kind']:7}  {r['verdict'] or 'unfinished':12}  {r['headline'] or ''}" for r in found)
        text = "\n".join(visible(line).rstrip() for line in lines) or "No runs yet. Start one with `skilltrial run`."
    print_result(f"{text}\n")
    return 0


def print_result(text: str) -> None:
    """Prints a document as UTF-8, whatever the terminal's encoding."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.flush()


def report(
    run: str | None = None,
    /,
    *,
    store: StoreFolder = DEFAULT_STORE,
    format: Format | None = None,
    output: Path | None = None,
    against: str | None = None,
) -> int:
    """Report on a stored run.

    Parameters
    ----------
    run
        The run's id. The default is the latest run.
    format
        The default is what the ending of --output suggests, or else table.
    output
        Write to this file instead of standard output.
    against
        Another run, to say what changed since.
    """
    from ..harness.store import Store
    from ..reports.formats import print_summary, render
    from ..reports.summary import summarize

    format = format or _BY_SUFFIX.get(output.suffix.lower() if output else "", "table")
    with Store(store) as opened:
        summary = summarize(opened, opened.run(run), opened.run(against) if against else None)
        if output:
            _write(output, render(summary, format))
        elif format == "table":
            print_summary(summary)
        else:
            print_result(render(summary, format))
    return 0


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}. Give --output another file.") from error


def show(
    trial: TrialId,
    /,
    *,
    run: OfRun = None,
    store: StoreFolder = DEFAULT_STORE,
    json: bool = False,
    files: Path | None = None,
    config: Config = None,
    sandbox: bool = True,
) -> int:
    """Show one trial: the exact prompt, each command and its output, and expected against actual.

    Parameters
    ----------
    json
        Print the whole stored record as JSON.
    files
        Also write the trial's inputs and outputs into this new folder.
    sandbox
        With --no-sandbox, the suite's Python, which --files may run to rebuild the inputs, can do whatever you can.
    """
    from ..harness.record import WITHOUT_CONTENTS
    from ..harness.store import Store
    from ..reports.blocks import Paragraph, print_blocks
    from ..reports.commands import Commands
    from ..reports.transcript import transcript

    with Store(store) as opened:
        opened.require_trial(trial, run)
        record, its_run = opened.record(trial), opened.run_of(trial)
        result = opened.latest_attempt(trial)
        if files:
            _write_files(opened, trial, files, {"config": config, "sandbox": sandbox})
    if json:
        print_result(
            record.model_dump_json(indent=2, ensure_ascii=True, exclude=WITHOUT_CONTENTS | {"replies": True}) + "\n"
        )
        return 0
    blocks = list(transcript(trial, record, Commands(store, its_run)))
    if result != trial:
        blocks.insert(0, Paragraph(f"This trial was retried. Trial {result} is the one that counts.", "warning"))
    print_blocks(blocks)
    return 0


def _write_files(store: "Store", trial: int, folder: Path, options: dict[str, object]) -> None:
    import asyncio

    from ..harness.settings import load_settings
    from ..harness.trial_files import write_trial_files
    from ..harness.wording import visible

    notes = asyncio.run(write_trial_files(store, trial, folder, load_settings(options)))
    print(visible("\n".join([f"Wrote {folder / 'inputs'} and {folder / 'outputs'}.", *notes])), file=sys.stderr)


def replay(
    trial: TrialId,
    /,
    *,
    run: OfRun = None,
    store: StoreFolder = DEFAULT_STORE,
    skill: Path | None = None,
    config: Config = None,
    sandbox: bool = True,
) -> int:
    """Rebuild a trial's workspace, keep it, and rerun its commands against today's skill. No model is called.

    Parameters
    ----------
    skill
        The skill's folder, if it is no longer where the run found it.
    sandbox
        With --no-sandbox, the recorded commands can do whatever you can.
    """
    import asyncio

    from ..harness.replay import replay_trial
    from ..harness.settings import load_settings
    from ..harness.store import Store
    from ..reports.blocks import print_blocks
    from ..reports.replay import describe_replay

    with Store(store) as opened:
        opened.require_trial(trial, run)
    settings = load_settings({"store": store, "config": config, "sandbox": sandbox})
    done = asyncio.run(replay_trial(trial, settings, skill))
    print_blocks(describe_replay(done))
    return 0


def prune(
    *,
    keep_days: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=36_500))],
    store: StoreFolder = DEFAULT_STORE,
) -> int:
    """Drop old runs' traces, files, details, skills and HTML reports. Counts, causes and nightly references stay.

    Parameters
    ----------
    keep_days
        Runs that started within this many days keep everything.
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
