"""Serves scripted models over HTTP on loopback.

It writes HTTP/1.1 itself, so that it can also break a connection in ways that a library would not.
"""

import asyncio
import itertools
import json
import random
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Self

from .apis import BY_PATH, ServedApi
from .exchange import Answer, Broken, Call, Raw, Request, ScriptedModel
from .models import MODELS

_TEMPORARY_ERRORS = (
    Raw(500, {"error": {"message": "Scripted error."}}),
    Raw(503, "<html>Scripted error.</html>"),
    Raw(429, {"error": {"message": "Scripted rate limit."}}, {"retry-after-ms": "20"}),
    Raw(200, {"error": {"code": 502, "message": "Scripted error inside a 200."}}),
    Raw(200, '{"choices": [{"mess'),
    Broken("drop"),
)


class ScriptedServer:
    """Serves the shipped models and any others. Use `async with`, or `with server.in_thread()`."""

    def __init__(
        self,
        models: Mapping[str, ScriptedModel] | None = None,
        *,
        port: int = 0,
        delay: float = 0,
        fail_rate: float = 0,
        record: bool = False,
    ) -> None:
        self.models = {**MODELS, **(models or {})}
        self.port = port
        self.delay = delay
        self.fail_rate = fail_rate
        self.requests: list[Request] = []
        """Filled only with `record`."""
        self._record = record
        self._random = random.Random(0)
        self._serials = itertools.count(1)
        self._clients: set[asyncio.Task[None]] = set()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/v1"

    async def __aenter__(self) -> Self:
        self._listener = await asyncio.start_server(self._accept, "127.0.0.1", self.port, backlog=1024)
        self.port = self._listener.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_: object) -> None:
        self._listener.close()
        for client in self._clients:
            client.cancel()
        await asyncio.gather(*self._clients, return_exceptions=True)

    @contextmanager
    def in_thread(self) -> Iterator[Self]:
        """Runs the server in a thread of its own, for code that is not async."""
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            asyncio.run_coroutine_threadsafe(self.__aenter__(), loop).result()
            try:
                yield self
            finally:
                asyncio.run_coroutine_threadsafe(self.__aexit__(), loop).result()
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = asyncio.create_task(self._serve(reader, writer))
        self._clients.add(client)
        client.add_done_callback(self._clients.discard)
        client.add_done_callback(lambda _: writer.transport.abort())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, EOFError, ValueError, asyncio.LimitOverrunError):
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").rstrip().split("\r\n")
                method, path, _ = first.split(" ")
                headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
                reply = self._reply_to(path, headers, await reader.readexactly(int(headers.get("content-length", 0))))
                if self.delay:
                    await asyncio.sleep(self.delay)
                if isinstance(reply, Broken):
                    return await _break_connection(reply, reader, writer)
                writer.write(_encode(Raw(reply.status) if method == "HEAD" else reply))
                await writer.drain()

    def _reply_to(self, path: str, headers: dict[str, str], content: bytes) -> Raw | Broken:
        api = BY_PATH.get(path.partition("?")[0].rpartition("/")[2])
        if api is None:
            return _error(404, f"Nothing is served at {path}.")
        try:
            body = json.loads(content)
            request = Request(body["model"], *api.read_request(body), path, headers, body)
            if self._record:
                self.requests.append(request)
            if self._random.random() < self.fail_rate:
                return self._random.choice(_TEMPORARY_ERRORS)
            if request.model not in self.models:
                return _error(404, f"The model {request.model} does not exist. There are {', '.join(self.models)}.")
            output = self.models[request.model](request)
        except Exception as error:  # a test's own model may raise anything, and the client should see what
            return _error(400, f"The scripted server could not handle the request: {error!r}")
        match output:
            case str():
                return self._write(api, request, Answer(output), len(content))
            case Call():
                return self._write(api, request, Answer(calls=(output,)), len(content))
            case Answer():
                return self._write(api, request, output, len(content))
            case _:
                return output

    def _write(self, api: ServedApi, request: Request, answer: Answer, size: int) -> Raw:
        written = len(answer.text) + sum(len(str(call.arguments)) for call in answer.calls)
        tokens = (size // 4 if answer.input_tokens is None else answer.input_tokens, written // 4 + 1)
        # Reports go by this name, so the model is labelled as scripted through whichever provider it is reached.
        reply = api.write_reply(answer, f"scripted/{request.model}", next(self._serials), tokens)
        if not request.body.get("stream"):
            return Raw(200, reply)
        events = [
            f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
            if "type" in event
            else f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n"
            for event in api.stream(reply)
        ]
        return Raw(200, "".join(events), {"content-type": "text/event-stream"})


def _error(status: int, message: str) -> Raw:
    return Raw(status, {"type": "error", "error": {"type": "invalid_request_error", "message": message}})


def _encode(reply: Raw) -> bytes:
    body = reply.body
    if not isinstance(body, bytes):
        body = (body if isinstance(body, str) else json.dumps(body)).encode()
    headers = {"content-type": "application/json", "content-length": len(body)} | reply.headers
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {reply.status} Scripted\r\n{lines}\r\n".encode() + body


async def _break_connection(broken: Broken, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Misbehaves as `broken` says, until the client hangs up."""
    how = broken.how
    if how == "stall":
        await reader.read()
    elif how != "drop":
        writer.write(b"HTTP/1.1 200 Scripted\r\n\r\n")
        while not reader.at_eof():
            writer.write(b" " if how == "drip" else b" " * 2**18)
            await writer.drain()
            await asyncio.sleep(0.01 if how == "drip" else 0)
