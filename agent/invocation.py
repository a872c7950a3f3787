"""Invokes a skill in the embedded agent, whether the user typed `/name` or the model called the Skill tool."""

import shlex
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal

from .loop import Loop
from .providers.conversation import ToolSpec
from .sandbox import Sandbox
from .skills.discovery import SKILLS_VARIABLE, Installed
from .skills.expansion import INJECTION, command_of, substitute, succeeded
from .skills.headers import Header
from .skills.skill import Skill
from .tools.tool import MAX_OUTPUT, TEXT, Tool, ToolOutput, object_schema
from .trace import SkillLoad

_MAX_EXPANDED = 20_000_000
_MAX_COMMANDS = 100
_COMMAND_SECONDS = 120


class Aborted(Exception):
    """The skill could not be put before the model."""


@dataclass
class Invoker:
    """Expands a skill's body with its header, arguments and injected commands, and runs it if it forks."""

    loop: Loop
    header: Header
    subagent_tools: Mapping[str, Tool]
    """The tools of a subagent or a forked skill. The main agent has these and more."""

    async def invoke(self, skill: Skill, arguments: str, via: Literal["slash", "tool"]) -> str:
        """Returns the skill's instructions or, if it forks, its answer."""
        loop = self.loop
        loop.record_load(SkillLoad(name=skill.name, via=via))
        loop.sandbox.env[SKILLS_VARIABLE] = str(skill.folder.parent)  # skills can come from several folders
        # Models tend to pass the user's question along, and a fork is meant not to see the conversation.
        unasked = skill.forks and via == "tool" and "argument-hint" not in skill.document.fields
        text = await self._expand(skill, arguments, append_unused=not unasked)
        if not skill.forks:
            loop.disallowed_tools += skill.disallowed_tools
            return text
        with loop.working_as(skill.name):
            loop.disallowed_tools += skill.disallowed_tools
            conversation = loop.begin([], self.subagent_tools)
            loop.say(conversation, text)
            return await loop.answer(conversation, self.subagent_tools)

    async def _expand(self, skill: Skill, arguments: str, *, append_unused: bool) -> str:
        if skill.body.count("$") * len(arguments) > _MAX_EXPANDED:
            raise Aborted(f"{skill.name}: these arguments could expand to over {_MAX_EXPANDED:,} characters.")
        # The header goes first, so that `resolved` never rewrites a path that the user gave.
        text = self.header(skill, skill.body, self.loop.sandbox.project)
        text = substitute(text, arguments, skill.argument_names, append_unused=append_unused)
        if "${CLAUDE_" in text:
            text = await self._fill_variables(skill, text)
        return await self._inject(text) if "!" in text else text

    async def _fill_variables(self, skill: Skill, text: str) -> str:
        sandbox = self.loop.sandbox
        values = {
            "SKILL_DIR": skill.folder,
            "PROJECT_DIR": sandbox.project,
            "SESSION_ID": self._session_id,
            "EFFORT": "high",
        }
        if skill.plugin:
            values |= {"PLUGIN_ROOT": skill.plugin.root, "PLUGIN_DATA": sandbox.home / ".claude/plugins/data"}
            if "${CLAUDE_PLUGIN_DATA}" in text:
                await self._run(f"mkdir -p {shlex.quote(str(values['PLUGIN_DATA']))}", _COMMAND_SECONDS)
        for name, value in values.items():
            text = text.replace(f"${{CLAUDE_{name}}}", str(value))
        return text

    async def _inject(self, text: str) -> str:
        """Replaces each injected command with its output, in one pass, so that the output is never run."""
        commands = [command_of(injection) for injection in INJECTION.finditer(text)]
        if len(commands) > _MAX_COMMANDS:
            raise Aborted(f"The skill injects over {_MAX_COMMANDS} commands. Gather them in a script.")
        outputs: list[str] = []
        for command in commands:
            output = await self.loop.use("Bash", {"command": command, "injected": True}, partial(self._run, command))
            if output.failed:
                raise Aborted(
                    f"The skill's command `{command}` failed with exit code {output.exit_code}.\n{output.text}"
                )
            outputs.append(output.text or "(Bash completed with no output)")
        remaining = iter(outputs)
        return INJECTION.sub(lambda _: next(remaining), text)

    async def _run(self, command: str, seconds_left: float) -> ToolOutput:
        timeout = min(_COMMAND_SECONDS, seconds_left)
        argv = ["bash", "-c", command]
        done = await self.loop.sandbox.run(argv, timeout=timeout, max_output=MAX_OUTPUT, merge_errors=True)
        failed = not succeeded(command, done.exit_code)
        return ToolOutput(done.output.rstrip(), failed, done.exit_code, done.timed_out)

    @cached_property
    def _session_id(self) -> str:
        return str(uuid.uuid4())


_SPEC = ToolSpec(
    "Skill",
    "Load one of the listed skills and return its instructions.",
    object_schema(
        name=TEXT | {"description": "The skill's name, as listed."},
        args=TEXT | {"description": "Arguments, if the skill takes any."},
    ),
)


@dataclass
class SkillTool:
    """The Skill tool, with which a model loads a skill by itself."""

    installed: Installed
    invoker: Invoker
    shown: set[str] = field(default_factory=set)
    """The instructions that are in the conversation already."""
    spec: ToolSpec = _SPEC

    async def __call__(self, arguments: dict[str, Any], sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        # Claude Code's word for `name` is `skill`, which a model copies from a history that was recorded there.
        named, given = arguments.get("name", arguments.get("skill", "")), arguments.get("args")
        name = str(named).strip().removeprefix("/")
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
