"""The formats of the model APIs. Each is a module that fits `ApiFormat`.

To add one, name the module in `settings.Api` and give its path in `endpoint.PATHS`.
"""

from functools import cache
from importlib import import_module
from typing import Any, Protocol, cast

from ..conversation import Conversation, Reply
from ..pricing import Tokens
from ..settings import Api


class ApiFormat(Protocol):
    """Translates between a `Conversation` and one API's JSON."""

    def write_request(self, conversation: Conversation) -> dict[str, Any]:
        """Returns the request's body, less the model's name and the user's parameters."""
        ...

    def read_reply(self, document: Any, conversation: Conversation) -> Reply:
        """Reads a reply. Raises `IncompleteReply` if it is unfinished, and ValueError if it has another shape."""
        ...

    def read_tokens(self, usage: Any) -> Tokens:
        """Reads a reply's `usage` object, which may be None."""
        ...


@cache
def api_format(api: Api) -> ApiFormat:
    """Imports an API's module on first use, as most runs need only one."""
    return cast(ApiFormat, import_module(f".{api}", __name__))
