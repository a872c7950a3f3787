"""Folds a streamed reply into the plain one that it adds up to, so that both are read by the same code."""

import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ...providers.settings import Api

_Event = dict[str, Any]

_CUT_SHORT = {"error": {"message": "the stream ended before the reply did"}}
_BLOCK_TEXTS = {"text": "text", "thinking": "thinking", "partial_json": "input"}
"""The fields of a Messages delta, each with the field of the block that it adds to."""


def accumulate_stream(api: Api, body: str) -> str:
    """Turns a streamed reply into a whole one, with its model, usage, ending, text, thoughts and tool calls.

    Anything but an event stream of this API is returned as it is.
    """
    # Not splitlines(), which also splits at characters that JSON leaves unescaped.
    lines = [line.removeprefix("data:").strip() for line in body.split("\n") if line.startswith("data:")]
    if not lines:
        return body
    try:
        events: list[_Event] = [json.loads(line) for line in lines if line not in ("", "[DONE]")]
        for event in events:
            if event.get("error") or event.get("type") == "error":
                return json.dumps({"error": event.get("error") or event})
        return json.dumps(_ACCUMULATORS[api](events) or _CUT_SHORT)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return body


def _message(events: list[_Event]) -> _Event | None:
    message: _Event = {}
    blocks: dict[int, _Event] = {}
    pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
    for event in events:
        match event.get("type"):
            case "message_start":
                message = event["message"]
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                for name in _BLOCK_TEXTS.keys() & event["delta"].keys():
                    pieces[event["index"], _BLOCK_TEXTS[name]].append(event["delta"][name] or "")
            case "message_delta":
                totals = {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
                message |= event["delta"] | {"usage": (message.get("usage") or {}) | totals}
            case "message_stop":
                for (index, name), texts in pieces.items():
                    blocks.setdefault(index, {"type": "text"})[name] = "".join(texts) or blocks[index].get(name, "")
                return message | {"content": list(blocks.values())}
    return None


def _response(events: list[_Event]) -> _Event | None:
    for event in events:
        if event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            items = [done["item"] for done in events if done.get("type") == "response.output_item.done"]
            response = {"status": event["type"].removeprefix("response.")} | event["response"]
            return response | {"output": items or response.get("output") or []}
    return None


def _completion(events: list[_Event]) -> _Event | None:
    choices = [choice for event in events for choice in event.get("choices") or ()]
    last = next((choice for choice in choices if choice.get("finish_reason")), None)
    if last is None:
        return None
    deltas = [choice.get("delta") or {} for choice in choices]
    message: _Event = {name: _joined(deltas, name) for name in ("content", "refusal", "reasoning", "reasoning_content")}
    calls: list[list[_Event]] = []
    latest: dict[Any, list[_Event]] = {}
    for part in (part for delta in deltas for part in delta.get("tool_calls") or ()):
        function, index = part.get("function") or {}, part.get("index")
        if index not in latest or (part.get("id") and function.get("name")):  # Gemini gives every call one index
            latest[index] = []
            calls.append(latest[index])
        latest[index].append(function)
    message["tool_calls"] = [{"function": {key: _joined(call, key) for key in ("name", "arguments")}} for call in calls]
    fields = {name: value for event in events for name, value in event.items() if value}
    return fields | {"choices": [last | {"message": message}]}


def _joined(deltas: list[_Event], name: str) -> str:
    values = (delta.get(name) or "" for delta in deltas)
    return "".join(value if isinstance(value, str) else json.dumps(value) for value in values)


_ACCUMULATORS: dict[Api, Callable[[list[_Event]], _Event | None]] = {
    "messages": _message,
    "responses": _response,
    "chat": _completion,
}
