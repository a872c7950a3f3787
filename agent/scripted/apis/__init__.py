"""The server's side of each wire format. It shares no code with the client's side, which it is there to test."""

from collections.abc import Iterable
from typing import Any, Protocol

from ..exchange import Answer, Tools, Turn
from . import chat, messages, responses


class Api(Protocol):
    def read_request(self, body: dict[str, Any]) -> tuple[list[Turn], Tools]: ...

    def write_reply(self, answer: Answer, model: str, serial: int, tokens: tuple[int, int]) -> dict[str, Any]: ...

    def stream(self, reply: dict[str, Any]) -> Iterable[dict[str, Any]]:
        """The server-sent events that add up to a reply."""
        ...


BY_PATH: dict[str, Api] = {"completions": chat, "messages": messages, "responses": responses}
