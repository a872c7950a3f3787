"""Writes and reads runs, snapshots and trials."""

import fcntl
import json
import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self, TextIO

from skilltrial.errors import InputError

from ...agent.trace import Message
from ..record import WITHOUT_CONTENTS, Judgement, Outputs, Record
from ..run import Plan, Run, Verdict
from ..skills.folders import STORE_FILE
from ..skills.snapshot import Snapshot
from .compression import compress, decompress
from .contents import StoredSnapshots, add_content, add_snapshot
from .database import connect, unwritable

_LONG_PROMPT = 500


class Store:
    """An open store. It keeps every attempt at a trial, and the one marked `latest` is the trial's result."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder = folder
        path = folder / STORE_FILE
        if not path.exists():
            if not create:
                raise InputError(f"{folder}: holds no runs. Start one with `skilltrial run`, or name another --store.")
            _make_folder(folder)
        self.connection = connect(path)
        self._snapshots = StoredSnapshots(self.connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Shows several queries the same data, even while another process adds trials."""
        with self.connection:
            self.connection.execute("BEGIN DEFERRED")
            yield

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Opens a transaction. A full or read-only disk raises a `MeasurementError`."""
        try:
            with self.connection:
                yield self.connection
        except sqlite3.OperationalError as error:
            raise unwritable(self.folder, error) from error

    def start_run(self, plan: Plan, snapshots: list[Snapshot]) -> Run:
        """Stores a plan and its snapshots as a new run."""
        started = datetime.now(UTC)
        run = Run(id=f"{started:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}", started=started, plan=plan)
        with self.writing() as database:
            database.execute(
                "INSERT INTO runs (id, kind, started, plan) VALUES (?, ?, ?, ?)",
                (run.id, plan.kind, started.isoformat(), plan.model_dump_json()),
            )
            # Only now is the store locked, so that `prune` cannot remove a snapshot that was found to be there.
            for snapshot in snapshots:
                add_snapshot(database, snapshot)
        return run

    def save_run(self, run: Run) -> None:
        """Stores a run's current plan and verdict."""
        with self.writing() as database:
            database.execute(
                "UPDATE runs SET plan = ?, verdict = ? WHERE id = ?",
                (run.plan.model_dump_json(), run.verdict and run.verdict.model_dump_json(), run.id),
            )

    @contextmanager
    def claim(self, name: str, described_as: str) -> Iterator[None]:
        """Holds a named lock, so that two processes do not do the same work. Raises `InputError` if it is taken."""
        path = self.folder / f"{name}.lock"
        with path.open("w") as lock:
            if not _acquire(lock):
                raise InputError(f"{described_as} is still under way. Wait for it, or stop it first.")
            try:
                yield
            finally:
                path.unlink(missing_ok=True)

    def is_in_use(self) -> bool:
        """Says whether any process holds a claim."""
        for path in self.folder.glob("*.lock"):
            with suppress(FileNotFoundError), path.open() as lock:
                if not _acquire(lock):
                    return True
        return False

    def report_path(self, run_id: str) -> Path:
        return self.folder / f"{run_id}.html"

    def save_report(self, run_id: str, html: str) -> None:
        """Writes a run's HTML report, whole or not at all."""
        path = self.report_path(run_id)
        try:
            path.write_text(html, encoding="utf-8")
        except OSError as error:
            path.unlink(missing_ok=True)
            fault = unwritable(self.folder, error.strerror)
            fault.message += " The run is stored, and `skilltrial report` shows it."
            raise fault from error

    def add(self, run: Run, record: Record) -> int:
        """Commits one attempt, and returns the id that `show` takes."""
        row = _trial_row(record) | {"run": run.id, "latest": True}
        shorter, prompts = _without_long_prompts(record)
        with self.writing() as database:
            database.execute(
                "UPDATE trials SET latest = 0 WHERE run = :run AND cell = :cell AND number = :number AND latest", row
            )
            (trial_id,) = database.execute(
                f"INSERT INTO trials ({', '.join(row)}) VALUES (:{', :'.join(row)}) RETURNING id", row
            ).fetchone()
            text = shorter.model_dump_json(exclude=WITHOUT_CONTENTS)
            database.execute("INSERT INTO records VALUES (?, ?)", (trial_id, compress(text)))
            for step, prompt in prompts.items():
                content_hash = add_content(database, prompt.encode())
                database.execute("INSERT INTO trial_texts VALUES (?, ?, ?)", (trial_id, step, content_hash))
            for place, change in enumerate(record.outputs.changes if record.outputs else ()):
                if change.content:
                    content_hash = add_content(database, change.content)
                    database.execute("INSERT INTO trial_files VALUES (?, ?, ?)", (trial_id, place, content_hash))
            for judgement in record.judgements:
                database.execute("INSERT OR IGNORE INTO judgements VALUES (?, ?)", (judgement.question, trial_id))
        return trial_id

    def run(self, run_id: str | None = None) -> Run:
        """Returns the run with this id, or the latest."""
        row = self.connection.execute(
            "SELECT id, started, plan, verdict FROM runs WHERE ?1 IS NULL OR id = ?1 ORDER BY rowid DESC LIMIT 1",
            (run_id,),
        ).fetchone()
        if row is None:
            recent = [name for (name,) in self.connection.execute("SELECT id FROM runs ORDER BY rowid DESC LIMIT 5")]
            known = f"The latest are {', '.join(recent)}." if recent else "Start one with `skilltrial run`."
            raise InputError(f"{self.folder}: has no run {run_id or 'yet'}. {known}")
        name, started, plan, verdict = row
        return Run(
            id=name,
            started=started,
            plan=Plan.model_validate_json(plan),
            verdict=Verdict.model_validate_json(verdict) if verdict else None,
        )

    def runs(self) -> list[dict[str, str | None]]:
        """Lists each run's id, kind, start, verdict and headline, newest first. The last two are None until it ends."""
        rows = self.connection.execute(
            """
            SELECT id AS run, kind, started, json_extract(verdict, '$.status') AS verdict,
                   coalesce(nullif(json_extract(verdict, '$.answer'), ''), json_extract(verdict, '$.headline'))
                       AS headline
            FROM runs ORDER BY position DESC
            """
        )
        return [dict(zip((column[0] for column in rows.description), row, strict=True)) for row in rows]

    def run_of(self, trial_id: int) -> Run:
        """Returns the run that a trial belongs to."""
        return self.run(self.run_id_of(trial_id))

    def run_id_of(self, trial_id: int) -> str:
        return self._trial_column("run", trial_id)

    def require_trial(self, trial_id: int, run_id: str | None) -> None:
        """Refuses a trial that is not of the named run. Every store numbers its trials from 1."""
        if run_id and self.run_id_of(trial_id) != run_id:
            self.run(run_id)  # a store that lacks the run is the likelier mistake
            raise InputError(f"{self.folder}: trial {trial_id} is not of run {run_id}. Check its number, or --store.")

    def record(self, trial_id: int) -> Record:
        """Returns an attempt's whole record, with its trace."""
        compressed = self._trial_column("compressed_json", trial_id)
        if compressed is None:
            raise InputError(f"{self.folder}: the trace of trial {trial_id} was pruned. Only its counts remain.")
        record = Record.model_validate_json(decompress(compressed))
        for step, text in self.connection.execute(
            "SELECT step, content FROM trial_texts JOIN contents USING (hash) WHERE trial = ?", (trial_id,)
        ):
            record.trace.steps[step] = record.trace.steps[step].model_copy(update={"text": text.decode()})
        return _upgraded(record)

    def with_contents(self, trial_id: int, outputs: Outputs) -> Outputs:
        """Returns the outputs of a stored attempt with the contents of their files."""
        whole = outputs.model_copy(deep=True)
        for place, content in self.connection.execute(
            "SELECT place, content FROM trial_files JOIN contents USING (hash) WHERE trial = ?", (trial_id,)
        ):
            whole.changes[place].content = content
        return whole

    def judgements(self, question: str) -> list[Judgement]:
        """Returns the replies that the latest trial to ask a question got."""
        (trial_id,) = self.connection.execute(
            "SELECT max(trial) FROM judgements WHERE question = ?", (question,)
        ).fetchone()
        return [found for found in self.record(trial_id).judgements if found.question == question] if trial_id else []

    def cause_of(self, trial_id: int) -> tuple[str, str]:
        """Returns an attempt's cause, which outlives pruning, and its detail, which is then empty."""
        return self._trial_column("cause", trial_id), self._trial_column("detail", trial_id)

    def has_trace(self, trial_id: int) -> bool:
        """Says whether an attempt's record is still stored, and not pruned."""
        return self.connection.execute("SELECT 1 FROM records WHERE trial = ?", (trial_id,)).fetchone() is not None

    def latest_attempt(self, trial_id: int) -> int:
        """Returns the id of the attempt that counts as this trial's result."""
        return self.connection.execute(
            """
            SELECT result.id FROM trials AS attempt JOIN trials AS result USING (run, cell, number)
            WHERE attempt.id = ? AND result.latest
            """,
            (trial_id,),
        ).fetchone()[0]

    def results(self, run: Run) -> sqlite3.Cursor:
        """Selects one row for each trial: its latest attempt."""
        return self.connection.execute(
            """
            SELECT id, cell, number, outcome, cause, detail, score, lift_score, checks, turns, seconds, input_tokens,
                   output_tokens, cost, model_version, should_trigger, skill_loaded, loaded_skills, script_skipped
            FROM trials WHERE run = ? AND latest ORDER BY cell, number
            """,
            (run.id,),
        )

    def snapshot(self, run: Run, digest: str) -> Snapshot:
        """Returns a skill and its suite as a run stored them."""
        if not (snapshot := self._snapshots.read(digest, run.plan.versions[digest].origin)):
            raise InputError(f"{self.folder}: the skills of run {run.id} were pruned. Start a new run.")
        return snapshot

    def _trial_column(self, column: str, trial_id: int) -> Any:
        row = self.connection.execute(
            f"SELECT {column} FROM trials LEFT JOIN records ON trial = id WHERE id = ?", (str(trial_id),)
        ).fetchone()
        if row is None:
            raise InputError(f"{self.folder}: has no trial {trial_id}. `skilltrial report` names a run's trials.")
        return row[0]


