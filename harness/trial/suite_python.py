"""Runs a suite's own Python, confined, and where no agent can see it."""

import asyncio
import json
import marshal
import math
import struct
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from typing import Any, NamedTuple

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.clock import awake_seconds, time_limit
from ...agent.relay import LONGEST_MESSAGE, Channel, open_relay
from ...agent.sandbox import Policy, Sandbox, open_sandbox
from ...agent.trace import Trace
from ...fixtures.fixture import Fixture
from ...fixtures.fixture_spec import MAX_BYTES
from ...fixtures.randomness import SeededRandom
from ...fixtures.tree import File, Tree, digest_of, under
from ..checks.check import gather_all, shortened
from ..suites.mocks import Arguments
from .workspace import COMMAND_SECONDS, TrialWorkspace

RUNNER = Path(__file__).with_name("python_runner.py")
CALL_SECONDS = 30.0
"""For one call of a stub or an MCP tool. It is well below a command's limit, so a hang is not the skill's time-out."""
_LONGEST_KEPT = 20_000


class Answer(NamedTuple):
    """What a stub or an MCP tool gives its caller."""

    output: str
    errors: str
    exit: int


CallFunction = Callable[[str, str, Arguments, Channel | None], Awaitable[Answer]]
"""Takes the function, the name that was called, the arguments, and a stub's own process."""


@dataclass(frozen=True)
class SuitePython:
    """Calls the functions in a suite's Python files, each in a sandbox of its own."""

    evals: Tree
    policy: Policy
    computed: dict[str, str] = field(default_factory=dict)
    """Small results as JSON, by a hash of all that the call was given. A call that is here is not made again."""

    async def compute(self, function: str, fixture: Fixture, rng: SeededRandom) -> Any:
        """Calls a generator or an oracle."""
        given = {path: file for path, file in self.evals.items() if path != "trials.yaml"}
        call = [function, rng.seed, fixture.variables, *map(digest_of, (given, *fixture.sections.values()))]
        key = sha256(json.dumps(call).encode()).hexdigest()[:32]
        if key in self.computed:
            return json.loads(self.computed[key])
        value = await self._call(function, fixture, rng, {}, {})
        if not isinstance(value, bytes) and len(text := json.dumps(value)) <= _LONGEST_KEPT:
            self.computed[key] = text
        return value

    async def judge(self, function: str, fixture: Fixture, trace: Trace, outputs: Tree) -> Any:
        """Calls a check, which is also given the trace and the project's files."""
        outcome = {"answer": trace.answer, "steps": [step.model_dump() for step in trace.steps]}
        outcome["calls"] = [call.model_dump(include={"name", "arguments", "step"}) for call in trace.mock_calls]
        return await self._call(function, fixture, fixture.rng("judge", function), outcome, outputs)

    @asynccontextmanager
    async def serving(self, functions: Sequence[str], fixture: Fixture) -> AsyncIterator[CallFunction]:
        """Keeps one process with these functions for the length of the block, so that they share their state."""
        server = _Server()
        async with open_sandbox(self.policy) as sandbox, open_relay(sandbox, server.take) as relay:
            trial = {"vars": fixture.variables, "state": {}}
            request = {"functions": functions, "seed": fixture.rng("mocks").seed, "trial": trial}
            request |= {"port": relay.port, "token": relay.token}
            running = asyncio.create_task(self._run(functions[0], request, fixture, {}, sandbox, math.inf))
            try:
                await server.start(functions[0], running)
                yield server.call
                await gather_all(list(server.work))
            finally:
                for task in (tasks := [running, *server.work]):
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    async def _call(
        self, function: str, fixture: Fixture, rng: SeededRandom, outcome: dict[str, Any], outputs: Tree
    ) -> Any:
        trial = {"vars": fixture.variables, **outcome}
        request = {"function": function, "seed": rng.seed, "judging": bool(outcome), "trial": trial}
        async with open_sandbox(self.policy) as sandbox:
            return await self._run(function, request, fixture, outputs, sandbox, COMMAND_SECONDS)

    async def _run(
        self, function: str, request: dict[str, Any], fixture: Fixture, outputs: Tree, sandbox: Sandbox, seconds: float
    ) -> Any:
        tree = _runner_files() | {"request.json": File(json.dumps(request).encode())}
        for folder, files in {"evals": self.evals, "outputs": outputs, **fixture.sections}.items():
            tree |= under(folder, files)
        await TrialWorkspace(sandbox).write(sandbox.project, tree)
        env = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "TZ": "UTC"}
        done = await sandbox.run(["python3", "-Bc", "import _runner; _runner.main()"], timeout=seconds, env=env)
        try:
            reply = json.loads(sandbox.read("result.json", MAX_BYTES))
            if "error" in reply:
                raise _failed(reply["error"])
            return reply["value"] if "value" in reply else sandbox.read("result.bin", MAX_BYTES)
        except (OSError, ValueError):
            how = f"ran for more than {seconds:.0f} s" if done.timed_out else f"died with {done.exit_code}"
            raise _failed(f"evals/{function} {how}. {done.errors}") from None


