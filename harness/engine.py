"""The engine: takes trials from a planner, runs them within a budget, and stores each one and the verdict."""

import asyncio
import logging
import time
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol

from skilltrial.causes import Cause, Retry
from skilltrial.errors import MeasurementError

from .record import PlannedTrial, Record
from .run import Finding, Run, Verdict
from .runner import OpenRunner, Runner
from .store import Store
from .store.counts import error_causes
from .trial.timeouts import busy_error
from .wording import command, counted

logger = logging.getLogger(__name__)

_LOG_EVERY_SECONDS = 10
# Each of these has already outlasted the provider's whole retry deadline.
_ERRORS_IN_A_ROW_THAT_STOP_A_MODEL = 50


class Planner(Protocol):
    """Chooses a run's trials and says what they showed. It starts from what the store already holds."""

    remaining: int | None
    """How many trials it will plan, if it knows."""

    def next_trial(self) -> PlannedTrial | None:
        """None when nothing should start now. The run ends when that is so and nothing is under way."""
        ...

    def observe(self, record: Record, trial_id: int) -> None:
        """Takes each trial's last attempt, in finishing order."""
        ...

    def verdict(self, stopped: str | None) -> Verdict:
        """Concludes the run. `stopped` says why no further trial could start, if anything did."""
        ...


@dataclass
class Progress:
    """Counts the trials that have ended, and logs the counts now and then."""

    total: int | None = None
    outcomes: Counter[str] = field(default_factory=lambda: Counter({"pass": 0, "fail": 0, "error": 0}))
    _logged: float = field(default_factory=time.monotonic)

    def count(self, record: Record, trial_id: int) -> None:
        self.outcomes[record.outcome] += 1
        logger.debug("Trial %d, %s: %s %s", trial_id, record.trial.cell.axes["case"], record.outcome, record.cause)
        if time.monotonic() - self._logged > _LOG_EVERY_SECONDS:
            self._logged = time.monotonic()
            logger.info("%s.", self)

    def __str__(self) -> str:
        done, counts = self.outcomes.total(), self.outcomes
        trials = f"{done:,} of {self.total:,} trials" if self.total else counted(done, "trial")
        return f"{trials}: {counts['pass']:,} passed, {counts['fail']:,} failed, {counted(counts['error'], 'error')}"


async def measure(
    store: Store, run: Run, planner: Planner, open_runner: OpenRunner, progress: Progress, stop: Awaitable[str]
) -> None:
    """Does a run's outstanding trials and stores its verdict. `stop` ends it early, with the reason."""
    settings, progress.total = run.plan.settings, planner.remaining
    budget = Budget(settings.max_trials, settings.max_cost)
    resume = "Every finished trial is stored. Do the rest with: " + command("run", f"--resume={run.id}", store.folder)

    async def run_trials() -> None:
        if planner.remaining != 0:
            snapshots = {digest: store.snapshot(run, digest) for digest in run.plan.versions}
            async with open_runner(run.plan, snapshots, (store.folder.resolve(), Path.cwd())) as runner:
                await Engine(planner, runner, partial(store.add, run), settings.concurrency, budget, progress).run()

    trials, stopping = asyncio.create_task(run_trials()), asyncio.ensure_future(stop)
    stopping.add_done_callback(lambda _: trials.cancel())
    try:
        await asyncio.wait([trials])
        interruption = stopping.result() if trials.cancelled() else trials.result()
        logger.info("%s.", progress)
        run.verdict = verdict = planner.verdict(interruption or budget.limit_reached)
        verdict.interrupted = bool(interruption)
        if interruption and verdict.status in ("pass", "measured"):
            verdict.status = "inconclusive"
        if interruption or (verdict.status == "error" and any(c.resume_helps for c in error_causes(store, run))):
            verdict.findings.append(Finding(status="note", subject="resume", text=resume))
        store.save_run(run)
    except MeasurementError as error:
        raise MeasurementError(error.cause, f"{error} {resume}") from error


@dataclass
class _Account:
    """One model's spending. A mean over all models would let a free one vouch for a dear one."""

    spent: float = 0.0
    saved: float = 0.0
    """By shared replies, which the next attempt may not get."""
    priced_attempts: int = 0

    @property
    def mean(self) -> float:
        return (self.spent + self.saved) / max(self.priced_attempts, 1)


