"""The Skill tool, with which a model loads a skill by itself."""

from dataclasses import dataclass, field
from typing import Any

from ..providers.conversation import ToolSpec
from ..sandbox import Sandbox
from ..skills.discovery import Installed
from ..skills.invocation import Aborted, Invoker
from .tool import ToolOutput

_SPEC = ToolSpec(
    "Skill",
    "Load one of the listed skills and return its instructions.",
    {
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": "The skill's name, as listed."},
            "args": {"type": "string", "description": "Arguments, if the skill takes any."},
        },
        "required": ["name"],
    },
)


@dataclass
class SkillTool:
    installed: Installed
    invoker: Invoker
    shown: set[str] = field(default_factory=set)
    """The instructions that are in the conversation already."""
    spec: ToolSpec = _SPEC

    async def __call__(self, arguments: dict[str, Any], sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        name, given = str(arguments.get("name", "")).strip().removeprefix("/"), arguments.get("args")
        skill = self.installed.find(name)
        if skill is None:
            listed = ", ".join(skill.command for skill in self.installed.skills if skill.model_invocable)
            return ToolOutput(f"Error: there is no skill {name!r}. Set `name` to one of: {listed}.", failed=True)
        if not skill.model_invocable:
            return ToolOutput(f"Error: only the user can invoke {name}, by typing /{name}.", failed=True)
        try:
            text = await self.invoker.invoke(skill, "" if given is None else str(given), "tool")
        except Aborted as error:
            return ToolOutput(f"Error: {error}", failed=True)
        if skill.forks:
            return ToolOutput(f'Skill "{name}" completed (forked execution).\n\nResult:\n{text}')
        if text in self.shown:
            return ToolOutput(f"Skill {name} is already loaded above, and its instructions are unchanged.")
        self.shown.add(text)
        return ToolOutput(text)
