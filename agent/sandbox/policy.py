"""Says what a sandbox allows: the policy, and the paths and programs that follow from it."""

import glob
import os
import shutil
import sys
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

from .workspaces import workspaces

MEGABYTE = 1 << 20

_PROGRAMS = "/usr /bin /sbin /lib /lib32 /lib64 /opt /nix/store"
# With full Xcode, git, make and clang are in /Applications, and look for its licence in /Library/Preferences.
_MACOS = """
    /Applications /System/Library /System/Cryptexes /Library/Apple /Library/Developer /Library/Fonts
    /Library/Preferences /var/db/timezone /var/select
"""
# Never the whole of /etc: it holds credentials, all of which are open to a run as root.
_SETTINGS = """
    alternatives fonts group hosts ImageMagick-6 ImageMagick-7 ld.so.cache libreoffice locale.alias localtime magic
    matplotlibrc mime.types nsswitch.conf os-release papersize passwd pki/ca-trust pki/tls/certs protocols resolv.conf
    services ssl/cert.pem ssl/certs ssl/openssl.cnf chromium.d debian_version gai.conf host.conf terminfo
    timezone
"""
_INSTALLED_PACKAGE = Path(__file__).parents[2]
"""What holds agent/ and fixtures/: the package in a wheel, and the whole checkout in an editable install."""

_HOMEBREW = ("/opt/homebrew/bin",) if sys.platform == "darwin" else ()
_SYSTEM_PATH = ("/usr/local/bin", *_HOMEBREW, "/usr/bin", "/bin", "/usr/sbin", "/sbin")


@dataclass(frozen=True)
class Policy:
    """What a sandbox allows beyond its own workspace."""

    confined: bool = True
    """False (`--no-sandbox`) keeps the workspace, the clean environment and time-outs, and drops every other guard."""
    readable: tuple[Path, ...] = ()
    """Files and folders that can be read and run, besides the system's."""
    path: tuple[Path, ...] = ()
    """Readable folders that come first on PATH."""
    hidden: tuple[Path, ...] = ()
    """Unreadable even inside a readable folder. Something that is granted further inside stays readable."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The only variables that commands get, besides the sandbox's own."""
    network: bool = False
    """Allows TCP and UDP to anywhere, this machine included."""
    ports: tuple[int, ...] = ()
    """TCP ports of 127.0.0.1 that can be reached without `network`."""
    process_info: bool = False
    """Opens the machine's /proc where a sandbox has none of its own. It shows command lines, but not variables."""
    max_processes: int = 256
    """Alive at once."""
    max_memory: int = 4096 * MEGABYTE
    """Resident bytes of all processes together."""
    max_disk: int = 1024 * MEGABYTE
    """Bytes that commands may write."""


@dataclass(frozen=True)
class PathRules:
    """The paths that a sandbox can read and write, with their symlinks resolved.

    The kernel's rules and the harness's own file access both follow them.
    """

    writable: tuple[str, ...]
    readable: tuple[str, ...]
    hidden: tuple[str, ...]

    def writable_root(self, path: str) -> str | None:
        return nearest(self.writable, path)

    def readable_root(self, path: str) -> str | None:
        root = nearest(self.readable, path)
        if root and len(root) <= len(nearest(self.hidden, path) or ""):
            root = None
        return self.writable_root(path) or root


def path_rules(policy: Policy, writable: tuple[str, ...]) -> PathRules:
    readable = _resolved((*workspaces().shared, *policy.readable, *policy.path))
    hidden = _resolved((workspaces().folder, *policy.hidden))
    return PathRules(writable, system_paths() + readable, _always_hidden() + hidden)


@cache
def system_paths() -> tuple[str, ...]:
    """Returns the system's programs, libraries and harmless settings, which every sandbox can read."""
    found = set(map(os.path.realpath, system_names()))
    return tuple(sorted(path for path in found if not nearest(found - {path}, path)))


@cache
def system_names() -> tuple[str, ...]:
    """Returns those paths as programs name them, which may be through a link."""
    named = [
        *_PROGRAMS.split(),
        *(_MACOS.split() if sys.platform == "darwin" else ()),
        *(f"/etc/{name}" for name in _SETTINGS.split()),
        *glob.glob("/etc/java-*"),
        # Not the whole prefix, which can be ~/.local.
        *(f"{sys.base_prefix}/{name}" for name in ("bin", "lib", "lib64", "ssl", "Python", "Resources")),
    ]
    return tuple(filter(os.path.exists, named))


def search_path(policy: Policy, shared: Path) -> str:
    """Returns a sandbox's PATH, without its own `bin`. `shared` is where it finds what all sandboxes share."""
    return ":".join(map(str, (*policy.path, shared / "python/bin", *_SYSTEM_PATH)))


def find_program(name: str, policy: Policy) -> str | None:
    """Returns the program that a command would get by this name, if it could also run it."""
    program = shutil.which(name, path=search_path(policy, workspaces().folder))
    if program and policy.confined and not path_rules(policy, writable=()).readable_root(os.path.realpath(program)):
        return None
    return program


def contains(folder: str, path: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


@cache
def _always_hidden() -> tuple[str, ...]:
    """Returns the user's home and the bundled suites, either of which can lie under /usr or /opt."""
    return _resolved((Path(os.path.expanduser("~")), _INSTALLED_PACKAGE))


@lru_cache(maxsize=256)
def _resolved(paths: tuple[Path, ...]) -> tuple[str, ...]:
    return tuple(os.path.realpath(path) for path in paths)


def nearest(folders: Container[str], path: str) -> str | None:
    """Returns the innermost of the folders that is the path or lies above it."""
    place = path
    while place and place not in folders:
        place = place.rpartition("/")[0]
    return place or ("/" if path.startswith("/") and "/" in folders else None)
