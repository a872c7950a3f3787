"""Which skills a change touches, and which cases each must face."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from ...agent.errors import InputError
from ...agent.skills.lint.report import lint_skill
from ...harness import git
from ...harness.folders import PROJECT_FILE
from ...harness.project import GateOptions, Project
from ...harness.run import Change, Finding, Status
from ...harness.snapshot import Snapshot
from ...harness.targets import Photographer, Source, find_sources, shown, sources_of, target_folder
from ..planning import Draft, labels_of, no_suite
from ..request import Request
from ..settings import overridden, project_of, settings_for
from .base import Base, open_base, pair_sources
from .difference import Difference
from .request import GateRequest


def draft_gate(targets: list[str], request: Request, asked: GateRequest) -> Draft:
    if asked.self_check == bool(asked.base):
        raise InputError("Give either --base REVISION_OR_FOLDER, such as --base origin/main, or --self-check.")
    if request.trials is not None or request.lift:
        raise InputError("A gate stops when it knows, and measures no lift. Bound it with --max-pairs or --max-trials.")
    targets = targets or ["."]
    draft = _compare(targets, request, asked, asked.base) if asked.base else _self_check(targets, request, asked)
    draft.check_case_patterns()
    return draft


def _empty_draft(request: Request, asked: GateRequest, project: Project) -> Draft:
    settings = settings_for(request, project)
    options = {name: value for name, value in asdict(asked).items() if name in GateOptions.model_fields}
    if asked.floor is None and settings.gate.floor is None:
        options["floor"] = settings.threshold or None
    return Draft(
        request, settings.model_copy(update={"gate": overridden(settings.gate, options), "lift": False}), "gate"
    )


def _self_check(targets: list[str], request: Request, asked: GateRequest) -> Draft:
    draft, photographer = _empty_draft(request, asked, project_of(request)), Photographer()
    for source, label in labels_of(sources_of(targets)).items():
        snapshot = photographer.snapshot(source)
        for case in draft.chosen_cases(label, snapshot):
            for side in ("old", "new"):
                draft.add_case(label, case, snapshot, git.head_commit(source.folder), {"side": side})
    if not draft.known_cases:
        raise InputError("No skill here has a suite. Write one: skilltrial init SKILL")
    return draft


def _compare(targets: list[str], request: Request, asked: GateRequest, base_name: str) -> Draft:
    folders = [target_folder(target) for target in targets]
    with open_base(base_name, folders[0]) as base:
        project_file = base.project_file(request.config)
        draft = _empty_draft(request, asked, base.load_project(project_file))
        comparison = _Comparison(draft, base, asked.accept_suite, Photographer(_ignored(base, folders)), Photographer())
        if base.settings_differ(project_file) and not request.config:
            comparison.note("note", PROJECT_FILE, f"Settings come from {base.name}, so changes to them were not used.")
        found = {source.folder.resolve(): source for folder in folders for source in find_sources(folder)}
        # A base folder inside a target is not part of the change, and git would not commit an ignored skill.
        outside = comparison.new.ignored | ({base.folder} if base.folder not in folders else set())
        sources = [source for source in found.values() if outside.isdisjoint((source.folder, *source.folder.parents))]
        old_of, removed = pair_sources(base, folders, sources)
        if not sources and not removed:
            raise InputError(f"{', '.join(targets)}: holds no SKILL.md. Name a skill's folder, or a folder of skills.")
        for source, label in labels_of(sources).items():
            comparison.add(label, source, old_of.get(source))
        for source in removed:
            comparison.remove(source)
    return draft


def _ignored(base: Base, targets: list[Path]) -> frozenset[Path]:
    """What git ignores is in no revision, so it is no change."""
    if not base.repository:
        return frozenset()
    for target in targets:
        if base.counterpart(target) is None:
            raise InputError(f"{target}: is outside {base.repository}. Give --base a folder with its old version.")
    ignored = git.ignored_paths(base.repository)
    for target in targets:
        if not ignored.isdisjoint((target, *target.parents)):
            raise InputError(f"{target}: is ignored by git, so {base.name} has no old version. Give --base a folder.")
    return ignored


@dataclass
class _Comparison:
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
            self._add_changed(label, source, old_source, Difference(old, new))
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

    def _add_changed(self, label: str, source: Source, old_source: Source, change: Difference) -> None:
        if altered := ", ".join(change.edited_cases + change.removed_cases):
            if self.accept_suite:
                self.note("note", label, f"Edited or removed cases were accepted: {altered}.")
            else:
                text = f"These cases were edited or removed, and a change may not weaken its own checks: {altered}."
                self.note("inconclusive", label, f"{text} If that is meant, add --accept-suite.")
        evals = (change.new if self.accept_suite else change.old).evals
        old = replace(self.old.snapshot(old_source, evals), name=change.new.name, origin=change.old.origin)
        new = self.new.snapshot(source, evals)
        shared = Difference(old, new)
        cases = self.draft.chosen_cases(label, new) if shared.files or old.siblings != new.siblings else []
        paired = [case for case in cases if case.name in change.old.suite.cases and shared.reaches(case)]
        for case in paired:
            self.draft.add_case(label, case, old, self.base.commit, {"side": "old"})
            self.draft.add_case(label, case, new, git.head_commit(source.folder), {"side": "new"})
        fresh = change.new.suite.cases.keys() - change.old.suite.cases.keys()
        if self.accept_suite:
            fresh |= set(change.edited_cases) - {case.name for case in paired}
        self._add_unpaired(label, source, change.new, fresh)
        if shared.files and (paired or fresh):
            self.draft.changes[label] = Change(files=shared.files, description=shared.description_changed)
        elif shared.files:
            text = "Changed, and none of its cases could notice." if new.suite.cases else no_suite(label, new).text
            self._not_covered(label, source, text)

    def _add_unpaired(self, label: str, source: Source, snapshot: Snapshot, names: set[str]) -> None:
        self.draft.known_cases |= {f"{label}/{name}" for name in snapshot.suite.cases}
        for case in self.draft.chosen_cases(label, snapshot) if names else []:
            if case.name in names:
                self.draft.add_case(label, case, snapshot, git.head_commit(source.folder), {"side": "new"})

    def _not_covered(self, label: str, source: Source, text: str) -> None:
        self.note("inconclusive" if self.draft.project.gate.require_suite else "note", label, text)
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
