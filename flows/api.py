"""skilltrial from Python: a script, a test or a notebook."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from ..harness.planning import Draft, draft_matrix
from ..harness.request import Request
from ..harness.run import Finding, Verdict
from ..harness.store import Store
from .steps import run_directly

if TYPE_CHECKING:
    import pandas as pd

    from ..reports.summary import Summary

__all__ = ["Options", "Results", "load", "run"]


class Options(TypedDict, total=False):
    """The options of `skilltrial run`. One that can repeat takes a value or a list."""

    model: str | list[str]
    header: str | list[str]
    host: str | list[str]
    location: str | list[str]
    case: str | list[str]
    lift: bool
    trials: int
    seed: int
    concurrency: int
    base_url: str
    judge: str
    threshold: float
    max_trials: int
    max_cost: float
    store: str | Path
    config: str | Path
    sandbox: bool


@dataclass(frozen=True, eq=False)
class Results:
    run: str
    verdict: Verdict | None
    """None if the run never finished."""
    notes: list[Finding]
    """What was left out of the run, and why."""
    cells: "pd.DataFrame" = field(repr=False)
    """One row a cell: its axes, `passed`, `failed`, `errors`, `rate`, `low`, `high`, `causes`, ..."""
    trials: "pd.DataFrame" = field(repr=False)
    """One row a trial: the `id` that `show` takes, its axes, `outcome`, `cause`, `score`, ..."""


def run(*targets: str | Path, **options: Unpack[Options]) -> Results:
    """Runs and stores suites as `skilltrial run --direct` does. Bad input raises `InputError`."""
    return _results(run_draft(draft_matrix(list(map(str, targets)), _request(dict(options)))))


def load(run: str | None = None, *, store: str | Path = Request.store) -> Results:
    """A stored run, by default the latest."""
    from ..reports.summary import summarize

    with Store(Path(store)) as opened:
        return _results(summarize(opened, opened.run(run)))


def run_draft(draft: Draft) -> "Summary":
    """In a thread of its own, because the caller's may already run an event loop, as a notebook's does."""
    with Store(draft.request.store, create=True) as store:
        run_id = draft.start(store).id
    loop = asyncio.new_event_loop()
    task = loop.create_task(run_directly(store.folder, run_id))

    async def outcome() -> "Summary":
        return await task

    def work() -> "Summary":
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(outcome())

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(work).result()
        finally:
            # After Ctrl-C, the trials must not go on spending. A loop that finished is closed already.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(task.cancel)


def _request(options: dict[str, Any]) -> Request:
    defaults = vars(Request())
    for name, value in options.items():
        if isinstance(value, str) and isinstance(defaults.get(name), list):
            options[name] = [value]
        elif isinstance(value, str) and name in ("store", "config"):
            options[name] = Path(value)
    return Request(**options)


def _results(summary: "Summary") -> Results:
    return Results(summary.run.id, summary.run.verdict, summary.run.plan.notes, summary.cells, summary.trials)
