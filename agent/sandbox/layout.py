"""Says where a workspace's folders are, both as its commands see them and on this machine."""

import errno
import os
from contextlib import suppress
from pathlib import Path

from .policy import Policy
from .workspaces import workspaces

PATH_MAX, _MOST_LINKS = 4096, 40


class Layout:
    """A workspace whose commands see the machine's own paths."""

    def __init__(self, folder: Path, project: Path | None) -> None:
        self.writable = (str(folder), str(project)) if project else (str(folder),)
        """Paths on this machine. The other attributes are as commands see them."""
        self.top, self.tmp, self.shared = folder, folder / "tmp", workspaces().folder
        self._parts = ["home", "tmp", "bin", *(() if project else ("project",))]

    def create(self) -> None:
        for part in self._parts:
            with suppress(FileExistsError):
                os.mkdir(f"{self.writable[0]}/{part}")

    def use(self, policy: Policy) -> None:
        """Makes paths lead to what this policy lets commands read."""

    def outside(self, path: str) -> str:
        """Returns where this machine keeps what commands find at an absolute path. Links are not followed."""
        return path

    def resolve(self, path: str) -> str:
        """Follows the links in an absolute path as a command would. The result is still a command's path."""
        if len(path) > PATH_MAX or "\0" in path:
            raise OSError(errno.EINVAL, "Not a usable path", path)
        return follow_links(path, self)[0]


def follow_links(path: str, layout: Layout | None) -> tuple[str, list[tuple[str, str]]]:
    """Returns a path with its links resolved, and each of those links with its text."""
    pending, found = path.split("/")[::-1], ""
    links: list[tuple[str, str]] = []
    while pending:
        name = pending.pop()
        if name == "..":
            found = found.rpartition("/")[0]
        elif name not in ("", "."):
            step = f"{found}/{name}"
            try:
                text = os.readlink(layout.outside(step) if layout else step)
            except (OSError, UnicodeError):
                found = step
                continue
            links.append((step, text))
            if len(links) > _MOST_LINKS:
                return step, links  # opening it then reports the loop
            pending += text.split("/")[::-1]
            found = "" if text.startswith("/") else found
    return found or "/", links
