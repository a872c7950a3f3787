"""Makes a conversation that did not fit a model's context an error, so that it is never scored as a failure."""

import asyncio

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from . import probes, truncation
from .connections import Connections
from .conversation import Conversation, Reply
from .endpoint import Endpoint
from .ollama import loaded_context_window
from .retries import Retries


class ContextGuard:
    """What is known of one model's context. Each question is put to the server once, when it first matters."""

    def __init__(self, endpoint: Endpoint, connections: Connections, retries: Retries, ask: probes.Ask) -> None:
        self._endpoint, self._connections, self._retries, self._ask = endpoint, connections, retries, ask
        self._is_ollama = endpoint.provider.name == "ollama"
        self._window = endpoint.settings.context_window
        self._asked_for_window = False
        self._counts_tokens: bool | None = None
        self._probing = asyncio.Lock()

    async def check(self, conversation: Conversation, reply: Reply) -> None:
        """Raises `MeasurementError` if the server may have left part of the conversation out."""
        window = await self._known_window()
        if window and truncation.overflows(conversation, reply, window):
            raise self._overflow(f"the conversation outgrew the context window of {window} tokens")
        if not (window or self._endpoint.provider.needs_key) and truncation.ran_out_of_room(reply):
            raise self.filled_up()
        if truncation.seems_cut(conversation, reply) and await self._counts_are_real():
            raise self._overflow(f"the server cut the conversation to {reply.usage.input_tokens} tokens")

    def filled_up(self) -> MeasurementError:
        return self._overflow("the context filled up during the reply")

    async def _known_window(self) -> int | None:
        if self._is_ollama:
            async with self._probing:
                if not self._asked_for_window:
                    loaded = await self._retries.run(lambda: loaded_context_window(self._endpoint, self._connections))
                    self._window, self._asked_for_window = loaded or self._window, True
        return self._window

    async def _counts_are_real(self) -> bool:
        async with self._probing:
            if self._counts_tokens is None:
                self._counts_tokens = await probes.counts_tokens(self._ask)
        return self._counts_tokens

    def _overflow(self, what: str) -> MeasurementError:
        how = " (OLLAMA_CONTEXT_LENGTH)" if self._is_ollama else ""
        return MeasurementError(
            Cause.CONTEXT_OVERFLOW, f"{what}. Give the server a larger context{how}.", model=self._endpoint.name
        )
