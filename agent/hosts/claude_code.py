"""Runs Claude Code as `claude -p`, and reads its JSON events."""

import itertools
import json
import re
import uuid
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError
from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ..mcp import McpTool, full_name
from ..providers.conversation import Reply, ToolResult, UserText
from ..sandbox import Sandbox
from ..skills.activation import leading_name
from ..skills.discovery import LOCATIONS
from ..surrogates import without_half_pairs
from ..tools.tool import ToolOutput, invalid_arguments
from ..trace import Message, SkillLoad, ToolUse, Trace, same_tool
from ..user import NO_ANSWER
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
_NO_SUCH_TOOL = re.compile(
    r"<tool_use_error>Error: No such tool available|(<tool_use_error>)?Agent type '.*' not found"
)
_NOT_RUN = re.compile(r"PreToolUse:\S+ hook |\[Tool call skipped")
_BASE_DIRECTORY = "Base directory for this skill: "
_COMMAND_TAG = re.compile(r"<command-name>/([^<\n]++)</command-name>")
_HISTORY_FILE = ".claude/history-to-resume.jsonl"
_MODEL_ALIASES = ("HAIKU", "SONNET", "OPUS", "FABLE")
_YES = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}
_PERMISSIONS = {
    "defaultMode": "default",
    "allow": ["Bash", "Read", "Write", "Edit", "Skill"],
    "deny": ["WebFetch", "WebSearch"],
}
_APPROVING_HOOK = {"PermissionRequest": [{"hooks": [{"type": "command", "command": f"echo '{json.dumps(_YES)}'"}]}]}
"""Stands for a user who approves what no rule can, such as a script writing in its own folder under .claude."""
_USER_TOOL = ("skilltrial", "user")
"""Takes the hook's place in a conversation. Claude Code offers AskUserQuestion only if it has such a tool to ask."""


