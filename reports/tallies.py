"""Counting trials: in each cell, and over the cases of a skill."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import fmean

import pandas as pd

from ..harness.record import Axes, Outcome
from ..harness.run import Run
from ..harness.stats.intervals import pass_hat_k, wilson
from ..harness.store import Store
from ..harness.store.counts import CauseCount, Counts, cause_counts, cell_counts

K = 3
"""pass^k is reported for this many trials in a row."""


@dataclass(frozen=True, kw_only=True)
class Tally(Counts):
    """The trials of one cell, or of several that differ only in their case. The sums leave errors out."""

    axes: Axes
    cells: list[int]
    not_run: int
    causes: list[CauseCount]
    """Of failures and errors, the most frequent first."""
    tokens: int
    seconds: float
    cost: float | None
    pass_hat_k: float | None

    @property
    def rate(self) -> float | None:
        return self.per_trial(self.passed)

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.passed, self.measured)

    @property
    def cost_per_pass(self) -> float | None:
        return self.cost / self.passed if self.passed and self.cost is not None else None

    def per_trial(self, total: float | None) -> float | None:
        return total / self.measured if self.measured and total is not None else None

    def causes_of(self, outcome: Outcome) -> list[CauseCount]:
        return [cause for cause in self.causes if cause.outcome == outcome]


def tally_cells(store: Store, run: Run, trials: pd.DataFrame) -> list[Tally]:
    """Makes a tally for each planned cell, whether or not it ran."""
    plan, counts, usage = run.plan, cell_counts(store, run), _usage_by_cell(trials)
    cases = [(cell.axes["skill"], cell.axes["case"]) for cell in plan.cells]
    # A cell without trials is a trigger cell if another of its case is.
    trigger_cases = {case for case, count in zip(cases, counts, strict=True) if count.trigger}
    tallies = []
    for cell, case, count, causes in zip(plan.cells, cases, counts, cause_counts(store, run), strict=True):
        used = usage.get(cell.index, {})
        tallies.append(
            Tally(
                **vars(replace(count, trigger=case in trigger_cases)),
                axes=cell.axes,
                cells=[cell.index],
                # A gate stops when it knows, so it has no planned number to fall short of.
                not_run=0 if plan.kind == "gate" else max(0, plan.project.trials - count.ended),
                causes=merge_causes(causes),
                tokens=int(used.get("tokens", 0)),
                seconds=used.get("seconds", 0.0),
                cost=None if used.get("unpriced") else used.get("cost", 0.0),
                pass_hat_k=pass_hat_k(count.passed, count.measured, K),
            )
        )
    return tallies


def _usage_by_cell(trials: pd.DataFrame) -> dict[int, dict[str, float]]:
    """Adds up the tokens, seconds and cost of each cell's measured trials."""
    measured = trials["outcome"].to_numpy() != "error"
    amounts = {
        "tokens": trials["input_tokens"].to_numpy() + trials["output_tokens"].to_numpy(),
        "seconds": trials["seconds"].to_numpy(),
        "cost": trials["cost"].to_numpy(),
        "unpriced": trials["cost"].isna().to_numpy(),
    }
    sums = pd.DataFrame(amounts, dtype=float)[measured].groupby(trials["cell"].to_numpy()[measured]).sum()
    return sums.to_dict("index")


def without(axes: Axes, *names: str) -> Axes:
    return {axis: value for axis, value in axes.items() if axis not in names}


def identity(axes: Axes) -> frozenset[tuple[str, str]]:
    return frozenset(axes.items())


def pool_cases(cells: Iterable[Tally]) -> list[Tally]:
    """Adds up the cells that differ only in their case. No other axis is ever pooled."""
    groups: dict[frozenset[tuple[str, str]], list[Tally]] = {}
    for cell in cells:
        groups.setdefault(identity(without(cell.axes, "case")), []).append(cell)
    return [_pool(group) for group in groups.values()]


def merge_causes(causes: Iterable[CauseCount]) -> list[CauseCount]:
    merged: dict[tuple[str, str], CauseCount] = {}
    for cause in causes:
        key = cause.outcome, cause.name
        merged[key] = replace(merged[key], count=merged[key].count + cause.count) if key in merged else cause
    return sorted(merged.values(), key=lambda cause: (-cause.count, cause.name))


def _pool(cells: list[Tally]) -> Tally:
    costs = [cell.cost for cell in cells if cell.cost is not None]
    streaks = [cell.pass_hat_k for cell in cells if cell.pass_hat_k is not None]
    return Tally(
        axes=without(cells[0].axes, "case"),
        cells=[index for cell in cells for index in cell.cells],
        trigger=cells[0].trigger,
        passed=sum(cell.passed for cell in cells),
        failed=sum(cell.failed for cell in cells),
        errors=sum(cell.errors for cell in cells),
        failing_trial=min((cell.failing_trial for cell in cells if cell.failing_trial), default=None),
        errored_trial=min((cell.errored_trial for cell in cells if cell.errored_trial), default=None),
        not_run=sum(cell.not_run for cell in cells),
        script_skipped=sum(cell.script_skipped for cell in cells),
        causes=merge_causes(cause for cell in cells for cause in cell.causes),
        tokens=sum(cell.tokens for cell in cells),
        seconds=sum(cell.seconds for cell in cells),
        cost=sum(costs) if len(costs) == len(cells) else None,
        pass_hat_k=fmean(streaks) if len(streaks) == len(cells) else None,
    )