def _acquire(lock: TextIO) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    # Its last holder may have removed the file meanwhile, and a lock on that keeps nobody out.
    return os.fstat(lock.fileno()).st_nlink > 0


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise InputError(f"{folder}: cannot hold a store: {error.strerror}. Choose another with --store.") from error


def _without_long_prompts(record: Record) -> tuple[Record, dict[int, str]]:
    """Takes out the long system prompts, by step. With many skills they are most of a record, and alike in all."""
    steps, texts = list(record.trace.steps), {}
    for place, step in enumerate(steps):
        if isinstance(step, Message) and step.role == "system" and len(step.text) > _LONG_PROMPT:
            texts[place], steps[place] = step.text, step.model_copy(update={"text": ""})
    if texts:
        record = record.model_copy(update={"trace": record.trace.model_copy(update={"steps": steps})})
    return record, texts


def _upgraded(record: Record) -> Record:
    """Fills in `rejected` for a trace that was stored without it, from the words that the agent wrote at the time."""
    for use in record.trace.tool_uses:
        if use.failed and "rejected" not in use.model_fields_set:
            if use.output.startswith(("Error: there is no tool", "<tool_use_error>Error: No such tool available")):
                use.rejected = "no-such-tool"
            elif use.output.startswith("Error: the skill does not allow "):
                use.rejected = "disallowed"
    return record


