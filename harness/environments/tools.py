"""Gives each side of a gate its own version of a tool folder that git tracks."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ...agent.sandbox import Policy
from ...fixtures.tree import File, Tree, digest_of, under
from ..sources.folders import read_tree
from .cache import cached_folder
from .needs import Needs

SHARED_LIST = ".skilltrial-shared"
"""Lists what both sides take from the work tree: what git ignores, and links that lead out of the folder."""


def read_tools(folder: Path, version: Path, is_ignored: Callable[[Path], bool]) -> Tree:
    """Reads `version`, which is the tool folder itself or its copy in the base, as `Snapshot.tools` holds it."""
    shared: set[str] = set()

    def is_shared(path: Path, top: Path) -> bool:
        leads_out = path.is_symlink() and not path.resolve().is_relative_to(top.resolve())
        if found := leads_out or is_ignored(path) or (path / "pyvenv.cfg").exists():
            shared.add(path.relative_to(top).as_posix())
        return found

    trees = {
        top: read_tree(top, skip=lambda path, top=top: is_shared(path, top))
        for top in {folder, version}
        if top.is_dir()
    }
    files = trees.get(version, {})
    listing = File(json.dumps(sorted(shared - files.keys())).encode())
    return under(folder.as_posix().removeprefix("/"), files | {SHARED_LIST: listing})


def with_own_tools(needs: Needs, tools: Tree, policy: Policy) -> tuple[Needs, Policy]:
    """Points `tool_folders` at a copy of a snapshot's tools, where it has them."""
    own = [Path(name) for name in needs.tool_folders if f"{name}/{SHARED_LIST}".removeprefix("/") in tools]
    if not own:
        return needs, policy
    listings = {folder: tools[f"{folder}/{SHARED_LIST}".removeprefix("/")].content for folder in own}
    shared = [folder / name for folder, listing in listings.items() for name in json.loads(listing)]

    def build(root: Path) -> None:
        for name, file in tools.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(file.content)
            (root / name).chmod(0o755 if file.executable else 0o644)
        for path in shared:
            if not (link := _within(root, path)).exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path)

    root = cached_folder(["tools", digest_of(tools)], build)
    folders = [str(_within(root, Path(name))) if Path(name) in own else name for name in needs.tool_folders]
    # A link must not open what the tool folder itself would not.
    readable = [path for path in shared if path.exists() and not path.is_symlink()]
    return needs.model_copy(update={"tool_folders": folders}), replace(policy, readable=(*policy.readable, *readable))


def _within(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")
