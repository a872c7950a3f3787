"""Grades a stored trial again. Where the evidence falls short, the trial is an error that says why."""

import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, cast

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.providers.conversation import Model
from ...agent.sandbox import Sandbox, open_sandbox
from ...agent.trace import FileEvent, Trace
from ...fixtures.spec import SafePath, parts_of
from ..checks.check import MAX_READ_BYTES, Check, Evidence, ShellResult, Workspace, shortened
from ..checks.conduct import Called, ConductCheck, ScriptRan, ToolUsed
from ..checks.file_access import simple_commands
from ..checks.files import FileExists, Unchanged
from ..checks.negation import Not
from ..checks.text import TextCheck
from ..record import FileChange, Judgement, Outputs, Record
from ..suites.case import Case
from ..wording import listed
from .grading import runs_command
from .judgements import RememberingJudge
from .mocks import open_mocks
from .outputs import apply_changes, finish_folders, set_times, top_of
from .refusals import raise_if_refused
from .run import conclude, faults_recorded, generation_lock
from .skill_use import own_skills
from .staging import Inputs, Staging
from .suite_python import CallFunction
from .timeouts import failed_on_time
from .workspace import TrialWorkspace

_NOT_KEPT = {
    "the time of day": r"(?:^|[(`;|&\n])\s*date\b(?![^;|&)`\n]*\s-(?:r|d|-ref|-date))"
    r"|\s-[acm](?:min|time)\b|\s--(?:since|until)\b|\b(?:datetime\.now|date\.today|time\.time|Date\.now)\(",
    "a cache or a host's own files": r"(?:~|HOME\}?\"?)/\.(?:cache|npm|codex|claude(?!/skills|/plugin))\b",
    "when a file was read or created": r"\bstat\b[^;|&\n]*%[wWxXzZ]|\s-[ac]newer\b|\bst_[ac]time",
}
"""What a command could ask about, and no stored trial holds."""
_NOT_KEPT_UNCONFINED = {"this machine's own temporary folder": r"(?<![\w.}~])/(?:tmp|var/tmp|dev/shm)\b"}
_GIT_SETTINGS = {"core.checkStat": "minimal", "core.trustCtime": "false"}
"""Git's index knows each file by its inode and ctime too, which cannot be restored. These leave its size and mtime."""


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
    same = {name: getattr(then, name) for name in ("trace", "sandbox", "host_version", "date", "blanked")}
    record = Record(trial=staging.trial, outcome="error", trigger=staging.case.trigger, regraded_from=stored.id, **same)

    async def grade(inputs: Inputs, workspace: Workspace) -> None:
        earlier, record.judgements = record.judgements, []

        def recall(question: str) -> list[Judgement]:
            own = ([found for found in kept if found.question == question] for kept in (earlier, then.judgements))
            replies = next(filter(None, own), [])
            # An earlier regrade with more `repeats` may already have paid for the rest.
            return replies + stored.recall(question)[len(replies) :] if len(replies) < judge_repeats else replies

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
                async with (
                    open_sandbox(staging.python.policy) as sandbox,
                    open_mocks(inputs.mocks, sandbox, _no_functions),
                ):
                    workspace = _RestoredWorkspace(sandbox, stored.with_contents(outputs))
                    await workspace.restore(staging, inputs, then.trace)
                    await grade(inputs, workspace)
                _require_same_commands_agree(stored, staging.case, record)
                _require_new_commands_answerable(stored, staging.case)
        if record.outcome == "fail" != then.outcome:
            raise_if_refused(record.trace, then.sandbox)
            if failed_on_time(record):
                raise _lacking("It ran out of time, and whether a busy machine was to blame was not tested")
    return record


def _lacking(why: str) -> MeasurementError:
    return MeasurementError(Cause.NO_EVIDENCE, f"{why}. It needs a new run.")


@asynccontextmanager
async def _no_functions(*_: object) -> AsyncIterator[CallFunction]:
    async def refuse(function: str, name: str, *_: object) -> NoReturn:
        raise _lacking(f"A check's command calls {name}, and the state of evals/{function} is not kept")

    yield refuse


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
        case TextCheck(of="calls"):
            return {"steps"}
        case TextCheck() if not check.reads_answer:
            return set()
        case TextCheck(of="answer" | "outputs", turn=None, before_reply=None):
            return {"answer"}
        case ToolUsed(input=str()) | Called(arguments=str()):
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
    """Catches a command that looks at what is not kept, such as a cache, by its giving a different result."""
    if not (old := stored.case) or old.variables != case.variables:
        return
    before = [pair for pair in zip(old.expect, stored.record.checks, strict=False) if runs_command(pair[0])]
    after = [pair for pair in zip(case.expect, now.checks, strict=False) if runs_command(pair[0])]
    for (old_check, was), (check, result) in zip(before, after, strict=False):
        if old_check != check:
            return  # a command that has changed may leave the next a different workspace
        if was.held != result.held and was.actual != result.actual:
            raise _lacking(f"The command of `{result.label}` gives another result on the stored files than it did")


