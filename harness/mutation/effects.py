"""Compares a mutant's trial with the baseline's: which checks failed, and what the skill's scripts did differently."""

import json
import re
import sys
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple, Self

from ...agent.trace import ToolUse
from ..record import Record
from ..trial.diagnosis import BAD_ENDINGS
from ..trial.effects import of_command, of_files

# A time or an id is one word, so that all of it is passed over if a part was seen to vary.
_WORD = re.compile(r"\w+(?:[-:.]\w+)*|\s+|.")


class Key(NamedTuple):
    """An `Effect` without its text."""

    source: str
    what: str
    is_file: bool


@dataclass(frozen=True)
class Effects:
    """What a trial shows of the skill."""

    trial_id: int
    failed_checks: list[str]
    """The labels of the suite's own checks that did not hold."""
    texts: dict[Key, str]
    """The files that were written, and what each check's command did, and each tool call from the first script on."""
    runs: frozenset[str]
    """The calls that ran one."""
    files_used: frozenset[str]
    saw_reads: bool
    """Whether `files_used` is complete."""
    scripts_failed: frozenset[str]
    script_hung: bool
    tool_calls: int
    detail: str

    @classmethod
    def of(cls, record: Record, trial_id: int) -> Self:
        """Reads the effects from a record, which needs the contents of its files."""
        trace = record.trace
        events = [event for event in trace.file_events or () if event.file.startswith("skill/")]
        uses = {place: step for place, step in enumerate(trace.steps) if isinstance(step, ToolUse)}
        ran = {event.step for event in events if event.ran}.intersection(uses)
        # A script may write its result to a file that a later call shows. A call that shows its source proves nothing.
        looked = {event.step for event in events if event.kind == "read" and event.by == "agent"} - ran
        later = [place for place in uses if ran and place >= min(ran) and place not in looked]
        effects = [*record.check_effects, *of_files(record.outputs.changes if record.outputs else [])]
        for place in reversed(later):
            use, calls = uses[place], [call for call in trace.mock_calls if call.step == place]
            of_use = of_command(f"{use.exit_code} {use.output}", calls)
            effects += [effect.model_copy(update={"source": _call(use)}) for effect in of_use]
        # The last check of a trial that never finished is ours, and not the suite's.
        checks = record.checks[:-1] if trace.ending in BAD_ENDINGS else record.checks
        return cls(
            trial_id=trial_id,
            failed_checks=[check.label for check in checks if check.held is False],
            # Most texts are the baseline's, and so are kept once.
            texts={Key(each.source, each.what, each.is_file): sys.intern(each.text) for each in effects},
            runs=frozenset(_call(uses[place]) for place in ran),
            files_used=frozenset(record.files_used),
            saw_reads=trace.observed == "files" and all(event.certain for event in trace.file_events or ()),
            scripts_failed=frozenset(record.scripts_failed),
            script_hung=any(uses[at].timed_out or (trace.ending == "timeout" and at == max(uses)) for at in ran),
            tool_calls=len(trace.tool_uses),
            detail=record.detail,
        )

    def differences(self, baseline: Self) -> list[Key]:
        """Names what came out otherwise. A command that only one side gave shows nothing."""
        ours, theirs = self.texts, baseline.texts
        shared = (key for key in ours | theirs if key.is_file or (key in ours and key in theirs))
        return [key for key in shared if ours.get(key) != theirs.get(key)]

    def changes(self, baseline: Self, again: Self) -> list[Key]:
        """Keeps the differences that lie where the baseline agrees with itself played `again`."""

        def is_real(key: Key) -> bool:
            now, then, other = (side.texts.get(key) for side in (self, baseline, again))
            if now is None or then is None:
                return {at for at in baseline.texts if at.is_file} == {at for at in again.texts if at.is_file}
            if other is None:
                return False
            now, then, other = (_WORD.findall(text) for text in (now, then, other))
            return len(then) == len(other) and any(a != b == c for a, b, c in zip_longest(now, then, other))

        return list(filter(is_real, self.differences(baseline)))


def _call(use: ToolUse) -> str:
    return json.dumps([use.name, use.arguments.get("command", use.arguments)])
