"""Whether the trials met the change at all. A model can solve a task without the skill on both sides."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from ...harness.record import Record
from ...harness.run import Change, Finding

_FILES_NAMED = 10


class Coverage:
    def __init__(self, changes: dict[str, Change]) -> None:
        self._changes = changes
        self._trials = Counter[tuple[str, str]]()
        self._loads = Counter[tuple[str, str]]()
        self._used: dict[str, set[str]] = defaultdict(set)

    def count(self, record: Record) -> None:
        axes = record.trial.cell.axes
        change = self._changes.get(axes["skill"])
        if change is None or record.outcome == "error" or record.skill_loaded is None:
            return
        # A trigger case stops before the skill is used, so it meets only a description.
        if record.trigger is not None and change.files and not change.description:
            return
        # The old side counts too, since only it can use a file that the change deletes.
        self._used[axes["skill"]].update(record.files_used, ["skill/SKILL.md"] if record.skill_loaded else [])
        if axes["side"] == "new":
            self._trials[axes["skill"], axes["model"]] += 1
            self._loads[axes["skill"], axes["model"]] += record.skill_loaded

    def findings(self) -> list[Finding]:
        return [*self._loading(), *self._unused_files()]

    def _loading(self) -> Iterator[Finding]:
        for (skill, model), trials in self._trials.items():
            loads, subject = self._loads[skill, model], f"{skill} · {model}"
            if loads:
                yield Finding(
                    status="note", subject=subject, text=f"The new skill loaded in {loads} of {trials} trials."
                )
            else:
                text = f"The new skill never loaded in {trials} trials, so they say nothing of the change."
                yield Finding(
                    status="inconclusive", subject=subject, text=f"{text} Start a case's prompt with /{skill}."
                )

    def _unused_files(self) -> Iterator[Finding]:
        for skill, used in self._used.items():
            seen = {path.lower() for path in used}
            unused = [path.removeprefix("skill/") for path in self._changes[skill].files if path.lower() not in seen]
            if unused:
                more = f" and {len(unused) - _FILES_NAMED} more" if len(unused) > _FILES_NAMED else ""
                text = f"No trial's commands read or ran these changed files: {', '.join(unused[:_FILES_NAMED])}{more}."
                yield Finding(status="note", subject=skill, text=text)
