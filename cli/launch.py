"""From a draft plan to what the user sees."""

import asyncio
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from skilltrial.errors import InputError

from ..flows import steps
from ..harness.planning import Draft
from ..harness.store import Store
from .options import Delivery, Request

if TYPE_CHECKING:
    from ..reports.summary import Summary


def launch(draft: Draft, delivery: Delivery) -> int:
    if delivery.dry_run:
        from ..flows.estimate import estimate

        forecast = estimate(draft)
        print(forecast.model_dump_json() if delivery.json else forecast)
        return 0
    with Store(draft.request.store, create=True) as store:
        run = draft.start(store)
    return finish(store.folder, run.id, delivery)


def carry_on(run_id: str, request: Request, delivery: Delivery, *, more_was_given: bool) -> int:
    if more_was_given or delivery.dry_run or replace(request, store=Request.store) != Request():
        raise InputError("--resume takes its skills and settings from the stored run. Give only --store besides.")
    return finish(request.store, run_id, delivery)


def finish(store_folder: Path, run_id: str, delivery: Delivery) -> int:
    with Store(store_folder) as store:
        plan, report = store.run(run_id).plan, store.report_path(run_id)
    wait = "" if delivery.direct else " Starting Prefect, which --direct skips."
    print(f"Run {run_id}, seed {plan.seed}.{wait}", file=sys.stderr)
    summary = (
        asyncio.run(steps.run_directly(store_folder, run_id))
        if delivery.direct
        else _as_flow(plan.kind, store_folder, run_id, delivery.dask)
    )
    _print(summary, delivery)
    print(f"Report: {report}", file=sys.stderr)
    assert summary.run.verdict
    return summary.run.verdict.exit_code


def _as_flow(kind: str, store_folder: Path, run_id: str, dask: str | None) -> "Summary":
    from ..flows.prefect_server import prefect_api

    with prefect_api():
        from ..flows.orchestration import run_flow

        return asyncio.run(run_flow.with_options(name=f"skilltrial-{kind}")(store_folder, run_id, dask)).unquote()


def _print(summary: "Summary", delivery: Delivery) -> None:
    from rich.console import Console

    from ..reports.formats import print_summary, render

    if delivery.json:
        print(render(summary, "json"), end="")
    else:
        print_summary(summary, Console())