@dataclass
class Budget:
    """Keeps a run within its caps on trials and on dollars."""

    max_trials: int | None = None
    max_cost: float | None = None
    started: int = 0
    price_unknown: bool = False
    _accounts: defaultdict[str, _Account] = field(default_factory=lambda: defaultdict(_Account))
    _under_way: Counter[str] = field(default_factory=Counter)

    @property
    def has_trials_left(self) -> bool:
        return self.max_trials is None or self.started < self.max_trials

    def count_trial(self) -> None:
        self.started += 1

    def reserve(self, model: str) -> bool:
        """Sets aside the model's mean cost for one more attempt, if that fits. `charge` releases it."""
        # Attempts start gradually, so that few are paid for before their cost is known.
        too_soon = self._under_way[model] > self._accounts[model].priced_attempts
        if self.max_cost is not None and (self.price_unknown or too_soon or self._exceeds_cap(model)):
            return False
        self._under_way[model] += 1
        return True

    def charge(self, record: Record) -> None:
        model, cost = record.trial.cell.axes["model"], record.usage.cost
        self._under_way[model] -= 1
        if cost is None:
            self.price_unknown = True
        elif cost or record.outcome != "error":
            paid = record.paid.cost or 0
            self._accounts[model].spent += paid
            self._accounts[model].saved += cost - paid
            self._accounts[model].priced_attempts += 1

    @property
    def limit_reached(self) -> str | None:
        if self.max_cost is not None and self.price_unknown:
            return "a model has no known price, so --max-cost cannot be kept (set its `price` in skilltrial.yaml)"
        if any(map(self._exceeds_cap, self._accounts)):
            return f"the cap of ${self.max_cost:g} was reached"
        return None if self.has_trials_left else f"the cap of {self.max_trials:,} trials was reached"

    def _exceeds_cap(self, model: str) -> bool:
        committed = sum(found.spent + self._under_way[name] * found.mean for name, found in self._accounts.items())
        return self.max_cost is not None and committed + self._accounts[model].mean > self.max_cost


class Engine:
    """Keeps a number of trials under way, and gives each temporary error a second attempt at the end.

    A trial that timed out on a busy machine is replayed with nothing else under way, and stored only after that.
    """

    def __init__(
        self,
        planner: Planner,
        runner: Runner,
        keep: Callable[[Record], int],
        concurrency: int,
        budget: Budget,
        progress: Progress,
    ) -> None:
        self._planner = planner
        self._runner = runner
        self._keep = keep
        self._concurrency = concurrency
        self._budget = budget
        self._progress = progress
        self._under_way: dict[asyncio.Future[Record], bool] = {}
        """Whether each is a second attempt."""
        self._finished: asyncio.Queue[asyncio.Future[Record]] = asyncio.Queue()
        self._deferred: list[PlannedTrial] = []
        self._ready: deque[tuple[PlannedTrial, bool]] = deque()
        """The next to start, and whether each is a second attempt."""
        self._to_replay: deque[tuple[Record, bool]] = deque()
        self._stopped_models: dict[str, Record] = {}
        self._errors_in_a_row: Counter[str] = Counter()

    async def run(self) -> None:
        try:
            while self._fill():
                self._collect(await self._finished.get())
                while self._to_replay and not self._under_way:
                    await self._replay_next()
        finally:
            for attempt in self._under_way:
                attempt.cancel()
            unsettled = await asyncio.gather(*self._under_way, return_exceptions=True)
            for record in (*unsettled, *(record for record, _ in self._to_replay)):
                if isinstance(record, Record):
                    waiting = record.retry is Retry.REPLAY
                    self._keep(busy_error(record, "The run ended before its replay.") if waiting else record)

    def _fill(self) -> bool:
        """Starts what can start, and says whether anything is under way."""
        while not self._to_replay and len(self._under_way) < self._concurrency and (self._ready or self._line_up()):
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

    def _collect(self, attempt: asyncio.Future[Record]) -> None:
        was_retry = self._under_way.pop(attempt)
        record = attempt.result()
        self._budget.charge(record)
        if record.retry is Retry.REPLAY:
            self._to_replay.append((record, was_retry))
        else:
            self._settle(record, was_retry)

    def _settle(self, record: Record, was_retry: bool) -> None:
        trial_id = self._keep(record)
        self._watch_model(record)
        if record.retry is Retry.AT_END and not was_retry:
            self._deferred.append(record.trial)
        else:
            self._progress.count(record, trial_id)
            self._planner.observe(record, trial_id)

    async def _replay_next(self) -> None:
        record, was_retry = self._to_replay[0]  # it stays listed, to be stored if the run is interrupted
        logger.info("A trial of %s timed out on a busy machine. Replaying it alone.", record.trial.cell.axes["case"])
        replayed = await self._runner(record)
        self._to_replay.popleft()
        # A fault, such as a lost worker, must neither lose what the trial cost nor bring a fresh attempt.
        if replayed.outcome == "error" and replayed.cause != Cause.BUSY_MACHINE:
            replayed = busy_error(record, f"Its commands could not be replayed: {replayed.detail}")
        self._settle(replayed, was_retry)

    def _watch_model(self, record: Record) -> None:
        model = record.trial.cell.axes["model"]
        may_last = record.retry is Retry.AT_END and record.cause != Cause.SHARED_PORT
        self._errors_in_a_row[model] = self._errors_in_a_row[model] + 1 if may_last else 0
        if record.retry is Retry.STOP_MODEL or self._errors_in_a_row[model] >= _ERRORS_IN_A_ROW_THAT_STOP_A_MODEL:
            self._stopped_models.setdefault(model, record)
