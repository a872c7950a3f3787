"""Resolves the targets that a user can name: skills, folders of skills, plugins and bundled examples."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from skilltrial.errors import InputError

from ... import fixtures
from ...agent.skills.discovery import find_skill_folders
from ...agent.skills.skill import Plugin, is_skill_file
from .plugins import find_plugins

EXAMPLES = Path(fixtures.__file__).parent / "examples"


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
    """The folder that a path or an example's name stands for."""
    path = Path(target)
    examples = sorted(folder.name for folder in EXAMPLES.iterdir() if folder.is_dir())
    if target in examples and not (path.is_dir() and find_skill_folders(path)):
        return EXAMPLES / target
    if is_skill_file(path.name) and path.is_file():
        path = path.parent
    if not path.is_dir():
        raise InputError(f"{target}: is not a folder. Name a skill's folder, or an example: {', '.join(examples)}.")
    # Links stay as they are: a linked skill goes by the link's name.
    return Path(os.path.abspath(path))


def find_sources(folder: Path) -> list[Source]:
    """Every skill and plugin in a folder that can have a suite."""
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
        and (plugin not in with_skills or evals_folder(root))
    ]


def source_at(folder: Path) -> Source | None:
    """The skill or plugin that is this very folder, and not one inside it."""
    folder = Path(os.path.abspath(folder))
    return next((source for source in find_sources(folder) if source.folder == folder), None)


def sources_of(targets: Iterable[str]) -> list[Source]:
    """The sources in all the targets, each once."""
    found: dict[Path, Source] = {}
    for target in targets:
        sources = find_sources(target_folder(target))
        if not sources:
            raise InputError(f"{target}: holds no SKILL.md. Name a skill's folder, or try `skilltrial run checksum`.")
        for source in sources:
            found.setdefault(source.folder.resolve(), source)
    return list(found.values())


def evals_folder(folder: Path) -> Path | None:
    return next((path for path in sorted(folder.iterdir()) if path.name.lower() == "evals" and path.is_dir()), None)


def shown(folder: Path) -> str:
    """A folder's path as messages give it."""
    if folder.is_relative_to(EXAMPLES):
        return folder.relative_to(EXAMPLES).as_posix()
    return str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)
