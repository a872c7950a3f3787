"""Judges a night against the nights before it, and accepts a drop as the new reference."""

import glob
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..evaluation import could_not_measure, describe_counts, error_findings
from ..record import NO_VALUE, Axes, Cell, is_baseline
from ..run import Drop, Finding, Run, Verdict
from ..standing import Standing, cases_that_must_pass, is_measured, standings
from ..store import Store
from ..store.counts import Counts
from ..store.nightly import (
    CellNight,
    Problem,
    cell_history,
    cell_key,
    cell_totals,
    close_problems,
    is_open,
    nightly_cells,
    open_problems,
    recent_nights,
    restart_reference,
)
from ..wording import command, counted
from .statistics import Drift, Night, assess_cases
from .threshold import clearly_misses

_STATES = ("failing", "dropped", "steady", "learning")
_TOGETHER = "cases together"
_NEVER_PASSED = "Never passed"
_BELOW = "Below the threshold"
_PASSES_THAT_SHOW_A_FIX = 3
_NOT_RUN = CellNight("", 0, 0, 0, False, "", "", "")

_Case = tuple[Axes, dict[int, CellNight]]


class AssessedCell(NamedTuple):
    """A cell's nights, and what they say about its pass rate."""

    axes: Axes
    nights: list[CellNight]
    drift: Drift
    together: Drift
    """The drift of its skill's cases added up. The alarms of both drifts point into `nights`."""


def judge_night(store: Store, run: Run, counts: list[Counts], stopped: str | None) -> Verdict:
    """Judges a night whose counts are stored. What an earlier night found stands until a later one clears it."""
    plan = run.plan
    cells = {cell_key(cell.axes): cell for cell in plan.cells if not is_baseline(cell.axes)}
    never_passed = _never_passed(store, run, counts)
    standing = standings(plan, counts)
    states, drops, below, notes = Counter[str](), list[Finding](), list[Finding](), list[Finding]()
    for assessed in assess_cells(store, [cell.axes for cell in cells.values()], run):
        cell = cells[cell_key(assessed.axes)]
        if _case_of(cell.axes) in never_passed:
            states["failing"] += 1
        else:
            states["dropped" if assessed.together.drop else assessed.drift.state] += 1
            if miss := _below_threshold(store, run, cell, assessed.nights, counts[cell.index], standing[cell.index]):
                below.append(miss)
        drops += _drops(store, run, cell, assessed, counts)
        notes += _too_few_to_tell(run, assessed, counts[cell.index])
    errors = error_findings(store, run, counts)
    _date_errors(store, run, counts, errors)

    # Each case of a shared drop reports it, and one of those is enough.
    faults = [*{(drop.subject, drop.since): drop for drop in drops}.values(), *never_passed.values(), *below]
    by_state = ", ".join(f"{states[state]:,} {state}" for state in _STATES if states[state])
    trials = describe_counts(plan, counts, stopped, failing=len(never_passed), below=len(below))
    if saved := len(plan.cells) * plan.settings.trials - plan.trial_count:
        trials += f" Steady cells stopped early, which saved {counted(saved, 'trial')}."
    return Verdict(
        # Skills that the budget left for another night are the plan, not a shortfall.
        status="regression" if faults else "error" if could_not_measure(plan, counts, errors) else "pass",
        headline=f"Cells: {by_state}. {trials}",
        findings=faults + errors + notes + _no_longer_run(store, run),
    )


def _no_longer_run(store: Store, run: Run) -> list[Finding]:
    """Names the skills that the night before had and this one lacks, so that none drops out of sight."""
    *earlier, tonight = recent_nights(store, run, limit=2)
    gone = {axes["skill"] for night in earlier for axes in night.axes} - {axes["skill"] for axes in tonight.axes}
    text = "Was part of the last night, and is not part of this one."
    # A skill that is still there has lost its suite, which is seldom meant. One that is gone may just not be a target.
    still_there = {note.subject for note in run.plan.notes if note.status == "note"}
    return [
        Finding(status="note", subject=skill, text=text, since=run.id if skill in still_there else None)
        for skill in sorted(gone)
    ]


