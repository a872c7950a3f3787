"""Runs one night, the skills that have waited longest first, and stores each cell's counts."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from random import Random

from skilltrial.errors import InputError

from ..planning import case_matches, draft_matrix
from ..record import NO_VALUE, Axes, Cell, PlannedTrial, Record, is_baseline
from ..run import Plan, Run, SampleSize, Verdict
from ..settings import Options, Settings, with_options
from ..store import Store
from ..store.counts import Counts, cell_counts, measured_trials
from ..store.nightly import CellNight, cell_key, first_counts, last_covered, model_versions, nightly_cells, save_night
from ..store.platforms import Platform, platforms
from .allowance import Allowance, Score, allowance, trials_wanted
from .statistics import SUDDEN_NIGHTS
from .verdict import AssessedCell, accept, assess_cells, changes_between, counts_of, group_key, judge_night

_DIGEST_CHARACTERS = 12


@dataclass
class CellTonight:
    """What a cell is allowed tonight, and how far it has got."""

    cell: Cell
    allowance: Allowance
    last: CellNight | None = None
    """Its last measured night."""
    usual_rate: float = 0
    planned: int = 0
    reached: int = 0
    """Its last trial with a result, when the night was resumed."""
    failed: int = 0
    baseline: "CellTonight | None" = None
    """The arm without the skill, which needs the same fixtures."""

    def run_in_full(self) -> None:
        self.allowance = self.allowance._replace(first=self.allowance.most)

    def note_conditions(self, errors: bool, model_version: str, platform: Platform) -> None:
        """Gives the cell all its trials if it no longer runs on what it was steady on, or had an error.

        The share of errors that a cell may have is a share of all its trials.
        """
        if not self.last:
            return
        new_version = model_version and not set(model_version.split(", ")) <= set(self.last.model_version.split(", "))
        if errors or new_version or platform.changes_since(self.last.platform):
            self.run_in_full()


def cells_tonight(store: Store | None, plan: Plan, run: Run | None = None) -> list[CellTonight]:
    """Works out each cell's allowance from the nights before this run, or from all of them."""
    most = plan.settings.trials
    tonight = [CellTonight(cell, Allowance(most, most)) for cell in plan.cells]
    judged = {cell_key(each.cell.axes): each for each in tonight if not is_baseline(each.cell.axes)}
    axes = [each.cell.axes for each in judged.values()]
    for assessed in assess_cells(store, axes, run, inclusive=False) if store else ():
        _allow(judged[cell_key(assessed.axes)], assessed, plan)

    baselines = {_task(each.cell): each for each in tonight if is_baseline(each.cell.axes)}
    for baseline in baselines.values():
        baseline.allowance = Allowance(0, most)
    for each in judged.values():
        if baseline := baselines.get(_task(each.cell)):
            each.baseline = baseline
            baseline.allowance = Allowance(max(baseline.allowance.first, each.allowance.first), most)
    return tonight


def _task(cell: Cell) -> tuple[str, ...]:
    return tuple(cell.axes[axis] for axis in ("skill", "case", "model", "host"))


def _allow(tonight: CellTonight, assessed: AssessedCell, plan: Plan) -> None:
    if not (nights := [night for night in assessed.nights if night.measured][-SUDDEN_NIGHTS:]):
        return
    threshold = plan.settings.threshold if tonight.cell.must_pass else None
    tonight.last, tonight.usual_rate = nights[-1], assessed.drift.recent or 0
    last = counts_of(nights)[-1]
    tonight.allowance = allowance(assessed.drift, assessed.together, last, plan.settings.trials, threshold)
    # After a change, a cell runs in full for as long as a sudden drop can take to show.
    nights.append(nights[-1]._replace(**_digests(plan, tonight.cell)))
    if any(changes_between(then, now) for then, now in pairwise(nights)):
        tonight.run_in_full()


def _digests(plan: Plan, cell: Cell) -> dict[str, str]:
    version = plan.versions[cell.snapshot]
    return {name: getattr(version, name)[:_DIGEST_CHARACTERS] for name in ("skill_digest", "suite_digest")}


