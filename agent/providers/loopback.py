"""An httpx transport for plain HTTP to this machine, where a server can be quick enough for the client to matter.

It takes about a third of the CPU of httpx's own, most of which goes on pool locks and cancel scopes.
"""

import asyncio
from collections.abc import AsyncIterator

import h11
import httpx


class LoopbackTransport(httpx.AsyncBaseTransport):
    """Keeps one connection alive, for one request at a time."""

    def __init__(self) -> None:
        self._connection: _Connection | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if self._connection is None or not self._connection.reusable:
            await self.aclose()
            try:
                self._connection = _Connection(*await asyncio.open_connection(request.url.host, request.url.port or 80))
            except OSError as error:
                raise httpx.ConnectError(str(error)) from error
        return await self._connection.exchange(request)

    async def aclose(self) -> None:
        if self._connection:
            self._connection.hang_up()


class _Connection(httpx.AsyncByteStream):
    """Is also the body of its current response."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._http = h11.Connection(h11.CLIENT)

    @property
    def reusable(self) -> bool:
        return self._http.our_state is h11.IDLE and not (self._writer.is_closing() or self._reader.at_eof())

    async def exchange(self, request: httpx.Request) -> httpx.Response:
        head = h11.Request(method=request.method, target=request.url.raw_path, headers=request.headers.raw)
        events = (head, h11.Data(request.content), h11.EndOfMessage())
        self._writer.write(b"".join(self._http.send(event) or b"" for event in events))
        while not isinstance(event := await self._next_event(), h11.Response):
            pass  # an informational 1xx
        return httpx.Response(event.status_code, headers=event.headers.raw_items(), stream=self)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self._next_event(), h11.Data):
            yield event.data

    async def aclose(self) -> None:
        if self._http.states == {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
            self._http.start_next_cycle()
        else:
            self.hang_up()

    def hang_up(self) -> None:
        self._writer.transport.abort()

    async def _next_event(self) -> object:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                received = await self._reader.read(2**16)
                if not received and self._http.their_state is h11.SEND_RESPONSE:
                    raise ConnectionError("the server hung up without a reply")
                self._http.receive_data(received)
        except BaseException as error:  # a time-out too, so that the server stops generating
            self.hang_up()
            if isinstance(error, h11.ProtocolError):
                raise httpx.RemoteProtocolError(str(error)) from error
            raise
        return event
