"""Grades a stored trial again. Where the evidence falls short, the trial is an error that says why."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.providers.conversation import Model
from ...agent.sandbox import Sandbox, open_sandbox
from ...agent.trace import FileEvent, Trace
from ...fixtures.spec import parts_of
from ..checks.check import MAX_READ_BYTES, Check, Evidence, ShellResult, Workspace, shortened
from ..checks.conduct import ConductCheck, ScriptRan, ToolUsed
from ..checks.file_access import simple_commands
from ..checks.files import FileExists, Unchanged
from ..checks.negation import Not
from ..checks.text import TextCheck
from ..record import Judgement, Outputs, Record
from ..suites.case import Case
from ..wording import listed
from .grading import runs_command
from .judgements import RememberingJudge
from .outputs import apply_changes, top_of
from .refusals import raise_if_refused
from .run import conclude, faults_recorded, generation_lock
from .skill_use import own_skills
from .staging import Inputs, Staging
from .timeouts import failed_on_time
from .workspace import TrialWorkspace, call_log


@dataclass(frozen=True)
class StoredTrial:
    """A trial as the store has it."""

    id: int
    record: Record
    case: Case | None
    """The case as it was written then, if that can still be read."""
    with_contents: Callable[[Outputs], Outputs]
    recall: Callable[[str], list[Judgement]]
    """Finds any other trial's replies to a question for the judge."""


async def regrade_trial(stored: StoredTrial, staging: Staging, judge: Model | None, judge_repeats: int) -> Record:
    """Applies the checks of `staging`'s case to a stored trial, and returns a new record."""
    then = stored.record
    same = {name: getattr(then, name) for name in ("trace", "sandbox", "host_version", "blanked")}
    record = Record(trial=staging.trial, outcome="error", trigger=staging.case.trigger, regraded_from=stored.id, **same)

    async def grade(inputs: Inputs, workspace: Workspace) -> None:
        earlier, record.judgements = record.judgements, []

        def recall(question: str) -> list[Judgement]:
            own = ([found for found in kept if found.question == question] for kept in (earlier, then.judgements))
            return next(filter(None, own), None) or stored.recall(question)

        evidence = Evidence(
            inputs.prompt,
            _with_doubts(then.trace, inputs.checks),
            workspace,
            own_skills(staging.snapshot, staging.case),
            staging.python.judge,
            judge and RememberingJudge(judge, record.judgements, recall),
            judge_repeats,
        )
        await conclude(record, staging, inputs.checks, evidence)

    with faults_recorded(record, staging):
        outputs = _outputs_of(then)
        async with generation_lock(staging.case):
            inputs = await staging.generate()
            _require_same_inputs(then, staging.case, staging.hashes(inputs))
            _require_unblanked(then, inputs.checks)
            try:
                await grade(inputs, cast(Workspace, _NoWorkspace()))
            except _NeedsWorkspace:
                async with open_sandbox(staging.python.policy) as sandbox:
                    workspace = _RestoredWorkspace(sandbox, stored.with_contents(outputs))
                    await workspace.restore(staging, inputs, then.trace)
                    await grade(inputs, workspace)
                _require_same_commands_agree(stored, staging.case, record)
        if record.outcome == "fail" != then.outcome:
            raise_if_refused(record.trace, then.sandbox)
            if failed_on_time(record):
                raise _lacking("It ran out of time, and whether a busy machine was to blame was not tested")
    return record


def _lacking(why: str) -> MeasurementError:
    return MeasurementError(Cause.NO_EVIDENCE, f"{why}. It needs a new run.")


def _outputs_of(then: Record) -> Outputs:
    if then.outputs and then.cause != Cause.BUSY_MACHINE:
        return then.outputs
    if then.outcome == "error":
        raise _lacking(f"It ended in the error {then.cause}: {shortened(then.detail, 300).rstrip('.')}")
    raise _lacking("It was stored by an older skilltrial, which kept neither its files nor a record of its inputs")


def _require_same_inputs(then: Record, case: Case, now: dict[str, str]) -> None:
    changed = {part for part in then.inputs.keys() | now.keys() if then.inputs.get(part) != now.get(part)}
    # A limit that the trial would have met neither then nor now makes no difference to it.
    trace = then.trace
    if trace.ending != "turn-limit" and trace.turns <= case.max_turns and "turns" not in trace.unavailable:
        changed.discard("max_turns")
    if trace.ending != "timeout" and trace.seconds < case.timeout and not any(use.timed_out for use in trace.tool_uses):
        changed.discard("timeout")
    if changed:
        parts = listed([f"`{part}`" for part in sorted(changed)])
        raise MeasurementError(
            Cause.CASE_CHANGED, f"The agent would now be given something else ({parts}), so the case needs a new run."
        )


def _require_unblanked(then: Record, checks: list[Check]) -> None:
    for check in checks if then.blanked else ():
        read = {text for part in parts_of(check) if isinstance(part, Check) for text in _texts_read_by(part)}
        if blanked := read.intersection(then.blanked):
            raise _lacking(f"`{check.title}` reads the {min(blanked)}, from which a secret was blanked")


