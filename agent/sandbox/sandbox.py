"""Opens a sandbox: a workspace, with the commands and file access that are confined to it."""

import asyncio
import errno
import os
import re
import resource
import sys
import threading
from collections.abc import AsyncIterator, Callable, Container, Hashable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal
from weakref import WeakValueDictionary

from skilltrial.errors import InputError

from ..clock import awake_seconds, time_limit
from . import files
from .activity import Activity
from .command import Command, Completed, Job, Launcher, LineWatcher, Output
from .layout import Layout
from .linux.fallback.launcher import LandlockLauncher, linux_unsupported_reason
from .linux.launcher import dumpable_restored, is_inside_a_sandbox
from .linux.namespaces.helper_process import helper_closed, namespaces_allowed
from .linux.namespaces.launcher import NamespaceLauncher
from .linux.namespaces.layers import Files, Overlay, shared_layer
from .linux.namespaces.layout import PrivateLayout
from .machine_errors import machine_error, require_usable, translate_machine_errors
from .macos import SANDBOX_EXEC, sandbox_exec
from .policy import MEGABYTE, PathRules, Policy, path_rules, search_path
from .process_group import ProcessGroupLauncher
from .shared_ports import SharedPorts, shared_ports
from .workspaces import workspaces, workspaces_closed

_LOCALE = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"  # older macOS lacks the second
_NOT_FOR_EXEC = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")
_UNRUNNABLE = {
    errno.EACCES,
    errno.ENOEXEC,
    errno.ENOTDIR,
    errno.ELOOP,
    errno.E2BIG,
    errno.ENAMETOOLONG,
    errno.ETXTBSY,
    errno.EFBIG,
}

_HARNESS_DESCRIPTORS, _TRIAL_DESCRIPTORS = 100, 12
"""A trial's are its machine's and its command's pipes and handles, and its connections to a model."""

_slots: WeakValueDictionary[int, asyncio.Semaphore] = WeakValueDictionary()
_has_slot = ContextVar("has_slot", default=False)
_restoring, _undo = threading.Lock(), ExitStack()
_blocks: list[None] = []


