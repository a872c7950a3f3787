"""The steps that every kind of run goes through, with or without Prefect."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

from skilltrial.errors import InputError, MeasurementError

from ..harness.record import Record
from ..harness.run import Finding, Run, Verdict
from ..harness.running.budget import Budget
from ..harness.running.engine import Engine, Planner
from ..harness.running.runner import OpenRunner
from ..harness.store import Store
from ..harness.store.counts import error_causes
from ..harness.wording import command
from .progress import progress_bar


class Job(Planner, Protocol):
    """One kind of run: it chooses the trials and says what they showed. It starts from what the store already holds."""

    remaining: int | None
    """How many trials it will plan, if it knows."""

    def verdict(self, stopped: str | None) -> Verdict:
        """`stopped` says why no further trial could start, if anything did."""
        ...


JobType = Callable[[Store, Run], Job]


async def carry_out(store: Store, run: Run, job_type: JobType, open_runner: OpenRunner) -> None:
    """Does the run's outstanding trials, and stores its verdict."""
    project = run.plan.project
    resume = "Every finished trial is stored. Do the rest with: " + command("run", f"--resume={run.id}", store.folder)
    if run.plan.product_version != version("skilltrial"):
        raise InputError(
            f"Run {run.id} was begun by skilltrial {run.plan.product_version}, and this is {version('skilltrial')}, "
            "whose fixtures and checks may differ. Resume it with that version, or start a new run."
        )
    with store.claim(run.id, f"Run {run.id}"):
        job, budget = job_type(store, run), Budget(project.max_trials, project.max_cost)
        try:
            with _interruption() as interruption:
                await _run_trials(store, run, job, budget, open_runner)
            run.verdict = job.verdict(interruption.reason or budget.limit_reached)
            run.verdict.interrupted = bool(interruption.reason)
            if interruption.reason and run.verdict.status in ("pass", "measured"):
                run.verdict.status = "inconclusive"
            if interruption.reason or (run.verdict.status == "error" and _resume_helps(store, run)):
                run.verdict.findings.append(Finding(status="note", subject="resume", text=resume))
            store.save_run(run)
        except MeasurementError as fault:
            raise MeasurementError(fault.cause, f"{fault} {resume}") from fault


def _resume_helps(store: Store, run: Run) -> bool:
    return any(cause.resume_helps for cause in error_causes(store, run))


async def _run_trials(store: Store, run: Run, job: Job, budget: Budget, open_runner: OpenRunner) -> None:
    if job.remaining == 0:
        return
    snapshots = {digest: store.snapshot(run, digest) for digest in run.plan.versions}
    async with open_runner(run.plan, snapshots, (store.folder.resolve(), Path.cwd())) as runner:
        with progress_bar(job.remaining) as advance:

            def keep(record: Record) -> int:
                advance(record)
                return store.add(run, record)

            await Engine(job, runner, keep, run.plan.project.concurrency, budget).run()


@dataclass
class _Interruption:
    reason: str | None = None


@contextmanager
def _interruption() -> Iterator[_Interruption]:
    """Turns Ctrl-C and SIGTERM into an orderly end of the block, so that what was learned is still reported."""
    interruption, task, loop = _Interruption(), asyncio.current_task(), asyncio.get_running_loop()
    assert task

    def interrupt(number: int, _: object) -> None:
        if not interruption.reason:
            interruption.reason = f"it was interrupted by {signal.Signals(number).name}"
            loop.call_soon_threadsafe(task.cancel)

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield interruption
    except asyncio.CancelledError:
        if not interruption.reason:
            raise
        task.uncancel()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
