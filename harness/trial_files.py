"""Writes a stored trial's inputs and outputs into a folder, for a person to read."""

from collections.abc import Iterator
from pathlib import Path

from skilltrial.errors import FixtureError, InputError

from ..agent.sandbox import Policy
from ..fixtures.tree import Tree, under
from .record import FileChange, Record
from .replay import todays_policy
from .settings import Settings
from .skills.snapshot import Snapshot
from .store import Store
from .trial.outputs import apply_changes
from .trial.staging import Staging
from .trial.suite_python import SuitePython


async def write_trial_files(store: Store, trial_id: int, folder: Path, settings: Settings) -> list[str]:
    """Writes `inputs/` and `outputs/` into a new or empty folder, and returns a line on each file that is not whole."""
    trial_id = store.record(trial_id).regraded_from or trial_id
    run, record = store.run_of(trial_id), store.record(trial_id)
    if not record.outputs:
        why = f"it ended in the error {record.cause}" if record.outcome == "error" else "an older skilltrial stored it"
        raise InputError(f"Trial {trial_id} has no stored files, as {why}. `skilltrial replay` rebuilds its workspace.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already exists. Give --files a new or empty folder.")

    snapshot = store.snapshot(run, record.trial.cell.snapshot)
    case = snapshot.suite.cases[record.trial.cell.axes["case"]]
    policy = todays_policy(run.plan, snapshot, settings, store.folder) if case.calls_python else Policy()
    notes = [f"Some files were not kept: {gap}." for gap in record.outputs.gaps.values()]
    try:
        if (tree := await rebuilt_inputs(record, snapshot, SuitePython(snapshot.evals, policy))) is None:
            tree = {}
            notes.append("The generated inputs are left out, as the seed no longer gives the same files.")
        changes = store.with_contents(trial_id, record.outputs).changes
        for name, layer in (
            ("inputs", [FileChange(path=path, kind="file", content=file.content) for path, file in tree.items()]),
            ("inputs", [change for change in changes if change.by_setup]),
            ("outputs", [change for change in changes if not change.by_setup]),
        ):
            (top := folder.resolve() / name).mkdir(parents=True, exist_ok=True)
            apply_changes(_plain_files(layer, name, notes), top)
    except (OSError, FixtureError) as error:
        raise InputError(f"{folder}: the files of trial {trial_id} could not be written: {error}.") from error
    return list(dict.fromkeys(notes))


async def rebuilt_inputs(record: Record, snapshot: Snapshot, python: SuitePython) -> Tree | None:
    """Generates a trial's input files again. Returns None if its seed no longer gives the same ones."""
    staging = Staging(record.trial, snapshot, snapshot.suite.cases[record.trial.cell.axes["case"]], python)
    inputs = await staging.generate()
    hashes = staging.hashes(inputs)
    if any(hashes.get(part) != record.inputs.get(part) for part in ("files", "skill_files")):
        return None
    return under("project", inputs.files) | under("skill", inputs.skill_files)


def _plain_files(changes: list[FileChange], layer: str, notes: list[str]) -> Iterator[FileChange]:
    """Keeps to plain files that cannot be run, and notes the rest. Git would obey what a `.git` folder says."""
    for change in changes:
        name, parts = f"{layer}/{change.path}", change.path.lower().split("/")
        if change.kind == "folder" and len(parts) == 1:
            continue
        if ".git" in parts:
            notes.append(f"{layer}/{'/'.join(change.path.split('/')[: parts.index('.git') + 1])} is left out.")
        elif change.kind == "link":
            notes.append(f"{name} is left out. It is a link to {change.target}")
        elif change.gap and not change.content:
            notes.append(f"{name} is left out. It {change.gap}.")
        else:
            if change.gap or (change.kind, layer) == ("deleted", "outputs"):
                notes.append(f"{name} {change.gap or 'was deleted'}.")
            yield change.model_copy(update={"mode": 0o644})
