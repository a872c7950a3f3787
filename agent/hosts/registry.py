"""Finds hosts by name. A program is one module with an `ADAPTER`, and one line here."""

from functools import cache
from importlib import import_module

from skilltrial.errors import InputError

from .interface import Adapter

_PROGRAM_MODULES = {"claude-code": ".claude_code", "codex": ".codex"}

HOST_NAMES = ("embedded", *_PROGRAM_MODULES, "command:PROGRAM")


@cache
def host_named(name: str) -> Adapter:
    """Returns a host's adapter, importing only that host."""
    if name == "embedded":
        from ..skills.discovery import LOCATIONS
        from .embedded import run

        return Adapter(run, LOCATIONS, uses_header=True)
    if name.startswith("command:"):
        from .command import adapter_for

        return adapter_for(name.removeprefix("command:"))
    if name in _PROGRAM_MODULES:
        return import_module(_PROGRAM_MODULES[name], __package__).ADAPTER
    raise InputError(f"There is no host named {name!r}. Use one of: {', '.join(HOST_NAMES)}.")
