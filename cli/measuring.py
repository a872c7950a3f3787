"""The commands that make a run, such as `run`, `gate` and `mutate`. Their options come from the settings."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Annotated, Any

import cyclopts
from skilltrial.errors import InputError

from ..harness.settings import Kind, given_options, options_of
from .stored import print_result

if TYPE_CHECKING:
    from ..flows.job import Job
    from ..reports.summary import Summary

logger = logging.getLogger(__name__)

PREFECT_GRACE_SECONDS = 10
"""How long the user's Prefect server gets to record a run whose verdict has been printed."""

Flag = Annotated[bool, cyclopts.Parameter(negative=())]
Command = Callable[..., int]


@cyclopts.Parameter(name="*")
@dataclass(kw_only=True)
class Output:
    json: Flag = False
    """Print one JSON document and nothing else."""
    verbose: Flag = False
    """Log each trial, and the progress, to standard error."""
    dry_run: Flag = False
    """Estimate trials and dollars, and call no model."""


def _with_options(kind: Kind) -> Callable[[Command], Command]:
    """Shows a command's `**options` to the parser as the options of its kind."""

    def declare(command: Command) -> Command:
        targets, *own, _ = signature(command).parameters.values()
        options = [
            Parameter(
                option.singular,
                Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[
                    option.type | None,
                    cyclopts.Parameter(
                        help=option.description + " Can be repeated." * (option.singular != option.name)
                    ),
                ],
            )
            for option in options_of(kind)
        ]
        vars(command)["__signature__"] = signature(command).replace(parameters=[targets, *options, *own])
        command.__annotations__ |= {option.name: option.annotation for option in options}
        return command

    return declare


@_with_options("run")
def run(*targets: str, output: Output | None = None, resume: str | None = None, **options: Any) -> int:
    """Run suites and tabulate pass rates.

    Parameters
    ----------
    targets
        Skill folders, folders of skills, eval files, or examples such as checksum. The default is the current folder.
    resume
        Do the missing and errored trials of this run.
    """
    return _execute("run", targets, options, output or Output(), resume)


@_with_options("gate")
def gate(*targets: str, output: Output | None = None, resume: str | None = None, **options: Any) -> int:
    """Say whether a change broke a skill.

    Parameters
    ----------
    targets
        Skill folders or folders of skills. The default is the current folder.
    resume
        Carry on this gate, with the same draws.
    """
    return _execute("gate", targets, options, output or Output(), resume)


@_with_options("nightly")
def nightly(
    *targets: str,
    output: Output | None = None,
    cron: str | None = None,
    port: int = 4200,
    accept: Flag = False,
    run: str | None = None,
    **options: Any,
) -> int:
    """Run with new fixtures, and compare each cell with its earlier nights.

    Parameters
    ----------
    targets
        Skill folders or folders of skills. The default is the current folder.
    cron
        Serve a Prefect deployment on this schedule, in UTC, instead of running once.
    port
        Where the Prefect server and UI listen, unless Prefect's settings name a server (4200).
    accept
        Run nothing, and take the present level of dropped or changed cells as their new reference.
    run
        With --accept, the night whose levels to take. The default is the latest.
    """
    output = output or Output()
    if run and not accept:
        raise InputError("--run names the night for --accept. Add that, or leave out --run.")
    if accept and (cron or output.dry_run):
        raise InputError("--accept changes references now, and runs nothing. Leave out --cron and --dry-run.")
    if accept:
        from ..harness.nightly.planner import accept_levels
        from ..harness.wording import describe_axes, visible

        accepted = accept_levels(list(targets), given_options("nightly", options), run)
        print(f"Cells with a new reference: {len(accepted):,}. Each is judged against it from the next night on.")
        for axes in accepted:
            print(visible(f"  {axes['skill']}: {describe_axes({a: v for a, v in axes.items() if a != 'skill'})}"))
        return 0
    if cron and not output.dry_run:
        if options.get("direct") or output.json or options.get("seed") is not None:
            raise InputError(
                "--cron runs through Prefect, with a new seed each night. Leave out --direct, --json and --seed."
            )
        return _serve(targets, options, cron, port)
    return _execute("nightly", targets, options, output, None)


@_with_options("mutate")
def mutate(
    skill: str | None = None, /, *, output: Output | None = None, resume: str | None = None, **options: Any
) -> int:
    """Plant small breaks in a skill, and say which ones its suite catches.

    Parameters
    ----------
    skill
        The skill's folder, or an example such as checksum. The default is the current folder.
    resume
        Carry on this run, with the same mutants.
    """
    return _execute("mutate", (skill,) if skill else (), options, output or Output(), resume)


@_with_options("regrade")
def regrade(
    run: str | None = None, /, *, skill: str | None = None, json: Flag = False, verbose: Flag = False, **options: Any
) -> int:
    """Apply today's checks to a stored run.

    Parameters
    ----------
    run
        The run's id. The default is the latest run.
    skill
        The skill's folder, or a folder of skills, if no longer where the run found it.
    json
        Print one JSON document and nothing else.
    verbose
        Log each trial, and the progress, to standard error.
    """
    from ..flows.job import Job

    job = Job("regrade", [skill] if skill else [], given_options("regrade", options), regrade=run)
    return _complete(job, Output(json=json, verbose=verbose))


