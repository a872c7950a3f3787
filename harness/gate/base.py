"""Opens the revision that a gate compares with. Its suites and settings are trusted, and the change's are not."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from skilltrial.errors import InputError

from ...agent.skills.skill import is_skill_file, skill_file
from ...fixtures.tree import Tree
from ..environments.policy import read_tools
from ..settings import Settings, find_settings_file, read_settings
from ..skills import git
from ..skills.folders import SETTINGS_FILE, repository_root
from ..skills.git import check_out
from ..skills.ignored import Ignores
from ..skills.reader import SnapshotReader
from ..skills.targets import Source, find_sources, source_at

_RENAME_LIKENESS = 0.5


@dataclass(frozen=True)
class Base:
    name: str
    folder: Path
    repository: Path | None = None
    """The work tree that `folder` is an earlier state of. None for a plain folder."""
    commit: str | None = None

    def holds(self, path: Path) -> bool:
        return path.is_relative_to(self.folder) or path.resolve().is_relative_to(self.folder.resolve())

    def counterpart(self, path: Path) -> Path | None:
        """Where something of the work tree would be in the base."""
        top = self.repository or Path.cwd()
        real = path.parent.resolve() / path.name if path.is_symlink() and path.resolve() != top else path.resolve()
        return self.folder / real.relative_to(top) if real.is_relative_to(top) else None

    def settings_file(self, named: Path | None) -> Path | None:
        """Finds the base's settings, so that a change cannot send a key elsewhere, even through --config."""
        if named:
            # From the top down, since the change may have made a link of any folder on the way.
            path = named.absolute()
            places = ((self.counterpart(folder), path.relative_to(folder)) for folder in reversed(path.parents))
            return next((place / rest for place, rest in places if place and (place / rest).is_file()), named)
        start = self.counterpart(Path.cwd()) or self.folder
        return find_settings_file(next(folder for folder in (start, *start.parents) if folder.is_dir()))

    def read_settings(self, path: Path | None) -> Settings:
        """Reads the base's settings. Their paths lead into the work tree, since tool folders may not be in git."""
        if path and self.repository and path.is_relative_to(self.folder):
            return read_settings(path, self.repository / path.parent.relative_to(self.folder))
        return read_settings(path)

    def cannot_hold(self, path: Path, ignores: Ignores) -> bool:
        """Whether the base is a revision and git ignores the path, or the skill that is there."""
        if not self.repository or path.resolve() == self.repository:
            return False
        main = skill_file(path) if path.is_dir() else None
        return any(ignores.covers(place, self.repository) for place in (path, main) if place)

    def changed_tools(self, folder: Path, ignores: Ignores) -> tuple[Tree, Tree]:
        """Reads the old and the new version of a tool folder, or nothing if it is unchanged or no part of the base."""
        if not (old := self.counterpart(folder)) or self.cannot_hold(folder, ignores):
            return {}, {}
        with TemporaryDirectory(prefix="skilltrial-base-") as scratch:
            if self.repository and self.commit:
                inner = old.relative_to(self.folder)
                if not git.differs(self.repository, self.commit, inner):
                    return {}, {}
                copy = Path(scratch).resolve()
                old = copy / inner
                check_out(self.repository, self.commit, copy, lambda _: old)
            if not old.is_dir():
                return {}, {}
            is_ignored = partial(self.cannot_hold, ignores=ignores)
            before, after = (read_tools(folder, version, is_ignored) for version in (old, folder))
        return (before, after) if before != after else ({}, {})

    def settings_differ(self, used: Path | None) -> bool:
        current = Path(SETTINGS_FILE)
        return current.is_file() and (used is None or used.read_bytes() != current.read_bytes())


@contextmanager
def open_base(name: str, first_target: Path, config: Path | None) -> Iterator[Base]:
    root = _repository_of(first_target)
    # A branch wins over a folder of the same name, or a change could add `main/` and be its own base.
    if Path(name).is_dir() and not (root and git.names_commit(root, name)):
        yield Base(name, Path(os.path.abspath(name)))
    elif root is None:
        raise InputError(f"--base {name}: is not a folder, and {first_target} is not in a git repository.")
    else:
        root = root.resolve()
        commit = git.resolve_commit(root, name)
        with TemporaryDirectory(prefix="skilltrial-base-") as scratch:
            folder = Path(scratch).resolve() / root.name
            check_out(root, commit, folder, partial(_needed, config and config.name))
            yield Base(name, folder, root, commit)


