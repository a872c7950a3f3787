"""What differs between two versions of a skill, and which cases could notice."""

import re
from dataclasses import dataclass
from functools import cached_property

from ...fixtures.tree import Tree, under
from ..sources.instructions import instructions
from ..sources.plugins import commands_as_skills
from ..sources.snapshot import Snapshot
from ..suites import Case

# All that a model sees of a skill before it chooses one.
_CATALOG_FIELDS = ("name", "description", "when_to_use", "disable-model-invocation")

# As in ../other/notes.md, skills/other/run.sh or plugin:other.
_SIBLING_MENTION = re.compile(rb"(?:\.\./|skills/|\w:)([\w-]+)")


@dataclass(frozen=True)
class SkillDiff:
    old: Snapshot
    new: Snapshot

    @cached_property
    def files(self) -> list[str]:
        """Named as in `Record.files_used`."""
        return _changed(_files(self.old, self._siblings_used), _files(self.new, self._siblings_used))

    @cached_property
    def _siblings_used(self) -> set[str]:
        """The other skills of its plugin that changed and that it names. A plugin's own suite uses them all."""
        old, new = self.old.siblings, self.new.siblings
        changed = {name for name in old | new if old.get(name) != new.get(name)} if self.new.plugin else set()
        if changed and self.new.skill:
            changed &= {name.decode() for f in self.new.skill.values() for name in _SIBLING_MENTION.findall(f.content)}
        return changed

    @cached_property
    def beyond_description(self) -> bool:
        """Something changed that only a loaded skill can show."""
        bodies = [instructions(side.skill).body for side in (self.old, self.new)]
        return bodies[0] != bodies[1] or any(path.lower() != "skill/skill.md" for path in self.files)

    @cached_property
    def description_changed(self) -> bool:
        if not self.new.skill:
            return self._sibling_description_changed
        return _catalog_entry(self.old.skill) != _catalog_entry(self.new.skill)

    @cached_property
    def _sibling_description_changed(self) -> bool:
        old, new = self.old.siblings, self.new.siblings
        return any(_catalog_entry(old.get(name, {})) != _catalog_entry(new.get(name, {})) for name in old | new)

    def reaches(self, case: Case) -> bool:
        if case.trigger is not None:
            return self.description_changed or self._sibling_description_changed
        return bool(self.files) or any(self.old.siblings.get(n) != self.new.siblings.get(n) for n in case.siblings)

    @cached_property
    def removed_cases(self) -> list[str]:
        return [name for name in self.old.suite.cases if name not in self.new.suite.cases]

    @cached_property
    def edited_cases(self) -> list[str]:
        """Those that read differently, or that lean on a file in `evals/` that does."""
        old, new = self.old.suite.cases, self.new.suite.cases
        suites = {*self.old.suite.files, *self.new.suite.files}
        files = (set(_changed(self.old.evals, self.new.evals)) & self.old.evals.keys()) - suites
        return [
            name
            for name, case in old.items()
            if name in new and (repr(case) != repr(new[name]) or any(map(case.leans_on, files)))
        ]


def _files(snapshot: Snapshot, siblings: set[str]) -> Tree:
    tree = under("skill", snapshot.skill) | under("plugin", snapshot.plugin)
    commands = commands_as_skills(snapshot.plugin)
    for name in siblings & snapshot.siblings.keys():
        if snapshot.siblings[name] != commands.get(name):
            tree |= under(f"plugin/skills/{name}", snapshot.siblings[name])
    return tree


def _changed(old: Tree, new: Tree) -> list[str]:
    return sorted(path for path in old | new if old.get(path) != new.get(path))


def _catalog_entry(skill: Tree) -> list[object]:
    document = instructions(skill)
    # Without a description, a host shows the start of the body.
    return [*map(document.fields.get, _CATALOG_FIELDS), None if document.fields.get("description") else document.body]
