"""Anthropic's Messages API."""

import json
from collections.abc import Iterator
from typing import Any

from ..exchange import Answer, Call, Tools, Turn
from .content import images_in, texts_in, tools_in

_STOP_REASONS = {"complete": "end_turn", "refused": "refusal", "output-limit": "max_tokens"}


def read_request(body: dict[str, Any]) -> tuple[list[Turn], Tools]:
    turns = [Turn("system", text) for text in texts_in(body.get("system"))]
    for message in body["messages"]:
        role, content = message["role"], message["content"]
        blocks: Any = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if role == "assistant":
            calls = tuple(Call(block["name"], block["input"]) for block in blocks if block["type"] == "tool_use")
            turns.append(Turn(role, "\n".join(texts_in(blocks)), calls))
            continue
        for block in blocks:
            if block["type"] == "text":
                turns.append(Turn(role, block["text"]))
            elif block["type"] == "tool_result":
                result, failed = block.get("content"), bool(block.get("is_error"))
                turns.append(Turn("tool", "\n".join(texts_in(result)), failed=failed, images=images_in(result)))
    return turns, tools_in(body.get("tools"), "input_schema")


def write_reply(answer: Answer, model: str, serial: int, tokens: tuple[int, int]) -> dict[str, Any]:
    content: list[dict[str, Any]] = [{"type": "text", "text": answer.text}] if answer.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{serial}_{index}", "name": call.name, "input": call.arguments}
        for index, call in enumerate(answer.calls)
    ]
    return {
        "id": f"msg_{serial}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "tool_use" if answer.calls and answer.stop == "complete" else _STOP_REASONS[answer.stop],
        "stop_sequence": None,
        "usage": {"input_tokens": tokens[0], "output_tokens": tokens[1]},
    }


def stream(reply: dict[str, Any]) -> Iterator[dict[str, Any]]:
    opening = {"content": [], "stop_reason": None, "usage": reply["usage"] | {"output_tokens": 0}}
    yield {"type": "message_start", "message": reply | opening}
    for index, block in enumerate(reply["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": reply["usage"]["output_tokens"]}}
    yield {"type": "message_stop"}
