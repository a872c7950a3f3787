"""One trial, from an empty workspace to its record."""

import asyncio
import traceback
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast
from weakref import WeakValueDictionary

from skilltrial.causes import Cause
from skilltrial.entry_points import extension_behind
from skilltrial.errors import FixtureError, InputError, MeasurementError

from ...agent.hosts.interface import Host
from ...agent.hosts.registry import host_named
from ...agent.providers.conversation import Model
from ...agent.sandbox import Policy, open_sandbox
from ...agent.trace import Message, Trace
from ...agent.user import User
from ...fixtures.spec import fill
from ..checks.check import Check, Evidence, Workspace, shortened
from ..record import PlannedTrial, Record, error_detail, is_baseline
from ..skills.snapshot import HOOKS_NOT_RUN, Snapshot
from ..suites.case import Case
from ..suites.history import written_out
from .diagnosis import Failure, diagnose, package_advice
from .effects import RecordingWorkspace
from .grading import grade_checks, grade_trigger, runs_command
from .judgements import RememberingJudge, asked_before
from .missing_mocks import raise_if_mcp_declared, raise_if_mcp_was_lacking, unanswered_call
from .mocks import BadCall, open_mocks
from .observation import observing, observing_checks, watch_for
from .player import Player
from .skill_use import own_skills, scripts_named_by, skill_use
from .staging import Inputs, Staging
from .stray_calls import raise_if_call_was_lost
from .suite_python import SuitePython
from .users import ListedUser, PlayedUser
from .watched_files import WatchedFiles
from .workspace import TrialWorkspace

HUGE_FIXTURE_BYTES = 5_000_000
_SUITE_CODE_FAULTS = (Cause.PYTHON_FAILED, Cause.CHECK_FAILED, Cause.SETUP_FAILED)

_huge_fixture_locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()


async def run_trial(
    trial: PlannedTrial,
    snapshot: Snapshot,
    *,
    model: Model,
    judge: Model | None,
    policy: Policy,
    judge_repeats: int = 1,
    user_model: Model | None = None,
    host: Host | None = None,
    keep: Path | None = None,
) -> Record:
    """Runs one trial and returns its record, which is an error record if nothing could be measured.

    `user_model` plays the user and tools.
    `host` stands in for the cell's. With `keep`, the workspace stays in that folder.
    """
    axes = trial.cell.axes
    case, adapter = snapshot.suite.cases[axes["case"]], host_named(axes["host"])
    record = Record(trial=trial, outcome="error", trace=Trace(), trigger=case.trigger)
    staging = Staging(trial, snapshot, case, SuitePython(snapshot.evals, policy, record.computed))
    with faults_recorded(record, staging):
        if not is_baseline(axes):
            raise_if_mcp_declared(snapshot, case)
        async with open_sandbox(policy, keep=keep) as sandbox, AsyncExitStack() as stack:
            workspace = TrialWorkspace(sandbox, may_share=True)
            async with generation_lock(case):
                inputs = await staging.generate()
                record.inputs, record.date, checks = staging.hashes(inputs), inputs.date, inputs.checks
                task = await staging.install(inputs, workspace)
                player = Player(_remembering(user_model, record), record) if user_model else None
                mocks = await stack.enter_async_context(
                    open_mocks(inputs.mocks, sandbox, staging.python.serving, player)
                )
                user, earlier = _user_of(case, inputs, player, workspace), fill(case.history, inputs.variables)
                task = replace(task, user=user, mcp_tools=mocks.mcp_tools)
                finder = await staging.set_up(inputs, workspace)
                del inputs  # its files may be huge
            files = WatchedFiles(snapshot, workspace, as_shipped=not (case.setup or case.skill_files))
            watch = watch_for(checks, for_coverage="side" in axes or "mutant" in axes)
            if earlier:  # for the reader: no check looks at a system message
                record.trace.steps.append(Message(role="system", text=f"The case's history:\n{written_out(earlier)}"))
            with observing(record.trace, files, watch), mocks.recording(record.trace):
                try:
                    await (host or adapter.run)(task, model, sandbox, record.trace)
                except BadCall as bad:
                    record.trace.ending, record.trace.answer = "bad-call", str(bad)
            finder.note_changes()
            record.outputs = finder.outputs
            if record.outputs.changes:
                record.outputs.edited = [shortened(path, 5000) for path in workspace.edited()]
            judge = judge and _remembering(judge, record)
            recording = RecordingWorkspace(workspace, finder, mocks, record.check_effects)
            evidence = Evidence(
                task.prompt,
                record.trace,
                cast(Workspace, recording) if "mutant" in axes else workspace,
                own_skills(snapshot, case),
                staging.python.judge,
                judge,
                judge_repeats,
            )
            while_grading = None
            if "side" in axes and any(map(runs_command, checks)):
                named = [path for check in checks for path in scripts_named_by(check, snapshot)]
                while_grading = observing_checks(record, files, named)
            await conclude(record, staging, checks, evidence, while_grading)
            if "mutant" in axes and record.outcome == "pass":
                await recording.look_behind_pipes(snapshot.shipped_scripts)
    return record