@dataclass
class _SkillTonight:
    groups: dict[str, list[CellTonight]] = field(default_factory=lambda: defaultdict(list))
    """Its cells, with those together that differ only in their case."""
    waiting: deque[PlannedTrial] = field(default_factory=deque)
    unfinished: Counter[str] = field(default_factory=Counter)
    """By group, the trials that are waiting or under way."""

    @property
    def may_need_more(self) -> bool:
        return any(each.planned < each.allowance.most for key in +self.unfinished for each in self.groups[key])


class NightPlanner:
    """The planner of `nightly`. It runs a skill's cases in rounds, until their results call for no more trials."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store, self._run = store, run
        plan, covered_on = run.plan, last_covered(store, run)
        self._cells, self._done = cells_tonight(store, plan, run), measured_trials(store, run)
        self._first = [each.allowance.first for each in self._cells]
        self._shuffler = Random(plan.seed)
        self._skills: dict[str, _SkillTonight] = defaultdict(_SkillTonight)
        for each in sorted(self._cells, key=lambda each: covered_on.get(each.cell.axes["skill"], 0)):
            if not is_baseline(each.cell.axes):
                self._skills[each.cell.axes["skill"]].groups[group_key(each.cell.axes)].append(each)
        self._resume()
        for skill in self._skills.values():
            skill.waiting += self._in_order([trial for key in skill.groups for trial in self._next_round(skill, key)])
        waiting = sum(len(skill.waiting) for skill in self._skills.values())
        self.remaining = None if any(skill.may_need_more for skill in self._skills.values()) else waiting

    def next_trial(self) -> PlannedTrial | None:
        settings = self._run.plan.settings
        for skill in self._skills.values():
            if skill.waiting:
                return skill.waiting.popleft()
            # Skill by skill, so that a cap covers some skills whole and not all of them thinly.
            if (settings.max_trials or settings.max_cost) and skill.may_need_more:
                break
        return None

    def observe(self, record: Record, trial_id: int) -> None:
        cell = record.trial.cell
        if is_baseline(cell.axes):
            return
        tonight, skill, key = self._cells[cell.index], self._skills[cell.axes["skill"]], group_key(cell.axes)
        tonight.failed += record.outcome == "fail"
        platform = Platform(record.sandbox, record.host_version)
        tonight.note_conditions(record.outcome == "error", record.trace.model_version, platform)
        skill.unfinished[key] -= 1
        if not skill.unfinished[key]:
            skill.waiting += self._in_order(self._next_round(skill, key))

    def verdict(self, stopped: str | None) -> Verdict:
        # A night that was cut short must not pass off a round that went badly as all that was needed.
        for skill in self._skills.values():
            for key in +skill.unfinished:
                self._next_round(skill, key)
        self._run.plan.sample_sizes = {
            each.cell.index: SampleSize(first=first, trials=each.planned, usual_rate=each.usual_rate)
            for each, first in zip(self._cells, self._first, strict=True)
            if first < each.allowance.most
        }
        counts = cell_counts(self._store, self._run)
        save_night(self._store, self._run, self._nights(counts))
        return judge_night(self._store, self._run, counts, stopped)

    def _resume(self) -> None:
        """Takes up what a resumed night has already done."""
        store, run = self._store, self._run
        served, ran_on = model_versions(store, run), platforms(store, run)
        for each, count in zip(self._cells, cell_counts(store, run), strict=True):
            each.failed = count.failed
            each.note_conditions(bool(count.errors), served.get(each.cell.index, ""), ran_on[each.cell.axes["host"]])
        for index, number in self._done:
            self._cells[index].reached = max(self._cells[index].reached, number)

    def _next_round(self, skill: _SkillTonight, key: str) -> list[PlannedTrial]:
        """Plans the further trials that a group's results call for."""
        group, trials = skill.groups[key], list[PlannedTrial]()
        while True:
            wanted = trials_wanted([(each.allowance, Score(each.failed, each.planned)) for each in group])
            if wanted == [each.planned for each in group]:
                return trials
            for each, count in zip(group, wanted, strict=True):
                own = self._raise_to(each, count)
                skill.unfinished[key] += len(own)
                trials += own + (self._raise_to(each.baseline, count) if each.baseline else [])
            if skill.unfinished[key]:  # otherwise an earlier attempt at this night did the whole round
                return trials

    def _raise_to(self, tonight: CellTonight, count: int) -> list[PlannedTrial]:
        cell, count = tonight.cell, max(count, tonight.planned, tonight.reached)
        numbers, tonight.planned = range(tonight.planned + 1, count + 1), count
        seed = self._run.plan.seed
        return [PlannedTrial(cell=cell, number=n, seed=seed) for n in numbers if (cell.index, n) not in self._done]

    def _in_order(self, trials: list[PlannedTrial]) -> list[PlannedTrial]:
        """Mixes the cells, so that a provider's bad minute hits them all alike."""
        return sorted(trials, key=lambda trial: (trial.number, self._shuffler.random()))

    def _nights(self, counts: list[Counts]) -> Iterator[tuple[Axes, CellNight]]:
        plan, served = self._run.plan, model_versions(self._store, self._run)
        ran_on = platforms(self._store, self._run)
        # The first skill counts as covered even if it alone exceeds the budget, or no other would ever run.
        unfinished = {cell.axes["skill"] for cell in plan.cells if counts[cell.index].ended < plan.trials_for(cell)}
        unfinished.discard(next(iter(self._skills)))
        cells = [cell for cell in plan.cells if not is_baseline(cell.axes)]
        sizes = Counter(group_key(cell.axes) for cell in cells if counts[cell.index].measured)
        rate_count = sizes.total() + sum(size > 1 for size in sizes.values())
        for cell in cells:
            count = counts[cell.index]
            first_passed, first_measured = first_counts(self._store, self._run, cell.index)
            night = CellNight(
                run=self._run.id,
                passed=count.passed,
                measured=count.measured,
                rate_count=rate_count,
                covered=cell.axes["skill"] not in unfinished,
                stopped_early=plan.stopped_early(cell, count.measured),
                first_passed=first_passed,
                first_measured=first_measured,
                **_digests(plan, cell),
                model_version=served.get(cell.index, ""),
                **ran_on[cell.axes["host"]]._asdict(),
            )
            yield cell.axes, night


