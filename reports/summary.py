"""Works out, once, every figure that the formats give for a run."""

import sys
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd

from ..harness.record import Record
from ..harness.regrade import OutcomeChange, outcome_changes
from ..harness.run import Finding, Plan, Run
from ..harness.standing import Standing, standings
from ..harness.store import Store
from ..harness.store.counts import Spend, total_spend
from ..harness.store.platforms import Platform, combined, platforms
from ..harness.wording import is_scripted
from .comparisons import Changes, Comparison, Lift, RunResults, compare_axes, compare_runs, measure_lift
from .fixes import Fix, propose_fixes
from .tallies import Assertion, K, Tally, Triggers, pool_cases, tally_assertions, tally_cells, tally_triggers

_ROWS_AT_ONCE = 2_000


@dataclass(frozen=True)
class Summary:
    """A run's figures, from which every format is rendered."""

    run: Run
    store: Store
    """The store, which must still be open to render HTML. Everything else works after it is closed."""
    results: pd.DataFrame
    """The store's rows, one a trial."""
    spend: Spend
    tallies: list[Tally]
    """One tally for each cell."""
    pooled: list[Tally]
    """The tallies added up over each skill's cases, trigger cases aside."""
    assertions: list[Assertion]
    triggers: list[Triggers]
    comparisons: list[Comparison]
    lifts: list[Lift]
    changes: Changes | None
    """What changed since another run, if one was named."""
    outcome_changes: list[OutcomeChange]
    """In a regrade, the trials that ended otherwise than before."""
    fixes: list[Fix]
    """What to change, for each leading cause of failure whose traces settle that."""
    evidence: dict[int, Record]
    """The trials that findings name, where their traces are still stored."""
    platforms: dict[str, Platform]
    """The sandbox and the version that trials ran on, by host."""
    scripted: list[str]
    """The models, the judge among them, that are programs and not language models."""

    @cached_property
    def cells(self) -> pd.DataFrame:
        """One row a cell: its axes, counts, rate and interval."""
        return pd.DataFrame([self.flatten(tally) for tally in self.tallies])

    @cached_property
    def trials(self) -> pd.DataFrame:
        """One row a trial, with its cell's axes."""
        cells = self.run.plan.cells
        axes = pd.DataFrame([cell.axes for cell in cells], index=[cell.index for cell in cells])
        trials = self.results.drop(columns=["checks", "loaded_skills"]).join(axes, on="cell")
        flags = dict.fromkeys(["should_trigger", "skill_loaded", "script_skipped"], "boolean")
        return trials[list(dict.fromkeys(["id", *axes, *trials]))].astype(flags)

    @cached_property
    def varying(self) -> list[str]:
        """The axes that have more than one value."""
        axes = dict.fromkeys(axis for tally in self.tallies for axis in tally.axes)
        return [axis for axis in axes if axis in self.run.plan.varying_axes]

    @cached_property
    def standings(self) -> list[Standing]:
        """Whether each cell passed as a test. A test needs a yes or a no, so the threshold is 1 unless set."""
        return standings(self.run.plan, self.tallies, default_threshold=1)

    @property
    def sandbox(self) -> str:
        """The kind of sandbox that the trials ran in. Empty if that is unknown."""
        return combined(self.platforms.values()).sandbox

    @property
    def findings(self) -> list[Finding]:
        return [*(self.run.verdict.findings if self.run.verdict else []), *self.run.plan.notes]

    def flatten(self, tally: Tally) -> dict[str, Any]:
        """Returns a tally as one flat record, for JSON, CSV and DataFrames."""
        low, high = tally.interval if tally.measured and not self.run.plan.race else (None, None)
        return tally.axes | {
            "scripted": tally.axes["model"] in self.scripted,
            "passed": tally.passed,
            "failed": tally.failed,
            "errors": tally.errors,
            "not_run": tally.not_run,
            "spared": tally.spared,
            "rate": tally.rate,
            "low": low,
            "high": high,
            "causes": {cause.name: cause.count for cause in tally.causes_of("fail")},
            "error_causes": {cause.name: cause.count for cause in tally.causes_of("error")},
            "failing_trial": next((cause.trial for cause in tally.causes_of("fail")), None),
            "script_skipped": tally.script_skipped,
            f"pass_hat_{K}": tally.pass_hat_k,
            "mean_tokens": tally.per_trial(tally.tokens or None),
            "mean_seconds": tally.per_trial(tally.seconds),
            "cost": tally.cost,
            "cost_per_pass": tally.cost_per_pass,
        }


