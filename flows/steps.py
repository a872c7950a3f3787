"""A stored run, carried to its report. The Prefect flow makes a task of each step, and `--direct` just calls them."""

import asyncio
import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ..harness.store import Store
from .evaluate import Evaluation
from .gate.job import GateJob
from .job import JobType, carry_out

if TYPE_CHECKING:
    from ..reports.summary import Summary

_JOBS: dict[str, JobType] = {"run": Evaluation, "gate": GateJob}


async def measure(store_folder: Path, run_id: str) -> None:
    # pandas loads while the first trials wait for their model.
    loading = asyncio.create_task(asyncio.to_thread(import_module, "..reports.summary", __package__))
    with Store(store_folder) as store:
        run = store.run(run_id)
        await carry_out(store, run, _JOBS[run.plan.kind])
    await loading


def publish(store_folder: Path, run_id: str) -> "Summary":
    from ..reports.formats import render
    from ..reports.summary import summarize

    with Store(store_folder) as store:
        summary = summarize(store, store.run(run_id))
    report_path(store_folder, run_id).write_text(render(summary, "html"), encoding="utf-8")
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(step_summary, "a", encoding="utf-8") as page:
            page.write(render(summary, "markdown"))
    return summary


def report_path(store_folder: Path, run_id: str) -> Path:
    return store_folder / f"{run_id}.html"


def run_directly(store_folder: Path, run_id: str) -> "Summary":
    asyncio.run(measure(store_folder, run_id))
    return publish(store_folder, run_id)
