"""Works out, once, every figure that the formats give for a run."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..harness.record import NO_VALUE, Axes, Record, is_baseline
from ..harness.regrade import OutcomeChange, outcome_changes
from ..harness.run import Finding, Run
from ..harness.standing import Standing, standings
from ..harness.store import Store
from ..harness.store.counts import Spend, total_spend
from ..harness.store.nightly import model_versions
from ..harness.store.platforms import Platform, combined, platforms
from ..harness.wording import is_scripted, label
from .blocks import Command
from .changes import Changes, RunResults, compare_runs
from .commands import Commands
from .comparisons import Choice, Comparison, choose_in_turn, compare_axes
from .edits import SkillEdit, skill_edits
from .fixes import Fix, propose_fixes
from .lift import Lift, measure_lift
from .pairs import CellPair, TrialPair, cell_pairs, example_pair
from .scores import Scores
from .tallies import (
    Assertion,
    K,
    Tally,
    TriggerCase,
    Triggers,
    pool_cases,
    read_trigger_cases,
    tally_assertions,
    tally_cells,
    tally_triggers,
)

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Summary:
    """A run's figures, from which every format is rendered."""

    run: Run
    store: Store
    """The store, which must still be open for HTML and for `trials`. Everything else works after it is closed."""
    spend: Spend
    tallies: list[Tally]
    """One tally for each cell."""
    pooled: list[Tally]
    """The tallies added up over each skill's cases, apart from trigger cases and known failures."""
    pooled_triggers: list[Tally]
    """The same for its trigger cases."""
    assertions: list[Assertion]
    triggers: list[Triggers]
    trigger_cases: dict[tuple[str, str], TriggerCase]
    comparisons: list[Comparison]
    trigger_comparisons: list[Comparison]
    choices: list[Choice]
    """What to use, for each axis that varies. It goes by the trigger cases where there are no others."""
    lifts: list[Lift]
    changes: Changes | None
    """What changed since another run, if one was named."""
    outcome_changes: list[OutcomeChange]
    """In a regrade, the trials that ended otherwise than before."""
    fixes: list[Fix]
    """What to change, for each leading cause of failure whose traces settle that."""
    edits: list[SkillEdit]
    """How the skills differ between a gate's sides, between variants, or from the other run's."""
    cell_pairs: list[CellPair]
    example_pair: TrialPair | None
    """Two trials that show how a variant or the other run differs. A gate's findings name their own."""
    other_runs: dict[int, str]
    """The run of each trial in `evidence` that is of another."""
    evidence: dict[int, Record]
    """The trials that findings and `example_pair` name, where their traces are still stored."""
    platforms: dict[str, Platform]
    """The sandbox and the version that trials ran on, by host."""
    scripted: list[str]
    """The models, the judge among them, that are programs and not language models."""

    @cached_property
    def cells(self) -> "pd.DataFrame":
        """One row a cell: its axes, counts, rate and interval."""
        import pandas as pd

        return pd.DataFrame([self.flatten(tally) for tally in self.tallies])

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """One row a trial, with its cell's axes."""
        import pandas as pd

        rows, cells = self.store.results(self.run), self.run.plan.cells
        results = pd.DataFrame.from_records(rows.fetchall(), columns=[column[0] for column in rows.description])
        axes = pd.DataFrame([cell.axes for cell in cells], index=[cell.index for cell in cells])
        trials = results.drop(columns=["checks", "loaded_skills"]).join(axes, on="cell")
        flags = dict.fromkeys(["should_trigger", "skill_loaded", "script_skipped"], "boolean")
        return trials[list(dict.fromkeys(["id", *axes, *trials]))].astype(flags)

    @property
    def trial_count(self) -> int:
        return sum(tally.ended for tally in self.tallies)

    @property
    def is_mixed(self) -> bool:
        """Whether there are both trigger cases and others, so that a count must say which it covers."""
        return bool(self.pooled and self.pooled_triggers)

    @cached_property
    def commands(self) -> Commands:
        return Commands(self.store.folder, self.run)

    def show(self, trial: int) -> Command:
        """Returns the command that shows a trial."""
        return self.commands.show(trial, of_run=self.other_runs.get(trial))

    @cached_property
    def skills(self) -> dict[str, list[Tally]]:
        """Each skill's tallies. The weakest skill comes first, and before it any that was not measured."""

        def strength(tallies: list[Tally]) -> float:
            judged = [tally for tally in tallies if tally.under_test]
            measured = sum(tally.measured for tally in judged)
            return sum(tally.passed for tally in judged) / measured if measured else -1 if judged else 1

        found: dict[str, list[Tally]] = {}
        for tally in self.tallies:
            found.setdefault(tally.axes["skill"], []).append(tally)
        return dict(sorted(found.items(), key=lambda skill: strength(skill[1])))

    @cached_property
    def varying(self) -> list[str]:
        """The axes that have more than one value. That trigger cases and the baseline have no header is not one."""
        values: dict[str, set[str]] = {}
        for tally in self.tallies:
            for axis, value in tally.axes.items():
                is_moot = value == NO_VALUE and (tally.trigger or is_baseline(tally.axes))
                values.setdefault(axis, set()).update(() if is_moot else [value])
        return [axis for axis, found in values.items() if len(found) > 1]

    def name_of(self, axes: Axes) -> str:
        """Names a cell by its skill, case and model, and each other axis that varies."""
        names = (label(axes, [axis]) for axis in dict.fromkeys(["skill", "case", "model", *self.varying]))
        return " · ".join(filter(None, names))

    @cached_property
    def standings(self) -> list[Standing]:
        """Whether each cell passed as a test. A test needs a yes or a no, so the threshold is 1 unless set."""
        return standings(self.run.plan, self.tallies, default_threshold=1)

    @cached_property
    def within_threshold(self) -> set[int]:
        """The cells whose failures a threshold allows, and that have not dropped."""
        if not self.run.plan.settings.threshold or self.run.plan.stopped_by:
            return set()
        faulty = {cell for finding in self.findings if finding.status == "regression" for cell in finding.cells}
        return {cell for cell, standing in enumerate(self.standings) if standing == "met"} - faulty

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
    # The run may still be under way, and its figures must agree.
    with store.reading():
        return _summarize(store, run, against)


