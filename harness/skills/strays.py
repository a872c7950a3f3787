"""Finds the eval files that belong to no suite, so that none is passed over in silence."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ...agent.skills.discovery import searched_folders
from ...agent.skills.skill import PLUGIN_MANIFEST
from ..suites.eval_files import eval_files_at, some_of
from .folders import is_private, repository_root
from .ignored import Ignores
from .plugins import suites_elsewhere
from .targets import EXAMPLES, Source, find_sources, has_suite, shown

_PLACES_BY_NAME = [f"{top}/{between}*" for top in ("tests", "test", "evals", "eval") for between in ("", "*/")]


def stray_evals(target: Path) -> Iterator[tuple[str, str]]:
    """Yields each group of eval files that running a target leaves out: its place from the target, and a sentence."""
    if target.is_relative_to(EXAMPLES):
        return
    sources = find_sources(target)
    groups: dict[str, list[str]] = defaultdict(list)
    for path in (*_in_no_source(target, sources), *_kept_apart(target, sources)):
        name = os.path.relpath(path, target)
        groups[name.partition("/")[0]].append(f"{name}/" if path.is_dir() else name)
    for names in groups.values():
        why = "not run, as no skill or plugin has them in its evals/. Move them there, or name one as the target"
        yield os.path.commonpath(names), f"{some_of(names)}: {why}."
    for plugin in dict.fromkeys(source.plugin for source in sources if source.plugin):
        if not plugin.root.is_relative_to(target) and has_suite(plugin.root):
            advice = f"The plugin's own cases are not run. To run them, name its folder: {shown(plugin.root)}"
            yield os.path.relpath(plugin.root, target), advice
        for folder in suites_elsewhere(plugin.root):
            manifest, name = plugin.root / PLUGIN_MANIFEST, os.path.relpath(folder, plugin.root)
            advice = f"the cases in {name}/ are not run. Move them to evals/, and remove `experimental.evals`."
            yield os.path.relpath(manifest, target), f"{shown(manifest)}: {advice}"


def _in_no_source(target: Path, sources: list[Source]) -> list[Path]:
    """The eval files outside every skill and every plugin with a suite, and the `evals/` folders of neither."""
    owned = {source.folder for source in sources}
    found: list[Path] = []
    for place, entries in searched_folders(target):
        above = (place, *place.parents)
        if owned.isdisjoint(above) and not any(map(is_private, above[: len(place.relative_to(target).parts)])):
            found += [place] if place.name.lower() == "evals" else []
            found += eval_files_at(place, list(entries), target)
    if found:
        is_ignored = Ignores().test_within(target)
        found = [path for path in found if not is_ignored(path)]
    holding = {parent for path in found for parent in path.parents}
    return [path for path in found if path not in holding]


def _kept_apart(target: Path, sources: list[Source]) -> Iterator[Path]:
    """The eval files that a repository keeps under a skill's name outside the target, as in tests/PLUGIN/SKILL/."""
    root, names = repository_root(target), {source.name for source in sources}
    for folder in (folder for place in _PLACES_BY_NAME for folder in root.glob(place)) if root else ():
        if folder.name in names and not folder.is_relative_to(target) and not target.is_relative_to(folder):
            yield from eval_files_at(folder, top=root)
