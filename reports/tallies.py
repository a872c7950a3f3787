"""Builds a report's figures for each cell, assertion and trigger case, and pools them over a skill's cases."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import NamedTuple

from ..agent.trace import Message
from ..harness.record import Axes, Outcome
from ..harness.run import Run
from ..harness.stats.intervals import pass_hat_k, wilson
from ..harness.store import Store
from ..harness.store.counts import CauseCount, Counts, cause_counts, cell_counts
from ..harness.wording import clip

K = 3
"""pass^k is reported for this many trials in a row."""

_LONGEST_PROMPT = 300


@dataclass(frozen=True, kw_only=True)
class Tally(Counts):
    """The counts, causes and usage of one cell, or of several that differ only in their case.

    Tokens, seconds and cost leave errors out.
    """

    axes: Axes
    cells: list[int]
    """Their indexes in the plan."""
    must_pass: bool
    """False for the arm without the skill, a known failure and a mutant, which are expected to fail."""
    not_run: int
    spared: int
    """Trials that a night did without, because the cell was steady."""
    causes: list[CauseCount]
    """The causes of failures and errors, the most frequent first."""
    tokens: int
    seconds: float
    cost: float | None
    pass_hat_k: float | None

    @property
    def under_test(self) -> bool:
        """Whether its failures count against today's skill, as those of a gate's old side do not."""
        return self.must_pass and self.axes.get("side") != "old"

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


def tally_cells(store: Store, run: Run) -> list[Tally]:
    """Makes a tally for each planned cell, whether or not it ran."""
    plan, counts, usage = run.plan, cell_counts(store, run), _usage_by_cell(store, run)
    cases = [(cell.axes["skill"], cell.axes["case"]) for cell in plan.cells]
    # A cell without trials is a trigger cell if another of its case is.
    trigger_cases = {case for case, count in zip(cases, counts, strict=True) if count.trigger}
    tallies = []
    for cell, case, count, causes in zip(plan.cells, cases, counts, cause_counts(store, run), strict=True):
        tokens, seconds, cost = usage.get(cell.index, (0, 0.0, 0.0))
        tallies.append(
            Tally(
                **vars(replace(count, trigger=case in trigger_cases)),
                axes=cell.axes,
                cells=[cell.index],
                must_pass=cell.must_pass and not cell.mutant,
                # A gate or a race stops when it knows, so it has no planned number to fall short of.
                not_run=0 if plan.stopped_by else max(0, plan.trials_for(cell) - count.ended),
                spared=plan.settings.trials - plan.trials_for(cell),
                causes=merge_causes(causes),
                tokens=tokens,
                seconds=seconds,
                cost=cost,
                pass_hat_k=pass_hat_k(count.passed, count.measured, K),
            )
        )
    return tallies


def _usage_by_cell(store: Store, run: Run) -> dict[int, tuple[int, float, float | None]]:
    """Adds up the tokens, seconds and cost of each cell's measured trials."""
    rows = store.connection.execute(
        """
        SELECT cell, sum(input_tokens + output_tokens), total(seconds),
            iif(count(cost) = count(*), round(total(cost), 12), NULL)
        FROM trials WHERE run = ? AND latest AND outcome != 'error' GROUP BY cell
        """,
        (run.id,),
    )
    return {cell: (tokens, seconds, cost) for cell, tokens, seconds, cost in rows}


def pool_cases(cells: Iterable[Tally]) -> list[Tally]:
    """Adds up the cells that differ only in their case. No other axis is ever pooled."""
    groups: dict[frozenset[tuple[str, str]], list[Tally]] = {}
    for cell in cells:
        groups.setdefault(axes_key(without(cell.axes, "case")), []).append(cell)
    return [_pool(group) for group in groups.values()]


def _pool(cells: list[Tally]) -> Tally:
    costs = [cell.cost for cell in cells if cell.cost is not None]
    pass_hats = [cell.pass_hat_k for cell in cells if cell.pass_hat_k is not None]
    return Tally(
        axes=without(cells[0].axes, "case"),
        cells=[index for cell in cells for index in cell.cells],
        trigger=cells[0].trigger,
        must_pass=any(cell.must_pass for cell in cells),
        passed=sum(cell.passed for cell in cells),
        failed=sum(cell.failed for cell in cells),
        errors=sum(cell.errors for cell in cells),
        failing_trial=min((cell.failing_trial for cell in cells if cell.failing_trial), default=None),
        errored_trial=min((cell.errored_trial for cell in cells if cell.errored_trial), default=None),
        not_run=sum(cell.not_run for cell in cells),
        spared=sum(cell.spared for cell in cells),
        script_skipped=sum(cell.script_skipped for cell in cells),
        causes=merge_causes(cause for cell in cells for cause in cell.causes),
        tokens=sum(cell.tokens for cell in cells),
        seconds=sum(cell.seconds for cell in cells),
        cost=sum(costs) if len(costs) == len(cells) else None,
        pass_hat_k=fmean(pass_hats) if len(pass_hats) == len(cells) else None,
    )


def merge_causes(causes: Iterable[CauseCount]) -> list[CauseCount]:
    """Adds up equal causes, keeping the first example of each, and puts the most frequent first."""
    merged: dict[tuple[str, str], CauseCount] = {}
    for cause in causes:
        key = cause.outcome, cause.name
        merged[key] = replace(merged[key], count=merged[key].count + cause.count) if key in merged else cause
    return sorted(merged.values(), key=lambda cause: (-cause.count, cause.name))