def _summarize(store: Store, run: Run, against: Run | None) -> Summary:
    plan, this = run.plan, _read_run(store, run)
    judged = [tally for tally in this.tallies if not plan.cells[tally.cells[0]].known_failure]
    pooled = pool_cases(tally for tally in judged if not tally.trigger)
    pooled_triggers = pool_cases(tally for tally in judged if tally.trigger)
    trigger_cases = read_trigger_cases(store, run)
    by_kind: dict[bool, list[Tally]] = {True: [], False: []}
    for tally in judged:
        if case := trigger_cases.get((tally.axes["skill"], tally.axes["case"])):
            by_kind[case.should_load].append(tally)
    # Where trials stop on their results, tests for a fixed number of them are void.
    scores = None if plan.stopped_by or not plan.varying_axes - {"skill", "case"} else Scores(store, run)
    named = [trial for finding in (run.verdict.findings if run.verdict else []) for trial in finding.trials if trial]
    assertions = tally_assertions(store, run)
    scripted, changes = _scripted_models(store, run), None
    if against:
        changes = compare_runs(store, this, _read_run(store, against))
        scripted += _scripted_models(store, against)
    pairs = cell_pairs(run, changes)
    if example := None if plan.from_gate else example_pair(store, run, pairs):
        named += [example.old, example.new]
    judges = {found.judge_version for found in assertions if found.judged}
    if (judge := plan.settings.judge) and judges and is_scripted(judge.model, *judges):
        scripted.append(judge.model)
    return Summary(
        run=run,
        store=store,
        spend=total_spend(store, run),
        tallies=this.tallies,
        pooled=pooled,
        pooled_triggers=pooled_triggers,
        assertions=assertions,
        triggers=tally_triggers(store, run, this.tallies),
        trigger_cases=trigger_cases,
        comparisons=compare_axes(pooled, scores) if scores else [],
        trigger_comparisons=compare_axes(pooled_triggers, scores) if scores else [],
        choices=choose_in_turn(pooled or pooled_triggers, by_kind, scores) if scores else [],
        lifts=measure_lift(store, run, this.tallies) if scores else [],
        changes=changes,
        outcome_changes=outcome_changes(store, run) if plan.regraded else [],
        fixes=[] if plan.kind == "mutate" else propose_fixes(store, run),
        edits=skill_edits(store, run, changes),
        cell_pairs=pairs,
        example_pair=example,
        other_runs={trial: its_run for trial in named if (its_run := store.run_id_of(trial)) != run.id},
        evidence={trial: store.record(trial) for trial in named if store.has_trace(trial)},
        platforms=this.platforms,
        scripted=list(dict.fromkeys(scripted)),
    )


def _read_run(store: Store, run: Run) -> RunResults:
    return RunResults(run, tally_cells(store, run), platforms(store, run))


def _scripted_models(store: Store, run: Run) -> list[str]:
    served = model_versions(store, run)
    return [
        cell.axes["model"]
        for cell in run.plan.cells
        if is_scripted(cell.axes["model"], *served.get(cell.index, "").split(", "))
    ]
