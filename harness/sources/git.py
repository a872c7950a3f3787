"""What git knows about a skill. Nothing here touches the user's work tree or index."""

import os
import subprocess
from functools import cache
from pathlib import Path
from shlex import quote

from skilltrial.errors import InputError

from .folders import repository_root

# Git sets these for a hook, and they would send every command to the hook's repository.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def head_commit(folder: Path) -> str | None:
    root = repository_root(folder.resolve())
    return _head_of(root) if root else None


@cache
def _head_of(root: Path) -> str | None:
    try:
        return run_git(root, "rev-parse", "--verify", "HEAD")
    except InputError:  # no commit yet, or no git
        return None


def _commit_named(root: Path, ref: str) -> str:
    return run_git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")


def names_commit(root: Path, ref: str) -> bool:
    try:
        return bool(_commit_named(root, ref))
    except InputError:
        return False


def resolve_commit(root: Path, ref: str) -> str:
    try:
        return _commit_named(root, ref)
    except InputError:
        if run_git(root, "rev-parse", "--is-shallow-repository") == "true":
            raise InputError(
                f"--base {ref}: is not in this shallow clone. Fetch it: {_FETCH_ALL} --unshallow"
            ) from None
        hint = "" if ref.startswith("origin/") else f", then --base {quote(f'origin/{ref}')}"
        raise InputError(f"--base {ref}: is neither a folder nor a revision. Try: {_FETCH_ALL}{hint}") from None


_FETCH_ALL = "git fetch origin '+refs/heads/*:refs/remotes/origin/*'"


def is_submodule(root: Path) -> bool:
    return bool(run_git(root, "rev-parse", "--show-superproject-working-tree"))


def differs(root: Path, commit: str, folder: Path) -> bool:
    """Whether a folder that the commit tracks has changed in the work tree since."""

    def lists(*command: str) -> bool:
        return bool(run_git(root, "--literal-pathspecs", *command, "--", str(folder)))

    # Unlike `git diff`, this never refreshes the index. It may name a file that was only touched.
    changed = lists("diff-index", "--name-only", commit) or lists("ls-files", "--others", "--exclude-standard")
    return changed and lists("ls-tree", commit)


def ignored_paths(root: Path) -> frozenset[Path]:
    listing = run_git(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return frozenset(root / name for name in listing.split("\0") if name)


def run_git(root: Path, *arguments: str, environment: dict[str, str] | None = None, text: str = "") -> str:
    inherited = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
    try:
        result = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", "-C", root, *arguments],
            input=os.fsencode(text),
            capture_output=True,
            env=inherited | (environment or {}),
        )
    except FileNotFoundError:
        raise InputError("git is not installed. Install it, or give --base a folder.") from None
    if result.returncode:
        raise InputError(f"{root}: git failed: {os.fsdecode(result.stderr).strip()}")
    return os.fsdecode(result.stdout).strip()
