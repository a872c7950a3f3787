"""Does a stored trial again without its model: the same data and tool calls, and today's skill."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from skilltrial.errors import InputError, MeasurementError

from ..agent.providers.registry import open_model
from ..agent.providers.settings import ModelSettings
from ..agent.sandbox import Policy, require_confinement
from .record import Record
from .redaction import Redactor
from .run import Plan
from .runner import as_tried, policy_for
from .settings import Settings
from .skills.reader import SnapshotReader
from .skills.snapshot import Snapshot
from .skills.targets import EXAMPLES, Source, source_at
from .skills.variants import read_variant, without_variants
from .store import Store
from .trial.rerun import Rerun
from .trial.run import run_trial


@dataclass(frozen=True)
class Replay:
    trial_id: int
    then: Record
    now: Record
    old_skill: Snapshot
    new_skill: Snapshot
    rerun: Rerun


async def replay_trial(trial_id: int, settings: Settings, folder: Path | None = None) -> Replay:
    with Store(settings.store) as store:
        run, then = store.run_of(trial_id), store.record(trial_id)
        old = store.snapshot(run, then.trial.cell.snapshot)
    others = {name: _found(origin, run.plan) for name, origin in list(run.plan.variants.items())[1:]}
    if (variant := then.trial.cell.axes.get("variant", "")) in others:
        source = _source(folder or others[variant] or Path(run.plan.variants[variant]))
        new = read_variant(old, source.folder, settings.skills.get(old.name))
    else:
        source = _source(folder or folder_of(then.trial.cell.snapshot, run.plan))
        variants = [path.absolute() for path in others.values() if path]
        new = without_variants(_todays_skill(old, source, settings), source, variants)
    require_confinement(Policy(confined=settings.sandbox))
    policy = todays_policy(run.plan, new, settings, settings.store)
    rerun = Rerun(then.trace, Path(tempfile.mkdtemp(prefix="skilltrial-replay-")).resolve())
    async with open_model("scripted/careful", ModelSettings()) as unused:
        now = await run_trial(
            then.trial, new, model=unused, judge=None, judge_repeats=0, policy=policy, host=rerun, keep=rerun.workspace
        )
    now = Redactor(settings)(now, new.name)
    if not rerun.started:
        assert now.cause
        raise MeasurementError(now.cause, f"{now.detail} What was built is kept in {rerun.workspace}.")
    return Replay(trial_id, then, now, as_tried(old, then.trial), new, rerun)


def todays_policy(plan: Plan, snapshot: Snapshot, settings: Settings, store: Path) -> Policy:
    """Makes the sandbox policy for a stored trial from today's settings, since a store can come from anywhere."""
    today = plan.model_copy(update={"settings": settings, "confined": settings.sandbox})
    return policy_for(today, snapshot, (store.resolve(), Path.cwd()))


def folder_of(digest: str, plan: Plan) -> Path:
    """Finds the skill's folder. In a gate the new side knows it, since the old was read from the base."""
    old = plan.versions[digest]
    sides = {cell.snapshot for cell in plan.cells if cell.axes.get("side") != "old"}
    origins = [version.origin for side, version in plan.versions.items() if side in sides and version.name == old.name]
    # A variant's suite is that of the target, which comes first.
    origins = list(plan.variants.values())[:1] or origins
    if folder := next(filter(None, (_found(origin, plan) for origin in origins)), None):
        return folder
    origin = origins[0] if plan.variants else old.origin
    raise InputError(f"{origin}: the skill is no longer there. Name its folder with --skill.")


def _found(origin: str, plan: Plan) -> Path | None:
    """Looks in the current folder, then where the run was started, then among the examples."""
    places = Path(origin), Path(plan.folder, origin), EXAMPLES / origin
    return next((folder for folder in places if folder.is_dir() and source_at(folder)), None)


def _source(folder: Path) -> Source:
    if not folder.is_dir() or (source := source_at(folder)) is None:
        raise InputError(f"{folder.absolute()}: holds no SKILL.md. Name the skill's folder with --skill.")
    return source


def _todays_skill(old: Snapshot, source: Source, settings: Settings) -> Snapshot:
    """Reads the skill as it is today, with the stored suite and name, which decide the data."""
    needs = {source.name: settings.skills[old.name]} if old.name in settings.skills else {}
    return replace(SnapshotReader(settings.skills | needs).snapshot(source, old.evals), name=old.name)
