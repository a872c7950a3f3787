"""Judges a night against the nights before it, and accepts a drop as the new reference."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from ..evaluation import could_not_measure, describe_counts, error_findings
from ..record import Axes, Cell, is_baseline
from ..run import Finding, Run, Verdict
from ..standing import Standing, cases_that_must_pass, is_measured, standings
from ..store import Store, troubles, watch
from ..store.counts import Counts
from ..store.troubles import Trouble
from ..store.watch import CellNight, cell_key
from ..wording import counted
from .statistics import Drift, Night, assess_cases, clearly_misses

_STATES = ("failing", "dropped", "steady", "learning")
_TOGETHER = "cases together"
_NEVER_PASSED = "Never passed"
_BELOW = "Below the threshold"
_NOT_RUN = CellNight("", 0, 0, 0, False, "", "", "")

_Case = tuple[Axes, dict[int, CellNight]]


class WatchedCell(NamedTuple):
    axes: Axes
    nights: list[CellNight]
    drift: Drift
    together: Drift
    """Of the cases that it is watched with. The alarms of both drifts point into `nights`."""


def judge_night(store: Store, run: Run, counts: list[Counts], stopped: str | None) -> Verdict:
    """Judges a night whose counts are stored. What an earlier night found stands until a later one clears it."""
    plan = run.plan
    cells = {cell_key(cell.axes): cell for cell in plan.cells if not is_baseline(cell.axes)}
    never_passed = _never_passed(store, run, counts)
    standing = standings(plan, counts)
    states, drops, below = Counter[str](), list[Finding](), list[Finding]()
    for watched in _watched_cells(store, [cell.axes for cell in cells.values()], run):
        cell = cells[cell_key(watched.axes)]
        if _case_of(cell.axes) in never_passed:
            states["failing"] += 1
        else:
            states["dropped" if watched.together.drop else watched.drift.state] += 1
            if miss := _below_threshold(store, run, cell, watched.nights, counts[cell.index], standing[cell.index]):
                below.append(miss)
        drops += _drops(run, cell, watched, counts[cell.index])
    errors = error_findings(store, run, counts)
    _date_errors(store, run, counts, errors)

    # Each case of a shared drop reports it, and one of those is enough.
    faults = [*{(drop.subject, drop.since): drop for drop in drops}.values(), *never_passed.values(), *below]
    tally = ", ".join(f"{states[state]:,} {state}" for state in _STATES if states[state])
    trials = describe_counts(plan, counts, stopped, failing=len(never_passed), below=len(below))
    return Verdict(
        # Skills that the budget left for another night are the plan, not a shortfall.
        status="regression" if faults else "error" if could_not_measure(plan, counts, errors) else "pass",
        headline=f"Cells: {tally}. {trials}",
        findings=faults + errors,
    )


def what_happened(finding: Finding) -> str:
    """Names the kind of a night's finding, for the subject of an alert."""
    if finding.status != "regression":
        return "could not measure"
    if finding.text.startswith(_NEVER_PASSED):
        return "a case never passed"
    return "a pass rate is below the threshold" if finding.text.startswith(_BELOW) else "a pass rate dropped"


def accept(store: Store, cells: list[Axes]) -> int:
    """Restarts each cell's reference from its last drop or change, and returns how many had either."""
    accepted = set[str]()
    # The nights after a drop may hold a further one, as in a slide.
    while restarts := [(cell.axes, run) for cell in _watched_cells(store, cells) if (run := _new_start(cell))]:
        for axes, run_id in restarts:
            watch.restart_reference(store, axes, run_id)
            accepted.add(cell_key(axes))
    return len(accepted)


def _new_start(cell: WatchedCell) -> str | None:
    measured = [(place, night) for place, night in enumerate(cell.nights) if night.measured]
    starts = [place for (_, then), (place, now) in pairwise(measured) if _changes(then, now)]
    if drop := cell.together.drop or cell.drift.drop:
        starts.append(drop.raised)
    return cell.nights[max(starts)].run if starts else None


def group_key(axes: Axes) -> str:
    """Identifies the cells that differ only in their case."""
    return cell_key(axes | {"case": ""})


def _watched_cells(store: Store, cells: list[Axes], until: Run | None = None) -> Iterator[WatchedCell]:
    """Assesses these cells, each with its skill's other cases even if those were not asked for."""
    wanted = {cell_key(axes) for axes in cells}
    groups: dict[str, list[Axes]] = {group_key(axes): [] for axes in cells}
    for axes in watch.watched_cells(store):
        groups.get(group_key(axes), []).append(axes)
    for group in groups.values():
        for cases in _comparable([(axes, watch.history(store, axes, until)) for axes in group]):
            positions = sorted({position for _, history in cases for position in history})
            aligned = [[history.get(position, _NOT_RUN) for position in positions] for _, history in cases]
            together, alone = assess_cases([_counts_of(nights) for nights in aligned])
            for (axes, _), nights, drift in zip(cases, aligned, alone, strict=True):
                if cell_key(axes) in wanted:
                    yield WatchedCell(axes, nights, drift, together)


