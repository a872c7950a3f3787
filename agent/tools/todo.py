"""Claude Code's to-do tools. Skills name them, so the embedded agent keeps a list too."""

from dataclasses import dataclass
from typing import Any

from ..providers.conversation import ToolSpec
from ..sandbox import Sandbox
from .tool import TEXT, Tool, ToolOutput, missing_argument, object_schema

_STATUS = {"type": "string", "enum": ["pending", "in_progress", "completed"]}
_TODOS = {"type": "array", "items": object_schema(content=TEXT, status=_STATUS)}
_SPECS = (
    ToolSpec("TodoWrite", "Replace your to-do list.", object_schema(todos=_TODOS)),
    ToolSpec("TaskCreate", "Add a task to your task list.", object_schema(subject=TEXT, description=TEXT)),
    ToolSpec("TaskUpdate", "Change a task.", object_schema(taskId=TEXT, status=_STATUS, subject=TEXT)),
    ToolSpec("TaskGet", "Show a task.", object_schema(taskId=TEXT)),
    ToolSpec("TaskList", "List your tasks.", object_schema()),
)
TODO_TOOLS = tuple(spec.name for spec in _SPECS)


def todo_tools() -> dict[str, Tool]:
    """Makes the tools, which share one empty list."""
    tasks: dict[str, dict[str, Any]] = {}
    return {spec.name: _TodoTool(spec, tasks) for spec in _SPECS}


@dataclass(frozen=True)
class _TodoTool:
    spec: ToolSpec
    tasks: dict[str, dict[str, Any]]

    async def __call__(self, arguments: dict[str, Any], sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        if missing := [name for name in self.spec.parameters["required"] if name not in arguments]:
            return missing_argument(missing[0])
        tasks, number = self.tasks, str(arguments.get("taskId")).removeprefix("#")
        match self.spec.name:
            case "TodoWrite":
                return ToolOutput("The to-do list is updated.")
            case "TaskCreate":
                tasks[number := str(len(tasks) + 1)] = {"status": "pending"} | arguments
                return ToolOutput(f"Task #{number} created: {arguments['subject']}")
            case "TaskList":
                kept = [number for number, task in tasks.items() if task["status"] != "deleted"]
                return ToolOutput("\n".join(map(self._line, kept)) or "No tasks")
            case _ if number not in tasks:
                return ToolOutput(f"There is no task #{number}.", failed=True)
            case "TaskUpdate":
                tasks[number] |= {name: value for name, value in arguments.items() if value is not None}
                return ToolOutput(self._line(number))
            case _:
                return ToolOutput(f"{self._line(number)}\n{tasks[number].get('description', '')}".strip())

    def _line(self, number: str) -> str:
        return f"#{number} [{self.tasks[number]['status']}] {self.tasks[number]['subject']}"
