"""Reads snapshots from disk: what belongs to a skill, its suite, its plugin and its siblings."""

import glob
import os
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Protocol

from skilltrial.errors import InputError

from ...agent.skills.discovery import find_skill_folders
from ...agent.skills.skill import PLUGIN_MANIFEST, is_skill_file, load_skill, skill_file
from ...fixtures.tree import File, Tree, under
from ..suites.case import Suite
from ..suites.eval_files import CASE_FILES, OUTSIDE, withheld
from ..suites.loading import CHOSEN
from .folders import SETTINGS_FILE, is_private, read_tree
from .ignored import Ignores
from .plugins import commands_as_skills, manifest_for, suites_elsewhere
from .snapshot import SharedTree, Snapshot
from .targets import EXAMPLES, Source, evals_folder, shown

# None of these reaches an agent, so editing one is no change to the plugin.
_PLUGIN_DOCUMENTS = ("readme", "changelog", "license", "contributing", ".github", ".gitlab", ".gitignore")


class Needs(Protocol):
    """The part of a skill's settings that decides its files."""

    include_ignored: list[str]
    variables: list[str]


@dataclass
class _Folder:
    """A folder as it was read."""

    path: Path
    files: Tree = field(default_factory=dict)
    withheld: Tree = field(default_factory=dict)
    """Eval files outside `evals/`, which are not among `files`."""
    left_out: list[str] = field(default_factory=list)
    unversioned: list[str] = field(default_factory=list)


