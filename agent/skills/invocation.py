"""Turns a skill and its arguments into what the model reads."""

import shlex
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

from ..loop import Loop
from ..tools.tool import Tool, ToolOutput
from ..tools.typed import MAX_OUTPUT
from ..trace import SkillLoad
from .arguments import substitute
from .headers import Header
from .injection import INJECTION, command_of, succeeded
from .locations import SKILLS_VARIABLE
from .skill import Skill

MAX_EXPANDED = 20_000_000
MAX_COMMANDS = 100
COMMAND_SECONDS = 120


class Aborted(Exception):
    """The skill could not be put before the model."""


@dataclass
class Invoker:
    loop: Loop
    header: Header
    fork_tools: Mapping[str, Tool]

    async def invoke(self, skill: Skill, arguments: str, via: Literal["slash", "tool"]) -> str:
        """The skill's instructions or, if it forks, its answer."""
        loop = self.loop
        loop.note(SkillLoad(name=skill.name, via=via))
        loop.sandbox.env[SKILLS_VARIABLE] = str(skill.folder.parent)  # skills can come from several folders
        # Models tend to pass the user's question along, and a fork is meant not to see the conversation.
        unasked = skill.forks and via == "tool" and "argument-hint" not in skill.document.fields
        text = await self._expand(skill, arguments, append_unused=not unasked)
        disallowed_before = loop.disallowed_tools
        loop.disallowed_tools += skill.disallowed_tools
        if not skill.forks:
            return text
        conversation = loop.begin("", self.fork_tools)
        loop.say(conversation, text)
        answer = await loop.answer(conversation, self.fork_tools)
        loop.disallowed_tools = disallowed_before
        return answer

    async def _expand(self, skill: Skill, arguments: str, *, append_unused: bool) -> str:
        if skill.body.count("$") * len(arguments) > MAX_EXPANDED:
            raise Aborted(f"{skill.name}: these arguments could expand to over {MAX_EXPANDED:,} characters.")
        # The header goes first, so that `resolved` never rewrites a path that the user gave.
        text = self.header(skill, skill.body, self.loop.sandbox.project)
        text = substitute(text, arguments, skill.argument_names, append_unused=append_unused)
        if "${CLAUDE_" in text:
            text = await self._fill_variables(skill, text)
        return await self._inject(text) if "!" in text else text

    async def _fill_variables(self, skill: Skill, text: str) -> str:
        sandbox = self.loop.sandbox
        values = {"SKILL_DIR": skill.folder, "PROJECT_DIR": sandbox.project, "SESSION_ID": self._id, "EFFORT": "high"}
        if skill.plugin:
            values |= {"PLUGIN_ROOT": skill.plugin.root, "PLUGIN_DATA": sandbox.home / ".claude/plugins/data"}
            if "${CLAUDE_PLUGIN_DATA}" in text:
                await self._run(f"mkdir -p {shlex.quote(str(values['PLUGIN_DATA']))}", COMMAND_SECONDS)
        for name, value in values.items():
            text = text.replace(f"${{CLAUDE_{name}}}", str(value))
        return text

    async def _inject(self, text: str) -> str:
        """One pass, so a command's output is never run."""
        commands = [command_of(injection) for injection in INJECTION.finditer(text)]
        if len(commands) > MAX_COMMANDS:
            raise Aborted(f"The skill injects over {MAX_COMMANDS} commands. Gather them in a script.")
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
        timeout = min(COMMAND_SECONDS, seconds_left)
        argv = ["bash", "-c", command]
        done = await self.loop.sandbox.run(argv, timeout=timeout, max_output=MAX_OUTPUT, merge_errors=True)
        failed = not succeeded(command, done.exit_code)
        return ToolOutput(done.output.rstrip(), failed, done.exit_code, done.timed_out)

    @cached_property
    def _id(self) -> str:
        return str(uuid.uuid4())
