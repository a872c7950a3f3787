"""Finds a host by its name, among the entry points in `skilltrial.hosts`."""

from functools import cache, partial
from inspect import isabstract, isfunction
from typing import Any

from skilltrial import entry_points
from skilltrial.entry_points import Unfit
from skilltrial.errors import InputError

from .interface import Adapter


@cache
def host_named(name: str) -> Adapter:
    """Returns a host's adapter, importing only that host."""
    prefix, known = name.partition(":")[0], entry_points.names("hosts")
    if prefix not in known:
        choices = ", ".join("command:PROGRAM" if host == "command" else host for host in known)
        raise InputError(f"There is no host named {name!r}. Use one of: {choices}.")
    return entry_points.load("hosts", prefix, partial(_adapter, name))


def _adapter(name: str, host: Any) -> Adapter:
    """Takes an `Adapter`, a `Program`, or a function that makes either from what follows the colon in `name`."""
    prefix, colon, argument = name.partition(":")
    if isfunction(host):
        host = host(argument)
    elif colon:
        raise InputError(f"The host {prefix} takes nothing after its name. Write --host {prefix}.")
    if isinstance(host, Adapter):
        return host

    # The embedded host needs no proxy, which is slow to import.
    from .driver import adapter_of
    from .program import Program

    if not (isinstance(host, type) and issubclass(host, Program)):
        raise Unfit("is neither an Adapter nor a subclass of Program")
    if isabstract(host) or not all(hasattr(host, field) for field in ("executable", "install", "locations")):
        raise Unfit("needs `executable`, `install`, `locations`, `configure` and `arguments`")
    return adapter_of(host)
