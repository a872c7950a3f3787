"""The Prefect flows, each a `Job` whose steps are tasks.

The tasks are coarse, with asyncio inside. Prefect gives each task its own event loop and several database writes,
which would cost more than a trial and rule out shared connections and rate limits.
"""

import contextvars
import logging
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from datetime import UTC, datetime
from hashlib import sha256
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import Field
from skilltrial.errors import InputError

from ..harness.run import Run
from ..harness.settings import Kind, given_options, options_of
from ..harness.skills.folders import cache_folder
from ..reports.answer import answer
from ..reports.formats import render
from ..reports.summary import Summary
from .api import Results
from .job import Job
from .prefect_server import switch_off_telemetry

switch_off_telemetry()  # Prefect reads this as it is imported

from prefect import Flow, flow, get_client, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import State
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import MissingContextError
from prefect.logging.handlers import APILogHandler
from prefect.runtime import deployment, flow_run
from prefect.states import Cancelled, Completed, Failed
from prefect.types.entrypoint import EntrypointType

CANCEL_CHECK_SECONDS = 2
_CANCELLED = "it was cancelled in Prefect"

_DESCRIPTIONS: dict[Kind, str] = {
    "run": "Runs skills' suites and tabulates their pass rates.",
    "gate": "Says whether a change broke a skill.",
    "nightly": "Runs skills' suites on new fixtures, and alerts when a pass rate has dropped.",
    "mutate": "Plants small breaks in a skill, and says which ones its suite catches.",
}
_TARGETS = "Skill folders, folders of skills, or examples such as checksum. The default is the current folder."
_FOLDER = "The project's folder, from which other paths start. The default is the current folder."


def _flow(kind: Kind, body: Callable[[dict[str, Any]], State]) -> Flow[..., Results]:
    """Makes a flow whose parameters are the command's options. Keys come from the environment, and never from these."""

    def call(*arguments: Any, **named: Any) -> Any:
        return body(signature.bind(*arguments, **named).arguments)

    options = [("targets", list[str], _TARGETS), *options_of(kind), ("folder", Path, _FOLDER)]
    parameters = [
        Parameter(
            name,
            Parameter.POSITIONAL_OR_KEYWORD,
            default=[] if hint == list[str] else None,
            annotation=Annotated[hint if hint == list[str] else hint | None, Field(description=description)],
        )
        for name, hint, description in options
        if name != "direct"
    ]
    vars(call)["__signature__"] = signature = Signature(parameters)
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    call.__name__ = call.__qualname__ = kind
    call.__module__ = "skilltrial.flows"  # where a deployment looks for it
    return flow(name=f"skilltrial-{kind}", description=_DESCRIPTIONS[kind], persist_result=False)(call)


def _from_parameters(kind: Kind, parameters: dict[str, Any]) -> State:
    if kind == "nightly" and _a_later_night_is_due():
        return Completed(name="Skipped", message="A later night is already due.")
    targets, folder = parameters.pop("targets", []), parameters.pop("folder", None)
    if folder and not Path(folder).is_dir():
        raise InputError(
            f"There is no folder {folder}. Set `folder` to the project's, on the machine that runs the flow."
        )
    with chdir(folder or Path.cwd()), Job(kind, targets, given_options(kind, parameters)) as job:
        return _take_steps(job, lambda _: None)


run = _flow("run", lambda parameters: _from_parameters("run", parameters))
gate = _flow("gate", lambda parameters: _from_parameters("gate", parameters))
nightly = _flow("nightly", lambda parameters: _from_parameters("nightly", parameters))
mutate = _flow("mutate", lambda parameters: _from_parameters("mutate", parameters))


def run_as_flow(job: Job, deliver: Callable[[Summary], None]) -> State:
    """Completes the command line's job as a flow. `deliver` gets the summary before Prefect is told the outcome."""
    the_flow = _flow(job.plan().plan.kind, lambda _: _take_steps(job, deliver))
    state = cast(State, the_flow(**_parameters_of(job), return_state=True))
    APILogHandler().flush()  # a temporary server is about to stop
    return state


