"""Records the scripts that a command runs, how they end, and the files that it opens.

The seccomp filter holds each such call until the observer has looked at it. The call then goes ahead unchanged.
"""

import os
import re
import stat
import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, Protocol

from ..activity import Activity, Lacked, MaybeImported, Opened, Run, Shell
from ..interpreters import JAVASCRIPT, PYTHON, SHELL, STDIN, inline_command, is_for_help, is_interpreter, script_paths
from ..machine_errors import is_machine_error
from . import processes
from .processes import Process
from .seccomp import NOT_FOR_READING
from .syscalls import AT_FDCWD, pidfd_open

_SYSTEM_FILES = (b"/usr/lib", b"/usr/share/", b"/usr/local/lib/", b"/lib", b"/etc/", b"/proc/", b"/sys/")
_SYSTEM_PROGRAMS = ("/usr/bin/", "/usr/local/bin/", "/bin/")
_BYTECODE = re.compile(r"__pycache__/([^/.]+)\.[^/]+\.pyc$")
_COMPILER = re.compile(rb"/__pycache__/compileall\.[^/]+$")
_LOOKUPS = ("access", "stat", "lstat")
_LOOKUPS_AT = ("faccessat", "faccessat2", "newfstatat", "statx")
_MAX_ARGUMENTS, _MAX_ARGUMENT_BYTES, _PAGE = 32, 128 << 10, 4096

_How = Literal["started", "imported", "sourced", "denied"]

_SOURCE, _REQUIRE = r"(?:\bsource|(?<![^\s;&|('\"])\.)\s+", r"\b(?:require|import|from)\b\s*"
_LOADERS: tuple[tuple[tuple[str, ...], re.Pattern[str], _How, str, str], ...] = (
    (
        (".sh", ".bash"),
        SHELL,
        "sourced",
        rf"{_SOURCE}[^;&|<\n]{{0,500}}",
        rf"{_SOURCE}\"?\$\{{?\w+\}}?\"?(?![\w/}}\"])",
    ),
    (
        (".js", ".mjs", ".cjs", ".ts"),
        JAVASCRIPT,
        "imported",
        rf"{_REQUIRE}(?:\([^;\n)]{{0,200}}?)?['\"`][^'\"`\n;)]{{0,500}}",
        r"\b(?:require|import)\s*\(\s*[^\s'\"]",
    ),
)
"""For each language: how its code loads a file that it names, and how it loads one whose name it computes."""


class Call(Protocol):
    """A system call that is being held."""

    name: str
    pid: int
    arguments: list[int]

    def integer(self, position: int) -> int: ...

    def path(self, position: int) -> bytes: ...


@dataclass
class _Running:
    """A process that runs watched files. It has several if it imports or execs one from another."""

    pidfd: int
    runs: list[Run] = field(default_factory=list)


