"""Pulls trials from a planner, keeps a number of them under way, and retries those that met a temporary error."""

import asyncio
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from typing import Protocol

from skilltrial.causes import Retry

from ..record import PlannedTrial, Record
from .budget import Budget

Runner = Callable[[PlannedTrial], Awaitable[Record]]
"""Runs one trial, here or on a worker. A fault comes back as a record, never as an exception."""

# Each of these has already outlasted the provider's whole retry deadline.
_ERRORS_IN_A_ROW_THAT_STOP_A_MODEL = 50


class Planner(Protocol):
    def next_trial(self) -> PlannedTrial | None:
        """None when nothing should start now. The run ends when that is so and nothing is under way."""
        ...

    def observe(self, record: Record, trial_id: int) -> None:
        """Gets each trial's last attempt, in finishing order."""
        ...


class Engine:
    def __init__(
        self, planner: Planner, runner: Runner, keep: Callable[[Record], int], concurrency: int, budget: Budget
    ) -> None:
        self._planner = planner
        self._runner = runner
        self._keep = keep
        self._concurrency = concurrency
        self._budget = budget
        self._under_way: dict[asyncio.Future[Record], bool] = {}
        """Whether each is a second attempt."""
        self._finished: asyncio.Queue[asyncio.Future[Record]] = asyncio.Queue()
        self._deferred: list[PlannedTrial] = []
        self._ready: deque[tuple[PlannedTrial, bool]] = deque()
        """The next to start, and whether each is a second attempt."""
        self._stopped_models: dict[str, Record] = {}
        self._errors_in_a_row: Counter[str] = Counter()

    async def run(self) -> None:
        try:
            while self._fill():
                self._settle(await self._finished.get())
        finally:
            for attempt in self._under_way:
                attempt.cancel()
            unsettled = await asyncio.gather(*self._under_way, return_exceptions=True)
            for record in unsettled:
                if isinstance(record, Record):
                    self._keep(record)

    def _fill(self) -> bool:
        """Starts what can start, and says whether anything is under way."""
        while len(self._under_way) < self._concurrency and (self._ready or self._line_up()):
            # Nothing overtakes a trial that has to wait for money, so a cap leaves the cells level.
            if not self._budget.reserve(self._ready[0][0].cell.axes["model"]):
                break
            self._start(*self._ready.popleft())
        return bool(self._under_way)

    def _line_up(self) -> bool:
        if self._budget.has_trials_left and (trial := self._planner.next_trial()):
            self._budget.count_trial()
            self._ready.append((trial, False))
        elif not self._under_way:
            self._ready.extend((trial, True) for trial in self._deferred)
            self._deferred.clear()
        return bool(self._ready)

    def _start(self, trial: PlannedTrial, is_retry: bool) -> None:
        attempt = asyncio.ensure_future(self._attempt(trial))
        self._under_way[attempt] = is_retry
        attempt.add_done_callback(self._finished.put_nowait)

    async def _attempt(self, trial: PlannedTrial) -> Record:
        if stopper := self._stopped_models.get(trial.cell.axes["model"]):
            return Record(trial=trial, outcome="error", cause=stopper.cause, detail=stopper.detail)
        return await self._runner(trial)

    def _settle(self, attempt: asyncio.Future[Record]) -> None:
        was_retry = self._under_way.pop(attempt)
        record = attempt.result()
        trial_id = self._keep(record)
        self._budget.charge(record)
        self._watch_model(record)
        if record.recourse is Retry.AT_END and not was_retry:
            self._deferred.append(record.trial)
        else:
            self._planner.observe(record, trial_id)

    def _watch_model(self, record: Record) -> None:
        model = record.trial.cell.axes["model"]
        self._errors_in_a_row[model] = self._errors_in_a_row[model] + 1 if record.recourse is Retry.AT_END else 0
        if record.recourse is Retry.STOP_MODEL or self._errors_in_a_row[model] >= _ERRORS_IN_A_ROW_THAT_STOP_A_MODEL:
            self._stopped_models.setdefault(model, record)
