"""A conversation in no provider's format, and `Model`, the interface that continues one."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ..trace import StrayCall, Trace, Usage
from .tape import Tape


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
    mangled: bool = False
    """Whether the server passed it on in a broken form. Without a `problem`, it has been mended."""


@dataclass(frozen=True)
class ToolResult:
    """What a tool call gave, as the model is told of it."""

    call_id: str
    text: str
    failed: bool = False
    images: tuple[Image, ...] = ()


Stop = Literal["complete", "refused", "output-limit", "lost-call", "lost-answer"]
"""How a reply ended. The last two are the server's doing: it did not pass on a tool call, or the answer."""


@dataclass(frozen=True)
class Reply:
    """One turn: what the model said, and the tools that it called."""

    text: str
    calls: tuple[ToolCall, ...] = ()
    stop: Stop = "complete"
    usage: Usage = field(default_factory=Usage)
    model_version: str = ""
    seconds: float = 0.0
    """How long the request that succeeded took."""
    native: Any = None
    """The provider's own form of this reply, which is sent back untouched."""
    thoughts: str = ""
    """The model's reasoning, which is shown but never graded."""
    shared: bool = False
    """Whether it was played back from a tape, and so cost nothing."""
    stray_call: StrayCall = "none"

    def count_in(self, trace: Trace) -> None:
        """Adds this turn and its tokens to a trace, or marks tokens as unavailable if the server counted none."""
        trace.turns += 1
        trace.usage += self.usage
        if self.shared:
            trace.shared_turns += 1
            trace.shared_usage += self.usage
        trace.model_version = self.model_version or trace.model_version
        if self.stray_call != "none" and trace.stray_call != "likely":
            trace.stray_call = self.stray_call
        if not self.usage.input_tokens and "tokens" not in trace.unavailable:
            trace.unavailable.append("tokens")

    def ending(self, model: str) -> Literal["refused", "output-limit"] | None:
        """Returns the ending that this reply gives its task, if any. Raises if the server lost part of it."""
        if self.stop == "lost-call":
            raise unreadable_call(model, "did not pass on the model's tool call")
        if self.stop == "lost-answer":
            raise MeasurementError(
                Cause.LOST_ANSWER,
                f"The server of {model} sent no answer, though the model may have given one. "
                "Check that its reasoning parser and its tool parser fit the model.",
            )
        return None if self.stop == "complete" else self.stop


def unreadable_call(model: str, what: str = "mangled the model's last tool call") -> MeasurementError:
    """Returns the error for a tool call that did not survive the server."""
    fix = "Give it a tool parser that fits the model, or set `tools: text` for this model."
    return MeasurementError(Cause.UNREADABLE_TOOL_CALL, f"The server of {model} {what}. {fix}")


@dataclass
class Conversation:
    """All that the model is sent for its next reply."""

    system: str
    tools: tuple[ToolSpec, ...] = ()
    items: list[UserText | Reply | ToolResult] = field(default_factory=list)
    schema: dict[str, Any] | None = None
    """A JSON Schema for the answer. Not every server enforces one, so the prompt must ask for it too."""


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


class OpenModel(Model, Protocol):
    """A model as a run holds it, for all of its trials."""

    @property
    def version(self) -> str:
        """What its server last said that it ran. Empty if it has not said."""
        ...

    def with_tape(self, tape: Tape) -> "OpenModel":
        """Returns this model for one trial, which asks `tape` before the server, and records its replies there."""
        ...
