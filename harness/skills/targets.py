"""Resolves the targets that a user can name: skills, folders of skills, plugins and bundled examples."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from skilltrial.errors import InputError

from ... import fixtures
from ...agent.skills.discovery import find_skill_folders
from ...agent.skills.skill import Plugin, is_skill_file, skill_file
from ..suites.eval_files import declared_skill, eval_files_at
from .folders import repository_root
from .plugins import find_plugins

EXAMPLES = Path(fixtures.__file__).parent / "examples"
_EVAL_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml")


@dataclass(frozen=True)
class Source:
    """A folder that can have a suite: a skill, or a plugin as a whole."""

    folder: Path
    within: Path
    """The target that it was found in."""
    plugin: Plugin | None
    is_skill: bool = True
    eval_files: tuple[Path, ...] = ()
    """The only files to take cases from, where these were named as targets."""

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
        if root.is_relative_to(folder) and root not in skill_folders and (plugin not in with_skills or has_suite(root))
    ]


def source_at(folder: Path) -> Source | None:
    """The skill or plugin that is this very folder, and not one inside it."""
    folder = Path(os.path.abspath(folder))
    return next((source for source in find_sources(folder) if source.folder == folder), None)


def sources_of(targets: Iterable[str]) -> list[Source]:
    """The sources in all the targets, each once."""
    found: dict[Path, Source] = {}
    for target in targets:
        sources = [source_of_file(Path(target))] if is_eval_target(target) else find_sources(target_folder(target))
        if not sources:
            raise InputError(f"{target}: holds no SKILL.md. Name a skill's folder, or try `skilltrial run checksum`.")
        for source in sources:
            known = found.setdefault(source.folder.resolve(), source)
            if known.eval_files:
                files = tuple(dict.fromkeys(known.eval_files + source.eval_files)) if source.eval_files else ()
                found[source.folder.resolve()] = replace(known, eval_files=files)
    return list(found.values())


def is_eval_target(target: str) -> bool:
    """Whether a target names a file of cases, and not a folder or a SKILL.md."""
    return os.path.isfile(target) and (target.lower().endswith(_EVAL_SUFFIXES) or Path(target).name == "prompt.md")


def source_of_file(file: Path) -> Source:
    """The skill or plugin that an eval file is for: the one that holds it, or else the one that it names."""
    file = Path(os.path.abspath(file))
    holder = next((folder for folder in file.parents if skill_file(folder)), None)
    holder = holder or max(find_plugins(file.parent).keys() & file.parents, default=None)
    if holder:
        plugin = Source(holder, holder, Plugin(find_plugins(holder).get(holder, holder.name), holder), is_skill=False)
        return replace(source_at(holder) or plugin, eval_files=(file,))
    skills = find_sources(repository_root(file.parent) or Path.cwd())
    declared = declared_skill(file.read_bytes())
    for name in [declared] if declared else [file.stem, file.parent.name.removesuffix("-workspace"), None]:
        if len(named := [skill for skill in skills if name is None or name.lower() == skill.name.lower()]) == 1:
            return replace(named[0], eval_files=(file,))
    raise InputError("does not say which one skill it is for. Move it into that skill's evals/.", file=shown(file))


def has_suite(plugin: Path) -> bool:
    """Whether a plugin has cases of its own, in `evals/` or in a file at its root."""
    return bool(evals_folder(plugin)) or any(eval_files_at(plugin, os.listdir(plugin)))


def has_eval_files(folder: Path) -> bool:
    """Whether a skill or a plugin has an `evals/`, or an eval file anywhere else."""
    return bool(evals_folder(folder)) or any(eval_files_at(folder))


def evals_folder(folder: Path) -> Path | None:
    found = [path for path in sorted(folder.iterdir()) if path.name.lower() == "evals" and path.is_dir()]
    if len({path.resolve() for path in found}) > 1:
        raise InputError(f"has both {found[0].name}/ and {found[1].name}/. Merge them into one.", file=shown(folder))
    return next(iter(found), None)


def shown(folder: Path) -> str:
    """A folder's path as messages give it."""
    if folder.is_relative_to(EXAMPLES):
        return folder.relative_to(EXAMPLES).as_posix()
    return str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)
