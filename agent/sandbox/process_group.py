"""Runs commands as plain process groups: without confinement, or inside a program that provides it."""

import asyncio
import os
import signal
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future

from .command import Command


class ProcessGroupLauncher:
    """Starts each command as a process group, after the arguments that `wrapper` gives."""

    def __init__(self, wrapper: Callable[[Command], list[str]] = lambda _: []) -> None:
        self._wrapper = wrapper

    def close(self) -> None:
        """Does nothing: only the jobs hold anything."""

    async def start(self, command: Command) -> "_ProcessGroup":
        process = subprocess.Popen(
            [*self._wrapper(command), *command.argv],
            stdin=subprocess.DEVNULL,
            stdout=command.stdout,
            stderr=command.stderr,
            cwd=command.cwd,
            env=command.env,
            start_new_session=True,
        )
        return _ProcessGroup(process)


class _ProcessGroup:
    exceeded: str | None = None

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self._empty = False
        exited: Future[int] = Future()
        threading.Thread(target=lambda: exited.set_result(process.wait()), daemon=True).start()
        self._exited = asyncio.wrap_future(exited)

    async def wait(self) -> int:
        code = await asyncio.shield(self._exited)
        self._signal(0)
        return code

    async def end(self) -> None:
        self._signal(signal.SIGKILL)
        await self.wait()
        self._empty = True

    def _signal(self, number: int) -> None:
        """Signals the group unless it was found empty, after which its number can be reused."""
        if not self._empty:
            try:
                os.killpg(self._process.pid, number)
            except (ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies
                self._empty = True