def _texts_read_by(check: Check) -> set[str]:
    """Names the parts of a trace whose text can decide a check. One that is not known here may read any."""
    match check:
        case TextCheck() if not check.reads_answer:
            return set()
        case TextCheck(of="answer" | "outputs"):
            return {"answer"}
        case ToolUsed(input=str()):
            return {"steps"}
        case ConductCheck() | FileExists() | Unchanged() | Not():
            return set()
        case _:
            return {"answer", "steps"}


def _with_doubts(trace: Trace, checks: list[Check]) -> Trace:
    """Adds that a script which a check now asks about may have been imported, if opens were not observed."""
    scripts = [part.script_ran for part in parts_of(checks) if isinstance(part, ScriptRan)]
    if trace.observed != "programs" or not scripts:
        return trace
    doubts = [FileEvent(kind="import", file=f"skill/{path}", step=0, certain=False) for path in scripts]
    return trace.model_copy(update={"file_events": [*doubts, *(trace.file_events or ())]})


def _require_same_commands_agree(stored: StoredTrial, case: Case, now: Record) -> None:
    """Catches a command that looks at what is not kept, such as a hard link, by its giving a different result."""
    if not (old := stored.case) or old.variables != case.variables:
        return
    before = [pair for pair in zip(old.expect, stored.record.checks, strict=False) if runs_command(pair[0])]
    after = [pair for pair in zip(case.expect, now.checks, strict=False) if runs_command(pair[0])]
    for (old_check, was), (check, result) in zip(before, after, strict=False):
        if old_check != check:
            return  # a command that has changed may leave the next a different workspace
        if was.held != result.held and was.actual != result.actual:
            raise _lacking(f"The command of `{result.label}` gives another result on the stored files than it did")


class _NeedsWorkspace(Exception):
    """A check looked at the workspace."""


class _NoWorkspace:
    """Stands in for the workspace at first, since most checks never look at it and building it is most of the cost."""

    def __getattr__(self, name: str) -> Any:
        raise _NeedsWorkspace


class _RestoredWorkspace(TrialWorkspace):
    """A workspace as a stored trial left it. Looking at a part that was not kept raises `MeasurementError`."""

    def __init__(self, sandbox: Sandbox, outputs: Outputs) -> None:
        super().__init__(sandbox)
        self._outputs, self._left_running = outputs, False
        last = {change.path: change for change in outputs.changes}
        self._not_kept = {path: change.gap for path, change in last.items() if change.gap}

    async def restore(self, staging: Staging, inputs: Inputs, trace: Trace) -> None:
        """Writes the inputs, and makes the stored changes. No set-up command is run again."""
        self._require_listed("project")
        await staging.install(inputs, self)
        changes, top = self._outputs.changes, top_of(self.sandbox)
        for folder, _, names in os.walk(top):  # so that `make` and the like still see the outputs as newer
            for name in names:
                os.utime(f"{folder}/{name}", ns=(self._outputs.started_ns, self._outputs.started_ns))
        apply_changes((change for change in changes if change.by_setup), top)
        self.note_inputs(self.files() if staging.case.setup else inputs.files)
        apply_changes((change for change in changes if not change.by_setup), top)
        self._left_running = _may_leave_a_process(staging.case, trace)

    def edited(self) -> list[str]:
        return list(self._outputs.edited)

    def read(self, path: str, limit: int = MAX_READ_BYTES) -> bytes:
        content = super().read(path, limit)
        if limit and self._not_kept:
            self._require_kept(self.sandbox.outside(path).relative_to(top_of(self.sandbox)).as_posix())
        return content

    def calls(self, stub: str) -> list[str]:
        self._require_listed("elsewhere")
        self._require_kept(f"bin/{call_log(stub)}")
        return super().calls(stub)

    async def shell(self, command: str) -> ShellResult:
        self._require_listed("elsewhere")
        for path in self._not_kept:  # a command can look at any file
            self._require_kept(path)
        if self._left_running:
            raise _lacking("A check runs a command, and the trial may have left a process running for it")
        return await super().shell(command)

    def _require_kept(self, path: str) -> None:
        if gap := self._not_kept.get(path):
            raise _lacking(f"A check may need {shortened(path.removeprefix('project/'), 200)}, which {gap}")

    def _require_listed(self, where: Any) -> None:
        if gap := self._outputs.gaps.get(where):
            raise _lacking(f"A check needs its files, and they were not all kept: {gap}")


def _may_leave_a_process(case: Case, trace: Trace) -> bool:
    calls = [use.arguments for use in trace.tool_uses if use.name == "Bash"]
    commands = [*case.setup, *(str(call.get("command", "")) for call in calls)]
    runs = (event for event in trace.file_events or () if event.kind == "run" and trace.observed != "nothing")
    return (
        any(call.get("run_in_background") for call in calls)
        or any(part.after == "&" for command in commands for part in simple_commands(command))
        or any(run.exit_code is None for run in runs)
    )
