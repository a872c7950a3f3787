"""Plans, runs and judges `regrade`, which applies today's checks to a stored run's trials.

A regrade is a run of its own. It has the stored skills with today's suites, and never opens an agent's model.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from skilltrial.causes import Cause
from skilltrial.errors import InputError, MeasurementError
from skilltrial.version import VERSION

from ..agent.providers.registry import check_model_name
from ..agent.sandbox import Policy
from ..fixtures.tree import differing, part_at
from .evaluation import Evaluation
from .gate.changes import with_name
from .race.planner import regraded_verdict
from .record import Cell, Outcome, PlannedTrial, Record
from .replay import folder_of
from .run import Finding, Plan, Regraded, Run, Verdict, distinct
from .runner import JudgeOnDemand, Runner, as_runner, case_of, policy_for, trial_of
from .settings import Options, Settings, load_settings
from .skills.reader import SnapshotReader
from .skills.snapshot import Snapshot
from .skills.targets import Source, source_at, sources_of
from .store import Store
from .store.counts import measured_trials
from .suites.case import Case
from .trial.grading import is_from_extension, runs_command
from .trial.regrade import StoredTrial, regrade_trial
from .trial.staging import Staging
from .trial.suite_python import SuitePython
from .wording import counted, listed

_AS_THEY_RAN = ("models", "headers", "hosts", "locations", "lift", "trials", "margin", "header_templates")


class OutcomeChange(NamedTuple):
    """A trial whose outcome is not what it was."""

    cell: Cell
    number: int
    then: Outcome
    now: Outcome
    trial_then: int
    trial_now: int


def original_run(store: Store, run_id: str | None) -> Run:
    """Finds the run to regrade. A regrade stands for the run that it came from, which holds the evidence."""
    run = store.run(run_id)
    if run.plan.kind == "mutate":
        raise InputError(
            f"Run {run.id} is a mutation score, whose checks chose its trials. Run `skilltrial mutate` again, "
            "or name another run: `skilltrial runs` lists them."
        )
    return store.run(run.plan.regraded.run) if run.plan.regraded else run


def start_regrade(store: Store, run: Run, named: Plan, targets: list[str], options: Options) -> Run:
    """Stores a plan to grade a run's trials with the suites on disk.

    `named` is the plan of that run or of a regrade of it, whose judge is kept. `targets` names skills that have moved.
    """
    old, settings = run.plan, _settings_for(named, options)
    reader, moved = SnapshotReader(settings.skills), sources_of(targets)
    snapshots: dict[str, Snapshot] = {}
    left_out: dict[str, set[str]] = {}
    notes = list(_changed_axes(old, load_settings(options)))
    for digest, skill in old.versions.items():
        try:
            today = reader.snapshot(_source_of(old, digest, moved))
            snapshots[digest] = graded = _with_todays_suite(store, run, digest, today)
            left_out[digest], found = _differences(old, digest, graded, today, _stored_cases(store, run, digest))
            notes += found
        except InputError as error:
            snapshots.pop(digest, None)
            notes.append(Finding(status="error", subject=skill.name, text=str(error)))

    cells, old_cells = [], []
    for cell in old.cells:
        if (snapshot := snapshots.get(cell.snapshot)) and cell.axes["case"] not in left_out[cell.snapshot]:
            case = snapshot.suite.cases[cell.axes["case"]]
            if case.needs_judge and not settings.judge:
                raise InputError(f"Case {case.name} has a rubric, and no model is named to grade it. Add --judge.")
            now = {"snapshot": snapshot.digest, "known_failure": case.known_failure, "trigger": case.trigger}
            cells.append(cell.model_copy(update={"index": len(cells), **now}))
            old_cells.append(cell.index)
    if not cells:
        raise InputError("\n".join([f"Run {run.id} has no case to grade again.", *(note.text for note in notes[:20])]))

    versions = {
        snapshot.digest: old.versions[digest].model_copy(update={"suite_digest": snapshot.suite_digest})
        for digest, snapshot in snapshots.items()
    }
    plan = Plan(
        kind="regrade",
        regraded=Regraded(run=run.id, kind=old.kind, cells=old_cells, confined=settings.sandbox),
        sample_sizes={new: old.sample_sizes[index] for new, index in enumerate(old_cells) if index in old.sample_sizes},
        seed=old.seed,
        cells=cells,
        versions=versions,
        settings=settings,
        confined=old.confined,
        variants=old.variants,
        race=old.race,
        product_version=VERSION,
        notes=distinct(notes),
    )
    return store.start_run(plan, list(snapshots.values()))


def _settings_for(old: Plan, options: Options) -> Settings:
    """Takes today's settings. A store can come from anywhere, so it may name the judge but not its server or key."""
    settings = load_settings(options)
    if not settings.judge and (judge := old.settings.judge):
        settings = load_settings({**options, "judge": judge.model})
        settings.judge = settings.judge and settings.judge.model_copy(update={"repeats": judge.repeats})
    if settings.judge:
        check_model_name(settings.judge.model)
    if settings.threshold is None:
        settings.threshold = old.settings.threshold
    return settings.model_copy(
        update={name: getattr(old.settings, name) for name in _AS_THEY_RAN} | {"max_trials": None}
    )


