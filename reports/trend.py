"""Pass rates night by night."""

from typing import Any

from ..harness.run import Run
from ..harness.store import Store
from ..harness.store.counts import count_by_cell
from ..harness.store.nightly import recent_nights
from ..harness.wording import label
from .tallies import identity, without

NIGHTS = 90


def trend(store: Store, run: Run) -> list[dict[str, Any]]:
    """For each skill, up to this night: a line for each combination of axes, and the nights on which it had changed."""
    lines: dict[str, dict[object, dict[str, Any]]] = {}
    marks: dict[str, list[tuple[str, str]]] = {}
    versions: dict[str, tuple[str, str]] = {}
    for night in recent_nights(store, run, NIGHTS):
        for cell, found in count_by_cell(store, night.id).items():
            if found.trigger:
                continue
            axes = without(night.axes[cell], "case")
            line = lines.setdefault(axes["skill"], {}).setdefault(identity(axes), {"axes": axes, "nights": {}})
            counts = line["nights"].setdefault(night.started, [0, 0])
            counts[0] += found.passed
            counts[1] += found.measured
        for skill, digests in night.digests.items():
            known = versions.get(skill, digests)
            changed = [part for part, old, new in zip(("skill", "suite"), known, digests, strict=True) if old != new]
            if changed:
                marks.setdefault(skill, []).append((night.started, f"{' and '.join(changed)} changed"))
            versions[skill] = digests
    return [_chart(skill, list(found.values()), marks.get(skill, [])) for skill, found in lines.items()]


def _chart(skill: str, lines: list[dict[str, Any]], marks: list[tuple[str, str]]) -> dict[str, Any]:
    nights = sorted({night for line in lines for night in line["nights"]})
    names = dict.fromkeys(axis for line in lines for axis in line["axes"])
    shown = [axis for axis in names if axis == "model" or len({line["axes"].get(axis) for line in lines}) > 1]
    return {
        "skill": skill,
        "nights": nights,
        "marks": marks,
        "lines": [
            {"name": label(line["axes"], shown), "counts": [line["nights"].get(night, [0, 0]) for night in nights]}
            for line in lines
        ],
    }