class SnapshotReader:
    """Reads snapshots, each folder once however many skills share it.

    `needs` holds the settings by skill. `committed` says that the files are a copy of a commit, and so all count.
    """

    def __init__(self, needs: Mapping[str, Needs] | None = None, *, committed: bool = False) -> None:
        self.ignores = Ignores()
        self._needs, self._committed = {} if needs is None else needs, committed
        self._folders: dict[tuple[object, ...], _Folder] = {}
        self._groups: dict[tuple[object, ...], dict[str, _Folder]] = {}
        self._skills = cache(find_skill_folders)
        self._skills_beside = cache(_skills_directly_in)
        self._is_ignored_whole = cache(lambda folder: self._asks_git(folder) and self.ignores.covers_whole(folder))

    def snapshot(self, source: Source, evals: Tree | None = None) -> Snapshot:
        """Reads a source with its suite, plugin and siblings. `evals` stands in for its own suite."""
        if source.is_skill:
            load_skill(source.folder)
        self._require_included(source)
        parts = {"evals": self._suite(source)} | (
            {"skill": self._read(source.folder, source)} if source.is_skill else {}
        )
        neighbours = self._skills(source.plugin.root) if source.plugin else []
        if plugin := source.plugin:
            parts["plugin"] = self._read(plugin.root, source, _not_shared(plugin.root, neighbours))
        own = parts["skill" if source.is_skill else "plugin"]
        snapshot = Snapshot(
            name=source.name,
            origin=shown(source.folder),
            skill=own.files if source.is_skill else {},
            evals=parts["evals"].files | under(OUTSIDE, own.withheld) if evals is None else evals,
        )
        if source.eval_files:
            snapshot = _with_chosen(snapshot, source)
        if plugin:
            shared = manifest_for(plugin.name) | _without(source.eval_files, plugin.root, parts["plugin"].files)
            commands = commands_as_skills(shared)
            if source.is_skill:
                commands.pop(source.name, None)
            snapshot = replace(snapshot, plugin=shared, siblings=commands)
        else:
            snapshot = _with_ignored(snapshot, parts, source)
            neighbours = self._wanted_neighbours(source.folder, snapshot.suite)
        siblings = self._siblings(neighbours, source)
        if not (plugin or siblings):
            return snapshot
        parts |= {f"siblings/{name}": sibling for name, sibling in siblings.items()}
        trees = snapshot.siblings | {name: sibling.files for name, sibling in siblings.items()}
        return _with_ignored(replace(snapshot, siblings=trees), parts, source)

    def files(self, source: Source) -> list[Tree]:
        """A source's own files and suite as git would commit them, whether or not they can be understood."""
        parts = self._read(source.folder, source), self._suite(source)
        return [{name: part.files[name] for name in part.files.keys() - part.unversioned} for part in parts]

    def evals(self, source: Source) -> Tree:
        """The files of a source's suite."""
        return self._suite(source).files

    def _suite(self, source: Source) -> _Folder:
        if not (folder := evals_folder(source.folder)):
            return _Folder(source.folder)
        # Other tools write their results among the cases.
        results = folder / "results"
        is_case = any((results / name).is_file() for name in CASE_FILES)
        return self._read(folder, source, frozenset() if is_case else frozenset({results}))

    def _wanted_neighbours(self, skill: Path, suite: Suite) -> list[Path]:
        """The skills beside this one that a case names, or all where a trigger case makes the model choose."""
        if any(case.trigger is not None for case in suite.cases.values()):
            return self._skills_beside(skill.parent)
        named = {name for case in suite.cases.values() for name in case.siblings}
        return [folder for folder in self._skills_beside(skill.parent) if folder.name in named] if named else []

    def _siblings(self, neighbours: list[Path], source: Source) -> dict[str, _Folder]:
        """Reads a source's neighbours, once for all the sources that see them alike."""
        view = tuple(self._needs), source.name in self._needs and source, self._is_ignored_whole(source.folder)
        if (key := (*view, *map(str, neighbours))) not in self._groups:
            self._groups[key] = {str(folder): self._read(folder, source) for folder in neighbours}
        own = str(source.folder)
        return {read.path.name: read for folder, read in self._groups[key].items() if folder != own}

    def _included(self, skill: Path) -> Iterator[tuple[str, list[Path]]]:
        """Yields each entry of a skill's `include_ignored`, with the paths that it stands for."""
        for entry in self._needs[skill.name].include_ignored if skill.name in self._needs else ():
            is_plain = os.path.exists(skill / entry)
            names = [entry] if is_plain else glob.glob(entry, root_dir=skill, recursive=True, include_hidden=True)
            yield entry, [Path(os.path.normpath(skill / name)) for name in names]

    def _require_included(self, source: Source) -> None:
        for entry, paths in self._included(source.folder):
            if not paths:
                raise InputError(
                    f"has no {entry}, which is under `include_ignored` in {SETTINGS_FILE}. "
                    "Build it first, or correct the path, which starts at the skill's folder.",
                    file=shown(source.folder),
                )
            if all(map(is_private, paths)):
                raise InputError(
                    f"has {entry} under `include_ignored` in {SETTINGS_FILE}, but `.env` files, caches and virtual "
                    "environments are never installed. Remove the entry, and use `variables` or `packages`.",
                    file=shown(source.folder),
                )

    def _read(self, folder: Path, source: Source, without: frozenset[Path] = frozenset()) -> _Folder:
        named = (path for owner in {folder, source.folder} for _, paths in self._included(owner) for path in paths)
        included = frozenset(path for path in named if path.is_relative_to(folder))
        if (key := (folder, without, included)) not in self._folders:
            self._folders[key] = self._read_anew(folder, source, without, included)
        read = self._folders[key]
        if self._is_ignored_whole(folder) and not self._is_ignored_whole(source.folder):
            return replace(read, unversioned=list(read.files))
        return read

    def _read_anew(self, folder: Path, source: Source, without: frozenset[Path], included: frozenset[Path]) -> _Folder:
        read, plugin = _Folder(folder), source.plugin.root if source.plugin else None
        around = (place for place in (plugin, source.folder) if place and folder.is_relative_to(place))
        top = next(filter(self._is_ignored_whole, around), folder)
        is_ignored = self.ignores.test_within(top) if self._asks_git(folder) else None
        on_the_way = {parent for path in included for parent in path.parents}
        real_included = {path.resolve() for path in included}
        entered: set[Path] = set()
        is_suite = folder == evals_folder(source.folder)

        def is_inside_included(path: Path) -> bool:
            """Whether a path lies in an included folder, and is no link to an ignored file elsewhere."""
            if included.isdisjoint(path.parents):
                return False
            target = Path(os.path.realpath(path)) if path.is_symlink() else None
            return not (
                target and is_ignored and is_ignored(target) and real_included.isdisjoint((target, *target.parents))
            )

        def is_read_apart(evals: Path) -> bool:
            """Whether an `evals/` is read as a suite. That of a skill inside another skill is withheld instead."""
            return evals.parent in (folder, plugin) or (not skill_file(folder) and _can_have_suite(evals.parent))

        def skip(path: Path) -> bool:
            if path in without or (not is_suite and path.name.lower() == "evals" and is_read_apart(path)):
                return True
            is_main = is_skill_file(path.name) and path.parent == folder
            if is_main or not is_ignored or not (path.parent in entered or is_ignored(path)):
                return False
            is_needed = path in included or path in on_the_way or is_inside_included(path)
            if is_needed and path.is_dir():
                entered.add(path)
            else:
                (read.unversioned if is_needed else read.left_out).append(path.relative_to(folder).as_posix())
            return not is_needed

        read.files = read_tree(folder, within=plugin or source.within, skip=skip)
        if not is_suite:
            users = (self._read(skill, source).files for skill in self._skills(folder) if skill != folder)
            declared = _in_declared_suites(read.files, folder, plugin)
            rest = {name: file for name, file in read.files.items() if name not in declared}
            read.withheld = declared | withheld(rest, folder.name, users if without else ())
            read.files = {name: file for name, file in read.files.items() if name not in read.withheld}
        read.files = SharedTree(read.files)
        read.unversioned = [name for name in read.unversioned if name in read.files]
        read.left_out += [path.relative_to(folder).as_posix() for path in sorted(folder.glob("*/pyvenv.cfg"))]
        # `variables` stands in for a .env file, which is never installed.
        if not (folder.name in self._needs and self._needs[folder.name].variables):
            names = sorted({posixpath.join(posixpath.dirname(name), ".env") for name in read.files})
            read.left_out += [name for name in names if (folder / name).is_file()]
        return read

    def _asks_git(self, folder: Path) -> bool:
        # The bundled examples may be installed in a project's environment, where its patterns are not meant for them.
        return not self._committed and not folder.is_relative_to(EXAMPLES)


