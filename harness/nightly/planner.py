"""Runs one night, the skills that have waited longest first, and stores each cell's counts."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from ..evaluation import Evaluation
from ..planning import draft_matrix
from ..record import Axes, Cell, is_baseline
from ..run import Run, Verdict
from ..settings import Options, Settings, with_options
from ..store import Store
from ..store.counts import Counts, cell_counts
from ..store.nightly import CellNight, last_covered, model_versions, nightly_cells, save_night
from ..store.platforms import platforms
from .verdict import accept, group_key, judge_night

_DIGEST_CHARACTERS = 12


class NightPlanner(Evaluation):
    def __init__(self, store: Store, run: Run) -> None:
        self._cells_of: dict[str, list[Cell]] = defaultdict(list)
        covered_on = last_covered(store, run)
        for cell in sorted(run.plan.cells, key=lambda cell: covered_on.get(cell.axes["skill"], 0)):
            self._cells_of[cell.axes["skill"]].append(cell)
        # Skill by skill, so that a budget covers some skills whole and not all of them thinly.
        super().__init__(store, run, groups=list(self._cells_of.values()))

    def verdict(self, stopped: str | None) -> Verdict:
        counts = cell_counts(self._store, self._run)
        save_night(self._store, self._run, self._nights(counts))
        return judge_night(self._store, self._run, counts, stopped)

    def _nights(self, counts: list[Counts]) -> Iterator[tuple[Axes, CellNight]]:
        plan, served = self._run.plan, model_versions(self._store, self._run)
        ran_on = platforms(self._store, self._run)
        # The first skill counts as covered even if it alone exceeds the budget, or no other would ever run.
        covered = {next(iter(self._cells_of))} | {
            skill
            for skill, cells in self._cells_of.items()
            if all(counts[cell.index].ended == plan.settings.trials for cell in cells)
        }
        cells = [cell for cell in plan.cells if not is_baseline(cell.axes)]
        sizes = Counter(group_key(cell.axes) for cell in cells if counts[cell.index].measured)
        rate_count = sizes.total() + sum(size > 1 for size in sizes.values())
        for cell in cells:
            count, version = counts[cell.index], plan.versions[cell.snapshot]
            night = CellNight(
                run=self._run.id,
                passed=count.passed,
                measured=count.measured,
                rate_count=rate_count,
                covered=cell.axes["skill"] in covered,
                skill_digest=version.skill_digest[:_DIGEST_CHARACTERS],
                suite_digest=version.suite_digest[:_DIGEST_CHARACTERS],
                model_version=served.get(cell.index, ""),
                **ran_on[cell.axes["host"]]._asdict(),
            )
            yield cell.axes, night


def accept_levels(targets: list[str], options: Options) -> int:
    """Takes the present level of the named cells as their new reference, and says how many that changed."""
    given = with_options(Settings(), options)
    with Store(given.store) as store:
        cells = [axes for axes in nightly_cells(store) if not given.models or axes["model"] in given.models]
        if targets or given.cases:
            named = {(cell.axes["skill"], cell.axes["case"]) for cell in draft_matrix(targets, options).cells}
            cells = [axes for axes in cells if (axes["skill"], axes["case"]) in named]
        return accept(store, cells)
