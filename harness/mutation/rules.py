"""Decides whether a suite catches each mutant, asking for as few trials as it can. It knows nothing of models or files.

A mutant follows a trial that passed without it, and takes that trial's replies until its requests differ. If it fails,
the model may only have slipped after that point. So it is tried again, and set against controls: trials of the
unchanged skill on the same fixture, with the model live from the same reply on. All mutants share the controls.
"""

from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar

from ..stats.intervals import CaseCounts, Unpaired

CONTROLS = 8
MOST_REPEATS = 8
"""Of a mutant on one fixture."""
LUCK = 0.025
"""The p-value that a catch needs on a mutant's first fixture. The nth fixture on which luck has a say needs 1/n of it.

Two failures in two, against eight controls that all pass, are just enough.
"""
SPARE_FIXTURES = 5
"""How many more fixtures a case gets, one at a time, while none of its trials has passed."""


class Site(NamedTuple):
    """One fixture of one case, under one model, header, host and location."""

    cell: int
    fixture: int


class Attempt(NamedTuple):
    site: Site
    mutant: int | None = None
    """None for the unchanged skill."""
    live_from: int | None = None
    """How many of the baseline's replies it may take. None for all."""
    repeat: int = 0

    @classmethod
    def baseline(cls, site: Site) -> "Attempt":
        return cls(site, live_from=0)


class Result(NamedTuple):
    outcome: Literal["pass", "fail", "error"]
    """For a mutant, `fail` means that one of the suite's own checks failed."""
    replayed: int = 0
    """The replies that it took from the baseline."""
    live: bool = False
    """Whether it called the model."""
    differs: bool = False
    """Whether a mutant's commands gave other results than the baseline's."""


class Comparison(NamedTuple):
    """How a mutant that failed on a fixture did there, and how its controls did."""

    failures: list[Attempt]
    trials: int
    control_failures: int = 0
    controls: int = 0

    def chance(self, more_failures: int = 0) -> float:
        """How likely the mutant is to get so many of the failures by luck: Fisher's exact test, one-sided."""
        passed, trials = self.trials - len(self.failures), self.trials + more_failures
        counts = CaseCounts(self.controls - self.control_failures, self.controls, passed, trials)
        return Unpaired((counts,)).p_value if self.controls else 1


@dataclass
class Evidence:
    """What is known of one mutant so far."""

    is_done: bool = False
    catch: Comparison | None = None
    doubt: Comparison | None = None
    """A fixture on which it always failed, but so did too many of the controls."""
    passes: list[Attempt] = field(default_factory=list)
    failures: list[Attempt] = field(default_factory=list)
    errors: list[Attempt] = field(default_factory=list)


T = TypeVar("T")
_Steps = Generator[list[Attempt], None, T]
"""Yields the attempts that it needs, and goes on once all of them have results."""


