"""Runs a plan's trials in this process, with its models opened and its sandboxes prepared once."""

import asyncio
import logging
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Self

from skilltrial.causes import Cause, Retry
from skilltrial.errors import InputError, MeasurementError

from ..agent.providers.conversation import Model
from ..agent.providers.registry import open_model
from ..agent.providers.settings import ModelSettings
from ..agent.sandbox import Policy
from .environments.policy import SkillSettings, prepare_policy, with_own_tools
from .record import Cell, PlannedTrial, Record, error_detail
from .redaction import Redactor
from .run import Plan
from .skills.snapshot import Snapshot
from .suites.case import Case
from .trial.run import run_trial

logger = logging.getLogger(__name__)

QUIET_SECONDS = 15

Runner = Callable[[PlannedTrial], Awaitable[Record]]
"""Runs one trial, here or on a worker. A fault comes back as a record, never as an exception."""

OpenRunner = Callable[[Plan, Mapping[str, Snapshot], tuple[Path, ...]], AbstractAsyncContextManager[Runner]]
"""Takes the snapshots by digest, and the folders that no trial may see."""


def case_of(cell: Cell, snapshots: Mapping[str, Snapshot]) -> Case:
    return snapshots[cell.snapshot].suite.cases[cell.axes["case"]]


def policy_for(plan: Plan, snapshot: Snapshot, hidden: tuple[Path, ...]) -> Policy:
    base = Policy(confined=plan.confined, hidden=(*hidden, Path(snapshot.origin).resolve()))
    files = {path: file.content for path, file in snapshot.flattened().items()}
    needs, base = with_own_tools(plan.settings.skills.get(snapshot.name, SkillSettings()), snapshot.tools, base)
    return prepare_policy(needs, files, base)


@asynccontextmanager
async def open_runner(plan: Plan, snapshots: Mapping[str, Snapshot], hidden: tuple[Path, ...]) -> AsyncIterator[Runner]:
    """Opens the models and prepares the sandboxes. Each trial of one that proves unusable is an error that says why."""
    settings = plan.settings
    policies: dict[str, Policy | MeasurementError] = {}
    for digest, snapshot in snapshots.items():
        try:
            policies[digest] = await asyncio.to_thread(policy_for, plan, snapshot, hidden)
        except MeasurementError as problem:
            policies[digest] = problem
    redact = Redactor(settings)

    async with AsyncExitStack() as stack:
        models = {
            name: await stack.enter_async_context(_OpeningModel(name, model)) for name, model in settings.models.items()
        }
        judge = None
        if settings.judge and any(case_of(cell, snapshots).needs_judge for cell in plan.cells):
            # A judge calls no tool, so its server need not take any.
            without_tools = settings.judge.model_copy(update={"tools": "text"})
            judge = await stack.enter_async_context(_OpeningModel(settings.judge.model, without_tools))

        async def measure(trial: PlannedTrial) -> Record:
            opening, snapshot = models[trial.cell.axes["model"]], snapshots[trial.cell.snapshot]
            policy = policies[snapshot.digest]
            if isinstance(policy, MeasurementError):
                raise policy.with_traceback(None)
            grader = await judge.checked() if judge and case_of(trial.cell, snapshots).needs_judge else None
            model = await opening.checked()
            repeats = settings.judge.repeats if settings.judge else 1
            return await run_trial(trial, snapshot, model=model, judge=grader, judge_repeats=repeats, policy=policy)

        async def run(trial: PlannedTrial) -> Record:
            try:
                record = await measure(trial)
            except MeasurementError as problem:
                record = Record(trial=trial, outcome="error", cause=problem.cause, detail=error_detail(problem, trial))
            except InputError as problem:
                # Planning accepted these names, so this process, such as a Dask worker, has other extensions.
                detail = f"{problem}\nInstall the extensions that the run was planned with wherever its trials run."
                record = Record(trial=trial, outcome="error", cause=Cause.EXTENSION_FAILED, detail=detail)
            except Exception:
                detail = f"A fault in skilltrial itself:\n{traceback.format_exc(limit=-4)}"
                record = Record(
                    trial=trial, outcome="error", cause=Cause.HARNESS, detail=detail, recourse=Cause.HARNESS.retry
                )
            return redact(record)

        yield run


class _OpeningModel:
    """Opens a model and runs its preflight in the background, for all of its trials to wait on."""

    def __init__(self, name: str, settings: ModelSettings) -> None:
        self._resources = AsyncExitStack()
        self._checking = asyncio.create_task(self._open_and_check(name, settings))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._checking.cancel()
        await asyncio.gather(self._checking, return_exceptions=True)
        await self._resources.aclose()

    async def checked(self) -> Model:
        """Waits for the model. Raises `MeasurementError` if it could not be opened, or failed its preflight."""
        # One trial's cancellation must not reach a task that the others wait for.
        return await asyncio.shield(self._checking)

    async def _open_and_check(self, name: str, settings: ModelSettings) -> Model:
        model = await self._resources.enter_async_context(open_model(name, settings))
        waiting = f"Still waiting for {model.name} to answer its first request."
        notice = asyncio.get_running_loop().call_later(QUIET_SECONDS, logger.warning, waiting)
        try:
            await model.preflight()
        except MeasurementError as error:
            if error.retry is not Retry.AT_END:
                raise
            await model.preflight()  # like a trial, it gets a second attempt
        finally:
            notice.cancel()
        return model