def _remembering(model: Model, record: Record) -> Model:
    return RememberingJudge(model, record.judgements, partial(asked_before, record.trial.offer))


def _user_of(case: Case, inputs: Inputs, player: Player | None, workspace: TrialWorkspace) -> User | None:
    if case.user and player:
        brief, history = fill(case.user, inputs.variables), fill(case.history, inputs.variables)
        return PlayedUser(brief, history, inputs.prompt, player, workspace)
    return ListedUser(fill(case.replies, inputs.variables), workspace) if case.replies else None


@contextmanager
def faults_recorded(record: Record, staging: Staging) -> Iterator[None]:
    """Makes the record an error if the block could not measure. A fault in skilltrial itself is raised."""
    trial, snapshot, case = staging.trial, staging.snapshot, staging.case
    try:
        yield
    except MeasurementError as fault:
        record.outcome, record.cause, record.detail = "error", fault.cause, error_detail(fault, trial)
        record.retry = fault.retry
        if fault.cause in (Cause.JUDGE_FAILED, Cause.USER_FAILED, Cause.MOCK_FAILED):
            record.judgements.clear()  # or a reply without a verdict would be used again
        if fault.cause in _SUITE_CODE_FAULTS and (advice := package_advice(snapshot, fault.message)):
            record.detail += f"\n{advice}"
        if fault.cause in _SUITE_CODE_FAULTS:
            record.detail += snapshot.advice_for(fault.message)
    except FixtureError as fault:
        record.cause, record.detail = Cause.FIXTURE_FAILED, f"{snapshot.origin}, case {case.name}: {fault}"
        record.detail += snapshot.advice_for(str(fault))
    except InputError as fault:
        record.outcome, record.cause, record.detail = "error", Cause.BAD_INPUT, str(fault)
    except (Exception, SystemExit) as fault:
        if not (package := extension_behind(fault)):
            raise
        record.outcome, record.cause = "error", Cause.EXTENSION_FAILED
        record.detail = f"A fault in the extension {package}:\n{traceback.format_exc(limit=-4)}"


async def conclude(
    record: Record,
    staging: Staging,
    checks: list[Check],
    evidence: Evidence,
    while_grading: AbstractContextManager[None] | None = None,
) -> None:
    """Grades a finished trial, and writes its outcome and cause into the record."""
    snapshot, case, trace = staging.snapshot, staging.case, record.trace
    use = skill_use(snapshot, trace, case) if staging.with_skill else None
    record.skill_loaded = use.loaded if use else False
    if use:
        record.files_used, record.scripts_run = use.files_used, use.scripts_run
        record.scripts_failed = use.scripts_failed

    if case.trigger is None:
        try:
            with while_grading or nullcontext():
                grades = await grade_checks(case, checks, evidence, with_skill=staging.with_skill)
        finally:
            record.judge_usage += evidence.judge_usage
    else:
        grades = grade_trigger(case.trigger, evidence)
    record.checks = [grade.result for grade in grades]

    symptoms = [grade.symptom for grade in grades if grade.symptom and grade.result.held is False]
    raise_if_call_was_lost(case, trace, staging.trial.cell.axes["model"], failed=bool(symptoms))
    if symptoms:
        if staging.with_skill:
            raise_if_mcp_was_lacking(snapshot, case, trace)
        policy = staging.python.policy
        # A trigger case asks only for a choice, so what the agent then did explains nothing.
        broken = [check for check, result in zip(checks, record.checks, strict=False) if result.held is False]
        failure = Failure(snapshot, case, trace, use, symptoms, policy, broken)
        found = diagnose(failure) if case.trigger is None else symptoms[-1]
        record.outcome, record.cause, record.detail = "fail", found.cause, found.detail
        lacked_hooks = staging.with_skill and staging.trial.cell.axes["host"] != "claude-code" and snapshot.has_hooks
        record.detail = "\n".join(filter(None, [record.detail, unanswered_call(trace), HOOKS_NOT_RUN * lacked_hooks]))
    elif omissions := [grade.omission for grade in grades if grade.omission]:
        raise MeasurementError(omissions[0].cause, "\n".join(omission.detail for omission in omissions))
    elif any(check.held for check in record.checks):
        record.outcome = "pass"
        if use and case.trigger is None and "tools" not in trace.unavailable:
            record.script_skipped = use.script_skipped
    else:
        raise MeasurementError(
            Cause.UNANSWERABLE, f"No check of this case can be answered: {record.checks[0].evidence}."
        )


def generation_lock(case: Case) -> AbstractAsyncContextManager[None]:
    """A lock under which huge fixtures are made one at a time, so memory does not grow with concurrency."""
    if case.size < HUGE_FIXTURE_BYTES:
        return nullcontext()
    return _huge_fixture_locks.setdefault(id(asyncio.get_running_loop()), asyncio.Lock())
