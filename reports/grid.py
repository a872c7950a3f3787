"""The shape of the main table."""

from collections.abc import Callable

from ..harness.wording import label
from .blocks import Entry, Table, row
from .tallies import Tally


def grid(tallies: list[Tally], axes: list[str], entry: Callable[[Tally], Entry]) -> Table:
    """Models across, and the named axes down."""
    models = list(dict.fromkeys(tally.axes["model"] for tally in tallies))
    rows: dict[tuple[str | None, ...], dict[str, Tally]] = {}
    for tally in tallies:
        rows.setdefault(tuple(map(tally.axes.get, axes)), {})[tally.axes["model"]] = tally
    return Table(
        [", ".join(axes), *models],
        [
            row(
                label(next(iter(found.values())).axes, axes) or "-",
                *(entry(found[model]) if model in found else "" for model in models),
            )
            for found in rows.values()
        ],
    )
