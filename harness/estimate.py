"""Estimates how many trials, tokens and dollars a plan will take, for `--dry-run`.

A cell is priced from its stored trials. Without any, its tokens are guessed from its host and its skill.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from math import fsum, sqrt
from statistics import fmean, stdev
from typing import NamedTuple

from pydantic import BaseModel, Field

from ..agent.hosts.registry import host_named
from ..agent.providers.registry import estimate_cost
from ..agent.providers.settings import ModelSettings
from ..agent.trace import Usage
from .gate.planner import estimate_trials
from .instructions import instructions
from .mutation.planner import estimate_mutation
from .nightly.allowance import expected_trials
from .nightly.planner import cells_tonight
from .planning import Draft
from .race.planner import estimate_race
from .record import Cell, is_baseline
from .run import Finding
from .skills.folders import STORE_FILE
from .store import Store
from .store.usage import PastUsage, past_usage, usage_key
from .suites.history import written_out
from .wording import counted, dollars, percent, tokens

_CHARACTERS_PER_TOKEN = 4
_REPLY_TOKENS = 300
_RESULT_TOKENS = 300
_QUESTION_TOKENS = 1_500
"""One question to the judge."""
_SHORTEST_CACHED_PROMPT = 1_024
_PLAYED_REPLIES = 3
_CHANGED_SKILL_FACTOR = 1.5
"""How far off the tokens of an earlier version of a skill or suite are taken to be."""
_FEW_TRIALS = 5
_LEAST_MARGIN = 0.1
_COUNTS = {"input_tokens", "output_tokens", "cached_tokens"}


class Range(NamedTuple):
    low: float
    likely: float
    high: float


_TURNS, _TRIGGER_TURNS = Range(2, 4, 12), Range(1, 1, 3)
_UNKNOWN_HOST_TOKENS = Range(1_000, 8_000, 20_000)


class Estimate(BaseModel):
    trials: int
    most_trials: int
    tokens: int
    cached_share: float
    """Of the prompt tokens."""
    cost: float | None
    """US dollars for `trials`. Like the other costs, it is None where a price is unknown."""
    cost_low: float | None
    cost_high: float | None
    most_cost: float | None
    """The high end for `most_trials`."""
    measured_cells: int
    """Those that are priced from stored trials."""
    changed_cells: int
    """Those among them whose skill or suite has changed since."""
    guessed_cells: int
    """Those for which the tokens of the model, or of the judge, are a guess."""
    unpriced: list[str]
    notes: list[Finding]
    assuming: str = Field(exclude=True)
    """When `trials` is right, if the run stops on its results."""

    def __str__(self) -> str:
        notes = (f"{note.subject}: {note.text}" for note in self.notes)
        return "\n".join([f"{self._trials()} {self._cost()}", " ".join(self._basis()), *notes])

    def _trials(self) -> str:
        if self.most_trials == self.trials:
            return f"{counted(self.trials, 'trial')}."
        return f"About {self.trials:,} trials if {self.assuming}, and at most {self.most_trials:,}."

    def _cost(self) -> str:
        if self.cost is None:
            return f"The cost is unknown: no price for {', '.join(self.unpriced)}."
        if not self.cost_high:
            return "They cost nothing."
        most = f", or up to {dollars(self.most_cost)} for them all" * (self.most_trials != self.trials)
        span = f"{dollars(self.cost_low)} to {dollars(self.cost_high)}"
        return f"Roughly {dollars(self.cost)} ({span}){most}; --max-cost sets a cap."

    def _basis(self) -> Iterator[str]:
        cached = f", with {percent(self.cached_share)} of the input cached" * bool(self.cached_share)
        yield f"About {tokens(self.tokens)} tokens{cached}."
        if self.measured_cells:
            changed = f", {self.changed_cells:,} of them on an earlier skill or suite" * bool(self.changed_cells)
            yield f"Measured in earlier trials for {counted(self.measured_cells, 'cell')}{changed}."
        if self.guessed_cells:
            yield f"Guessed for {counted(self.guessed_cells, 'cell')}: run a few trials first for a closer estimate."


@dataclass
class _TrialCost:
    """What one trial of a cell is expected to use: the model's part, and the judge's."""

    usage: Usage = field(default_factory=Usage)
    parts: list[Range] = field(default_factory=list)
    """US dollars."""
    cold_start: float = 0
    """What a request costs more while the provider's cache is empty."""
    guessed: bool = False
    unpriced: set[str] = field(default_factory=set)


