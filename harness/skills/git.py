"""Asks git about a repository, and copies parts of a commit. Nothing here touches the user's work tree or index."""

import os
import subprocess
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from shlex import quote

from skilltrial.errors import InputError

# Git sets these for a hook, and they would send every command to the hook's repository.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")

_FETCH_ALL = "git fetch origin '+refs/heads/*:refs/remotes/origin/*'"
_LINK, _SUBMODULE = "120000", "160000"


def head_commit(root: Path) -> str | None:
    try:
        return _run_git(root, "rev-parse", "--verify", "HEAD")
    except InputError:  # no commit yet, or no git
        return None


def is_tracked(path: Path) -> bool:
    """Whether git tracks a file, or a link on the way to it, in the repository that holds it."""
    path = path.absolute()
    links = [part for part in path.parents if part.is_symlink()]
    for entry in (path, *links):
        with suppress(InputError):  # no repository, or no git
            if _run_git(entry.parent, "--literal-pathspecs", "ls-files", "--", entry.name):
                return True
    return False


def names_commit(root: Path, ref: str) -> bool:
    try:
        return bool(_commit_named(root, ref))
    except InputError:
        return False


def resolve_commit(root: Path, ref: str) -> str:
    """The commit that `--base` names. If there is none, the error says how to fetch it."""
    try:
        return _commit_named(root, ref)
    except InputError:
        if _run_git(root, "rev-parse", "--is-shallow-repository") == "true":
            raise InputError(
                f"--base {ref}: is not in this shallow clone. Fetch it: {_FETCH_ALL} --unshallow"
            ) from None
        hint = "" if ref.startswith("origin/") else f", then --base {quote(f'origin/{ref}')}"
        raise InputError(f"--base {ref}: is neither a folder nor a revision. Try: {_FETCH_ALL}{hint}") from None


def _commit_named(root: Path, ref: str) -> str:
    return _run_git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")


def is_submodule(root: Path) -> bool:
    return bool(_run_git(root, "rev-parse", "--show-superproject-working-tree"))


def differs(root: Path, commit: str, folder: Path) -> bool:
    """Whether a folder that the commit tracks has changed in the work tree since."""

    def lists(*command: str) -> bool:
        return bool(_run_git(root, "--literal-pathspecs", *command, "--", str(folder)))

    # Unlike `git diff`, this never refreshes the index. It may name a file that was only touched.
    changed = lists("diff-index", "--name-only", commit) or lists("ls-files", "--others", "--exclude-standard")
    return changed and lists("ls-tree", commit)


def removed_submodules(root: Path, commit: str) -> list[Path]:
    """Lists the submodules that a commit has and the work tree lacks."""
    fields = _run_git(root, "diff-index", "-z", "--raw", "--diff-filter=D", commit).split("\0")
    return [root / name for entry, name in zip(fields[::2], fields[1::2], strict=False) if entry.startswith(":160000")]


