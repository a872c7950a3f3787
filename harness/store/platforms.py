"""Reads what a run's trials ran on besides the model: the kind of sandbox, and the host's version.

Each trial records its own, since a Dask worker or a resumed run can be on another machine.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ..run import Run
from .store import Store


class Platform(NamedTuple):
    """What some trials ran on. A part is empty if it is unknown, and lists its values if the trials differ."""

    sandbox: str = ""
    host_version: str = ""

    def changes_since(self, then: "Platform") -> list[str]:
        """Names what differs. What is unknown on either side is no change."""
        parts = zip(("the sandbox", "the host's version"), then, self, strict=True)
        return [f"{name} ({old} to {new})" for name, old, new in parts if old and new and old != new]


def platforms(store: Store, run: Run) -> dict[str, Platform]:
    """Returns what a run's trials ran on, by host."""
    seen: dict[str, list[Platform]] = {cell.axes["host"]: [] for cell in run.plan.cells}
    for cell, *platform in store.connection.execute(
        "SELECT DISTINCT cell, sandbox, host_version FROM trials WHERE run = ? AND latest", (run.id,)
    ):
        seen[run.plan.cells[cell].axes["host"]].append(Platform(*platform))
    return {host: combined(found) for host, found in seen.items()}


def combined(several: Iterable[Platform]) -> Platform:
    """Makes one platform that lists the known values of several."""
    parts = zip(*several, strict=True)
    return Platform(
        *(", ".join(sorted({value for text in part if text for value in text.split(", ")})) for part in parts)
    )