def _with_ignored(snapshot: Snapshot, parts: dict[str, _Folder], source: Source) -> Snapshot:
    """Notes in a snapshot what git ignores in each of its parts."""
    left_out, unversioned = {}, {}
    for prefix, part in parts.items():
        if not (part.left_out or part.unversioned):
            continue
        start = Path(os.path.relpath(part.path, source.folder))
        left_out |= {f"{prefix}/{name}": str(start / name) for name in part.left_out}
        unversioned |= {f"{prefix}/{name}": str(start / name) for name in part.unversioned}
    return replace(snapshot, left_out=left_out, unversioned=unversioned)


def _with_chosen(snapshot: Snapshot, source: Source) -> Snapshot:
    """Narrows a suite to the files that were named as targets, and keeps those from the agent wherever they lie."""
    evals, keys = dict(snapshot.evals), []
    for file in source.eval_files:
        path = file.relative_to(source.folder).as_posix() if file.is_relative_to(source.folder) else file.name
        top, _, rest = path.partition("/")
        keys.append(rest if top.lower() == "evals" else f"{OUTSIDE}/{path}")
        try:
            evals[keys[-1]] = File(file.read_bytes())
        except OSError as error:
            raise InputError(f"{error.strerror}. Make it readable.", file=shown(file)) from None
    evals[CHOSEN] = File(os.fsencode("\n".join(keys)))
    return replace(snapshot, skill=_without(source.eval_files, source.folder, snapshot.skill), evals=evals)


def _without(files: tuple[Path, ...], folder: Path, tree: Tree) -> Tree:
    return {path: file for path, file in tree.items() if folder / path not in files} if files else tree


def _in_declared_suites(files: Tree, folder: Path, plugin: Path | None) -> Tree:
    """The files of a folder that lie where its plugin's manifest says that the cases are."""
    suites = [suite for suite in suites_elsewhere(plugin) if folder in suite.parents] if plugin else []
    starts = tuple(f"{suite.relative_to(folder).as_posix()}/".lower() for suite in suites)
    return {name: file for name, file in files.items() if name.lower().startswith(starts)} if starts else {}


def _can_have_suite(folder: Path) -> bool:
    return bool(skill_file(folder)) or (folder / PLUGIN_MANIFEST).is_file()


def _skills_directly_in(parent: Path) -> list[Path]:
    return [folder for folder in sorted(parent.iterdir()) if skill_file(folder)]


def _not_shared(plugin: Path, skills: list[Path]) -> frozenset[Path]:
    documents = (path for path in plugin.iterdir() if path.name.lower().startswith(_PLUGIN_DOCUMENTS))
    return frozenset({*skills, *documents})
