"""Runs Codex as `codex exec`, and reads its JSON events."""

import json
import re
import shlex
from typing import Any

from pydantic_core import from_json

from ..mcp import full_name
from ..sandbox import Sandbox
from ..skills.activation import parse_slash
from ..skills.discovery import LOCATIONS
from ..skills.skill import Skill
from ..trace import ToolUse, Trace
from .interface import Task
from .program import Event, Program
from .proxy.server import ProxyEndpoint

_SETTINGS = """\
model = {model}
model_provider = "trial"
developer_instructions = {instructions}
# Its own sandbox cannot start inside the trial's, which confines it and its commands alike.
sandbox_mode = "danger-full-access"
approval_policy = "never"
# A login shell would replace the trial's PATH.
allow_login_shell = false
web_search = "disabled"
show_raw_agent_reasoning = true
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
skills.bundled.enabled = false
features = {{ apps = false, plugins = false, image_generation = false }}

[model_providers.trial]
name = "trial"
base_url = "{url}/v1"
env_key = "TRIAL_API_KEY"
wire_api = "responses"
# The proxy retries, and answers only once it has a whole reply.
request_max_retries = 0
stream_max_retries = 0
stream_idle_timeout_ms = 86_400_000
"""
_MCP_SERVER = """
[mcp_servers.{name}]
command = {command}
args = {arguments}
required = true
# A model may be playing the tool.
tool_timeout_sec = 86_400
"""
_NO_SUCH_TOOL = re.compile(r"unsupported (custom tool )?call: ")
_RESULT_HEADER = re.compile(r"(?:Chunk ID: (\w+)|Exit code: -?\d+|Script \w+)\nWall time:? ([\d.]+) seconds\n")
_PRINTED_RESULT = re.compile(r'\{"chunk_id":"(\w+)","wall_time_seconds":([\d.e-]+),"exit_code":')
"""How a command's whole result begins, when the model's JavaScript prints it."""


