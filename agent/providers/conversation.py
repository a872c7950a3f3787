"""A conversation in no provider's format, and `Model`, the interface that continues one."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from ..trace import Trace, Usage


@dataclass(frozen=True)
class ToolSpec:
    """A tool as the model is told of it."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""


@dataclass(frozen=True)
class Image:
    media_type: str
    content: bytes


@dataclass(frozen=True)
class UserText:
    text: str


@dataclass(frozen=True)
class ToolCall:
    """A model's call of a tool."""

    id: str
    name: str
    arguments: dict[str, Any]
    problem: str | None = None
    """Why the arguments could not be read. The model is told, and the tool is not run."""


@dataclass(frozen=True)
class ToolResult:
    """What a tool call gave, as the model is told of it."""

    call_id: str
    text: str
    failed: bool = False
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Reply:
    """One turn: what the model said, and the tools that it called."""

    text: str
    calls: tuple[ToolCall, ...] = ()
    stop: Literal["complete", "refused", "output-limit"] = "complete"
    usage: Usage = field(default_factory=Usage)
    model_version: str = ""
    seconds: float = 0.0
    """How long the request that succeeded took."""
    native: Any = None
    """The provider's own form of this reply, which is sent back untouched."""

    def count_in(self, trace: Trace) -> None:
        """Adds this turn and its tokens to a trace, or marks tokens as unavailable if the server counted none."""
        trace.turns += 1
        trace.usage += self.usage
        trace.model_version = self.model_version or trace.model_version
        if not self.usage.input_tokens and "tokens" not in trace.unavailable:
            trace.unavailable.append("tokens")


@dataclass
class Conversation:
    """All that the model is sent for its next reply."""

    system: str
    tools: tuple[ToolSpec, ...] = ()
    items: list[UserText | Reply | ToolResult] = field(default_factory=list)


class Model(Protocol):
    """A language model, as the agent and the judge use it."""

    name: str
    """As the user wrote it: `provider/name`."""

    async def reply(self, conversation: Conversation) -> Reply:
        """Asks for the next reply. Retries temporary errors, and raises `MeasurementError` at the deadline."""
        ...

    async def preflight(self) -> None:
        """Tries the model out. Raises `MeasurementError` if the key, the name or the server would waste a run."""
        ...
