"""The server's side of each model API: reads a request, and writes the reply whole or as a stream.

It shares no code with the client's side in `providers.apis`, which it is there to test.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from .exchange import Answer, Call, Message, Tools

_FINISH_REASONS = {"complete": "stop", "refused": "content_filter", "output-limit": "length"}
_STOP_REASONS = {"complete": "end_turn", "refused": "refusal", "output-limit": "max_tokens"}
_CUT_BY = {"refused": "content_filter", "output-limit": "max_output_tokens"}


class ServedApi(Protocol):
    """One API, as the scripted server speaks it."""

    def read_request(self, body: dict[str, Any]) -> tuple[list[Message], Tools]:
        """Returns the messages and the tools in a request's body."""
        ...

    def write_reply(self, answer: Answer, model: str, serial: int, tokens: tuple[int, int]) -> dict[str, Any]:
        """Returns the reply's body. `serial` makes its ids unique, and `tokens` are the input and output counts."""
        ...

    def stream(self, reply: dict[str, Any]) -> Iterable[dict[str, Any]]:
        """Splits a reply into the server-sent events that add up to it."""
        ...


class _ChatCompletions:
    """OpenAI's Chat Completions API."""

    def read_request(self, body: dict[str, Any]) -> tuple[list[Message], Tools]:
        messages = []
        for message in body["messages"]:
            role = "system" if message["role"] == "developer" else message["role"]
            functions = [call["function"] for call in message.get("tool_calls") or ()]
            calls = tuple(Call(function["name"], json.loads(function["arguments"])) for function in functions)
            content = message.get("content")
            messages.append(Message(role, "\n".join(_texts_in(content)), calls, images=_images_in(content)))
        return messages, _tools_in([tool["function"] for tool in body.get("tools") or ()], "parameters")

    def write_reply(self, answer: Answer, model: str, serial: int, tokens: tuple[int, int]) -> dict[str, Any]:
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

    def stream(self, reply: dict[str, Any]) -> Iterator[dict[str, Any]]:
        [choice] = reply["choices"]
        delta = choice.pop("message")
        for index, call in enumerate(delta.get("tool_calls", ())):
            call["index"] = index
        yield reply | {"object": "chat.completion.chunk", "choices": [choice | {"delta": delta}]}


class _Messages:
    """Anthropic's Messages API."""

    def read_request(self, body: dict[str, Any]) -> tuple[list[Message], Tools]:
        messages = [Message("system", text) for text in _texts_in(body.get("system"))]
        for message in body["messages"]:
            role, content = message["role"], message["content"]
            blocks: Any = [{"type": "text", "text": content}] if isinstance(content, str) else content
            if role == "assistant":
                calls = tuple(Call(block["name"], block["input"]) for block in blocks if block["type"] == "tool_use")
                messages.append(Message(role, "\n".join(_texts_in(blocks)), calls))
                continue
            for block in blocks:
                if block["type"] == "text":
                    messages.append(Message(role, block["text"]))
                elif block["type"] == "tool_result":
                    result, failed = block.get("content"), bool(block.get("is_error"))
                    messages.append(
                        Message("tool", "\n".join(_texts_in(result)), failed=failed, images=_images_in(result))
                    )
        return messages, _tools_in(body.get("tools"), "input_schema")

    def write_reply(self, answer: Answer, model: str, serial: int, tokens: tuple[int, int]) -> dict[str, Any]:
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

    def stream(self, reply: dict[str, Any]) -> Iterator[dict[str, Any]]:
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


class _Responses:
    """OpenAI's Responses API."""

    def read_request(self, body: dict[str, Any]) -> tuple[list[Message], Tools]:
        messages = [Message("system", text) for text in _texts_in(body.get("instructions"))]
        items: Any = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        for item in items:
            match item.get("type", "message"):
                case "message":
                    role = "system" if item["role"] == "developer" else item["role"]
                    messages.append(Message(role, "\n".join(_texts_in(item["content"]))))
                case "function_call":
                    messages.append(Message("assistant", "", (Call(item["name"], json.loads(item["arguments"])),)))
                case "function_call_output":
                    messages.append(
                        Message("tool", "\n".join(_texts_in(item["output"])), images=_images_in(item["output"]))
                    )
        return messages, _tools_in(body.get("tools"), "parameters")

    def write_reply(self, answer: Answer, model: str, serial: int, tokens: tuple[int, int]) -> dict[str, Any]:
        output: list[dict[str, Any]] = []
        if answer.text:
            content = [{"type": "output_text", "text": answer.text, "annotations": []}]
            output.append({"type": "message", "id": f"msg_{serial}", "role": "assistant", "content": content})
        output += [
            {
                "type": "function_call",
                "id": f"fc_{serial}_{index}",
                "call_id": f"call_{serial}_{index}",
                **({"namespace": call.namespace} if call.namespace else {}),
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

    def stream(self, reply: dict[str, Any]) -> Iterator[dict[str, Any]]:
        opening = {"status": "in_progress", "output": [], "usage": None}
        events: list[dict[str, Any]] = [{"type": "response.created", "response": reply | opening}]
        for index, item in enumerate(reply["output"]):
            for stage in ("added", "done"):
                events.append({"type": f"response.output_item.{stage}", "output_index": index, "item": item})
        events.append({"type": f"response.{reply['status']}", "response": reply})
        return (event | {"sequence_number": number} for number, event in enumerate(events))


BY_PATH: dict[str, ServedApi] = {"completions": _ChatCompletions(), "messages": _Messages(), "responses": _Responses()}
"""By the last part of a request's path."""


def _texts_in(content: Any) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or () if "text" in part]


def _images_in(content: Any) -> int:
    return 0 if isinstance(content, str) else sum("image" in part["type"] for part in content or ())


def _tools_in(tools: Any, schema: str) -> Tools:
    return {tool["name"]: list(tool.get(schema, {}).get("properties", ())) for tool in tools or () if "name" in tool}
