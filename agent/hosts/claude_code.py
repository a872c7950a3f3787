"""Runs Claude Code as `claude -p`, and reads its JSON events."""

import itertools
import json
import re
from typing import Any

from ..sandbox import Sandbox
from ..skills.activation import leading_name
from ..skills.discovery import LOCATIONS
from ..trace import Message, SkillLoad, ToolUse, Trace
from .interface import Task
from .program import Event, Program
from .proxy.server import ProxyEndpoint

_SWITCHES = """
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_TELEMETRY DISABLE_ERROR_REPORTING DISABLE_AUTOUPDATER
    CLAUDE_CODE_DISABLE_BUNDLED_SKILLS CLAUDE_CODE_DISABLE_AUTO_MEMORY
"""
_TIME_LIMITS = """
    API_TIMEOUT_MS CLAUDE_STREAM_IDLE_TIMEOUT_MS CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS
    CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS
"""
_NO_SUCH_TOOL = "<tool_use_error>Error: No such tool available"
_BASE_DIRECTORY = "Base directory for this skill: "
_COMMAND_TAG = re.compile(r"<command-name>/([^<\n]++)</command-name>")
_MODEL_ALIASES = ("HAIKU", "SONNET", "OPUS", "FABLE")
_YES = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}
_SETTINGS = {
    "permissions": {
        "defaultMode": "default",
        "allow": ["Bash", "Read", "Write", "Edit", "Skill"],
        "deny": ["WebFetch", "WebSearch"],
    },
    # Stands for a user who approves what no rule can, such as a script writing in its own folder under .claude.
    "hooks": {"PermissionRequest": [{"hooks": [{"type": "command", "command": f"echo '{json.dumps(_YES)}'"}]}]},
}


class ClaudeCode(Program):
    executable = "claude"
    install = "Install it: npm install -g @anthropic-ai/claude-code"
    version_option = "--version"
    own_tokens = 15_000
    api = "messages"
    locations = {name: LOCATIONS[name] for name in ("project", "personal")}  # noqa: RUF012
    loads_plugins = True
    expansion = re.compile(f"{_BASE_DIRECTORY}(.+)")

    def __init__(self, task: Task, sandbox: Sandbox, trace: Trace) -> None:
        super().__init__(task, sandbox, trace)
        self._pending: dict[str, ToolUse] = {}

    def configure(self, proxy: ProxyEndpoint, model: str) -> dict[str, str]:
        return {
            **dict.fromkeys(_SWITCHES.split(), "1"),
            **{f"ANTHROPIC_DEFAULT_{alias}_MODEL": model for alias in _MODEL_ALIASES},
            "ANTHROPIC_MODEL": model,
            "ANTHROPIC_BASE_URL": proxy.url,
            "ANTHROPIC_API_KEY": proxy.token,
            "CLAUDE_CODE_TMPDIR": str(self.sandbox.tmp),
            # The proxy retries, and answers only once it has a whole reply.
            "CLAUDE_CODE_MAX_RETRIES": "0",
            **dict.fromkeys(_TIME_LIMITS.split(), str(24 * 3600 * 1000)),
            "API_FORCE_IDLE_TIMEOUT": "0",
        }

    def format_prompt(self, prompt: str) -> str:
        name = leading_name(prompt)
        skill = self.installed.find(name)
        return prompt.replace(name, skill.command, 1) if skill else prompt

    def arguments(self, prompt: str, *, continuing: bool) -> list[str]:
        task = self.task
        return [
            *("-p", "--output-format", "stream-json", "--verbose", "--settings", json.dumps(_SETTINGS)),
            *(["--continue"] if continuing else []),
            *(["--plugin-dir", str(task.plugin_root)] if task.plugin_root else []),
            *([f"--append-system-prompt={task.system_suffix}"] if task.system_suffix else []),
            *("--", prompt),
        ]

    def read_invocation(self, texts: list[str]) -> None:
        """Also records a plugin's `commands/NAME.md`, which has no base directory: only the tag before it names it."""
        super().read_invocation(texts)
        for tag, text in itertools.pairwise(texts):
            named = _COMMAND_TAG.search(tag)
            if named and not text.startswith(_BASE_DIRECTORY) and (skill := self.installed.find(named[1])):
                self.trace.steps += [SkillLoad(name=skill.name, via="slash"), Message(role="user", text=text)]

    def read_event(self, event: Event) -> None:
        match event:
            case {"type": "system", "subtype": "init", "tools": list(tools)}:
                self.trace.only_tools = ["Agent" if name == "Task" else str(name) for name in tools]
            case {"is_api_error_message": True}:
                pass  # the result repeats it
            case {"type": "assistant" | "user" as role, "message": {"content": list(blocks)}}:
                for block in blocks:
                    self._read_block(role, block, from_subagent=bool(event.get("parent_tool_use_id")))
            case {"type": "result", "is_error": False, "result": str(answer)}:
                self.finished, self.trace.answer = True, self.split_thoughts(answer)[1]
                if event.get("local_command") and self.awaits_model:
                    self.trace.ending = "skill-aborted"
            case {"type": "result"}:
                self.finished, self.error_message = False, str(event.get("result") or event.get("errors"))

    def _read_block(self, role: str, block: Any, *, from_subagent: bool) -> None:
        match block:
            case {"type": "text", "text": str(text)} if role == "assistant" and not from_subagent:
                self.record_answer(text)
            case {"type": "thinking", "thinking": str(text)} if not from_subagent:
                self.record_thoughts(text)
            case {"type": "tool_use", "id": str(call), "name": str(name), "input": dict(arguments)}:
                self._pending[call] = ToolUse(name=name, arguments=arguments)
                self.trace.steps.append(self._pending[call])
            case {"type": "tool_result", "tool_use_id": str(call)} if call in self._pending:
                self._read_result(self._pending.pop(call), block)

    def _read_result(self, use: ToolUse, result: Event) -> None:
        content = result.get("content") or ""
        use.output = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
        use.failed = bool(result.get("is_error"))
        if use.failed and use.output.startswith(_NO_SUCH_TOOL):
            use.rejected = "no-such-tool"
        elif use.name == "Bash":
            use.timed_out = use.output.startswith("Command did not complete within")
            if use.failed and (code := re.match(r"Exit code (\d+)", use.output)):
                use.exit_code = int(code[1])
            elif not (use.failed or use.timed_out or use.arguments.get("run_in_background")):
                use.exit_code = 0
        elif use.name == "Skill" and not use.failed:
            name = str(use.arguments.get("skill")).removeprefix("/")
            skill = self.installed.find(name)
            self.trace.steps.append(SkillLoad(name=skill.name if skill else name, via="tool"))
        self.note_skills_read(use)
