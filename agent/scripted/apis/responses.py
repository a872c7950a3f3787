"""OpenAI's Responses API."""

import json
from collections.abc import Iterator
from typing import Any

from ..exchange import Answer, Call, Tools, Turn
from .content import images_in, texts_in, tools_in

_CUT_BY = {"refused": "content_filter", "output-limit": "max_output_tokens"}


def read_request(body: dict[str, Any]) -> tuple[list[Turn], Tools]:
    turns = [Turn("system", text) for text in texts_in(body.get("instructions"))]
    items: Any = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    for item in items:
        match item.get("type", "message"):
            case "message":
                role = "system" if item["role"] == "developer" else item["role"]
                turns.append(Turn(role, "\n".join(texts_in(item["content"]))))
            case "function_call":
                turns.append(Turn("assistant", "", (Call(item["name"], json.loads(item["arguments"])),)))
            case "function_call_output":
                turns.append(Turn("tool", "\n".join(texts_in(item["output"])), images=images_in(item["output"])))
    return turns, tools_in(body.get("tools"), "parameters")


def write_reply(answer: Answer, model: str, serial: int, tokens: tuple[int, int]) -> dict[str, Any]:
    output: list[dict[str, Any]] = []
    if answer.text:
        content = [{"type": "output_text", "text": answer.text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{serial}", "role": "assistant", "content": content})
    output += [
        {
            "type": "function_call",
            "id": f"fc_{serial}_{index}",
            "call_id": f"call_{serial}_{index}",
            "name": call.name,
            "arguments": json.dumps(call.arguments),
        }
        for index, call in enumerate(answer.calls)
    ]
    cut_by = _CUT_BY.get(answer.stop)
    return {
        "id": f"resp_{serial}",
        "object": "response",
        "created_at": 0,
        "model": model,
        "status": "incomplete" if cut_by else "completed",
        "incomplete_details": {"reason": cut_by} if cut_by else None,
        "output": [item | {"status": "completed"} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": tokens[0],
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": tokens[1],
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": sum(tokens),
        },
    }


def stream(reply: dict[str, Any]) -> Iterator[dict[str, Any]]:
    opening = {"status": "in_progress", "output": [], "usage": None}
    events: list[dict[str, Any]] = [{"type": "response.created", "response": reply | opening}]
    for index, item in enumerate(reply["output"]):
        for stage in ("added", "done"):
            events.append({"type": f"response.output_item.{stage}", "output_index": index, "item": item})
    events.append({"type": f"response.{reply['status']}", "response": reply})
    return (event | {"sequence_number": number} for number, event in enumerate(events))