def _source_of(old: Plan, digest: str, moved: list[Source]) -> Source:
    name, names = old.versions[digest].name, {skill.name for skill in old.versions.values()}
    for source in moved:
        if source.name == Path(name).name or len(moved) == len(names) == 1:
            return source
    if source := source_at(folder := folder_of(digest, old)):
        return source
    raise InputError(f"{folder}: holds no SKILL.md. Name the skill's folder with --skill.")


def _with_todays_suite(store: Store, run: Run, digest: str, today: Snapshot) -> Snapshot:
    try:
        then = store.snapshot(run, digest)
    except InputError:  # it was pruned, as each of its trials will say
        return replace(today, origin=run.plan.versions[digest].origin)
    renamed = any(cell.renamed_to for cell in run.plan.cells if cell.snapshot == digest)
    return replace(then, evals=with_name(today, then.name) if renamed else today.evals)


def _stored_cases(store: Store, run: Run, digest: str) -> dict[str, Case]:
    with suppress(InputError):
        return store.snapshot(run, digest).suite.cases
    return {}


def _changed_axes(old: Plan, today: Settings) -> Iterator[Finding]:
    """Says where the settings file now asks for what the run did not try."""
    for name in ("models", "headers", "hosts", "locations"):
        ran = getattr(old.settings, name)
        if name in today.model_fields_set and (new := [each for each in getattr(today, name) if each not in ran]):
            text = f"These {name} in the settings were not in the run, and need a new one: {listed(new)}."
            yield Finding(status="note", subject="settings", text=text)


def _differences(
    old: Plan, digest: str, graded: Snapshot, today: Snapshot, cases_then: Mapping[str, Case]
) -> tuple[set[str], list[Finding]]:
    """Returns the cases to leave out, and says what a regrade cannot speak for.

    `graded` is the stored skill with today's suite, and `today` is all as it is on disk.
    """
    skill, cells = old.versions[digest], [cell for cell in old.cells if cell.snapshot == digest]
    ran, cases = {cell.axes["case"] for cell in cells}, graded.suite.cases
    is_variant = skill.origin in list(old.variants.values())[1:]
    is_on_disk = not is_variant and not all(cell.axes.get("side") == "old" for cell in cells)

    def has_new_input(case: Case) -> bool:
        return any(
            part_at(path, graded.inputs_on_offer) != part_at(path, today.inputs_on_offer) for path in case.from_skill
        )

    gone = ran.difference(cases)
    open_then = {cell.axes["case"] for cell in cells if not cell.held_out and old.kind == "run"}
    held_out = {name for name in open_then - gone if cases[name].held_out}
    outdated = {name for name in ran - gone - held_out if is_on_disk and has_new_input(cases[name])}
    neighbours = differing(graded.siblings, today.siblings) if is_on_disk and graded.siblings else []
    lists = {
        "These cases are no longer in the suite, and were left out": gone,
        "These cases are now held out, and were left out": held_out,
        "These cases are new, and need a new run": cases.keys() - cases_then.keys() if cases_then else (),
        "These neighbouring skills have changed since, and the trials ran beside the older ones": neighbours,
    }
    texts = [*today.suite.warnings, *(f"{text}: {listed(sorted(names))}." for text, names in lists.items() if names)]
    if is_on_disk and today.skill_digest != skill.skill_digest:
        texts.append("The skill has changed since. These trials ran the older version.")
    found = [Finding(status="note", subject=skill.name, text=text) for text in texts]
    if outdated:
        text = f"These cases copy a file of the skill that has changed, and need a new run: {listed(sorted(outdated))}."
        found.append(Finding(status="error", subject=skill.name, text=text))
    return gone | held_out | outdated, found


