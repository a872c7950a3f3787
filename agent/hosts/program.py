"""The base class of the hosts that are other programs: how one is called, and how its output is read."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from itertools import takewhile
from pathlib import PurePath
from typing import Any, ClassVar, Literal

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ..clock import Stopwatch
from ..mcp import McpTool
from ..providers.markup import split_thoughts
from ..providers.settings import Api
from ..sandbox import Completed, Sandbox
from ..skills.activation import skills_read
from ..skills.discovery import Location, discover
from ..surrogates import parse_object
from ..trace import Message, SkillLoad, ToolUse, Trace
from ..user import User
from .interface import Task
from .proxy.server import ProxyEndpoint

Event = dict[str, Any]


class Program(ABC):
    """Says how one agent program is called and how its output is read. Each trial gets a new instance."""

    executable: ClassVar[str]
    install: ClassVar[str]
    """A sentence that says how to install it."""
    advice: ClassVar[str] = ""
    """What to check when it fails."""
    version_option: ClassVar[str] = ""
    """What makes it print its version. Without one, a hash of its file stands for the version."""
    api: ClassVar[Api | None] = None
    """The only model API that it speaks, if that is known."""
    locations: ClassVar[Mapping[str, Location]]
    unavailable: ClassVar[tuple[Literal["tools", "skills"], ...]] = ()
    """What its output does not show."""
    own_tokens: ClassVar[int | None] = None
    """About how many tokens of its own tools and instructions it sends with each request."""
    loads_plugins: ClassVar[bool] = False
    """If not, a plugin's skills are linked into its `personal` location."""
    starts_mcp_servers: ClassVar[bool] = False
    """Whether `configure` or `arguments` passes `mcp_servers` on to it."""
    command_variable: ClassVar[str] = ""
    """A variable that it sets for the agent's commands alone, by which a stub tells them from its own."""
    takes_tools: ClassVar[bool] = False
    """Whether it passes on `Task.tools`."""
    takes_history: ClassVar[bool] = False
    """Whether it passes on `Task.history`."""
    expansion: ClassVar[re.Pattern[str] | None] = None
    """Matches the message in which it gives the model an invoked skill. Group 1 is the skill's folder."""

    def __init__(self, task: Task, sandbox: Sandbox, trace: Trace) -> None:
        self.task, self.sandbox, self.trace = task, sandbox, trace
        trace.unavailable += self.unavailable
        self.installed = discover(task.skills_dirs, task.plugin_root, sandbox.outside, sandbox.shared)
        self.user = task.user or User()
        self.stopwatch = Stopwatch(sandbox.clock)
        self.mcp_servers: dict[str, list[str]] = {}
        """The command that starts each server of `mcp_tools`."""
        self.finished = False
        """It has said that it dealt with the latest prompt, and made no request since."""
        self.stopped = asyncio.Event()
        """For a program that `stays_open`, set each time that it ends a turn, well or badly."""
        self.delegating = False
        """It has yet to hear from a subagent in the background, so the end of a turn need not be its answer."""
        self.error_message = ""
        """What it said went wrong."""
        self.awaits_model = False
        """It has made no request since the latest prompt."""

    @abstractmethod
    def configure(self, proxy: ProxyEndpoint, model: str) -> dict[str, str]:
        """Writes the program's settings in the fresh home, and returns its environment variables."""

    @abstractmethod
    def arguments(self, prompt: str, *, continuing: bool) -> list[str]:
        """Returns the arguments that send a prompt. With `continuing`, they resume the conversation."""

    def mcp_tools(self) -> tuple[McpTool, ...]:
        """Returns the tools to serve to it: the task's, and any that the adapter itself needs."""
        return self.task.mcp_tools

    @property
    def stays_open(self) -> bool:
        """Whether it is started once, and takes each prompt on stdin as an `input_event`."""
        return False

    @property
    def waits_in_vain(self) -> bool:
        """Whether it has answered, and stays only for commands that will never end."""
        return False

    def input_event(self, prompt: str) -> Event:
        raise NotImplementedError

    def format_prompt(self, prompt: str) -> str:
        """Returns the prompt as this program's users would type it."""
        return prompt

    @staticmethod
    def drop_volatile(request: dict[str, Any]) -> list[str]:
        """Takes out of a request what differs between any two runs and means nothing to the task.

        Returns the values among those that the model is shown. Trials share a reply where the rest is the same.
        """
        return []

    def read_event(self, event: Event) -> None:  # noqa: B027
        """Adds one event from its stdout to the trace."""

    def read_exit(self, ran: Completed) -> None:  # noqa: B027
        """Adds the result to the trace, for a program whose stdout is not events."""

    def next_prompt(self, reply: str | None = None) -> str:
        """Begins a turn with the task's prompt, or else with a reply, which the user has already traced."""
        prompt = self.format_prompt(self.task.prompt if reply is None else reply)
        if reply is None:
            self.trace.steps.append(Message(role="user", text=prompt))
        self.trace.answer, self.finished, self.awaits_model = "", False, True
        return prompt

    def read_line(self, line: str) -> None:
        """Reads one line of its stdout, and passes over any that is not a JSON object."""
        if (event := parse_object(line)) is None:
            return
        try:
            self.read_event(event)
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
            fix = "Install the version that docs/hosts.md names."
            raise MeasurementError(
                Cause.HOST_ERROR, f"{self.executable} wrote an event that skilltrial cannot read: {line[:300]!r}. {fix}"
            ) from None

    def read_request(self, request: dict[str, Any]) -> None:
        """Records a skill that the user's command loaded, which only the next request shows, and no event."""
        if self.awaits_model:
            self.read_invocation(_latest_user_texts(request))
        self.awaits_model = False
        self.finished &= self.delegating  # the request may be a subagent's

    def read_invocation(self, texts: list[str]) -> None:
        for text in texts:
            if self.expansion and (folder := self.expansion.match(text)):
                self.trace.steps.append(SkillLoad(name=PurePath(folder[1]).name, via="slash"))
                self.trace.steps.append(Message(role="user", text=text))

    def record_answer(self, text: str) -> None:
        thoughts, self.trace.answer = self.split_thoughts(text)
        self.record_thoughts(thoughts)
        self.trace.steps.append(Message(role="assistant", text=self.trace.answer))

    def record_thoughts(self, text: str) -> None:
        if text.strip():
            self.trace.steps.append(Message(role="thoughts", text=text))

    def split_thoughts(self, text: str) -> tuple[str, str]:
        """Returns the thoughts that the server left in a text, and the rest."""
        task = self.task
        said = (step.text for step in self.trace.steps if isinstance(step, Message) and step.role == "user")
        told = [task.prompt, task.system_suffix, *said, *(skill.body for skill in self.installed.skills)]
        return split_thoughts(text, "\n".join([*told, *(use.output for use in self.trace.tool_uses)]))

    def record_skills_read(self, use: ToolUse) -> None:
        read = [skill.name for skill in skills_read(use, self.installed.skills)]
        self.trace.steps += [SkillLoad(name=name, via="read") for name in read if name not in self.trace.loaded_skills]


def _latest_user_texts(request: dict[str, Any]) -> list[str]:
    items = request.get("messages") or request.get("input")
    texts: list[str] = []
    for item in takewhile(_is_input, reversed(items if isinstance(items, list) else [])):
        match item:
            case {"role": "user", "content": list(blocks)}:
                texts[:0] = [str(block.get("text")) for block in blocks if isinstance(block, dict)]
            case {"role": "user", "content": str(text)}:
                texts.insert(0, text)
    return texts


def _is_input(item: Any) -> bool:
    return isinstance(item, dict) and item.get("role") in ("user", "system", "developer")
