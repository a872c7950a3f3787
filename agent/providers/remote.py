"""A model behind an HTTP endpoint."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

import httpx
from pydantic_core import from_json
from skilltrial.causes import Cause, Retry
from skilltrial.errors import MeasurementError

from ..surrogates import without_half_pairs
from . import probes
from .connections import LARGEST_STREAM, Connections, HttpReply
from .context import ContextGuard
from .conversation import Conversation, Reply, ToolResult
from .endpoint import PATHS, Endpoint
from .faults import PromptFiltered, RetryableError, classify
from .pricing import priced
from .retries import Retries
from .settings import Api
from .wires import wire_for
from .wires.parts import Abandoned, ContextFull


class RemoteModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self.name = endpoint.name
        self.endpoint = endpoint
        self._urls = {api: httpx.URL(endpoint.url(path)) for api, path in PATHS.items()}
        self._connections = Connections(endpoint)
        self._retries = Retries(endpoint)
        self._parameters = {"model": endpoint.model} | endpoint.parameters
        self.context = ContextGuard(endpoint, self._connections, self._retries, self._ask)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._connections.close()

    async def reply(self, conversation: Conversation) -> Reply:
        self._check_images(conversation)
        reply = await self._ask(conversation)
        await self.context.check(conversation, reply)
        return reply

    async def preflight(self) -> None:
        if self.endpoint.provider.name == "scripted":
            return
        try:
            if self.endpoint.settings.tools == "text":
                await probes.greet(self._ask)
            elif await probes.drops_tools(self._ask):
                raise MeasurementError(
                    Cause.TOOLS_DROPPED,
                    "the server drops tools: it counts the same prompt tokens with and without them. "
                    "Give it a chat template that has tools, or set `tools: text` for this model.",
                    model=self.name,
                )
        except MeasurementError as error:
            if error.retry is Retry.NO:  # what stops the smallest request would stop every trial
                error.retry = Retry.STOP_MODEL
            raise

    async def relay(
        self, api: Api, body: bytes, headers: Mapping[str, str], unstream: Callable[[str], str]
    ) -> tuple[HttpReply, Reply]:
        """Sends another program's request with this model's key, retries and slots.

        `unstream` folds a streamed reply into the JSON of a plain one. A filtered prompt raises `PromptFiltered`.
        """

        async def attempt() -> tuple[HttpReply, Reply]:
            response = await self._connections.send(self._urls[api], body, headers, LARGEST_STREAM)
            if api != self.endpoint.api and response.status in (404, 405):  # other hosts can still use the model
                raise MeasurementError(
                    Cause.API_NOT_SERVED,
                    f"{self.name} is not served at {self._urls[api]}, which this host needs. Use a server that has it.",
                )
            return response, self._read(api, replace(response, body=unstream(response.body)), Conversation(""))

        return await self._retries.run(attempt)

    async def _ask(self, conversation: Conversation) -> Reply:
        api = self.endpoint.api
        body = json.dumps(wire_for(api).write_request(conversation) | self._parameters, default=str).encode()

        async def attempt() -> Reply:
            return self._read(api, await self._connections.send(self._urls[api], body, {}), conversation)

        try:
            return await self._retries.run(attempt)
        except PromptFiltered as refusal:
            return Reply(str(refusal), stop="refused")

    def _read(self, api: Api, response: HttpReply, conversation: Conversation) -> Reply:
        try:
            if response.status != 200:
                raise Abandoned
            document = from_json(without_half_pairs(response.body), allow_inf_nan=False)
            if not isinstance(document, dict) or document.get("error"):
                raise Abandoned
            reply = wire_for(api).read_reply(document, conversation)
            tokens = wire_for(api).read_tokens(document.get("usage"))
        except Abandoned:
            raise classify(self.endpoint, response.status, response.headers, response.body) from None
        except ContextFull:
            raise self.context.filled_up() from None
        except ValueError:
            start = self.endpoint.redact(response.body).strip()[:120]
            raise RetryableError(
                Cause.BAD_REPLY, f"cannot read the reply, which starts {start!r}.", model=self.name
            ) from None
        usage = priced(tokens, self.endpoint)
        return replace(reply, usage=usage, model_version=self._note_backend(document), seconds=response.seconds)

    def _note_backend(self, document: dict[str, Any]) -> str:
        """Names what ran. OpenRouter's backends differ, so later requests ask for the one that answered first."""
        model, backend = str(document.get("model") or ""), document.get("provider")
        if self.endpoint.provider.name != "openrouter" or not isinstance(backend, str):
            return model
        self._parameters.setdefault("provider", {"order": [backend]})
        return f"{model} via {backend}"

    def _check_images(self, conversation: Conversation) -> None:
        stated = self.endpoint.settings.images
        if self.endpoint.provider.images if stated is None else stated:
            return
        if any(isinstance(item, ToolResult) and item.images for item in conversation.items):
            raise MeasurementError(
                Cause.IMAGES_UNSUPPORTED,
                f"{self.name} read an image, and is not known to see images. If it does, set `images: true` for it.",
            )
