"""Answers a trial's calls to its stubs and MCP tools from outside its sandbox, and records them."""

import shlex
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import Any

from pydantic_core import to_json
from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.mcp import McpTool, full_name
from ...agent.relay import Channel, open_relay
from ...agent.sandbox import Sandbox
from ...agent.tools.tool import ToolOutput
from ...agent.trace import MockCall, Trace
from ...fixtures.fixture import Fixture
from ...fixtures.oracles import FunctionName, Oracle, value_of
from ...fixtures.spec import fill, parts_of
from ...fixtures.tree import Tree, digest_of
from ..suites.case import Case
from ..suites.mocks import Arguments, MockReply, MockTool, as_line
from .suite_python import Answer, CallFunction

MAX_CALLS = 20_000
MAX_RECORDED_CHARACTERS = 16 * 2**20

OpenFunctions = Callable[[Sequence[str], Fixture], AbstractAsyncContextManager[CallFunction]]
"""Starts the process that holds these functions of the suite."""


@dataclass(frozen=True)
class MockSet:
    """A case's stubs and tools, with the variables put in and the outputs computed."""

    stubs: dict[str, list[MockReply]]
    servers: dict[str, dict[str, MockTool]]
    fixture: Fixture | None
    """Kept only where a function needs it, as its files may be huge."""

    @classmethod
    async def of(cls, case: Case, fixture: Fixture) -> "MockSet":
        async def computed(replies: list[Any]) -> list[Any]:
            return [
                reply.model_copy(update={"output": await value_of(reply.output, fixture)})
                if isinstance(reply.output, Oracle)
                else reply
                for reply in replies
            ]

        stubs = {name: await computed(replies) for name, replies in fill(case.stubs, fixture.variables).items()}
        servers = {
            server: {
                name: tool.model_copy(update={"replies": await computed(tool.replies)}) for name, tool in tools.items()
            }
            for server, tools in fill(case.mcp, fixture.variables).items()
        }
        return cls(stubs, servers, fixture if _functions_in([stubs, servers]) else None)

    def hashes(self, evals: Tree) -> dict[str, str]:
        """Hashes what decides their replies. For a function, that is its file and all the data that it is given."""
        hashes = {}
        for name, part in {"stubs": self.stubs, "mcp": self.servers}.items():
            given: list[Any] = [part]
            if self.fixture and (functions := _functions_in(part)):
                files = {function.file: evals[function.file] for function in functions}
                given += [self.fixture.variables, *map(digest_of, (files, *self.fixture.sections.values()))]
            if part:
                hashes[name] = sha256(to_json(given, serialize_as_any=True)).hexdigest()
        return hashes


def _functions_in(mocks: Any) -> list[FunctionName]:
    return sorted({part for part in parts_of(mocks) if isinstance(part, FunctionName)})


@dataclass
class Mocks:
    """The stubs and tools of one trial, once they answer."""

    defined: MockSet
    sandbox: Sandbox
    call_function: CallFunction | None = None
    _calls: list[MockCall] | None = None
    _characters: int = 0

    @property
    def mcp_tools(self) -> tuple[McpTool, ...]:
        return tuple(
            McpTool(
                server,
                name,
                tool.description or f"The {name} tool of {server}.",
                {"type": "object", "properties": {}} | (tool.input_schema or {"additionalProperties": True}),
                partial(self._answer_tool, full_name(server, name), list(tool.replies)),
            )
            for server, tools in self.defined.servers.items()
            for name, tool in tools.items()
        )

    @contextmanager
    def recording(self, trace: Trace) -> Iterator[None]:
        """Traces the calls made in the block. Those of set-up commands and of checks are not the agent's."""
        self._calls = calls = []
        try:
            yield
        finally:
            self._calls, trace.mock_calls = None, calls

    async def serve_stub(self, name: str, caller: Channel) -> None:
        words = (await caller.receive()).get("arguments")
        if name in self.defined.stubs and isinstance(words, list):
            answer = await self._answer(name, self.defined.stubs[name], list(map(str, words)), caller)
            await caller.send(answer._asdict())

    async def _answer_tool(self, name: str, replies: list[MockReply], arguments: dict[str, Any]) -> ToolOutput:
        answer = await self._answer(name, replies, arguments, None)
        return ToolOutput((answer.output + answer.errors * bool(answer.exit)).rstrip("\n"), failed=bool(answer.exit))

    async def _answer(
        self, name: str, replies: list[MockReply], arguments: Arguments, caller: Channel | None
    ) -> Answer:
        reply = next((reply for reply in replies if reply.fits(arguments)), None)
        self._record(name, line := as_line(arguments), answered=reply is not None)
        if reply is None:
            return Answer("", f"{name}: cannot do this here: {line}\n", 1)
        if reply.python:
            assert self.call_function
            return await self.call_function(reply.python, name, arguments, caller)
        text = str(reply.output)
        return Answer(text if text.endswith("\n") or not text else f"{text}\n", "", reply.exit)

    def _record(self, name: str, arguments: str, *, answered: bool) -> None:
        if self._calls is None:
            return
        self._characters += len(arguments)
        if len(self._calls) >= MAX_CALLS or self._characters > MAX_RECORDED_CHARACTERS:
            limit = f"{MAX_CALLS:,} calls or {MAX_RECORDED_CHARACTERS >> 20} MiB of arguments"
            raise MeasurementError(
                Cause.UNOBSERVED, f"The stubs and MCP tools got over {limit}, the most that is kept."
            )
        activity = self.sandbox.activity
        when = {"step": activity.step(), "sequence": len(activity.events)}
        self._calls.append(MockCall(name=name, arguments=arguments, answered=answered, **when))


@asynccontextmanager
async def open_mocks(defined: MockSet, sandbox: Sandbox, functions: OpenFunctions) -> AsyncIterator[Mocks]:
    """Puts the stubs on the sandbox's PATH, and answers until the block ends."""
    mocks = Mocks(defined, sandbox)
    async with AsyncExitStack() as stack:
        if defined.fixture:
            names = _functions_in([defined.stubs, defined.servers])
            mocks.call_function = await stack.enter_async_context(functions(names, defined.fixture))
        if defined.stubs:
            relay = await stack.enter_async_context(open_relay(sandbox, mocks.serve_stub))
            for name in defined.stubs:
                script = f'#!/bin/sh\nexec {shlex.join(relay.command("program", name))} "$@"\n'
                sandbox.write(sandbox.bin / name, script, executable=True)
        yield mocks
