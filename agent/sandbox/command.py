"""A command, how it ended, and the Protocol for what runs it."""

from dataclasses import dataclass
from typing import Protocol

from .policy import Policy
from .reach import Reach


@dataclass(frozen=True)
class Completed:
    output: str
    errors: str
    exit_code: int
    """As a shell reports it: 128 plus the number of a fatal signal, and 127 for a missing program."""
    timed_out: bool = False
    truncated: bool = False
    """The middle of `output` or `errors` was left out."""
    exceeded: str | None = None
    """The limit that ended the command: `processes`, `memory`, `disk` or `output`."""


@dataclass(frozen=True)
class Command:
    argv: list[str]
    """Starts with the path of the program."""
    env: dict[str, str]
    cwd: str
    stdout: int
    stderr: int
    policy: Policy
    reach: Reach


class Job(Protocol):
    """A command and every process that descends from it."""

    exceeded: str | None

    async def wait(self) -> int:
        """Waits for the first process alone. A fatal signal gives its number, negated."""
        ...

    async def end(self) -> None:
        """Kills whatever is left. It may be called again."""
        ...


class Launcher(Protocol):
    """Starts the commands of one sandbox."""

    def note_write(self) -> None:
        """The harness has just written a file that the next command may run."""
        ...

    async def start(self, command: Command) -> Job:
        """Raises OSError if the program could not be started."""
        ...
