"""The nightly flow, and serving it on a schedule."""

import asyncio
import os
import re
import tempfile
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from prefect import flow, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import State
from prefect.client.schemas.schedules import CronSchedule
from prefect.runtime import deployment, flow_run
from prefect.states import Completed, Failed
from prefect.types.entrypoint import EntrypointType
from skilltrial.errors import InputError

from ...harness.request import Request
from ...harness.skills.folders import cache_folder
from ..orchestration import run_steps
from .mishaps import mishaps_reported
from .planning import draft_night, tonight


@flow(name="skilltrial-nightly", persist_result=False)
def nightly_flow(folder: Path, targets: list[str], request: Request, dask: str | None = None) -> State:
    """One night. Keys come from the environment of the serving process, and are never parameters."""
    if _a_later_night_is_due():
        return Completed(name="Skipped", message="A later night is already due.")
    os.chdir(folder)
    with mishaps_reported(request), tonight(draft_night(targets, request)) as run:
        verdict = asyncio.run(run_steps(request.store, run.id, dask)).unquote().run.verdict
    assert verdict
    return (Failed if verdict.exit_code else Completed)(name=verdict.status.capitalize(), message=verdict.headline)


def _a_later_night_is_due() -> bool:
    """After a week's downtime, one night should run and not seven."""
    if not deployment.id:
        return False
    waiting = {
        "deployment_id": {"any_": [deployment.id]},
        "state": {"type": {"any_": ["SCHEDULED"]}},
        "expected_start_time": {"after_": flow_run.scheduled_start_time, "before_": datetime.now(UTC)},
    }
    with get_client(sync_client=True) as client:
        return bool(client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(waiting), limit=1))


def serve(cron: str, targets: list[str], request: Request, dask: str | None) -> None:
    """One deployment for each store, so that serving again updates it."""
    folder = Path.cwd()
    project = re.sub(r"\W+", "-", folder.name)
    # Prefect makes a folder of a fixed name in the temporary one, which only the machine's first user could then use.
    scratch = cache_folder() / "serving"
    scratch.mkdir(parents=True, exist_ok=True)
    tempfile.tempdir = str(scratch)
    nightly_flow.serve(
        name=f"{project}-{sha256(bytes(request.store.resolve())).hexdigest()[:6]}",
        cron=cron,
        parameters={"folder": folder, "targets": targets, "request": request, "dask": dask},
        limit=1,
        pause_on_shutdown=False,
        print_starting_message=False,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


def check_cron(cron: str) -> None:
    try:
        CronSchedule(cron=cron)
    except ValueError:
        raise InputError(
            f"--cron {cron}: is not a cron expression. For 03:00 every night: --cron '0 3 * * *'"
        ) from None
