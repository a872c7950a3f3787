"""Dates tonight's errors, so that one which goes on is told once, even where a budget meets it in turns."""

from ...harness.run import Finding, Run
from ...harness.store import Store, troubles
from ...harness.store.counts import Counts
from ...harness.store.troubles import Trouble


def date_errors(store: Store, run: Run, counts: list[Counts], findings: list[Finding]) -> None:
    """Sets `since` on each error among the findings and the plan's notes."""
    tried, errored = set[tuple[str, str]](), set[Trouble]()
    for cell, tally in zip(run.plan.cells, counts, strict=True):
        model, skill = cell.axes["model"], cell.axes["skill"]
        case = f"{skill}/{cell.axes['case']}"
        tried |= {(skill, ""), (model, ""), (model, case)} if tally.ended else {(skill, "")}
        if tally.errored_trial:
            errored.add(Trouble(model, case, store.record(tally.errored_trial).cause))

    found = set[Trouble]()
    for finding in findings + run.plan.notes:
        if finding.status == "error":
            whole = Trouble(finding.subject, cause=store.record(finding.trials[0]).cause if finding.trials else "")
            signs = {whole, *(trouble for trouble in errored if trouble._replace(case="") == whole)}
            finding.since = troubles.standing_since(store, signs, run.id)
            found |= signs
    troubles.forget_passed(store, tried, found)
