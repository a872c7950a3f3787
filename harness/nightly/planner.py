"""One night: the skills that have waited longest go first, and every measured cell is judged against its past."""

from collections import defaultdict
from collections.abc import Iterator

from ..evaluation import Evaluation
from ..record import Cell, is_baseline
from ..run import Finding, Run, Verdict, worst_status
from ..store import Store, troubles, watch
from ..store.counts import Counts, cell_counts
from ..store.troubles import Trouble
from ..store.watch import CellNight
from .verdict import drift_of, drop_text

_DIGEST_CHARACTERS = 12


class NightJob(Evaluation):
    def __init__(self, store: Store, run: Run) -> None:
        self._cells_of: dict[str, list[Cell]] = defaultdict(list)
        turns = watch.last_turns(store, run)
        for cell in sorted(run.plan.cells, key=lambda cell: turns.get(cell.axes["skill"], 0)):
            self._cells_of[cell.axes["skill"]].append(cell)
        # Skill by skill, so that a budget covers some skills whole and not all of them thinly.
        super().__init__(store, run, groups=list(self._cells_of.values()))

    def verdict(self, stopped: str | None) -> Verdict:
        counted, counts = super().verdict(stopped), cell_counts(self._store, self._run)
        watched = [cell for cell in self._run.plan.cells if not is_baseline(cell.axes)]
        watch.save_night(self._store, self._run, [(cell.axes, night) for cell, night in self._nights(watched, counts)])

        date_errors(self._store, self._run, counts, counted.findings)

        drops, learning = [], 0
        for cell in watched:
            nights = watch.history(self._store, cell.axes, self._run)
            drift = drift_of(nights)
            learning += drift.state == "learning"
            if drift.state == "dropped":
                failing = counts[cell.index].failing_trial
                drops.append(
                    Finding(
                        status="regression",
                        subject=self._run.plan.name_of(cell.axes),
                        text=drop_text(drift, nights),
                        trials=[failing] if failing else [],
                        since=nights[drift.alarms[-1].raised].run,
                    )
                )
        states = {"dropped": len(drops), "steady": len(watched) - len(drops) - learning, "learning": learning}
        headline = f"Cells: {', '.join(f'{count:,} {state}' for state, count in states.items() if count)}."
        # Skills that the budget left for another night are the plan, not a shortfall.
        status = worst_status({*(drop.status for drop in drops), counted.status} - {"inconclusive", "measured"})
        return Verdict(status=status, headline=f"{headline} {counted.headline}", findings=drops + counted.findings)

    def _nights(self, watched: list[Cell], counts: list[Counts]) -> Iterator[tuple[Cell, CellNight]]:
        plan, model_versions = self._run.plan, watch.model_versions(self._store, self._run)
        # The first skill has had its turn even if it alone exceeds the budget, or no other would ever get one.
        covered = {next(iter(self._cells_of))} | {
            skill
            for skill, cells in self._cells_of.items()
            if all(counts[cell.index].ended == plan.project.trials for cell in cells)
        }
        measured_cells = sum(bool(counts[cell.index].measured) for cell in watched)
        for cell in watched:
            tally, version = counts[cell.index], plan.versions[cell.snapshot]
            night = CellNight(
                run=self._run.id,
                passed=tally.passed,
                measured=tally.measured,
                cells=measured_cells,
                covered=cell.axes["skill"] in covered,
                skill_digest=version.skill_digest[:_DIGEST_CHARACTERS],
                suite_digest=version.suite_digest[:_DIGEST_CHARACTERS],
                model_version=model_versions.get(cell.index, ""),
            )
            yield cell, night


def date_errors(store: Store, run: Run, counts: list[Counts], findings: list[Finding]) -> None:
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
