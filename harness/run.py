"""Describes what a run set out to measure, and what it concluded."""

from collections import Counter
from collections.abc import Container, Iterable
from datetime import datetime
from functools import cached_property
from typing import Literal

from pydantic import BaseModel

from .record import NO_VALUE, Axes, Cell, MutantKind
from .settings import Kind, Settings

Status = Literal["pass", "measured", "regression", "error", "inconclusive"]
"""A run is `measured` when trials failed and no threshold says whether that is acceptable."""

WORST_FIRST: tuple[Status, ...] = ("regression", "error", "inconclusive", "measured", "pass")

_EXIT_CODES: dict[Status, int] = {"pass": 0, "measured": 0, "regression": 1, "error": 3, "inconclusive": 4}


def worst_status(statuses: Iterable[str]) -> Status:
    found = set(statuses)
    for status in WORST_FIRST:
        if status in found:
            return status
    return "pass"


class Drop(BaseModel):
    """How a pass rate fell from night to night."""

    reference: float
    recent: float
    sudden: bool
    last_good: str
    began: str
    """The ids of the last good night, and of the first that was measured after it."""
    changed: list[str]
    """What differs from the last good night."""


class Finding(BaseModel):
    status: Status | Literal["note"]
    subject: str
    """What it is about: a skill, a model, a cell."""
    text: str
    trials: list[int] = []
    """Stored trials that show it."""
    since: str | None = None
    """When a nightly drop or error began. Only findings that have it become alerts."""
    objection: str = ""
    """In a gate, a few words for what the author can accept with --accept-suite."""
    untested: bool = False
    """Whether the objection is that no trial tested a change."""
    cells: list[int] = []
    """At night, the cells that it is about."""
    drop: Drop | None = None

    def urgency(self, night: str) -> tuple[bool, float]:
        """Sorts a night's faults: first those that are new on it, then the deepest drop."""
        return self.since != night, self.drop.recent - self.drop.reference if self.drop else 0


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    return list({finding.model_dump_json(): finding for finding in findings}.values())


class ArmResult(BaseModel):
    """What became of one arm of a race."""

    axes: Axes
    state: Literal["open", "dropped", "good-enough", "withdrawn"]
    passed: int
    failed: int
    errors: int
    mean_cost: float | None
    """US dollars a trial, without the judge's."""
    mean_tokens: float | None


class Gain(BaseModel):
    """The winner's pass rate minus the runner-up's, with a 95% interval, on fixtures that did not choose them."""

    over: Axes
    pairs: int
    mean: float
    low: float
    high: float


class RaceResult(BaseModel):
    best: Axes | None = None
    tied: list[Axes] = []
    margin: float
    gain: Gain | None = None
    more_trials: int | None = None
    """If it was cut short, about how many more trials each open arm needs."""
    arms: list[ArmResult]


MutantOutcome = Literal["caught", "survived", "no-effect", "undecided"]
Reason = Literal[
    "caught", "unnoticed", "worked-around", "not-needed", "not-reached", "not-used", "flaky", "error", "not-tried"
]


class MutantResult(BaseModel):
    """What became of one mutant."""

    file: str
    line: int
    change: str
    outcome: MutantOutcome
    kind: MutantKind
    operator: str
    reason: Reason
    detail: str = ""
    """The checks that caught it, or what was seen instead."""
    case: str | None = None
    trial: int | None = None
    """A stored trial that shows it."""


class Mutation(BaseModel):
    """The mutants of a mutation score."""

    mutants: list[MutantResult]

    @property
    def score(self) -> float | None:
        """The share of the decided mutants that were caught. One that had no effect is decided, and was not caught."""
        return self.count("caught") / self.decided if self.decided else None

    @property
    def decided(self) -> int:
        return len(self.mutants) - self.count("undecided")

    def count(self, outcome: MutantOutcome) -> int:
        return sum(mutant.outcome == outcome for mutant in self.mutants)

    def where(self, **fields: str) -> "Mutation":
        """Keeps the mutants that have these values."""
        return Mutation(mutants=[mutant for mutant in self.mutants if fields.items() <= vars(mutant).items()])


class Verdict(BaseModel):
    status: Status
    headline: str
    answer: str = ""
    """The sentences with which the run's report opens, once it has been written."""
    findings: list[Finding] = []
    interrupted: bool = False
    waived: bool = False
    """The settings let this status through."""
    race: RaceResult | None = None
    mutation: Mutation | None = None

    @property
    def exit_code(self) -> int:
        if self.interrupted:
            return 130
        return 0 if self.waived else _EXIT_CODES[self.status]


