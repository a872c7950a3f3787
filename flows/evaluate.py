"""`run`: the same number of trials in every cell."""

from collections import defaultdict
from itertools import chain

from ..harness.record import Cell, PlannedTrial, Record, is_baseline
from ..harness.run import TOLERATED_ERROR_SHARE, Finding, Run, Verdict
from ..harness.running.matrix import interleaved
from ..harness.store import Store
from ..harness.store.counts import Counts, cell_counts, measured_trials


class Evaluation:
    def __init__(self, store: Store, run: Run, groups: list[list[Cell]] | None = None) -> None:
        """Each group of cells is finished before the next begins."""
        self._store, self._run = store, run
        plan, done = run.plan, measured_trials(store, run)
        self._planned = len(plan.cells) * plan.project.trials
        self._trials = chain.from_iterable(
            interleaved(cells, plan.project.trials, plan.seed, done) for cells in groups or [plan.cells]
        )
        self.remaining: int | None = self._planned - len(done)

    def next_trial(self) -> PlannedTrial | None:
        return next(self._trials, None)

    def observe(self, record: Record, trial_id: int) -> None:
        """A fixed matrix does not change with its results."""

    def verdict(self, stopped: str | None) -> Verdict:
        counts = cell_counts(self._store, self._run)
        passed, measured = sum(tally.passed for tally in counts), sum(tally.measured for tally in counts)
        errors = sum(tally.errors for tally in counts)
        unmeasured = error_findings(self._store, self._run, counts)
        unreadable = [note for note in self._run.plan.notes if note.status == "error"]
        below = self._below_threshold(counts)
        headline = f"{passed:,} of {measured:,} measured trials passed." if measured else "Nothing was measured."
        if errors:
            headline += f" {errors:,} ended in an error, outside the rates."
        cut_short = measured + errors < self._planned
        if cut_short:
            headline += f" {self._planned - measured - errors:,} did not run: {stopped}."
        if below:
            headline += f" {len(below):,} of {len(counts):,} cells fell below the threshold."
            status = "regression"
        elif unmeasured or unreadable or not measured:
            status = "error"
        elif cut_short and (self._run.plan.project.threshold is not None or not all(t.measured for t in counts)):
            status = "inconclusive"
        else:
            status = "pass"
        return Verdict(status=status, headline=headline, findings=below + unmeasured)

    def _below_threshold(self, counts: list[Counts]) -> list[Finding]:
        """Cells that stay below it even if every trial that was not measured had passed."""
        project = self._run.plan.project
        return [
            Finding(
                status="regression",
                subject=self._run.plan.name_of(cell.axes),
                text=f"{tally.passed} of {tally.measured} passed, below the threshold of {100 * project.threshold:g}%.",
                trials=[tally.failing_trial],
            )
            for cell, tally in zip(self._run.plan.cells, counts, strict=True)
            if project.threshold is not None
            and tally.failing_trial
            and not is_baseline(cell.axes)
            and _best_rate(tally, project.trials) < project.threshold
        ]


def _best_rate(tally: Counts, planned: int) -> float:
    trials = tally.measured if tally.measured >= (1 - TOLERATED_ERROR_SHARE) * planned else planned
    return (trials - tally.failed) / trials


def error_findings(store: Store, run: Run, counts: list[Counts]) -> list[Finding]:
    """One for each model and cause that left a cell with too many errors, naming the skills if not all were hit."""
    spoiled: dict[tuple[str, str], list[tuple[Counts, Record]]] = defaultdict(list)
    for cell, tally in zip(run.plan.cells, counts, strict=True):
        if tally.errored_trial and tally.errors > TOLERATED_ERROR_SHARE * tally.ended:
            record = store.record(tally.errored_trial)
            spoiled[cell.axes["model"], record.cause].append((tally, record))
    every_skill = {cell.axes["skill"] for cell in run.plan.cells}
    findings = []
    for (model, cause), cells in spoiled.items():
        example, record = cells[0]
        errors = sum(tally.errors for tally, _ in cells)
        skills = {hit.trial.cell.axes["skill"] for _, hit in cells}
        where = "" if skills == every_skill else f" in {', '.join(sorted(skills))}"
        text = f"{errors:,}{where} could not be measured ({cause}): {record.detail.removeprefix(f'{model}: ')}"
        findings.append(Finding(status="error", subject=model, text=text, trials=[example.errored_trial or 0]))
    return findings
