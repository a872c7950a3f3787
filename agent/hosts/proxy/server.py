"""Serves the proxy's HTTP on a loopback port: one request a connection, from holders of one token."""

import asyncio
import hmac
import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

import h11

from ...loopback import listening

LARGEST_REQUEST = 32 * 2**20
"""Bytes: what Anthropic's API itself accepts."""
_CHUNK = 2**16
"""Bytes read at once, and the most that are held of an unfinished head."""


@dataclass(frozen=True)
class ProxyEndpoint:
    """The port and token that a program is given in place of the provider's address and key."""

    port: int
    token: str

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


@dataclass(frozen=True)
class HttpRequest:
    path: str
    headers: dict[str, str]
    """Names in lower case."""
    body: bytes


@dataclass(frozen=True)
class HttpResponse:
    status: int
    body: str
    content_type: str = "application/json"


Handler = Callable[[HttpRequest], Awaitable[HttpResponse]]


def error_response(status: int, message: str) -> HttpResponse:
    """Returns an error in a shape that the clients of all three APIs read."""
    error = {"type": "invalid_request_error", "message": message}
    return HttpResponse(status, json.dumps({"type": "error", "error": error}))


@asynccontextmanager
async def serve(handle: Handler) -> AsyncIterator[ProxyEndpoint]:
    """Serves requests until the block ends, then drops those in flight and raises what a handler raised."""
    token = f"trial-{secrets.token_hex(16)}"

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        request = await _read_request(reader, token)
        writer.write(_encode(await handle(request) if isinstance(request, HttpRequest) else request))
        writer.write_eof()
        while await reader.read(_CHUNK):  # closing on unread bytes would reset the connection under the reply
            pass

    async with listening(answer) as port:
        yield ProxyEndpoint(port, token)


async def _read_request(reader: asyncio.StreamReader, token: str) -> HttpRequest | HttpResponse:
    """Returns the request, or the response that refuses it. A refused request's body is never held."""
    connection = h11.Connection(h11.SERVER, max_incomplete_event_size=_CHUNK)
    try:
        head = await _next_event(connection, reader)
        assert isinstance(head, h11.Request)
        # h11 lets other bytes through, which could not be sent on to the provider.
        decoded = ((name.decode(), value.decode("latin-1")) for name, value in head.headers)
        headers = {name: value for name, value in decoded if value.isascii() and value.isprintable()}
        if refusal := _refusal(head.method, headers, token):
            return refusal
        body = bytearray()
        while isinstance(event := await _next_event(connection, reader), h11.Data):
            body += event.data
    except h11.RemoteProtocolError as error:
        return error_response(error.error_status_hint, "This is not a valid HTTP request.")
    return HttpRequest(head.target.decode().partition("?")[0], headers, bytes(body))


async def _next_event(connection: h11.Connection, reader: asyncio.StreamReader) -> object:
    while (event := connection.next_event()) is h11.NEED_DATA:
        if not (received := await reader.read(_CHUNK)):
            raise EOFError
        connection.receive_data(received)
    return event


def _refusal(method: bytes, headers: dict[str, str], token: str) -> HttpResponse | None:
    offered = (headers.get("x-api-key", ""), headers.get("authorization", "").removeprefix("Bearer "))
    if not any(hmac.compare_digest(key, token) for key in offered):
        return error_response(401, "This is not the trial's key.")
    if method != b"POST":
        return error_response(404, "Only requests for a model's reply are served.")
    if "content-length" not in headers or "transfer-encoding" in headers:  # chunks would override the length
        return error_response(411, "Send a Content-Length.")
    if int(headers["content-length"]) > LARGEST_REQUEST:
        return error_response(413, f"A request may hold at most {LARGEST_REQUEST >> 20} MiB.")
    return None


def _encode(response: HttpResponse) -> bytes:
    body = response.body.encode()
    headers = [
        (b"content-type", response.content_type.encode()),
        (b"content-length", b"%d" % len(body)),
        (b"connection", b"close"),
        (b"x-should-retry", b"false"),
    ]
    head = h11.Response(status_code=response.status, headers=headers)
    connection = h11.Connection(h11.SERVER)  # a new one can answer whatever state the request was left in
    return b"".join(connection.send(event) or b"" for event in (head, h11.Data(body), h11.EndOfMessage()))
