"""What the agent's loop needs of a tool."""

from dataclasses import dataclass
from typing import Any, Protocol

from ..providers.conversation import Image, ToolSpec
from ..sandbox import Sandbox


@dataclass(frozen=True)
class ToolOutput:
    text: str
    failed: bool = False
    exit_code: int | None = None
    timed_out: bool = False
    images: tuple[Image, ...] = ()


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    async def __call__(self, arguments: dict[str, Any], sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        """A model's mistake comes back as a failed output. A fault of the machine raises `Unmeasured`."""
        ...
