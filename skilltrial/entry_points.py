"""Finds the checks, generators, oracles, providers and hosts that installed packages declare, ours among them."""

import site
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, distributions
from pathlib import Path
from traceback import walk_tb
from typing import Any, Literal, TypeVar

from .errors import InputError

T = TypeVar("T")

Group = Literal["checks", "generators", "oracles", "providers", "hosts"]
"""A group of entry points, without its `skilltrial.` prefix."""

_OURS = "skilltrial"
_REINSTALL = "Reinstall skilltrial; in a checkout, run `make setup`."


class Unfit(Exception):
    """An entry point names something that its group cannot use. The message says what it should be."""


@dataclass(frozen=True)
class _Declared:
    package: str
    entry: EntryPoint


def names(group: Group, *, built_in: bool = False) -> list[str]:
    """Lists a group's names in alphabetical order, and imports nothing. `built_in` leaves out those of extensions."""
    return [name for name, found in _group(group).items() if not built_in or found[0].package == _OURS]


def load(group: Group, name: str, accept: Callable[[Any], T]) -> T:
    """Imports what is declared under one of `names(group)`, and passes it through `accept`, which may raise `Unfit`.

    Raises `InputError` if it cannot be used. Nothing else is imported, so a broken extension stops only its own users.
    """
    first, *others = _group(group)[name]
    subject = f"{group.removesuffix('s')} '{name}'"
    if others:
        raise InputError(
            f"The package {others[0].package} declares the {subject}, a name that {first.package} already uses. "
            f"Rename it in {others[0].package}, or uninstall that package."
        )
    try:
        return accept(first.entry.load())
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        cause = f"{first.entry.value} {error}" if isinstance(error, Unfit) else f"{type(error).__name__}: {error}"
        fix = _REINSTALL if first.package == _OURS else f"Fix, upgrade or uninstall {first.package}."
        raise InputError(f"The {subject} of the package {first.package} cannot be loaded: {cause}. {fix}") from error


def extension_behind(error: BaseException) -> str | None:
    """Names the extension whose code, or whose object's inherited method, an exception passed through last."""
    packages = {found.entry.module.partition(".")[0]: found.package for found in _scan()}
    packages.pop(_OURS, None)
    for frame, _ in reversed(list(walk_tb(error.__traceback__))):
        for module in (frame.f_globals.get("__name__", ""), type(frame.f_locals.get("self")).__module__):
            if package := packages.get(module.partition(".")[0]):
                return package
    return None


@cache
def _group(group: Group) -> dict[str, list[_Declared]]:
    """Lists who declares each name, skilltrial first."""
    declared = [found for found in _scan() if found.entry.group == f"{_OURS}.{group}"]
    if not any(found.package == _OURS for found in declared):
        raise InputError(f"This installation of skilltrial does not list its own {group}. {_REINSTALL}")
    by_name: dict[str, list[_Declared]] = {}
    for found in sorted(declared, key=lambda found: (found.entry.name, found.package != _OURS, found.package)):
        by_name.setdefault(found.entry.name, []).append(found)
    return by_name


@cache
def _scan() -> list[_Declared]:
    """Reads the entry points of installed packages. Of two copies of a package, the one that Python imports counts."""
    packages: dict[str, list[EntryPoint]] = {}
    for package in distributions(path=_install_folders()):
        # Parsing is the slow part, and an unrelated package's file may be malformed.
        if f"[{_OURS}." in (package.read_text("entry_points.txt") or ""):
            packages.setdefault(package.name, [e for e in package.entry_points if e.group.startswith(f"{_OURS}.")])
    return [_Declared(name, entry) for name, entries in packages.items() for entry in entries]


def _install_folders() -> list[str]:
    """Lists the folders on `sys.path` into which packages are installed.

    The rest of it may be a stranger's: Python adds the current folder or a script's, pytest adds those of tests, and
    an editable install adds its repository.
    """
    root = Path(__file__).resolve().parent
    # `pip install --target` can put us anywhere. In a checkout, `agent` lies beside the root and not inside it.
    beside_us = root.parent if (root / "agent").is_dir() else None

    def holds_installs(entry: str) -> bool:
        folder = Path(entry)
        if entry in site.getsitepackages() or folder.resolve() == beside_us:
            return True
        named = folder.is_absolute() and folder.name in ("site-packages", "dist-packages")
        return named and folder.is_dir() and not folder.samefile(".")

    return list(filter(holds_installs, sys.path))
