"""Whether the trials met the change at all. A model can solve a task without the skill on both sides."""

from collections import defaultdict
from collections.abc import Iterator

from ..record import Record
from ..run import Change, Finding
from ..trial.skill_use import loaded_skills

_FILES_NAMED = 10


class Coverage:
    def __init__(self, changes: dict[str, Change]) -> None:
        self._changes = changes
        self._loads: dict[tuple[str, str], dict[bool | None, list[bool]]] = defaultdict(lambda: defaultdict(list))
        """For each skill and model, whether the skill loaded in each trial, by the case's `trigger`."""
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
        self._used[axes["skill"]].update(record.files_used, _instructions_shown(record))
        if axes["side"] == "new":
            self._loads[axes["skill"], axes["model"]][record.trigger].append(record.skill_loaded)

    def findings(self) -> list[Finding]:
        return [*self._loading(), *self._unused_files()]

    def _loading(self) -> Iterator[Finding]:
        for (skill, model), by_trigger in self._loads.items():
            # Loads in trigger cases must not hide that the tasks were done without the skill.
            loaded = by_trigger[None] or by_trigger[True] or by_trigger[False]
            loads, trials, subject = sum(loaded), len(loaded), f"{skill} · {model}"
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


def _instructions_shown(record: Record) -> Iterator[str]:
    if record.skill_loaded:
        yield "skill/SKILL.md"
    for name in loaded_skills(record.trace):
        yield from (f"plugin/skills/{name}/SKILL.md", f"plugin/commands/{name}.md")