def _execute(kind: Kind, targets: tuple[str, ...], written: dict[str, Any], output: Output, resume: str | None) -> int:
    from ..flows.job import Job

    options = given_options(kind, written)
    if options.get("dask") and options.get("direct"):
        raise InputError("--dask works through Prefect. Leave out --direct.")
    job = Job(kind, targets, options, resume=resume)
    if output.dry_run:
        from ..harness.estimate import estimate

        if resume:
            raise InputError("--dry-run estimates a new run. Leave out --resume.")
        forecast = estimate(job.draft())
        print(forecast.model_dump_json() if output.json else forecast)
        return 0
    return _complete(job, output)


def _complete(job: "Job", output: Output) -> int:
    options = job.options
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    with _logging_to_stderr(output.verbose), job, _stopped_by_signals(job):
        stored = job.plan()
        direct = options.get("direct", stored.plan.settings.direct) and not options.get("dask")
        direct = direct or stored.plan.kind == "regrade"  # starting Prefect would take longer than the work
        wait = "" if direct else " Starting Prefect, which --direct skips."
        print(f"Run {stored.id}, seed {stored.plan.seed}.{wait}", file=sys.stderr)
        if not direct:
            return _as_flow(job, output)
        with _progress_bar(job):
            summary = job.complete()
        return _print(job, summary, output)


def _as_flow(job: "Job", output: Output) -> int:
    """Runs the flow in a thread, so that a Prefect server that dies cannot hold back a finished verdict."""
    from ..flows.prefect_server import prefect_api

    with prefect_api() as is_own:
        from ..flows.orchestration import run_as_flow

        summary, recorded = Future["Summary"](), threading.Event()

        def work() -> None:
            try:
                state = run_as_flow(job, summary.set_result)
                if not summary.done():
                    state.result()  # raises whatever ended the flow
                recorded.set()
            except BaseException as error:
                if not summary.done():
                    summary.set_exception(error)

        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        with _progress_bar(job):
            summary.result()
        exit_code = _print(job, summary.result(), output)
        thread.join(PREFECT_GRACE_SECONDS * (6 if is_own else 1))  # our own is more likely busy than dead
    if not recorded.is_set():
        logger.warning("Prefect's server did not record the end of this run. The verdict is stored all the same.")
        job.__exit__(None, None, None)
        os._exit(exit_code)  # at exit, Prefect would go on trying for minutes
    return exit_code


def _serve(targets: tuple[str, ...], written: dict[str, Any], cron: str, port: int) -> int:
    from ..flows.job import Job
    from ..flows.prefect_server import PersistentServer, prefect_api

    job = Job("nightly", targets, given_options("nightly", written))
    server = PersistentServer(job.store.folder.absolute() / "prefect", port)
    with prefect_api(server) as is_own:
        from ..flows.orchestration import check_cron, serve_nights

        job.draft()  # bad input shows now, and not at three in the morning
        check_cron(cron)
        where = f" UI: http://127.0.0.1:{port} (password in {server.password_file})." * is_own
        print(f"Serving nights at {cron} (UTC) until interrupted.{where}", file=sys.stderr)
        with job, suppress(SystemExit):  # how Prefect answers SIGTERM, which is no failed night
            serve_nights(job, cron)
    return 0


def _print(job: "Job", summary: "Summary", output: Output) -> int:
    """Prints a summary and returns its exit code."""
    from ..reports.formats import print_summary, render

    if output.json:
        print_result(render(summary, "json"))
    else:
        print_summary(summary)
    print(f"Report: {job.store.report_path(summary.run.id)}", file=sys.stderr)
    assert summary.run.verdict
    return summary.run.verdict.exit_code


class _SafeFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        from ..harness.wording import visible

        return f"skilltrial: {visible(super().format(record))}"


@contextmanager
def _logging_to_stderr(verbose: bool) -> Iterator[None]:
    package, handler = logging.getLogger("skilltrial"), logging.StreamHandler()
    handler.setFormatter(_SafeFormatter())
    handler.setLevel(logging.DEBUG if verbose else logging.WARNING)
    package.setLevel(handler.level)
    package.addHandler(handler)
    # Importing Prefect gives the root logger a handler too.
    package.propagate = False
    try:
        yield
    finally:
        package.removeHandler(handler)
        package.propagate = True


@contextmanager
def _stopped_by_signals(job: "Job") -> Iterator[None]:
    """Turns Ctrl-C and SIGTERM into an orderly end of the trials, so that what was learned is still reported."""

    def interrupt(number: int, _frame: object) -> None:
        job.stop(f"it was interrupted by {signal.Signals(number).name}")
        if not job.is_measuring:
            raise KeyboardInterrupt

    previous = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def _progress_bar(job: "Job") -> Iterator[None]:
    """Draws the job's progress on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    def draw() -> Table:
        line, progress = Table.grid(padding=(0, 1)), job.progress
        line.add_row(ProgressBar(progress.total, progress.outcomes.total(), width=30), str(progress))
        return line

    with Live(get_renderable=draw, console=Console(stderr=True), transient=True, redirect_stdout=False):
        yield
