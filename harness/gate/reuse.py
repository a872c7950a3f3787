"""Finds the stored trials of a gate's old side, for the new side to follow, and tells what was not paid for twice."""

from collections import defaultdict, deque
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta

from ..record import Cell, Record
from ..run import Finding, Plan, Run
from ..skills import git
from ..skills.folders import STORE_FILE
from ..stats.sequential import Count
from ..store import Store
from ..store.reusable import ReusableTrial, reusable_trials, runs_since
from ..wording import counted, listed
from .results import Result
from .units import Unit


class StoredTrials:
    """Hands out the recent trials that ran under the same conditions as a cell of the old side. Each goes out once."""

    def __init__(self, store: Store, run: Run, old_cells: Mapping[Unit, list[Cell]]) -> None:
        self._store, self._plan = store, run.plan
        self._found: dict[int, list[ReusableTrial]] = defaultdict(list)
        cells = (cell for cells in old_cells.values() for cell in cells)
        wanted = {_conditions(run.plan, cell): cell.index for cell in cells if not cell.renamed_to}
        days = min(run.plan.settings.gate.reuse_days, 36_500)
        # Whoever can commit a store could write any result into it.
        if wanted and days and not git.is_tracked(store.folder / STORE_FILE):
            for earlier in runs_since(store, run.started - timedelta(days), run, run.plan.versions):
                self._add(earlier, wanted)
        for index, trials in self._found.items():
            self._found[index] = [trial for trial in trials if trial.versions == trials[0].versions]
        self._unused = {index: deque(trials) for index, trials in self._found.items()}
        self._counts = {unit: self._count(cells) for unit, cells in old_cells.items()}

    def _add(self, earlier: Run, wanted: dict[object, int]) -> None:
        found = ((_conditions(earlier.plan, cell), cell) for cell in earlier.plan.cells)
        # Both sides of an earlier gate can match, and they may have shared their replies.
        for index, cell in {wanted[key]: cell for key, cell in found if key in wanted}.items():
            self._found[index] += reusable_trials(self._store, earlier, cell)

    def take(self, cell: Cell, taken_before: Container[int]) -> tuple[int, Record] | None:
        """Returns the newest trial that is left for a cell, with its id."""
        unused = self._unused.get(cell.index)
        while unused:
            trial = unused.popleft()
            if trial.id not in taken_before and self._store.has_trace(trial.id):
                return trial.id, self._store.record(trial.id)
        return None

    def as_old_side(self, new: Record, unit: Unit) -> tuple[Result, Record] | None:
        """Returns the stored trial that `new` took its fixture from, if it can stand for the old side."""
        source = new.trial.reuses
        if not (source and self._plan.settings.gate.reuse_counts and self._store.has_trace(source)):
            return None
        then = self._store.record(source)
        if _versions(then) != _versions(new) or len(_judge_versions(then) | _judge_versions(new)) > 1:
            return None
        result = Result.of(then, source, count_scripts=not self._plan.accept_suite)
        return replace(result, stored=True, free=True, count_stored=self._counts[unit]), then

    def _count(self, cells: list[Cell]) -> Count | None:
        """Adds up the cases so that they weigh alike, as they do in the gate's draws. None if one has no trials."""
        cases = [self._found.get(cell.index, []) for cell in cells if not cell.known_failure]
        if not (cases and all(cases)):
            return None
        rate = sum(sum(trial.passed for trial in trials) / len(trials) for trials in cases) / len(cases)
        worth = len(cases) ** 2 / sum(1 / len(trials) for trials in cases)
        return Count(rate * worth, worth)


@dataclass
class Savings:
    """Counts the replies that a gate's trials shared."""

    trials: int = 0
    free_trials: int = 0
    replies: int = 0
    shared: int = 0
    stored: int = 0
    judgements: int = 0
    stand_ins: int = 0
    """Stored trials that stood for the old side."""
    runs: set[str] = field(default_factory=set)

    def count(self, record: Record, store: Store) -> None:
        trace, source = record.trace, record.trial.reuses
        self.trials += 1
        self.free_trials += record.made_no_call
        self.replies += trace.turns
        self.shared += trace.shared_turns
        if offer := record.trial.offer:
            self.judgements += sum(each in offer.judgements for each in record.judgements)
        if source and record.took_stored_replies:
            self.stored += trace.shared_turns
            self.runs.add(store.run_id_of(source))

    def findings(self) -> list[Finding]:
        texts = []
        if self.shared:
            texts.append(
                f"{self.trials - self.free_trials:,} of {counted(self.trials, 'trial')} called the model. "
                f"{self.shared:,} of {self.replies:,} replies were used again for an identical request. "
                "Every command really ran."
            )
        if self.stored:
            texts.append(f"{self.stored:,} of those replies were stored, by run {listed(sorted(self.runs), 3)}.")
        if self.judgements:
            texts.append(f"The judge had already answered {counted(self.judgements, 'question')}.")
        if self.stand_ins:
            texts.append(f"{counted(self.stand_ins, 'stored trial')} stood for the old side (--reuse-counts).")
        return [Finding(status="note", subject="Model calls", text=" ".join(texts))] if texts else []


def _conditions(plan: Plan, cell: Cell) -> object:
    """Returns all that a plan decides about a cell's trials. Only a trial shows the model's and host's versions."""
    settings, version = plan.settings, plan.versions[cell.snapshot]
    axes = {
        axis: value for axis, value in cell.axes.items() if axis not in ("skill", "side", "variant") and value != "with"
    }
    given = (settings.models[cell.axes["model"]], settings.judge, settings.skills.get(version.name))
    made_with = cell.renamed_to, cell.header_template, plan.confined, plan.product_version
    return cell.snapshot, frozenset(axes.items()), made_with, *(part and part.model_dump_json() for part in given)


def _versions(record: Record) -> tuple[str, str, str]:
    return record.trace.model_version, record.sandbox, record.host_version


def _judge_versions(record: Record) -> set[str]:
    return {check.judge_version for check in record.checks if check.judge_version}
