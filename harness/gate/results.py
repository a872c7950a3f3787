"""Reduces a trial to what the gate's tests look at: only what went wrong in it.

A check that always holds is never among the failures, so adding one cannot move any test.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple, Self

from ..record import Record
from ..stats.sequential import Count

Side = Literal["old", "new"]


class Kind(IntEnum):
    """The ways in which a trial can go wrong."""

    TRIAL = 1
    """It did not pass."""
    ERROR = 2
    """It ended in an error that the skill can cause, such as an overflow of the context."""
    LOADING = 3
    SCRIPT = 4
    CHECK = 5
    STATEMENT = 6
    """A check that a judge model decides."""


class Failure(NamedTuple):
    kind: Kind
    position: int = 0
    """A check's place in its case. Two checks can share a name."""
    name: str = ""
    """A check's label, or a script's path."""


NOT_PASSED = Failure(Kind.TRIAL)
ERRORED = Failure(Kind.ERROR)
NOT_LOADED = Failure(Kind.LOADING)


@dataclass(frozen=True, slots=True)
class Result:
    """One side of a pair."""

    failures: frozenset[Failure] = frozenset()
    measured: bool = True
    statements: int = 0
    """How many of its checks a judge decided."""
    tokens: int = 0
    cost: float | None = None
    trial_id: int = 0
    stored: bool = False
    """Whether it is an earlier run's trial, or took replies from one."""
    free: bool = False
    """Whether it made no call of its own to the agent's model."""
    count_stored: Count | None = None
    """For a stored trial that stands for the old side, how all of its unit's stored trials did."""

    @classmethod
    def of(cls, record: Record, trial_id: int, *, count_scripts: bool = True) -> Self:
        stored, free = record.took_stored_replies, record.made_no_call
        if record.outcome == "error":
            blame = {NOT_PASSED, ERRORED} if record.cause and record.cause.from_skill else ()
            return cls(frozenset(blame), measured=False, trial_id=trial_id, stored=stored, free=free)
        failures = {
            Failure(Kind.STATEMENT if check.judged else Kind.CHECK, position, check.label)
            for position, check in enumerate(record.checks)
            if check.held is False
        }
        if failures:
            failures.add(NOT_PASSED)
        if record.trigger is None and record.skill_loaded is False:
            failures.add(NOT_LOADED)
        if count_scripts:
            failures.update(Failure(Kind.SCRIPT, name=path) for path in record.scripts_failed)
        usage, statements = record.trace.usage, sum(check.judged for check in record.checks)
        tokens = usage.input_tokens + usage.output_tokens
        return cls(frozenset(failures), True, statements, tokens, usage.cost, trial_id, stored, free)

    @property
    def passed(self) -> bool:
        return self.measured and NOT_PASSED not in self.failures

    @property
    def score(self) -> float:
        """1 for a pass. Otherwise the share of judged statements that held, provided that every other check did."""
        if not self.statements or self.count(Kind.CHECK):
            return self.passed
        return 1 - self.count(Kind.STATEMENT) / self.statements

    def count(self, *kinds: Kind) -> int:
        return len([failure for failure in self.failures if failure.kind in kinds])


class Pair(NamedTuple):
    """Both sides' results on one fixture."""

    old: Result | None
    """None where there is no old version, or where nothing went wrong in `new` and it was not needed."""
    new: Result

    @property
    def flawless(self) -> bool:
        return all(side.measured and not side.failures for side in self if side)

    @property
    def live(self) -> bool:
        """Whether it shows today's model. Only such a pair can count towards a regression."""
        return not any(side.stored for side in self if side)

    @property
    def measured(self) -> bool:
        """Whether each side that ran passed or failed, so that everything about them can be compared."""
        return self.new.measured and (self.old is None or self.old.measured)

    @property
    def counts(self) -> bool:
        """Whether it is evidence. An error that the skill can cause is, when the other side avoided it."""
        if self.measured or self.old is None:
            return self.measured
        return (self.old.measured and ERRORED in self.new.failures) or (
            self.new.measured and ERRORED in self.old.failures
        )