class Sandbox:
    """Runs commands in one workspace, and reads and writes its files.

    Every path is as its commands see it, which need not be where this machine keeps the file: see `outside`. Relative
    paths start at `project`. Any method raises `MeasurementError` if the machine itself fails.
    """

    def __init__(
        self, policy: Policy, folder: Path, project: Path | None, ports: SharedPorts, on_close: AsyncExitStack
    ) -> None:
        self._layout, self._launcher = _layout_and_launcher(policy, folder, project)
        self.policy = policy
        top, shared = self._layout.top, self._layout.shared
        self.project = project or top / "project"
        self.home = top / "home"
        self.tmp = self._layout.tmp
        self.bin = top / "bin"
        self.env = {
            "PATH": f"{self.bin}:{search_path(policy, shared)}",
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "USER": workspaces().user,
            "LOGNAME": workspaces().user,
            "LC_CTYPE": _LOCALE,  # LANG would have each program load the whole locale
            "SHELL": "/bin/bash",  # or each bash asks the system's user database
            "TERM": "xterm",
            # Nobody is there to close an editor or a pager. Claude Code sets the first, and Codex the last.
            "GIT_EDITOR": "true",
            "EDITOR": "true",
            "PAGER": "cat",
            "GIT_CONFIG_SYSTEM": str(shared / "gitconfig"),
            **policy.env,
        }
        self.activity = Activity()
        """Can be replaced, to observe later commands. Only the sandbox on Linux sees anything."""
        self.overlay: Overlay | None = None
        """Set by `share`."""
        self._writable = self._layout.writable
        self._ports, self._on_close = ports, on_close
        self._layout.create()
        on_close.callback(self._close)

    @property
    def policy(self) -> Policy:
        """Can be replaced, to change what later commands may reach. In namespaces, what was readable stays so."""
        return self._policy

    @policy.setter
    def policy(self, policy: Policy) -> None:
        self._policy = policy
        self._paths = path_rules(policy, self._layout.writable)
        self._layout.use(policy)

    async def run(
        self,
        argv: Sequence[str | Path],
        *,
        timeout: float,
        env: Mapping[str, str] | None = None,
        cwd: str | Path | None = None,
        max_output: int = MEGABYTE,
        merge_errors: bool = False,
        on_line: LineWatcher | None = None,
    ) -> Completed:
        """Runs a program with stdin closed. What it leaves in the background lasts until the sandbox closes.

        `env` is added to the sandbox's. `on_line` gets each line of stdout, and ends the command by returning True.
        """
        stop = asyncio.Event()
        try:
            with ExitStack() as until_started:
                output = self._output(until_started, Output(max_output, stop.set, on_line))
                errors = output if merge_errors else self._output(until_started, Output(max_output, stop.set))
                job = await self._start(argv, {**self.env, **(env or {})}, self._absolute(cwd or ""), output, errors)
        except OSError as error:
            if error.errno != errno.ENOENT and error.errno not in _UNRUNNABLE:
                raise machine_error(error) from error
            require_usable(self._writable[0])
            message, code = f"{error.filename}: {error.strerror}\n", 127 if error.errno == errno.ENOENT else 126
            return Completed(message, "", code) if merge_errors else Completed("", message, code)
        with translate_machine_errors():
            code, timed_out = await _wait_for(job, stop, timeout, self.clock)
        texts = output.finish(), "" if merge_errors else errors.finish()
        if output.failure:
            raise output.failure
        exceeded = "output" if output.overflowed or errors.overflowed else job.exceeded
        if code and not exceeded:
            require_usable(self._writable[0])
        truncated = output.truncated or errors.truncated
        return Completed(*texts, code if code >= 0 else 128 - code, timed_out, truncated, exceeded)

    def clock(self) -> float:
        """Reads the clock that time limits use. It leaves out a suspended harness."""
        return awake_seconds()

    def resolve(self, path: str | Path) -> str:
        """Follows the links in a path as a command would. Raises OSError."""
        return self._layout.resolve(self._absolute(path))

    def outside(self, path: str | Path = "") -> Path:
        """Returns where this machine keeps a file, after following links as a command would.

        The result is not confined: a link may lead anywhere. `read`, `write` and `files` are the safe way in.
        """
        return Path(self._outside(self._absolute(path)))

    def read(self, path: str | Path, limit: int) -> bytes:
        """Returns the first `limit` bytes of a regular file. Raises OSError."""
        with translate_machine_errors():
            return files.read(self._layout, self._paths_for_files(), self._absolute(path), limit)

    def write(self, path: str | Path, content: bytes | str, executable: bool = False) -> None:
        """Writes a file, making any missing folders. Raises OSError."""
        encoded = content.encode(errors="replace") if isinstance(content, str) else content
        with translate_machine_errors():
            files.write(self._layout, self._paths_for_files(), self._absolute(path), encoded, executable)

    def files(self, folder: str | Path = "", without: Container[str] = ()) -> list[str]:
        """Lists everything but folders, at any depth, sorted and relative to `folder`. Symlinks are not followed.

        It skips the folders in `without`, each of which ends with a slash.
        """
        with translate_machine_errors():
            return files.list_files(self._layout, self._paths_for_files(), self._absolute(folder), without)

    async def share(self, key: Hashable, files: Callable[[], Files], dated_ns: int) -> bool:
        """Gives a fresh workspace files that are written once for all sandboxes with this key. Changes stay its own.

        Returns False, and does nothing, where that cannot be done: in a kept workspace, or without overlays.
        """
        layout, launcher = self._layout, self._launcher
        if not (isinstance(layout, PrivateLayout) and isinstance(launcher, NamespaceLauncher)):
            return False
        if len(self._writable) > 1 or Path(self._writable[0]).parent != workspaces().folder:
            return False
        with suppress(OSError):
            async with AsyncExitStack() as held:
                if not (layer := await held.enter_async_context(shared_layer(key, files, dated_ns))):
                    return False
                self.overlay = layout.overlay = await held.enter_async_context(launcher.overlay_of(layer))
                self._on_close.push_async_exit(held.pop_all())
            layout.use(self.policy)
        return self.overlay is not None

    def shared(self, folder: Path) -> tuple[Path, set[str]] | None:
        """Returns the lasting original of a folder that came from `share`, and the names in it that have changed."""
        if not (self.overlay and folder.is_relative_to(self._layout.top)):
            return None
        return self.overlay.original_of(folder.relative_to(self._layout.top))

    def _close(self) -> None:
        self._launcher.close()
        self.activity = Activity()  # the last one refers back to this sandbox, and would keep its trial in memory

    async def _start(self, argv: Sequence[str | Path], env: dict[str, str], cwd: str, out: Output, err: Output) -> Job:
        name, *arguments = map(str, argv)
        if _NOT_FOR_EXEC.search(" ".join((name, cwd, *arguments, *env, *env.values()))):
            raise OSError(errno.ENOEXEC, "A command cannot contain a null byte or half a surrogate pair", name)
        if not os.path.isdir(self._outside(cwd)):
            raise OSError(errno.ENOENT, "The working folder no longer exists", cwd)
        program = name if "/" in name else self._find(name, env["PATH"])
        if program is None:
            raise OSError(errno.ENOENT, "command not found", name)
        command = Command(
            [program, *arguments], env, cwd, out.sink, err.sink, self.policy, self._paths, self.activity, self._ports
        )
        job = await self._launcher.start(command)
        self._on_close.push_async_callback(job.end)
        return job

    def _find(self, name: str, search: str) -> str | None:
        for folder in search.split(":"):
            program = os.path.join(self._absolute(folder), name)
            if os.path.lexists(self._layout.outside(program)):
                file = self._outside(program)
                if os.path.isfile(file) and os.access(file, os.X_OK):
                    return program
        return None

    def _outside(self, path: str) -> str:
        return self._layout.outside(self._layout.resolve(path))

    def _output(self, until_started: ExitStack, output: Output) -> Output:
        until_started.callback(os.close, output.sink)
        self._on_close.callback(output.close)
        return output

    def _absolute(self, path: str | Path) -> str:
        return os.path.join(self.project, path)

    def _paths_for_files(self) -> PathRules:
        if self.overlay:
            return replace(self._paths, writable=(self.overlay.view,))
        return self._paths if self.policy.confined else PathRules((*self._writable, "/"), readable=(), hidden=())


