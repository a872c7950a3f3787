"""Renders the HTML report: one file that holds its data, and the scripts that draw it."""

import json
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import chain, zip_longest
from pathlib import Path
from string import Template
from typing import Any

from ..harness.run import Ration, Run
from ..harness.store import Store
from ..harness.store.counts import Counts, count_by_cell
from ..harness.store.nightly import recent_nights
from ..harness.wording import clip, command, label, visible
from . import mutants, sections
from .blocks import Block, Entry, Quote, Table
from .summary import Summary
from .tallies import axes_key, without
from .transcript import transcript

MAX_BYTES = 9_500_000
"""Traces fill the page up to this size."""

_MAX_TRACES = 400
_MAX_QUOTE_CHARACTERS = 20_000
_TREND_NIGHTS = 90
_ASSETS = Path(__file__).with_name("assets")


def render_html(summary: Summary) -> str:
    """Writes the page, reading traces and earlier nights from the summary's store, which must be open."""
    data = _data(summary)
    if summary.run.plan.kind == "mutate":
        unused = ("causes", "comparisons", "differences", "assertions", "costs", "setups")
        data |= {name: [] for name in unused} | {"rates": _blocks(mutants.section(summary))}
    # One setting has nothing to chart, and the edit loop is spared 5 MB a run.
    library = _plotly() if len(data["setups"]) > 1 or data["trend"] else ""
    scripts = "\n".join(_asset(name) for name in ("blocks.js", "charts.js", "trials.js", "page.js"))
    parts = {"style": _asset("page.css"), "scripts": scripts, "library": library, "data": _embed(data)}
    traces = _traces(summary, room=MAX_BYTES - sum(map(len, parts.values())))
    return Template(_asset("page.html")).substitute(parts, traces=traces, nonce=secrets.token_hex(16))


def _data(summary: Summary) -> dict[str, Any]:
    names = [axis for axis in summary.varying if axis != "case"]
    charted = [tally for tally in summary.pooled if tally.measured]
    return {
        "run": summary.run.id,
        "sequential": bool(summary.run.plan.stopped_by),
        "headline": list(map(visible, sections.headline(summary))),
        "top": _blocks(chain(sections.about(summary), sections.findings(summary))),
        "rates": _blocks(sections.rates(summary)),
        "causes": _blocks(sections.causes(summary)),
        "comparisons": _blocks(chain(sections.changes(summary), sections.comparisons(summary), sections.lift(summary))),
        "differences": _blocks(sections.differences(summary)),
        "triggers": _blocks(sections.triggers(summary)),
        "assertions": _blocks(sections.assertions(summary, every=True)),
        "costs": _blocks(sections.costs(summary)),
        "setups": [
            summary.flatten(tally) | {"name": visible(label(tally.axes, names)), "cells": tally.cells}
            for tally in charted
        ],
        "trend": _trend(summary.store, summary.run) if summary.run.plan.kind == "nightly" else [],
        "cells": [visible(label(tally.axes, summary.varying or ["case"])) for tally in summary.tallies],
        "trials": _trials(summary),
        "show": visible(command("show", "TRIAL", summary.store.folder)),
    }


def _trials(summary: Summary) -> dict[str, Any]:
    """Lists the trials by column, with each outcome and cause spelled once, as there may be 100,000."""
    columns = {name: summary.results[name].tolist() for name in ("id", "cell", "number", "outcome", "cause")}
    endings: dict[tuple[str, str], int] = {}
    pairs = zip(columns.pop("outcome"), columns.pop("cause"), strict=True)
    return columns | {"ending": [endings.setdefault(pair, len(endings)) for pair in pairs], "endings": list(endings)}


@dataclass
class _TrendPoint:
    """A skill's pass rate on one night.

    Trials that a steady cell was spared count at its usual rate. Left out, they would flatter a case that stopped on a
    run of passes, and give a hard case more weight than an easy one.
    """

    passed: int = 0
    measured: int = 0
    spared: int = 0
    likely_passes: float = 0

    def add(self, counts: Counts, ration: Ration | None, most_trials: int) -> None:
        self.passed += counts.passed
        self.measured += counts.measured
        if ration and counts.measured == ration.trials:
            self.spared += most_trials - ration.trials
            self.likely_passes += (most_trials - ration.trials) * ration.usual_rate

    @property
    def counts(self) -> tuple[int, int]:
        return self.passed, self.measured

    @property
    def rate(self) -> float | None:
        return (self.passed + self.likely_passes) / (self.measured + self.spared) if self.measured else None


