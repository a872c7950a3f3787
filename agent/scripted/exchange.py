"""What a scripted model is given, and what it may give back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

Tools = dict[str, list[str]]
"""Each tool's name, with the names of its parameters."""


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Turn:
    role: Literal["system", "user", "assistant", "tool"]
    text: str
    calls: tuple[Call, ...] = ()
    failed: bool = False
    """Only the Messages API marks a failed tool result."""
    images: int = 0


@dataclass(frozen=True)
class Request:
    """A request in no API's format, beside its raw form."""

    model: str
    turns: list[Turn]
    tools: Tools
    path: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    """With names in lower case."""
    body: dict[str, Any] = field(default_factory=dict)

    def text(self, role: str) -> str:
        return "\n\n".join(turn.text for turn in self.turns if turn.role == role)

    @property
    def results(self) -> list[Turn]:
        return [turn for turn in self.turns if turn.role == "tool"]


@dataclass(frozen=True)
class Answer:
    text: str = ""
    calls: tuple[Call, ...] = ()
    stop: Literal["complete", "refused", "output-limit"] = "complete"
    input_tokens: int | None = None
    """By default, a quarter of the request's bytes."""


@dataclass(frozen=True)
class Raw:
    """An HTTP reply as given: an error, or a shape that only some server sends."""

    status: int = 200
    body: Any = ""
    """Bytes, text, or anything else as JSON."""
    headers: dict[str, str] = field(default_factory=dict)


Breakdown = Literal["drop", "stall", "drip", "flood"]


@dataclass(frozen=True)
class Broken:
    """No whole reply: the connection is dropped, stays silent, drips a byte at a time, or floods."""

    how: Breakdown


Move = str | Call | Answer | Raw | Broken
ScriptedModel = Callable[[Request], Move]
