"""Helpers that the API formats share: for token counts, tool calls, images and unfinished replies."""

import base64
import itertools
import json
import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field
from pydantic_core import from_json

from ..conversation import Conversation, Image, Reply, ToolCall

Count = Annotated[int, BeforeValidator(lambda count: count or 0), Field(ge=0, le=10**10)]
"""A number of tokens, which servers may give as null."""
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
"""Asks Claude to cache the prompt up to the block that holds it."""
_MARKUP_IN_NAME = re.compile(r"^functions\.|[<\n].*", re.DOTALL)


class IncompleteReply(Exception):
    """The server answered 200, but the reply holds an error or stops short."""


class ContextFull(Exception):
    """The reply was cut because the context ran out."""


def read_calls(calls: Iterable[tuple[str | None, str, Any]], conversation: Conversation) -> tuple[ToolCall, ...]:
    """Reads (id, name, arguments) triples. Ids that are missing or already used are replaced."""
    used = {call.id for item in conversation.items if isinstance(item, Reply) for call in item.calls}
    spare = (f"call{number:05}" for number in itertools.count(len(used)))  # Mistral takes nine letters and digits
    read = []
    for call_id, name, arguments in calls:
        while not call_id or call_id in used:
            call_id = next(spare)
        used.add(call_id)
        read.append(_read_call(call_id, name, arguments, conversation))
    return tuple(read)


def _read_call(call_id: str, name: str, arguments: Any, conversation: Conversation) -> ToolCall:
    """Reads one call, and mends what servers are known to break: markup in the name, and arguments encoded twice."""
    plain_name = _MARKUP_IN_NAME.sub("", name).strip()
    decodings, problem = 0, None if plain_name else "The call names no tool."
    try:
        while isinstance(arguments, str) and decodings < 2:
            arguments, decodings = from_json(arguments.strip() or "null", allow_inf_nan=False), decodings + 1
    except ValueError as error:
        problem = f"The arguments are not valid JSON: {error}."
    if not isinstance(arguments, dict | None):
        arguments, problem = None, problem or "The arguments must be a JSON object."
    required = next((tool.parameters.get("required") for tool in conversation.tools if tool.name == plain_name), None)
    if required and not arguments:
        problem = problem or f"The call has no arguments. It needs {', '.join(required)}."
    mangled = bool(problem) or plain_name != name or decodings == 2
    return ToolCall(call_id, plain_name, arguments or {}, problem, mangled)


def arguments_for_replay(call: ToolCall, original: Any) -> str:
    """Returns a call's arguments as the model wrote them, unless a server would reject that."""
    intact = call.arguments and isinstance(original, str) and not call.mangled
    return original if intact else json.dumps(call.arguments)


def billed(usage: Any) -> float | None:
    """Returns the US dollars that a reply's `usage` says were charged, if it does."""
    match usage:
        # With the user's own provider key, OpenRouter's `cost` is only its fee. Otherwise it includes the provider's.
        case {"is_byok": True, "cost": fee, "cost_details": {"upstream_inference_cost": upstream}}:
            parts = [fee, upstream]
        case {"cost": cost} if not usage.get("is_byok"):
            parts = [cost]
        case _:
            return None
    return float(sum(parts)) if all(isinstance(part, int | float) and 0 <= part < 1e6 for part in parts) else None


def encoded(image: Image) -> str:
    return base64.b64encode(image.content).decode()


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{encoded(image)}"
