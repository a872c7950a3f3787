"""Turns a race's requests into trials, and their records back into results."""

from random import Random
from statistics import fmean

from ..record import PlannedTrial, Record
from ..run import Plan, Run, Verdict
from ..store import Store
from ..store.counts import measured_trials
from .planning import Lineup
from .rules import Race, Result
from .verdict import race_verdict

GOOD_RATE = 0.9
CLEAR_GAP = 0.3


class RacePlanner:
    """The planner of `run --race`."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store, self._run = store, run
        self._lineup = Lineup(run.plan)
        self._race = self._lineup.new_race()
        for trial_id in measured_trials(store, run).values():
            if store.has_trace(trial_id):
                self.observe(store.record(trial_id), trial_id)
        self.remaining: int | None = 0 if self._race.is_over else None

    def next_trial(self) -> PlannedTrial | None:
        wanted = self._race.next_trial()
        return wanted and self._lineup.trial(*wanted)

    def observe(self, record: Record, trial_id: int) -> None:
        # The judge's cost is left out, as whoever uses the skill will not pay it.
        used = record.trace.usage
        result = Result(record.outcome == "pass", used.cost, used.input_tokens + used.output_tokens)
        self._race.record(*self._lineup.place(record.trial), None if record.outcome == "error" else result)

    def verdict(self, stopped: str | None) -> Verdict:
        return race_verdict(self._store, self._run, self._lineup, self._race, stopped)


def regraded_verdict(store: Store, run: Run) -> Verdict:
    """Runs a race again on its regraded trials. It is as sound as a new race that a cap stopped where they end."""
    planner = RacePlanner(store, run)
    for (trial_id,) in store.connection.execute(
        "SELECT id FROM trials WHERE run = ? AND latest AND outcome = 'error'", (run.id,)
    ).fetchall():
        planner.observe(store.record(trial_id), trial_id)
    return planner.verdict("the original race ran no more trials")


def estimate_race(plan: Plan) -> tuple[int, int, str]:
    """Simulates the real race on coin tosses. Returns its likely trials, its most, and what the first assumes."""
    lineup, toss, threshold = Lineup(plan), Random(0).random, plan.settings.threshold
    arms = len(lineup.arms)

    def simulate(race: Race, rates: list[float]) -> int:
        trials = 0
        while started := [wanted for _ in range(plan.settings.concurrency) if (wanted := race.next_trial())]:
            trials += len(started)
            for arm, fixture in started:
                race.record(arm, fixture, Result(toss() < rates[arm], dollars=arm))
        return trials

    def mean_trials(rates: list[float]) -> int:
        trials = round(fmean(simulate(lineup.new_race(), rates) for _ in range(max(1, 400 // arms**2))))
        return min(trials, plan.settings.max_trials or trials)

    if threshold:
        likely = mean_trials([threshold - CLEAR_GAP] * (arms - 1) + [threshold + CLEAR_GAP / 2])
        assuming = "only the most expensive is good enough and none is near the threshold"
    else:
        likely = mean_trials([GOOD_RATE - CLEAR_GAP] * (arms - 1) + [GOOD_RATE])
        assuming = f"one is {100 * CLEAR_GAP:.0f} points ahead, {mean_trials([GOOD_RATE] * arms):,} if all are tied"
    return likely, arms * plan.settings.trials, assuming
