"""Which cases each skill must face, given its old version, and what they cannot notice."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from skilltrial.errors import InputError

from ...agent.skills.lint.report import lint_skill
from ...agent.skills.slash import leading_name
from ..planning import Draft, no_suite
from ..run import Change, Finding, Status
from ..sources import git
from ..sources.photographer import Photographer
from ..sources.snapshot import Snapshot
from ..sources.targets import Source, shown
from ..suites import Case
from .base import Base
from .difference import SkillDiff


@dataclass
class Comparison:
    draft: Draft
    base: Base
    accept_suite: bool
    new: Photographer
    old: Photographer

    def note(self, status: Status | Literal["note"], subject: str, text: str) -> None:
        self.draft.notes.append(Finding(status=status, subject=subject, text=text))

    def add(self, label: str, source: Source, old_source: Source | None) -> None:
        if old_source and self._is_untouched_and_unreadable(source, old_source):
            self.note("note", label, "Is unchanged, and cannot be read. `skilltrial lint` says why.")
            return
        if source.is_skill and not (report := lint_skill(source.folder)).loaded:
            self.note("regression", label, f"Does not load: {report.findings[0].message}")
            return
        new = self.new.snapshot(source)
        old = old_source and self._old_snapshot(label, old_source, new)
        if old_source and old:
            self._add_changed(label, source, old_source, SkillDiff(old, new))
        else:
            self._add_unpaired(label, source, new, set(new.suite.cases))
            if new.suite.cases:
                self.draft.changes[label] = Change()
            else:
                self._not_covered(label, source, no_suite(label, new).text)

    def remove(self, source: Source) -> None:
        if self.old.evals(source) and not self.accept_suite:
            self.note("inconclusive", source.name, "Is gone, with its cases. If that is meant, add --accept-suite.")
        else:
            self.note("note", source.name, "Was removed.")

    def add_dead_link(self, link: Path) -> None:
        """It blocks only the change that broke it, or added it broken."""
        text = f"Does not load: {shown(link)} links to {link.readlink()}, which does not exist."
        old = self.base.counterpart(link)
        if old and old.is_symlink() and not os.path.exists(old) and old.readlink() == link.readlink():
            self.note("note", link.name, f"{text} Nor did it in {self.base.name}.")
        else:
            self.note("regression", link.name, f"{text} Mend or remove the link.")

    def _add_changed(self, label: str, source: Source, old_source: Source, change: SkillDiff) -> None:
        if altered := ", ".join(change.edited_cases + change.removed_cases):
            if self.accept_suite:
                self.note("note", label, f"Edited or removed cases were accepted: {altered}.")
            else:
                text = f"These cases were edited or removed, and a change may not weaken its own checks: {altered}."
                self.note("inconclusive", label, f"{text} If that is meant, add --accept-suite.")
        evals = (change.new if self.accept_suite else change.old).evals
        old = replace(self.old.snapshot(old_source, evals), name=change.new.name, origin=change.old.origin)
        new = self.new.snapshot(source, evals)
        shared = SkillDiff(old, new)
        cases = self.draft.chosen_cases(label, new) if shared.files or old.siblings != new.siblings else []
        paired = [case for case in cases if case.name in change.old.suite.cases and shared.reaches(case)]
        for case in paired:
            self.draft.add_case(label, case, old, self.base.commit, {"side": "old"})
            self.draft.add_case(label, case, new, git.head_commit(source.folder), {"side": "new"})
        fresh = change.new.suite.cases.keys() - change.old.suite.cases.keys()
        if self.accept_suite:
            fresh |= set(change.edited_cases) - {case.name for case in paired}
        self._add_unpaired(label, source, change.new, fresh)
        if shared.files:
            self._note_cover(label, source, shared, paired + [change.new.suite.cases[name] for name in fresh])

    def _note_cover(self, label: str, source: Source, change: SkillDiff, cases: list[Case]) -> None:
        """Says what the cases that will run cannot notice."""
        if cases:
            self.draft.changes[label] = Change(files=change.files, description=change.description_changed)
        if not change.new.suite.cases:
            if change.old.skill != change.new.skill or not source.is_skill:
                self._not_covered(label, source, no_suite(label, change.new).text)
            elif source.plugin and change.old.plugin != change.new.plugin:
                # Equal notes are shown once, however many skills the plugin has.
                text = "Its shared files changed. Its skills that have no suite are not covered."
                self.note(self._uncovered, source.plugin.name, text)
        elif not cases:
            chosen = "the cases that --case chose" if self.draft.request.case else "its cases"
            self._not_covered(label, source, f"Changed, and none of {chosen} could notice.")
        elif source.is_skill and change.beyond_description and all(case.trigger is not None for case in cases):
            self._not_covered(label, source, "More than its description changed, which no trigger case can notice.")
        elif change.description_changed and all(leading_name(case.prompt) for case in cases):
            self.note("note", label, "A description changed, which no /command can notice. Add a `trigger` case.")

    @property
    def _uncovered(self) -> Literal["inconclusive", "note"]:
        return "inconclusive" if self.draft.project.gate.require_suite else "note"

    def _add_unpaired(self, label: str, source: Source, snapshot: Snapshot, names: set[str]) -> None:
        self.draft.known_cases |= {f"{label}/{name}" for name in snapshot.suite.cases}
        for case in self.draft.chosen_cases(label, snapshot) if names else []:
            if case.name in names:
                self.draft.add_case(label, case, snapshot, git.head_commit(source.folder), {"side": "new"})

    def _not_covered(self, label: str, source: Source, text: str) -> None:
        self.note(self._uncovered, label, text)
        for finding in lint_skill(source.folder).findings if source.is_skill else []:
            self.note("note", label, f"lint: {finding.file or 'SKILL.md'}: {finding.message}")

    def _old_snapshot(self, label: str, source: Source, new: Snapshot) -> Snapshot | None:
        try:
            old = self.old.snapshot(source)
        except InputError as error:
            problem = str(error).replace(str(self.base.folder), self.base.name)
            self.note("note", label, f"Is treated as new, since the old version cannot be read: {problem}")
            return None
        origin = f"{self.base.name}:{new.origin}" if self.base.repository else shown(source.folder)
        return replace(old, name=new.name, origin=origin)

    def _is_untouched_and_unreadable(self, source: Source, old_source: Source) -> bool:
        """An old fault in one skill must not block every change to the others."""
        try:
            self.new.snapshot(source)
        except InputError:
            return self.new.files(source) == self.old.files(old_source)
        return False
