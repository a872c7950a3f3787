"""JUnit XML, for a CI system's list of tests."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..harness.wording import command, label, points, visible
from .outline import about, describe, finding_text, headline
from .summary import Summary
from .tallies import Tally

_RESULTS = {"regression": "failure", "inconclusive": "failure", "error": "error"}


def render_junit(summary: Summary) -> str:
    run = summary.run
    cases = [*_verdict(summary), *(_cell(summary, tally) for tally in summary.tallies if run.plan.kind == "run")]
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


def _verdict(summary: Summary) -> Iterator[Element]:
    verdict = summary.run.verdict
    status = verdict.status if verdict else "error"
    results = _RESULTS | ({status: "skipped"} if verdict and verdict.waived else {})
    counts = [f"{label(tally.axes, tally.axes)}: {_figures(summary, tally)}" for tally in summary.tallies]
    details = [*(line.text for line in about(summary)), *counts]
    yield _case("skilltrial", "verdict", results.get(status), status, headline(summary).text, details)
    seen: dict[str, int] = {}
    for finding in summary.findings:
        # CI systems merge tests that share a name.
        seen[finding.subject] = count = seen.get(finding.subject, 0) + 1
        name = finding.subject + f" ({count})" * (count > 1)
        commands = [command("show", trial, summary.store.folder) for trial in finding.trials]
        left_out = finding.status == "note" and finding in summary.run.plan.notes
        result = "skipped" if left_out else results.get(finding.status)
        yield _case("skilltrial", name, result, finding.status, finding_text(finding), commands)


def _cell(summary: Summary, tally: Tally) -> Element:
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
        f"{cause.name} ({cause.count}): {cause.detail}\n{command('show', cause.trial, summary.store.folder)}"
        for cause in tally.causes
    ]
    if summary.changes and (change := summary.changes.by_cell.get(tally.cells[0])):
        details.append(f"Since {summary.changes.against.id}: {points(change.difference)} points")
    name = label(tally.axes, [axis for axis in tally.axes if axis != "skill"])
    case = _case(tally.axes["skill"], name, result, kind, _figures(summary, tally), details)
    case.set("time", f"{tally.seconds:.3f}")
    return case


def _figures(summary: Summary, tally: Tally) -> str:
    return describe(summary, tally).text.replace("\n", "; ")


def _case(group: str, name: str, result: str | None, kind: str, message: str, details: list[str]) -> Element:
    case = Element("testcase", classname=visible(group), name=visible(name))
    if result == "skipped":
        body = SubElement(case, result, message=visible(message))
    elif result:
        body = SubElement(case, result, message=visible(message), type=visible(kind))
    else:
        body = SubElement(case, "system-out")
    body.text = visible("\n".join([message, *details]))
    return case