class Observer:
    """Observes one command and its descendants."""

    def __init__(self, activity: Activity, argv: list[str]) -> None:
        self._activity = activity
        text = inline_command(os.path.basename(argv[0]), argv[1:]) or ""
        self._command = Shell(text, activity.step(), is_host=activity.hosted)
        self._started = False
        """Until its program starts, the first process shares its starter's memory, which only root can read."""
        self._shells: dict[Process, Shell] = {}
        self._running: dict[Process, _Running] = {}
        self._opened: set[tuple[Process, str]] = set()
        self._compilers: set[int] = set()
        """The processes that have loaded Python's compileall, which opens bytecode just as an import does."""
        self._copiers: set[int] = set()
        """The processes that have listed a folder of bytecode, which an import never does."""
        self._runs_seen: list[Run] = []
        if activity.watch != "nothing":
            activity.on_finish.append(self._finish)

    def observe(self, call: Call) -> None:
        """Notes what a call shows."""
        if self._activity.watch == "nothing":
            return
        try:
            if call.name == "exit_group":
                self._note_exit(call)
            elif call.name.startswith("exec"):
                self._note_exec(call)
            elif self._activity.watch != "programs" and call.name in ("open", "openat", *_LOOKUPS, *_LOOKUPS_AT):
                self._note_path(call)
        except OSError as error:  # otherwise the caller has gone, or its call will fail too
            if is_machine_error(error) or (processes.is_closed_to_us(error) and self._started):
                self._activity.complete = False
        self._started |= call.name == "execve"

    def is_the_host(self, thread: int) -> bool:
        """Says whether a process is the host's own, and not part of a command that the host ran."""
        return self._command.is_host and self._shell_of(list(processes.lineage(thread))).is_host

    def note_port(self, thread: int, port: int, *, serving: bool) -> None:
        """Notes that one of a host's commands serves on a port, or connects to a port that one serves on."""
        activity = self._activity
        if activity.hosted and (serving or port in activity.listeners):
            with suppress(OSError):
                shell = self._shell_of(list(processes.lineage(thread)))
                if serving:
                    activity.listeners[port], activity.callers[port] = shell, set()
                else:
                    activity.callers[port].add(shell)

    def saw_an_end(self, codes: Sequence[int]) -> bool:
        """Says whether a script has ended with one of these codes, or by an unknown signal."""
        self._collect_ended()
        return any(run.lost or run.exit_code in codes for run in self._runs_seen)

    def _note_exec(self, call: Call) -> None:
        at = call.name == "execveat"
        path = processes.absolute(call.pid, os.fsdecode(call.path(at)), call.integer(0) if at else AT_FDCWD)
        name = os.path.basename(path)
        if path.startswith(_SYSTEM_PROGRAMS) and not is_interpreter(name):
            return
        if not (program := processes.find_file(call.pid, path)):
            self._note_lack(call.pid, path)
            return
        self._compilers.discard(call.pid)
        self._copiers.discard(call.pid)
        file = self._activity.name_of(program.path)
        arguments = _strings(call.pid, call.arguments[at + 1])[1:] if file or is_interpreter(name) else []
        for_help = is_for_help(name, arguments)
        if file:
            self._note_run(call.pid, file, "started" if program.mode & 0o111 else "denied", for_help=for_help)
        if not is_interpreter(name):
            return
        if self._command.is_host and (text := inline_command(name, arguments)) is not None:
            family = list(processes.lineage(call.pid))
            if family and self._shell_of(family).is_host:
                self._shells[family[0]] = Shell(text, self._activity.step())
        for script in script_paths(name, arguments):
            path = processes.absolute(call.pid, "", 0) if script == STDIN else processes.absolute(call.pid, script)
            if found := processes.find_file(call.pid, path):
                if file := self._activity.name_of(found.path):
                    self._note_run(call.pid, file, "started", redirected=script == STDIN, for_help=for_help)
                return

    def _note_path(self, call: Call) -> None:
        at = call.name in ("openat", *_LOOKUPS_AT)
        flags = call.integer(at + 1) if call.name.startswith("open") else 0
        is_listing = flags & NOT_FOR_READING == os.O_DIRECTORY
        if flags & NOT_FOR_READING and not is_listing:
            return
        given = call.path(at)
        if _COMPILER.search(given):
            self._compilers.add(call.pid)
        if is_listing and given.rstrip(b"/").endswith(b"__pycache__"):
            self._copiers.add(processes.process_of(call.pid))
        if given.startswith(_SYSTEM_FILES) or (is_listing and self._activity.watch != "lookups"):
            return
        path = processes.absolute(call.pid, os.fsdecode(given), call.integer(0) if at else AT_FDCWD)
        self._note_lack(call.pid, path)
        if is_listing:
            self._note_listing(call.pid, path)
        elif call.name.startswith("open"):
            self._note_open(call, path)

    def _note_lack(self, pid: int, path: str) -> None:
        if (file := self._activity.left_out_at(path)) and (family := list(processes.lineage(pid))):
            shell, sought = self._shell_of(family), os.path.basename(path)
            self._activity.add(Lacked(file, shell, self._activity.step(), self._run_of(family), sought))

    def _note_listing(self, pid: int, folder: str) -> None:
        family = list(processes.lineage(pid)) if self._running else []
        if (run := self._run_of(family)) and (file := self._activity.left_out_in(folder, run.file)):
            self._activity.add(Lacked(file, self._shell_of(family), self._activity.step(), run, ""))

    def _note_open(self, call: Call, path: str) -> None:
        # Python looks for a module's bytecode whenever it imports it, and never opens the source if that is there.
        opened, (path, imported) = path, _BYTECODE.subn(r"\1.py", path)
        found = processes.find_file(call.pid, path)
        if not (found and (file := self._activity.name_of(found.path))):
            return
        if not (family := list(processes.lineage(call.pid))):
            return
        within = self._run_of(family)
        if imported and call.pid in self._compilers and (within is None or within.file.startswith("created/")):
            return
        if imported and PYTHON.fullmatch(processes.program_name(call.pid)):
            typed = processes.command_line(call.pid)
            if (family[0].pid in self._copiers or ".pyc" in typed) and processes.find_file(call.pid, opened):
                if not self._runs(family[0], file):
                    self._activity.add(MaybeImported(file, self._shell_of(family), self._activity.step(), within))
                return
            # `python -m` finds its module along PYTHONPATH, and then opens it as it would an import.
            arguments = typed.split()[1:]
            modules = script_paths("python", arguments) if "-m" in arguments else []
            how = "started" if path.endswith(tuple(f"/{module}" for module in modules)) else "imported"
            self._note_run(call.pid, file, how, for_help=is_for_help("python", arguments))
        elif not imported and (how := _how_loaded(call.pid, found.path, within)):
            if how != "maybe":
                self._note_run(call.pid, file, how)
            elif not self._runs(family[0], file):
                self._activity.add(MaybeImported(file, self._shell_of(family), self._activity.step(), within))
        elif not imported and not self._runs(family[0], file) and (family[0], file) not in self._opened:
            if _is_git_bookkeeping(call.pid):
                return
            if self._activity.complete:
                self._opened.add((family[0], file))
            self._activity.add(Opened(file, self._shell_of(family), self._activity.step(), within))

    def _note_run(self, thread: int, file: str, how: _How, *, redirected: bool = False, for_help: bool = False) -> None:
        self._collect_ended()
        family = list(processes.lineage(thread))
        # One run can be several execs, as through `env` or `uv run`.
        if not family or any(self._runs(process, file) for process in family):
            return
        process, shell = family[0], self._shell_of(family)
        if redirected:  # the shell opened it only to hand it to the interpreter
            self._forget_open(file, shell)
        run = Run(file, shell, self._activity.step(), self._run_of(family), how, for_help)
        if process not in self._running:
            self._running[process] = _Running(pidfd_open(process.pid))
        self._running[process].runs.append(run)
        self._activity.add(run)
        if self._activity.complete:
            self._runs_seen.append(run)

    def _note_exit(self, call: Call) -> None:
        process = next(processes.lineage(call.pid), None) if self._running else None
        if process and (running := self._running.pop(process, None)):
            os.close(running.pidfd)
            for run in running.runs:
                run.exit_code = call.integer(0) & 0xFF
                run.closed = processes.closed_streams(call.pid) if run.exit_code else "none"

    def _forget_open(self, file: str, shell: Shell) -> None:
        events = self._activity.events
        for index in reversed(range(len(events))):
            if type(events[index]) is Opened and (events[index].file, events[index].shell) == (file, shell):
                del events[index]
                return

    def _runs(self, process: Process, file: str) -> bool:
        running = self._running.get(process)
        return running is not None and any(run.file == file and run.how != "denied" for run in running.runs)

    def _run_of(self, family: list[Process]) -> Run | None:
        """The nearest script that these processes run. A shell that sourced one goes on to commands of its own."""
        runs = (run for process in family if process in self._running for run in self._running[process].runs[::-1])
        return next((run for run in runs if run.how != "sourced"), None)

    def _shell_of(self, family: list[Process]) -> Shell:
        return next((self._shells[process] for process in family if process in self._shells), self._command)

    def _collect_ended(self) -> None:
        """Collects the ends that `_note_exit` is not told of, such as death by a signal."""
        for process, running in list(self._running.items()):
            if processes.has_ended(running.pidfd):
                code = processes.exit_code(process, running.pidfd)
                for run in running.runs:
                    run.exit_code, run.lost = code, code is None
                os.close(self._running.pop(process).pidfd)

    def _finish(self) -> None:
        self._collect_ended()
        while self._running:
            os.close(self._running.popitem()[1].pidfd)