def ignored_paths(root: Path) -> frozenset[Path]:
    """Lists the ignored files and folders. A tracked file is never among them, nor is a folder that holds one."""
    listing = _run_git(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return frozenset(root / name for name in listing.split("\0") if name)


def excludes(root: Path) -> bytes:
    """Reads the patterns that a repository has outside its work tree: the user's, and then its own."""
    default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore")
    users = _run_git(root, "config", "--type=path", f"--default={os.path.expanduser(default)}", "core.excludesFile")
    files = root / users, root / _run_git(root, "rev-parse", "--git-path", "info/exclude")
    return b"\n".join(file.read_bytes() for file in files if os.path.isfile(file) and os.access(file, os.R_OK))


def make_repository(folder: Path, patterns: bytes) -> None:
    """Makes an empty repository that ignores these patterns."""
    _run_git(folder, "init", "--quiet", "--template=")
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/exclude").write_bytes(patterns)


def check_ignore(root: Path, names: list[str]) -> dict[str, tuple[Path, int]]:
    """Finds the file and line of the pattern that ignores each name, if one does. The user's own patterns are off."""
    command = ("-c", f"core.excludesFile={os.devnull}", "check-ignore", "--no-index", "--verbose", "-z", "--stdin")
    fields = _run_git(root, *command, text="\0".join(f"./{name}" for name in names), exits=(0, 1)).split("\0")
    matches = zip(fields[0::4], fields[1::4], fields[2::4], fields[3::4], strict=False)
    return {name[2:]: (root / file, int(line)) for file, line, pattern, name in matches if not pattern.startswith("!")}


def check_out(root: Path, commit: str, into: Path, needed: Callable[[Path], Path | None]) -> None:
    """Copies into a folder the needed parts of a commit, every link, and whatever a link leads to.

    `needed` is given each file of the commit, and returns the file or folder that is needed because of it. `git
    archive` would not do, as it drops suites marked export-ignore.
    """
    copies = _Checkout(root, into).read(commit)
    for copy in copies:
        copy.write(copy.named(_LINK))
    links = [copy.folder / name for copy in copies for name in copy.named(_LINK)]
    for link in links:
        _keep_inside(link, root, into)
    files = {copy: {name: copy.folder / name for name in copy.modes} for copy in copies}
    places = {Path(os.path.realpath(link)) for link in links}
    places.update(filter(None, (needed(path) for paths in files.values() for path in paths.values())))
    for copy, paths in files.items():
        plain = (name for name in paths if copy.modes[name] not in (_LINK, _SUBMODULE))
        copy.write([name for name in plain if paths[name] in places or not places.isdisjoint(paths[name].parents)])


def _keep_inside(link: Path, root: Path, copy: Path) -> None:
    """Points an absolute link into the work tree at the copy, lest the new version be its own base."""
    if not link.is_symlink() or not (target := link.readlink()).is_absolute():
        return
    place = target if target.is_relative_to(root) else Path(os.path.realpath(target))
    if place.is_relative_to(root):
        link.unlink()
        link.symlink_to(copy / place.relative_to(root))


@dataclass(eq=False)
class _Checkout:
    """The copy of one repository or submodule."""

    root: Path
    folder: Path
    modes: dict[str, str] = field(default_factory=dict)

    def read(self, commit: str) -> list["_Checkout"]:
        """Lists the commit's files, and returns this copy with those of its submodules."""
        (self.folder / ".git").mkdir(parents=True)
        self._git("read-tree", "--no-sparse-checkout", commit)
        copies: list[_Checkout] = [self]
        for name, (mode, content, _) in _entries(self._git("ls-files", "-z", "--stage")).items():
            self.modes[name] = mode
            if mode == _SUBMODULE and _has_submodule(self.root, name, content):
                copies += _Checkout(self.root / name, self.folder / name).read(content)
        return copies

    def named(self, mode: str) -> list[str]:
        return [name for name in self.modes if self.modes[name] == mode]

    def write(self, names: list[str]) -> None:
        if not names:
            return
        write = ("checkout-index", "--force", "--ignore-skip-worktree-bits", "-z", "--stdin")
        self._git(*write, names=names)
        if _run_git(self.root, "config", "--type=bool-or-str", "--default=false", "core.autocrlf") == "true":
            # A file that was written here with LF keeps it, and would differ from a fresh checkout of itself.
            endings = _entries(_run_git(self.root, "ls-files", "-z", "--eol"))
            self._git("-c", "core.autocrlf=false", *write, names=(n for n in names if "w/lf" in endings.get(n, ())))
        if _run_git(self.root, "config", "--type=bool", "--default=true", "core.fileMode") == "false":
            self._copy_run_bits(names)

    def _copy_run_bits(self, names: list[str]) -> None:
        """Gives files the work tree's run bits, which this git does not compare, unless the index has changed them."""
        staged = _entries(_run_git(self.root, "ls-files", "-z", "--stage"))
        for name in names:
            now, copy = self.root / name, self.folder / name
            if staged.get(name, [""])[0] == self.modes[name] != _LINK and now.is_file() and not copy.is_symlink():
                copy.chmod(0o755 if now.stat().st_mode & 0o100 else 0o644)

    def _git(self, *arguments: str, names: Iterable[str] = ()) -> str:
        # With a work tree of its own, the change's .gitattributes has no say in what the base looks like.
        aside = {"GIT_INDEX_FILE": str(self.folder / ".git" / "index"), "GIT_WORK_TREE": str(self.folder)}
        return _run_git(self.root, *arguments, environment=aside, text="\0".join(names))


def _entries(listing: str) -> dict[str, list[str]]:
    lines = (line.partition("\t") for line in listing.split("\0") if line)
    return {name: fields.split() for fields, _, name in lines}


def _has_submodule(root: Path, name: str, commit: str) -> bool:
    """Whether a submodule's old commit can be read.

    It need not be if the submodule is gone, or neither here nor changed.
    """
    folder = root / name
    if (folder / ".git").exists():
        if names_commit(folder, commit):
            return True
        fix = f"git -C {quote(str(folder))} fetch origin {commit}"
        raise InputError(f"{folder}: this submodule lacks the commit that the base has. Fetch it: {fix}")
    match _entries(_run_git(root, "--literal-pathspecs", "ls-files", "-z", "--stage", "--", name)).get(name):
        case [mode, now, _] if mode == _SUBMODULE and now != commit:
            raise InputError(
                f"{folder}: this submodule changed and is not checked out, so any skill in it would go unseen. "
                "Run: git submodule update --init --recursive"
            )
    return False


def _run_git(
    root: Path,
    *arguments: str,
    environment: dict[str, str] | None = None,
    text: str = "",
    exits: tuple[int, ...] = (0,),
) -> str:
    inherited = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    try:
        result = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", "-C", root, *arguments],
            input=os.fsencode(text),
            capture_output=True,
            env=inherited | (environment or {}),
        )
    except FileNotFoundError:
        raise InputError("git is not installed. Install it.") from None
    if result.returncode not in exits:
        raise InputError(f"{root}: git failed: {os.fsdecode(result.stderr).strip()}")
    return os.fsdecode(result.stdout).removesuffix("\n")
