"""A copy of the parts of a commit that are needed. `git archive` would drop suites marked export-ignore."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from shlex import quote

from skilltrial.errors import InputError

from .git import names_commit, run_git

_LINK, _SUBMODULE = "120000", "160000"

Needed = Callable[[Path], Path | None]
"""Given a file of the commit, the file or folder that is needed because of it."""


def check_out(root: Path, commit: str, into: Path, needed: Needed) -> None:
    """Writes what is needed, every link, and whatever a link leads to."""
    copies = _Copy(root, into).read(commit)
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
    """An absolute link into the work tree would make the new version its own base."""
    if not link.is_symlink() or not (target := link.readlink()).is_absolute():
        return
    place = target if target.is_relative_to(root) else Path(os.path.realpath(target))
    if place.is_relative_to(root):
        link.unlink()
        link.symlink_to(copy / place.relative_to(root))


@dataclass(eq=False)
class _Copy:
    """Of one repository or submodule."""

    root: Path
    folder: Path
    modes: dict[str, str] = field(default_factory=dict)

    def read(self, commit: str) -> list["_Copy"]:
        """Lists the commit's files, and returns this copy with those of its submodules."""
        (self.folder / ".git").mkdir(parents=True)
        self._git("read-tree", "--no-sparse-checkout", commit)
        copies: list[_Copy] = [self]
        for name, (mode, content, _) in _entries(self._git("ls-files", "-z", "--stage")).items():
            self.modes[name] = mode
            if mode == _SUBMODULE and _has_submodule(self.root, name, content):
                copies += _Copy(self.root / name, self.folder / name).read(content)
        return copies

    def named(self, mode: str) -> list[str]:
        return [name for name in self.modes if self.modes[name] == mode]

    def write(self, names: list[str]) -> None:
        if not names:
            return
        write = ("checkout-index", "--force", "--ignore-skip-worktree-bits", "-z", "--stdin")
        self._git(*write, names=names)
        if run_git(self.root, "config", "--type=bool-or-str", "--default=false", "core.autocrlf") == "true":
            # A file that was written here with LF keeps it, and would differ from a fresh checkout of itself.
            endings = _entries(run_git(self.root, "ls-files", "-z", "--eol"))
            self._git("-c", "core.autocrlf=false", *write, names=(n for n in names if "w/lf" in endings.get(n, ())))

    def _git(self, *arguments: str, names: Iterable[str] = ()) -> str:
        # With a work tree of its own, the change's .gitattributes has no say in what the base looks like.
        aside = {"GIT_INDEX_FILE": str(self.folder / ".git" / "index"), "GIT_WORK_TREE": str(self.folder)}
        return run_git(self.root, *arguments, environment=aside, text="\0".join(names))


def _entries(listing: str) -> dict[str, list[str]]:
    lines = (line.partition("\t") for line in listing.split("\0") if line)
    return {name: fields.split() for fields, _, name in lines}


def _has_submodule(root: Path, name: str, commit: str) -> bool:
    """Whether its old commit can be read. It need not be if the submodule is gone, or neither here nor changed."""
    folder = root / name
    if (folder / ".git").exists():
        if names_commit(folder, commit):
            return True
        fix = f"git -C {quote(str(folder))} fetch origin {commit}"
        raise InputError(f"{folder}: this submodule lacks the commit that the base has. Fetch it: {fix}")
    match _entries(run_git(root, "--literal-pathspecs", "ls-files", "-z", "--stage", "--", name)).get(name):
        case [mode, now, _] if mode == _SUBMODULE and now != commit:
            raise InputError(
                f"{folder}: this submodule changed and is not checked out, so any skill in it would go unseen. "
                "Run: git submodule update --init --recursive"
            )
    return False
