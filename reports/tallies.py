"""Counting trials: in each cell, and over the cases of a skill."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import fmean

import pandas as pd

from ..harness.record import Axes, Outcome
from ..harness.run import Plan
from ..harness.stats.intervals import pass_hat_k, wilson

K = 3
"""pass^k is reported for this many trials in a row."""


@dataclass(frozen=True)
class CauseCount:
    name: str
    outcome: Outcome
    count: int
    trial: int
    """The first stored trial that shows it."""
    detail: str


@dataclass(frozen=True)
class Tally:
    """The trials of one cell, or of several that differ only in their case. The sums leave errors out."""

    axes: Axes
    cells: list[int]
    trigger: bool
    """It asks whether the skill loads, not whether it works."""
    passed: int
    failed: int
    errors: int
    not_run: int
    script_skipped: int
    causes: list[CauseCount]
    """Of failures and errors, the most frequent first."""
    tokens: int
    seconds: float
    cost: float | None
    pass_hat_k: float | None

    @property
    def measured(self) -> int:
        return self.passed + self.failed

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


def tally_cells(plan: Plan, trials: pd.DataFrame) -> list[Tally]:
    """One for each planned cell, whether or not it ran."""
    groups = trials.groupby(["cell", "outcome", "cause"], sort=False).indices
    ids, details = trials["id"].to_numpy(), trials["detail"].to_numpy()
    found: dict[int, list[CauseCount]] = {}
    for (cell, outcome, name), rows in groups.items():  # pyright: ignore[reportGeneralTypeIssues]
        found.setdefault(cell, []).append(CauseCount(name, outcome, len(rows), int(ids[rows[0]]), details[rows[0]]))

    measured = trials["outcome"].to_numpy() != "error"
    amounts = {
        "tokens": trials["input_tokens"].to_numpy() + trials["output_tokens"].to_numpy(),
        "seconds": trials["seconds"].to_numpy(),
        "cost": trials["cost"].to_numpy(),
        "unpriced": trials["cost"].isna().to_numpy(),
        "script_skipped": trials["script_skipped"].to_numpy(),
    }
    sums = pd.DataFrame(amounts, dtype=float)[measured].groupby(trials["cell"].to_numpy()[measured]).sum()
    totals = sums.to_dict("index")
    triggers = trigger_cases(plan, trials)

    tallies = []
    for cell in plan.cells:
        causes, total = found.get(cell.index, []), totals.get(cell.index) or dict.fromkeys(amounts, 0.0)
        passed, failed, errors = (
            sum(cause.count for cause in causes if cause.outcome == outcome) for outcome in ("pass", "fail", "error")
        )
        tallies.append(
            Tally(
                axes=cell.axes,
                cells=[cell.index],
                trigger=(cell.axes["skill"], cell.axes["case"]) in triggers,
                passed=passed,
                failed=failed,
                errors=errors,
                # A gate stops when it knows, so it has no planned number to fall short of.
                not_run=0 if plan.kind == "gate" else max(0, plan.project.trials - passed - failed - errors),
                script_skipped=int(total["script_skipped"]),
                causes=merge_causes(cause for cause in causes if cause.outcome != "pass"),
                tokens=int(total["tokens"]),
                seconds=total["seconds"],
                cost=None if total["unpriced"] else total["cost"],
                pass_hat_k=pass_hat_k(passed, passed + failed, K),
            )
        )
    return tallies


def trigger_cases(plan: Plan, trials: pd.DataFrame) -> set[tuple[str, str]]:
    cells = set(trials["cell"].to_numpy()[trials["should_trigger"].notna().to_numpy()])
    return {(cell.axes["skill"], cell.axes["case"]) for cell in plan.cells if cell.index in cells}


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
        not_run=sum(cell.not_run for cell in cells),
        script_skipped=sum(cell.script_skipped for cell in cells),
        causes=merge_causes(cause for cell in cells for cause in cell.causes),
        tokens=sum(cell.tokens for cell in cells),
        seconds=sum(cell.seconds for cell in cells),
        cost=sum(costs) if len(costs) == len(cells) else None,
        pass_hat_k=fmean(streaks) if len(streaks) == len(cells) else None,
    )