def _needed(config_name: str | None, file: Path) -> Path | None:
    """Picks the skills, plugins and settings. Writing all of a large repository would outlast the trials."""
    if is_skill_file(file.name) or file.name == ".claude-plugin":
        return file.parent
    if file.parent.name == ".claude-plugin":
        return file.parent.parent
    return file if file.name in (SETTINGS_FILE, config_name, "pyvenv.cfg") else None


def _repository_of(target: Path) -> Path | None:
    """Finds the user's own repository, even where the target lies in one of its submodules."""
    own, here = repository_root(target.parent.resolve() / target.name), repository_root(Path.cwd())
    if own and here and here in own.parents and git.is_submodule(own):
        return here
    return own or here


@dataclass(frozen=True)
class Pairing:
    old_of: dict[Source, Source]
    """The old version of each source that has one."""
    renamed: set[Source]
    """The sources whose old version had another name."""
    removed: list[Source]
    """The old sources within the targets that are gone."""


def pair_sources(base: Base, targets: list[Path], sources: list[Source]) -> Pairing:
    """Finds each skill's old version: by its place, then by its name, and then by its contents."""
    earlier = find_sources(base.folder)
    if not base.repository:
        if not earlier:
            raise InputError(f"--base {base.name}: holds no SKILL.md. Name the old skill's folder, or a git revision.")
        if len(sources) == 1 and [old.folder for old in earlier] == [base.folder]:
            return Pairing({sources[0]: earlier[0]}, set(), [])
    by_path = {old.folder.resolve(): old for old in earlier}
    places = {new: base.counterpart(new.folder) for new in sources}
    old_of = {new: by_path.pop(at.resolve()) for new, at in places.items() if at and at.resolve() in by_path}
    for new in sources:
        namesakes = [old for old in by_path.values() if (old.name, old.is_skill) == (new.name, new.is_skill)]
        if new not in old_of and namesakes:
            old_of[new] = max(namesakes, key=lambda old, new=new: _shared_ending(old.folder, new.folder))
            del by_path[old_of[new].folder.resolve()]
    scopes = [scope for target in targets if (scope := _scope(base, target, sources))]
    removed = [old for old in by_path.values() if any(old.folder.is_relative_to(scope) for scope in scopes)]
    # The old name of a skill that is the only target lies outside the targets.
    gone = [old for old in by_path.values() if old in removed or _is_gone(base, old)]
    renames = _renames([new for new in sources if new not in old_of], gone, bool(base.repository))
    return Pairing(old_of | renames, set(renames), [old for old in removed if old not in renames.values()])


def _is_gone(base: Base, old: Source) -> bool:
    return base.repository is not None and not source_at(base.repository / old.folder.relative_to(base.folder))


def _renames(added: list[Source], gone: list[Source], committed: bool) -> dict[Source, Source]:
    """Pairs an added skill with one that is gone if half of their files, or half of their suites, are the same."""
    readers = dict.fromkeys(added, SnapshotReader()) | dict.fromkeys(gone, SnapshotReader(committed=committed))
    lines = {source: _lines(source, reader) for source, reader in readers.items()} if added and gone else {}
    likeness = {
        (new, old): [_likeness(*parts) for parts in zip(lines[new], lines[old], strict=True)]
        for new in added
        for old in gone
        if new.is_skill == old.is_skill
    }
    renames: dict[Source, Source] = {}
    for new, old in sorted(likeness, key=lambda pair: -sum(likeness[pair])):
        if max(likeness[new, old]) >= _RENAME_LIKENESS and new not in renames and old not in renames.values():
            renames[new] = old
    return renames


def _lines(source: Source, reader: SnapshotReader) -> tuple[set[bytes], set[bytes]]:
    """The lines of a skill's files and of its suite, without the skill's name."""
    parts: tuple[set[bytes], set[bytes]] = set(), set()
    with suppress(InputError):  # what cannot be read is reported when it is compared
        for lines, tree in zip(parts, reader.files(source), strict=True):
            for file in tree.values():
                lines.update(file.content.replace(os.fsencode(source.name), b"").splitlines())
    return parts


def _likeness(first: set[bytes], second: set[bytes]) -> float:
    return sum(map(len, first & second)) / max(sum(map(len, first)), sum(map(len, second)), 1)


def _scope(base: Base, target: Path, sources: list[Source]) -> Path | None:
    """The part of the base that a target stands for."""
    place = base.counterpart(target)
    if base.repository or (place and place.exists()) or any(source.folder == target for source in sources):
        return place
    return base.folder


def _shared_ending(first: Path, second: Path) -> int:
    return sum(a == b for a, b in zip(reversed(first.parts), reversed(second.parts), strict=False))
