"""A workspace, and the only ways into it."""

import asyncio
import errno
import os
import re
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from pathlib import Path

from . import files
from .command import Command, Completed, Job
from .confinement import launcher_for
from .faults import machine_fault, machine_faults_unmeasured, require_usable
from .output import LineWatcher, Output
from .places import place_for_a_sandbox
from .policy import MEGABYTE, Policy
from .programs import search_path
from .reach import Reach, reach_of
from .turns import turn_to_start
from .workspaces import workspaces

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


class Sandbox:
    """Relative paths start at `project`. A fault of the machine raises `MeasurementError` from any method."""

    def __init__(self, policy: Policy, folder: Path, project: Path | None, on_close: AsyncExitStack) -> None:
        self.policy = policy
        """Can be replaced, to change what later commands may reach."""
        self.project = project or folder / "project"
        self.home = folder / "home"
        self.tmp = folder / "tmp"
        self.bin = folder / "bin"
        self.env = {
            "PATH": f"{self.bin}:{search_path(policy)}",
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "LC_CTYPE": "C.UTF-8",  # the rest of that locale is C's, and LANG would have each program load it all
            "SHELL": "/bin/bash",  # or each bash asks the system's user database
            "TERM": "dumb",
            "GIT_CONFIG_SYSTEM": str(workspaces().git_config),
            **policy.env,
        }
        self.waited = 0.0
        """Seconds that commands have queued behind other sandboxes' commands, which is no part of a trial's time."""
        self._writable = (str(folder), str(project)) if project else (str(folder),)
        self._launcher = launcher_for(policy)
        self._on_close = on_close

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
        async with turn_to_start() as waited:
            self.waited += waited
            stop = asyncio.Event()
            try:
                with ExitStack() as until_started:
                    output = self._output(until_started, Output(max_output, stop.set, on_line))
                    errors = output if merge_errors else self._output(until_started, Output(max_output, stop.set))
                    job = await self._start(
                        argv, {**self.env, **(env or {})}, self._absolute(cwd or ""), output, errors
                    )
            except OSError as error:
                if error.errno != errno.ENOENT and error.errno not in _UNRUNNABLE:
                    raise machine_fault(error) from error
                require_usable(self._writable[0])
                message, code = f"{error.filename}: {error.strerror}\n", 127 if error.errno == errno.ENOENT else 126
                return Completed(message, "", code) if merge_errors else Completed("", message, code)
            with machine_faults_unmeasured():
                code, timed_out = await _outcome(job, stop, timeout)
        texts = output.finish(), "" if merge_errors else errors.finish()
        if output.failure:
            raise output.failure
        exceeded = "output" if output.flooded or errors.flooded else job.exceeded
        if code and not exceeded:
            require_usable(self._writable[0])
        truncated = output.truncated or errors.truncated
        return Completed(*texts, code if code >= 0 else 128 - code, timed_out, truncated, exceeded)

    def read(self, path: str | Path, limit: int) -> bytes:
        """The first `limit` bytes of a regular file. Raises OSError."""
        with machine_faults_unmeasured():
            return files.read(self._file_reach(), self._absolute(path), limit)

    def write(self, path: str | Path, content: bytes | str, executable: bool = False) -> None:
        """Makes any missing folders. Raises OSError."""
        encoded = content.encode(errors="replace") if isinstance(content, str) else content
        with machine_faults_unmeasured():
            files.write(self._file_reach(), self._absolute(path), encoded, executable)
        self._launcher.note_write()

    def files(self, folder: str | Path = "") -> list[str]:
        """Everything but folders, at any depth, sorted and relative to `folder`. Symlinks are listed, not followed."""
        with machine_faults_unmeasured():
            return files.list_files(self._file_reach(), self._absolute(folder))

    async def _start(self, argv: Sequence[str | Path], env: dict[str, str], cwd: str, out: Output, err: Output) -> Job:
        name, *arguments = map(str, argv)
        if _NOT_FOR_EXEC.search(" ".join((name, cwd, *arguments, *env, *env.values()))):
            raise OSError(errno.ENOEXEC, "A command cannot contain a null byte or half a surrogate pair", name)
        if not os.path.isdir(cwd):
            raise OSError(errno.ENOENT, "The working folder no longer exists", cwd)
        program = name if "/" in name else shutil.which(name, path=env["PATH"])
        if program is None:
            raise OSError(errno.ENOENT, "command not found", name)
        command = Command([program, *arguments], env, cwd, out.sink, err.sink, self.policy, self._reach())
        job = await self._launcher.start(command)
        self._on_close.push_async_callback(job.end)
        return job

    def _output(self, until_started: ExitStack, output: Output) -> Output:
        until_started.callback(os.close, output.sink)
        self._on_close.callback(output.close)
        return output

    def _absolute(self, path: str | Path) -> str:
        return os.path.join(self.project, path)

    def _reach(self) -> Reach:
        return reach_of(self.policy, self._writable)

    def _file_reach(self) -> Reach:
        return self._reach() if self.policy.confined else Reach((*self._writable, "/"), readable=(), hidden=())


async def _outcome(job: Job, stop: asyncio.Event, timeout: float) -> tuple[int, bool]:
    """The exit code, and whether time ran out."""
    exited = asyncio.ensure_future(job.wait())
    exited.add_done_callback(lambda _: stop.set())
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await stop.wait()
        timed_out = not stop.is_set()
    finally:
        if not exited.done():
            await job.end()
    return await exited, timed_out


@asynccontextmanager
async def open_sandbox(policy: Policy, project: Path | None = None, keep: Path | None = None) -> AsyncIterator[Sandbox]:
    """A fresh workspace. On exit its processes are ended and it is removed.

    An existing `project` is worked in and never removed. With `keep`, the workspace is built there and stays.
    """
    with machine_faults_unmeasured():
        workspaces()  # its first use raises the limit on open files
    async with place_for_a_sandbox(), AsyncExitStack() as on_close:
        with machine_faults_unmeasured():
            folder = keep.resolve() if keep else workspaces().new_folder()
            sandbox = Sandbox(policy, folder, project and project.resolve(), on_close)
            folder.mkdir(parents=True, exist_ok=True)
            if not keep:
                on_close.push_async_callback(workspaces().remove, folder)
            for part in (sandbox.home, sandbox.tmp, sandbox.bin, *(() if project else (sandbox.project,))):
                part.mkdir(exist_ok=True)
        yield sandbox