def summarize(store: Store, run: Run, against: Run | None = None) -> Summary:
    """Reads a run from the store and works out its figures, with what changed since `against` if that is given."""
    plan, this = run.plan, _read_run(store, run)
    results, tallies = this.trials, this.tallies
    pooled = pool_cases(tally for tally in tallies if not tally.trigger)
    comparable = [] if plan.stopped_by else pooled
    fixed = _fixed_sample(plan, results)
    named = [trial for finding in (run.verdict.findings if run.verdict else []) for trial in finding.trials]
    assertions = tally_assertions(plan, results)
    scripted, changes = _scripted_models(plan, results), None
    if against:
        other = _read_run(store, against)
        changes = compare_runs(this, other)
        scripted += _scripted_models(against.plan, other.trials)
    judges = {found.judge_version for found in assertions if found.judged}
    if (judge := plan.settings.judge) and judges and is_scripted(judge.model, *judges):
        scripted.append(judge.model)
    return Summary(
        run=run,
        store=store,
        results=results,
        spend=total_spend(store, run),
        tallies=tallies,
        pooled=pooled,
        assertions=assertions,
        triggers=tally_triggers(tallies, results),
        comparisons=compare_axes(plan, comparable, fixed),
        lifts=measure_lift(plan, comparable, fixed),
        changes=changes,
        outcome_changes=outcome_changes(store, run) if plan.regraded else [],
        fixes=[] if plan.kind == "mutate" else propose_fixes(store, run, results),
        evidence={trial: store.record(trial) for trial in named if store.has_trace(trial)},
        platforms=this.platforms,
        scripted=list(dict.fromkeys(scripted)),
    )


def _read_run(store: Store, run: Run) -> RunResults:
    # The run may still be under way, and its rows and counts must agree.
    with store.reading():
        trials = read_results(store, run)
        return RunResults(run, trials, tally_cells(store, run, trials), platforms(store, run))


def _fixed_sample(plan: Plan, results: pd.DataFrame) -> pd.DataFrame:
    """Leaves out the trials that a night ran only because others had failed, which would tilt a comparison."""
    if not plan.rations:
        return results
    first = pd.Series({cell: ration.first for cell, ration in plan.rations.items()})
    return results.loc[results["number"] <= results["cell"].map(first).fillna(plan.settings.trials)]


def _scripted_models(plan: Plan, results: pd.DataFrame) -> list[str]:
    served = set(zip(results["cell"].tolist(), results["model_version"].tolist(), strict=True))
    cells = {cell for cell, version in served if is_scripted(version)}
    return [cell.axes["model"] for cell in plan.cells if cell.index in cells or is_scripted(cell.axes["model"])]


def read_results(store: Store, run: Run) -> pd.DataFrame:
    """Reads each trial's latest attempt into a DataFrame."""
    rows = store.results(run)
    columns = [column[0] for column in rows.description]
    # In parts, with equal texts shared: as Python tuples, the rows of a large run would double the process's memory.
    parts = [
        pd.DataFrame.from_records([tuple(map(_shared, row)) for row in part], columns=columns)
        for part in iter(partial(rows.fetchmany, _ROWS_AT_ONCE), [])
    ]
    return pd.concat(parts, ignore_index=True).infer_objects() if parts else pd.DataFrame(columns=columns)


def _shared(value: object) -> object:
    return sys.intern(value) if isinstance(value, str) else value
