"""Renders a summary for other programs: as JSON, as CSV and as JUnit XML."""

import csv
import io
import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..harness.regrade import OutcomeChange
from ..harness.stats.comparisons import Difference
from ..harness.wording import label, points, visible
from . import mutants
from .answer import answer
from .changes import Changes
from .comparisons import Comparison
from .lift import Lift
from .sections.findings import finding_text
from .sections.layout import about, opening
from .sections.rates import cell_entry
from .summary import Summary
from .tallies import Tally

_JUNIT_RESULTS = {"regression": "failure", "inconclusive": "failure", "error": "error"}


def render_json(summary: Summary) -> str:
    """Writes the whole summary as one JSON document."""
    document = _json_document(summary)
    if summary.run.plan.kind == "mutate":
        document = mutants.json_document(summary, document)
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def _json_document(summary: Summary) -> dict[str, Any]:
    run, verdict = summary.run, summary.run.verdict
    race = verdict.race if verdict else None
    return {
        "run": run.id,
        "kind": run.plan.kind,
        "started": run.started.isoformat(),
        "seed": run.plan.seed,
        "verdict": verdict and verdict.status,
        "headline": answer(summary).whole,
        "best": race and race.best,
        "race": race and race.model_dump(exclude={"best"}),
        "findings": [finding.model_dump() for finding in (verdict.findings if verdict else [])],
        "notes": [note.model_dump() for note in run.plan.notes],
        "fixes": [asdict(fix) for fix in summary.fixes],
        "scripted": summary.scripted,
        "sandboxed": run.plan.confined,
        "sandbox": summary.sandbox or "unknown",
        "host_versions": {host: on.host_version or "unknown" for host, on in summary.platforms.items()},
        "trials": summary.trial_count,
        **summary.spend._asdict(),
        "cells": [summary.flatten(tally) for tally in summary.tallies],
        "pooled": [summary.flatten(tally) for tally in summary.pooled],
        "assertions": [_flat(assertion) for assertion in summary.assertions],
        "triggers": [_flat(triggers) for triggers in summary.triggers],
        "lifts": [_json_lift(lift) for lift in summary.lifts],
        "against": summary.changes and _json_changes(summary.changes),
        "regraded": run.plan.regraded
        and {
            "run": run.plan.regraded.run,
            "changed": [_json_outcome_change(change) for change in summary.outcome_changes],
        },
        "comparisons": [_json_comparison(comparison) for comparison in summary.comparisons],
        "trigger_comparisons": [_json_comparison(comparison) for comparison in summary.trigger_comparisons],
    }


def _json_lift(lift: Lift) -> dict[str, Any]:
    return (lift.axes | _difference(lift.share)) | {
        "pass_rate": _difference(lift.passes),
        "answer": lift.answer,
        "hurt_cases": [case.skilled.axes["case"] for case in lift.hurt_cases],
    }


def _json_comparison(comparison: Comparison) -> dict[str, Any]:
    return {
        "axis": comparison.axis,
        "within": comparison.within,
        "best": comparison.best,
        "more_trials": comparison.more_trials,
        "differences": [
            {"first": first, "second": second} | _difference(gap)
            for (first, second), gap in comparison.differences.items()
        ],
    }


def _json_outcome_change(change: OutcomeChange) -> dict[str, Any]:
    fields = change._asdict()
    return fields.pop("cell").axes | fields


def _json_changes(changes: Changes) -> dict[str, Any]:
    return {
        "run": changes.against.id,
        "swapped": {axis: {"now": now, "then": then} for axis, (now, then) in changes.swapped.items()},
        "edited_suites": changes.edited_suites,
        "platform_changes": changes.platform,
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


def render_csv(summary: Summary) -> str:
    """Writes one row for each cell, repeating the facts about the run, so that files can be joined end to end."""
    verdict = summary.run.verdict
    shared = {
        "run": summary.run.id,
        "verdict": verdict and verdict.status,
        "headline": answer(summary).whole,
        "findings": " ".join(map(finding_text, summary.findings)),
    }
    rows = [summary.flatten(tally) | _csv_change(summary, tally) | shared for tally in summary.tallies] or [shared]
    if summary.run.plan.kind == "mutate":
        rows = [row | shared for row in mutants.csv_rows(summary)] or [shared]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(column for row in rows for column in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: _csv_value(value) for column, value in row.items()} for row in rows)
    return text.getvalue()


