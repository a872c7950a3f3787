"""Runs a plan's trials in this process, with its models opened and its sandboxes prepared once."""

import asyncio
import traceback
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from pathlib import Path

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.sandbox import Policy
from ..environments.policy import SkillSettings, prepare_policy, with_own_tools
from ..record import Cell, PlannedTrial, Record, error_detail
from ..run import Plan
from ..skills.snapshot import Snapshot
from ..suites.case import Case
from ..trial.run import run_trial
from .engine import Runner
from .opening import OpeningModel
from .redaction import Redactor

OpenRunner = Callable[[Plan, Mapping[str, Snapshot], tuple[Path, ...]], AbstractAsyncContextManager[Runner]]
"""Takes the snapshots by digest, and the folders that no trial may see."""


def case_of(cell: Cell, snapshots: Mapping[str, Snapshot]) -> Case:
    return snapshots[cell.snapshot].suite.cases[cell.axes["case"]]


def policy_for(plan: Plan, snapshot: Snapshot, hidden: tuple[Path, ...]) -> Policy:
    base = Policy(confined=plan.confined, hidden=(*hidden, Path(snapshot.origin).resolve()))
    files = {path: file.content for path, file in snapshot.flattened().items()}
    needs, base = with_own_tools(plan.project.skills.get(snapshot.name, SkillSettings()), snapshot.tools, base)
    return prepare_policy(needs, files, base)


@asynccontextmanager
async def open_runner(plan: Plan, snapshots: Mapping[str, Snapshot], hidden: tuple[Path, ...]) -> AsyncIterator[Runner]:
    """A model or skill that proves unusable here costs nothing: each of its trials is an error that says why."""
    project = plan.project
    policies: dict[str, Policy | MeasurementError] = {}
    for digest, snapshot in snapshots.items():
        try:
            policies[digest] = await asyncio.to_thread(policy_for, plan, snapshot, hidden)
        except MeasurementError as problem:
            policies[digest] = problem
    redact = Redactor(project)

    async with AsyncExitStack() as stack:
        models = {
            name: await stack.enter_async_context(OpeningModel(name, model)) for name, model in project.models.items()
        }
        judge = None
        if project.judge and any(case_of(cell, snapshots).needs_judge for cell in plan.cells):
            # A judge calls no tool, so its server need not take any.
            settings = project.judge.model_copy(update={"tools": "text"})
            judge = await stack.enter_async_context(OpeningModel(project.judge.model, settings))

        async def measure(trial: PlannedTrial) -> Record:
            opening, snapshot = models[trial.cell.axes["model"]], snapshots[trial.cell.snapshot]
            policy = policies[snapshot.digest]
            if isinstance(policy, MeasurementError):
                raise policy.with_traceback(None)
            grader = await judge.checked() if judge and case_of(trial.cell, snapshots).needs_judge else None
            model = await opening.checked()
            repeats = project.judge.repeats if project.judge else 1
            return await run_trial(trial, snapshot, model=model, judge=grader, judge_repeats=repeats, policy=policy)

        async def run(trial: PlannedTrial) -> Record:
            try:
                record = await measure(trial)
            except MeasurementError as problem:
                record = Record(trial=trial, outcome="error", cause=problem.cause, detail=error_detail(problem, trial))
            except Exception:
                detail = f"A fault in skilltrial itself:\n{traceback.format_exc(limit=-4)}"
                record = Record(
                    trial=trial, outcome="error", cause=Cause.HARNESS, detail=detail, recourse=Cause.HARNESS.retry
                )
            return redact(record)

        yield run
