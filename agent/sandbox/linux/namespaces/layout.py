"""Plans a sandbox's own root folder: which of this machine's files appear in it, and where."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from ...layout import Layout, follow_links
from ...policy import PathRules, Policy, contains, nearest, path_rules, system_names
from ...workspaces import PRIVATE_WORKSPACE, workspaces
from .layers import Overlay
from .mounts import Mount

_SHARED = "/skilltrial"
SCRATCH = {"/tmp": "tmp", "/var/tmp": ".var-tmp", "/dev/shm": ".shm"}
_GENERATED = ("passwd", "group", "hosts")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = {"ptmx": "pts/ptmx", "fd": "/proc/self/fd"} | {
    name: f"/proc/self/fd/{number}" for number, name in enumerate(("stdin", "stdout", "stderr"))
}
_KERNEL_SECRETS = "cmdline keys kpagecgroup kpagecount kpageflags slabinfo timer_list vmallocinfo"
"""Files in /proc that describe the whole machine, and that the user may be able to read without a capability."""


class PrivateLayout(Layout):
    """A workspace with a root folder of its own, in which it always has the same path."""

    def __init__(self, folder: Path, project: Path | None) -> None:
        super().__init__(folder, project)
        self.top, self.tmp, self.shared = Path(PRIVATE_WORKSPACE), Path("/tmp"), Path(_SHARED)
        self._parts += [part for part in SCRATCH.values() if part not in self._parts]
        self._project = str(project) if project else None
        self._own = {PRIVATE_WORKSPACE: str(folder)} | {path: f"{folder}/{part}" for path, part in SCRATCH.items()}
        if self._project:
            self._own[self._project] = self._project
        self._sources = self._own
        self._shared_mounts: tuple[Mount, ...] = ()
        self.overlay: Overlay | None = None

    def use(self, policy: Policy) -> None:
        self._shared_mounts, sources = _shared_mounts(
            policy.readable, policy.path, policy.hidden, self._project, workspaces().folder
        )
        self._sources = sources | self._own
        if self.overlay:
            view = self.overlay.view
            self._sources |= {PRIVATE_WORKSPACE: view} | {path: f"{view}/{part}" for path, part in SCRATCH.items()}

    def mounts(self) -> list[Mount]:
        """Lists what the root is made of, each folder before what lies in it."""
        return sorted([*((path, "write", source) for path, source in self._own.items()), *self._shared_mounts])

    def outside(self, path: str) -> str:
        if self.overlay and path == PRIVATE_WORKSPACE:
            return f"{self.overlay.view}/"  # without the slash it would pass for a link
        root = nearest(self._sources, path)
        return self._sources[root] + path[len(root) :] if root else path


@lru_cache(maxsize=256)
def _shared_mounts(
    readable: tuple[Path, ...], on_path: tuple[Path, ...], hidden: tuple[Path, ...], project: str | None, shared: Path
) -> tuple[tuple[Mount, ...], dict[str, str]]:
    """Lists every mount but the workspace's own, and where this machine keeps those that can be read."""
    rules = path_rules(Policy(readable=readable, path=on_path, hidden=hidden), writable=())
    secrets = [f"/proc/{name}" for name in _KERNEL_SECRETS.split()]
    mounts: dict[str, tuple[str, str]] = {
        **dict.fromkeys((PRIVATE_WORKSPACE, *SCRATCH, "/", "/dev", "/proc"), ("own", "")),
        **{f"{_SHARED}/{name}": ("read", f"{shared}/{name}") for name in ("python", "gitconfig")},
        **{f"/etc/{name}": ("read", f"{shared}/{name}") for name in _GENERATED},
        **{f"/dev/{name}": ("device", f"/dev/{name}") for name in _DEVICES if os.path.exists(f"/dev/{name}")},
        **{f"/dev/{name}": ("link", target) for name, target in _DEVICE_LINKS.items()},
        **{path: ("device", "/dev/null") for path in secrets if os.access(path, os.R_OK)},
        "/sys/devices/system/cpu": ("read", "/sys/devices/system/cpu"),
    }
    for path, kind, source in _wanted(rules, [*system_names(), *map(str, (*readable, *on_path))], shared):
        in_view = mounts[nearest(mounts, path) or "/"][0] in ("read", "overlay")
        if path not in mounts and in_view == (kind == "hide") and not (project and contains(project, path)):
            in_writable = kind == "read" and nearest((*SCRATCH, "/dev"), path) and os.path.isdir(path)
            mounts[path] = "overlay" if in_writable else kind, source
    shown = tuple((path, kind, source) for path, (kind, source) in mounts.items() if kind != "own")
    sources = {path: source for path, kind, source in shown if kind in ("read", "overlay")}
    return shown, sources | {path: path for path, kind, _ in shown if kind == "link"}


def _wanted(rules: PathRules, names: list[str], shared: Path) -> Iterator[Mount]:
    """Yields what the rules allow and hide, outermost first, and then the links by which `names` lead there."""
    allowed = (path for path in rules.readable if rules.readable_root(path) and not contains(str(shared), path))
    readable = [(path, "read", path) for path in allowed]
    yield from sorted([*((path, "hide", "/dev/null") for path in rules.hidden), *readable])
    for name in names:
        target, links = follow_links(os.path.abspath(name), None)
        if rules.readable_root(target):
            yield from ((path, "link", text) for path, text in links)
