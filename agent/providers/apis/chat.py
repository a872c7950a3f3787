"""Writes and reads Chat Completions, as OpenAI defined it and as other servers vary it."""

import itertools
import json
import re
from typing import Any

from pydantic import BaseModel, Field

from ..conversation import Conversation, Reply, Stop, ToolCall, ToolResult, UserText
from ..pricing import Tokens
from .common import CACHE_MARK, ContextFull, Count, IncompleteReply, arguments_for_replay, billed, data_url, read_calls

# Finish reasons, in lower case. Gemini's arrive alone or after a prefix, as in "content_filter: SAFETY".
_BROKEN_CALL = re.compile(r"malformed_function_call|function_call_filter|(unexpected|too_many|malformed)_tool_")
_FILTERED = re.compile(r"content_filter|safety|recitation|blocklist|prohibited|spii|sensitive|guardrail|refusal")
_ABANDONED = re.compile(r"error|abort|insufficient_system_resource|malformed_|missing_thought_signature")


class _Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class _Call(BaseModel, coerce_numbers_to_str=True):
    id: str | None = None
    function: _Function


class _Part(BaseModel):
    type: str = "text"
    text: str = ""
    thought: bool | None = None
    thinking: Any = None

    @property
    def is_answer(self) -> bool:
        return self.type == "text" and not self.thought


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    reasoning_details: Any = None


class _Extras(BaseModel):
    native_finish_reason: str | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None
    native_finish_reason: str | None = None
    provider_specific_fields: _Extras | None = None
    error: Any = None

    @property
    def reasons(self) -> str:
        """The finish reason, and the provider's own, which OpenRouter and LiteLLM may have turned into "stop"."""
        extras = self.provider_specific_fields or _Extras()
        return f"{self.finish_reason} {self.native_finish_reason} {extras.native_finish_reason}".lower()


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


def write_request(conversation: Conversation) -> dict[str, Any]:
    messages: list[Any] = [{"role": "system", "content": conversation.system}] if conversation.system else []
    for _, group in itertools.groupby(conversation.items, type):
        images = []
        for item in group:
            match item:
                case UserText():
                    messages.append({"role": "user", "content": item.text})
                case Reply():
                    messages.append(item.native or _message_of(item))
                case ToolResult():
                    messages.append({"role": "tool", "tool_call_id": item.call_id, "content": item.text})
                    images += [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in item.images]
        if images:  # a tool message takes only text, and nothing may come between two of them
            caption = {"type": "text", "text": "The images from those tool results:"}
            messages.append({"role": "user", "content": [caption, *images]})
    request: dict[str, Any] = {"messages": messages}
    if conversation.tools:
        request["tools"] = [{"type": "function", "function": vars(tool)} for tool in conversation.tools]
    if conversation.schema:
        schema = {"name": "answer", "strict": True, "schema": conversation.schema}
        request["response_format"] = {"type": "json_schema", "json_schema": schema}
    return request


def mark_for_caching(messages: list[dict[str, Any]]) -> None:
    """Marks the system text, which trials share, and the last message, which the next turn extends."""
    for index, message in enumerate(messages):
        if (message["role"] == "system" or index == len(messages) - 1) and (content := message["content"]):
            *earlier, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
            messages[index] = message | {"content": [*earlier, last | CACHE_MARK]}


def read_reply(document: Any, conversation: Conversation) -> Reply:
    choice = _Completion.model_validate(document).choices[0]
    message = choice.message or _Message()
    # finish_reason is no guide to whether there are calls: some servers say "stop" beside them.
    listed = [(call.id, call.function.name or "", call.function.arguments) for call in message.tool_calls or ()]
    calls = read_calls(listed, conversation)
    stop = _stop_of(choice, conversation)
    native = _for_replay(document["choices"][0].get("message") or {}, calls)
    parts = message.content if isinstance(message.content, list) else [_Part(text=message.content or "")]
    text = message.refusal or "".join(part.text for part in parts if part.is_answer)
    # The three fields repeat each other.
    thoughts = _text_in(message.reasoning_content) or _text_in(message.reasoning) or _text_in(message.reasoning_details)
    thoughts += "".join(part.text or _text_in(part.thinking) for part in parts if not part.is_answer)
    return Reply(text, () if stop == "refused" else calls, stop, native=native, thoughts=thoughts)


def _stop_of(choice: _Choice, conversation: Conversation) -> Stop:
    message, reasons = choice.message or _Message(), choice.reasons
    if _BROKEN_CALL.search(reasons):
        return "lost-call"
    if _FILTERED.search(reasons) or message.refusal:
        return "refused"
    if "context_window_exceeded" in reasons:
        raise ContextFull
    empty = not (message.content or message.tool_calls)
    if choice.error or _ABANDONED.search(reasons) or (empty and not (choice.message and choice.finish_reason)):
        raise IncompleteReply
    if "length" in reasons or "max_tokens" in reasons:
        return "output-limit"
    announced = choice.finish_reason in ("tool_calls", "function_call") and (conversation.tools or empty)
    return "lost-call" if announced and not message.tool_calls else "complete"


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
        billed=billed(usage),
    )


def _text_in(thoughts: Any) -> str:
    """Returns the text of thoughts that come as a string, or as a list of parts."""
    parts = thoughts if isinstance(thoughts, list) else [thoughts]
    texts = [part.get("text") or part.get("summary") if isinstance(part, dict) else part for part in parts]
    return "".join(text for text in texts if isinstance(text, str))


def _message_of(reply: Reply) -> dict[str, Any]:
    """Writes a reply that no server sent, as in a case's history."""
    calls = [{"function": {"arguments": json.dumps(call.arguments)}} for call in reply.calls]
    return _for_replay({"content": reply.text, "tool_calls": calls}, reply.calls)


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
        arguments = arguments_for_replay(call, original["function"].get("arguments"))
        function = original["function"] | {"name": call.name or "unnamed", "arguments": arguments}
        mended["tool_calls"].append(original | {"id": call.id, "type": "function", "function": function})
    return mended