def _comparable(group: list[_Case]) -> Iterable[list[_Case]]:
    """Sorts cases by their first night and their latest suite, so that adding or removing one is not a drop."""
    alike: dict[tuple[int | None, str], list[_Case]] = defaultdict(list)
    for axes, history in group:
        first = next((position for position, night in history.items() if night.measured), None)
        alike[first, next(reversed(history.values()), _NOT_RUN).suite_digest].append((axes, history))
    return alike.values()


def _counts_of(nights: list[CellNight]) -> list[Night]:
    return [Night(night.passed, night.measured, night.watched) for night in nights]


def _drops(run: Run, cell: Cell, watched: WatchedCell, tally: Counts) -> Iterator[Finding]:
    for axes, drift in ((cell.axes | {"case": _TOGETHER}, watched.together), (cell.axes, watched.drift)):
        if alarm := drift.drop:
            good, raised = watched.nights[alarm.last_good], watched.nights[alarm.raised]
            pace = "A sudden drop" if alarm.pace == "sudden" else "A slow slide"
            changed = ", ".join(_changes(good, raised)) or "nothing of ours, nor the model's reported version"
            yield Finding(
                status="regression",
                subject=run.plan.name_of(axes),
                text=f"{pace} from {drift.reference:.0%} to {drift.recent:.0%}. Changed since the last good night "
                f"({good.run}): {changed}. If this is the new normal: skilltrial nightly --accept",
                trials=_example(tally),
                since=raised.run if alarm.news else None,
            )


def _changes(then: CellNight, now: CellNight) -> list[str]:
    differs = {
        "the skill": then.skill_digest != now.skill_digest,
        "the suite": then.suite_digest != now.suite_digest,
        f"the model's reported version ({then.model_version} to {now.model_version})": (
            then.model_version != now.model_version
        ),
    }
    return [what for what, changed in differs.items() if changed]


def _never_passed(store: Store, run: Run, counts: list[Counts]) -> dict[tuple[str, str], Finding]:
    """Finds the cases that have passed on no night, in no cell, though each of tonight's cells has been measured."""
    totals = {cell_key(total.axes): total for total in watch.totals(store, run)}
    has_passed = {_case_of(total.axes) for total in totals.values() if total.passed}
    findings = {}
    for cells in cases_that_must_pass(run.plan):
        case, tried = _case_of(cells[0].axes), [totals[cell_key(cell.axes)] for cell in cells]
        trouble = Trouble(_NEVER_PASSED, "/".join(case))
        if case not in has_passed and (
            all(is_measured(run.plan, total) for total in tried) or troubles.stands(store, trouble)
        ):
            failed = sum(total.failed for total in totals.values() if _case_of(total.axes) == case)
            findings[case] = Finding(
                status="regression",
                subject=" · ".join(case),
                text=f"{_NEVER_PASSED} on any night, in {counted(failed, 'trial')}. "
                "If the case is meant to be this hard, give it `known_failure: true`.",
                trials=_example(counts[cells[0].index]),
                since=troubles.standing_since(store, [trouble], run.id),
            )
    return findings


def _below_threshold(
    store: Store, run: Run, cell: Cell, nights: list[CellNight], tally: Counts, standing: Standing
) -> Finding | None:
    """Reports a cell that missed the threshold when it was last measured. Only a clear miss becomes an alert."""
    threshold = run.plan.project.threshold
    if not threshold or not cell.must_pass:
        return None
    trouble = Trouble(_BELOW, cell_key(cell.axes))
    if standing == "met":
        troubles.forget_passed(store, tried={trouble[:2]}, found=set())
        return None
    earlier = standing == "unmeasured"
    latest = next((night for night in reversed(nights) if is_measured(run.plan, night)), None) if earlier else tally
    if not latest or latest.passed / latest.measured >= threshold:
        return None
    clear = troubles.stands(store, trouble) or clearly_misses(_counts_of(nights), threshold)
    return Finding(
        status="regression",
        subject=run.plan.name_of(cell.axes),
        text=f"{_BELOW} of {100 * threshold:g}%: {latest.passed} of {latest.measured} passed"
        f"{' when it was last measured' if earlier else ''}.",
        trials=_example(tally),
        since=troubles.standing_since(store, [trouble], run.id) if clear else None,
    )


def _date_errors(store: Store, run: Run, counts: list[Counts], findings: list[Finding]) -> None:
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


def _case_of(axes: Axes) -> tuple[str, str]:
    return axes["skill"], axes["case"]


def _example(tally: Counts) -> list[int]:
    return [tally.failing_trial] if tally.failing_trial else []
