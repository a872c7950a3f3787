"""Asks git which of a skill's files it ignores."""

import os
import unicodedata
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from skilltrial.errors import InputError

from ...agent.skills.skill import PLUGIN_MANIFEST, skill_file
from .folders import is_private, repository_root
from .git import check_ignore, excludes, ignored_paths, make_repository

# Only a pattern that matches every name matches this one.
_ANY_NAME = "9z~any~name~z9"


class Ignores:
    """What git ignores. Each repository and submodule is listed once."""

    def __init__(self) -> None:
        self._root_of = cache(repository_root)
        self._real = cache(Path.resolve)
        self._listing = cache(_listing)
        self._ignored_inside = cache(_ignored_inside)

    def covers(self, path: Path, home: Path) -> bool:
        """Whether git ignores a path or a folder above it. No repository around the one that holds `home` is asked."""
        folder = self._real(path.parent)
        if (root := self._root_of(folder)) is None:
            return False
        listing, path = self._listing(root), folder / path.name
        if isinstance(listing, InputError):
            _refuse_if_patterns_apply(folder, root, listing)
        else:
            name = _composed(str(path))
            while name and name not in listing:
                name = name.rpartition("/")[0]
            if name:
                return True
        return not home.is_relative_to(root) and self.covers(root, home)

    def covers_whole(self, folder: Path) -> bool:
        """Whether git ignores a skill, a plugin or a suite as a whole."""
        real = self._real(folder)
        main = skill_file(real) or real / PLUGIN_MANIFEST
        return self.covers(main, real) or (self._root_of(real) != real and self.covers(real, real))

    def test_within(self, top: Path) -> Callable[[Path], bool]:
        """Makes the test for what lies in `top`, or is linked from it. That `top` itself is ignored does not count."""
        top = self._real(top)
        root = self._root_of(top)
        inside = self._ignored_inside(root, top) if root and self.covers_whole(top) else None

        def is_ignored(real: Path) -> bool:
            if inside is not None and real.is_relative_to(top) and inside.isdisjoint((real, *real.parents)):
                return False
            return self.covers(real, top)

        def test(path: Path) -> bool:
            target = [Path(os.path.realpath(path))] if path.is_symlink() else []
            return any(map(is_ignored, [self._real(path.parent) / path.name, *target]))

        return test


def _listing(root: Path) -> frozenset[str] | InputError:
    try:
        paths = ignored_paths(root)
    except InputError as error:
        return error
    # Git also lists a folder that merely holds nothing but ignored files, and then lists those too.
    return frozenset(_composed(str(path)) for path in paths - {path.parent for path in paths})


def _composed(name: str) -> str:
    """Spells accents in one way, since git and the file system can differ on macOS."""
    return unicodedata.normalize("NFC", name)


def _refuse_if_patterns_apply(folder: Path, root: Path, error: InputError) -> None:
    for place in (folder, *folder.parents):
        if place.is_relative_to(root) and (place / ".gitignore").is_file():
            raise InputError(
                f"may keep secrets out of the skill, and only git can tell. {error}", file=place / ".gitignore"
            )


def _ignored_inside(root: Path, top: Path) -> frozenset[Path]:
    """Lists what git would ignore in a folder, if it did not ignore the folder as a whole.

    Git never looks inside such a folder. So it is asked in a scratch repository with the same folders and patterns.
    """
    with TemporaryDirectory(prefix="skilltrial-ignored-") as scratch:
        copy = Path(scratch)
        make_repository(copy, excludes(root))

        def mirror(folder: Path, more: bytes = b"") -> None:
            patterns, place = folder / ".gitignore", copy / folder.relative_to(root)
            place.mkdir(parents=True, exist_ok=True)
            is_read = patterns.is_file() and not patterns.is_symlink()
            (place / ".gitignore").write_bytes((patterns.read_bytes() if is_read else b"") + more)

        for folder in top.parents:
            if folder.is_relative_to(root):
                mirror(folder, b"\n!/*/\n")  # lets git enter the next folder down
        mirror(top)
        _drop_catch_alls(copy, str(top.relative_to(root) / _ANY_NAME))

        ignored: set[Path] = set()
        level = _entries(top)
        while level:
            folders = [path for path in level if path.is_dir() and not path.is_symlink()]
            for folder in folders:
                mirror(folder)
            ignored.update(root / name for name in check_ignore(copy, [str(path.relative_to(root)) for path in level]))
            level = [path for folder in folders if folder not in ignored for path in _entries(folder)]
        return frozenset(ignored)


def _drop_catch_alls(copy: Path, name: str) -> None:
    """Takes out patterns such as `*` and `skills/**`, which are other ways to ignore the whole folder."""
    while match := check_ignore(copy, [name]).get(name):
        file, number = match
        lines = file.read_bytes().split(b"\n")
        del lines[number - 1]
        file.write_bytes(b"\n".join(lines))


def _entries(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if not is_private(path)]
