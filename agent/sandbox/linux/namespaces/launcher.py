"""Starts one sandbox's commands through its init process."""

import asyncio
import errno
import os
import signal
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from ...command import Command
from ...machine_errors import machine_error
from ...policy import Policy
from ...workspaces import HOST_NAME, PRIVATE_WORKSPACE, workspaces
from ..addresses import machine_addresses
from ..launcher import ConfinedJob, LinuxLauncher
from ..limits import DiskUse
from ..seccomp import namespace_program
from ..supervisor import Relay
from .helper_process import Init, ask, ask_for_init, take_idle_init
from .layers import Layer, Overlay
from .layout import PrivateLayout
from .messages import receive
from .mounts import Mount
from .supervisor import NamespaceSupervisor

_START_SECONDS = 120
"""A background process can stop a command that is still starting, and init with it."""
_SYSTEM_V_TABLES = ("/proc/sysvipc/shm", "/proc/sysvipc/sem", "/proc/sysvipc/msg")
_BYTES_EACH = {b"rss": 1, b"swap": 1, b"nsems": 64, b"cbytes": 1, b"qnum": 64}
"""What the kernel holds for each unit in these columns of the tables."""


class NamespaceLauncher(LinuxLauncher):
    """Builds a private machine for the first command, and keeps it until the sandbox closes."""

    def __init__(self, layout: PrivateLayout) -> None:
        super().__init__()
        self._layout = layout
        self._building = asyncio.Lock()
        self._channel: socket.socket | None = None
        self._init: Init | None = None
        self._mounted: set[Mount] = set()
        self._mounted_for: Policy | None = None
        self._system_v_tables: list[int] = []
        self.served_ports: set[int] = set()

    @property
    def pid_namespace(self) -> list[int]:
        return self._init.pid_namespace if self._init else []

    def close(self) -> None:
        super().close()
        if self._channel:
            with self._channel, suppress(OSError):
                self._channel.shutdown(socket.SHUT_RDWR)  # init then ends whatever is left
        while self._system_v_tables:
            os.close(self._system_v_tables.pop())
        if self._init:
            self._init.release()
        self._init = self._channel = None

    @asynccontextmanager
    async def overlay_of(self, layer: Layer) -> AsyncIterator[Overlay]:
        """Lays the workspace over a layer, before the first command. Raises OSError where that cannot be done."""
        changes, work = Path(self._layout.writable[0]), workspaces().new_folder()
        work.mkdir()
        try:
            request = ("overlay", str(changes.parent), layer.folder.name, changes.name, work.name)
            reply, (descriptor,) = await self._ask_init(request)
            reply.close()
            try:
                yield Overlay(layer, changes, descriptor)
            finally:
                await asyncio.to_thread(os.close, descriptor)  # the kernel waits as it unmounts
        finally:
            with suppress(OSError):
                (work / "work").chmod(0o700)
            await workspaces().remove(work)

    def is_in_layer(self, folder: str) -> bool:
        overlay, inside = self._layout.overlay, folder.removeprefix(PRIVATE_WORKSPACE)
        return bool(overlay and inside != folder and os.path.isdir(f"{overlay.layer.folder}{inside}"))

    async def _new_job(self, command: Command, disk: DiskUse) -> ConfinedJob:
        try:
            async with self._building:
                channel = await self._machine_for(command.policy)
            program = namespace_program(command.policy.network, command.activity.watch)
            request = ("run", program, command.argv, command.env, command.cwd)
            reply = ask(channel, request, (command.stdout, command.stderr))
        except OSError as error:  # never the command's fault, whatever its number
            raise machine_error(error) from error
        return _NamespaceJob(command, self, disk, reply)

    async def _machine_for(self, policy: Policy) -> socket.socket:
        """Returns the channel to a machine whose root holds all that the policy allows."""
        if self._channel and policy is self._mounted_for:
            return self._channel
        missing = [mount for mount in self._layout.mounts() if mount not in self._mounted]
        if not self._channel:
            # A command that lists the machine's interfaces may go on to serve on one of their addresses.
            addresses = [host.packed for host in machine_addresses()] if policy.network else []
            overlays = {str(overlay.changes): overlay.descriptor} if (overlay := self._layout.overlay) else {}
            request = ("machine", list(overlays), HOST_NAME, addresses, missing)
            self._channel, _ = await self._ask_init(request, list(overlays.values()))
        elif missing:
            (namespace,) = await self._open_inside("/proc/thread-self/ns/mnt")
            with open(namespace, "rb"):
                (await self._ask_init(("mount", missing), [namespace]))[0].close()
        self._mounted.update(missing)
        self._mounted_for = policy
        return self._channel

    async def _ask_init(
        self, request: tuple[Any, ...], descriptors: Sequence[int] = ()
    ) -> tuple[socket.socket, list[int]]:
        """Returns the socket on which init has answered, and what it sent. The first request takes an init."""
        while True:
            idle = None if self._init else take_idle_init()
            init = self._init = self._init or idle or await _new_init()
            try:
                with ExitStack() as on_failure:
                    reply = on_failure.enter_context(ask(init.channel, request, descriptors))
                    _, received = await _answer(reply)
                    on_failure.pop_all()
                return reply, received
            except BaseException as error:
                if not self._channel:  # otherwise commands are running there
                    self._init = None
                    init.close()
                if not (idle and isinstance(error, ConnectionError)):
                    raise

    def kept_memory(self) -> int:
        return sum(map(_bytes_held, self._system_v_tables))

    async def count_system_v(self) -> None:
        """Includes System V objects in `kept_memory` from now on. Few trials make any."""
        async with self._building:
            self._system_v_tables = self._system_v_tables or await self._open_inside(*_SYSTEM_V_TABLES)

    async def _open_inside(self, *paths: str) -> list[int]:
        assert self._channel
        with ask(self._channel, ("open", paths)) as reply:
            return (await _answer(reply))[1]

    def kill_init(self) -> None:
        if self._init:
            self._init.kill()