@asynccontextmanager
async def open_sandbox(policy: Policy, project: Path | None = None, keep: Path | None = None) -> AsyncIterator[Sandbox]:
    """Opens a fresh workspace, and on exit ends its processes and removes it.

    An existing `project` is worked in and never removed. With `keep`, the workspace is built there and stays.
    """
    with translate_machine_errors():
        workspaces()  # its first use raises the limit on open files
    async with _sandbox_slot(), shared_ports(policy) as ports, AsyncExitStack() as on_close:
        with translate_machine_errors():
            folder = keep.resolve() if keep else workspaces().new_folder()
            folder.mkdir(parents=True, exist_ok=True)
            if not keep:
                on_close.push_async_callback(workspaces().remove, folder)
            sandbox = Sandbox(policy, folder, project and project.resolve(), ports, on_close)
        yield sandbox


@contextmanager
def process_restored() -> Iterator[None]:
    """Undoes, when the last such block ends, what sandboxes changed in this process.

    They raise its limit on open files, close its memory to debuggers, and keep a folder and some small processes.
    """
    with _restoring:
        if not _blocks:
            _undo.enter_context(workspaces_closed())
            if sys.platform == "linux":
                _undo.enter_context(dumpable_restored())
                _undo.enter_context(helper_closed())
        _blocks.append(None)
    try:
        yield
    finally:
        with _restoring:
            _blocks.pop()
            if not _blocks:
                _undo.close()


def require_confinement(policy: Policy) -> None:
    """Raises `InputError` if the policy asks for confinement that this machine cannot give."""
    if _must_confine(policy) and (reason := _unsupported_reason()):
        raise InputError(
            f"Commands cannot be confined on this machine: {reason}. "
            "Pass --no-sandbox to let the model and the skill run with your own access to files and the network."
        )


def sandbox_kind(policy: Policy) -> Literal["namespaces", "landlock", "macos", "none"]:
    """Names what confines this policy's commands on this machine."""
    if not _must_confine(policy):
        return "none"
    if sys.platform != "linux":
        return "macos"
    with translate_machine_errors():
        return "namespaces" if not _unsupported_reason() and namespaces_allowed() else "landlock"


def _layout_and_launcher(policy: Policy, folder: Path, project: Path | None) -> tuple[Layout, Launcher]:
    require_confinement(policy)
    kind = sandbox_kind(policy)
    if kind == "namespaces" and project != Path("/"):  # a private root cannot also be the machine's
        layout = PrivateLayout(folder, project)
        return layout, NamespaceLauncher(layout)
    if kind in ("namespaces", "landlock"):
        return Layout(folder, project), LandlockLauncher()
    return Layout(folder, project), ProcessGroupLauncher(sandbox_exec) if kind == "macos" else ProcessGroupLauncher()


def _must_confine(policy: Policy) -> bool:
    """Says whether commands need confinement of their own.

    They do not when this process is itself a trial's host: they inherit that sandbox, and a second cannot nest.
    """
    return policy.confined and not is_inside_a_sandbox()


@cache
def _unsupported_reason() -> str | None:
    if sys.platform == "linux":
        with translate_machine_errors():
            return linux_unsupported_reason()
    return None if os.path.exists(SANDBOX_EXEC) else "it is neither Linux nor a macOS with sandbox-exec"


async def _wait_for(job: Job, stop: asyncio.Event, timeout: float, clock: Callable[[], float]) -> tuple[int, bool]:
    """Waits for a job, and returns its exit code and whether time ran out."""
    deadline = clock() + timeout
    exited = asyncio.ensure_future(job.wait())
    exited.add_done_callback(lambda _: stop.set())
    try:
        with suppress(TimeoutError):
            async with time_limit(lambda: deadline - clock()):
                await stop.wait()
        timed_out = not stop.is_set()
    finally:
        if not exited.done():
            await job.end()
    return await exited, timed_out


@asynccontextmanager
async def _sandbox_slot() -> AsyncIterator[None]:
    """Waits until the limit on open files has room for another sandbox.

    A trial's second sandbox, for the suite's Python, shares the slot of its first, or trials could deadlock.
    """
    if _has_slot.get():
        yield
        return
    loop = id(asyncio.get_running_loop())
    async with _slots.get(loop) or _slots.setdefault(loop, asyncio.Semaphore(_max_open_sandboxes())):
        _has_slot.set(True)
        try:
            yield
        finally:
            _has_slot.set(False)


def _max_open_sandboxes() -> int:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return 1 << 30 if limit == resource.RLIM_INFINITY else max(1, (limit - _HARNESS_DESCRIPTORS) // _TRIAL_DESCRIPTORS)
