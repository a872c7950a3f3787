"""Helpers that the API formats share: for token counts, tool calls, images and unfinished replies."""

import base64
import itertools
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field
from pydantic_core import from_json

from ..conversation import Conversation, Image, Reply, ToolCall

Count = Annotated[int, BeforeValidator(lambda count: count or 0), Field(ge=0, le=10**10)]
"""A number of tokens, which servers may give as null."""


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
        read.append(ToolCall(call_id, name, *_read_arguments(arguments)))
    return tuple(read)


def _read_arguments(arguments: Any) -> tuple[dict[str, Any], str | None]:
    if isinstance(arguments, str):
        try:
            arguments = from_json(arguments.strip() or "null", allow_inf_nan=False)
        except ValueError as error:
            return {}, f"The arguments are not valid JSON: {error}."
    if arguments is None or isinstance(arguments, dict):
        return arguments or {}, None
    return {}, "The arguments must be a JSON object."


def encoded(image: Image) -> str:
    return base64.b64encode(image.content).decode()


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{encoded(image)}"
