"""Estimates how many trials and dollars a plan will take, for `--dry-run`."""

from statistics import fmean

from pydantic import BaseModel, Field

from ..agent.providers.registry import estimate_cost
from .gate.planner import estimate_trials
from .instructions import instructions
from .planning import Draft
from .race.planner import estimate_race
from .record import Cell
from .run import Finding
from .wording import counted, dollars

_CHARACTERS_PER_TOKEN = 4
_TURNS = 3
_TOOLS_AND_RESULTS_TOKENS = 1_500
_REPLY_TOKENS = 300


class Estimate(BaseModel):
    trials: int
    most_trials: int
    cost: float | None
    """US dollars for `trials`, or None where a price is unknown."""
    unpriced: list[str]
    notes: list[Finding]
    assuming: str = Field("the change is harmless", exclude=True)
    """When `trials` is right, if the run stops on its results."""

    def __str__(self) -> str:
        trials = f"{counted(self.trials, 'trial')}."
        if self.most_trials != self.trials:
            trials = f"About {self.trials:,} trials if {self.assuming}, and at most {self.most_trials:,}."
        cost = f"The cost is unknown: no price for {', '.join(self.unpriced)}."
        if self.cost is not None:
            cost = f"Roughly {dollars(self.cost)}, assuming {_TURNS} turns a trial; --max-cost sets a cap."
        return "\n".join([f"{trials} {cost}", *(f"{note.subject}: {note.text}" for note in self.notes)])


def estimate(draft: Draft) -> Estimate:
    settings, extra = draft.settings, {}
    trials = most = len(draft.cells) * settings.trials
    if draft.kind == "gate":
        trials, most = estimate_trials(draft.plan())
    elif settings.race:
        trials, most, extra["assuming"] = estimate_race(draft.plan())
    trials, most = (min(count, settings.max_trials or count) for count in (trials, most))
    unpriced: set[str] = set()
    costs = [_trial_cost(draft, cell, unpriced) for cell in draft.cells]
    cost = None if unpriced else trials * fmean(costs or [0])
    return Estimate(trials=trials, most_trials=most, cost=cost, unpriced=sorted(unpriced), notes=draft.notes, **extra)


def _trial_cost(draft: Draft, cell: Cell, unpriced: set[str]) -> float:
    snapshot, judge = draft.snapshots[cell.snapshot], draft.settings.judge
    case, model = snapshot.suite.cases[cell.axes["case"]], cell.axes["model"]
    prompt = len(case.prompt + instructions(snapshot.skill).body) // _CHARACTERS_PER_TOKEN
    calls = [(model, draft.settings.models[model], _TURNS, prompt + _TOOLS_AND_RESULTS_TOKENS)]
    if judge and case.needs_judge:
        rubrics = sum(check.judged for check in case.expect)
        calls.append((judge.model, judge, rubrics * judge.repeats, _TOOLS_AND_RESULTS_TOKENS))
    total = 0.0
    for name, settings, count, tokens in calls:
        cost = estimate_cost(name, settings, input_tokens=tokens, output_tokens=_REPLY_TOKENS)
        if cost is None:
            unpriced.add(name)
        total += count * (cost or 0)
    return total
