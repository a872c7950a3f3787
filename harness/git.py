"""What git knows about a skill. Nothing here touches the user's work tree or index."""

import os
import subprocess
from functools import cache
from pathlib import Path
from shlex import quote

from ..agent.errors import InputError
from .sources.folders import repository_root

_LINK, _SUBMODULE = "120000", "160000"
# Git sets these for a hook, and they would send every command to the hook's repository.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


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


def is_submodule(root: Path) -> bool:
    return bool(_git(root, "rev-parse", "--show-superproject-working-tree"))


def check_out(root: Path, commit: str, into: Path) -> None:
    """Writes the commit's files as a checkout would. `git archive` would drop suites marked export-ignore."""
    _check_out(root, commit, into, tops=(root, into))


def _check_out(root: Path, commit: str, into: Path, tops: tuple[Path, Path]) -> None:
    (into / ".git").mkdir(parents=True)
    # With a work tree of its own, the change's .gitattributes has no say in what the base looks like.
    aside = {"GIT_INDEX_FILE": str(into / ".git" / "index"), "GIT_WORK_TREE": str(into)}
    _git(root, "read-tree", "--no-sparse-checkout", commit, environment=aside)
    _git(root, "checkout-index", "--all", "--ignore-skip-worktree-bits", environment=aside)
    entries = _entries(_git(root, "ls-files", "-z", "--stage", environment=aside))
    if _git(root, "config", "--type=bool-or-str", "--default=false", "core.autocrlf") == "true":
        # A file that was written here with LF keeps it, and would differ from a fresh checkout of itself.
        endings = _entries(_git(root, "ls-files", "-z", "--eol"))
        names = [name for name in entries if "w/lf" in endings.get(name, ())]
        plain = ("-c", "core.autocrlf=false", "checkout-index", "--force", "-z", "--stdin")
        _git(root, *plain, environment=aside, text="\0".join(names))
    for name, (mode, content, _) in entries.items():
        if mode == _LINK:
            _keep_link_inside(into / name, *tops)
        elif mode == _SUBMODULE and _has_submodule(root, name, content):
            _check_out(root / name, content, into / name, tops)


def _entries(listing: str) -> dict[str, list[str]]:
    lines = (line.partition("\t") for line in listing.split("\0") if line)
    return {name: fields.split() for fields, _, name in lines}


def _keep_link_inside(link: Path, root: Path, copy: Path) -> None:
    """An absolute link into the work tree would make the new version its own base."""
    real = Path(os.path.realpath(link))
    if link.is_symlink() and real.is_relative_to(root) and not real.is_relative_to(copy):
        link.unlink()
        link.symlink_to(copy / real.relative_to(root))


def _has_submodule(root: Path, name: str, commit: str) -> bool:
    """Whether its old commit can be read. It need not be if the submodule is gone, or neither here nor changed."""
    folder = root / name
    if (folder / ".git").exists():
        if names_commit(folder, commit):
            return True
        fix = f"git -C {quote(str(folder))} fetch origin {commit}"
        raise InputError(f"{folder}: this submodule lacks the commit that the base has. Fetch it: {fix}")
    match _entries(_git(root, "--literal-pathspecs", "ls-files", "-z", "--stage", "--", name)).get(name):
        case [mode, now, _] if mode == _SUBMODULE and now != commit:
            raise InputError(
                f"{folder}: this submodule changed and is not checked out, so any skill in it would go unseen. "
                "Run: git submodule update --init --recursive"
            )
    return False


def ignored_paths(root: Path) -> frozenset[Path]:
    listing = _git(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return frozenset(root / name for name in listing.split("\0") if name)


def _git(root: Path, *arguments: str, environment: dict[str, str] | None = None, text: str = "") -> str:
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
