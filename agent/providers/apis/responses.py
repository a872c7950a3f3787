"""Writes and reads OpenAI's Responses API, with nothing kept on the server."""

import json
from typing import Any

from pydantic import BaseModel

from ..conversation import Conversation, Reply, ToolResult, UserText
from ..pricing import Tokens
from .common import Count, IncompleteReply, arguments_for_replay, billed, data_url, read_calls


class _Part(BaseModel):
    type: str
    text: str = ""
    refusal: str = ""


class _Item(BaseModel):
    type: str
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    phase: str | None = None
    call_id: str | None = None
    name: str = ""
    arguments: Any = None


class _Incomplete(BaseModel):
    reason: str | None = None


class _Response(BaseModel):
    output: list[_Item]
    status: str | None = None
    incomplete_details: _Incomplete | None = None


class _InputDetails(BaseModel):
    cached_tokens: Count = 0
    cache_write_tokens: Count = 0


class _Usage(BaseModel):
    input_tokens: Count = 0
    output_tokens: Count = 0
    input_tokens_details: _InputDetails | None = None


def _items_of(reply: Reply) -> list[dict[str, Any]]:
    """Writes a reply that no server sent, as in a case's history."""
    calls = [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": json.dumps(call.arguments)}
        for call in reply.calls
    ]
    return [{"role": "assistant", "content": reply.text}, *calls] if reply.text or not calls else calls


def write_request(conversation: Conversation) -> dict[str, Any]:
    items: list[Any] = []
    for item in conversation.items:
        match item:
            case UserText():
                items.append({"role": "user", "content": item.text})
            case Reply():
                items += item.native or _items_of(item)
            case ToolResult():
                images = [{"type": "input_image", "image_url": data_url(image)} for image in item.images]
                output = [{"type": "input_text", "text": item.text}, *images] if images else item.text
                items.append({"type": "function_call_output", "call_id": item.call_id, "output": output})
    request: dict[str, Any] = {"input": items, "store": False}
    if conversation.system:
        request["instructions"] = conversation.system
    if conversation.tools:  # strict mode would make every optional argument required
        request["tools"] = [{"type": "function", **vars(tool), "strict": False} for tool in conversation.tools]
    if conversation.schema:
        schema = {"type": "json_schema", "name": "answer", "strict": True, "schema": conversation.schema}
        request["text"] = {"format": schema}
    return request


def read_reply(document: Any, conversation: Conversation) -> Reply:
    response = _Response.model_validate(document)
    cut_by = response.incomplete_details.reason if response.incomplete_details else None
    if response.status not in (None, "completed") and cut_by not in ("max_output_tokens", "content_filter"):
        raise IncompleteReply

    messages = [item for item in response.output if item.type == "message"]
    answers = [message for message in messages if message.phase != "commentary"] or messages
    parts = [part for message in answers for part in message.content or () if part.type != "reasoning_text"]
    reasoning = [item.content or item.summary or () for item in response.output if item.type == "reasoning"]
    thoughts = "\n\n".join(part.text for item in reasoning for part in item)
    text = "".join(part.text or part.refusal for part in parts)
    if cut_by == "content_filter" or any(part.type == "refusal" for part in parts):
        return Reply(text, stop="refused", thoughts=thoughts)

    listed = [(item.call_id, item.name, item.arguments) for item in response.output if item.type == "function_call"]
    calls = read_calls(listed, conversation)
    remaining = iter(calls)
    native = []
    for original in document["output"]:
        if original["type"] == "function_call":
            call = next(remaining)
            arguments = arguments_for_replay(call, original.get("arguments"))
            original = original | {"call_id": call.id, "name": call.name or "unnamed", "arguments": arguments}
        native.append(original)
    return Reply(text, calls, "output-limit" if cut_by else "complete", native=native, thoughts=thoughts)


def read_tokens(usage: Any) -> Tokens:
    counts = _Usage.model_validate(usage or {})
    details = counts.input_tokens_details or _InputDetails()
    return Tokens(
        counts.input_tokens, counts.output_tokens, details.cached_tokens, details.cache_write_tokens, billed(usage)
    )
