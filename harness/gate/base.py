"""The revision that a gate compares with. Its suites and settings are trusted, and the change's are not."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from skilltrial.errors import InputError

from ...agent.skills.skill import is_skill_file
from ..project import Project, find_project_file, load_project
from ..sources import git
from ..sources.checkout import check_out
from ..sources.folders import PROJECT_FILE, repository_root
from ..sources.targets import Source, find_sources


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

    def project_file(self, named: Path | None) -> Path | None:
        """The base's settings, so that a change cannot send a key elsewhere, even through a file that CI names."""
        if named:
            # From the top down, since the change may have made a link of any folder on the way.
            path = named.absolute()
            places = ((self.counterpart(folder), path.relative_to(folder)) for folder in reversed(path.parents))
            return next((place / rest for place, rest in places if place and (place / rest).is_file()), named)
        start = self.counterpart(Path.cwd()) or self.folder
        return find_project_file(next(folder for folder in (start, *start.parents) if folder.is_dir()))

    def load_project(self, path: Path | None) -> Project:
        """Tool folders are not in git, so paths in the base's settings lead into the work tree."""
        if path and self.repository and path.is_relative_to(self.folder):
            return load_project(path, self.repository / path.parent.relative_to(self.folder))
        return load_project(path)

    def settings_differ(self, used: Path | None) -> bool:
        current = Path(PROJECT_FILE)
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
    """Skills, plugins and settings. In a large repository, writing the rest would take longer than the trials."""
    if is_skill_file(file.name) or file.name == ".claude-plugin":
        return file.parent
    if file.parent.name == ".claude-plugin":
        return file.parent.parent
    return file if file.name in (PROJECT_FILE, config_name, "pyvenv.cfg") else None


def _repository_of(target: Path) -> Path | None:
    """A revision is the user's own repository's, even where the target lies in one of its submodules."""
    own, here = repository_root(target.parent.resolve() / target.name), repository_root(Path.cwd())
    if own and here and here in own.parents and git.is_submodule(own):
        return here
    return own or here


def pair_sources(base: Base, targets: list[Path], sources: list[Source]) -> tuple[dict[Source, Source], list[Source]]:
    """The old version of each source that has one, and the old sources within the targets that are gone."""
    earlier = find_sources(base.folder)
    if not base.repository:
        if not earlier:
            raise InputError(f"--base {base.name}: holds no SKILL.md. Name the old skill's folder, or a git revision.")
        if len(sources) == 1 and [old.folder for old in earlier] == [base.folder]:
            return {sources[0]: earlier[0]}, []
    by_path = {old.folder.resolve(): old for old in earlier}
    places = {new: base.counterpart(new.folder) for new in sources}
    old_of = {new: by_path.pop(at.resolve()) for new, at in places.items() if at and at.resolve() in by_path}
    for new in sources:
        namesakes = [old for old in by_path.values() if (old.name, old.is_skill) == (new.name, new.is_skill)]
        if new not in old_of and namesakes:
            old_of[new] = max(namesakes, key=lambda old, new=new: _shared_ending(old.folder, new.folder))
            del by_path[old_of[new].folder.resolve()]
    scopes = [scope for target in targets if (scope := _scope(base, target, sources))]
    return old_of, [old for old in by_path.values() if any(old.folder.is_relative_to(scope) for scope in scopes)]


def _scope(base: Base, target: Path, sources: list[Source]) -> Path | None:
    """The part of the base that a target stands for."""
    place = base.counterpart(target)
    if base.repository or (place and place.exists()) or any(source.folder == target for source in sources):
        return place
    return base.folder


def _shared_ending(first: Path, second: Path) -> int:
    return sum(a == b for a, b in zip(reversed(first.parts), reversed(second.parts), strict=False))
