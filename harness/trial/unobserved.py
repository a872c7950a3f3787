"""Says what a trial's commands ran and read where the system cannot observe them, and marks what is in doubt."""

import os
import re
import shutil
from collections.abc import Iterator
from typing import Literal

from ...agent.sandbox.interpreters import STDIN, is_for_help, is_interpreter, script_paths
from ...agent.trace import FileEvent, ToolUse, Trace
from ..checks.file_access import NEVER_READS, SimpleCommand, missing_names, simple_commands
from ..instructions import is_script, words_in
from .help_runs import showed_a_fault
from .watched_files import WatchedFiles

_READERS = set("base64 cat cmp cut diff grep head jq md5sum nl od sed sha256sum shasum sort tail tr uniq wc".split())  # noqa: SIM905
_HARMLESS = NEVER_READS | {"true", "false", "pwd", "mkdir", "sleep", "date", "export", "dirname", "basename"}
_WRAPPER = re.compile(r"\w+=.*|env|time|timeout|nice|nohup|[\d.]+[smh]?", re.DOTALL)
_NOT_PLAIN = re.compile(r"\$\(|`|-exec|-ok\b")
_KEYWORDS = {"if", "for", "while", "until", "case", "{", "!", "set", "exit", "exec", "eval", "pushd", "function"}
_EXPANDS = re.compile(r"[$*?\[{]")


def typed_events(trace: Trace, files: WatchedFiles, *, hosted: bool) -> Iterator[FileEvent]:
    """Works out events from the tool calls. With `hosted`, a command may start in any folder."""
    if "tools" in trace.unavailable:
        yield from _anything(0)
    for step, use in enumerate(trace.steps):
        if not isinstance(use, ToolUse) or use.rejected:
            continue
        if use.name == "Bash":
            yield from _Call(step, use, files, hosted).events()
        elif use.name == "Grep" and not use.failed:
            path = os.path.join(files.sandbox.project, str(use.arguments.get("path") or ""))
            if not os.path.isfile(path):
                yield FileEvent(kind="read", file="", step=step, certain=False)
            elif file := files.name_of_typed(path):
                yield FileEvent(kind="read", file=file, step=step)