def _trial_row(record: Record) -> dict[str, Any]:
    """Returns a record's row in `trials`. Reports are built from these rows, which outlive pruning but for `detail`."""
    usage, trial = record.usage, record.trial
    shared, is_copy = usage - record.paid, record.regraded_from or record.took_stored_replies
    return {
        "cell": record.trial.cell.index,
        "number": record.trial.number,
        "outcome": record.outcome,
        "cause": record.cause,
        "detail": record.detail,
        "score": record.score,
        "lift_score": record.lift_score,
        "checks": json.dumps([[c.label, c.held, c.judged, c.judge_version, c.judge_disagreed] for c in record.checks]),
        "turns": record.trace.turns,
        "seconds": record.trace.seconds,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "sent_tokens": usage.input_tokens - shared.input_tokens,
        "cached_tokens": usage.cached_tokens - shared.cached_tokens,
        "cost": usage.cost,
        "shared_tokens": shared.input_tokens + shared.output_tokens,
        "shared_cost": shared.cost or 0,
        "reusable": record.outcome != "error" and trial.fair_sample and not is_copy,
        "follows": trial.follows,
        "reuses": trial.reuses,
        "agent_and_judge_usage": f"[{record.trace.usage.model_dump_json()},{record.judge_usage.model_dump_json()}]",
        "model_version": record.trace.model_version,
        "sandbox": record.sandbox,
        "host_version": record.host_version,
        "should_trigger": record.trigger,
        "skill_loaded": record.skill_loaded,
        "loaded_skills": json.dumps(record.trace.loaded_skills),
        "script_skipped": record.script_skipped,
    }
