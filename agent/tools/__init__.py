"""The tools that work on a workspace, under Claude Code's names."""

from .bash import Bash
from .files import Edit, Read, Write
from .search import Glob, Grep
from .tool import Tool, ToolOutput
from .typed import TypedTool

WORKSPACE_TOOLS: dict[str, Tool] = {call.__name__: TypedTool(call) for call in (Read, Write, Edit, Bash, Glob, Grep)}

__all__ = ["WORKSPACE_TOOLS", "Tool", "ToolOutput"]