class MutationTest:
    """Runs the baseline, and then each mutant until it is decided."""

    def __init__(
        self, cases: list[list[int]], mutants: int, fixtures: int, order: Callable[[int, list[Site]], list[Site]]
    ) -> None:
        """`cases` holds each case's cells. `order` sorts the sites for a mutant, without those that cannot show it."""
        self.results: dict[Attempt, Result] = {}
        self.evidence = [Evidence() for _ in range(mutants)]
        self.failing_cases: list[list[int]] = []
        """Those that never passed in the baseline. If there is one, no mutant is tried."""
        self.sites: list[Site] = []
        """Where the baseline passed."""
        self._cases, self._fixtures, self._order = cases, fixtures, order
        self._unstarted: deque[_Steps[None]] = deque([self._baseline()])
        self._wanted: deque[Attempt] = deque()
        self._waiting: dict[Attempt, list[_Steps[None]]] = {}
        self._missing: Counter[_Steps[None]] = Counter()

    def next_attempt(self) -> Attempt | None:
        """Returns the next to run. It begins a mutant only when no other needs a trial, so a cap cuts few short."""
        while not self._wanted and self._unstarted:
            self._advance(self._unstarted.popleft())
        return self._wanted.popleft() if self._wanted else None

    def record(self, attempt: Attempt, result: Result) -> None:
        self.results[attempt] = result
        for steps in self._waiting.pop(attempt):
            self._missing[steps] -= 1
            if not self._missing[steps]:
                self._advance(steps)

    def _advance(self, steps: _Steps[None]) -> None:
        for attempts in steps:
            missing = [attempt for attempt in attempts if attempt not in self.results]
            for attempt in missing:
                if attempt not in self._waiting:
                    self._wanted.append(attempt)
                self._waiting.setdefault(attempt, []).append(steps)
            self._missing[steps] = len(missing)
            if missing:
                return

    def _baseline(self) -> _Steps[None]:
        cases, fixtures = self._cases, range(1, self._fixtures + 1)
        while cases and fixtures[-1] <= self._fixtures + SPARE_FIXTURES:
            sites = [Site(cell, fixture) for fixture in fixtures for cells in cases for cell in cells]
            yield list(map(Attempt.baseline, sites))
            self.sites += [site for site in sites if self.results[Attempt.baseline(site)].outcome == "pass"]
            passing = {site.cell for site in self.sites}
            cases = [cells for cells in cases if passing.isdisjoint(cells)]
            fixtures = range(fixtures.stop, fixtures.stop + 1)
        self.failing_cases = cases
        if not cases:
            self._unstarted.extend(map(self._try, range(len(self.evidence))))

    def _try(self, mutant: int) -> _Steps[None]:
        found, chances = self.evidence[mutant], 0
        for site in self._affordable(self._order(mutant, self.sites), mutant):
            yield [first := Attempt(site, mutant)]
            result = self._note(first, found)
            chances += result.live or result.outcome == "fail"
            if result.outcome == "fail":
                yield from self._compare(first, found, LUCK / chances)
                if found.catch:
                    break
        found.is_done = True
        if all(each.is_done for each in self.evidence):
            # The same replies without a mutant show what differs between any two runs. They come last, so that a clock
            # which had moved on for any mutant has for them too.
            passes = (attempt for each in self.evidence if not each.catch for attempt in each.passes)
            yield sorted({Attempt(attempt.site) for attempt in passes if self.results[attempt].differs})

    def _affordable(self, sites: list[Site], mutant: int) -> Iterator[Site]:
        """Yields the sites to try. A cell that has cost a live trial gets more only while few have in all."""
        paid: Counter[int] = Counter()
        for site in sites:
            if not paid[site.cell] or paid.total() < self._fixtures:
                yield site
                paid[site.cell] += self.results[Attempt(site, mutant)].live

    def _compare(self, first: Attempt, found: Evidence, bar: float) -> _Steps[None]:
        """Repeats a failure until it is clearly the mutant's, or it has passed more often than it failed."""
        seen = Comparison([first], trials=1)
        controls = [Attempt(first.site, None, self.results[first].replayed, 1 + n) for n in range(CONTROLS)]
        for repeat in range(1, MOST_REPEATS):
            yield [again := first._replace(repeat=repeat)]
            outcome = self._note(again, found).outcome
            if outcome == "error":
                return
            seen = seen._replace(failures=seen.failures + [again] * (outcome == "fail"), trials=seen.trials + 1)
            if 2 * len(seen.failures) < seen.trials:
                return
            if outcome == "fail":
                yield controls
                ended = Counter(self.results[control].outcome for control in controls)
                seen = seen._replace(control_failures=ended["fail"], controls=ended["fail"] + ended["pass"])
                if seen.chance() <= bar:
                    found.catch = seen
                    return
            # Without a pass it would be undecided, and so leave the score, which a slip or two must not achieve.
            has_passed = len(seen.failures) < seen.trials
            if has_passed and seen.controls and seen.chance(more_failures=MOST_REPEATS - seen.trials) > bar:
                return
        if len(seen.failures) == seen.trials:
            found.doubt = seen

    def _note(self, attempt: Attempt, found: Evidence) -> Result:
        result = self.results[attempt]
        {"pass": found.passes, "fail": found.failures, "error": found.errors}[result.outcome].append(attempt)
        return result