def _require_new_commands_answerable(stored: StoredTrial, case: Case) -> None:
    """Catches a new command that names what is not kept. It has no earlier result to be compared with."""

    def commands(case: Case | None) -> set[str]:
        parts = parts_of(case.expect if case else [])
        return {part.command for part in parts if isinstance(part, TextCheck) and part.command}

    not_kept = _NOT_KEPT | (_NOT_KEPT_UNCONFINED if stored.record.sandbox == "none" else {})
    for command in sorted(commands(case) - commands(stored.case)):
        for what, pattern in not_kept.items():
            if re.search(pattern, command):
                raise _lacking(f"The command `{shortened(command, 200)}` depends on {what}, which is not kept")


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
        self._no_commands = ""
        last = {change.path: change for change in outputs.changes}
        self._not_kept = {path: change.gap for path, change in last.items() if change.gap}

    async def restore(self, staging: Staging, inputs: Inputs, trace: Trace) -> None:
        """Writes the inputs, and makes the stored changes. No set-up command is run again."""
        self._require_listed("project")
        await staging.install(inputs, self)
        changes, top = [self._moved(change) for change in self._outputs.changes], top_of(self.sandbox)
        set_times(top, self._outputs.started_ns)
        apply_changes((change for change in changes if change.by_setup), top)
        self.note_inputs(self.files() if staging.case.setup else inputs.files)
        if swapped := _swapped_unseen(self._outputs, top):
            self._no_commands = f"{swapped} was replaced by a file of the same size and time, which git would now miss"
        apply_changes((change for change in changes if not change.by_setup), top)
        finish_folders(changes, top)
        self._left_running = _may_leave_a_process(staging.case, trace)
        env = self.sandbox.env
        for number, (key, value) in enumerate(_GIT_SETTINGS.items(), int(env.get("GIT_CONFIG_COUNT") or 0)):
            env[f"GIT_CONFIG_KEY_{number}"], env[f"GIT_CONFIG_VALUE_{number}"] = key, value
            env["GIT_CONFIG_COUNT"] = str(number + 1)

    def _moved(self, change: FileChange) -> FileChange:
        """Points a link into this workspace, and notes a file that names the old one, if that was elsewhere."""
        old, new = self._outputs.top, str(self.sandbox.project.parent)
        if old in ("", new):
            return change
        if change.target.startswith(f"{old}/"):
            if any(other.path.endswith("/.git/index") for other in self._outputs.changes):
                self._no_commands = f"git may know the link {change.path} by the path of the old workspace"
            return change.model_copy(update={"target": new + change.target.removeprefix(old)})
        if os.fsencode(f"{old}/") in change.content and not change.path.endswith(".pyc"):
            self._no_commands = f"{change.path} holds the path of the old workspace"
        return change

    def edited(self) -> list[str]:
        return list(self._outputs.edited)

    def read(self, path: str, limit: int = MAX_READ_BYTES) -> bytes:
        content = super().read(path, limit)
        if limit and self._not_kept:
            self._require_kept(self.sandbox.outside(path).relative_to(top_of(self.sandbox)).as_posix())
        return content

    async def shell(self, command: str) -> ShellResult:
        self._require_listed("elsewhere")
        self._require_listed("attributes")
        if self._no_commands:
            raise _lacking(f"A check runs a command, and {shortened(self._no_commands.removeprefix('project/'), 300)}")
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


def _swapped_unseen(outputs: Outputs, top: Path) -> str | None:
    """Finds a file that the agent replaced with an older one, as `mv` does, of the same size and second."""
    setup = [change for change in outputs.changes if change.by_setup]
    if not any(change.path.endswith("/.git/index") for change in setup):
        return None
    began = max(change.modified_ns or 0 for change in setup)
    for change in outputs.changes:
        place, time = top / SafePath(change.path), change.modified_ns or 0
        if change.by_setup or change.kind != "file" or time > began or os.path.realpath(place) != str(place):
            continue
        was = place.stat() if place.is_file() else None
        alike = was and (was.st_size, was.st_mtime_ns // 10**9) == (len(change.content), time // 10**9)
        if alike and place.read_bytes() != change.content:
            return change.path
    return None


def _may_leave_a_process(case: Case, trace: Trace) -> bool:
    calls = [use.arguments for use in trace.tool_uses if use.name == "Bash"]
    commands = [*case.setup, *(str(call.get("command", "")) for call in calls)]
    runs = (event for event in trace.file_events or () if event.kind == "run" and trace.observed != "nothing")
    return (
        any(call.get("run_in_background") for call in calls)
        or any(part.after == "&" for command in commands for part in simple_commands(command))
        or any(run.exit_code is None for run in runs)
    )