@cache
def _runner_files() -> Tree:
    """The runner's source, and its bytecode as PEP 552 has it. Compiling it would be a tenth of each call."""
    source, unchecked = RUNNER.read_bytes(), struct.pack("<I8x", 1)
    bytecode = MAGIC_NUMBER + unchecked + marshal.dumps(compile(source, "_runner.py", "exec"))
    return {"_runner.py": File(source), f"__pycache__/_runner.{sys.implementation.cache_tag}.pyc": File(bytecode)}


def _failed(message: str) -> MeasurementError:
    return MeasurementError(Cause.PYTHON_FAILED, shortened(message))


class _Server:
    """The harness's side of the runner's `serve`, which always keeps one idle connection ready for the next call."""

    def __init__(self) -> None:
        self._idle: asyncio.Queue[Channel] = asyncio.Queue()
        self.work: set[asyncio.Task[Any]] = set()
        """Calls under way. One outlives a caller that ran out of time, since a hang is the suite's fault."""

    async def take(self, name: str, channel: Channel) -> None:
        self._idle.put_nowait(channel)
        await channel.writer.wait_closed()

    async def start(self, function: str, running: asyncio.Task[Any]) -> None:
        """Waits until the functions are loaded, so that a mistake in them costs no model call."""
        ready = asyncio.create_task(self._idle.get())
        try:
            await asyncio.wait([ready, running], timeout=COMMAND_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if not ready.done():
                raise (running.done() and running.exception()) or _failed(f"evals/{function} did not finish loading.")
            self._idle.put_nowait(ready.result())
        finally:
            ready.cancel()

    async def call(self, function: str, name: str, arguments: Arguments, caller: Channel | None) -> Answer:
        message: dict[str, Any] = {"function": function, "name": name, "args": arguments}
        channel = None
        try:
            while True:
                work = asyncio.create_task(self._exchange(function, channel, message))
                self.work.add(work)
                channel, reply = await asyncio.shield(work)
                self.work.remove(work)
                if "exit" in reply:
                    return Answer(reply["output"], reply["errors"], reply["exit"])
                message = await _passed_on(reply, caller)
        finally:
            if channel:
                channel.writer.close()

    async def _exchange(self, function: str, channel: Channel | None, message: dict[str, Any]) -> tuple[Channel, Any]:
        deadline = awake_seconds() + CALL_SECONDS
        try:
            async with time_limit(lambda: deadline - awake_seconds()):
                channel = channel or await self._idle.get()
                await channel.send(message)
                reply = await channel.receive()
        except TimeoutError:
            raise _failed(f"evals/{function} took more than {CALL_SECONDS:.0f} s for one call.") from None
        except (OSError, EOFError):
            raise _failed(f"evals/{function} died, or gave more than {LONGEST_MESSAGE >> 20} MiB.") from None
        if "error" in reply:
            raise _failed(reply["error"])
        return channel, reply


async def _passed_on(request: dict[str, Any], caller: Channel | None) -> dict[str, Any]:
    """Has a stub's own process read or write a file for the function."""
    if caller is None:
        raise _failed("An MCP tool's function cannot read or write the agent's files. Only a stub's can.")
    try:
        await caller.send(request)
        return await caller.receive()
    except (OSError, EOFError):
        return {"error": "Broken pipe"}
