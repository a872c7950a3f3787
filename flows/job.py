"""The one path from settings to a summary: plan, measure, alert, report.

The flows make a task of each step. The Python API and `--direct` just call them.
"""

import asyncio
import contextvars
import logging
import os
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from importlib.util import find_spec
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from skilltrial.errors import InputError, SkilltrialError
from skilltrial.version import VERSION

from ..agent.sandbox import process_restored
from ..harness.engine import Planner, Progress, measure
from ..harness.evaluation import Evaluation
from ..harness.gate.planner import GatePlanner
from ..harness.gate.planning import draft_gate
from ..harness.mutation.planner import MutationPlanner
from ..harness.mutation.planning import draft_mutation
from ..harness.nightly.planner import NightPlanner
from ..harness.planning import Draft, draft_matrix
from ..harness.race.planner import RacePlanner
from ..harness.race.planning import draft_race
from ..harness.regrade import RegradePlanner, open_regrader, original_run, start_regrade
from ..harness.run import Run
from ..harness.runner import OpenRunner, open_runner
from ..harness.settings import Alerts, Kind, Options, Settings, load_settings, with_options
from ..harness.store import Store
from ..harness.store.nightly import last_night
from ..harness.wording import command, counted
from .alerts import alert_failed_night, alert_findings, check_channels

if TYPE_CHECKING:
    from ..reports.summary import Summary

logger = logging.getLogger(__name__)

_PLANNERS: dict[Kind, Callable[[Store, Run], Planner]] = {
    "run": lambda store, run: (RacePlanner if run.plan.race else Evaluation)(store, run),
    "gate": GatePlanner,
    "nightly": NightPlanner,
    "regrade": RegradePlanner,
    "mutate": MutationPlanner,
}


