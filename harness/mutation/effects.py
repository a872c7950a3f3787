"""Compares a mutant's trial with the baseline's: which checks failed, and what the skill's scripts did differently."""

import io
import json
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

from ...agent.trace import ToolUse
from ..record import Record
from ..suites.case import Case
from ..trial.diagnosis import BAD_ENDINGS
from ..trial.grading import runs_command


@dataclass(frozen=True)
class Effects:
    """What a trial shows of the skill. It is small, so that those of a whole run can be kept."""

    trial_id: int
    failed_checks: list[str]
    """The labels of the suite's own checks that did not hold."""
    outputs: dict[str, bytes]
    """A hash of what each check's command printed, and of what each tool call did from the first script on."""
    runs: frozenset[str]
    """The calls that ran one."""
    files: dict[str, bytes]
    """A hash of each file that was written, by its path."""
    files_used: frozenset[str]
    saw_reads: bool
    """Whether `files_used` is complete."""
    scripts_failed: frozenset[str]
    script_hung: bool
    tool_calls: int
    detail: str

    @classmethod
    def of(cls, record: Record, trial_id: int, case: Case) -> Self:
        """The record needs the contents of its files."""
        trace = record.trace
        events = [event for event in trace.file_events or () if event.file.startswith("skill/")]
        uses = {place: step for place, step in enumerate(trace.steps) if isinstance(step, ToolUse)}
        ran = {event.step for event in events if event.ran}.intersection(uses)
        # A script may write its result to a file that a later call shows. A call that shows its source proves nothing.
        looked = {event.step for event in events if event.kind == "read" and event.by == "agent"} - ran
        later = [place for place in uses if ran and place >= min(ran) and place not in looked]
        outputs = {}
        for place in reversed(later):
            stubbed = sorted((call.name, call.arguments) for call in trace.mock_calls if call.step == place)
            outputs[_call(uses[place])] = _hash(uses[place].exit_code, uses[place].output, stubbed)
        changes = [change for change in (record.outputs.changes if record.outputs else ()) if not change.by_setup]
        # The last check of a trial that never finished is ours, and not the suite's.
        checks = record.checks[:-1] if trace.ending in BAD_ENDINGS else record.checks
        for written, check in zip(case.expect, checks, strict=False):
            if runs_command(written) and not written.judged:
                outputs[f"check {check.label}"] = _hash(check.actual)
        return cls(
            trial_id=trial_id,
            failed_checks=[check.label for check in checks if check.held is False],
            outputs=outputs,
            runs=frozenset(_call(uses[place]) for place in ran),
            files={
                change.path: _hash(change.kind, change.mode, change.target, _essence(change.content))
                for change in changes
                if change.path.startswith("project/") and "__pycache__" not in change.path
            },
            files_used=frozenset(record.files_used),
            saw_reads=trace.observed == "files" and all(event.certain for event in trace.file_events or ()),
            scripts_failed=frozenset(record.scripts_failed),
            script_hung=any(uses[at].timed_out or (trace.ending == "timeout" and at == max(uses)) for at in ran),
            tool_calls=len(trace.tool_uses),
            detail=record.detail,
        )

    def differences(self, baseline: Self) -> set[str]:
        """Names the commands and files that came out otherwise. A command that only one side gave shows nothing."""
        commands = {name for name, output in self.outputs.items() if baseline.outputs.get(name, output) != output}
        return commands | {path for path, _ in self.files.items() ^ baseline.files.items()}


def _call(use: ToolUse) -> str:
    return json.dumps([use.name, use.arguments.get("command", use.arguments)])


def _essence(content: bytes) -> object:
    """Stands for a file's content. That of a zip, such as a workbook, leaves out the times at which it was packed."""
    if content.startswith(b"PK"):
        with suppress(zipfile.BadZipFile, ValueError, NotImplementedError):
            return [(member.filename, member.CRC) for member in zipfile.ZipFile(io.BytesIO(content)).infolist()]
    return sha256(content).digest()


def _hash(*parts: object) -> bytes:
    return sha256(ascii(parts).encode()).digest()
