"""Reads a skill's folder into memory, without reading anything else of the user's."""

import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from skilltrial.errors import InputError

from ...agent.skills.skill import is_skill_file
from ...fixtures.tree import File, Tree

MAX_FILES = 50_000
MAX_BYTES = 900 * 1024**2
MAX_DEPTH = 64

STORE_FILE = "skilltrial.sqlite"
SETTINGS_FILE = "skilltrial.yaml"
_LEFT_OUT = {".git", ".DS_Store", "__pycache__", ".pytest_cache", ".envrc", SETTINGS_FILE}
_TEMPLATE_SUFFIXES = (".example", ".sample", ".template")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().resolve() / "skilltrial"


def repository_root(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), None)


def read_tree(folder: Path, *, within: Path | None = None, skip: Callable[[Path], bool] = lambda _: False) -> Tree:
    """The files under `folder`. A link is followed only inside `within`, or inside the folder's repository."""
    real = folder.resolve()
    repository = repository_root(real)
    fences = [real, *([within.resolve()] if within else [])]
    if repository and repository != Path.home():
        fences.append(repository)
    tree: Tree = {}
    size = 0
    try:
        for count, path in enumerate(_walk(folder, (real,), fences, skip), 1):
            status = path.stat()
            size += status.st_size
            if count > MAX_FILES or size > MAX_BYTES:
                raise InputError(
                    f"holds more than {MAX_FILES:,} files or {MAX_BYTES >> 20} MiB. "
                    "Move what the skill does not need out of its folder.",
                    file=folder,
                )
            if stat.S_ISREG(status.st_mode):
                tree[path.relative_to(folder).as_posix()] = File(path.read_bytes(), bool(status.st_mode & stat.S_IXUSR))
    except OSError as error:
        raise InputError(f"{error.strerror}. Make it readable, or remove it.", file=error.filename or folder) from error
    return tree


def _walk(folder: Path, above: tuple[Path, ...], fences: list[Path], skip: Callable[[Path], bool]) -> Iterator[Path]:
    """Yields every file and folder, so that a maze of links counts against the limit."""
    if len(above) > MAX_DEPTH:
        raise InputError(f"is nested more than {MAX_DEPTH} folders deep. Flatten it.", file=folder)
    for path in sorted(folder.iterdir()):
        if is_private(path) or skip(path):
            continue
        real = above[-1] / path.name
        if path.is_symlink():
            if not path.exists():
                continue
            real = Path(os.path.realpath(path))
            _check_link(path, real, fences)
        if real in above:
            raise InputError("links back to a folder that contains it. Remove the link.", file=path)
        yield path
        if path.is_dir():
            yield from _walk(path, (*above, real), fences, skip)


def is_private(path: Path) -> bool:
    """Whether it is a secret, a cache, a store or an environment.

    These sit beside a skill when its folder is also the project's.
    """
    name = path.name
    if name in _LEFT_OUT or ((name == ".env" or name.startswith(".env.")) and not name.endswith(_TEMPLATE_SUFFIXES)):
        return True
    return path.is_dir() and ((path / "pyvenv.cfg").exists() or (path / STORE_FILE).exists())


def _check_link(link: Path, real: Path, fences: list[Path]) -> None:
    if is_skill_file(link.name) and is_skill_file(real.name):
        return
    for fence in fences:
        if real.is_relative_to(fence):
            steps = [step for step in (real, *real.parents) if fence in step.parents]
            into_suite = "evals" not in link.parts and any(step.name == "evals" for step in steps)
            if not into_suite and not any(map(is_private, steps)):
                return
    raise InputError(
        f"links to {real}, which a trial must not see. Put a copy in the skill's folder, or remove the link.", file=link
    )
