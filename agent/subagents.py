"""Reads the subagents that a plugin or a project defines, and lets the embedded agent delegate to them."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from .invocation import Aborted, Invoker, SkillTool
from .providers.conversation import ToolSpec
from .sandbox import Sandbox
from .skills.discovery import Installed, read_plugin
from .skills.frontmatter import FrontmatterError, parse_document
from .skills.skill import MAX_BYTES
from .tools.tool import TEXT, Tool, ToolOutput, missing_argument, object_schema

_GENERAL = "general-purpose"
_BRIEF = "You work for another agent, which sees only your last message. Do the task, and end with your findings."
_NAME = re.compile(r"([^\s,()]+)(?:\([^)]*\)?)?")
"""A name in a list such as `Read, Bash(git log:*)`."""


@dataclass(frozen=True)
class Subagent:
    """A kind of agent to which the main one can give a task."""

    name: str
    """Its `subagent_type`."""
    description: str = ""
    instructions: str = _BRIEF
    tools: tuple[str, ...] = ()
    """None listed means all."""
    disallowed_tools: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    """Those that it starts with."""

    def may_use(self, tool: str) -> bool:
        def among(names: tuple[str, ...]) -> bool:
            return any(name in (tool, "*") or tool.startswith(f"{name.removesuffix('__*')}__") for name in names)

        return (not self.tools or among(self.tools)) and not among(self.disallowed_tools)


_BUILT_IN = (
    Subagent(_GENERAL, "Any task."),
    *(Subagent(name, disallowed_tools=("Write", "Edit")) for name in ("Explore", "Plan")),
)


def read_subagent(path: str, content: bytes, plugin: str = "") -> Subagent | None:
    """Reads a file by its path in `agents/`. As in Claude Code, one that cannot be read defines nothing."""
    if not path.endswith(".md"):
        return None
    try:
        document = parse_document(io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read())
    except FrontmatterError:
        return None
    fields, file = document.fields, PurePosixPath(path)

    # Only text is read, and each text once, since YAML's aliases can make a small file's lists enormous.
    def text(field: str) -> str:
        return value if isinstance(value := fields.get(field), str) else ""

    def names(field: str) -> tuple[str, ...]:
        items = value if isinstance(value := fields.get(field) or "", list) else [value]
        texts = dict.fromkeys(item if isinstance(item, str) else "unreadable" for item in items)
        return tuple(_NAME.findall(", ".join(texts)))

    name = ":".join([*((plugin, *file.parent.parts) if plugin else ()), text("name") or file.stem])
    description = " ".join(text("description").split())
    return Subagent(name, description, document.body, names("tools"), names("disallowedtools"), names("skills"))


def find_subagents(sandbox: Sandbox, plugin_root: Path | None) -> dict[str, Subagent]:
    found = [*_BUILT_IN, *_defined_in(sandbox, sandbox.project / ".claude/agents")]
    if plugin_root:
        found += _defined_in(sandbox, plugin_root / "agents", read_plugin(sandbox.outside(plugin_root)).name)
    return {subagent.name: subagent for subagent in found}


def _defined_in(sandbox: Sandbox, folder: Path, plugin: str = "") -> Iterator[Subagent]:
    for path in sandbox.files(folder) if sandbox.outside(folder).is_dir() else ():
        with suppress(OSError):
            content = sandbox.read(folder / path, MAX_BYTES).replace(b"${CLAUDE_PLUGIN_ROOT}", bytes(folder.parent))
            if subagent := read_subagent(path, content, plugin):
                yield subagent


@dataclass(frozen=True)
class AgentTool:
    """The Agent tool. A subagent has a conversation of its own, within the task's limits and in its trace."""

    subagents: Mapping[str, Subagent]
    installed: Installed
    invoker: Invoker
    catalog: str

    @property
    def spec(self) -> ToolSpec:
        listed = "".join(f"\n- {each.name}: {each.description}" for each in self.subagents.values() if each.description)
        purpose = "Give a task to a subagent, which sees only your prompt, and return its report. Its types are:"
        return ToolSpec("Agent", purpose + listed, object_schema(prompt=TEXT, subagent_type=TEXT, description=TEXT))

    async def __call__(self, arguments: dict[str, Any], sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        name, prompt = str(arguments.get("subagent_type") or _GENERAL), arguments.get("prompt")
        if not (subagent := self.subagents.get(name)):
            text = f"Error: there is no subagent {name!r}. Use one of: {', '.join(self.subagents)}."
            return ToolOutput(text, failed=True, rejected="no-such-tool")
        if not (isinstance(prompt, str) and prompt.strip()):
            return missing_argument("prompt")
        loop = self.invoker.loop
        offered: dict[str, Tool] = dict(self.invoker.subagent_tools)
        if self.catalog:
            offered["Skill"] = SkillTool(self.installed, self.invoker)
        tools = {tool: offered[tool] for tool in offered if subagent.may_use(tool)}
        with loop.working_as(name):
            conversation = loop.begin([subagent.instructions, self.catalog * ("Skill" in tools)], tools)
            for skill in filter(None, map(self.installed.find, subagent.skills)):
                with suppress(Aborted):
                    loop.say(conversation, await self.invoker.invoke(skill, "", "tool"))
            loop.say(conversation, prompt)
            return ToolOutput(await loop.answer(conversation, tools) or "The subagent reported nothing.")