def what_happened(finding: Finding) -> str:
    """Names the kind of a night's finding, for the subject of an alert."""
    if finding.status != "regression":
        return "could not measure"
    if finding.text.startswith(_NEVER_PASSED):
        return "a case never passed"
    return "a pass rate is below the threshold" if finding.text.startswith(_BELOW) else "a pass rate dropped"


def accept(store: Store, cells: list[Axes], until: Run | None = None) -> list[Axes]:
    """Restarts each cell's reference from its last drop or change up to a night, and returns those that had either."""
    accepted: dict[str, Axes] = {}
    # The nights after a drop may hold a further one, as in a slide.
    while restarts := [(cell.axes, run) for cell in assess_cells(store, cells, until) if (run := _new_start(cell))]:
        for axes, run_id in restarts:
            restart_reference(store, axes, run_id)
            accepted[cell_key(axes)] = axes
    return list(accepted.values())


def accept_command(store: Path, run: Run, cells: Sequence[int]) -> str:
    """Writes the command that accepts these cells of a night and no others. They differ only in their case."""
    options = []
    if chosen := [run.plan.cells[cell].axes for cell in cells]:
        axes, cases = chosen[0], dict.fromkeys(glob.escape(each["case"]) for each in chosen)
        every_case = {cell.axes["case"] for cell in run.plan.cells if cell.axes["skill"] == axes["skill"]}
        patterns = ["*"] if len(every_case) == len(cases) > 1 else cases
        options += [f"--case={glob.escape(axes['skill'])}/{pattern}" for pattern in patterns]
        for axis in "model", "header", "host", "location":
            values = {cell.axes[axis] for cell in run.plan.cells} - {NO_VALUE}
            if axes[axis] != NO_VALUE and (axis == "model" or len(values) > 1):
                options.append(f"--{axis}={axes[axis]}")
    return command("nightly", "--accept", store, *options, "--run", run.id)


def _new_start(cell: AssessedCell) -> str | None:
    measured = [(place, night) for place, night in enumerate(cell.nights) if night.measured]
    starts = [place for (_, then), (place, now) in pairwise(measured) if changes_between(then, now)]
    if drop := cell.together.drop or cell.drift.drop:
        starts.append(drop.raised)
    return cell.nights[max(starts)].run if starts else None


def group_key(axes: Axes) -> str:
    """Identifies the cells that differ only in their case."""
    return cell_key(axes | {"case": ""})


def assess_cells(
    store: Store, cells: list[Axes], until: Run | None = None, *, inclusive: bool = True
) -> Iterator[AssessedCell]:
    """Assesses these cells up to a night, each with its skill's other cases even if those were not asked for."""
    wanted = {cell_key(axes) for axes in cells}
    groups: dict[str, list[Axes]] = {group_key(axes): [] for axes in cells}
    for axes in nightly_cells(store):
        groups.get(group_key(axes), []).append(axes)
    for group in groups.values():
        histories = [(axes, _since_fixed(cell_history(store, axes, until, inclusive=inclusive))) for axes in group]
        for cases in _comparable(histories):
            positions = sorted({position for _, history in cases for position in history})
            aligned = [[history.get(position, _NOT_RUN) for position in positions] for _, history in cases]
            together, alone = assess_cases([counts_of(nights) for nights in aligned])
            for (axes, _), nights, drift in zip(cases, aligned, alone, strict=True):
                if cell_key(axes) in wanted:
                    yield AssessedCell(axes, nights, drift, together)


def _since_fixed(history: dict[int, CellNight]) -> dict[int, CellNight]:
    """Leaves out the nights before a cell's first pass, if it was fixed then. They would hide its breaking again."""
    measured = [(position, night) for position, night in history.items() if night.measured]
    first = next((place for place, (_, night) in enumerate(measured) if night.passed), 0)
    if not first:
        return history
    (_, before), (start, night) = measured[first - 1 : first + 1]
    is_fixed = changes_between(before, night) or night.passed == night.measured >= _PASSES_THAT_SHOW_A_FIX
    return {position: night for position, night in history.items() if position >= start} if is_fixed else history


