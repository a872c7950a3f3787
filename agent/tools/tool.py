"""What the agent's loop needs of a tool."""

from dataclasses import dataclass
from typing import Any, Protocol

from ..providers.conversation import Image, ToolSpec
from ..sandbox import Sandbox
from ..trace import Rejection, ToolUse


@dataclass(frozen=True)
class ToolOutput:
    text: str
    failed: bool = False
    exit_code: int | None = None
    timed_out: bool = False
    images: tuple[Image, ...] = ()
    exceeded: str | None = None
    rejected: Rejection | None = None

    def record_in(self, use: ToolUse) -> None:
        use.output, use.failed, use.exit_code = self.text, self.failed, self.exit_code
        use.timed_out, use.exceeded, use.rejected = self.timed_out, self.exceeded, self.rejected


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    async def __call__(self, arguments: dict[str, Any], sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        """A model's mistake comes back as a failed output. A fault of the machine raises `MeasurementError`."""
        ...
