"""Turns the gate's pairs into trials, and their records back into scores."""

from collections import defaultdict, deque

from skilltrial.errors import InputError

from ..record import PlannedTrial, Record
from ..run import Run, Verdict
from ..stats.gate.machine import Gate
from ..stats.gate.records import Pair
from ..store import Store
from ..store.counts import measured_trials
from ..store.queries import has_trace
from .coverage import Coverage
from .units import units_of
from .verdict import Result, gate_verdict


class GateJob:
    def __init__(self, store: Store, run: Run) -> None:
        self._store, self._plan = store, run.plan
        self._cells = units_of(run.plan)
        self._gate = Gate(list(self._cells), run.plan.project.gate, run.plan.seed)
        self._stored = measured_trials(store, run)
        if not all(has_trace(store, trial_id) for trial_id in self._stored.values()):
            raise InputError(f"Gate {run.id} was pruned, and a gate needs its traces to carry on. Start a new one.")
        self._waiting: deque[PlannedTrial] = deque()
        self._pair_of: dict[tuple[int, int], Pair] = {}
        self._results: dict[Pair, dict[str, Result]] = defaultdict(dict)
        self._coverage = Coverage(run.plan.changes)
        self.remaining: int | None = None if self._cells else 0

    def next_trial(self) -> PlannedTrial | None:
        while not self._gate.decided:
            if self._waiting:
                trial = self._waiting.popleft()
                stored = self._stored.get((trial.cell.index, trial.number))
                if stored is None:
                    return trial
                self.observe(self._store.record(stored), stored)
            elif pair := self._gate.next_pair():
                self._queue(pair)
            else:
                break
        return None

    def _queue(self, pair: Pair) -> None:
        cells = list(self._cells[pair.unit][pair.case].values())
        # The sides take turns to go first, so that neither always meets the warm cache or the rate limit.
        for cell in cells[:: -1 if pair.trial % 2 else 1]:
            self._waiting.append(PlannedTrial(cell=cell, number=pair.trial + 1, seed=self._plan.seed))
            self._pair_of[cell.index, pair.trial + 1] = pair

    def observe(self, record: Record, trial_id: int) -> None:
        cell = record.trial.cell
        pair = self._pair_of.pop((cell.index, record.trial.number))
        sides = self._results[pair]
        sides[cell.axes["side"]] = Result(trial_id, record.score, record.cause, record.detail)
        self._coverage.count(record)
        if len(sides) == pair.unit.sides:
            self._gate.record(pair, sides["old"].score if pair.unit.paired else None, sides["new"].score)

    def verdict(self, stopped: str | None) -> Verdict:
        return gate_verdict(self._plan, self._gate.result(), self._results, self._coverage.findings(), stopped)
