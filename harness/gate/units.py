"""A gate's cells, grouped into what must pass by itself."""

from collections import defaultdict

from ..record import NO_HEADER, Cell
from ..run import Plan
from ..stats.gate.records import Unit

Sides = dict[str, Cell]
"""A case's cell for `new`, and for `old` unless the case is new."""


def units_of(plan: Plan) -> dict[Unit, dict[str, Sides]]:
    """Each skill under each model, header, host and location, with its cases. New cases form a unit of their own."""
    found: dict[tuple[str, str], dict[str, Sides]] = defaultdict(lambda: defaultdict(dict))
    for cell in plan.cells:
        axes = cell.axes
        no_header = ["header"] if axes["header"] == NO_HEADER else []
        setting = plan.name_of(axes, without=("skill", "case", "side", *no_header))
        found[axes["skill"], setting][axes["case"]][axes["side"]] = cell
    return {
        Unit(skill, setting, tuple(chosen), paired): chosen
        for (skill, setting), cases in found.items()
        for paired in (True, False)
        if (chosen := {name: sides for name, sides in cases.items() if ("old" in sides) == paired})
    }
