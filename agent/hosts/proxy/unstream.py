"""Folds a streamed reply into the document of an unstreamed one, as far as metering needs: model, usage and ending."""

import json
from collections.abc import Callable
from typing import Any

from ...providers.settings import Api

Event = dict[str, Any]

_CUT_SHORT = {"error": {"message": "the stream ended before the reply did"}}


def unstream(api: Api, body: str) -> str:
    """Returns anything but an event stream of this API as it is."""
    # Not splitlines(), which also splits at characters that JSON leaves unescaped.
    lines = [line.removeprefix("data:").strip() for line in body.split("\n") if line.startswith("data:")]
    if not lines:
        return body
    try:
        events: list[Event] = [json.loads(line) for line in lines if line not in ("", "[DONE]")]
        for event in events:
            if event.get("error") or event.get("type") == "error":
                return json.dumps({"error": event.get("error") or event})
        return json.dumps(_FOLDS[api](events) or _CUT_SHORT)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return body


def _message(events: list[Event]) -> Event | None:
    message: Event = {}
    for event in events:
        match event.get("type"):
            case "message_start":
                message = event["message"]
            case "message_delta":
                totals = {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
                message |= event["delta"] | {"usage": (message.get("usage") or {}) | totals}
            case "message_stop":
                return message
    return None


def _response(events: list[Event]) -> Event | None:
    for event in events:
        if event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            return {"output": [], "status": event["type"].removeprefix("response.")} | event["response"]
    return None


def _completion(events: list[Event]) -> Event | None:
    reasons = [choice.get("finish_reason") for event in events for choice in event.get("choices") or ()]
    if not any(reasons):
        return None
    fields = {name: value for event in events for name, value in event.items() if value}
    return fields | {"choices": [{"message": {"content": "(streamed)"}, "finish_reason": next(filter(None, reasons))}]}


_FOLDS: dict[Api, Callable[[list[Event]], Event | None]] = {
    "messages": _message,
    "responses": _response,
    "chat": _completion,
}
