"""Turns the attempts that a mutation score needs into trials, and their records back into results."""

from collections import Counter, defaultdict, deque
from posixpath import basename

from skilltrial.errors import InputError

from ...agent.skills.skill import is_skill_file
from ...fixtures.spec import parts_of
from ..checks.text import TextCheck
from ..record import Cell, Mutant, PlannedTrial, Record
from ..run import Plan, Run, Verdict
from ..store import Store
from ..suites.case import Case
from .effects import Effects
from .rules import CONTROLS, MOST_REPEATS, SPARE_FIXTURES, Attempt, MutationTest, Result, Site
from .verdict import Explainer, mutation_verdict

_Series = tuple[int, int, int | None]
"""A cell, a fixture and a `live_from`: the trials that differ only by chance."""


class MutationPlanner:
    """The planner of `mutate`. The plan's cells are those of the unchanged skill, and then the same for each mutant."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store, self._run, self._plan = store, run, run.plan
        self._originals = [cell for cell in run.plan.cells if not cell.mutant]
        self._mutants = [cell.mutant for cell in run.plan.cells[:: len(self._originals)] if cell.mutant]
        self._suite = store.snapshot(run, self._originals[0].snapshot).suite
        cases = defaultdict(list)
        for cell in self._originals:
            cases[cell.axes["case"]].append(cell.index)
        self._test = MutationTest(list(cases.values()), len(self._mutants), run.plan.settings.trials, self._sites_for)
        self._effects: dict[Attempt, Effects] = {}
        self._under_way: dict[tuple[int, int], Attempt] = {}
        self._numbers: Counter[int] = Counter()
        self._stored = self._stored_trials()
        self.remaining: int | None = None

    def _stored_trials(self) -> dict[_Series, deque[int]]:
        found: dict[_Series, deque[int]] = defaultdict(deque)
        for trial_id, cell, number, *_ in self._store.results(self._run).fetchall():
            if not self._store.has_trace(trial_id):
                raise InputError(
                    f"Run {self._run.id} was pruned, and it needs its traces to carry on. Start a new one."
                )
            trial = self._store.record(trial_id).trial
            found[cell, trial.fixture or number, trial.live_from].append(trial_id)
            self._numbers[cell] = number
        return found

    def next_trial(self) -> PlannedTrial | None:
        while attempt := self._test.next_attempt():
            cell = self._cell_of(attempt)
            if stored := self._stored.get((cell.index, attempt.site.fixture, attempt.live_from)):
                record = self._store.record(trial_id := stored.popleft())
                if record.outcome != "error" or not (record.cause and record.cause.resume_helps):
                    record.outputs = record.outputs and self._store.with_contents(trial_id, record.outputs)
                    self._note(attempt, record, trial_id)
                    continue
                number = record.trial.number
            else:
                self._numbers[cell.index] = number = self._numbers[cell.index] + 1
            self._under_way[cell.index, number] = attempt
            return self._trial(attempt, cell, number)
        return None

    def observe(self, record: Record, trial_id: int) -> None:
        self._note(self._under_way.pop((record.trial.cell.index, record.trial.number)), record, trial_id)

    def verdict(self, stopped: str | None) -> Verdict:
        sites = self._test.sites
        is_observed = all(self._effects[Attempt.baseline(site)].saw_reads for site in sites)
        unused = {each.file for each in self._mutants if is_observed and not any(self._uses(at, each) for at in sites)}
        explainer = Explainer(self._run, self._mutants, self._test, self._effects, unused)
        return mutation_verdict(self._store, explainer, stopped)

    def _cell_of(self, attempt: Attempt) -> Cell:
        version = 0 if attempt.mutant is None else attempt.mutant + 1
        return self._plan.cells[version * len(self._originals) + attempt.site.cell]

    def _trial(self, attempt: Attempt, cell: Cell, number: int) -> PlannedTrial:
        site, live_from = attempt.site, attempt.live_from
        trial = PlannedTrial(cell=cell, number=number, seed=self._plan.seed, fixture=site.fixture, live_from=live_from)
        if attempt == Attempt.baseline(site):
            return trial
        baseline = self._store.record(baseline_id := self._effects[Attempt.baseline(site)].trial_id)
        offer = baseline.offer
        if live_from is not None:
            # A control must have every chance to slip that the mutant had, and so its judge is live too.
            offer = offer.model_copy(update={"replies": offer.replies[:live_from], "judgements": []})
        return trial.model_copy(update={"offer": offer, "follows": baseline_id, "fair_sample": False})

    def _note(self, attempt: Attempt, record: Record, trial_id: int) -> None:
        self._effects[attempt] = effects = Effects.of(record, trial_id)
        trace, outcome, differs = record.trace, record.outcome, False
        if (mutant := record.trial.cell.mutant) and outcome != "error":
            outcome = "fail" if effects.failed_checks else "pass"
            if mutant.kind == "scripts":
                differs = bool(effects.differences(self._effects[Attempt.baseline(attempt.site)]))
        is_live = trace.shared_turns < trace.turns or record.judge_usage.input_tokens > 0
        self._test.record(attempt, Result(outcome, trace.shared_turns, is_live, differs))

    def _sites_for(self, index: int, sites: list[Site]) -> list[Site]:
        """Puts first the trials that used the mutant's file, and leaves out those that are known not to need it."""
        mutant = self._mutants[index]
        used = dict.fromkeys(site for site in sites if self._uses(site, mutant))
        return [*used, *(site for site in sites if site not in used and self._may_use_unseen(site))]

    def _uses(self, site: Site, mutant: Mutant) -> bool:
        """Whether the agent was seen to use the file, or the case's own commands, which are not observed, name it."""
        if is_skill_file(mutant.file) or f"skill/{mutant.file}" in self._effects[Attempt.baseline(site)].files_used:
            return True
        return any(basename(mutant.file) in command for command in self._commands_at(site))

    def _may_use_unseen(self, site: Site) -> bool:
        """Whether a file may be used unobserved there, as by a script that one of the case's commands runs."""
        return bool(self._commands_at(site)) or not self._effects[Attempt.baseline(site)].saw_reads

    def _commands_at(self, site: Site) -> list[str]:
        case = self._case_at(site)
        checks = (part for part in parts_of(case.expect) if isinstance(part, TextCheck))
        return [*case.setup, *(check.command for check in checks if check.command)]

    def _case_at(self, site: Site) -> Case:
        return self._suite.cases[self._originals[site.cell].axes["case"]]


def estimate_mutation(plan: Plan) -> tuple[list[float], int, str]:
    """Returns the trials that each cell is likely to get, the most that all can get, and what the first assumes."""
    fixtures, cells = plan.settings.trials, sum(not cell.mutant for cell in plan.cells)
    mutants = len(plan.cells) // cells - 1
    counts = [max(1, fixtures / cells) if cell.mutant else fixtures + CONTROLS for cell in plan.cells]
    sites = cells * fixtures
    most = cells * (fixtures + SPARE_FIXTURES) + sites + mutants * sites * (MOST_REPEATS + CONTROLS)
    return counts, most, f"each of the {mutants:,} mutants takes a few and no reply can be used twice"
