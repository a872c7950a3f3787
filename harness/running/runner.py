"""Runs a plan's trials in this process, with its models opened and its sandboxes prepared once."""

import asyncio
import sys
import traceback
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from ...agent.errors import Unmeasurable, Unmeasured
from ...agent.providers.conversation import Model
from ...agent.providers.registry import open_model
from ...agent.providers.settings import ModelSettings
from ...agent.sandbox import Policy
from ..environments import Needs, prepare_policy
from ..record import Cell, PlannedTrial, Record
from ..run import Plan
from ..sources.snapshot import Snapshot
from ..suites import Case
from ..trial.attempt import run_trial
from .engine import Runner
from .redaction import Redactor

QUIET_SECONDS = 15

Prepared = TypeVar("Prepared")

OpenRunner = Callable[[Plan, Mapping[str, Snapshot], tuple[Path, ...]], AbstractAsyncContextManager[Runner]]
"""Takes the snapshots by digest, and the folders that no trial may see."""


def case_of(cell: Cell, snapshots: Mapping[str, Snapshot]) -> Case:
    return snapshots[cell.snapshot].suite.cases[cell.axes["case"]]


def policy_for(plan: Plan, snapshot: Snapshot, hidden: tuple[Path, ...]) -> Policy:
    base = Policy(confined=plan.confined, hidden=(*hidden, Path(snapshot.origin).resolve()))
    files = {path: file.content for path, file in snapshot.flattened().items()}
    return prepare_policy(plan.project.skills.get(snapshot.name, Needs()), files, base)


@asynccontextmanager
async def open_runner(plan: Plan, snapshots: Mapping[str, Snapshot], hidden: tuple[Path, ...]) -> AsyncIterator[Runner]:
    """A model or skill that proves unusable here costs nothing: each of its trials is an error that says why."""
    project = plan.project
    policies: dict[str, Policy | Unmeasured] = {}
    for digest, snapshot in snapshots.items():
        try:
            policies[digest] = await asyncio.to_thread(policy_for, plan, snapshot, hidden)
        except Unmeasured as problem:
            policies[digest] = problem
    redact = Redactor(project)

    async with AsyncExitStack() as stack:
        async with asyncio.TaskGroup() as group:
            models = {name: group.create_task(_ready(stack, name, model)) for name, model in project.models.items()}
            judge = None
            if project.judge and any(case_of(cell, snapshots).needs_judge for cell in plan.cells):
                # A judge calls no tool, so its server need not take any.
                settings = project.judge.model_copy(update={"tools": "text"})
                judge = group.create_task(_ready(stack, project.judge.model, settings))

        async def run(trial: PlannedTrial) -> Record:
            axes, snapshot = trial.cell.axes, snapshots[trial.cell.snapshot]
            try:
                record = await run_trial(
                    trial,
                    snapshot,
                    model=_usable(models[axes["model"]].result()),
                    judge=_usable(judge.result()) if judge and case_of(trial.cell, snapshots).needs_judge else None,
                    judge_repeats=project.judge.repeats if project.judge else 1,
                    policy=_usable(policies[snapshot.digest]),
                )
            except Unmeasured as problem:
                record = Record(trial=trial, outcome="error", cause=problem.cause, detail=problem.message)
            except Exception:
                detail = f"A fault in skilltrial itself:\n{traceback.format_exc(limit=-4)}"
                record = Record(trial=trial, outcome="error", cause="harness", detail=detail, recourse="retry")
            return redact(record)

        yield run


async def _ready(stack: AsyncExitStack, name: str, settings: ModelSettings) -> Model | Unmeasured:
    try:
        model = await stack.enter_async_context(open_model(name, settings))
        await _preflight(model)
    except Unmeasured as problem:
        return problem
    return model


async def _preflight(model: Model) -> None:
    """No trial starts before this ends, which with a stalled server takes minutes."""
    waiting = f"skilltrial: still waiting for {model.name} to answer its first request."
    notice = asyncio.get_running_loop().call_later(QUIET_SECONDS, partial(print, waiting, file=sys.stderr))
    try:
        await model.preflight()
    except Unmeasurable:
        raise
    except Unmeasured:  # like a trial, it gets a second attempt
        await model.preflight()
    finally:
        notice.cancel()


def _usable(prepared: Prepared | Unmeasured) -> Prepared:
    if isinstance(prepared, Unmeasured):
        raise prepared.with_traceback(None)
    return prepared