class _Pair(NamedTuple):
    """A stored trial, and its regrade if that is done."""

    cell: Cell
    number: int
    then: "_Row"
    now: "_Row | None"


class _Row(NamedTuple):
    id: int
    outcome: Outcome
    cause: str
    detail: str
    checks: str


def _pairs(store: Store, run: Run) -> list[_Pair]:
    regraded = run.plan.regraded
    assert regraded

    def rows(run_id: str) -> dict[tuple[int, int], _Row]:
        query = f"SELECT cell, number, {', '.join(_Row._fields)} FROM trials WHERE run = ? AND latest ORDER BY 2, 1"
        return {(cell, number): _Row(*row) for cell, number, *row in store.connection.execute(query, (run_id,))}

    cells, now = dict(zip(regraded.cells, run.plan.cells, strict=True)), rows(run.id)
    return [
        _Pair(cells[index], number, then, now.get((cells[index].index, number)))
        for (index, number), then in rows(regraded.run).items()
        if index in cells
    ]


def outcome_changes(store: Store, run: Run) -> list[OutcomeChange]:
    """Lists the trials of a regrade that ended otherwise than in the run that it came from."""
    return [
        OutcomeChange(cell, number, then.outcome, now.outcome, then.id, now.id)
        for cell, number, then, now in _pairs(store, run)
        if now and now.outcome != then.outcome
    ]


class RegradePlanner(Evaluation):
    """The planner of `regrade`. It judges as `run` does, since a gate's or a night's verdict needs new trials."""

    def __init__(self, store: Store, run: Run) -> None:
        super().__init__(store, run)
        done = measured_trials(store, run)
        trials = [
            PlannedTrial(cell=pair.cell, number=pair.number, seed=run.plan.seed)
            for pair in _pairs(store, run)
            if (pair.cell.index, pair.number) not in done
        ]
        self._trials = iter(trials)
        self.remaining: int | None = len(trials)

    def verdict(self, stopped: str | None) -> Verdict:
        regraded, changes = self._run.plan.regraded, outcome_changes(self._store, self._run)
        assert regraded
        verdict = super().verdict(stopped or "the original run lacks them")
        pairs = _pairs(self._store, self._run)
        if regraded.kind == "gate":
            verdict = self._of_gate(self._store.run(regraded.run), pairs, verdict)
        elif self._run.plan.race:
            verdict = regraded_verdict(self._store, self._run)
        changed = f"{counted(len(changes), 'outcome')} changed" if changes else "No outcome changed"
        verdict.headline = f"{changed} since {regraded.run}. {verdict.headline}"
        verdict.findings = [*self._changed_cases(pairs), *verdict.findings, *self._changed_outcomes(changes)]
        return verdict

    def _of_gate(self, gate: Run, pairs: list[_Pair], as_run: Verdict) -> Verdict:
        """Keeps a gate's verdict only if no check changed, since other results might have needed more trials."""
        same = all(now and (now.outcome, now.checks) == (then.outcome, then.checks) for _, _, then, now in pairs)
        errors = [finding for finding in as_run.findings if finding.status == "error"]
        if same and gate.verdict and len(self._run.plan.cells) == len(gate.plan.cells):
            headline = f"Every check ended as it did, so the gate's verdict stands: {gate.verdict.headline}"
            return Verdict(status=gate.verdict.status, headline=headline, findings=errors, waived=gate.verdict.waived)
        headline = "A gate stops on its results, so only a new gate can give a verdict with these checks."
        return Verdict(status="error" if errors else "inconclusive", headline=headline, findings=errors)

    def _changed_cases(self, pairs: list[_Pair]) -> Iterator[Finding]:
        cases = {
            f"{cell.axes['skill']} · {cell.axes['case']}": now.detail
            for cell, _, _, now in pairs
            if now and now.cause == Cause.CASE_CHANGED
        }
        for subject, detail in cases.items():
            yield Finding(status="note", subject=subject, text=detail)

    def _changed_outcomes(self, changes: list[OutcomeChange]) -> Iterator[Finding]:
        groups: dict[tuple[str, Outcome, Outcome], list[int]] = defaultdict(list)
        for change in sorted(changes, key=lambda change: change.cell.index):
            groups[self._run.plan.name_of(change.cell.axes), change.then, change.now].append(change.trial_now)
        for (subject, then, now), trials in groups.items():
            text = f"{counted(len(trials), 'trial')} went from {then} to {now}."
            yield Finding(status="note", subject=subject, text=text, trials=trials[:1])