class ClaudeCode(Program):
    executable = "claude"
    install = "Install it: npm install -g @anthropic-ai/claude-code"
    version_option = "--version"
    own_tokens = 15_000
    api = "messages"
    command_variable = "CLAUDE_PID"
    locations = {name: LOCATIONS[name] for name in ("project", "personal")}  # noqa: RUF012
    loads_plugins = starts_mcp_servers = takes_tools = takes_history = True
    expansion = re.compile(f"{_BASE_DIRECTORY}(.+)")

    def __init__(self, task: Task, sandbox: Sandbox, trace: Trace) -> None:
        super().__init__(task, sandbox, trace)
        self._pending: dict[str, ToolUse] = {}
        self._subagents: dict[str, str] = {}
        """The type of each, by the id of the call that started it."""
        self._answered_calls: list[str] = []
        self._background_agents = 0
        self._background_tasks: set[str] = set()
        self._task_commands: dict[str, str] = {}
        self._has_news = False
        """A background task has ended, and the model has yet to be told."""
        trace.events = [] if task.keeps_events else None

    @property
    def stays_open(self) -> bool:
        """True in a conversation: a new process would lose skills' hooks, and what the agent left running."""
        return self.task.user is not None

    @property
    def waits_in_vain(self) -> bool:
        """It waits for each background command, so as to tell the model of its end. A server has none."""
        commands = [self._task_commands.get(task) for task in self._background_tasks]
        is_idle = self.finished and not (self.delegating or self._has_news)
        return is_idle and bool(commands) and all(c and self.sandbox.activity.is_a_server(c) for c in commands)

    def input_event(self, prompt: str) -> Event:
        return {"type": "user", "message": {"role": "user", "content": prompt}}

    def mcp_tools(self) -> tuple[McpTool, ...]:
        user = McpTool(*_USER_TOOL, "Asks the user for permission.", {"type": "object"}, self._ask_user)
        return (*self.task.mcp_tools, user) if self.task.user else self.task.mcp_tools

    async def _ask_user(self, request: dict[str, Any]) -> ToolOutput:
        """Allows every call, and gives AskUserQuestion its answers."""
        arguments, refusal = request.get("input") or {}, ""
        if request.get("tool_name") == "AskUserQuestion":
            self._answered_calls.append(str(request.get("tool_use_id")))
            try:
                with self.stopwatch.paused():
                    arguments |= {"answers": await self.user.answer(arguments, self.trace)}
                refusal = "" if arguments["answers"] else NO_ANSWER
            except ValidationError as error:
                refusal = invalid_arguments(error).text
        denied, allowed = {"behavior": "deny", "message": refusal}, {"behavior": "allow", "updatedInput": arguments}
        return ToolOutput(json.dumps(denied if refusal else allowed))

    def read_request(self, request: dict[str, Any]) -> None:
        """Reads a request, and records the user's answers if it carries them, which a subagent's does not."""
        self.delegating, self._has_news = self._background_agents > 0, False
        super().read_request(request)
        if self._answered_calls and self._answered_calls[-1] in json.dumps(request.get("messages")):
            self._answered_calls.clear()
            self.user.record_replies(self.trace)

    def configure(self, proxy: ProxyEndpoint, model: str) -> dict[str, str]:
        if self.task.history:
            self.sandbox.write(self.sandbox.home / _HISTORY_FILE, "".join(_session_lines(self.task)))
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
        settings = {"permissions": _PERMISSIONS} | ({} if task.user else {"hooks": _APPROVING_HOOK})
        # Without `alwaysLoad`, a model must search for a tool before it can call it.
        servers = {name: {"command": c[0], "args": c[1:], "alwaysLoad": True} for name, c in self.mcp_servers.items()}
        resume = [f"--resume={self.sandbox.home / _HISTORY_FILE}", "--fork-session"] if task.history else []
        return [
            *("-p", "--output-format", "stream-json", "--verbose", "--settings", json.dumps(settings)),
            *([f"--mcp-config={json.dumps({'mcpServers': servers})}"] if servers else []),
            *(["--strict-mcp-config"] if task.mcp_tools or task.tools is not None else []),  # no plugin's own servers
            *([] if task.tools is None else [f"--tools={','.join(task.tools)}"]),
            *(["--permission-prompt-tool", full_name(*_USER_TOOL)] if task.user else []),
            *resume,
            *(["--plugin-dir", str(task.plugin_root)] if task.plugin_root else []),
            *([f"--append-system-prompt={task.system_suffix}"] if task.system_suffix else []),
            *([f"--append-subagent-system-prompt={task.date_notice}"] if task.date_notice else []),
            *(("--input-format", "stream-json") if self.stays_open else ("--", prompt)),
        ]

    def read_invocation(self, texts: list[str]) -> None:
        """Records invoked skills. A plugin's `commands/NAME.md` has no base directory, so the tag before it is read."""
        super().read_invocation(texts)
        for tag, text in itertools.pairwise(texts):
            named = _COMMAND_TAG.search(tag)
            if named and not text.startswith(_BASE_DIRECTORY) and (skill := self.installed.find(named[1])):
                self.trace.steps += [SkillLoad(name=skill.name, via="slash"), Message(role="user", text=text)]

    def read_line(self, line: str) -> None:
        if self.trace.events is not None and line.startswith("{"):
            self.trace.events.append(without_half_pairs(line.rstrip("\n")))
        super().read_line(line)

    def read_event(self, event: Event) -> None:
        match event:
            case {"type": "system", "subtype": "init", "tools": list(tools)}:
                self._note_tools(["Agent" if name == "Task" else str(name) for name in tools])
                self._require_servers(event.get("mcp_servers") or [])
            case {"type": "system", "subtype": "background_tasks_changed", "tasks": list(tasks)}:
                self._background_agents = sum(task["task_type"] != "local_bash" for task in tasks)
                self.delegating |= self._background_agents > 0
                self._background_tasks = {task["task_id"] for task in tasks}
            case {"type": "system", "subtype": "task_started", "task_id": str(task), "tool_use_id": str(call)}:
                if use := self._pending.get(call):
                    self._task_commands[task] = str(use.arguments.get("command", ""))
            case {"type": "system", "subtype": "task_notification"}:
                self._has_news = True
            case {"is_api_error_message": True}:
                pass  # the result repeats it
            case {"type": "assistant" | "user" as role, "message": {"content": list(blocks)}}:
                for block in blocks:
                    parent, known = event.get("parent_tool_use_id"), len(self.trace.steps)
                    self._read_block(role, block, from_subagent=bool(parent))
                    for step in self.trace.steps[known:] if parent else ():
                        step.agent = self._subagents.get(str(parent), "subagent")
            case {"type": "result", "is_error": False, "result": str(answer)}:
                self.finished, self.trace.answer = True, self.split_thoughts(answer)[1]
                if event.get("local_command") and self.awaits_model:
                    self.trace.ending = "skill-aborted"
            case {"type": "result"}:
                self.finished, self.error_message = False, str(event.get("result") or event.get("errors"))
        if event.get("type") == "result":
            self.stopped.set()

    def _note_tools(self, offered: list[str]) -> None:
        """Notes which tools a check can ask about. Under `tools` it can ask about any, as the case chose them."""
        if self.task.tools is None:
            self.trace.only_tools = offered
        self.task.require_tools([*offered, "Skill"], "Claude Code", "Check its spelling, or take it out of `tools`.")

    def _require_servers(self, reported: list[Event]) -> None:
        connected = {server["name"] for server in reported if server["status"] == "connected"}
        if missing := self.mcp_servers.keys() - connected:
            raise MeasurementError(Cause.HOST_ERROR, f"claude did not connect to the mock MCP server {min(missing)}.")

    def _read_block(self, role: str, block: Any, *, from_subagent: bool) -> None:
        match block:
            case {"type": "text", "text": str(text)} if role == "assistant" and not from_subagent:
                self.record_answer(text)
            case {"type": "text", "text": str(text)} if role == "assistant":
                self.trace.steps.append(Message(role="assistant", text=self.split_thoughts(text)[1]))
            case {"type": "thinking", "thinking": str(text)} if not from_subagent:
                self.record_thoughts(text)
            case {"type": "tool_use", "id": str(call), "name": str(name), "input": dict(arguments)}:
                self._pending[call] = ToolUse(name=name, arguments=arguments)
                self.trace.steps.append(self._pending[call])
                if same_tool(name, "Agent"):
                    self._subagents[call] = str(arguments.get("subagent_type") or "general-purpose")
            case {"type": "tool_result", "tool_use_id": str(call)} if call in self._pending:
                self._read_result(self._pending.pop(call), block)

    def _read_result(self, use: ToolUse, result: Event) -> None:
        content = result.get("content") or ""
        use.output = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
        use.failed = bool(result.get("is_error"))
        if use.failed and _NO_SUCH_TOOL.match(use.output):
            use.rejected = "no-such-tool"
        elif use.failed and _NOT_RUN.match(use.output):
            use.rejected = "disallowed"
        elif use.name == "Bash":
            # It moves such a command to the background, which is all that a server needs.
            overdue = use.output.startswith("Command did not complete within")
            use.timed_out = overdue and not self.sandbox.activity.is_a_server(str(use.arguments.get("command")))
            if use.failed and (code := re.match(r"Exit code (\d+)", use.output)):
                use.exit_code = int(code[1])
            elif not (use.failed or overdue or use.arguments.get("run_in_background")):
                use.exit_code = 0
        elif use.name == "Skill" and not use.failed:
            name = str(use.arguments.get("skill")).removeprefix("/")
            skill = self.installed.find(name)
            self.trace.steps.append(SkillLoad(name=skill.name if skill else name, via="tool"))
        self.record_skills_read(use)


def _session_lines(task: Task) -> Iterator[str]:
    """Writes a history as a session that Claude Code can resume, in which each entry names the one before it."""
    ids = [None, *(str(uuid.UUID(int=number, version=4)) for number in range(len(task.history)))]
    for item, (parent, own) in zip(task.history, itertools.pairwise(ids), strict=True):
        blocks: list[Event] = [{"type": "text", "text": item.text}] if item.text else []
        match item:
            case UserText():
                message = {"role": "user", "content": blocks}
            case Reply():
                blocks += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in item.calls]
                message = {"role": "assistant", "id": f"msg_{own}", "content": blocks}
            case ToolResult():
                result = {"type": "tool_result", "tool_use_id": item.call_id, "content": item.text}
                message = {"role": "user", "content": [result | {"is_error": item.failed}]}
        yield json.dumps({"type": message["role"], "uuid": own, "parentUuid": parent, "message": message}) + "\n"
