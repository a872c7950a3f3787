"""Plans and judges `run`, which gives every cell the same number of trials."""

import random
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from .record import Cell, PlannedTrial, Record, is_baseline
from .run import Finding, Plan, Run, Verdict
from .standing import TOLERATED_ERROR_SHARE, Standing, cases_that_must_pass, hangs_on_unclear, standings
from .store import Store
from .store.counts import Counts, cell_counts, measured_trials
from .wording import counted


class Evaluation:
    """The planner of `run`."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store, self._run = store, run
        plan, done = run.plan, measured_trials(store, run)
        self._trials = interleaved(plan.cells, plan.settings.trials, plan.seed, done)
        self.remaining: int | None = len(plan.cells) * plan.settings.trials - len(done)

    def next_trial(self) -> PlannedTrial | None:
        return next(self._trials, None)

    def observe(self, record: Record, trial_id: int) -> None:
        """A fixed matrix does not change with its results."""

    def verdict(self, stopped: str | None) -> Verdict:
        plan, counts = self._run.plan, cell_counts(self._store, self._run)
        standing = standings(plan, counts)
        unmeasured = error_findings(self._store, self._run, counts)
        failing = [cells for cells in cases_that_must_pass(plan) if standing[cells[0].index] == "never-passed"]
        below = [cell for cell in plan.cells if standing[cell.index] == "below"]

        if failing or below:
            status = "regression"
        elif could_not_measure(plan, counts, unmeasured):
            status = "error"
        elif _not_run(plan, counts) and _left_open(plan, counts, standing):
            status = "inconclusive"
        elif plan.settings.threshold is None and any(
            counts[cell.index].failed for cell in plan.cells if not is_baseline(cell.axes)
        ):
            status = "measured"
        else:
            status = "pass"
        findings = [
            *(never_passed(plan, cells, counts) for cells in failing),
            *(below_threshold(plan, cell, counts[cell.index]) for cell in below),
        ]
        headline = describe_counts(plan, counts, stopped, failing=len(failing), below=len(below))
        return Verdict(status=status, headline=headline, findings=findings + unmeasured)


def describe_counts(plan: Plan, counts: list[Counts], stopped: str | None, failing: int, below: int) -> str:
    """Says how the trials ended, how many cases never passed, and how many cells are below the threshold."""
    judged = [counts[cell.index] for cell in plan.cells if cell.must_pass]
    passed, measured = sum(tally.passed for tally in judged), sum(tally.measured for tally in judged)
    others = sum(tally.measured for tally in counts) - measured
    text = f"{passed:,} of {measured:,} measured trials passed." if measured else "Nothing was measured."
    if others:
        expected = f"Not counted: {counted(others, 'trial')} without the skill or of a known failure."
        text = f"{text} {expected}" if measured else expected
    if errors := sum(tally.errors for tally in counts):
        text += f" {errors:,} ended in an error, which no pass rate counts."
    if not_run := _not_run(plan, counts):
        text += f" {not_run:,} did not run: {stopped}."
    if failing:
        text += f" {counted(failing, 'case')} never passed."
    if below:
        text += f" {below:,} of {len(counts):,} cells fell below the threshold."
    return text


def could_not_measure(plan: Plan, counts: list[Counts], errors: list[Finding]) -> bool:
    """Whether a cell had too many errors, a suite could not be read, or no trial has a result."""
    return any(found.status == "error" for found in errors + plan.notes) or not any(tally.measured for tally in counts)


def _not_run(plan: Plan, counts: list[Counts]) -> int:
    return plan.trial_count - sum(tally.ended for tally in counts)


def _left_open(plan: Plan, counts: list[Counts], standing: list[Standing]) -> bool:
    """Whether the trials that did not run could have changed the verdict."""
    return (
        (plan.settings.threshold is not None and "unmeasured" in standing)
        or not all(tally.measured for tally in counts)
        or not all(any(counts[cell.index].passed for cell in cells) for cells in cases_that_must_pass(plan))
    )


def never_passed(plan: Plan, cells: list[Cell], counts: list[Counts]) -> Finding:
    trials = counted(sum(counts[cell.index].failed for cell in cells), "trial")
    below = f", which is below the threshold of {100 * plan.settings.threshold:g}%" if plan.settings.threshold else ""
    return Finding(
        status="regression",
        subject=f"{cells[0].axes['skill']} · {cells[0].axes['case']}",
        text=f"Never passed in {trials}{below}. If the case is meant to be this hard, give it `known_failure: true`.",
        trials=[counts[cells[0].index].failing_trial or 0],
    )


def below_threshold(plan: Plan, cell: Cell, tally: Counts) -> Finding:
    threshold = 100 * (plan.settings.threshold or 0)
    return Finding(
        status="regression",
        subject=plan.name_of(cell.axes),
        text=f"{tally.passed} of {tally.measured} passed, below the threshold of {threshold:g}%.",
        trials=[tally.failing_trial or 0],
    )


def error_findings(store: Store, run: Run, counts: list[Counts]) -> list[Finding]:
    """Makes a finding for each model and cause that left a cell with too many errors."""
    spoiled: dict[tuple[str, str], list[tuple[Counts, str, str]]] = defaultdict(list)
    for cell, tally in zip(run.plan.cells, counts, strict=True):
        is_open = hangs_on_unclear(cell, tally, run.plan.settings.threshold or 0)
        if tally.errored_trial and (is_open or tally.errors > TOLERATED_ERROR_SHARE * tally.ended):
            cause, detail = store.cause_of(tally.errored_trial)
            spoiled[cell.axes["model"], cause].append((tally, cell.axes["skill"], detail))
    every_skill = {cell.axes["skill"] for cell in run.plan.cells}
    findings = []
    for (model, cause), cells in spoiled.items():
        example, _, detail = cells[0]
        errors = sum(tally.errors for tally, _, _ in cells)
        skills = {skill for _, skill, _ in cells}
        where = "" if skills == every_skill else f" in {', '.join(sorted(skills))}"
        text = f"{counted(errors, 'trial')}{where} could not be measured ({cause})" + (f": {detail}" if detail else ".")
        findings.append(Finding(status="error", subject=model, text=text, trials=[example.errored_trial or 0]))
    return findings


def interleaved(
    cells: Sequence[Cell], trials: int, seed: int, done: Container[tuple[int, int]]
) -> Iterator[PlannedTrial]:
    """Yields the trials round by round, each in a new order, so that a provider's bad minute hits all cells alike."""
    order, shuffler = list(cells), random.Random(seed)
    for number in range(1, trials + 1):
        shuffler.shuffle(order)
        for cell in order:
            if (cell.index, number) not in done:
                yield PlannedTrial(cell=cell, number=number, seed=seed)