@asynccontextmanager
async def open_regrader(
    store: Store, run: Run, plan: Plan, snapshots: Mapping[str, Snapshot], hidden: tuple[Path, ...]
) -> AsyncIterator[Runner]:
    """Opens a runner that grades stored trials. It prepares a sandbox or a judge only when a trial needs one."""
    assert plan.regraded
    original, settings = store.run(plan.regraded.run), plan.settings
    pairs = {(pair.cell.index, pair.number): pair.then.id for pair in _pairs(store, run)}
    today = plan.model_copy(update={"confined": plan.regraded.confined})
    cases_then = cache(partial(_stored_cases, store, original))

    @cache
    def prepared_policy(digest: str) -> asyncio.Future[Policy]:
        return asyncio.ensure_future(asyncio.to_thread(policy_for, today, snapshots[digest], hidden))

    @cache
    def runs_code(digest: str, name: str) -> bool:
        case = snapshots[digest].suite.cases[name]
        return case.calls_python or any(runs_command(check) or is_from_extension(check) for check in case.expect)

    async def regrade(work: PlannedTrial | Record) -> Record:
        trial = trial_of(work)
        trial_id, snapshot = pairs[trial.cell.index, trial.number], snapshots[trial.cell.snapshot]
        if not store.has_trace(trial_id):
            raise MeasurementError(Cause.NO_EVIDENCE, "Its trace and files were pruned. It needs a new run.")
        then, case = store.record(trial_id), case_of(trial.cell, snapshots)
        if runs_code(snapshot.digest, case.name):
            policy = await asyncio.shield(prepared_policy(snapshot.digest))
        else:
            needs = settings.skills.get(snapshot.name)
            policy = Policy(confined=today.confined, hidden=hidden, network=bool(needs and needs.network))
        old_case = cases_then(then.trial.cell.snapshot).get(case.name)
        stored = StoredTrial(trial_id, then, old_case, partial(store.with_contents, trial_id), store.judgements)
        # A gate's trial can have an earlier run's fixture.
        trial = trial.model_copy(update={"seed": then.trial.seed, "fixture": then.trial.fixture})
        # Starting Python is most of such a trial's cost. Only a skill's own settings let it reach what no hash covers.
        is_pure = snapshot.name not in settings.skills | original.plan.settings.skills
        staging = Staging(trial, snapshot, case, SuitePython(snapshot.evals, policy, then.computed if is_pure else {}))
        return await regrade_trial(stored, staging, judge, settings.judge.repeats if settings.judge else 1)

    async with AsyncExitStack() as stack:
        judge = settings.judge and JudgeOnDemand(settings.judge, stack)
        yield as_runner(regrade, settings, snapshots)