def _is_git_bookkeeping(pid: int) -> bool:
    """Whether git opens a file to compare or store it, as in `git status`, and not to show it."""
    return processes.program_name(pid) == "git" and not re.search(r" (?:grep|blame) ", processes.command_line(pid))


def _how_loaded(pid: int, file: str, within: Run | None) -> _How | Literal["maybe"] | None:
    """Says whether a shell, Node or Python opens a file of its own language in order to run it.

    The open is the same as for reading, so unless one of the skill's scripts does it, the agent's code must say so too.
    """
    stem = re.escape(os.path.splitext(os.path.basename(file))[0])
    for suffixes, interpreter, how, by_name, by_variable in _LOADERS:
        if file.endswith(suffixes) and interpreter.fullmatch(processes.program_name(pid)):
            if within and not within.file.startswith("created/"):
                return how
            code = _code_of(pid, leaving_out=file)
            return how if re.search(by_name + stem, code) else "maybe" if re.search(by_variable, code) else None
    if file.endswith(".py") and PYTHON.fullmatch(processes.program_name(pid)):
        return "started" if re.search(rf"\b(?:run_path|exec)\([^;\n]*{stem}", processes.command_line(pid)) else None
    return None


def _code_of(pid: int, leaving_out: str) -> str:
    """Returns an interpreter's command line, with the start of the script that it names."""
    typed = processes.command_line(pid)
    for script in script_paths(processes.program_name(pid), typed.split()[1:]):
        if (found := processes.find_file(pid, processes.absolute(pid, script))) and found.path != leaving_out:
            handle = processes.open_in_root(pid, os.fsencode(processes.absolute(pid, script)))
            try:
                if stat.S_ISREG(os.fstat(handle).st_mode):  # it may have been replaced, as by a pipe
                    with open(f"/proc/self/fd/{handle}", errors="replace") as text:
                        return f"{typed}\n{text.read(_MAX_ARGUMENT_BYTES)}"
            finally:
                os.close(handle)
    return typed


def _strings(pid: int, address: int) -> list[str]:
    """Reads the first strings of an argv array from a process's memory."""
    strings: list[str] = []
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        with suppress(OverflowError):
            table = os.pread(memory, 8 * _MAX_ARGUMENTS, address)
            for (pointer,) in struct.iter_unpack("Q", table[: len(table) // 8 * 8]):
                if not pointer:
                    break
                if b"\0" not in (text := os.pread(memory, _PAGE, pointer)):
                    text = os.pread(memory, _MAX_ARGUMENT_BYTES, pointer)
                strings.append(os.fsdecode(text.partition(b"\0")[0]))
    finally:
        os.close(memory)
    return strings