def estimate(draft: Draft) -> Estimate:
    """Estimates a plan from the store, if there is one."""
    folder = draft.settings.store
    with Store(folder) if (folder / STORE_FILE).exists() else nullcontext() as store:
        counts, most, assuming = _trial_counts(draft, store)
        past = past_usage(store, (usage_key(cell.axes) for cell in draft.cells)) if store else {}
    expected, cap = fsum(counts), draft.settings.max_trials or most
    counts = [count * min(1, cap / expected) if count else 0 for count in counts]
    trials, most = round(fsum(counts)), min(most, cap)

    pasts = [past.get(usage_key(cell.axes)) for cell in draft.cells]
    costs = [_trial_cost(draft, *each) for each in zip(draft.cells, pasts, counts, strict=True)]
    weighted = list(zip(counts, costs, strict=True))
    low, likely, high = (fsum(n * part[end] for n, cost in weighted for part in cost.parts) for end in range(3))
    starts = {(cell.axes["model"], cell.axes["host"]): c.cold_start for cell, c in zip(draft.cells, costs, strict=True)}
    high += fsum(starts.values())
    prompts = fsum(n * cost.usage.input_tokens for n, cost in weighted)
    unpriced = sorted({name for cost in costs for name in cost.unpriced})
    measured = [
        (cell, found) for cell, found, cost in zip(draft.cells, pasts, costs, strict=True) if found and not cost.guessed
    ]
    return Estimate(
        trials=trials,
        most_trials=most,
        tokens=round(prompts + fsum(n * cost.usage.output_tokens for n, cost in weighted)),
        cached_share=fsum(n * cost.usage.cached_tokens for n, cost in weighted) / (prompts or 1),
        cost=None if unpriced else likely,
        cost_low=None if unpriced else low,
        cost_high=None if unpriced else high,
        most_cost=None if unpriced else high * most / (trials or 1),
        measured_cells=len(measured),
        changed_cells=sum(cell.snapshot != found.snapshot for cell, found in measured),
        guessed_cells=len(costs) - len(measured),
        unpriced=unpriced,
        notes=draft.notes,
        assuming=assuming,
    )


def _trial_counts(draft: Draft, store: Store | None) -> tuple[list[float], int, str]:
    """Returns the trials that each cell is expected to get, the most that all can get, and what the first assumes."""
    cells, each = len(draft.cells), draft.settings.trials
    if draft.kind == "gate":
        plan = draft.plan()
        (trials, most), (fewest, _) = estimate_trials(plan), estimate_trials(plan, rate=1)
        assuming = f"the change is a harmless rewording and 9 trials in 10 pass ({fewest:,} if all do)"
        return [trials / cells for _ in draft.cells], most, assuming
    if draft.kind == "mutate":
        return estimate_mutation(draft.plan())
    if draft.settings.race:
        trials, most, assuming = estimate_race(draft.plan())
        return [trials / cells for _ in draft.cells], most, assuming
    counts: list[float] = [each] * cells
    if draft.kind == "nightly":
        tonight = cells_tonight(store, draft.plan())
        counts = [expected_trials(cell.allowance, cell.usual_rate) for cell in tonight]
        for cell in tonight:
            if cell.baseline:
                index = cell.baseline.cell.index
                counts[index] = max(counts[index], counts[cell.cell.index])
    return counts, cells * each, "steady cells stay steady"


