"""Turns the gate's fixtures into trials, and their records back into results."""

from collections import defaultdict, deque
from functools import cache
from random import Random
from statistics import fmean

from skilltrial.errors import InputError

from ..record import NO_HEADER, Cell, PlannedTrial, Record
from ..run import Change, Plan, Run, Verdict
from ..settings import GateSettings
from ..store import Store
from ..store.counts import measured_trials
from .coverage import Coverage
from .results import NOT_PASSED, Failure, Kind, Pair, Result
from .units import Fixture, Gate, Unit
from .verdict import Trial, gate_verdict

TYPICAL_RATE = 0.9
REHEARSALS = 50

Sides = dict[str, Cell]
"""A case's cell for `new`, and for `old` if that side is run."""


class GatePlanner:
    """The planner of `gate`."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store, self._plan = store, run.plan
        self._cells = units_of(run.plan)
        self._gate = Gate(list(self._cells), run.plan.settings.gate, run.plan.seed)
        self._stored = measured_trials(store, run)
        if not all(store.has_trace(trial_id) for trial_id in self._stored.values()):
            raise InputError(f"Gate {run.id} was pruned, and a gate needs its traces to carry on. Start a new one.")
        self._waiting: deque[PlannedTrial] = deque()
        self._fixture_of: dict[tuple[int, int], Fixture] = {}
        self._results: dict[Fixture, dict[str, Result]] = defaultdict(dict)
        self._trials: dict[int, Trial] = {}
        self._coverage = Coverage(run.plan)
        self.remaining: int | None = None if self._cells else 0

    def next_trial(self) -> PlannedTrial | None:
        while not self._gate.decided:
            if self._waiting:
                trial = self._waiting.popleft()
                stored = self._stored.get((trial.cell.index, trial.number))
                if stored is None:
                    return trial
                self.observe(self._store.record(stored), stored)
            elif fixture := self._gate.next_fixture():
                self._queue(fixture)
            else:
                break
        return None

    def _queue(self, fixture: Fixture) -> None:
        cells = list(self._cells[fixture.unit][fixture.case].values())
        # The sides alternate in going first, so that neither always meets the warm cache or the rate limit.
        for cell in cells[:: -1 if fixture.number % 2 else 1]:
            self._waiting.append(PlannedTrial(cell=cell, number=fixture.number + 1, seed=self._plan.seed))
            self._fixture_of[cell.index, fixture.number + 1] = fixture

    def observe(self, record: Record, trial_id: int) -> None:
        cell = record.trial.cell
        fixture = self._fixture_of.pop((cell.index, record.trial.number))
        sides = self._results[fixture]
        sides[cell.axes["side"]] = Result.of(record, trial_id, count_scripts=not self._plan.accept_suite)
        self._trials[trial_id] = Trial(
            record.cause, record.detail, record.skill_loaded, record.scripts_run, record.scripts_failed
        )
        self._coverage.count(record)
        if len(sides) == fixture.unit.sides:
            del self._results[fixture]
            self._gate.record(fixture, Pair(sides.get("old"), sides["new"]))

    def verdict(self, stopped: str | None) -> Verdict:
        return gate_verdict(self._plan, self._gate, self._trials, self._coverage, stopped)


def units_of(plan: Plan) -> dict[Unit, dict[str, Sides]]:
    """Groups a gate's cells into what must pass by itself.

    New cases and trigger cases are kept apart from a skill's existing tasks, where they would dilute a drop.
    """
    found: dict[tuple[str, str, str], Sides] = defaultdict(dict)
    for cell in plan.cells:
        axes = cell.axes
        no_header = ["header"] if axes["header"] == NO_HEADER else []
        setting = plan.name_of(axes, without=("skill", "case", "side", *no_header))
        found[axes["skill"], setting, axes["case"]][axes["side"]] = cell
    groups: dict[tuple[str, str, str, bool], dict[str, Sides]] = defaultdict(dict)
    for (skill, setting, case), sides in found.items():
        group = _group(sides["new"], plan.changes.get(skill, Change()))
        groups[skill, setting, group, "old" in sides][case] = sides
    units = {}
    for (skill, setting, group, paired), cases in groups.items():
        change, cells = plan.changes.get(skill, Change()), {name: sides["new"] for name, sides in cases.items()}
        unit = Unit(
            skill,
            setting,
            tuple(cases),
            group,
            paired,
            new_cases=not paired or all(name in change.new_cases for name in cases),
            new_skill=change.new_skill,
            triggers=any(cell.trigger is not None for cell in cells.values()),
            known_failures=frozenset(name for name, cell in cells.items() if cell.known_failure),
        )
        units[unit] = cases
    return units


def _group(cell: Cell, change: Change) -> str:
    if change.new_skill:
        # A skill that never loads meets every `trigger: false` case, which must not lift it to the floor.
        return {None: "", True: "should trigger", False: "should not trigger"}[cell.trigger]
    words = ["new"] * (cell.axes["case"] in change.new_cases) + ["trigger"] * (cell.trigger is not None)
    return " ".join([*words, "cases"]) if words else ""


def estimate_trials(plan: Plan) -> tuple[int, int]:
    """Estimates the trials that a harmless change takes where nine in ten pass, and the most that any can take."""
    units, settings = list(units_of(plan)), plan.settings.gate
    alone = settings.model_copy(update={"false_alarm": settings.false_alarm / max(1, len(units))})
    shapes = [(len(unit.cases), unit.paired, unit.new_cases, unit.new_skill) for unit in units]
    typical = sum(unit.sides * _mean_pairs(*shape, alone) for unit, shape in zip(units, shapes, strict=True))
    return round(typical), sum(unit.sides * unit.max_pairs(settings) for unit in units)


@cache
def _mean_pairs(cases: int, paired: bool, new_cases: bool, new_skill: bool, settings: GateSettings) -> float:
    """Rehearses the real gate on coin tosses, so that the estimate cannot drift from what the gate does."""
    unit = Unit("", "", tuple(map(str, range(cases))), paired=paired, new_cases=new_cases, new_skill=new_skill)
    toss, rate = Random(0).random, max(TYPICAL_RATE, settings.floor or 0)
    results = Result(frozenset({NOT_PASSED, Failure(Kind.CHECK)})), Result()

    def rehearse(seed: int) -> int:
        gate = Gate([unit], settings, seed)
        while fixture := gate.next_fixture():
            gate.record(fixture, Pair(results[toss() < rate] if paired else None, results[toss() < rate]))
        return gate.tests[unit].started

    return fmean(map(rehearse, range(REHEARSALS)))
