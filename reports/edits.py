"""Works out how two stored versions of a skill differ."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import unified_diff
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from skilltrial.errors import InputError

from ..fixtures.tree import File, Tree, differing
from ..harness.record import NO_VALUE
from ..harness.redaction import Redactor
from ..harness.run import Run
from ..harness.settings import Settings
from ..harness.store import Store
from ..harness.wording import clip, counted, night_of
from .blocks import Block, Diff, Paragraph
from .changes import Changes

MOST_SKILLS = 20
"""A report shows the edits of this many skills, those with a finding first."""

_MOST_FILES = 20
_MOST_LINES = 200
_LONGEST_LINE = 1_000
_LARGEST_FILE = 200_000


class Version(NamedTuple):
    """A skill as a run stored it."""

    run: Run
    snapshot: str


class SkillEdit(NamedTuple):
    title: str
    blocks: list[Block]
    """A diff for each file that differs."""


@dataclass(frozen=True)
class FileRedactor:
    """Decides what a report may show of a skill's or a suite's own files, which the store keeps as they were."""

    settings: Settings
    skill: str

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor(self.settings)

    @property
    def ignored(self) -> list[str]:
        """The patterns of the files that git ignores, which are installed all the same."""
        needs = self.settings.skills.get(self.skill)
        return [os.path.normpath(entry).lstrip("./") for entry in needs.include_ignored] if needs else []

    def why_hidden(self, path: str) -> str:
        """Says why a file may not be shown, if it may not."""
        needs = self.settings.skills.get(self.skill)
        if unset := [name for name in (needs.variables if needs else ()) if name not in os.environ]:
            return f"{unset[0]} is not set, so its value could not be blanked"
        if any(fnmatchcase(f"{path}/", f"*{pattern}/*") for pattern in self.ignored):
            return "git ignores it, so it may hold a secret"
        return ""

    def blank(self, text: str) -> str:
        return self._redactor.blank(text)


def as_text(content: bytes) -> str | None:
    """Returns a file's text, or None if it is not UTF-8 text."""
    try:
        return None if b"\0" in content else content.decode()
    except UnicodeDecodeError:
        return None


def skill_edits(store: Store, run: Run, changes: Changes | None) -> list[SkillEdit]:
    """Lists the edits whose effect a run measured."""
    found = (SkillEdit(title, differences(store, old, new)) for title, old, new in _versions(store, run, changes))
    return list(islice((edit for edit in found if edit.blocks), MOST_SKILLS))


def _versions(store: Store, run: Run, changes: Changes | None) -> Iterator[tuple[str, Version, Version]]:
    plan, new = run.plan, versions_in(run)
    findings = run.verdict.findings if run.verdict else []
    if changes:
        old = versions_in(changes.against)
        for key in new:
            if key in old and _differ(old[key], new[key]):
                yield f"{' · '.join(filter(None, key))} since {changes.against.id}", old[key], new[key]
    elif plan.variants:
        target, *others = plan.variants
        for (skill, variant), version in new.items():
            if variant in others and (skill, target) in new:
                yield f"{variant} from {target}", new[skill, target], version
    elif plan.from_gate:
        old = versions_in(run, "old")
        blamed = {finding.subject.split(" · ")[0] for finding in findings if finding.status != "pass"}
        for key in sorted(new, key=lambda key: key[0] not in blamed):
            change = plan.changes.get(key[0])
            if key in old and (_differ(old[key], new[key]) or (change and change.files)):
                yield key[0], old[key], new[key]
    else:
        drops = {
            (plan.cells[finding.cells[0]].axes["skill"], finding.drop.last_good)
            for finding in findings
            if finding.drop and {"the skill", "the suite"} & set(finding.drop.changed)
        }
        for skill, night in sorted(drops):
            if then := versions_in(store.run(night)).get((skill, "")):
                yield f"{skill} since its last good night, {night_of(night)}", then, new[skill, ""]


def versions_in(run: Run, side: str = "new") -> dict[tuple[str, str], Version]:
    """Returns the version that a run tried of each skill and variant."""
    versions: dict[tuple[str, str], Version] = {}
    for cell in run.plan.cells:
        if cell.axes.get("side", "new") == side and (variant := cell.axes.get("variant", "")) != NO_VALUE:
            versions.setdefault((cell.axes["skill"], variant), Version(run, cell.snapshot))
    return {key: version for key, version in versions.items() if version.snapshot in run.plan.versions}


def _differ(old: Version, new: Version) -> bool:
    then, now = (side.run.plan.versions[side.snapshot] for side in (old, new))
    return (then.skill_digest, then.suite_digest) != (now.skill_digest, now.suite_digest)


def differences(store: Store, old: Version, new: Version) -> list[Block]:
    """Gives a diff of each file that differs, in the skill, its suite, its plugin and its tools."""
    try:
        then, now = (_own_files(store.snapshot(*side).flattened()) for side in (old, new))
    except InputError:
        return [Paragraph("The files can no longer be compared, as one version was pruned from the store.", "quiet")]
    redactors = [
        FileRedactor(side.run.plan.settings, side.run.plan.versions[side.snapshot].name) for side in (old, new)
    ]
    paths = sorted(differing(then, now), key=lambda path: not path.startswith("skill/"))
    blocks = [_file_diff(path, then.get(path), now.get(path), redactors) for path in paths[:_MOST_FILES]]
    if more := len(paths[_MOST_FILES:]):
        blocks.append(Paragraph(f"Not shown: {counted(more, 'more file')}.", "quiet"))
    return blocks


def _own_files(tree: Tree) -> Tree:
    return {path: file for path, file in tree.items() if "/" in path and not path.startswith("siblings/")}


def _file_diff(path: str, old: File | None, new: File | None, redactors: list[FileRedactor]) -> Block:
    name = path.removeprefix("skill/") + (" (new)" if old is None else " (removed)" if new is None else "")
    if old and new and old.executable != new.executable:
        name += " (now executable)" if new.executable else " (no longer executable)"
        if old.content == new.content:
            return Paragraph(name)
    contents = [file.content if file else b"" for file in (old, new)]
    if why := next(filter(None, (redactor.why_hidden(path) for redactor in redactors)), ""):
        return Paragraph(f"{name} differs, and is not shown: {why}.", "quiet")
    texts = [as_text(content) if len(content) <= _LARGEST_FILE else None for content in contents]
    if None in texts:
        return Paragraph(f"{name} differs. It is large, or is not text.", "quiet")
    before, after = (redactors[0].blank(redactors[1].blank(text or "")).splitlines() for text in texts)
    lines = [clip(line, _LONGEST_LINE) for line in unified_diff(before, after, n=2, lineterm="")][2:]
    if not lines:
        return Paragraph(f"{name} differs only in its line endings or in a secret, or is empty.", "quiet")
    rest = [f"@@ {counted(len(lines) - _MOST_LINES, 'more line')} @@"] * (len(lines) > _MOST_LINES)
    return Diff(name, "\n".join(lines[:_MOST_LINES] + rest))
