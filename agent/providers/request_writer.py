"""Learns from a server's rejections what it does not take, and leaves that out of later requests."""

import re
from dataclasses import replace
from typing import Any

from skilltrial.causes import Cause

from .apis import api_format
from .conversation import Conversation
from .settings import Api

_MODEST_OUTPUT_LIMIT = 16_000
_HIGHEST_OUTPUT_LIMIT = re.compile(r"max_tokens\W{1,4}\d+ (?:>|\\u003e) (\d{3,7})\b")
_ABOUT_THE_OUTPUT_LIMIT = re.compile(r"max_(completion_)?tokens|max(imum)? ?(output ?)?tokens")
_ABOUT_THE_SCHEMA = re.compile(r"response_format|json_schema|output_config|structured.output|grammar")
_UNWANTED = re.compile(r"unsupported|unknown|unrecogni[sz]ed|unexpected|additional prop|not (permit|allow|support)")
_STANDARD_FIELDS = {"role", "content", "tool_calls"}
_REJECTIONS = (Cause.BAD_REQUEST, Cause.TOOLS_UNSUPPORTED)


class RequestWriter:
    """Writes one model's requests. It gives up only what skilltrial added, and never a parameter of the user's."""

    def __init__(self, api: Api) -> None:
        self._api: Api = api
        self._takes_schema = True
        self._output_limit: int | None = None
        self._unwanted_fields: set[str] = set()

    def write_request(self, conversation: Conversation) -> dict[str, Any]:
        if not self._takes_schema:
            conversation = replace(conversation, schema=None)
        request = api_format(self._api).write_request(conversation)
        if self._output_limit:
            request["max_tokens"] = self._output_limit
        if self._unwanted_fields:
            request["messages"] = [
                {name: value for name, value in message.items() if name not in self._unwanted_fields}
                for message in request["messages"]
            ]
        return request

    def learn(self, conversation: Conversation, cause: Cause, body: str) -> None:
        """Notes what an error reply objects to. What is left out stays out, so requests can only get plainer."""
        words = body[:4000].lower()
        request = self.write_request(conversation)
        if self._api == "messages" and _ABOUT_THE_OUTPUT_LIMIT.search(words):
            stated = _HIGHEST_OUTPUT_LIMIT.search(words)
            limit = int(stated[1]) if stated else _MODEST_OUTPUT_LIMIT
            self._output_limit = min(limit, request["max_tokens"])
        elif conversation.schema and (cause in _REJECTIONS or _ABOUT_THE_SCHEMA.search(words)):
            self._takes_schema = False
        elif self._api == "chat" and cause in _REJECTIONS and _UNWANTED.search(words):
            # Some servers demand their reasoning back, and others reject it.
            echoed = {name for message in request["messages"] if message["role"] == "assistant" for name in message}
            self._unwanted_fields |= (echoed - _STANDARD_FIELDS).intersection(re.findall(r"\w+", words))