def _csv_change(summary: Summary, tally: Tally) -> dict[str, Any]:
    if not summary.changes or not (change := summary.changes.by_cell.get(tally.cells[0])):
        return {}
    gap = {f"change_{name}": value for name, value in _difference(change.difference).items()}
    return {"against": summary.changes.against.id, "then": change.before.rate, "paired": change.paired} | gap


def _csv_value(value: Any) -> Any:
    """Writes a value for a spreadsheet, with an apostrophe before text that would otherwise run as a formula."""
    if isinstance(value, dict):
        value = "; ".join(f"{name}: {count}" for name, count in value.items())
    if not isinstance(value, str):
        return value
    return "'" * (value != "-" and value.lstrip().startswith(("=", "+", "-", "@"))) + visible(value)


def render_junit(summary: Summary) -> str:
    """Writes a test for the verdict, one for each finding and, in a plain run, one for each cell."""
    run = summary.run
    as_run = run.plan.kind in ("run", "regrade") and not run.plan.stopped_by
    cases = [
        *_verdict_tests(summary),
        *(_cell_test(summary, tally) for tally in summary.tallies if as_run),
        *(_test_case(*test) for test in mutants.junit_tests(summary)),
    ]
    counts = {
        "tests": str(len(cases)),
        **{
            name: str(sum(case.find(tag) is not None for case in cases))
            for name, tag in [("failures", "failure"), ("errors", "error"), ("skipped", "skipped")]
        },
    }
    root = Element("testsuites", counts, name="skilltrial")
    started = f"{run.started:%Y-%m-%dT%H:%M:%S}"
    SubElement(root, "testsuite", counts, name=f"skilltrial {run.plan.kind}", timestamp=started).extend(cases)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _verdict_tests(summary: Summary) -> Iterator[Element]:
    verdict = summary.run.verdict
    status = verdict.status if verdict else "error"
    results = _JUNIT_RESULTS | ({status: "skipped"} if verdict and verdict.waived else {})
    counts = [f"{label(tally.axes, tally.axes)}: {_cell_text(summary, tally)}" for tally in summary.tallies]
    details = [*(block.text for block in (*opening(summary), *about(summary))), *counts]
    yield _test_case("skilltrial", "verdict", results.get(status), status, answer(summary).whole, details)
    seen: dict[str, int] = {}
    for finding in summary.findings:
        # CI systems merge tests that share a name.
        seen[finding.subject] = count = seen.get(finding.subject, 0) + 1
        name = finding.subject + f" ({count})" * (count > 1)
        commands = [summary.show(trial).text for trial in finding.trials]
        left_out = finding.status == "note" and finding in summary.run.plan.notes
        result = "skipped" if left_out else results.get(finding.status)
        yield _test_case("skilltrial", name, result, finding.status, finding_text(finding), commands)


def _cell_test(summary: Summary, tally: Tally) -> Element:
    match summary.standings[tally.cells[0]]:
        case "below" | "never-passed":
            result, kind = "failure", tally.causes_of("fail")[0].name
        case "unmeasured" if tally.errors:
            result, kind = "error", tally.causes_of("error")[0].name
        case "unmeasured" | "exempt":
            result, kind = "skipped", ""
        case "met":
            result, kind = None, ""
    details = [
        f"{cause.name} ({cause.count}): {cause.detail}\n{summary.show(cause.trial).text}" for cause in tally.causes
    ]
    if summary.changes and (change := summary.changes.by_cell.get(tally.cells[0])):
        details.append(f"Since {summary.changes.against.id}: {points(change.difference)} points")
    name = label(tally.axes, [axis for axis in tally.axes if axis != "skill"])
    case = _test_case(tally.axes["skill"], name, result, kind, _cell_text(summary, tally), details)
    case.set("time", f"{tally.seconds:.3f}")
    return case


def _cell_text(summary: Summary, tally: Tally) -> str:
    return cell_entry(summary, tally).text.replace("\n", "; ")


def _test_case(group: str, name: str, result: str | None, kind: str, message: str, details: list[str]) -> Element:
    case = Element("testcase", classname=visible(group), name=visible(name))
    if result == "skipped":
        body = SubElement(case, result, message=visible(message))
    elif result:
        body = SubElement(case, result, message=visible(message), type=visible(kind))
    else:
        body = SubElement(case, "system-out")
    body.text = visible("\n".join([message, *details]))
    return case