@dataclass
class Assertion:
    """How often one assertion held in one cell, over the trials that were measured."""

    axes: Axes
    cell: int
    label: str
    judged: bool = False
    """Whether a model decides it."""
    judge_version: str = ""
    """What the judge's server said it ran."""
    held: int = 0
    broken: int = 0
    unavailable: int = 0
    """Trials whose host or arm could not answer it."""
    rejudged: int = 0
    """Trials in which the judge was asked more than once."""
    disagreed: int = 0
    """Those in which its answers differed."""

    @property
    def answered(self) -> int:
        return self.held + self.broken

    def add(self, other: "Assertion") -> None:
        self.judged |= other.judged
        for count in "held", "broken", "unavailable", "rejudged", "disagreed":
            setattr(self, count, getattr(self, count) + getattr(other, count))


def tally_assertions(store: Store, run: Run) -> list[Assertion]:
    """Counts how often each assertion held in each cell."""
    patterns = store.connection.execute(
        "SELECT cell, checks, count(*) FROM trials WHERE run = ? AND latest AND outcome != 'error' GROUP BY 1, 2",
        (run.id,),
    )
    assertions: dict[tuple[int, int, str], Assertion] = {}
    for cell, checks, count in patterns:
        for place, (label, held, judged, judge_version, disagreed) in enumerate(json.loads(checks)):
            assertion = assertions.setdefault((cell, place, label), Assertion(run.plan.cells[cell].axes, cell, label))
            assertion.judged |= judged
            assertion.judge_version = judge_version or assertion.judge_version
            assertion.held += count * (held is True)
            assertion.broken += count * (held is False)
            assertion.unavailable += count * (held is None)
            assertion.rejudged += count * (disagreed is not None)
            assertion.disagreed += count * (disagreed is True)
    return [assertions[key] for key in sorted(assertions)]


@dataclass
class Triggers:
    """How often a skill loaded in its trigger cases, under one combination of the other axes."""

    axes: Axes
    errors: int
    not_run: int
    hits: int = 0
    wanted: int = 0
    """Measured trials in which it should have loaded."""
    false_fires: int = 0
    unwanted: int = 0
    """Measured trials in which it should not have."""
    taken_by: dict[str, int] = field(default_factory=dict)
    """The siblings that loaded when it should have and did not."""


def tally_triggers(store: Store, run: Run, cells: list[Tally]) -> list[Triggers]:
    """Counts how often each skill loaded when it should have, and when it should not."""
    groups = pool_cases(cell for cell in cells if cell.trigger)
    if not groups:
        return []
    tallies = [Triggers(group.axes, group.errors, group.not_run) for group in groups]
    of_cell = {cell: tally for group, tally in zip(groups, tallies, strict=True) for cell in group.cells}
    patterns = store.connection.execute(
        """
        SELECT cell, should_trigger, skill_loaded, loaded_skills, count(*) FROM trials
        WHERE run = ? AND latest AND outcome != 'error' AND should_trigger NOT NULL AND skill_loaded NOT NULL
        GROUP BY 1, 2, 3, 4
        """,
        (run.id,),
    )
    for cell, should, loaded, names, count in patterns:
        tally = of_cell[cell]
        if should:
            tally.wanted += count
            tally.hits += count * bool(loaded)
            for sibling in [] if loaded else json.loads(names)[:1]:
                tally.taken_by[sibling] = tally.taken_by.get(sibling, 0) + count
        else:
            tally.unwanted += count
            tally.false_fires += count * bool(loaded)
    return tallies


class TriggerCase(NamedTuple):
    prompt: str
    """As one of its trials had it, a failed one if any. Empty if that was pruned, or the case is held out."""
    should_load: bool


def read_trigger_cases(store: Store, run: Run) -> dict[tuple[str, str], TriggerCase]:
    """Returns each measured trigger case, by its skill and its name."""
    # SQLite takes `id` from the row that min() picks, and 'fail' sorts before 'pass'.
    rows = store.connection.execute(
        """
        SELECT cell, should_trigger, id, min(outcome) AS worst FROM trials
        WHERE run = ? AND latest AND outcome != 'error' AND should_trigger NOT NULL GROUP BY cell ORDER BY worst
        """,
        (run.id,),
    )
    cases: dict[tuple[str, str], TriggerCase] = {}
    for cell, should_load, trial, _ in rows.fetchall():
        axes = run.plan.cells[cell].axes
        if (key := (axes["skill"], axes["case"])) not in cases:
            is_shown = store.has_trace(trial) and not run.plan.cells[cell].held_out
            steps = store.record(trial).trace.steps if is_shown else []
            said = (step.text for step in steps if isinstance(step, Message) and step.role == "user")
            cases[key] = TriggerCase(clip(next(said, ""), _LONGEST_PROMPT), bool(should_load))
    return cases


def without(axes: Axes, *names: str) -> Axes:
    """Returns the axes other than those named."""
    return {axis: value for axis, value in axes.items() if axis not in names}


def axes_key(axes: Axes) -> frozenset[tuple[str, str]]:
    """Returns a hashable key for the axes, whatever their order."""
    return frozenset(axes.items())