def check_cron(cron: str) -> None:
    try:
        CronSchedule(cron=cron)
    except ValueError:
        example = "For 03:00 every night: --cron '0 3 * * *'"
        raise InputError(f"--cron {cron}: is not a cron expression. {example}") from None


def serve_nights(job: Job, cron: str) -> None:
    """Serves a job as a scheduled deployment. There is one for each store, so serving again updates it."""
    project = re.sub(r"\W+", "-", Path.cwd().name)
    # Prefect makes a folder of a fixed name in the temporary one, which only the machine's first user could then use.
    scratch = cache_folder() / "serving"
    scratch.mkdir(parents=True, exist_ok=True)
    tempfile.tempdir = str(scratch)
    nightly.serve(
        name=f"{project}-{sha256(bytes(job.store.folder.resolve())).hexdigest()[:6]}",
        cron=cron,
        parameters=_parameters_of(job),
        limit=1,
        pause_on_shutdown=False,
        print_starting_message=False,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


def _parameters_of(job: Job) -> dict[str, Any]:
    options = {name: value for name, value in job.options.items() if name != "direct"}
    return {"targets": job.targets, "folder": Path.cwd(), **options}


def _take_steps(job: Job, deliver: Callable[[Summary], None]) -> State:
    def step(name: str, work: Callable[[], Any]) -> Any:
        return task(name=name, cache_policy=NO_CACHE, persist_result=False)(work)()

    with _logs_forwarded():
        stored: Run = step("plan", lambda: job.plan())
        with get_client(sync_client=True) as client:
            client.set_flow_run_name(flow_run.id, stored.id)
        with _stopped_on_cancel(job) as cancelled:
            step("measure", lambda: job.measure())
        if stored.plan.kind == "nightly":
            step("alert", lambda: job.alert())
        summary: Summary = step("report", lambda: job.report())
    deliver(summary)
    verdict = stored.verdict
    assert verdict
    message = f"{verdict.status.capitalize()}: {answer(summary).whole}"
    get_run_logger().log(logging.ERROR if verdict.exit_code else logging.INFO, "%s", message)
    create_markdown_artifact(render(summary, "markdown"), key="skilltrial-pass-rates", description=stored.id)
    if cancelled.is_set():
        return Cancelled(message=message)
    return Failed(message=message) if verdict.exit_code else Completed(message=message, data=Results.of(summary))


class _ToFlowRun(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(MissingContextError):
            if flow_run.id == self.name:
                get_run_logger().log(record.levelno, "%s", record.getMessage())


@contextmanager
def _logs_forwarded() -> Iterator[None]:
    """Copies skilltrial's log to the flow run's."""
    logger, handler = logging.getLogger("skilltrial"), _ToFlowRun(logging.INFO)
    handler.name, level, propagate = flow_run.id, logger.level, logger.propagate
    logger.propagate = False  # Prefect prints the flow run's log
    logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


@contextmanager
def _stopped_on_cancel(job: Job) -> Iterator[threading.Event]:
    """Watches for a cancel in the UI. Prefect signals only the processes that it started itself."""
    cancelled, ended = threading.Event(), threading.Event()

    def watch() -> None:
        while not ended.wait(CANCEL_CHECK_SECONDS):
            # A server that is down must not cost the run.
            with suppress(Exception), get_client(sync_client=True) as client:
                state = client.read_flow_run(flow_run.id).state
                if state and (state.is_cancelling() or state.is_cancelled()):
                    cancelled.set()
                    job.stop(_CANCELLED)

    threading.Thread(target=contextvars.copy_context().run, args=(watch,), daemon=True).start()
    try:
        yield cancelled
    finally:
        ended.set()


def _a_later_night_is_due() -> bool:
    """Says whether this night was overtaken. After a week's downtime, one night should run and not seven."""
    if not deployment.id:
        return False
    waiting = {
        "deployment_id": {"any_": [deployment.id]},
        "state": {"type": {"any_": ["SCHEDULED"]}},
        "expected_start_time": {"after_": flow_run.scheduled_start_time, "before_": datetime.now(UTC)},
    }
    with get_client(sync_client=True) as client:
        return bool(client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(waiting), limit=1))
