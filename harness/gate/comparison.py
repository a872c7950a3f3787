"""Compares each skill with its old version, and chooses the cases that it must face."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from skilltrial.errors import InputError

from ...agent.skills.activation import leading_name
from ...agent.skills.lint import lint_skill
from ...fixtures.generators import Copy, FileGenerator, ValueGenerator
from ...fixtures.oracles import FunctionName, Pick
from ...fixtures.spec import parts_of
from ...fixtures.tree import Tree, inside, under
from ..environments.policy import SkillSettings
from ..planning import Draft, no_suite
from ..run import Change, Finding, Status
from ..skills.reader import SnapshotReader
from ..skills.snapshot import Snapshot
from ..skills.targets import Source, has_suite, shown
from ..suites.case import Case
from ..trial.skill_use import own_skills
from ..wording import listed
from .base import Base
from .changes import SkillDiff, with_name
from .coverage import objection_to, shown_file, untested


@dataclass
class Comparison:
    """Adds each skill's cells and changes to a gate's draft."""

    draft: Draft
    base: Base
    new: SnapshotReader
    old: SnapshotReader
    _tools: dict[str, tuple[Tree, Tree]] = field(default_factory=dict)

    def note(self, status: Status | Literal["note"], subject: str, text: str) -> None:
        self.draft.notes.append(Finding(status=status, subject=subject, text=text))

    def add(self, label: str, source: Source, old_source: Source | None, *, renamed: bool) -> None:
        if old_source and self._is_untouched_and_unreadable(source, old_source):
            self.note("note", label, "Is unchanged, and cannot be read. `skilltrial lint` says why.")
            return
        if source.is_skill and not (report := lint_skill(source.folder)).loaded:
            self.note("regression", label, f"Does not load: {report.findings[0].message}")
            return
        if old_source and renamed:
            self._share_settings(old_source.name, source.name)
        new = self.new.snapshot(source)
        self.draft.known_cases |= {f"{label}/{name}" for name in new.suite.cases}
        old = old_source and self._old_snapshot(label, old_source, new)
        if old_source and old:
            change = self._add_changed(label, source, old_source, old if renamed else replace(old, name=new.name))
        else:
            change = Change(
                files=["skill/SKILL.md"] if source.is_skill else [], new_skill=True, new_cases=list(new.suite.cases)
            )
            self._add_cases(label, source, new, change.new_cases)
        if change:
            for case in new.suite.cases.values():
                new.validate_case(case)
            self._add_change(label, source, new, change)

    def remove(self, source: Source) -> None:
        if self.old.evals(source):
            self._object(source.name, "its removal", "Is gone, with its cases.")
        else:
            self.note("note", source.name, "Was removed.")

    def remove_submodule(self, folder: Path) -> None:
        """Reports a submodule that is gone, whose old files cannot be read."""
        text = "This submodule was removed. Any skills and cases in it went with it."
        self._untested(shown(folder), "a removed submodule", text)

    def add_dead_link(self, link: Path) -> None:
        """Reports a link to a skill that is not there. It blocks only the change that broke it, or added it broken."""
        text = f"Does not load: {shown(link)} links to {link.readlink()}, which does not exist."
        old = self.base.counterpart(link)
        if old and old.is_symlink() and not os.path.exists(old) and old.readlink() == link.readlink():
            self.note("note", link.name, f"{text} Nor did it in {self.base.name}.")
        else:
            self.note("regression", link.name, f"{text} Mend or remove the link.")

    def _object(self, subject: str, objection: str, text: str, status: Status = "inconclusive") -> None:
        self.draft.notes.append(objection_to(subject, objection, text, self.draft.settings.gate.accept_suite, status))

    def _add_changed(self, label: str, source: Source, old_source: Source, before: Snapshot) -> Change | None:
        """Adds the cases that could notice what changed. None if the change is plainly broken."""
        after, renamed = self.new.snapshot(source), before.name != source.name
        if renamed:
            self.note("note", label, f"Was renamed, and is compared with {before.name}.")
        as_named = replace(before, name=after.name, evals=with_name(before, after.name)) if renamed else before
        written = SkillDiff(as_named, after)
        if altered := ", ".join(written.edited_cases + written.removed_cases):
            text = f"These cases were edited or removed, and a change may not weaken its own checks: {altered}."
            self._object(label, "edited or removed cases", text)

        def sides(evals: Tree) -> SkillDiff:
            old_tools, new_tools = self._changed_tools(after.name)
            new = replace(self.new.snapshot(source, evals), tools=new_tools)
            old = replace(self._with_ignored(self.old.snapshot(old_source, evals), new), evals=evals)
            return SkillDiff(replace(old, name=after.name, origin=before.origin, tools=old_tools), new, renamed)

        trusted = sides((after if self.draft.settings.gate.accept_suite else as_named).evals)
        if not self._is_intact(label, trusted):
            return None
        kept = [name for name in trusted.new.suite.cases if name in as_named.suite.cases]
        fresh = [name for name in after.suite.cases if name not in as_named.suite.cases]
        unpaired = set(kept).difference(self._add_pairs(label, source, trusted, kept, before.name))
        edited = (
            [name for name in written.edited_cases if name in unpaired] if self.draft.settings.gate.accept_suite else []
        )
        if fresh or edited:
            latest = sides(after.evals)
            paired = self._add_pairs(label, source, latest, fresh, before.name)
            self._add_cases(label, source, latest.new, [name for name in fresh + edited if name not in paired])
        return trusted.to_test().model_copy(update={"new_cases": fresh + edited})

    def _is_intact(self, label: str, change: SkillDiff) -> bool:
        """Objects to what is broken on its face, and says whether trials should still be run."""
        errors, dangling = list(change.syntax_errors()), change.dangling_files()
        for path, problem in errors:
            text = f"{shown_file(path)} no longer parses, so this change was not tested: {problem}."
            self._object(label, f"{shown_file(path)} does not parse", text, "regression")
        for path in dangling:
            self._object(label, f"{path} is gone", f"{path} was removed, and SKILL.md still names it.", "regression")
        return self.draft.settings.gate.accept_suite or not (errors or dangling)

    def _add_pairs(self, label: str, source: Source, change: SkillDiff, names: list[str], old_name: str) -> list[str]:
        """Adds both sides of those of the cases that could notice the change, and names them."""
        if not (change.renamed or change.files or change.old.siblings != change.new.siblings):
            return []
        if self.draft.settings.gate.confirm_gain and (odd := change.old.siblings.keys() ^ change.new.siblings.keys()):
            raise InputError(
                f"{label}: only one of its versions stands beside {listed(sorted(odd), 5)}, which could pass for a "
                "gain. Give both the same neighbours, as a git revision for --base does."
            )
        old, renamed_to = change.old, ""
        if change.renamed:
            # The old skill keeps its own name, which its paths may rely on.
            own = replace(old, name=old_name, evals=with_name(old, old_name))
            if own.suite.cases.keys() == old.suite.cases.keys():
                old, renamed_to = own, old.name
        reached = [name for name in names if change.reaches(change.new.suite.cases[name])]
        cases = [case for case in self.draft.chosen_cases(label, change.new) if case.name in reached]
        if left_out := sorted(set(reached) - {case.name for case in cases}):
            text = f"--case left out these cases, which could notice the change: {listed(left_out)}."
            self.draft.notes.append(untested(label, "cases that --case left out", text, accepted=False, blocks=False))
        for case in cases:
            self.draft.add_case(label, case, old, self.base.commit, {"side": "old"}, renamed_to)
            self.draft.add_case(label, case, change.new, self.draft.head_commit(source.folder), {"side": "new"})
        return [case.name for case in cases]

    def _add_cases(self, label: str, source: Source, snapshot: Snapshot, names: list[str]) -> None:
        """Adds the new side alone."""
        for case in self.draft.chosen_cases(label, snapshot) if names else []:
            if case.name in names:
                self.draft.add_case(label, case, snapshot, self.draft.head_commit(source.folder), {"side": "new"})

    def _add_change(self, label: str, source: Source, snapshot: Snapshot, change: Change) -> None:
        """Records what the trials must meet, or says at once that no suite could."""
        plugin = source.plugin
        if snapshot.suite.cases or (plugin and source.is_skill and has_suite(plugin.root)):
            names = own_skills(snapshot)
            change.choice_cases = [name for name, case in snapshot.suite.cases.items() if _leaves_choice(case, names)]
            change.seen_cases = [
                name for name, case in snapshot.suite.cases.items() if _is_seen(case, snapshot, change)
            ]
            change.plugin, change.name = shown(plugin.root) if plugin else "", source.name if source.is_skill else ""
            self.draft.changes[label] = change
            return
        own_files = [path for path in change.files if not path.startswith("plugin/") or not source.is_skill]
        if own_files or change.description or change.new_skill:
            self._untested(label, "it has no suite", no_suite(label, snapshot).text)
            for finding in lint_skill(source.folder).findings if source.is_skill else []:
                self.note("note", label, f"lint: {finding.file or 'SKILL.md'}: {finding.message}")
        elif plugin and change.files:
            # Equal notes are shown once, however many skills the plugin has.
            text = "Its shared files changed. Its skills that have no suite are not covered."
            self._untested(plugin.name, "its skills that have no suite", text)

    def _untested(self, subject: str, objection: str, text: str) -> None:
        blocks = self.draft.settings.gate.require_suite
        self.draft.notes.append(
            untested(subject, objection, text, self.draft.settings.gate.accept_suite, blocks=blocks)
        )

    def _share_settings(self, old_name: str, new_name: str) -> None:
        """Gives both names the skill's settings, which come from a base that knows only the old one."""
        skills = self.draft.settings.skills
        if needs := skills.get(new_name) or skills.get(old_name):
            skills.update(dict.fromkeys((old_name, new_name), needs))

    def _changed_tools(self, skill: str) -> tuple[Tree, Tree]:
        old, new = {}, {}
        for folder in self.draft.settings.skills.get(skill, SkillSettings()).tool_folders:
            if folder not in self._tools:
                self._tools[folder] = self.base.changed_tools(Path(folder), self.new.ignores)
            old, new = old | self._tools[folder][0], new | self._tools[folder][1]
        return old, new

    def _old_snapshot(self, label: str, source: Source, new: Snapshot) -> Snapshot | None:
        try:
            shared = inside("evals", self._ignored_files(new))
            own = self.old.snapshot(source, shared | self.old.evals(source))
            old = self._with_ignored(own, new)
        except InputError as error:
            problem = error.message if error.file else error
            self.note("note", label, f"Is treated as new, since the old version cannot be read: {problem}")
            return None
        origin = f"{self.base.name}:{new.origin}" if self.base.repository else shown(source.folder)
        compared = self.base.repository and new.unversioned
        has_own = own.flattened().keys() - under("evals", shared).keys() if compared else set()
        if given := [path for name, path in new.unversioned.items() if name not in has_own]:
            text = f"git ignores these files, so both sides have today's, and they were not compared: {listed(given)}."
            self.note("note", label, text)
        return replace(old, origin=origin)

    def _ignored_files(self, new: Snapshot) -> Tree:
        files = new.flattened() if new.unversioned else {}
        return {name: files[name] for name in new.unversioned if name in files}

    def _with_ignored(self, old: Snapshot, new: Snapshot) -> Snapshot:
        """Gives the old side the ignored files that the new side has. What the base tracks stays as it is."""
        if not (new.unversioned or new.left_out):
            return old
        files = old.flattened()
        if self.base.repository:
            files = self._ignored_files(new) | files
        else:
            # A copied folder holds ignored files too, and outside the repository git does not know them.
            left_out = tuple(f"{name}/" for name in new.left_out)
            files = {name: file for name, file in files.items() if not f"{name}/".startswith(left_out)}
            files |= self._ignored_files(new)
        return replace(Snapshot.from_flattened(files, old.origin), left_out=new.left_out)

    def _is_untouched_and_unreadable(self, source: Source, old_source: Source) -> bool:
        """Spots a skill that was broken before the change, which must not block every change to the others."""
        try:
            self.new.snapshot(source)
        except InputError:
            return self.new.files(source) == self.old.files(old_source)
        return False


def _leaves_choice(case: Case, skills: set[str]) -> bool:
    """Whether the model must pick the skill from its description, and is not told which to use."""
    is_named = any(f"{name} skill" in case.prompt for name in skills)
    return case.trigger is not None or not (leading_name(case.prompt) or is_named)


def _is_seen(case: Case, snapshot: Snapshot, change: Change) -> bool:
    """Whether a search has met all that decides the case: its prompt, where a description does, or else its data."""
    if case.held_out:
        return False
    if case.trigger is not None or (change.description and case.name in change.choice_cases):
        return True
    parts = list(parts_of([case.variables, case.sections]))
    if any(isinstance(part, ValueGenerator | FileGenerator | Pick) and not isinstance(part, Copy) for part in parts):
        return False
    code = (file.content for path, file in snapshot.evals.items() if path.endswith(".py"))
    return not (any(isinstance(part, FunctionName) for part in parts) and any(b"random" in text for text in code))
