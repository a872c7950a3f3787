"""Snapshots of skills, so that a run measures one version however long it takes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ...agent.skills.discovery import find_skill_folders
from ...agent.skills.skill import PLUGIN_MANIFEST, load_skill, skill_file
from ...fixtures.tree import File, Tree, digest_of, inside, under
from ..suites.case import Suite
from ..suites.loading import load_suite
from .folders import read_tree
from .plugins import commands_as_skills, manifest_for
from .targets import Source, evals_folder, shown

# None of these reaches an agent, so editing one is no change to the plugin.
_PLUGIN_DOCUMENTS = ("readme", "changelog", "license", "contributing", ".github", ".gitlab", ".gitignore")


@dataclass(frozen=True)
class Snapshot:
    """A skill and its suite, frozen in memory with the siblings and plugin that it is installed with."""

    name: str
    """The skill's folder name, or the plugin's name where the suite is the plugin's own."""
    origin: str
    """Where it was read from, for messages."""
    skill: Tree
    """What is installed: never `evals/`. Empty where the suite is a plugin's own."""
    evals: Tree
    siblings: dict[str, Tree] = field(default_factory=dict)
    """The neighbouring skills that some case installs. In a plugin, all of them."""
    plugin: Tree = field(default_factory=dict)
    """The files of the enclosing plugin outside its skills and suites. Empty outside a plugin."""
    tools: Tree = field(default_factory=dict)
    """In a gate, this side's version of each tool folder that changed, by its path from the file system's root."""

    @cached_property
    def suite(self) -> Suite:
        return load_suite(self.name, self.evals, self.skill, self.origin)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.flattened())

    @cached_property
    def skill_digest(self) -> str:
        return digest_of(under("skill", self.skill) | under("plugin", self.plugin))

    @cached_property
    def suite_digest(self) -> str:
        return digest_of(self.evals)

    def flattened(self) -> Tree:
        """All its files as one tree, which is how it is hashed and stored."""
        tree = {"name": File(self.name.encode())}
        tree |= under("skill", self.skill) | under("evals", self.evals) | under("plugin", self.plugin)
        tree |= under("tools", self.tools)
        for name, sibling in self.siblings.items():
            tree |= under(f"siblings/{name}", sibling)
        return tree

    @classmethod
    def from_flattened(cls, tree: Tree, origin: str) -> "Snapshot":
        siblings = inside("siblings", tree)
        return cls(
            name=tree["name"].content.decode(),
            origin=origin,
            skill=inside("skill", tree),
            evals=inside("evals", tree),
            siblings={name: inside(name, siblings) for name in sorted({path.split("/")[0] for path in siblings})},
            plugin=inside("plugin", tree),
            tools=inside("tools", tree),
        )


class SnapshotReader:
    """Reads snapshots from disk, each folder once however many skills share it."""

    def __init__(self, ignored: frozenset[Path] = frozenset()) -> None:
        self.ignored = ignored
        self._trees: dict[tuple[Path, frozenset[Path]], Tree] = {}
        self._skills_in: dict[Path, list[Path]] = {}

    def snapshot(self, source: Source, evals: Tree | None = None) -> Snapshot:
        """Reads a source with its suite, plugin and siblings. `evals` stands in for its own suite."""
        if source.is_skill:
            load_skill(source.folder)
        alone = Snapshot(
            name=source.name,
            origin=shown(source.folder),
            skill=self._tree(source.folder, source) if source.is_skill else {},
            evals=self.evals(source) if evals is None else evals,
        )
        if plugin := source.plugin:
            skills = self._skills(plugin.root)
            shared = manifest_for(plugin.name) | self._tree(plugin.root, source, _not_shared(plugin.root, skills))
            commands = commands_as_skills(shared)
            if source.is_skill:
                commands.pop(source.name, None)
            return replace(alone, plugin=shared, siblings=commands | self._siblings(source, skills))
        if not (neighbours := _wanted_neighbours(source.folder, alone.suite)):
            return alone
        return replace(alone, siblings=self._siblings(source, neighbours))

    def files(self, source: Source) -> tuple[Tree, Tree]:
        """A source's own files and suite, whether or not they can be understood."""
        return self._tree(source.folder, source), self.evals(source)

    def evals(self, source: Source) -> Tree:
        """The files of a source's suite."""
        folder = evals_folder(source.folder)
        # Other tools write their results among the cases.
        return self._tree(folder, source, frozenset({folder / "results"})) if folder else {}

    def _siblings(self, source: Source, skills: list[Path]) -> dict[str, Tree]:
        return {folder.name: self._tree(folder, source) for folder in skills if folder != source.folder}

    def _skills(self, plugin: Path) -> list[Path]:
        if plugin not in self._skills_in:
            self._skills_in[plugin] = find_skill_folders(plugin)
        return self._skills_in[plugin]

    def _tree(self, folder: Path, source: Source, without: frozenset[Path] = frozenset()) -> Tree:
        top = source.plugin.root if source.plugin else None

        def skip(path: Path) -> bool:
            is_suite = path.name.lower() == "evals" and (path.parent == top or _can_have_suite(path.parent))
            return is_suite or path in without or path in self.ignored

        if (folder, without) not in self._trees:
            self._trees[folder, without] = read_tree(folder, within=top or source.within, skip=skip)
        return self._trees[folder, without]


def _can_have_suite(folder: Path) -> bool:
    return bool(skill_file(folder)) or (folder / PLUGIN_MANIFEST).is_file()


def _wanted_neighbours(skill: Path, suite: Suite) -> list[Path]:
    """The skills beside this one that a case names, or all where a trigger case makes the model choose."""
    named = {name for case in suite.cases.values() for name in case.siblings}
    every = any(case.trigger is not None for case in suite.cases.values())
    beside = sorted(skill.parent.iterdir()) if every or named else []
    return [folder for folder in beside if (every or folder.name in named) and folder != skill and skill_file(folder)]


def _not_shared(plugin: Path, skills: list[Path]) -> frozenset[Path]:
    documents = (path for path in plugin.iterdir() if path.name.lower().startswith(_PLUGIN_DOCUMENTS))
    return frozenset({*skills, *documents})
