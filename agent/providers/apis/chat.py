"""Writes and reads Chat Completions, as OpenAI defined it and as other servers vary it."""

import itertools
import json
from typing import Any

from pydantic import BaseModel, Field

from ..conversation import Conversation, Reply, ToolCall, ToolResult, UserText
from ..pricing import Tokens
from .common import Count, IncompleteReply, data_url, read_calls


class _Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class _Call(BaseModel, coerce_numbers_to_str=True):
    id: str | None = None
    function: _Function


class _Part(BaseModel):
    type: str
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None
    error: Any = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class _PromptDetails(BaseModel):
    cached_tokens: Count = 0
    cache_write_tokens: Count = 0


class _Usage(BaseModel):
    prompt_tokens: Count = 0
    completion_tokens: Count = 0
    total_tokens: Count = 0
    prompt_tokens_details: _PromptDetails | None = None
    prompt_cache_hit_tokens: Count = 0
    cost: Any = None


def write_request(conversation: Conversation) -> dict[str, Any]:
    messages: list[Any] = [{"role": "system", "content": conversation.system}] if conversation.system else []
    for _, group in itertools.groupby(conversation.items, type):
        images = []
        for item in group:
            match item:
                case UserText():
                    messages.append({"role": "user", "content": item.text})
                case Reply():
                    messages.append(item.native or {"role": "assistant", "content": item.text})
                case ToolResult():
                    messages.append({"role": "tool", "tool_call_id": item.call_id, "content": item.text})
                    images += [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in item.images]
        if images:  # a tool message takes only text, and nothing may come between two of them
            caption = {"type": "text", "text": "The images from those tool results:"}
            messages.append({"role": "user", "content": [caption, *images]})
    tools = [{"type": "function", "function": vars(tool)} for tool in conversation.tools]
    return {"messages": messages, "tools": tools} if tools else {"messages": messages}


def read_reply(document: Any, conversation: Conversation) -> Reply:
    choice = _Completion.model_validate(document).choices[0]
    message = choice.message or _Message()
    filtered = choice.finish_reason == "content_filter"
    if choice.error or choice.finish_reason in ("error", "abort", "insufficient_system_resource"):
        raise IncompleteReply
    empty = not (filtered or message.content or message.refusal or message.tool_calls)
    if empty and (choice.message is None or choice.finish_reason in (None, "tool_calls")):
        raise IncompleteReply

    # finish_reason is no guide to whether there are calls: some servers say "stop" beside them.
    listed = [(call.id, call.function.name or "", call.function.arguments) for call in message.tool_calls or ()]
    calls = read_calls(listed, conversation)
    native = _for_replay(document["choices"][0].get("message") or {}, calls)
    text = _text_of(message)
    if filtered or message.refusal:
        return Reply(message.refusal or text, stop="refused", native=native)
    return Reply(text, calls, "output-limit" if choice.finish_reason == "length" else "complete", native=native)


def read_tokens(usage: Any) -> Tokens:
    counts = _Usage.model_validate(usage or {})
    details = counts.prompt_tokens_details or _PromptDetails()
    # Gemini bills thinking that appears only in the total.
    beyond_prompt = counts.total_tokens - counts.prompt_tokens if counts.prompt_tokens else 0
    return Tokens(
        input=counts.prompt_tokens,
        output=max(counts.completion_tokens, beyond_prompt),
        cache_read=details.cached_tokens or counts.prompt_cache_hit_tokens,
        cache_write=details.cache_write_tokens,
        billed=float(counts.cost) if isinstance(counts.cost, int | float) and 0 <= counts.cost < 1e6 else None,
    )


def _text_of(message: _Message) -> str:
    """Returns a message's text, without the model's reasoning."""
    content = message.content or ""
    text = content if isinstance(content, str) else "".join(part.text for part in content if part.type == "text")
    # A server without a reasoning parser leaves thoughts in the text. Some templates write the opening tag themselves.
    if text.lstrip().startswith("<think>"):
        return text.partition("</think>")[2].lstrip()
    thoughts, closed, answer = text.partition("\n</think>\n")
    return answer.lstrip() if closed and "<think>" not in thoughts else text


def _for_replay(message: dict[str, Any], calls: tuple[ToolCall, ...]) -> dict[str, Any]:
    """Returns the message to send back in later requests, mending only what a server would reject.

    Every field is kept, as reasoning and signatures must come back.
    """
    mended: dict[str, Any] = message | {"role": "assistant"}
    originals = mended.pop("tool_calls", None) or []
    if not calls:
        return mended | {"content": message.get("content") or ""}
    mended["tool_calls"] = []
    for original, call in zip(originals, calls, strict=True):
        arguments = original["function"].get("arguments")
        if not (call.arguments and isinstance(arguments, str)):
            arguments = json.dumps(call.arguments)
        function = original["function"] | {"name": call.name or "unnamed", "arguments": arguments}
        mended["tool_calls"].append(original | {"id": call.id, "type": "function", "function": function})
    return mended
