"""A stored run, carried to its report. The Prefect flow makes a task of each step, and `--direct` just calls them."""

import asyncio
import os
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from ..harness.running.runner import OpenRunner, open_runner
from ..harness.store import Store
from .job import carry_out

if TYPE_CHECKING:
    from ..reports.summary import Summary

# By name, so that a run imports only its own kind.
_JOBS = {"run": "evaluation:Evaluation", "gate": "gate.planner:GatePlanner", "nightly": "nightly.planner:NightJob"}


async def measure(store_folder: Path, run_id: str, dask: str | None = None) -> None:
    # pandas loads while the first trials wait for their model.
    loading = asyncio.create_task(asyncio.to_thread(import_module, "..reports.summary", __package__))
    with Store(store_folder) as store:
        run = store.run(run_id)
        await carry_out(store, run, resolve_name(f"skilltrial.harness.{_JOBS[run.plan.kind]}"), _runner_on(dask))
    await loading


def _runner_on(dask: str | None) -> OpenRunner:
    if dask is None:
        return open_runner
    from .dask import open_cluster

    return lambda plan, snapshots, hidden: open_cluster(dask, plan, snapshots, hidden)


async def alert(store_folder: Path, run_id: str) -> None:
    with Store(store_folder) as store:
        run = store.run(run_id)
        if run.plan.kind == "nightly" and run.verdict:
            from .nightly.alerts import send_news

            run.verdict.findings += await send_news(
                store, run.plan.project.alerts, run.verdict.findings + run.plan.notes
            )
            store.save_run(run)


def publish(store_folder: Path, run_id: str) -> "Summary":
    from ..reports.formats import render
    from ..reports.summary import summarize

    with Store(store_folder) as store:
        summary = summarize(store, store.run(run_id))
        store.save_report(run_id, render(summary, "html"))
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(step_summary, "a", encoding="utf-8") as page:
            page.write(render(summary, "markdown"))
    return summary


async def run_directly(store_folder: Path, run_id: str) -> "Summary":
    await measure(store_folder, run_id)
    await alert(store_folder, run_id)
    return publish(store_folder, run_id)