def accept_levels(targets: list[str], options: Options, night: str | None = None) -> list[Axes]:
    """Takes the named cells' level on a night, by default the last, as their new reference. Returns those with one.

    Only targets are read from disk, so a command without any works from every folder.
    """
    given = with_options(Settings(), options)
    with Store(given.store) as store:
        until = store.run(night) if night else None
        if until and until.plan.kind != "nightly":
            raise InputError(f"--run {night}: is not a night. `skilltrial runs` lists the runs with their kinds.")
        cells = (
            [cell.axes for cell in until.plan.cells if not is_baseline(cell.axes)] if until else nightly_cells(store)
        )
        for axis in "model", "header", "host", "location":
            if options.get(f"{axis}s") and "all" not in (names := getattr(given, f"{axis}s")):
                cells = [axes for axes in cells if axes[axis] in (*names, NO_VALUE)]
        if targets:
            named = {(cell.axes["skill"], cell.axes["case"]) for cell in draft_matrix(targets, options).cells}
            cells = [axes for axes in cells if (axes["skill"], axes["case"]) in named]
        elif patterns := given.cases:
            cells = [
                axes for axes in cells if any(case_matches(f"{axes['skill']}/{axes['case']}", p) for p in patterns)
            ]
        if accepted := accept(store, cells, until):
            return accepted
    why = "none of the chosen cells has dropped or changed" if cells else "no stored night has any of the chosen cells"
    raise InputError(f"{given.store}: nothing to accept, as {why}. Check --store, and any targets, --case and --model.")
