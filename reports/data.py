"""JSON and CSV, for programs and spreadsheets."""

import csv
import io
import json
from typing import Any

from ..harness.stats.comparisons import Difference
from ..harness.wording import visible
from .changes import Changes
from .outline import finding_text, headline
from .summary import Summary
from .tallies import Tally


def document(summary: Summary) -> dict[str, Any]:
    run, verdict = summary.run, summary.run.verdict
    return {
        "run": run.id,
        "kind": run.plan.kind,
        "started": run.started.isoformat(),
        "seed": run.plan.seed,
        "verdict": verdict and verdict.status,
        "headline": headline(summary).text,
        "findings": [finding.model_dump() for finding in (verdict.findings if verdict else [])],
        "notes": [note.model_dump() for note in run.plan.notes],
        "scripted": summary.scripted,
        "sandboxed": run.plan.confined,
        "trials": len(summary.results),
        **summary.spend._asdict(),
        "cells": [summary.figures(tally) for tally in summary.tallies],
        "pooled": [summary.figures(tally) for tally in summary.pooled],
        "assertions": [_flat(assertion) for assertion in summary.assertions],
        "triggers": [_flat(triggers) for triggers in summary.triggers],
        "lifts": [lift.axes | _difference(lift.difference) for lift in summary.lifts],
        "against": summary.changes and _changes(summary.changes),
        "comparisons": [
            {
                "axis": comparison.axis,
                "within": comparison.within,
                "best": comparison.best,
                "more_trials": comparison.more_trials,
                "differences": [
                    {"first": first, "second": second} | _difference(gap)
                    for (first, second), gap in comparison.differences.items()
                ],
            }
            for comparison in summary.comparisons
        ],
    }


def render_json(summary: Summary) -> str:
    return json.dumps(document(summary), indent=2, allow_nan=False) + "\n"


def render_csv(summary: Summary) -> str:
    """One row a cell. What is true of the whole run is repeated on each, so that files can be joined end to end."""
    verdict = summary.run.verdict
    shared = {
        "run": summary.run.id,
        "verdict": verdict and verdict.status,
        "headline": headline(summary).text,
        "findings": " ".join(map(finding_text, summary.findings)),
    }
    rows = [summary.figures(tally) | _change(summary, tally) | shared for tally in summary.tallies] or [shared]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(column for row in rows for column in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: _inert(value) for column, value in row.items()} for row in rows)
    return text.getvalue()


def _change(summary: Summary, tally: Tally) -> dict[str, Any]:
    if not summary.changes or not (change := summary.changes.by_cell.get(tally.cells[0])):
        return {}
    gap = {f"change_{name}": value for name, value in _difference(change.difference).items()}
    return {"against": summary.changes.against.id, "then": change.before.rate, "paired": change.paired} | gap


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, dict):
        value = "; ".join(f"{name}: {count}" for name, count in value.items())
    if not isinstance(value, str):
        return value
    return "'" * (value != "-" and value.lstrip().startswith(("=", "+", "-", "@"))) + visible(value)


def _changes(changes: Changes) -> dict[str, Any]:
    return {
        "run": changes.against.id,
        "swapped": {axis: {"now": now, "then": then} for axis, (now, then) in changes.swapped.items()},
        "edited_suites": changes.edited_suites,
        "unmatched_cells": changes.unmatched,
        "changes": [
            change.now.axes
            | {"now": change.now.rate, "then": change.before.rate, "paired": change.paired}
            | _difference(change.difference)
            for change in changes.rows
        ],
    }


def _flat(record: Any) -> dict[str, Any]:
    fields = dict(vars(record))
    return fields.pop("axes") | fields


def _difference(gap: Difference) -> dict[str, Any]:
    return {
        "pairs": gap.pairs,
        "mean": gap.mean if gap.pairs else None,
        "low": gap.low,
        "high": gap.high,
        "clear": gap.clear,
        "more_trials": gap.more_trials,
    }
