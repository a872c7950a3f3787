"""Turns the gate's choices into trials, with the replies that they can share, and records into results."""

from collections import defaultdict
from functools import cache
from random import Random
from statistics import fmean

from skilltrial.errors import InputError

from ..record import NO_VALUE, Cell, PlannedTrial, Record
from ..run import Change, Plan, Run, Verdict
from ..settings import GateSettings
from ..store import Store
from ..store.counts import measured_trials
from ..store.reusable import trials_reused_by
from .coverage import Coverage
from .findings import Trial
from .results import NOT_PASSED, Failure, Kind, Result, Side
from .reuse import Savings, StoredTrials
from .units import Fixture, Gate, Unit
from .verdict import gate_verdict

TYPICAL_RATE = 0.9
SIMULATIONS = 50
SIBLINGS = "the other skills"
HELD_OUT = "held-out "
SEEN = "cases that a search can see"

Sides = dict[str, Cell]
"""A case's cell for `new`, and for `old` if that side is run."""


class GatePlanner:
    """The planner of `gate`."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store, self._plan = store, run.plan
        self._cells = units_of(run.plan)
        self._gate = Gate(list(self._cells), run.plan.settings.gate, run.plan.seed, run.plan.gain_attempt)
        self._stored = measured_trials(store, run)
        if not all(store.has_trace(trial_id) for trial_id in self._stored.values()):
            raise InputError(f"Gate {run.id} was pruned, and a gate needs its traces to carry on. Start a new one.")
        # Both sides of a self-check make the same requests, and it is there to show what a rewording costs.
        self._shares = bool(run.plan.changes)
        old_cells = {
            unit: [sides["old"] for sides in cases.values()] for unit, cases in self._cells.items() if unit.paired
        }
        self._earlier = StoredTrials(store, run, old_cells if self._shares else {})
        self._reused = trials_reused_by(store, run)
        self._fixture_of: dict[tuple[int, int], Fixture] = {}
        self._new_side: dict[Fixture, int] = {}
        self._trials: dict[int, Trial] = {}
        self._savings = Savings()
        self._coverage = Coverage(run.plan)
        self.remaining: int | None = None if self._cells else 0

    def next_trial(self) -> PlannedTrial | None:
        while wanted := self._gate.next_trial():
            fixture = wanted.fixture
            sides, number = self._cells[fixture.unit][fixture.case], fixture.number + 1
            trial = PlannedTrial(cell=sides[wanted.side], number=number, seed=self._plan.seed)
            self._fixture_of[trial.cell.index, number] = fixture
            if (stored := self._stored.get((trial.cell.index, number))) is not None:
                self.observe(self._store.record(stored), stored)
            elif wanted.side == "old":
                new = self._store.record(new_id := self._new_side.pop(fixture))
                fair = wanted.fair_sample and not new.took_stored_replies
                return self._following(new_id, new, trial).model_copy(update={"fair_sample": fair})
            elif "old" in sides and (old_id := self._stored.get((sides["old"].index, number))):
                # Its new side was an error before the gate was resumed. The old side's replies may be stored ones.
                return self._following(old_id, self._store.record(old_id), trial).model_copy(update={"offer": None})
            elif wanted.may_reuse and (found := self._earlier.take(sides["old"], self._reused)):
                return self._following(*found, trial).model_copy(update={"reuses": found[0]})
            else:
                return trial
        return None

    def _following(self, other_id: int, other: Record, trial: PlannedTrial) -> PlannedTrial:
        """Gives a trial another's fixture, and offers it that trial's replies."""
        fixture, offer = other.trial.fixture or other.trial.number, other.offer if self._shares else None
        return trial.model_copy(
            update={"seed": other.trial.seed, "fixture": fixture, "offer": offer, "follows": other_id}
        )

    def observe(self, record: Record, trial_id: int) -> None:
        cell = record.trial.cell
        fixture = self._fixture_of.pop((cell.index, record.trial.number))
        side: Side = "old" if cell.axes["side"] == "old" else "new"
        self._note(record, trial_id)
        self._savings.count(record, self._store)
        if side == "new":
            self._new_side[fixture] = trial_id
            # The old side of a removed file's gate must be seen to use it, which a stored trial may not show.
            if not fixture.unit.always_old and (stand_in := self._earlier.as_old_side(record, fixture.unit)):
                old, old_record = stand_in
                self._note(old_record, old.trial_id)
                self._savings.stand_ins += 1
                self._gate.record(fixture, "old", old)
        self._coverage.count(record)
        self._gate.record(fixture, side, Result.of(record, trial_id, count_scripts=not self._plan.accept_suite))

    def _note(self, record: Record, trial_id: int) -> None:
        self._trials[trial_id] = Trial(
            record.cause,
            record.detail,
            record.skill_loaded,
            record.scripts_run,
            record.scripts_failed,
            bool(record.run_by_checks or record.scripts_run),
        )

    def verdict(self, stopped: str | None) -> Verdict:
        return gate_verdict(self._plan, self._gate, self._trials, self._coverage, self._savings.findings(), stopped)


def units_of(plan: Plan) -> dict[Unit, dict[str, Sides]]:
    """Groups a gate's cells into what must pass by itself.

    New cases and trigger cases are kept apart from a skill's existing tasks, where they would dilute a drop. The
    siblings of an edited description are one question: does it take their prompts?
    """
    found: dict[tuple[str, str, str], Sides] = defaultdict(dict)
    for cell in plan.cells:
        axes = cell.axes
        no_header = ["header"] if axes["header"] == NO_VALUE else []
        setting = plan.name_of(axes, without=("skill", "case", "side", *no_header))
        found[axes["skill"], setting, axes["case"]][axes["side"]] = cell
    siblings = {skill for (skill, _, _), sides in found.items() if _is_sibling_trigger(sides, plan)}
    groups: dict[tuple[str, str, str, bool], dict[str, Sides]] = defaultdict(dict)
    for (skill, setting, case), sides in found.items():
        group = _group(sides["new"], plan.changes.get(skill, Change()))
        if plan.gain_attempt and not _is_sibling_trigger(sides, plan):
            if sides["new"].held_out:
                group = f"{HELD_OUT}{group or 'cases'}"
            elif case in plan.changes.get(skill, Change()).seen_cases:
                group = group or SEEN
        if len(siblings) > 1 and _is_sibling_trigger(sides, plan):
            skill, case = SIBLINGS, f"{skill} · {case}"
        groups[skill, setting, group, "old" in sides][case] = sides
    units = {}
    for (skill, setting, group, paired), cases in groups.items():
        change, cells = plan.changes.get(skill, Change()), {name: sides["new"] for name, sides in cases.items()}
        triggers = any(cell.trigger is not None for cell in cells.values())
        new_cases = not paired or all(name in change.new_cases for name in cases)
        # Where some cases are held out, the search has seen the others, so only those can show a gain.
        was_searched = (skill, setting, f"{HELD_OUT}{group or 'cases'}", True) in groups
        was_searched |= any(name in change.seen_cases for name in cases)
        is_own = not any(_is_sibling_trigger(sides, plan) for sides in cases.values())
        seeks_gain = bool(plan.gain_attempt) and is_own and not new_cases and not was_searched
        # Mending a known failure is a gain. Only a floor needs them kept out of the pass rate.
        exempt = [name for name, cell in cells.items() if cell.known_failure]
        unit = Unit(
            skill,
            setting,
            tuple(cases),
            group,
            paired,
            new_cases=new_cases,
            new_skill=change.new_skill,
            triggers=triggers,
            known_failures=frozenset(() if seeks_gain and not plan.settings.gate.floor else exempt),
            pooled=skill == SIBLINGS,
            always_old=bool(change.removed) and not triggers,
            seeks_gain=seeks_gain,
        )
        units[unit] = cases
    return units


def _is_sibling_trigger(sides: Sides, plan: Plan) -> bool:
    """Whether a trigger case is run only because another skill's description changed."""
    cell = sides["new"]
    change = plan.changes.get(cell.axes["skill"], Change())
    is_own = change.description or not change.name or cell.axes["case"] in change.new_cases
    return cell.trigger is not None and "old" in sides and not is_own


