"""The types that a scripted model is given, and those that it may return."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

Tools = dict[str, list[str]]
"""Each tool's name, with the names of its parameters."""


@dataclass(frozen=True)
class Call:
    """A call of a tool."""

    name: str
    arguments: dict[str, Any]
    namespace: str = ""
    """The group that holds the tool, as Codex makes of each MCP server. Only the Responses API has them."""


@dataclass(frozen=True)
class Message:
    """One message of a conversation. A tool result is a message too."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str
    calls: tuple[Call, ...] = ()
    failed: bool = False
    """Only the Messages API marks a failed tool result."""
    images: int = 0


@dataclass(frozen=True)
class Request:
    """What a scripted model is given: the request in no API's format, beside its raw form."""

    model: str
    turns: list[Message]
    """Every message so far, of any role."""
    tools: Tools
    path: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    """With names in lower case."""
    body: dict[str, Any] = field(default_factory=dict)

    def text(self, role: str) -> str:
        """Joins the text of every message with this role."""
        return "\n\n".join(message.text for message in self.turns if message.role == role)

    @property
    def results(self) -> list[Message]:
        """The tool results so far, in order."""
        return [message for message in self.turns if message.role == "tool"]


@dataclass(frozen=True)
class Answer:
    """A whole reply, for when plain text or one `Call` is not enough."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    stop: Literal["complete", "refused", "output-limit"] = "complete"
    input_tokens: int | None = None
    """By default, a quarter of the request's bytes."""


@dataclass(frozen=True)
class Raw:
    """An HTTP reply that is sent as given: an error, or a shape that only some server sends."""

    status: int = 200
    body: Any = ""
    """Bytes, text, or anything else as JSON."""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Broken:
    """A connection that gives no whole reply: it is dropped, stays silent, drips a byte at a time, or floods."""

    how: Literal["drop", "stall", "drip", "flood"]


ModelOutput = str | Call | Answer | Raw | Broken
ScriptedModel = Callable[[Request], ModelOutput]