class _Call:
    """Follows one Bash call, command by command."""

    def __init__(self, step: int, use: ToolUse, files: WatchedFiles, hosted: bool) -> None:
        self._step, self._use, self._files = step, use, files
        self._folder, self._knows_folder = str(files.sandbox.project), not hosted
        self._text = str(use.arguments.get("command", ""))
        self._commands = list(simple_commands(self._text))
        self._missing = missing_names(use.output)
        self._assigned = set(re.findall(r"\b(\w+)=", self._text))
        self._succeeded = use.exit_code == 0 and all(command.before != "||" for command in self._commands)
        self._last_after = {command.before: at for at, command in enumerate(self._commands)}
        """By operator, the place of the last command that follows one."""

    def events(self) -> Iterator[FileEvent]:
        commands = self._commands
        if _NOT_PLAIN.search(self._text) or any(
            command.words[0] in _KEYWORDS or {command.before, command.after} & {"&", "(", ")"} for command in commands
        ):
            yield from _anything(self._step)
            return
        reached, entered = True, False
        for at, command in enumerate(commands):
            if at and command.before != "|":
                follows = command.before in (";", "\n") and not (self._use.timed_out or self._use.exceeded)
                reached = follows or (command.before == "&&" and (entered or self._all_succeeded(at, ("&&", "|"))))
            words = self._words(command)
            entered = bool(words) and words[0] == "cd" and reached and self._enter(words[-1])
            if words and words[0] == "cd" and not entered:
                yield from _anything(self._step)
                return
            if words:
                yield from self._of_command(at, words, reached)

    def _of_command(self, at: int, words: list[str], reached: bool) -> Iterator[FileEvent]:
        program, *arguments = words
        name = os.path.basename(program)
        found = program if "/" in program else shutil.which(program, path=self._files.sandbox.env["PATH"]) or ""
        if program in _HARMLESS or found.startswith(f"{self._files.sandbox.bin}/"):
            return
        kind = "help" if is_for_help(name, arguments) else "run"
        if program in _READERS:
            yield from self._reads(arguments, reached)
        elif name in self._missing and not os.path.isfile(self._path(found)):
            return
        elif not is_interpreter(name):
            yield from self._run(at, found, reached, kind if os.access(self._path(found), os.X_OK) else "denied")
        elif (scripts := script_paths(name, arguments)) and scripts != [STDIN]:
            script = next((path for path in scripts if os.path.isfile(self._path(path))), scripts[0])
            yield from self._run(at, script, reached, kind)
        else:
            yield from _anything(self._step)

    def _reads(self, arguments: list[str], reached: bool) -> Iterator[FileEvent]:
        for word in arguments:
            if os.path.isfile(self._path(word)):
                if file := self._files.name_of_typed(word, self._folder):
                    yield FileEvent(kind="read", file=file, step=self._step, certain=reached)
            elif self._may_lead_elsewhere(word) or os.path.isdir(self._path(word)) or re.match(r"-\w*[rR]", word):
                yield FileEvent(kind="read", file="", step=self._step, certain=False)

    def _run(self, at: int, path: str, reached: bool, kind: Literal["run", "denied", "help"]) -> Iterator[FileEvent]:
        exists = os.path.isfile(self._path(path))
        if not exists and os.path.basename(path) in self._missing:
            return
        file = self._files.name_of_typed(path, self._folder) if exists else None
        if file is None or file.startswith("created/"):
            yield from _anything(self._step)
            return
        code = 126 if kind == "denied" else self._exit_code(at)
        if kind == "help":
            broken = showed_a_fault(file, code, self._use.output, alone=len(self._commands) == 1)
            yield FileEvent(kind=kind, file=file, step=self._step, certain=reached, exit_code=code, failed=broken)
            return
        failed = None if code is None else code != 0
        yield FileEvent(kind=kind, file=file, step=self._step, certain=reached, exit_code=code, failed=failed)
        script = self._files.shipped.get(file)
        mentioned = (
            {word.partition(".")[0] for word in words_in(script.content.decode(errors="replace"))} if script else ()
        )
        for other, content in self._files.shipped.items():
            if other != file and is_script(other, content) and os.path.basename(other).partition(".")[0] in mentioned:
                yield FileEvent(kind="run", file=other, step=self._step, by="script", certain=False)

    def _exit_code(self, at: int) -> int | None:
        if at == len(self._commands) - 1:
            return self._use.exit_code
        return 0 if self._all_succeeded(at + 1, ("&&",)) else None

    def _all_succeeded(self, start: int, operators: tuple[str, ...]) -> bool:
        """Whether the call could only exit with 0, as it did, by getting through each command from `start` on."""
        return self._succeeded and all(at < start or operator in operators for operator, at in self._last_after.items())

    def _enter(self, folder: str) -> bool:
        if not os.path.isdir(self._path(folder)):
            return False
        self._folder, self._knows_folder = self._path(folder), self._knows_folder or folder.startswith("/")
        return True

    def _words(self, command: SimpleCommand) -> list[str]:
        """The command's words from its program on, with the variables that the sandbox set filled in."""
        known = self._files.sandbox.env | {"PWD": self._folder}

        def value(variable: re.Match[str]) -> str:
            name = variable[1] or variable[2] or "HOME"
            return variable[0] if name in self._assigned else known.get(name, variable[0])

        words = [re.sub(r"\$(\w+)|\$\{(\w+)\}|^~(?=/)", value, word) for word in command.words]
        return words[next((at for at, word in enumerate(words) if not _WRAPPER.fullmatch(word)), len(words)) :]

    def _may_lead_elsewhere(self, word: str) -> bool:
        return bool(_EXPANDS.search(word)) or not (self._knows_folder or word.startswith(("/", "-")))

    def _path(self, word: str) -> str:
        return os.path.join(self._folder, word.replace("\0", ""))


def _anything(step: int) -> Iterator[FileEvent]:
    for kind in ("read", "run"):
        yield FileEvent(kind=kind, file="", step=step, certain=False)
