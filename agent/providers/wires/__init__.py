"""The wire formats. Each is a module that fits `Wire`, named for its `Api`."""

from functools import cache
from importlib import import_module
from typing import Any, Protocol, cast

from ..conversation import Conversation, Reply
from ..pricing import Tokens
from ..settings import Api


class Wire(Protocol):
    def write_request(self, conversation: Conversation) -> dict[str, Any]:
        """The body, less the model's name and the user's parameters."""
        ...

    def read_reply(self, document: Any, conversation: Conversation) -> Reply:
        """Raises `Abandoned` for a reply that the server did not finish, and ValueError for one of another shape."""
        ...

    def read_tokens(self, usage: Any) -> Tokens:
        """Reads a reply's `usage` object, which may be None."""
        ...


@cache
def wire_for(api: Api) -> Wire:
    return cast(Wire, import_module(f".{api}", __name__))
