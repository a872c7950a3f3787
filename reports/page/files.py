"""Adds to the page the files that trials were given and that they produced."""

import asyncio
from base64 import b64encode
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from hashlib import sha256
from typing import Any, Self

from skilltrial.errors import FixtureError, SkilltrialError

from ...agent.sandbox import Policy
from ...fixtures.tree import Tree
from ...harness.record import Record
from ...harness.skills.snapshot import Snapshot
from ...harness.trial.suite_python import SuitePython
from ...harness.trial_files import rebuilt_inputs
from ...harness.wording import visible
from ..edits import FileRedactor, as_text
from ..summary import Summary
from ..transcript import project_files
from .bundle import Bundle

_LARGEST_FILE = 100_000
_START_OF_A_LARGE_ONE = 2_000
_MOST_FILES = 25
_MOST_FIXTURES = 25
_MOST_BYTES_READ = 5_000_000
"""With `_MOST_FIXTURES`, this keeps a report quick to write whatever the trials' files are."""


class _NoPython(SuitePython):
    """Answers from the results that a trial stored, since writing a report must not run a suite's code."""

    async def _call(self, function: str, *_: Any, **__: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        raise FixtureError(f"{function} would have to run")


class TrialFiles:
    """Adds trials' files to a bundle, each distinct content once. Use it in a `with` block."""

    def __init__(self, bundle: Bundle, summary: Summary) -> None:
        self._bundle, self._store = bundle, summary.store
        self._run = cache(self._store.run)
        self._snapshot = cache(lambda run_id, digest: self._store.snapshot(self._run(run_id), digest))
        self._thread = ThreadPoolExecutor(1)  # the caller's may already have an event loop
        self._done, self._contents = set[int](), set[str]()
        self._inputs: dict[object, Tree | None] = {}
        self._bytes_read = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()

    def add(self, trials: Iterable[int], until: float) -> None:
        """Adds the files of these trials in turn, while they fit."""
        for trial in trials:
            if self._bytes_read > _MOST_BYTES_READ:
                return
            if trial not in self._done:
                with suppress(SkilltrialError):  # a regrade's original may have been pruned
                    if not self._add(trial, until):
                        return
                self._done.add(trial)

    def _add(self, trial: int, until: float) -> bool:
        record, source = self._store.record(trial), trial
        if record.regraded_from:
            record = self._store.record(source := record.regraded_from)
        if not record.outputs:
            return True
        record.outputs = self._store.with_contents(source, record.outputs)
        run = self._run(self._store.run_id_of(source))
        redactor = FileRedactor(run.plan.settings, run.plan.versions[record.trial.cell.snapshot].name)
        generated = self._generated(run.id, record, redactor)

        inputs = [self._input(path, file.content, redactor) for path, file in (generated or {}).items()]
        outputs = []
        for change in project_files(record):
            self._bytes_read += len(change.content)
            kinds = {"deleted": "was deleted", "link": f"is a link to {change.target}", "other": "is not a plain file"}
            note = kinds.get(change.kind, change.gap)
            content = change.content if change.content or not note else None
            (inputs if change.by_setup else outputs).append((change.path, content, note))
        # What the agent made is the more telling, so it gets the room first.
        listed = {
            name: [self._entry(*file, until) for file in files[:_MOST_FILES]]
            for name, files in (("outputs", outputs), ("inputs", inputs))
        }
        is_whole = generated is not None and max(len(inputs), len(outputs)) <= _MOST_FILES and not record.outputs.gaps
        return self._bundle.add(["files", trial, listed | {"isWhole": is_whole}], until=until)

    def _generated(self, run_id: str, record: Record, redactor: FileRedactor) -> Tree | None:
        """Rebuilds a trial's generated inputs, or returns None if they must be left out."""
        key = record.inputs.get("files"), record.inputs.get("skill_files")
        if not any(key):
            return {}
        # Under another name, an input may be a copy of a file that git ignores.
        if redactor.ignored or redactor.why_hidden(""):
            return None
        if key not in self._inputs and len(self._inputs) < _MOST_FIXTURES:
            self._inputs[key] = None
            with suppress(SkilltrialError):
                snapshot: Snapshot = self._snapshot(run_id, record.trial.cell.snapshot)
                python = _NoPython(snapshot.evals, Policy(), record.computed)
                tree = self._thread.submit(asyncio.run, rebuilt_inputs(record, snapshot, python)).result()
                self._inputs[key] = tree
                self._bytes_read += sum(len(file.content) for file in (tree or {}).values())
        return self._inputs.get(key)

    def _input(self, path: str, content: bytes, redactor: FileRedactor) -> tuple[str, bytes | None, str]:
        """Takes secrets out of an input, as the store took them out of the outputs."""
        text = content[: _LARGEST_FILE + 1].decode(errors="surrogateescape")
        if (blanked := redactor.blank(text)) == text:
            return redactor.blank(path), content, ""
        if as_text(content) is None or len(content) > _LARGEST_FILE:
            return redactor.blank(path), None, "holds a secret"
        return redactor.blank(path), blanked.encode(), "held a secret, which was blanked"

    def _entry(self, path: str, content: bytes | None, note: str, until: float) -> dict[str, Any]:
        entry: dict[str, Any] = {"path": visible(path.removeprefix("project/")), "note": visible(note)}
        if content is None:
            return entry
        key, text = sha256(content).hexdigest()[:16], as_text(content)
        whole = (
            {"base64": b64encode(content).decode()}
            if text is None and len(content) <= _LARGEST_FILE
            else {"text": text}
        )
        forms = [whole] * (len(content) <= _LARGEST_FILE)
        forms += [{"start": text[:_START_OF_A_LARGE_ONE]}] if text and len(text) > _START_OF_A_LARGE_ONE else []
        if key not in self._contents and any(self._bundle.add(["content", key, form], until=until) for form in forms):
            self._contents.add(key)
        return entry | {"size": len(content), "content": key}