def _group(cell: Cell, change: Change) -> str:
    if change.new_skill:
        # A skill that never loads meets every `trigger: false` case, which must not lift it to the floor.
        return {None: "", True: "should trigger", False: "should not trigger"}[cell.trigger]
    words = ["new"] * (cell.axes["case"] in change.new_cases) + ["trigger"] * (cell.trigger is not None)
    return " ".join([*words, "cases"]) if words else ""


def estimate_trials(plan: Plan, rate: float = TYPICAL_RATE) -> tuple[int, int]:
    """Estimates the trials that a harmless rewording takes at a pass rate, and the most that any change can take."""
    units, settings = list(units_of(plan)), plan.settings.gate
    alone = settings.model_copy(update={"false_alarm": settings.false_alarm / max(1, len(units))})
    shapes = [(len(unit.cases), unit.paired, unit.new_cases, unit.new_skill, unit.seeks_gain) for unit in units]
    typical = sum(_mean_trials(*shape, alone, rate) for shape in shapes)
    return round(typical), sum(unit.sides * unit.max_pairs(settings) for unit in units)


@cache
def _mean_trials(
    cases: int, paired: bool, new_cases: bool, new_skill: bool, seeks_gain: bool, settings: GateSettings, rate: float
) -> float:
    """Averages the real gate's trials on coin tosses, so that the estimate cannot drift from what the gate does."""
    names = tuple(map(str, range(cases)))
    unit = Unit("", "", names, paired=paired, new_cases=new_cases, new_skill=new_skill, seeks_gain=seeks_gain)
    toss, rate = Random(0).random, max(rate, settings.floor or 0)
    results = Result(frozenset({NOT_PASSED, Failure(Kind.CHECK)})), Result()

    def simulate(seed: int) -> int:
        gate, trials = Gate([unit], settings, seed), 0
        while trial := gate.next_trial():
            gate.record(trial.fixture, trial.side, results[toss() < rate])
            trials += 1
        return trials

    return fmean(map(simulate, range(SIMULATIONS)))
