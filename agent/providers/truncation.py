"""Detects a server that silently drops part of a request: the tools, or messages that do not fit its context.

Either is an error of measurement, and must never be scored as the model's failure.
"""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import BaseModel, ValidationError
from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from .conversation import Conversation, Reply, ToolResult, ToolSpec, UserText
from .endpoint import Endpoint

Ask = Callable[[Conversation], Awaitable[Reply]]
"""Sends a conversation to the model, with no check for truncation."""
Get = Callable[[str], Awaitable[str]]
"""Fetches the body at a URL of the same server."""
_WORD = re.compile(r"[^\W\d_]+|\d{1,3}")
_SMALLEST_REAL_COUNT = 64
_MARGIN = 128
_WINDOW_STEP = 512


class ContextGuard:
    """Checks each of a model's replies for signs of a cut conversation.

    What it needs to know about the server, it asks once, when that first matters.
    """

    def __init__(self, endpoint: Endpoint, ask: Ask, get: Get) -> None:
        self._endpoint, self._ask, self._get = endpoint, ask, get
        self._is_ollama = endpoint.provider.name == "ollama"
        self._window = endpoint.settings.context_window
        self._asked_for_window = False
        self._real_counts: bool | None = None
        self._asking = asyncio.Lock()

    async def check(self, conversation: Conversation, reply: Reply) -> None:
        """Raises `MeasurementError` if the server may have left part of the conversation out."""
        window = await self._known_window()
        if window and _overflows(conversation, reply, window):
            raise self._overflow(f"the conversation outgrew the context window of {window} tokens")
        if not (window or self._endpoint.provider.needs_key) and _ran_out_of_room(reply):
            raise self.filled_up()
        if _seems_cut(conversation, reply) and await self._counts_are_real():
            raise self._overflow(f"the server cut the conversation to {reply.usage.input_tokens} tokens")

    def filled_up(self) -> MeasurementError:
        """Returns the error for a reply that was cut because the context ran out."""
        return self._overflow("the context filled up during the reply")

    async def _known_window(self) -> int | None:
        if self._is_ollama:
            async with self._asking:
                if not self._asked_for_window:
                    loaded = await _ollama_context_window(self._endpoint, self._get)
                    self._window, self._asked_for_window = loaded or self._window, True
        return self._window

    async def _counts_are_real(self) -> bool:
        async with self._asking:
            if self._real_counts is None:
                self._real_counts = await _counts_tokens(self._ask)
        return self._real_counts

    def _overflow(self, what: str) -> MeasurementError:
        how = " (OLLAMA_CONTEXT_LENGTH)" if self._is_ollama else ""
        return MeasurementError(
            Cause.CONTEXT_OVERFLOW, f"{what}. Give the server a larger context{how}.", model=self._endpoint.name
        )


def _overflows(conversation: Conversation, reply: Reply, window: int) -> bool:
    """Whether the conversation, by the server's count or by an estimate, does not fit a known window."""
    counted = reply.usage.input_tokens
    if counted + reply.usage.output_tokens >= window:
        return True
    known, unseen = _split_at_last_count(conversation)
    text = "".join(map(_text_of, unseen))
    if not known:
        text += conversation.system + "".join(json.dumps(vars(tool)) for tool in conversation.tools)
    return known + max(len(text.encode(errors="replace")) // 4, len(_WORD.findall(text))) > window


def _ran_out_of_room(reply: Reply) -> bool:
    """Whether a reply stopped just where a window would end. llama.cpp and vLLM report that as an output limit."""
    total = reply.usage.input_tokens + reply.usage.output_tokens
    windows = round(total / _WINDOW_STEP)
    return reply.stop == "output-limit" and windows > 0 and abs(total - windows * _WINDOW_STEP) <= 2


def _seems_cut(conversation: Conversation, reply: Reply) -> bool:
    """Whether the server counted clearly fewer tokens than any tokenizer would."""
    counted = reply.usage.input_tokens
    if counted < _SMALLEST_REAL_COUNT:
        return False
    known, unseen = _split_at_last_count(conversation)
    text = " ".join(map(_text_of, unseen)) if known else " ".join([conversation.system, *map(_text_of, unseen)])
    # Backends of one model count a little differently, hence the tenth.
    room = counted + _MARGIN - known * 0.9
    return len(text) // 4 > room and len(_WORD.findall(text)) > room


def _split_at_last_count(conversation: Conversation) -> tuple[int, list[UserText | Reply | ToolResult]]:
    """The server's count for the previous request and the items since, or else 0 and every item.

    A count from before the user last spoke is no guide, as servers then drop the earlier reasoning.
    """
    items = conversation.items
    for index in reversed(range(len(items))):
        match items[index]:
            case Reply(usage=usage) if usage.input_tokens:
                return usage.input_tokens, items[index:]
            case UserText():
                break
    return 0, items


def _text_of(item: UserText | Reply | ToolResult) -> str:
    if isinstance(item, Reply):
        return " ".join([item.text, *(str(value) for call in item.calls for value in call.arguments.values())])
    return item.text


class _OllamaModel(BaseModel):
    name: str
    details: Any = None
    context_length: int | None = None


class _OllamaModels(BaseModel):
    models: list[_OllamaModel]


async def _ollama_context_window(endpoint: Endpoint, get: Get) -> int | None:
    """Asks Ollama for the model's context window, which its Chat Completions endpoint does not report.

    It is known only once the model has answered, and only to recent versions.
    """

    async def listed(path: str) -> list[_OllamaModel]:
        try:
            return _OllamaModels.model_validate_json(await get(endpoint.base_url.removesuffix("/v1") + path)).models
        except ValidationError:
            return []

    names = (endpoint.model.lower(), f"{endpoint.model.lower()}:latest")
    running = await listed("/api/ps")
    found = [model for model in running if model.name.lower() in names]
    if running and not found:  # models that share weights are listed once, under the name that loaded them
        details = [model.details for model in await listed("/api/tags") if model.name.lower() in names]
        found = [model for model in running if model.details and model.details in details]
    return max((model.context_length or 0 for model in found), default=0) or None


# Small requests that show what a server does with a prompt


_PROMPT = "Call the tool named ready if you have it. If not, answer with the one word: ready."
_FILLER = "This sentence is here only so that it will be counted. " * 6
_FILLER_TOKENS = 30
"""Half of what any tokenizer makes of the filler."""
_TOOL = ToolSpec("ready", f"Says that you are ready. {_FILLER}", {"type": "object", "properties": {}})


async def send_test_prompt(ask: Ask, *, tools: tuple[ToolSpec, ...] = (), padding: str = "") -> Reply:
    """Asks the model to call the `ready` tool, or else to say one word."""
    return await ask(Conversation("", tools, [UserText(padding + _PROMPT)]))


async def drops_tools(ask: Ask) -> bool:
    """Whether tools are shown never to reach the model. A model that sees them and ignores them is not that."""
    offered = await send_test_prompt(ask, tools=(_TOOL,))
    if offered.calls or not offered.usage.input_tokens:
        return False
    plain = await send_test_prompt(ask)
    return offered.usage.input_tokens - plain.usage.input_tokens < _FILLER_TOKENS and await _counts_tokens(ask)


async def _counts_tokens(ask: Ask) -> bool:
    """Whether the prompt count follows the prompt. Where it is a constant, it proves nothing."""
    short, long = await send_test_prompt(ask), await send_test_prompt(ask, padding=_FILLER)
    return long.usage.input_tokens - short.usage.input_tokens >= _FILLER_TOKENS