def _comparable(group: list[_Case]) -> Iterable[list[_Case]]:
    """Sorts cases by their first night and their latest suite, so that adding or removing one is not a drop."""
    alike: dict[tuple[int | None, str], list[_Case]] = defaultdict(list)
    for axes, history in group:
        first = next((position for position, night in history.items() if night.measured), None)
        alike[first, next(reversed(history.values()), _NOT_RUN).suite_digest].append((axes, history))
    return alike.values()


def counts_of(nights: list[CellNight]) -> list[Night]:
    return [
        Night(n.passed, n.measured, n.rate_count, (n.first_passed, n.first_measured) if n.first_measured else None)
        for n in nights
    ]


def _drops(store: Store, run: Run, cell: Cell, assessed: AssessedCell, counts: list[Counts]) -> Iterator[Finding]:
    for axes, drift in ((cell.axes | {"case": _TOGETHER}, assessed.together), (cell.axes, assessed.drift)):
        if alarm := drift.drop:
            good, raised = assessed.nights[alarm.last_good], assessed.nights[alarm.raised]
            pace = "A sudden drop" if alarm.pace == "sudden" else "A slow slide"
            changes = changes_between(good, raised)
            changed = ", ".join(changes) or "not the skill, the suite or the model's reported version"
            cells = _group_of(run, cell) if drift is assessed.together else [cell]
            began = next((night for night in assessed.nights[alarm.last_good + 1 :] if night.measured), raised)
            step = recovery(drift.reference or 0, [counts[each.index] for each in cells]) or (
                f"If this is the new normal: {accept_command(store.folder, run, [each.index for each in cells])}"
            )
            yield Finding(
                status="regression",
                subject=run.plan.name_of(axes),
                text=f"{pace} from {drift.reference:.0%} to {drift.recent:.0%}. Changed since the last good night "
                f"({good.run}): {changed}. {step}",
                trials=_example(counts[cell.index]),
                since=raised.run if alarm.is_new else None,
                cells=[each.index for each in cells],
                drop=Drop(
                    reference=drift.reference or 0,
                    recent=drift.recent or 0,
                    sudden=alarm.pace == "sudden",
                    last_good=good.run or run.id,
                    began=began.run or run.id,
                    changed=changes,
                ),
            )


def _group_of(run: Run, cell: Cell) -> list[Cell]:
    return [other for other in run.plan.cells if other.axes | {"case": ""} == cell.axes | {"case": ""}]


def recovery(reference: float, tonight: Sequence[Counts]) -> str:
    """Says that dropped cells are back at their reference tonight, if they are."""
    passed, measured = sum(count.passed for count in tonight), sum(count.measured for count in tonight)
    is_back = measured and passed >= reference * measured
    return f"Tonight {passed} of {measured} passed. The drop ends after about three such nights." if is_back else ""


def _too_few_to_tell(run: Run, assessed: AssessedCell, count: Counts) -> Iterator[Finding]:
    """Names a cell that had never failed and has no pass tonight, if chance could still explain that."""
    earlier = [night for night in assessed.nights if night.measured and night.run != run.id]
    was_perfect = earlier and all(night.passed == night.measured for night in earlier)
    if was_perfect and count.failed and not (count.passed or assessed.drift.drop or assessed.together.drop):
        yield Finding(
            status="note",
            subject=run.plan.name_of(assessed.axes),
            text="No trial passed tonight, but there are too few to tell a break from chance. Raise --trials.",
            trials=_example(count),
        )