class Codex(Program):
    executable = "codex"
    install = "Install it: npm install -g @openai/codex"
    version_option = "--version"
    own_tokens = 9_500
    api = "responses"
    command_variable = "CODEX_THREAD_ID"
    starts_mcp_servers = True
    locations = {  # noqa: RUF012
        "project": LOCATIONS["agents"],
        "agents": LOCATIONS["agents"],
        "personal": lambda project, home: home / ".agents/skills",
    }
    expansion = re.compile(r"<skill>\n<name>.*</name>\n<path>(.+)/[^/]+</path>")

    def __init__(self, task: Task, sandbox: Sandbox, trace: Trace) -> None:
        super().__init__(task, sandbox, trace)
        self._running: dict[str, ToolUse] = {}
        self._unknown_calls: set[str] = set()
        trace.only_tools = ["Bash", "Agent", *(tool.spec.name for tool in task.mcp_tools)]

    def configure(self, proxy: ProxyEndpoint, model: str) -> dict[str, str]:
        settings = _SETTINGS.format(model=_toml(model), instructions=_toml(self.task.system_suffix), url=proxy.url)
        for name, (command, *arguments) in self.mcp_servers.items():
            settings += _MCP_SERVER.format(name=name, command=_toml(command), arguments=_toml(arguments))
        self.sandbox.write(self.sandbox.home / ".codex/config.toml", settings)
        return {"TRIAL_API_KEY": proxy.token}

    def format_prompt(self, prompt: str) -> str:
        skills, arguments = parse_slash(prompt, self.installed)
        return " ".join([*map(_mention, skills), arguments]).strip() if skills else prompt

    def arguments(self, prompt: str, *, continuing: bool) -> list[str]:
        return ["exec", "--json", "--skip-git-repo-check", *(["resume", "--last"] if continuing else []), "--", prompt]

    @staticmethod
    def drop_volatile(request: dict[str, Any]) -> list[str]:
        """Drops each item's id, and the chunk id and wall time that Codex puts before a command's output."""
        items, dropped = request.get("input"), []
        prints_whole_results: set[str] = set()
        for item in items if isinstance(items, list) else ():
            match item:
                case {"call_id": str(call), "input": str(code)} if not re.search(r"\boutput\b", code):
                    prints_whole_results.add(call)  # so no text of its result begins with a command's own words
                case {"output": str(output)}:
                    item["output"] = _without_groups(_RESULT_HEADER, output, dropped)
                case {"call_id": str(call), "output": [{"text": str(header)} as first, *rest]}:
                    first["text"] = _without_groups(_RESULT_HEADER, header, dropped)
                    for part in rest if call in prints_whole_results else ():
                        if isinstance(part, dict) and isinstance(part.get("text"), str):
                            part["text"] = _without_groups(_PRINTED_RESULT, part["text"], dropped)
            if isinstance(item, dict) and item.keys() - {"type", "id"}:  # a reference is nothing but its id
                item.pop("id", None)
        return dropped

    def read_request(self, request: dict[str, Any]) -> None:
        """Reads a request, and records its calls of tools that do not exist, for which Codex writes no event."""
        super().read_request(request)
        items, calls = request.get("input"), {}
        for item in items if isinstance(items, list) else ():
            match item:
                case {"call_id": str(call), "name": str()} if "output" not in item:
                    calls[call] = item
                case {"call_id": str(call), "output": str(output)} if _NO_SUCH_TOOL.match(output):
                    if call in calls and call not in self._unknown_calls:
                        self._unknown_calls.add(call)
                        use = ToolUse(name=calls[call]["name"], arguments=_arguments_of(calls[call]), output=output)
                        use.failed, use.rejected = True, "no-such-tool"
                        self.trace.steps.append(use)

    def read_event(self, event: Event) -> None:
        match event:
            case {"type": "item.started" | "item.completed", "item": {"type": "command_execution"} as item}:
                self._read_command(item)
            case {"type": "item.started" | "item.completed", "item": {"type": "mcp_tool_call"} as item}:
                self._read_mcp_call(item)
            case {"type": "item.completed", "item": {"type": "collab_tool_call", "tool": "spawn_agent"} as item}:
                failed = item["status"] == "failed"
                self.trace.steps.append(ToolUse(name="Agent", arguments={"prompt": item["prompt"]}, failed=failed))
                self.trace.only_tools = ["Agent"]  # no event tells of a subagent's calls
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self.record_answer(text)
            case {"type": "item.completed", "item": {"type": "reasoning", "text": str(text)}}:
                self.record_thoughts(text)
            case {"type": "item.completed", "item": {"type": "file_change", "changes": changes, "status": status}}:
                for change in changes:
                    name, arguments = "Write" if change["kind"] == "add" else "Edit", {"file_path": change["path"]}
                    self.trace.steps.append(ToolUse(name=name, arguments=arguments, failed=status == "failed"))
            case {"type": "turn.completed"}:
                self.finished = True
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self.error_message = message

    def _track(self, item: Event, name: str, arguments: dict[str, Any]) -> ToolUse | None:
        """Records a call when it starts, since one that is left running never completes. Returns it once it has."""
        if (use := self._running.pop(item["id"], None)) is None:
            self.trace.steps.append(use := ToolUse(name=name, arguments=arguments))
        if item["status"] != "in_progress":
            return use
        self._running[item["id"]] = use
        return None

    def _read_command(self, item: Event) -> None:
        if use := self._track(item, "Bash", {"command": _unwrapped(str(item["command"]))}):
            use.output = str(item["aggregated_output"])
            use.exit_code = None if item["exit_code"] is None else int(item["exit_code"])
            use.failed = item["status"] != "completed"
            self.record_skills_read(use)

    def _read_mcp_call(self, item: Event) -> None:
        if use := self._track(item, full_name(item["server"], item["tool"]), item["arguments"] or {}):
            parts = (item["result"] or {}).get("content") or [{"text": (item["error"] or {}).get("message", "")}]
            use.output, use.failed = "\n".join(part.get("text", "") for part in parts), item["status"] != "completed"


def _without_groups(start: re.Pattern[str], text: str, dropped: list[str]) -> str:
    """Cuts a pattern's groups out of the start of a text, and adds them to `dropped`."""
    if found := start.match(text):
        for group in reversed(range(1, start.groups + 1)):
            if found[group]:
                dropped.append(found[group])
                text = text[: found.start(group)] + text[found.end(group) :]
    return text


def _mention(skill: Skill) -> str:
    """Names a skill as Codex does: by the frontmatter's name, after the plugin's if that has a manifest."""
    name, plugin = skill.declared_name or skill.name, skill.plugin
    return f"${plugin.name}:{name}" if plugin and plugin.has_manifest else f"${name}"


def _arguments_of(call: Event) -> dict[str, Any]:
    written = call.get("arguments") or call.get("input")
    try:
        return {**from_json(str(written), allow_inf_nan=False)}
    except (ValueError, TypeError):
        return {"input": written}


def _unwrapped(command: str) -> str:
    """Returns the command that the model wrote, without the `/bin/bash -c` around it."""
    try:
        words = shlex.split(command)
    except ValueError:
        return command
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else command


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)
