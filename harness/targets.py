"""From what the user names to snapshots: skills, folders of skills, plugins and bundled examples."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from .. import fixtures
from ..agent.errors import InputError
from ..agent.skills.discovery import find_skill_folders
from ..agent.skills.skill import Plugin, load_skill
from ..fixtures.tree import Tree
from .folders import read_tree
from .plugins import MANIFEST, commands_as_skills, find_plugins, manifest_for
from .snapshot import Snapshot

EXAMPLES = Path(fixtures.__file__).parent / "examples"

# Nothing in a plugin's front matter reaches an agent, so editing it is no change to the plugin.
_PLUGIN_FRONT_MATTER = ("readme", "changelog", "license", "contributing", ".github", ".gitlab", ".gitignore")


@dataclass(frozen=True)
class Source:
    """A folder that can have a suite: a skill, or a plugin as a whole."""

    folder: Path
    within: Path
    """The target that it was found in."""
    plugin: Plugin | None
    is_skill: bool = True

    @property
    def name(self) -> str:
        return self.folder.name


def target_folder(target: str) -> Path:
    path = Path(target)
    examples = sorted(folder.name for folder in EXAMPLES.iterdir() if folder.is_dir())
    if target in examples and not (path.is_dir() and find_skill_folders(path)):
        return EXAMPLES / target
    if path.name.lower() == "skill.md" and path.is_file():
        path = path.parent
    if not path.is_dir():
        raise InputError(f"{target}: is not a folder. Name a skill's folder, or an example: {', '.join(examples)}.")
    # Links stay as they are: a linked skill goes by the link's name.
    return Path(os.path.abspath(path))


def find_sources(folder: Path) -> list[Source]:
    plugins = {root: Plugin(name, root) for root, name in find_plugins(folder).items()}
    skills = [
        Source(skill, folder, next((plugins[root] for root in (skill, *skill.parents) if root in plugins), None))
        for skill in find_skill_folders(folder)
    ]
    skill_folders, with_skills = {skill.folder for skill in skills}, {skill.plugin for skill in skills}
    # A plugin with no skills stands for itself even without a suite, so that a change to it is never passed over.
    return skills + [
        Source(root, folder, plugin, is_skill=False)
        for root, plugin in sorted(plugins.items())
        if root.is_relative_to(folder)
        and root not in skill_folders
        and (plugin not in with_skills or _evals_folder(root))
    ]


def sources_of(targets: Iterable[str]) -> list[Source]:
    found: dict[Path, Source] = {}
    for target in targets:
        sources = find_sources(target_folder(target))
        if not sources:
            raise InputError(f"{target}: holds no SKILL.md. Name a skill's folder, or try `skilltrial run checksum`.")
        for source in sources:
            found.setdefault(source.folder.resolve(), source)
    return list(found.values())


class Photographer:
    """Takes snapshots, reading each folder once however many skills share it."""

    def __init__(self, ignored: frozenset[Path] = frozenset()) -> None:
        self.ignored = ignored
        self._trees: dict[tuple[Path, frozenset[Path]], Tree] = {}
        self._skills_in: dict[Path, list[Path]] = {}

    def snapshot(self, source: Source, evals: Tree | None = None) -> Snapshot:
        """`evals` stands in for the source's own suite."""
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
        wanted = alone.suite.wanted_siblings(folder.name for folder in _neighbours(source.folder))
        if not wanted:
            return alone
        neighbours = [folder for folder in _neighbours(source.folder) if folder.name in wanted]
        return replace(alone, siblings=self._siblings(source, neighbours))

    def files(self, source: Source) -> tuple[Tree, Tree]:
        """A source's own files and suite, whether or not they can be understood."""
        return self._tree(source.folder, source), self.evals(source)

    def evals(self, source: Source) -> Tree:
        folder = _evals_folder(source.folder)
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


def _is_skill(folder: Path) -> bool:
    try:
        return any(name.lower() == "skill.md" for name in os.listdir(folder))
    except OSError:
        return False


def _can_have_suite(folder: Path) -> bool:
    return _is_skill(folder) or (folder / MANIFEST).is_file()


def _evals_folder(folder: Path) -> Path | None:
    return next((path for path in sorted(folder.iterdir()) if path.name.lower() == "evals" and path.is_dir()), None)


def _neighbours(skill: Path) -> Iterator[Path]:
    return (folder for folder in sorted(skill.parent.iterdir()) if folder != skill and _is_skill(folder))


def _not_shared(plugin: Path, skills: list[Path]) -> frozenset[Path]:
    front_matter = (path for path in plugin.iterdir() if path.name.lower().startswith(_PLUGIN_FRONT_MATTER))
    return frozenset({*skills, *front_matter})


def shown(folder: Path) -> str:
    if folder.is_relative_to(EXAMPLES):
        return folder.relative_to(EXAMPLES).as_posix()
    return str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)
