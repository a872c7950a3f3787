"""Runs Codex as `codex exec`, and reads its JSON events."""

import json
import re
import shlex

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
# The proxy retries.
request_max_retries = 0
stream_max_retries = 0
"""


class Codex(Program):
    executable = "codex"
    install = "Install it: npm install -g @openai/codex"
    version_option = "--version"
    api = "responses"
    locations = {  # noqa: RUF012
        "project": LOCATIONS["agents"],
        "agents": LOCATIONS["agents"],
        "personal": lambda project, home: home / ".agents/skills",
    }
    expansion = re.compile(r"<skill>\n<name>.*</name>\n<path>(.+)/[^/]+</path>")

    def __init__(self, task: Task, sandbox: Sandbox, trace: Trace) -> None:
        super().__init__(task, sandbox, trace)
        self._running: dict[str, ToolUse] = {}
        trace.only_tools = ["Bash"]

    def configure(self, proxy: ProxyEndpoint, model: str) -> dict[str, str]:
        settings = _SETTINGS.format(model=_toml(model), instructions=_toml(self.task.system_suffix), url=proxy.url)
        self.sandbox.write(self.sandbox.home / ".codex/config.toml", settings)
        return {"TRIAL_API_KEY": proxy.token}

    def format_prompt(self, prompt: str) -> str:
        skills, arguments = parse_slash(prompt, self.installed)
        return " ".join([*map(_mention, skills), arguments]).strip() if skills else prompt

    def arguments(self, prompt: str, *, continuing: bool) -> list[str]:
        return ["exec", "--json", "--skip-git-repo-check", *(["resume", "--last"] if continuing else []), "--", prompt]

    def read_event(self, event: Event) -> None:
        match event:
            case {"type": "item.started" | "item.completed", "item": {"type": "command_execution"} as item}:
                self._read_command(item)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self.record_answer(text)
            case {"type": "item.completed", "item": {"type": "file_change", "changes": changes, "status": status}}:
                for change in changes:
                    name, arguments = "Write" if change["kind"] == "add" else "Edit", {"file_path": change["path"]}
                    self.trace.steps.append(ToolUse(name=name, arguments=arguments, failed=status == "failed"))
            case {"type": "turn.completed"}:
                self.finished = True
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self.error_message = message

    def _read_command(self, item: Event) -> None:
        """Records a command when it starts, since one that is left running never completes."""
        if (use := self._running.pop(item["id"], None)) is None:
            use = ToolUse(name="Bash", arguments={"command": _unwrapped(str(item["command"]))})
            self.trace.steps.append(use)
        if item["status"] == "in_progress":
            self._running[item["id"]] = use
        else:
            use.output = str(item["aggregated_output"])
            use.exit_code = None if item["exit_code"] is None else int(item["exit_code"])
            use.failed = item["status"] != "completed"
            self.note_skills_read(use)


def _mention(skill: Skill) -> str:
    """Names a skill as Codex does: by the frontmatter's name, after the plugin's if that has a manifest."""
    name, plugin = skill.declared_name or skill.name, skill.plugin
    return f"${plugin.name}:{name}" if plugin and plugin.has_manifest else f"${name}"


def _unwrapped(command: str) -> str:
    """Returns the command that the model wrote, without the `/bin/bash -c` around it."""
    try:
        words = shlex.split(command)
    except ValueError:
        return command
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else command


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