def changes_between(then: CellNight, now: CellNight) -> list[str]:
    differs = {
        "the skill": then.skill_digest != now.skill_digest,
        "the suite": then.suite_digest != now.suite_digest,
        f"the model's reported version ({then.model_version} to {now.model_version})": (
            then.model_version != now.model_version
        ),
    }
    return [what for what, changed in differs.items() if changed] + now.platform.changes_since(then.platform)


def _never_passed(store: Store, run: Run, counts: list[Counts]) -> dict[tuple[str, str], Finding]:
    """Finds the cases that have passed on no night, in no cell, though each of tonight's cells has been measured."""
    totals = {cell_key(total.axes): total for total in cell_totals(store, run)}
    has_passed = {_case_of(total.axes) for total in totals.values() if total.passed}
    findings = {}
    for cells in cases_that_must_pass(run.plan):
        case, tried = _case_of(cells[0].axes), [totals[cell_key(cell.axes)] for cell in cells]
        problem = Problem(_NEVER_PASSED, "/".join(case))
        if case not in has_passed and (
            all(is_measured(run.plan, total.measured) for total in tried) or is_open(store, problem)
        ):
            failed = sum(total.failed for total in totals.values() if _case_of(total.axes) == case)
            findings[case] = Finding(
                status="regression",
                subject=" · ".join(case),
                text=f"{_NEVER_PASSED} on any night, in {counted(failed, 'trial')}. "
                "If the case is meant to be this hard, give it `known_failure: true`.",
                trials=_example(counts[cells[0].index]),
                since=open_problems(store, [problem], run.id),
                cells=[cell.index for cell in cells],
            )
    return findings


def _below_threshold(
    store: Store, run: Run, cell: Cell, nights: list[CellNight], count: Counts, standing: Standing
) -> Finding | None:
    """Reports a cell that missed the threshold when it was last measured. Only a clear miss becomes an alert."""
    threshold = run.plan.settings.threshold
    if not threshold or not cell.must_pass:
        return None
    problem = Problem(_BELOW, cell_key(cell.axes))
    if standing == "met":
        close_problems(store, tried={problem[:2]}, found=set())
        return None
    earlier = standing == "unmeasured"
    whole = (night for night in reversed(nights) if night.stopped_early or is_measured(run.plan, night.measured))
    latest = next(whole, None) if earlier else count
    if not latest or latest.passed / latest.measured >= threshold:
        return None
    clear = is_open(store, problem) or clearly_misses(counts_of(nights), threshold)
    return Finding(
        status="regression",
        subject=run.plan.name_of(cell.axes),
        text=f"{_BELOW} of {100 * threshold:g}%: {latest.passed} of {latest.measured} passed"
        f"{' when it was last measured' if earlier else ''}.",
        trials=_example(count),
        since=open_problems(store, [problem], run.id) if clear else None,
        cells=[cell.index],
    )


def _date_errors(store: Store, run: Run, counts: list[Counts], findings: list[Finding]) -> None:
    """Sets `since` on each error among the findings and the plan's notes."""
    tried, errored = set[tuple[str, str]](), set[Problem]()
    for cell, count in zip(run.plan.cells, counts, strict=True):
        model, skill = cell.axes["model"], cell.axes["skill"]
        case = f"{skill}/{cell.axes['case']}"
        tried |= {(skill, ""), (model, ""), (model, case)} if count.ended else {(skill, "")}
        if count.errored_trial:
            errored.add(Problem(model, case, store.cause_of(count.errored_trial)[0]))

    found = set[Problem]()
    for finding in findings + run.plan.notes:
        if finding.status == "error":
            whole = Problem(finding.subject, cause=store.cause_of(finding.trials[0])[0] if finding.trials else "")
            related = {whole, *(problem for problem in errored if problem._replace(case="") == whole)}
            finding.since = open_problems(store, related, run.id)
            found |= related
    close_problems(store, tried, found)


def _case_of(axes: Axes) -> tuple[str, str]:
    return axes["skill"], axes["case"]


def _example(count: Counts) -> list[int]:
    return [count.failing_trial] if count.failing_trial else []
