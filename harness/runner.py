"""Runs a plan's trials in this process, with its models opened and its sandboxes prepared once."""

import asyncio
import logging
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from skilltrial.causes import Cause, Retry
from skilltrial.errors import InputError, MeasurementError

from ..agent.hosts.registry import host_named
from ..agent.providers.conversation import Conversation, OpenModel, Reply
from ..agent.providers.registry import open_model
from ..agent.providers.settings import ModelSettings
from ..agent.providers.tape import Tape
from ..agent.sandbox import Policy, sandbox_kind
from .environments.policy import SkillSettings, prepare_policy, with_own_tools
from .environments.self_test import require_working_sandbox
from .machine_load import MachineLoad
from .record import Cell, PlannedTrial, Record, error_detail
from .redaction import Redactor
from .run import Plan
from .settings import Judge, Settings
from .skills.snapshot import Snapshot
from .suites.case import Case
from .trial.run import run_trial
from .trial.timeouts import failed_on_time, marked_for_replay, replay_alone

logger = logging.getLogger(__name__)

QUIET_SECONDS = 15

Runner = Callable[[PlannedTrial | Record], Awaitable[Record]]
"""Runs one trial, or replays one that timed out, here or on a worker. A fault comes back as a record."""

OpenRunner = Callable[[Plan, Mapping[str, Snapshot], tuple[Path, ...]], AbstractAsyncContextManager[Runner]]
"""Takes the snapshots by digest, and the folders that no trial may see."""


def trial_of(work: PlannedTrial | Record) -> PlannedTrial:
    return work.trial if isinstance(work, Record) else work


def case_of(cell: Cell, snapshots: Mapping[str, Snapshot]) -> Case:
    return snapshots[cell.snapshot].suite.cases[cell.axes["case"]]


def as_tried(snapshot: Snapshot, trial: PlannedTrial) -> Snapshot:
    """Returns a snapshot with the trial's mutant, if it has one."""
    if not (mutant := trial.cell.mutant):
        return snapshot
    skill = dict(snapshot.skill)
    file = skill.pop(mutant.file)
    if mutant.replacement is not None:
        content = file.content[: mutant.start] + mutant.replacement + file.content[mutant.end :]
        skill[mutant.file] = file._replace(content=content)
    case = snapshot.suite.cases[trial.cell.axes["case"]]
    # Reading the suite again could refuse the mutant, as for a file that is missing, where only a check may catch it.
    return replace(snapshot, skill=skill).with_suite(replace(snapshot.suite, cases={case.name: case}))


def policy_for(plan: Plan, snapshot: Snapshot, hidden: tuple[Path, ...]) -> Policy:
    base = Policy(confined=plan.confined, hidden=(*hidden, Path(snapshot.origin).resolve()))
    needs, base = with_own_tools(plan.settings.skills.get(snapshot.name, SkillSettings()), snapshot.tools, base)
    files = snapshot.flattened() if needs.inline_dependencies else {}
    return prepare_policy(needs, {path: file.content for path, file in files.items()}, base)


@asynccontextmanager
async def open_runner(plan: Plan, snapshots: Mapping[str, Snapshot], hidden: tuple[Path, ...]) -> AsyncIterator[Runner]:
    """Opens the models and prepares the sandboxes. Each trial of one that proves unusable is an error that says why."""
    # A resumed run or a Dask worker may be on another machine than the one that planned it.
    await asyncio.to_thread(require_working_sandbox, confined=plan.confined)
    settings = plan.settings
    policies: dict[str, Policy | MeasurementError] = {}
    for digest, snapshot in snapshots.items():
        try:
            policies[digest] = await asyncio.to_thread(policy_for, plan, snapshot, hidden)
        except MeasurementError as problem:
            policies[digest] = problem
    load = MachineLoad()
    bare = Policy(confined=plan.confined, hidden=hidden)
    versions = {host: await _host_version(host, bare) for host in {cell.axes["host"] for cell in plan.cells}}

    async with AsyncExitStack() as stack:
        models = {
            name: await stack.enter_async_context(OpeningModel(name, model)) for name, model in settings.models.items()
        }
        judge = None
        if settings.judge and any(case_of(cell, snapshots).calls_judge for cell in plan.cells):
            judge = await stack.enter_async_context(opening_judge(settings.judge))
        standby = settings.judge and JudgeOnDemand(settings.judge, stack)  # for an answer that the rules cannot read

        async def measure(work: PlannedTrial | Record) -> Record:
            trial = trial_of(work)
            opening, snapshot = models[trial.cell.axes["model"]], as_tried(snapshots[trial.cell.snapshot], trial)
            policy = policies[trial.cell.snapshot]
            if isinstance(policy, MeasurementError):
                raise policy.with_traceback(None)
            if isinstance(work, Record):
                return await replay_alone(work, snapshot, policy, await opening.checked())
            case = snapshot.suite.cases[trial.cell.axes["case"]]
            grader = await judge.checked() if judge and case.needs_judge else None
            player = await (judge or models[settings.user_model]).checked() if case.needs_player else None
            model = await opening.checked()
            repeats = settings.judge.repeats if settings.judge else 1
            platform = sandbox_kind(policy), versions[trial.cell.axes["host"]]
            trial = _with_current_offer(trial, platform, helper.version if (helper := grader or player) else "")
            tape = Tape(trial.offer.replies if trial.offer else ())
            with load.watch() as was_busy:
                record = await run_trial(
                    trial,
                    snapshot,
                    model=model.with_tape(tape),
                    judge=grader or standby,
                    judge_repeats=repeats,
                    user_model=player,
                    policy=policy,
                )
                (record.sandbox, record.host_version), record.replies = platform, tape.recorded
                return (
                    marked_for_replay(record, policy) if failed_on_time(record) and was_busy(case.timeout) else record
                )

        yield as_runner(measure, settings, snapshots)


