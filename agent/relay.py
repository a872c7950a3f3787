"""Lets a program in a sandbox exchange JSON with the harness, so that what answers it is out of the agent's reach."""

import asyncio
import hmac
import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from .loopback import listening
from .sandbox import INTERPRETER, Sandbox
from .surrogates import parse_object

LONGEST_MESSAGE = 32 * 2**20


@dataclass(frozen=True)
class Channel:
    """One connection, with a JSON object on each line."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def receive(self) -> dict[str, Any]:
        """Reads the next object. Raises `EOFError` once the other side has gone, or has sent anything else."""
        with suppress(ValueError):  # the line is too long
            if (message := parse_object((await self.reader.readline()).decode(errors="replace"))) is not None:
                return message
        raise EOFError

    async def send(self, message: dict[str, Any]) -> None:
        self.writer.write(json.dumps(message).encode() + b"\n")
        await self.writer.drain()


@dataclass(frozen=True)
class Relay:
    """Where a sandbox's programs connect. Their first line holds the token, and the name that they want."""

    sandbox: Sandbox
    port: int
    token: str

    def command(self, mode: str, name: str) -> list[str]:
        """Installs `relay_client.py`, and returns the command that connects it under this name."""
        self.sandbox.write(client := self.sandbox.bin / ".relay.py", _client())
        return [INTERPRETER, "-IS", str(client), str(self.port), self.token, mode, name]


@asynccontextmanager
async def open_relay(sandbox: Sandbox, serve: Callable[[str, Channel], Awaitable[None]]) -> AsyncIterator[Relay]:
    """Calls `serve` with each connection, and the name that it asked for."""
    token = secrets.token_hex(16)

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        channel = Channel(reader, writer)
        greeting = await channel.receive()
        if hmac.compare_digest(str(greeting.get("token")).encode(), token.encode()):
            await serve(str(greeting.get("name")), channel)
            writer.close()
            await writer.wait_closed()

    async with listening(answer, LONGEST_MESSAGE) as port:
        policy = sandbox.policy
        sandbox.policy = replace(policy, ports=(*policy.ports, port))
        try:
            yield Relay(sandbox, port, token)
        finally:
            sandbox.policy = policy


@cache
def _client() -> bytes:
    return Path(__file__).with_name("relay_client.py").read_bytes()
