"""What git knows about a skill. Nothing here touches the user's work tree or index."""

import os
import subprocess
from functools import cache
from pathlib import Path
from shlex import quote

from ..agent.errors import InputError
from .folders import repository_root


def head_commit(folder: Path) -> str | None:
    root = repository_root(folder.resolve())
    return _head_of(root) if root else None


@cache
def _head_of(root: Path) -> str | None:
    try:
        return _git(root, "rev-parse", "--verify", "HEAD")
    except InputError:  # no commit yet, or no git
        return None


def _commit_named(root: Path, ref: str) -> str:
    return _git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")


def names_commit(root: Path, ref: str) -> bool:
    try:
        return bool(_commit_named(root, ref))
    except InputError:
        return False


def resolve_commit(root: Path, ref: str) -> str:
    try:
        return _commit_named(root, ref)
    except InputError:
        if _git(root, "rev-parse", "--is-shallow-repository") == "true":
            raise InputError(
                f"--base {ref}: is not in this shallow clone. Fetch it: {_FETCH_ALL} --unshallow"
            ) from None
        hint = "" if ref.startswith("origin/") else f", then --base {quote(f'origin/{ref}')}"
        raise InputError(f"--base {ref}: is neither a folder nor a revision. Try: {_FETCH_ALL}{hint}") from None


_FETCH_ALL = "git fetch origin '+refs/heads/*:refs/remotes/origin/*'"


def check_out(root: Path, commit: str, into: Path) -> None:
    """Writes the commit's files as a checkout would. `git archive` would drop suites marked export-ignore."""
    (into / ".git").mkdir(parents=True)
    index = {"GIT_INDEX_FILE": str(into / ".git" / "index")}
    _git(root, "read-tree", "--no-sparse-checkout", commit, environment=index)
    _git(root, "checkout-index", "--all", "--ignore-skip-worktree-bits", f"--prefix={into}/", environment=index)


def ignored_paths(root: Path) -> frozenset[Path]:
    listing = _git(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return frozenset(root / name for name in listing.split("\0") if name)


def _git(root: Path, *arguments: str, environment: dict[str, str] | None = None) -> str:
    try:
        result = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", "-C", root, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | (environment or {}),
        )
    except FileNotFoundError:
        raise InputError("git is not installed. Install it, or give --base a folder.") from None
    if result.returncode:
        raise InputError(f"{root}: git {arguments[0]} failed: {os.fsdecode(result.stderr).strip()}")
    return os.fsdecode(result.stdout).strip()
