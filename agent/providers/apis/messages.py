"""Writes and reads Anthropic's Messages API."""

from typing import Any

from pydantic import BaseModel

from ..conversation import Conversation, Reply, ToolResult, UserText
from ..pricing import Tokens
from .common import CACHE_MARK, ContextFull, Count, IncompleteReply, billed, encoded, read_calls

MAX_TOKENS = 128_000
"""The API wants a limit, and thoughts count towards it. Claude Code sends this one to the models that allow it."""


class _Block(BaseModel):
    type: str
    text: str = ""
    id: str | None = None
    name: str = ""
    input: Any = None
    thinking: str | None = None


class _Message(BaseModel):
    content: list[_Block]
    stop_reason: str | None = None


class _Usage(BaseModel):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0


def write_request(conversation: Conversation) -> dict[str, Any]:
    messages: list[dict[str, Any]] = []
    for item in conversation.items:
        role = "assistant" if isinstance(item, Reply) else "user"
        if blocks := _blocks_of(item):
            if not messages or messages[-1]["role"] != role:
                messages.append({"role": role, "content": []})
            messages[-1]["content"] += blocks
    for message in messages:
        if message["role"] == "user":
            message["content"].sort(key=lambda block: block["type"] != "tool_result")

    # Two cache marks: trials share the tools and the system text, and each turn extends the one before.
    if messages:
        messages[-1]["content"][-1] = messages[-1]["content"][-1] | CACHE_MARK
    request: dict[str, Any] = {"max_tokens": MAX_TOKENS, "messages": messages}
    if system := _text_blocks(conversation.system):
        request["system"] = [system[0] | CACHE_MARK]
    if conversation.tools:
        request["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in conversation.tools
        ]
    if conversation.schema:
        request["output_config"] = {"format": {"type": "json_schema", "schema": conversation.schema}}
    return request


def read_reply(document: Any, conversation: Conversation) -> Reply:
    message = _Message.model_validate(document)
    if message.stop_reason == "model_context_window_exceeded":
        raise ContextFull
    if message.stop_reason == "pause_turn" or not (message.stop_reason or message.content):
        raise IncompleteReply
    text = "".join(block.text for block in message.content if block.type == "text")
    thoughts = "\n\n".join(block.thinking for block in message.content if block.thinking)
    if message.stop_reason == "refusal":
        return Reply(text, stop="refused", thoughts=thoughts)

    calls = read_calls([(b.id, b.name, b.input) for b in message.content if b.type == "tool_use"], conversation)
    mended = iter({"id": call.id, "name": call.name or "unnamed", "input": call.arguments} for call in calls)
    native = [
        original | next(mended) if block.type == "tool_use" else original
        for block, original in zip(message.content, document["content"], strict=True)
        if block.type != "text" or block.text.strip()
    ]
    stop = "output-limit" if message.stop_reason == "max_tokens" else "complete"
    lost = message.stop_reason == "tool_use" and not calls
    return Reply(text, calls, "lost-call" if lost else stop, native=native, thoughts=thoughts)


def read_tokens(usage: Any) -> Tokens:
    counts = _Usage.model_validate(usage or {})
    read, written = counts.cache_read_input_tokens, counts.cache_creation_input_tokens
    return Tokens(counts.input_tokens + read + written, counts.output_tokens, read, written, billed(usage))


def _blocks_of(item: UserText | Reply | ToolResult) -> list[dict[str, Any]]:
    match item:
        case UserText():
            return _text_blocks(item.text)
        case Reply():
            calls = [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in item.calls]
            return item.native or _text_blocks(item.text) + calls
        case ToolResult():
            content = _text_blocks(item.text) + [
                {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": encoded(image)}}
                for image in item.images
            ]
            content = content or ("Failed." if item.failed else "")  # the API rejects an empty error
            return [{"type": "tool_result", "tool_use_id": item.call_id, "content": content, "is_error": item.failed}]


def _text_blocks(text: str) -> list[dict[str, Any]]:
    """Wraps text in a block, or in none if it is blank, as the API rejects a blank one."""
    return [{"type": "text", "text": text}] if text.strip() else []
