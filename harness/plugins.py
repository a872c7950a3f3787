"""Which folders are Claude Code plugins, and what one brings besides its skills."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from ..agent.skills.discovery import searched_folders
from ..fixtures.tree import File, Tree, inside
from .folders import repository_root

MANIFEST = ".claude-plugin/plugin.json"
_MARKETPLACE = ".claude-plugin/marketplace.json"


def find_plugins(folder: Path) -> dict[Path, str]:
    """The plugins that lie in `folder` or hold it, each with the name that it has where it has no manifest."""
    top = repository_root(folder)
    above = [parent for parent in folder.parents if top is None or parent.is_relative_to(top)]
    below = [place for place, entries in searched_folders(folder) if ".claude-plugin" in entries]
    plugins: dict[Path, str] = {}
    for place in above + below:
        if (place / MANIFEST).is_file():
            plugins.setdefault(place, place.name)
        plugins.update(_listed(place))
    return {root: name for root, name in plugins.items() if root.is_relative_to(folder) or folder.is_relative_to(root)}


def manifest_for(name: str) -> Tree:
    return {MANIFEST: File(json.dumps({"name": name}).encode())}


def commands_as_skills(plugin: Tree) -> dict[str, Tree]:
    """A command is a skill in one file. Installed as a skill too, it loads on hosts that have no commands."""
    files = inside("commands", plugin)
    return {path[:-3]: {"SKILL.md": file} for path, file in files.items() if path.endswith(".md") and _is_name(path)}


def _is_name(path: str) -> bool:
    return "/" not in path and not path.startswith(".")


def _listed(marketplace: Path) -> Iterator[tuple[Path, str]]:
    """A marketplace's own plugins, which need no manifest. One that cannot be read offers none, as in a host."""
    file = marketplace / _MARKETPLACE
    try:
        listing = json.loads(file.read_bytes()) if file.is_file() else None
    except (OSError, ValueError, RecursionError):
        return
    entries = listing.get("plugins") if isinstance(listing, dict) else None
    for entry in entries if isinstance(entries, list) else []:
        match entry:
            case {"name": str(name), "source": str(source)}:
                root = Path(os.path.normpath(marketplace / source))
                # An entry that picks a few of the repository's skills shares nothing between them.
                is_selection = root == marketplace and "skills" in entry
                if not is_selection and os.path.isdir(root) and root.resolve().is_relative_to(marketplace.resolve()):
                    yield root, name
