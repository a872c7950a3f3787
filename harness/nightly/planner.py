"""Runs one night, the skills that have waited longest first, and stores each cell's counts."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from ..evaluation import Evaluation
from ..record import Axes, Cell, is_baseline
from ..run import Run, Verdict
from ..store import Store, watch
from ..store.counts import Counts, cell_counts
from ..store.watch import CellNight
from .verdict import group_key, judge_night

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
        counts = cell_counts(self._store, self._run)
        watch.save_night(self._store, self._run, self._nights(counts))
        return judge_night(self._store, self._run, counts, stopped)

    def _nights(self, counts: list[Counts]) -> Iterator[tuple[Axes, CellNight]]:
        plan, model_versions = self._run.plan, watch.model_versions(self._store, self._run)
        # The first skill has had its turn even if it alone exceeds the budget, or no other would ever get one.
        covered = {next(iter(self._cells_of))} | {
            skill
            for skill, cells in self._cells_of.items()
            if all(counts[cell.index].ended == plan.project.trials for cell in cells)
        }
        cells = [cell for cell in plan.cells if not is_baseline(cell.axes)]
        sizes = Counter(group_key(cell.axes) for cell in cells if counts[cell.index].measured)
        watched = sizes.total() + sum(size > 1 for size in sizes.values())
        for cell in cells:
            tally, version = counts[cell.index], plan.versions[cell.snapshot]
            night = CellNight(
                run=self._run.id,
                passed=tally.passed,
                measured=tally.measured,
                watched=watched,
                covered=cell.axes["skill"] in covered,
                skill_digest=version.skill_digest[:_DIGEST_CHARACTERS],
                suite_digest=version.suite_digest[:_DIGEST_CHARACTERS],
                model_version=model_versions.get(cell.index, ""),
            )
            yield cell.axes, night
