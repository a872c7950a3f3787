"""Turns a sandbox's path rules into a Landlock ruleset."""

import os
import stat
import struct
from collections.abc import Iterator
from functools import cache, lru_cache

from ...machine_errors import is_machine_error
from ...policy import PathRules, contains
from ..syscalls import syscall

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICES = 1 << 6 | 1 << 11
_TRUNCATE = 1 << 14
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE

_SINKS = ("/dev/null", "/dev/zero", "/dev/full")
_MACHINE_FACTS = (
    *("/dev/random", "/dev/urandom", "/sys/devices/system/cpu"),
    *(f"/proc/{name}" for name in ("cpuinfo", "filesystems", "loadavg", "meminfo", "stat", "uptime", "version")),
)

Grant = tuple[str, int]


@cache
def version() -> int:
    return syscall("landlock_create_ruleset", None, 0, 1)


def build_ruleset(paths: PathRules, process_info: bool) -> int:
    """Builds a ruleset and returns its descriptor, which the caller closes."""
    everything = (_TRUNCATE << 1 if version() >= 3 else _TRUNCATE) - 1
    ruleset = syscall("landlock_create_ruleset", struct.pack("Q", everything), 8, 0)
    try:
        for path, rights in (
            *_read_grants(paths.readable, paths.hidden),
            *((path, everything & ~_MAKE_DEVICES) for path in paths.writable),
            *([("/proc", _READ_FILE | _READ_DIR)] if process_info else []),
        ):
            _add_rule(ruleset, path, rights)
    except OSError:
        os.close(ruleset)
        raise
    return ruleset


def _add_rule(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError as error:
        if is_machine_error(error):
            raise
        return  # what is not there needs no rule
    try:
        rights &= -1 if stat.S_ISDIR(os.fstat(descriptor).st_mode) else _FOR_FILES
        syscall("landlock_add_rule", ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)


@lru_cache(maxsize=256)
def _read_grants(readable: tuple[str, ...], hidden: tuple[str, ...]) -> tuple[Grant, ...]:
    return (
        *((path, _READ_FILE | _WRITE_FILE) for path in _SINKS),
        *((path, _READ_FILE | _READ_DIR) for path in _MACHINE_FACTS),
        *(grant for path in readable for grant in _grants_around(hidden, path)),
    )


def _grants_around(hidden: tuple[str, ...], path: str) -> Iterator[Grant]:
    """Grants reading of a path, entry by entry where it holds something hidden, since Landlock can only allow."""
    if path in hidden:
        return
    if not any(contains(path, secret) for secret in hidden):
        yield path, _READ
    elif os.path.isdir(path) and os.access(path, os.R_OK):
        yield path, _READ_DIR  # Python lists a folder to import from it
        for entry in list(os.scandir(path)):
            if not entry.is_symlink():
                yield from _grants_around(hidden, entry.path)