class _NamespaceJob(ConfinedJob):
    """A command that init starts. Init sends the filter's listener, then word of the start, then the exit code."""

    def __init__(self, command: Command, machine: NamespaceLauncher, disk: DiskUse, reply: socket.socket) -> None:
        super().__init__(command, machine, disk)
        self._reply, self._machine = reply, machine
        self._supervised = False
        self._too_late = self._loop.call_later(_START_SECONDS, machine.kill_init)
        self._loop.add_reader(reply.fileno(), self._hear)

    def _hear(self) -> None:
        try:
            message, descriptors = receive(self._reply)
        except OSError as error:
            self._fail(error)
            return
        if message[0] == "listener":
            listener, *calls = descriptors
            relay = Relay(*calls, *self._machine.pid_namespace) if calls else None
            self._supervisor = NamespaceSupervisor(listener, relay, self._command, self._mark, self._machine)
            self._supervised = True
        elif message[0] == "started":
            self._too_late.cancel()
            self._note_start()
        else:
            self._hang_up()
            self._note_exit(message[1])

    def _fail(self, error: OSError) -> None:
        self._hang_up()
        if self.started.done():
            self._supervisor.error = OSError(errno.EIO, error.strerror)
            self._note_exit(-signal.SIGKILL)
        else:
            if self._supervised:
                self._supervisor.close()
            self.started.set_exception(error)

    def _hang_up(self) -> None:
        self._too_late.cancel()
        self._loop.remove_reader(self._reply.fileno())
        self._reply.close()


async def _new_init() -> Init:
    channel = ask_for_init()
    try:
        return Init(channel, (await _answer(channel))[1])
    except BaseException:
        channel.close()
        raise


async def _answer(channel: socket.socket) -> tuple[tuple[Any, ...], list[int]]:
    loop, arrived = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel.fileno(), arrived.set)
    try:
        await arrived.wait()
    finally:
        loop.remove_reader(channel.fileno())
    return receive(channel)


def _bytes_held(table: int) -> int:
    """Adds up one of the `_SYSTEM_V_TABLES`. A descriptor shows the namespace of the process that opened it."""
    os.lseek(table, 0, os.SEEK_SET)
    with open(table, "rb", closefd=False) as file:
        columns, *rows = map(bytes.split, file)
    sized = [(at, _BYTES_EACH[name]) for at, name in enumerate(columns) if name in _BYTES_EACH]
    return sum(int(row[at]) * size for row in rows for at, size in sized)
