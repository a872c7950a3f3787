"""Holds what a sandbox's commands were seen to do: the scripts that they ran and the files that they opened."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

Watch = Literal["nothing", "programs", "files", "lookups"]
"""How much is observed, and each costs more. `files` adds every open to the starts and exits of `programs`, and
`lookups` adds every test of whether a file exists."""

MAX_EVENTS = 20_000
MAX_REFUSALS = 3
NEVER_ALLOWED = ", which no sandbox allows"
"""Ends a refusal that the full sandbox makes too."""


@dataclass(eq=False)
class Shell:
    """The processes of one command, or of one shell that a host started."""

    text: str
    step: int
    """The trace's latest step when it started."""
    is_host: bool = False
    """These are the host's own processes, and not a command that it ran."""

    def runs(self, command: str) -> bool:
        """Says whether a host started it for this command."""
        own, wanted = letters(self.text), letters(command)
        return not self.is_host and (own == wanted or f"eval{wanted}" in own)


@lru_cache(maxsize=1024)
def letters(command: str) -> str:
    """What is left of a command however a host quotes it and redirects its input."""
    return re.sub(r"\W+", "", command.replace("/dev/null", ""))


@dataclass(eq=False)
class Opened:
    """A watched file that a process opened for reading."""

    file: str
    shell: Shell
    step: int
    within: "Run | None"
    """The script that the process was running, or descends from."""


@dataclass(eq=False)
class MaybeImported(Opened):
    """A watched file whose bytecode Python opened, either to import it or to copy it."""


@dataclass(eq=False)
class Lacked(Opened):
    """A file that was left out of the skill, and that a process looked for."""

    sought: str
    """The last name in the path that it tried."""


@dataclass(eq=False)
class Run(Opened):
    """A watched file that a process ran. With no `exit_code` and not `lost`, it is still running."""

    how: Literal["started", "imported", "sourced", "denied"] = "started"
    for_help: bool = False
    """It was only asked for help."""
    exit_code: int | None = None
    """Its process's exit code, or its fatal signal's number, negated."""
    closed: Literal["none", "output", "both"] = "none"
    """Whether its output, or also its errors, went to a pipe that nothing was reading when it exited."""
    lost: bool = False
    """A signal ended it, and the kernel does not say which."""


@dataclass
class Activity:
    """Says what to observe in a sandbox's commands, and collects it in order."""

    watch: Watch = "nothing"
    name_of: Callable[[str], str | None] = lambda path: None
    """Names the file at a real path inside the sandbox, or returns None if it is not watched."""
    step: Callable[[], int] = lambda: 0
    left_out_at: Callable[[str], str | None] = lambda path: None
    """Names the left-out file or folder that would hold a path, if there is one."""
    left_out_in: Callable[[str, str], str | None] = lambda folder, script: None
    """Names a left-out file that a script may have wanted when it listed a folder."""
    hosted: bool = False
    """Each command is an agent program, which starts the model's commands itself."""
    events: list[Opened] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    """The first few things that commands were refused, and would have had in a container."""
    interrupted: bool = False
    """A signal may have made a call fail while it waited for the sandbox."""
    complete: bool = True
    """False once something may have been missed."""
    listeners: dict[int, Shell] = field(default_factory=dict)
    """Under a host, the command that last listened on each port."""
    callers: dict[int, set[Shell]] = field(default_factory=dict)
    """The commands that have connected to each of those ports since."""
    on_finish: list[Callable[[], None]] = field(default_factory=list)

    def add(self, event: Opened) -> None:
        if len(self.events) < MAX_EVENTS:
            self.events.append(event)
        else:
            self.complete = False

    def note_refusal(self, what: str) -> None:
        if len(self.refusals) < MAX_REFUSALS and what not in self.refusals:
            self.refusals.append(what)

    def is_a_server(self, command: str) -> bool:
        """Says whether a command listens for others. A test that starts a server for its own use does not."""
        own = {port: shell for port, shell in self.listeners.items() if shell.runs(command)}
        callers = {caller for port in own for caller in self.callers[port]}
        return bool(own) and not (callers and callers <= set(own.values()))

    def finish(self) -> None:
        """Stops observing, and collects the exit codes of the runs that have ended."""
        self.watch = "nothing"
        while self.on_finish:
            self.on_finish.pop()()
