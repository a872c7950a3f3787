"""Records all that the checks' commands do, so that a mutation score can tell a missed change from none."""

import io
import re
import time
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from posixpath import basename
from typing import Any

from ...agent.trace import MockCall, Trace
from ..checks.check import ShellResult
from ..instructions import words_in
from ..record import Effect, FileChange
from .mocks import Mocks
from .outputs import OutputFinder
from .workspace import TrialWorkspace

MOST_CHARACTERS = 20_000
SPARE_SECONDS = 5


@dataclass
class RecordingWorkspace:
    """Stands for a workspace while the checks run, and adds what each command does to `effects`."""

    workspace: TrialWorkspace
    finder: OutputFinder
    mocks: Mocks
    effects: list[Effect]
    _commands: list[tuple[str, float]] = field(default_factory=list)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.workspace, name)

    async def shell(self, command: str) -> ShellResult:
        seen, started = Trace(), time.monotonic()
        with self.mocks.recording(seen):
            result = await self.workspace.shell(command)
        self._commands.append((command, time.monotonic() - started))
        effects = [*of_command(" ".join(result), seen.mock_calls), *of_files(self.finder.later_changes())]
        self.effects += [each.model_copy(update={"source": f"check {len(self._commands)}"}) for each in effects]
        return result

    async def look_behind_pipes(self, scripts: Iterable[str]) -> None:
        """Runs each command with a pipe again, without the stages after the script. Grading must be over."""
        names = set(map(basename, scripts))
        for number, (command, seconds) in enumerate(self._commands, 1):
            if (bare := _without_filters(command, names)) != command:
                argv = ["bash", "-c", bare]
                done = await self.workspace.sandbox.run(argv, timeout=SPARE_SECONDS + 2 * seconds)
                if not (done.timed_out or done.exceeded):  # it may have relied on the pipe to stop it
                    text = _kept(f"{done.output} {done.errors}")
                    self.effects.append(Effect(source=f"pipe {number}", what="gave other output", text=text))


def of_command(output: str, calls: list[MockCall]) -> Iterator[Effect]:
    yield Effect(what="gave other output", text=_kept(output))
    yield Effect(
        what="called a stub differently", text=_kept("\n".join(sorted(f"{c.name} {c.arguments}" for c in calls)))
    )


def of_files(changes: list[FileChange]) -> Iterator[Effect]:
    """Yields each file's state. A temporary name, or a date in a name, is new in each run and so is left out."""
    found = defaultdict(list)
    for change in changes:
        place, _, path = change.path.partition("/")
        if change.kind == "folder" and place != "project":
            continue
        if "__pycache__" not in path and not (change.by_setup and ".git" in path.split("/")):
            name = "a temporary file" if place == "tmp" else re.sub(r"\d{4}[\d_:.T-]*\d|\d{4}", "*", path)
            state = f"{change.kind} {change.mode:o} {change.target} {_fingerprint(change.content)}"
            found[name].append(state if place == "tmp" else f"{path} {state}")
    for name, states in found.items():
        yield Effect(what=f"changed {name}", text=_kept("\n".join(sorted(states))), is_file=True)


def _fingerprint(content: bytes) -> str:
    """Stands for a file's content. That of a zip, such as a workbook, leaves out the times at which it was packed."""
    if content.startswith(b"PK"):
        with suppress(zipfile.BadZipFile, ValueError, NotImplementedError):
            return ascii([(part.filename, part.CRC) for part in zipfile.ZipFile(io.BytesIO(content)).infolist()])
    try:
        return content.decode()
    except UnicodeDecodeError:
        return _digest(content)


def _kept(text: str) -> str:
    """Keeps the start of a text, and a hash of the rest. The usual mark lets a secret at the cut be found."""
    start, rest = (part.encode(errors="replace") for part in (text[:MOST_CHARACTERS], text[MOST_CHARACTERS:]))
    return start.decode() + (f"\n[{len(rest):,} bytes left out]\n{_digest(rest)}" if rest else "")


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:8]


def _without_filters(command: str, scripts: set[str]) -> str:
    """Ends each pipeline at the last stage that names a script, or else at its first."""
    if "|" not in command:
        return command
    import tree_sitter
    import tree_sitter_bash

    text = command.encode(errors="replace")
    pending, cuts = [tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language())).parse(text).root_node], []
    while pending:
        node = pending.pop()
        parts = node.named_children
        if node.type == "pipeline" and parts:
            texts = (text[part.start_byte : part.end_byte].decode() for part in parts)
            last = max((at for at, stage in enumerate(texts) if scripts & words_in(stage)), default=0)
            cuts.append((parts[last].end_byte, node.end_byte))
            parts = parts[: last + 1]
        pending += parts
    for start, end in sorted(cuts, reverse=True):
        text = text[:start] + text[end:]
    return text.decode()
