"""What differs between two versions of a skill, and which cases could notice."""

from dataclasses import dataclass
from functools import cached_property

from ...fixtures.tree import Tree, under
from ...harness.skill_use import instructions
from ...harness.snapshot import Snapshot
from ...harness.suites import Case

# All that a model sees of a skill before it chooses one.
_CATALOG_FIELDS = ("name", "description", "when_to_use", "disable-model-invocation")


@dataclass(frozen=True)
class Difference:
    old: Snapshot
    new: Snapshot

    @cached_property
    def files(self) -> list[str]:
        """Named as in `Record.files_used`."""
        return _changed(_own_files(self.old), _own_files(self.new))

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
        files = [path for path in _changed(self.old.evals, self.new.evals) if path in self.old.evals]

        def edited(name: str) -> bool:
            text = repr(old[name])
            # Python beside a suite can import or open anything there.
            opaque = ".py" in text and any(path != "trials.yaml" for path in files)
            return text != repr(new[name]) or opaque or any(path.partition("/")[0] in text for path in files)

        return [name for name in old if name in new and edited(name)]


def _own_files(snapshot: Snapshot) -> Tree:
    tree = under("skill", snapshot.skill) | under("plugin", snapshot.plugin)
    if not snapshot.skill:
        for name, sibling in snapshot.siblings.items():
            tree |= under(f"plugin/skills/{name}", sibling)
    return tree


def _changed(old: Tree, new: Tree) -> list[str]:
    return sorted(path for path in old | new if old.get(path) != new.get(path))


def _catalog_entry(skill: Tree) -> list[object]:
    document = instructions(skill)
    # Without a description, a host shows the start of the body.
    return [*map(document.fields.get, _CATALOG_FIELDS), None if document.fields.get("description") else document.body]
