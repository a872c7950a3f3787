"""What is particular to one agent program. `drive` does everything else."""

import json
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping
from itertools import takewhile
from pathlib import PurePath
from typing import Any, ClassVar, Literal

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ..providers.settings import Api
from ..sandbox import Completed, Sandbox
from ..skills.discovery import discover
from ..skills.locations import Location
from ..skills.reads import skills_read
from ..surrogates import without_half_pairs
from ..trace import Message, SkillLoad, ToolUse, Trace
from .proxy.server import Access
from .task import Task

Event = dict[str, Any]


class Program(ABC):
    """One is made for each trial."""

    executable: ClassVar[str]
    install: ClassVar[str]
    """A sentence that says how to get it."""
    advice: ClassVar[str] = ""
    """What to check when it fails."""
    api: ClassVar[Api | None] = None
    """The only one that it speaks, if that is known."""
    locations: ClassVar[Mapping[str, Location]]
    unavailable: ClassVar[tuple[Literal["tools", "skills"], ...]] = ()
    """What its output does not show."""
    loads_plugins: ClassVar[bool] = False
    """If not, a plugin's skills are linked into its `personal` location."""
    expansion: ClassVar[re.Pattern[str] | None] = None
    """Matches the message in which it gives the model an invoked skill. Group 1 is the skill's folder."""

    def __init__(self, task: Task, sandbox: Sandbox, trace: Trace) -> None:
        self.task, self.sandbox, self.trace = task, sandbox, trace
        trace.unavailable += self.unavailable
        self.installed = discover(task.skills_dirs, task.plugin_root)
        self.prompts = deque((task.prompt, *task.replies))
        """Those that it has not yet been given."""
        self.finished = False
        """It has said that it dealt with the latest prompt, and made no request since."""
        self.complaint = ""
        """What it said went wrong."""
        self.awaits_model = False
        """It has made no request since the latest prompt."""

    @abstractmethod
    def configure(self, access: Access, model: str) -> dict[str, str]:
        """Writes its settings in the fresh home, and returns its variables."""

    @abstractmethod
    def arguments(self, prompt: str, *, continuing: bool) -> list[str]: ...

    def spell(self, prompt: str) -> str:
        """The prompt as this program's users would type it."""
        return prompt

    def read_event(self, event: Event) -> None:  # noqa: B027
        """Adds one line of its stdout to the trace."""

    def read_exit(self, ran: Completed) -> None:  # noqa: B027
        """For a program whose stdout is not events."""

    def next_arguments(self) -> list[str]:
        """Takes the next prompt."""
        continuing = len(self.prompts) <= len(self.task.replies)
        prompt = self.spell(self.prompts.popleft())
        self.trace.steps.append(Message(role="user", text=prompt))
        self.trace.answer, self.finished, self.awaits_model = "", False, True
        return self.arguments(prompt, continuing=continuing)

    def read_line(self, line: str) -> None:
        try:
            event = json.loads(without_half_pairs(line))
        except (ValueError, RecursionError):
            return
        try:
            if isinstance(event, dict):
                self.read_event(event)
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
            fix = "docs/hosts.md names the version that is tested."
            raise MeasurementError(
                Cause.HOST_ERROR, f"{self.executable} wrote an unknown event: {line[:300]!r}. {fix}"
            ) from None

    def read_request(self, request: dict[str, Any]) -> None:
        """No program's events say that the user's command loaded a skill. The request that follows shows it."""
        if self.awaits_model:
            self.read_invocation(_latest_user_texts(request))
        self.awaits_model = self.finished = False

    def read_invocation(self, texts: list[str]) -> None:
        for text in texts:
            if self.expansion and (folder := self.expansion.match(text)):
                self.trace.steps.append(SkillLoad(name=PurePath(folder[1]).name, via="slash"))
                self.trace.steps.append(Message(role="user", text=text))

    def say(self, text: str) -> None:
        self.trace.steps.append(Message(role="assistant", text=text))
        self.trace.answer = text

    def note_skills_read(self, use: ToolUse) -> None:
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
