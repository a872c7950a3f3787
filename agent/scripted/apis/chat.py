"""Chat Completions."""

import json
from collections.abc import Iterator
from typing import Any

from ..exchange import Answer, Call, Tools, Turn
from .content import images_in, texts_in, tools_in

_FINISH_REASONS = {"complete": "stop", "refused": "content_filter", "output-limit": "length"}


def read_request(body: dict[str, Any]) -> tuple[list[Turn], Tools]:
    turns = []
    for message in body["messages"]:
        role = "system" if message["role"] == "developer" else message["role"]
        functions = [call["function"] for call in message.get("tool_calls") or ()]
        calls = tuple(Call(function["name"], json.loads(function["arguments"])) for function in functions)
        content = message.get("content")
        turns.append(Turn(role, "\n".join(texts_in(content)), calls, images=images_in(content)))
    return turns, tools_in([tool["function"] for tool in body.get("tools") or ()], "parameters")


def write_reply(answer: Answer, model: str, serial: int, tokens: tuple[int, int]) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": answer.text or None}
    if answer.calls:
        message["tool_calls"] = [
            {
                "id": f"call_{serial}_{index}",
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for index, call in enumerate(answer.calls)
        ]
    reason = "tool_calls" if answer.calls and answer.stop == "complete" else _FINISH_REASONS[answer.stop]
    return {
        "id": f"chatcmpl-{serial}",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": tokens[0], "completion_tokens": tokens[1], "total_tokens": sum(tokens)},
    }


def stream(reply: dict[str, Any]) -> Iterator[dict[str, Any]]:
    [choice] = reply["choices"]
    delta = choice.pop("message")
    for index, call in enumerate(delta.get("tool_calls", ())):
        call["index"] = index
    yield reply | {"object": "chat.completion.chunk", "choices": [choice | {"delta": delta}]}
