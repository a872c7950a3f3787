"""Makes a recorded trial's tool calls again, in place of a host and with no model."""

import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from ...agent.hosts.interface import Task
from ...agent.providers.conversation import Model
from ...agent.sandbox import Sandbox
from ...agent.sandbox.workspaces import PRIVATE_WORKSPACE
from ...agent.tools.tool import Tool
from ...agent.tools.workspace import WORKSPACE_TOOLS
from ...agent.trace import ToolUse, Trace

# The trial may have run on another machine, whose temporary folder is unknown here.
_OLD_WORKSPACE = re.compile(
    rf"(?:{re.escape(str(Path(tempfile.gettempdir()).resolve()))}|(?<![\w.+@~-])(?:/[\w.+@~-]+){{0,32}})"
    r"/skilltrial-work-[0-9a-f]{8}/\d+"
)
_PRIVATE_WORKSPACE = re.compile(rf"(?<![\w./+@~}})-]){PRIVATE_WORKSPACE}(?=/(?:project|home|bin)\b)")


@dataclass
class Rerun:
    """Stands in for the host. The model's words stay as they were, and each tool gives a new result."""

    recorded: Trace
    workspace: Path
    started: bool = False
    ran: set[int] = field(default_factory=set)
    """The places in the trace of the calls that were made again."""
    _top: str = PRIVATE_WORKSPACE
    _tools: dict[str, Tool] = field(default_factory=lambda: dict(WORKSPACE_TOOLS))

    @property
    def relayed(self) -> bool:
        """Whether the recorded answer was just the last tool's output."""
        uses, answer = self.recorded.tool_uses, self.recorded.answer.strip()
        return bool(uses and answer) and self._can_rerun(uses[-1]) and uses[-1].output.strip() == answer

    def moved(self, text: str) -> str:
        """Rewrites the recorded workspace's paths as this one's commands see them."""
        text = _PRIVATE_WORKSPACE.sub(lambda _: self._top, text)
        return _OLD_WORKSPACE.sub(lambda _: self._top, text) if "/skilltrial-work-" in text else text

    async def __call__(self, task: Task, model: Model, sandbox: Sandbox, trace: Trace) -> None:
        self.started, self._top = True, str(sandbox.project.parent)
        self._tools |= {tool.spec.name: tool for tool in task.mcp_tools}
        for name, value in self.recorded.model_copy(deep=True):
            setattr(trace, name, value)
        for place, use in enumerate(trace.steps):
            if isinstance(use, ToolUse) and self._can_rerun(use):
                use.arguments = {key: self.moved(v) if isinstance(v, str) else v for key, v in use.arguments.items()}
                sandbox.activity.step = lambda place=place: place
                await self.call(use, trace, sandbox, task.timeout)
                self.ran.add(place)
        if self.relayed:
            trace.answer = trace.tool_uses[-1].output.strip()

    async def call(self, use: ToolUse, trace: Trace, sandbox: Sandbox, seconds: float) -> None:
        """Makes one of the trace's calls again, and writes its new result there."""
        (await self._tools[use.name](use.arguments, sandbox, seconds)).record_in(use)

    def _can_rerun(self, use: ToolUse) -> bool:
        return use.name in self._tools and not use.rejected