def _trial_cost(draft: Draft, cell: Cell, past: PastUsage | None, trials: float) -> _TrialCost:
    snapshot, judge, cost = draft.snapshots[cell.snapshot], draft.settings.judge, _TrialCost()
    case, stored = snapshot.suite.cases[cell.axes["case"]], past.trials if past else []
    doubt = _CHANGED_SKILL_FACTOR if past and past.snapshot != cell.snapshot else 1

    model = _Pricing(cell.axes["model"], draft.settings.models[cell.axes["model"]], cost)
    if stored:
        model.add_measured([trial.agent for trial in stored], fmean(trial.turns for trial in stored), trials, doubt)
    else:
        body = "" if is_baseline(cell.axes) or case.trigger is not None else instructions(snapshot.skill).body
        own = host_named(cell.axes["host"]).own_tokens
        model.add_guess(
            Range(own, own, own) if own else _UNKNOWN_HOST_TOKENS,
            len(case.prompt + body + written_out(case.history)) // _CHARACTERS_PER_TOKEN,
            Range(*(min(turns, case.max_turns) for turns in (_TURNS if case.trigger is None else _TRIGGER_TURNS))),
        )
    if case.calls_judge:
        name = draft.settings.user_model  # the judge, where there is one
        grader = _Pricing(name, draft.settings.models_and_judge[name], cost)
        questions = sum(check.judged for check in case.expect) * (judge.repeats if judge else 0)
        questions += _PLAYED_REPLIES * case.needs_player
        if judged := [trial.judge for trial in stored if trial.judge.input_tokens]:
            grader.add_measured(judged, questions, trials, doubt)
        else:
            grader.add_guessed_questions(questions)
    return cost


@dataclass
class _Pricing:
    """Adds one model's part to the cost of a trial."""

    name: str
    settings: ModelSettings
    total: _TrialCost

    def add_measured(self, usages: list[Usage], requests: float, trials: float, doubt: float) -> None:
        """The range allows for chance both in the stored trials and in those to come."""
        total = sum(usages, Usage())
        mean = _divided(total, len(usages))
        likely = self._dollars(mean, requests, billed=None if total.cost is None else total.cost / len(usages))
        sizes = [usage.input_tokens + usage.output_tokens for usage in usages]
        spread = stdev(sizes) / fmean(sizes) if len(sizes) >= _FEW_TRIALS else 0.5
        factor = doubt * (1 + _LEAST_MARGIN + 2 * spread * sqrt(1 / len(sizes) + 1 / max(trials, 1)))
        self._add(mean, Range(likely / factor, likely, likely * factor))
        if mean.cached_tokens:
            uncached = self._dollars(mean.model_copy(update={"cached_tokens": 0}), requests, billed=likely)
            self.total.cold_start += max(0, uncached - likely) / max(requests, 1)

    def add_guess(self, host_tokens: Range, prompt_tokens: int, turns: Range) -> None:
        """The high end assumes that nothing is cached."""
        guesses = zip(host_tokens, turns, (True, True, False), strict=True)
        ends = [_conversation(own, prompt_tokens, count, cached) for own, count, cached in guesses]
        self._add(ends[1], Range(*map(self._dollars, ends, turns)), guessed=True)

    def add_guessed_questions(self, questions: int) -> None:
        usage = Usage(input_tokens=questions * _QUESTION_TOKENS, output_tokens=questions * _REPLY_TOKENS)
        likely = self._dollars(usage, questions)
        self._add(usage, Range(likely / 3, likely, likely * 3), guessed=True)

    def _add(self, usage: Usage, cost: Range, *, guessed: bool = False) -> None:
        self.total.usage += usage
        self.total.parts.append(cost)
        self.total.guessed |= guessed

    def _dollars(self, usage: Usage, requests: float, billed: float | None = None) -> float:
        """Prices tokens request by request, since long prompts can cost more. Without a price, `billed` serves."""
        requests = max(requests, 1)
        each = _divided(usage, requests)
        cost = estimate_cost(self.name, self.settings, **each.model_dump(include=_COUNTS))
        if cost is None and billed is None:
            self.total.unpriced.add(self.name)
        return (billed or 0) if cost is None else cost * requests


def _divided(usage: Usage, parts: float) -> Usage:
    return Usage(**{name: round(count / parts) for name, count in usage.model_dump(include=_COUNTS).items()})


def _conversation(host_tokens: float, prompt_tokens: int, turns: float, cached: bool) -> Usage:
    """Guesses a trial's tokens. Each request repeats the one before, which a provider may have cached."""
    sizes = [round(host_tokens) + prompt_tokens + turn * (_REPLY_TOKENS + _RESULT_TOKENS) for turn in range(int(turns))]
    repeated = [size for size in (round(host_tokens), *sizes[:-1]) if cached and size >= _SHORTEST_CACHED_PROMPT]
    return Usage(input_tokens=sum(sizes), output_tokens=len(sizes) * _REPLY_TOKENS, cached_tokens=sum(repeated))