def as_runner(measure: Runner, settings: Settings, snapshots: Mapping[str, Snapshot]) -> Runner:
    """Wraps the work on one trial, so that a fault comes back as a record and no record holds a secret."""
    redact = Redactor(settings)

    async def run(work: PlannedTrial | Record) -> Record:
        trial = trial_of(work)
        try:
            record = await measure(work)
        except Exception as fault:
            record = _fault_record(trial, fault)
        return redact(record, snapshots[trial.cell.snapshot].name)

    return run


def _with_current_offer(trial: PlannedTrial, platform: tuple[str, str], judge_version: str) -> PlannedTrial:
    """Withdraws the replies on offer if they came from another sandbox, or another version of the host or the judge."""
    if not (offer := trial.offer):
        return trial
    same_judge = all(judge_version in ("", each.judge_version) for each in offer.judgements)
    is_current = same_judge and (offer.sandbox, offer.host_version) == platform
    return trial if is_current else trial.model_copy(update={"offer": None})


def _fault_record(trial: PlannedTrial, fault: Exception) -> Record:
    """Makes the error record of a trial that a fault kept from being measured."""
    if isinstance(fault, MeasurementError):
        return Record(trial=trial, outcome="error", cause=fault.cause, detail=error_detail(fault, trial))
    if isinstance(fault, InputError):
        # Planning accepted these names, so this process, such as a Dask worker, has other extensions.
        detail = f"{fault}\nInstall the extensions that the run was planned with wherever its trials run."
        return Record(trial=trial, outcome="error", cause=Cause.EXTENSION_FAILED, detail=detail)
    detail = f"A fault in skilltrial itself:\n{''.join(traceback.format_exception(fault, limit=-4))}"
    return Record(trial=trial, outcome="error", cause=Cause.HARNESS, detail=detail, retry=Cause.HARNESS.retry)


def opening_judge(judge: Judge) -> "OpeningModel":
    """Starts to open the judge. It calls no tool, so its server need not take any."""
    return OpeningModel(judge.model, judge.model_copy(update={"tools": "text"}))


async def _host_version(name: str, policy: Policy) -> str:
    try:
        return await host_named(name).version(policy)
    except (InputError, MeasurementError, OSError):  # its trials will say what is wrong
        return ""


class OpeningModel:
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

    async def checked(self) -> OpenModel:
        """Waits for the model. Raises `MeasurementError` if it could not be opened, or failed its preflight."""
        # One trial's cancellation must not reach a task that the others wait for.
        return await asyncio.shield(self._checking)

    async def _open_and_check(self, name: str, settings: ModelSettings) -> OpenModel:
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


class JudgeOnDemand:
    """Opens the judge at its first question, so that a run with no question for it needs no key and sends nothing."""

    def __init__(self, settings: Judge, stack: AsyncExitStack) -> None:
        self.name, self._settings, self._stack = settings.model, settings, stack
        self._opening: OpeningModel | None = None

    async def reply(self, conversation: Conversation) -> Reply:
        self._opening = self._opening or await self._stack.enter_async_context(opening_judge(self._settings))
        try:
            return await (await self._opening.checked()).reply(conversation)
        except MeasurementError as error:
            if error.retry is Retry.STOP_MODEL:  # that would also stop the trials that need no judge
                raise MeasurementError(error.cause, error.message, retry=Retry.NO) from error
            raise

    async def preflight(self) -> None:
        """The first question does this."""
