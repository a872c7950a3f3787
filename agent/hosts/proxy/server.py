"""The proxy's HTTP: a loopback port that takes one request a connection, from holders of one token."""

import asyncio
import hmac
import json
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

LARGEST_REQUEST = 32 * 2**20
"""Bytes: what Anthropic's API itself accepts."""
MAX_CONNECTIONS = 64
"""Open at once. Each takes one of the harness's descriptors, which all trials share."""
_HEADER = re.compile(r"([A-Za-z0-9-]+):([ -~]*)")


@dataclass(frozen=True)
class Access:
    """What a program is given in place of the provider's address and key."""

    port: int
    token: str

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict[str, str]
    """Names in lower case."""
    body: bytes


@dataclass(frozen=True)
class Response:
    status: int
    body: str
    content_type: str = "application/json"


Handler = Callable[[Request], Awaitable[Response]]


def refusal(status: int, message: str) -> Response:
    """In a shape that the clients of all three APIs read."""
    error = {"type": "invalid_request_error", "message": message}
    return Response(status, json.dumps({"type": "error", "error": error}))


@asynccontextmanager
async def serve(handle: Handler) -> AsyncIterator[Access]:
    """Leaving drops the requests in flight, and raises what a handler raised."""
    token = f"trial-{secrets.token_hex(16)}"
    clients: set[asyncio.Task[None]] = set()
    faults: list[BaseException] = []

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, EOFError, asyncio.LimitOverrunError):
            request = await _read_request(reader, token)
            writer.write(_encode(await handle(request) if isinstance(request, Request) else request))
            writer.write_eof()
            while await reader.read(2**16):  # closing on unread bytes would reset the connection under the reply
                pass

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def forget(client: asyncio.Task[None]) -> None:
            writer.transport.abort()
            clients.remove(client)
            if not client.cancelled() and (fault := client.exception()) and not isinstance(fault, OSError):
                faults.append(fault)

        if len(clients) >= MAX_CONNECTIONS:
            writer.transport.abort()
            return
        clients.add(client := asyncio.create_task(answer(reader, writer)))
        client.add_done_callback(forget)

    listener = await asyncio.start_server(accept, "127.0.0.1", 0)
    try:
        yield Access(listener.sockets[0].getsockname()[1], token)
    finally:
        listener.close()
        for client in clients:
            client.cancel()
        if clients:
            await asyncio.wait(clients)
    if faults:
        raise faults[0]


async def _read_request(reader: asyncio.StreamReader, token: str) -> Request | Response:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").rstrip().split("\r\n")
    headers = {header[1].lower(): header[2].strip() for line in lines if (header := _HEADER.fullmatch(line))}
    offered = (headers.get("x-api-key", ""), headers.get("authorization", "").removeprefix("Bearer "))
    if not any(hmac.compare_digest(key.encode(), token.encode()) for key in offered):
        return refusal(401, "This is not the trial's key.")
    match first.split(" "):
        case ["POST", target, _]:
            length = headers.get("content-length", "")
        case _:
            return refusal(404, "Only requests for a model's reply are served.")
    if not length.isdecimal():
        return refusal(411, "Send a Content-Length.")
    if len(length) > 10 or int(length) > LARGEST_REQUEST:
        return refusal(413, f"A request may hold at most {LARGEST_REQUEST >> 20} MiB.")
    return Request(target.partition("?")[0], headers, await reader.readexactly(int(length)))


def _encode(response: Response) -> bytes:
    body = response.body.encode()
    head = f"HTTP/1.1 {response.status} -\r\ncontent-type: {response.content_type}\r\ncontent-length: {len(body)}"
    return f"{head}\r\nconnection: close\r\nx-should-retry: false\r\n\r\n".encode() + body
