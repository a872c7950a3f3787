"""Finds skills: in the locations where a host looks for installed ones, or anywhere in a repository."""

import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from skilltrial.errors import InputError

from .skill import PLUGIN_MANIFEST, Plugin, Skill, is_skill_file, load_skill, skill_file

Location = Callable[[Path, Path], Path]
"""From the project and the home folder to the folder that holds the skills."""
LOCATIONS: dict[str, Location] = {
    "project": lambda project, home: project / ".claude/skills",
    "personal": lambda project, home: home / ".claude/skills",
    "agents": lambda project, home: project / ".agents/skills",
    "awkward": lambda project, home: project / "my skills/навыки é 技能",
    "assistant": lambda project, home: project / ".yao/assistants/my-agent/skills",
}
"""Where skills can be installed. A skill must work in all of them."""
SKILLS_VARIABLE = "CTX_SKILLS_DIR"
"""Tells commands the folder that holds the skills."""


def usual_skills_dirs(project: Path, home: Path) -> tuple[Path, ...]:
    """Lists a user's skills folders, nearest first: the project, its parents up to the repository's root, then home."""
    upwards = [project, *project.parents]
    depth = next((depth for depth, folder in enumerate(upwards) if (folder / ".git").exists()), 0)
    bases = dict.fromkeys([*upwards[: depth + 1], home])
    return tuple(base / client / "skills" for base in bases for client in (".claude", ".agents"))


@dataclass
class Installed:
    """The skills that `discover` loaded, and those that it left out."""

    skills: list[Skill] = field(default_factory=list)
    broken: dict[str, str] = field(default_factory=dict)
    """Why each skill that could not be loaded was left out, by its name."""
    shadowed: list[Path] = field(default_factory=list)
    """Folders whose name an earlier skill has."""

    def find(self, name: str) -> Skill | None:
        """Finds a skill by `plugin:skill`, by its folder's name, or else by the name in its frontmatter."""
        for attribute in ("command", "name", "declared_name"):
            for skill in self.skills:
                if name and getattr(skill, attribute) == name:
                    return skill
        return None


def discover(
    skills_dirs: Iterable[Path],
    plugin_root: Path | None = None,
    outside: Callable[[Path], Path] = Path,
    shared: Callable[[Path], tuple[Path, set[str]] | None] = lambda folder: None,
) -> Installed:
    """Loads the skills directly inside `skills_dirs`. Those under `plugin_root` belong to that plugin.

    For paths in a sandbox, give its `outside`. The skills then have the paths that its commands see. With its `shared`,
    those that many sandboxes have unchanged are loaded once.
    """
    plugin = replace(read_plugin(outside(plugin_root)), root=plugin_root) if plugin_root else None
    installed, taken = Installed(), dict[str, Skill]()
    for skills_dir in skills_dirs:
        original, changed = shared(skills_dir) or (None, ())
        known = _load_once(original, skills_dir, plugin) if original else {}
        for entry in _entries(outside(skills_dir)):
            is_known = entry.name in known and entry.name not in changed
            skill = known[entry.name] if is_known else _load(entry, skills_dir, plugin, outside)
            if isinstance(skill, str):
                installed.broken.setdefault(entry.name, skill)
            elif skill and taken.setdefault(skill.command, skill) is skill:
                installed.skills.append(skill)
            elif skill and not skill.stored_in.samefile(taken[skill.command].stored_in):
                installed.shadowed.append(skills_dir / entry.name)
    return installed


def _load(
    entry: os.DirEntry[str], skills_dir: Path, plugin: Plugin | None, outside: Callable[[Path], Path]
) -> Skill | str | None:
    """Returns the skill in a folder, or why it cannot be loaded, or None if the folder holds none."""
    folder = skills_dir / entry.name
    stored = outside(folder) if entry.is_symlink() else Path(entry)
    if not skill_file(stored) and not _is_dead(stored := Path(entry)):
        return None
    try:
        skill = load_skill(stored, plugin if plugin and folder.is_relative_to(plugin.root) else None)
    except InputError as error:
        return str(error).replace(str(stored), str(folder))
    return replace(skill, file=Path(os.path.abspath(folder), skill.file.name))


@lru_cache(maxsize=8)
def _load_once(original: Path, skills_dir: Path, plugin: Plugin | None) -> dict[str, Skill | str | None]:
    return {entry.name: _load(entry, skills_dir, plugin, Path) for entry in _entries(original)}


def read_plugin(root: Path) -> Plugin:
    """Reads a plugin's name from its manifest, or takes its folder's name if it has none."""
    manifest = root / PLUGIN_MANIFEST
    if not manifest.is_file():
        return Plugin(root.name, root, has_manifest=False)
    try:
        return Plugin(str(json.loads(manifest.read_bytes())["name"]), root)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f'{manifest}: not a plugin manifest; it needs at least {{"name": "my-plugin"}}') from None


# Searching a repository


_NOT_SEARCHED = {".git", "node_modules", "site-packages", "__pycache__"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}


def find_skill_folders(root: Path) -> list[Path]:
    """Finds every skill at or below `root`, once each.

    A symlink counts if it leads to a skill or to a folder of skills, and is followed no further: it may lead anywhere.
    """
    found: dict[str, Path] = {}
    links: list[Path] = []
    for folder, entries in searched_folders(root):
        if _holds_skill(entries):
            found[os.path.realpath(folder)] = folder
        else:
            links += (Path(entry) for entry in entries.values() if entry.is_symlink())
    for link in links:
        for folder in _linked_skill_folders(link):
            found.setdefault(os.path.realpath(folder), folder)
    return sorted(found.values())


def dead_skill_links(root: Path) -> list[Path]:
    """Finds symlinks that stand where a skill or a folder of skills would, and lead nowhere."""
    links = (Path(entry) for _, entries in searched_folders(root) for entry in entries.values() if entry.is_symlink())
    return [link for link in links if "skills" in (link.name, link.absolute().parent.name) and _is_dead(link)]


def searched_folders(root: Path) -> Iterator[tuple[Path, dict[str, os.DirEntry[str]]]]:
    """Yields each folder at or below `root`, with its entries by name. It does not go below a skill's folder."""
    folders = deque([root])
    while folders:
        folder = folders.popleft()
        entries = {entry.name: entry for entry in _entries(folder)}
        if _holds_skill(entries):
            yield folder, entries
        elif _ENVIRONMENT_MARKS.isdisjoint(entries):
            yield folder, entries
            searched = (entry for name, entry in entries.items() if name not in _NOT_SEARCHED)
            folders += (Path(entry) for entry in searched if entry.is_dir(follow_symlinks=False))


def _holds_skill(names: Iterable[str]) -> bool:
    return any(map(is_skill_file, names))


def _linked_skill_folders(link: Path) -> list[Path]:
    if skill_file(link):
        return [link]
    return [folder for folder in map(Path, _entries(link)) if skill_file(folder)] if link.name == "skills" else []


def _is_dead(link: Path) -> bool:
    """Whether a link to a folder leads nowhere. A name with a suffix, such as `notes.md`, was a link to a file."""
    return not link.suffix and link.is_symlink() and not os.path.exists(link)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:  # absent, unreadable, or a symlink that dangles or loops
        return []
