"""Adds to a night's page the pass rates of the nights before it, and the edits made on the way."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from ...harness.nightly.verdict import group_key
from ...harness.record import Axes, is_baseline
from ...harness.run import Finding, SampleSize
from ...harness.store.counts import Counts, count_by_cell
from ...harness.store.nightly import cell_key, recent_nights
from ...harness.wording import visible
from ..edits import differences, versions_in
from ..summary import Summary
from ..tallies import without
from .bundle import Bundle, encoded

NIGHTS = 90
_MOST_EDITS = 30


class _Point(NamedTuple):
    """A pass rate on one night.

    Trials that a steady cell was spared count at its usual rate. Left out, they would flatter a case that stopped on a
    run of passes, and give a hard case more weight than an easy one.
    """

    passed: int = 0
    measured: int = 0
    spared: int = 0
    likely_passes: float = 0

    def plus(self, counts: Counts, size: SampleSize | None, most_trials: int) -> "_Point":
        spared = most_trials - size.trials if size and counts.measured == size.trials else 0
        return _Point(
            self.passed + counts.passed,
            self.measured + counts.measured,
            self.spared + spared,
            self.likely_passes + (spared * size.usual_rate if size else 0),
        )

    @property
    def packed(self) -> list[int]:
        """Its passes, its measured trials and, where it does not follow from those, its rate in percent."""
        counts = [self.passed, self.measured]
        if not self.spared:
            return counts
        rate = round(100 * (self.passed + self.likely_passes) / (self.measured + self.spared))
        return counts if rate == round(100 * self.passed / self.measured) else [*counts, rate]


@dataclass
class _Series:
    """One of tonight's cells, or the cells that differ only in their case, over the nights."""

    axes: Axes
    cells: list[int] = field(default_factory=list)
    points: dict[str, _Point] = field(default_factory=dict)


class _Edit(NamedTuple):
    skill: str
    night: str
    night_before: str
    what: str


def add_trend(bundle: Bundle, summary: Summary) -> None:
    """Adds as many of the latest nights as fit in half of the room, and then the diffs of the edits among them."""
    nights, series, edits = _read_nights(summary)
    faults = {
        frozenset(cells): finding
        for finding in summary.findings
        if finding.status == "regression"
        for cells in ([finding.cells] if finding.drop else ([cell] for cell in finding.cells))
    }

    def urgency(found: _Series) -> tuple[Any, ...]:
        finding, tonight = faults.get(frozenset(found.cells)), found.points.get(summary.run.id, _Point())
        if finding:
            return 0, *finding.urgency(summary.run.id), -len(found.cells)
        return 1, len(found.cells) == 1, tonight.passed / tonight.measured if tonight.measured else -1

    series.sort(key=urgency)
    until = bundle.mark(0.5)
    while nights:
        lines = [_line(summary, found, nights, edits, faults.get(frozenset(found.cells))) for found in series]
        marks = [[visible(edit.skill), edit.night, edit.what] for edit in edits if edit.night in nights]
        if bundle.add(["trend", {"nights": nights, "series": lines, "edits": marks}], until=until):
            break
        nights = nights[-(-len(nights) // 3) :]

    dropped = {found.axes["skill"] for found in series if frozenset(found.cells) in faults}
    shown = [edit for edit in reversed(edits) if edit.night in nights and edit.skill in summary.skills]
    versions, until = cache(lambda night: versions_in(summary.store.run(night))), bundle.mark(0.3)
    for edit in sorted(shown, key=lambda edit: edit.skill not in dropped)[:_MOST_EDITS]:
        old, new = (versions(night).get((edit.skill, "")) for night in (edit.night_before, edit.night))
        if old and new:
            blocks = encoded(differences(summary.store, old, new))
            bundle.add(["edit", visible(edit.skill), edit.night, blocks], until=until)


def _read_nights(summary: Summary) -> tuple[list[str], list[_Series], list[_Edit]]:
    alone: dict[str, _Series] = {}
    together: dict[str, _Series] = {}
    for cell in summary.run.plan.cells:
        if not is_baseline(cell.axes):
            alone[cell_key(cell.axes)] = _Series(cell.axes, [cell.index])
            group = together.setdefault(group_key(cell.axes), _Series(cell.axes | {"case": "cases together"}))
            group.cells.append(cell.index)

    nights, edits = list[str](), list[_Edit]()
    last_seen: dict[str, tuple[str, tuple[str, str]]] = {}
    for night in recent_nights(summary.store, summary.run, NIGHTS):
        nights.append(night.id)
        for cell, counts in count_by_cell(summary.store, night.id).items():
            axes = night.axes[cell]
            for found in () if is_baseline(axes) else (alone.get(cell_key(axes)), together.get(group_key(axes))):
                if found:
                    point = found.points.get(night.id, _Point())
                    found.points[night.id] = point.plus(counts, night.sample_sizes.get(cell), night.most_trials)
        for skill, digests in night.digests.items():
            before, known = last_seen.get(skill, ("", digests))
            if changed := [
                part for part, old, new in zip(("skill", "suite"), known, digests, strict=True) if old != new
            ]:
                edits.append(_Edit(skill, night.id, before, " and ".join(changed)))
            last_seen[skill] = night.id, digests
    return nights, [*(group for group in together.values() if len(group.cells) > 1), *alone.values()], edits


def _line(
    summary: Summary, series: _Series, nights: list[str], edits: list[_Edit], fault: Finding | None
) -> dict[str, Any]:
    drop, suspect = fault and fault.drop, None
    # Only an edit that the finding names, which is the first after the last good night, may be offered as the reason.
    if drop and {"the skill", "the suite"} & set(drop.changed) and drop.began in nights:
        since = nights[nights.index(drop.last_good) + 1 :] if drop.last_good in nights else nights
        suspect = next((e.night for e in edits if e.skill == series.axes["skill"] and e.night in since), None)
    return {
        "name": visible(summary.name_of(without(series.axes, "arm"))),
        "skill": visible(series.axes["skill"]),
        "cells": series.cells,
        "isTrigger": all(summary.tallies[cell].trigger for cell in series.cells),
        "points": [series.points[night].packed if night in series.points else None for night in nights],
        "state": "dropped" if drop else "failing" if fault else "",
        "drop": drop and {"began": drop.began, "reference": round(100 * drop.reference), "edit": suspect},
    }
