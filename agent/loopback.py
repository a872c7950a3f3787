"""Listens on a loopback port for one trial, for as long as a block lasts."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

MAX_CONNECTIONS = 64
"""Open at once. Each takes one of the harness's descriptors, which all trials share."""

Answer = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Coroutine[Any, Any, None]]


@asynccontextmanager
async def listening(answer: Answer, longest_line: int = 2**16) -> AsyncIterator[int]:
    """Gives the port, and drops the open connections when the block ends.

    What `answer` raises, unless it is the connection's own failure, ends the block and is raised from it.
    """
    clients: set[asyncio.Task[None]] = set()
    errors: list[BaseException] = []

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def forget(client: asyncio.Task[None]) -> None:
            writer.transport.abort()
            clients.remove(client)
            if not client.cancelled() and (error := client.exception()) and not isinstance(error, OSError | EOFError):
                errors.append(error)
                if listener.is_serving() and not block.expired():
                    block.reschedule(0)

        if len(clients) >= MAX_CONNECTIONS:
            writer.transport.abort()
            return
        clients.add(client := asyncio.create_task(answer(reader, writer)))
        client.add_done_callback(forget)

    listener = await asyncio.start_server(accept, "127.0.0.1", 0, limit=longest_line)
    try:
        async with asyncio.timeout(None) as block:
            yield listener.sockets[0].getsockname()[1]
    except TimeoutError:
        if not errors:
            raise
    finally:
        listener.close()
        for client in clients:
            client.cancel()
        if clients:
            await asyncio.wait(clients)
    if errors:
        raise errors[0]