def _trend(store: Store, run: Run) -> list[dict[str, Any]]:
    """Charts each skill's pass rates up to this night, and marks the nights on which it or its suite had changed."""
    lines: dict[str, dict[object, dict[str, Any]]] = {}
    marks: dict[str, list[tuple[str, str]]] = {}
    versions: dict[str, tuple[str, str]] = {}
    for night in recent_nights(store, run, _TREND_NIGHTS):
        for cell, found in count_by_cell(store, night.id).items():
            if found.trigger:
                continue
            axes = without(night.axes[cell], "case")
            line = lines.setdefault(axes["skill"], {}).setdefault(axes_key(axes), {"axes": axes, "nights": {}})
            point = line["nights"].setdefault(night.started, _TrendPoint())
            point.add(found, night.rations.get(cell), night.most_trials)
        for skill, digests in night.digests.items():
            known = versions.get(skill, digests)
            changed = [part for part, old, new in zip(("skill", "suite"), known, digests, strict=True) if old != new]
            if changed:
                marks.setdefault(skill, []).append((night.started, f"{' and '.join(changed)} changed"))
            versions[skill] = digests
    return [_trend_chart(skill, list(found.values()), marks.get(skill, [])) for skill, found in lines.items()]


def _trend_chart(skill: str, lines: list[dict[str, Any]], marks: list[tuple[str, str]]) -> dict[str, Any]:
    nights = sorted({night for line in lines for night in line["nights"]})
    names = dict.fromkeys(axis for line in lines for axis in line["axes"])
    shown = [axis for axis in names if axis == "model" or len({line["axes"].get(axis) for line in lines}) > 1]
    return {
        "skill": skill,
        "nights": nights,
        "marks": marks,
        "lines": [
            {
                "name": label(line["axes"], shown),
                "counts": [line["nights"].get(night, _TrendPoint()).counts for night in nights],
                "rates": [line["nights"].get(night, _TrendPoint()).rate for night in nights],
            }
            for line in lines
        ],
    }


def _traces(summary: Summary, room: int) -> str:
    """Embeds as many transcripts as fit in `room` bytes."""
    entries = []
    for trial in list(dict.fromkeys(_trials_by_priority(summary)))[:_MAX_TRACES]:
        if summary.store.has_trace(trial):
            blocks = transcript(trial, summary.store.record(trial), summary.store.folder)
            entry = f'"{trial}":{_embed(_blocks(blocks))}'
            if len(entry) < room:
                entries.append(entry)
                room -= len(entry) + 1
    return f"{{{','.join(entries)}}}"


def _trials_by_priority(summary: Summary) -> Iterator[int]:
    """Yields the trials that the page names, then the rest, alternating between cells and outcomes."""
    yield from summary.evidence
    yield from (cause.trial for tally in summary.tallies for cause in tally.causes)
    groups: dict[tuple[bool, int], list[int]] = {}
    for trial, cell, outcome in zip(
        *(summary.results[name].tolist() for name in ("id", "cell", "outcome")), strict=True
    ):
        groups.setdefault((outcome == "pass", cell), []).append(trial)
    yield from filter(None, chain.from_iterable(zip_longest(*(groups[key] for key in sorted(groups)))))


def _blocks(blocks: Iterable[Block]) -> list[list[Any]]:
    return [[type(block).__name__, *_fields(block)] for block in blocks]


def _fields(block: Block) -> Iterable[Any]:
    match block:
        case Table():
            return [list(map(visible, block.columns)), [list(map(_entry, row)) for row in block.rows]]
        case Quote():
            return [visible(block.caption), visible(clip(block.text, _MAX_QUOTE_CHARACTERS)), block.tone]
        case _:
            return map(visible, block)


def _entry(entry: Entry) -> list[Any]:
    fields: list[Any] = [visible(entry.text), entry.tone]
    if tally := entry.tally:
        fields.append([tally.cells, *(share and round(share, 3) for share in (tally.rate, *tally.interval))])
    return fields


def _embed(value: Any) -> str:
    """Writes JSON that cannot end the script element that holds it."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


@cache
def _plotly() -> str:
    """Reads the bundle that plotly ships, without the cost of importing the package."""
    package = find_spec("plotly")
    assert package and package.origin
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
