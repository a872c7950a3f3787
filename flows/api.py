"""The Python API, for a script, a test or a notebook. `import skilltrial` gives these names."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from skilltrial.errors import InputError

from ..harness import DEFAULT_STORE
from ..harness.run import Finding, MutantResult, Verdict
from ..harness.settings import Kind, given_options
from ..harness.store import Store
from .job import Job

if TYPE_CHECKING:
    import pandas as pd

    from ..reports.summary import Summary

__all__ = ["Results", "gate", "load", "mutate", "regrade", "run"]


@dataclass(frozen=True, eq=False)
class Results:
    """What a run, a gate, a night, a regrade or a mutation score found."""

    run: str
    verdict: Verdict | None
    """Its `status`, `headline`, `findings` and `exit_code`. None if the run never finished."""
    notes: list[Finding]
    """What was left out of the run, and why."""
    cells: "pd.DataFrame" = field(repr=False)
    """One row a cell: its axes, `passed`, `failed`, `errors`, `rate`, `low`, `high`, `causes`, ..."""
    trials: "pd.DataFrame" = field(repr=False)
    """One row a trial: the `id` that `show` takes, its axes, `outcome`, `cause`, `score`, ..."""

    @property
    def best(self) -> dict[str, str] | None:
        """The winner of a race, by the axes that varied. `verdict.race` has the rest of its answer."""
        return self.verdict.race.best if self.verdict and self.verdict.race else None

    @property
    def score(self) -> float | None:
        """The share of the decided mutants that the suite caught. None unless `mutate` decided any."""
        return self.verdict.mutation.score if self.verdict and self.verdict.mutation else None

    @property
    def mutants(self) -> list[MutantResult]:
        """Each mutant's `file`, `line`, `change`, `outcome` and `reason`."""
        return self.verdict.mutation.mutants if self.verdict and self.verdict.mutation else []

    @classmethod
    def of(cls, summary: "Summary") -> Self:
        return cls(summary.run.id, summary.run.verdict, summary.run.plan.notes, summary.cells, summary.trials)


def run(*targets: str | PathLike[str], **options: Any) -> Results:
    """Runs and stores suites, as `skilltrial run --direct` does.

    The options are the command's, such as `model`, `header` and `max_cost`. One that can repeat takes a value or a
    list. Bad input raises `InputError`. A failed run is returned like any other: look at its `verdict`.
    """
    return _complete("run", targets, options)


def gate(*targets: str | PathLike[str], **options: Any) -> Results:
    """Says whether a change broke a skill, as `skilltrial gate --direct` does. Give it `base` or `self_check`."""
    return _complete("gate", targets, options)


def mutate(skill: str | PathLike[str] = ".", **options: Any) -> Results:
    """Plants small breaks in a skill and says which its suite catches, as `skilltrial mutate --direct` does."""
    return _complete("mutate", (skill,), options)


def regrade(run: str | None = None, *, skill: str | PathLike[str] | None = None, **options: Any) -> Results:
    """Applies today's checks to a stored run, by default the latest, as `skilltrial regrade` does."""
    with Job("regrade", [skill] if skill else [], given_options("regrade", options), regrade=run) as job:
        return Results.of(job.complete())


def load(run: str | None = None, *, store: str | PathLike[str] = DEFAULT_STORE) -> Results:
    """Reads a stored run, by default the latest."""
    from ..reports.summary import summarize

    with Store(Path(store)) as opened:
        return Results.of(summarize(opened, opened.run(run)))


def _complete(kind: Kind, targets: tuple[str | PathLike[str], ...], written: dict[str, Any]) -> Results:
    options = given_options(kind, written)
    if not all(isinstance(target, str | PathLike) for target in targets):
        raise InputError(f"Give each target as an argument of its own, as in {kind}(*folders).")
    if "dask" in options:
        raise InputError(f"Dask works through Prefect. Call the flow instead: from skilltrial.flows import {kind}")
    with Job(kind, targets, options) as job:
        return Results.of(job.complete())
