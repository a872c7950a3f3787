"""A conversation in no provider's format, and the Protocol that continues one."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from ..trace import Trace, Usage


@dataclass(frozen=True)
class ToolSpec:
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
    id: str
    name: str
    arguments: dict[str, Any]
    problem: str | None = None
    """Why the arguments could not be read. The model is told, and the tool is not run."""


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    text: str
    failed: bool = False
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Reply:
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
        """Adds its turn and its tokens. A server that counted no tokens has not used none."""
        trace.turns += 1
        trace.usage += self.usage
        trace.model_version = self.model_version or trace.model_version
        if not self.usage.input_tokens and "tokens" not in trace.unavailable:
            trace.unavailable.append("tokens")


@dataclass
class Conversation:
    system: str
    tools: tuple[ToolSpec, ...] = ()
    items: list[UserText | Reply | ToolResult] = field(default_factory=list)


class Model(Protocol):
    name: str
    """As the user wrote it: `provider/name`."""

    async def reply(self, conversation: Conversation) -> Reply:
        """Retries passing faults, and raises `MeasurementError` when they outlast the deadline."""
        ...

    async def preflight(self) -> None:
        """Raises `MeasurementError` if the key, the name or the server would waste a run."""
        ...
