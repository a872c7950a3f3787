"""Which paths a sandbox can read and write. The kernel's rules and the harness's own file access both follow it."""

import glob
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from .policy import Policy
from .workspaces import workspaces

_PROGRAMS = "/usr /bin /sbin /lib /lib32 /lib64 /opt /nix/store"
_MACOS = (
    "/System/Library /System/Cryptexes /Library/Apple /Library/Developer /Library/Fonts /var/db/timezone /var/select"
)
# Never the whole of /etc: it holds credentials, all of which are open to a run as root.
_SETTINGS = """
    alternatives fonts group hosts ImageMagick-6 ImageMagick-7 ld.so.cache libreoffice locale.alias localtime magic
    matplotlibrc mime.types nsswitch.conf os-release papersize passwd pki/ca-trust pki/tls/certs protocols resolv.conf
    services ssl/cert.pem ssl/certs ssl/openssl.cnf
"""
_INSTALLED_PACKAGE = Path(__file__).parents[2]
"""What holds agent/ and fixtures/: the package in a wheel, and the whole checkout in an editable install."""


@dataclass(frozen=True)
class Reach:
    """Every path has its symlinks resolved."""

    writable: tuple[str, ...]
    readable: tuple[str, ...]
    hidden: tuple[str, ...]

    def writable_root(self, path: str) -> str | None:
        return _nearest(self.writable, path)

    def readable_root(self, path: str) -> str | None:
        root = _nearest(self.readable, path)
        if root and len(root) <= len(_nearest(self.hidden, path) or ""):
            root = None
        return self.writable_root(path) or root


def reach_of(policy: Policy, writable: tuple[str, ...]) -> Reach:
    readable = _resolved((workspaces().python, workspaces().git_config, *policy.readable, *policy.path))
    hidden = _resolved((workspaces().folder, *policy.hidden))
    return Reach(writable, system_paths() + readable, _always_hidden() + hidden)


def contains(folder: str, path: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


@cache
def system_paths() -> tuple[str, ...]:
    named = [
        *_PROGRAMS.split(),
        *(_MACOS.split() if sys.platform == "darwin" else ()),
        *(f"/etc/{name}" for name in _SETTINGS.split()),
        *glob.glob("/etc/java-*"),
        # Not the whole prefix, which can be ~/.local.
        *(f"{sys.base_prefix}/{name}" for name in ("bin", "lib", "lib64", "ssl", "Python", "Resources")),
    ]
    found = {os.path.realpath(path) for path in named if os.path.exists(path)}
    return tuple(sorted(path for path in found if not _nearest(found - {path}, path)))


@cache
def _always_hidden() -> tuple[str, ...]:
    """The user's home and the bundled suites, either of which can lie under /usr or /opt."""
    return _resolved((Path(os.path.expanduser("~")), _INSTALLED_PACKAGE))


@lru_cache(maxsize=256)
def _resolved(paths: tuple[Path, ...]) -> tuple[str, ...]:
    return tuple(os.path.realpath(path) for path in paths)


def _nearest(folders: Iterable[str], path: str) -> str | None:
    return max((folder for folder in folders if contains(folder, path)), key=len, default=None)
