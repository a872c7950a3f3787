"""Which folders are Claude Code plugins, and what one brings besides its skills."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...agent.skills.discovery import searched_folders
from ...agent.skills.skill import PLUGIN_MANIFEST, skill_file
from ...fixtures.tree import File, Tree, inside
from .folders import repository_root

_MARKETPLACE = ".claude-plugin/marketplace.json"


def find_plugins(folder: Path) -> dict[Path, str]:
    """The plugins that lie in `folder` or hold it, each with the name that it has where it has no manifest."""
    plugins: dict[Path, str] = {}
    for place in _places(folder):
        if (place / PLUGIN_MANIFEST).is_file():
            plugins.setdefault(place, place.name)
        plugins.update(_listed(place))
    return {root: name for root, name in plugins.items() if root.is_relative_to(folder) or folder.is_relative_to(root)}


def unread_declarations(folder: Path) -> Iterator[tuple[Path, str]]:
    """The files in or above `folder` whose plugins are left out, each with why and the fix."""
    for place in _places(folder):
        if (place / _MARKETPLACE).is_file() and _entries(place) is None:
            yield place / _MARKETPLACE, 'is not JSON with a list of "plugins", so it declares none. Correct it.'


def suites_elsewhere(plugin: Path) -> list[Path]:
    """The folders that a manifest's `experimental.evals` names, unless they run as part of an `evals/`."""
    match _document(plugin / PLUGIN_MANIFEST):
        case {"experimental": {"evals": named}}:
            names = [name for name in (named if isinstance(named, list) else [named]) if isinstance(name, str)]
            folders = (Path(os.path.normpath(plugin / name.replace("\\", "/"))) for name in names)
            return [folder for folder in folders if not _is_in_evals(folder, plugin)]
    return []


def _is_in_evals(folder: Path, plugin: Path) -> bool:
    owners = (place.parent for place in (folder, *folder.parents) if place.name.lower() == "evals")
    return any(owner == plugin or (owner.is_relative_to(plugin) and skill_file(owner)) for owner in owners)


def manifest_for(name: str) -> Tree:
    """A minimal manifest, for a plugin that has none."""
    return {PLUGIN_MANIFEST: File(json.dumps({"name": name}).encode())}


def commands_as_skills(plugin: Tree) -> dict[str, Tree]:
    """A plugin's commands, each as a skill of one file, so that it loads on hosts that have no commands."""
    files = inside("commands", plugin)
    return {path[:-3]: {"SKILL.md": file} for path, file in files.items() if path.endswith(".md") and _is_name(path)}


def _is_name(path: str) -> bool:
    return "/" not in path and not path.startswith(".")


def _places(folder: Path) -> list[Path]:
    top = repository_root(folder)
    above = [parent for parent in folder.parents if top is None or parent.is_relative_to(top)]
    return above + [place for place, entries in searched_folders(folder) if ".claude-plugin" in entries]


def _document(file: Path) -> object:
    try:
        return json.loads(file.read_bytes()) if file.is_file() else None
    except (OSError, ValueError, RecursionError):
        return None


def _entries(marketplace: Path) -> list[Any] | None:
    listing = _document(marketplace / _MARKETPLACE)
    entries = listing.get("plugins") if isinstance(listing, dict) else None
    return entries if isinstance(entries, list) else None


def _listed(marketplace: Path) -> Iterator[tuple[Path, str]]:
    """The plugins that a marketplace lists, which need no manifest. An unreadable one lists none, as in a host."""
    for entry in _entries(marketplace) or []:
        match entry:
            case {"name": str(name), "source": str(source)}:
                root = Path(os.path.normpath(marketplace / source))
                # An entry that picks a few of the repository's skills shares nothing between them.
                is_selection = root == marketplace and "skills" in entry
                if not is_selection and os.path.isdir(root) and root.resolve().is_relative_to(marketplace.resolve()):
                    yield root, name
