"""Defines what the harness asks of a host, and what it knows of one."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ..mcp import McpTool
from ..providers.conversation import Model, Reply, ToolResult, UserText
from ..sandbox import Policy, Sandbox
from ..skills.discovery import Location
from ..trace import Trace, same_tool
from ..user import User


@dataclass(frozen=True)
class Task:
    """What a host is asked to do in one trial."""

    prompt: str
    """As a Claude Code user would type it: `/name arguments`, or plain words."""
    skills_dirs: tuple[Path, ...]
    """Absolute folders whose subfolders are skills. On a clash of names the first wins."""
    header: str = "located"
    max_turns: int = 20
    timeout: float = 300.0
    user: User | None = None
    """Who replies each time the agent stops or asks."""
    mcp_tools: tuple[McpTool, ...] = ()
    tools: tuple[str, ...] | None = None
    """The only tools of the host's own that the agent has, by Claude Code's names. None leaves the usual ones."""
    history: tuple[UserText | Reply | ToolResult, ...] = ()
    """An earlier conversation, which the prompt continues. Nothing in it is run or traced."""
    keeps_events: bool = False
    """Whether `Trace.events` is wanted."""
    date: str = ""
    """The fixture's date, for a host that does not tell the model today's."""
    date_notice: str = ""
    """Where a case sets the date, the part of `system_suffix` that says so, which a subagent needs too."""
    stop_on_skills: tuple[str, ...] = ()
    """End as soon as a skill with one of these names loads."""
    plugin_root: Path | None = None
    system_suffix: str = ""
    header_template: str | None = None
    """The text of `header`, where that is one of the user's own."""

    def allows(self, tool: str) -> bool:
        return self.tools is None or tool.startswith("mcp__") or any(same_tool(tool, name) for name in self.tools)

    def require_tools(self, offered: Collection[str], host: str, advice: str) -> None:
        """Raises if `tools` names one that the host does not offer."""
        for tool in self.tools or ():
            if not any(same_tool(tool, name) for name in offered):
                raise MeasurementError(
                    Cause.UNSUPPORTED, f"The case needs the tool {tool}, which {host} lacks. {advice}"
                )


class Host(Protocol):
    async def __call__(self, task: Task, model: Model, sandbox: Sandbox, trace: Trace) -> None:
        """Does the task. The caller owns `trace`, so what was spent survives a `MeasurementError`."""
        ...


async def _unknown_version(policy: Policy) -> str:
    return ""


@dataclass(frozen=True)
class Adapter:
    """A host, with what the harness needs to know in order to plan and stage its trials."""

    run: Host
    locations: Mapping[str, Location]
    """Where this host looks for skills, by the names of the location axis. `project` is always among them."""
    check: Callable[[str], None] = lambda model_name: None
    """Raises `InputError` if no trial could run here on the model with this name."""
    uses_header: bool = False
    """Whether the header axis applies. Other programs present a skill in their own way."""
    version: Callable[[Policy], Awaitable[str]] = _unknown_version
    """Finds the version that a run records. Anything that it runs must be in a sandbox with this policy."""
    own_tokens: int | None = None
    """About how many tokens of its own tools and instructions it sends with each request, if that is known."""