class Job:
    """One run, gate, night, regrade or mutation score.

    Use it in a `with` block, which holds its store and reports a failed night.
    `resume` names a stored run to carry on, and `regrade` one to grade again, if not the latest.
    `draft` stands in for the targets and options.
    """

    def __init__(
        self,
        kind: Kind,
        targets: Sequence[str | PathLike[str]] = (),
        options: Options | None = None,
        *,
        resume: str | None = None,
        regrade: str | None = None,
        draft: Draft | None = None,
    ) -> None:
        self.kind: Kind = kind
        self.targets = [os.fspath(target) for target in targets]
        self.options = options or {}
        self.progress = Progress()
        self.is_measuring = False
        self._resume, self._regrade, self._draft = resume, regrade, draft
        self._store: Store | None = None
        self._run: Run | None = None
        self._stop = Future[str]()
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        self._resources.enter_context(process_restored())
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        with self._resources:
            if self.kind == "nightly" and error:
                self._alert_failure(error)

    def draft(self) -> Draft:
        """Works out what would be run. Bad input is refused here, before anything is stored or spent."""
        if self._draft is None:
            if self.kind == "gate":
                self._draft = draft_gate(self.targets, self.options)
            elif self.kind == "mutate":
                self._draft = draft_mutation(self.targets, self.options)
            elif self._given.race:
                self._draft = draft_race(self.targets, self.options)
            else:
                self._draft = draft_matrix(self.targets, self.options, self.kind)
            if self.kind == "nightly":
                check_channels(self._draft.settings.alerts)
        return self._draft

    @property
    def store(self) -> Store:
        if self._store is None:
            is_new = not self._resume and self.kind != "regrade"
            self._store = self._resources.enter_context(Store(self._given.store, create=is_new))
        return self._store

    def complete(self) -> "Summary":
        """Takes every step, without Prefect."""
        self.plan()
        self.measure()
        self.alert()
        return self.report()

    def plan(self) -> Run:
        """Stores the plan, or finds the run to resume. Later steps read only the store, so both go the same way."""
        if self._run is None:
            if self._given.dask and not find_spec("prefect_dask"):
                raise InputError('--dask needs the dask extra. In a clone of skilltrial: pip install ".[dask]"')
            self._run = self._stored_run() if self._resume else self._new_run()
            self._resources.enter_context(self.store.claim(self._run.id, f"Run {self._run.id}"))
        return self._run

    def measure(self) -> None:
        """Does the trials and stores the verdict."""
        run = self.plan()
        logger.info("Run %s, seed %d: %s.", run.id, run.plan.seed, counted(len(run.plan.cells), "cell"))
        planner, runner = _PLANNERS[run.plan.kind](self.store, run), self._runner()

        async def work() -> None:
            await measure(self.store, run, planner, runner, self.progress, asyncio.wrap_future(self._stop))

        self.is_measuring = True
        try:
            self._wait_for(work())
        finally:
            self.is_measuring = False

    def alert(self) -> None:
        """Sends a night's alerts."""
        if (run := self.plan()).plan.kind == "nightly":
            self._wait_for(alert_findings(self.store, run))

    def report(self) -> "Summary":
        """Summarises the run, and writes its HTML report."""
        from ..reports.answer import answer
        from ..reports.formats import render
        from ..reports.summary import summarize

        summary = summarize(self.store, self.plan())
        if verdict := summary.run.verdict:
            verdict.answer = answer(summary).text
            self.store.save_run(summary.run)
        self.store.save_report(summary.run.id, render(summary, "html"))
        if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with open(step_summary, "a", encoding="utf-8") as page:
                page.write(render(summary, "markdown"))
        return summary

    def stop(self, reason: str) -> None:
        """Ends the trials early, from any thread. What has finished is still stored and judged."""
        with suppress(InvalidStateError):
            self._stop.set_result(reason)

    @property
    def _given(self) -> Settings:
        return with_options(Settings(), self.options)

    def _new_run(self) -> Run:
        if self.kind == "regrade":
            original = original_run(self.store, self._regrade)
            # The claim also keeps `prune` away from it.
            self._resources.enter_context(self.store.claim(original.id, f"Run {original.id}, or a regrade of it,"))
            return start_regrade(self.store, original, self.store.run(self._regrade).plan, self.targets, self.options)
        draft = self.draft()
        if self.kind == "nightly":
            self._resources.enter_context(self.store.claim("nightly", "Another night"))
            # A night that was killed could not speak for itself.
            if (last := last_night(self.store)) and not last.verdict:
                resume = command("run", f"--resume={last.id}", self.store.folder)
                text = f"The night {last.id} never finished. Do the rest with: {resume}"
                self._wait_for(alert_failed_night(self.store, draft.settings.alerts, text))
        return draft.start(self.store)

    def _stored_run(self) -> Run:
        if self.targets or self.options.keys() - {"store", "direct", "dask"}:
            raise InputError("--resume uses the stored run's skills and settings. Leave out every option but --store.")
        run = self.store.run(self._resume)
        if run.plan.product_version != VERSION:
            raise InputError(
                f"Run {run.id} was begun by skilltrial {run.plan.product_version}, and this is {VERSION}"
                ", whose fixtures and checks may differ. Resume it with that version, or start a new run."
            )
        return run

    def _runner(self) -> OpenRunner:
        if (run := self.plan()).plan.regraded:
            return partial(open_regrader, self.store, run)
        if not (address := self._given.dask):
            return open_runner
        from .cluster import open_cluster

        return partial(open_cluster, address)

    def _wait_for(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs a coroutine in a thread of its own, since the caller's may already have an event loop."""
        with ThreadPoolExecutor(1) as thread:
            done = thread.submit(contextvars.copy_context().run, asyncio.run, work)
            try:
                done.exception()
            except BaseException:
                # After Ctrl-C, or Prefect's own signal to end, the trials must not go on spending.
                self.stop("it was interrupted")
                raise
        done.result()

    def _alert_failure(self, error: BaseException) -> None:
        """Sends an alert for whatever stopped a night, since nobody watches it."""
        store, alerts = None, None
        with suppress(SkilltrialError):
            alerts = load_settings(self.options).alerts
        if alerts != Alerts():
            with suppress(SkilltrialError):
                store = self.store
        # Today's settings may be the very thing that is broken. The last night's serve then.
        if alerts is None and store and (last := last_night(store)):
            alerts = last.plan.settings.alerts
        if isinstance(error, SkilltrialError):
            text = str(error)
        elif isinstance(error, Exception):  # its text may quote a secret
            text = f"It stopped on an unexpected {type(error).__name__}. Its log has the details."
        else:
            text = "It was interrupted."
        self._wait_for(alert_failed_night(store, alerts or Alerts(), text))