class SkillVersion(BaseModel):
    name: str
    origin: str
    skill_digest: str
    suite_digest: str
    git_commit: str | None


class Change(BaseModel):
    """What a gate must test in one skill. Paths are as in `Record.files_used`."""

    files: list[str] = []
    """SKILL.md is among them only if more than its description changed."""
    scripts: list[str] = []
    """Those of the files that must be run to be tested."""
    removed: list[str] = []
    """Those that only the old side has."""
    description: bool = False
    choice_cases: list[str] = []
    """The cases in which the model chooses a skill by its description."""
    seen_cases: list[str] = []
    """The cases that a search for a better skill can fit itself to, so that they cannot show a gain."""
    new_cases: list[str] = []
    new_skill: bool = False
    plugin: str = ""
    """The folder of the plugin that it is, or is part of."""
    name: str = ""
    """Its folder's name. Empty for a plugin's own suite."""


class Regraded(BaseModel):
    """The run whose trials a regrade grades again."""

    run: str
    kind: Kind
    cells: list[int]
    """For each of the regrade's cells, its place in that run."""
    confined: bool
    """Whether the checks' commands run in the sandbox now. `Plan.confined` speaks of the trials."""


class SampleSize(BaseModel):
    """How many trials a night gave a cell that it could stop early, because the cell had been steady."""

    first: int
    """Those that it was to get whatever happened. Only they are a sample of a fixed size."""
    trials: int
    """Those that its results called for."""
    usual_rate: float
    """Its pass rate in the week before."""


class Plan(BaseModel):
    """All that a resume or a worker needs besides the snapshots. It names keys and holds none."""

    kind: Kind = "run"
    seed: int
    cells: list[Cell]
    versions: dict[str, SkillVersion]
    """By snapshot digest."""
    settings: Settings
    """The settings in force, with the command line applied."""
    confined: bool = True
    product_version: str
    folder: str = ""
    """Where the command was given. The skills' origins start from there."""
    settings_file: str = ""
    notes: list[Finding] = []
    """What was left out of the plan, and why."""
    changes: dict[str, Change] = {}
    """In a gate, what changed in each skill."""
    accept_suite: bool = False
    """Whether the author accepts the gate's objections."""
    gain_attempt: int = 0
    """In a gate that must confirm a gain, its place among the attempts since the last gain that was confirmed."""
    regraded: Regraded | None = None
    variants: dict[str, str] = {}
    """The folder of each value of the `variant` axis, the target's first."""
    race: bool = False
    sample_sizes: dict[int, SampleSize] = {}
    """By cell. A night fills them in as it ends."""

    def trials_for(self, cell: Cell) -> int:
        """Says how many trials a cell should have."""
        return self.sample_sizes[cell.index].trials if cell.index in self.sample_sizes else self.settings.trials

    def stopped_early(self, cell: Cell, measured: int) -> bool:
        """Says whether a cell with this many passes and failures needed no more, though it could have had more."""
        return self.trials_for(cell) <= measured < self.settings.trials

    @property
    def trial_count(self) -> int:
        return sum(map(self.trials_for, self.cells))

    @property
    def from_gate(self) -> bool:
        """Whether a gate chose the trials, which stops on their results."""
        return (self.regraded or self).kind == "gate"

    @property
    def stopped_by(self) -> Literal["gate", "race", "mutation score", ""]:
        """What stopped the trials on their results, if anything. Intervals for a fixed number of them are then void."""
        if self.kind == "mutate":
            return "mutation score"
        return "gate" if self.from_gate else "race" if self.race else ""

    @cached_property
    def varying_axes(self) -> set[str]:
        values = Counter(axis for axis, _ in {pair for cell in self.cells for pair in cell.axes.items()})
        return {axis for axis, count in values.items() if count > 1}

    def name_of(self, axes: Axes, without: Container[str] = ()) -> str:
        """Names a cell by its skill, case and model, and each other axis that varies."""
        named = {"skill", "case", "model", *self.varying_axes}
        values = (value for axis, value in axes.items() if axis in named and axis not in without)
        return " · ".join(value for value in values if value != NO_VALUE)


class Run(BaseModel):
    id: str
    started: datetime
    plan: Plan
    verdict: Verdict | None = None
    """None while it is under way, or if it was killed."""
