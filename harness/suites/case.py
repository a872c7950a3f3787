"""A case, and the suite that holds a skill's cases."""

import datetime as dt
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator
from skilltrial.errors import FixtureError

from ...agent.mcp import full_name
from ...agent.trace import same_tool
from ...fixtures.fixture_spec import FixtureSpec
from ...fixtures.generators import Copy
from ...fixtures.oracles import FunctionName
from ...fixtures.spec import RelativePath, Spec, Text, parts_of, suggest
from ..checks.check import AnyCheck, Check
from ..checks.conduct import Called, ToolUsed
from ..checks.patterns import Pattern
from ..checks.text import TextCheck
from .history import History
from .mocks import McpName, McpServer, ProgramName, Stub


def _checked_tool_name(name: str) -> str:
    if name.startswith("mcp__") or not (name.isascii() and name.isidentifier()):
        raise ValueError("should be a tool's bare name, such as Bash. The tools under 'mcp' need no entry")
    return name


ToolName = Annotated[str, AfterValidator(_checked_tool_name)]

MAX_PLAYED_REPLIES = 12


class Reply(Spec):
    """Something that the user says."""

    say: Text = Field(pattern=r"\S")
    when: Pattern | None = None
    """A regular expression. The reply is sent only after a message of the agent's in which it is found."""


def _as_reply(reply: Any) -> Any:
    return reply if isinstance(reply, dict | Reply) else {"say": reply}


class Case(FixtureSpec):
    """A prompt, the data to generate, and what to expect."""

    name: Text = Field(pattern=r"^[^\x00-\x1f]+$", max_length=200)
    """Its name in reports. Renaming a case changes its fixtures."""
    prompt: Text = Field(pattern=r"\S")
    """What the user types: `/skill arguments`, or plain words."""
    expect: list[AnyCheck] = Field([])
    """The checks that must all hold for the trial to pass."""
    trigger: bool | None = None
    """Whether the prompt should make the model load this skill, among all its siblings. Replaces `expect`."""
    skill: Text | None = None
    """In a plugin's own suite, the one skill that `trigger` and `skill_loaded` ask about."""
    task: Text | None = None
    """The prompt in plain words, for the arm without the skill. By default, its description replaces `/skill`."""
    from_skill: list[RelativePath] = Field([])
    """Files or folders of the skill to copy into the project, at the same paths."""
    setup: list[Text] = Field([])
    """Shell commands that run in the project before the agent starts, with the skills and files in place."""
    stubs: dict[ProgramName, Stub] = Field({})
    """Programs to put on PATH, each with its replies."""
    mcp: dict[McpName, McpServer] = Field({})
    """MCP servers, each with its tools, and each tool with its replies."""
    replies: list[Annotated[Reply, BeforeValidator(_as_reply, json_schema_input_type=Text | Reply)]] = Field([])
    """What the user says when the agent stops or asks: the first that fits and has not been sent."""
    user: Text = ""
    """A brief, from which a model plays the user. Replaces `replies`."""
    history: History = Field([])
    """An earlier conversation, which the prompt continues. Checks do not see it."""
    tools: list[ToolName] | None = None
    """The only tools that the agent has besides those under `mcp`, such as [Read, Grep, Skill]."""
    date: Text = ""
    """The day that the agent is told it is, as 2026-03-14, and that its files were last changed. By default, today."""
    siblings: list[Text] = Field([])
    """Neighbouring skills to install as well."""
    env: dict[Annotated[str, Field(pattern=r"^EVAL_\w+$")], Text] = Field({})
    """Environment variables. Their names start with EVAL_, so that a suite cannot steer the host."""
    system: Text = ""
    """Text to add to the end of the system message."""
    max_turns: int = Field(20, ge=1, le=1000)
    timeout: float = Field(300.0, gt=0, le=86_400)
    """Seconds for the agent's own commands. Waiting for the model is not counted."""
    known_failure: bool = False
    """Marks a hard case: never passing is no fault in a run, a gate or a night."""
    held_out: bool = False
    """Keeps the case out of `run`, so that `gate --confirm-gain` can test a gain on prompts that no search saw."""
    without_mcp: bool = False
    """Run this case although the skill needs MCP tools that it does not mock."""

    @model_validator(mode="after")
    def _coherent(self, info: ValidationInfo) -> Self:
        if self.trigger is None and not self.expect:
            raise ValueError("the case has nothing to check. Add 'expect', or 'trigger: true'")
        if self.trigger is not None and self.expect:
            raise ValueError("a trigger case ends when a skill loads. Move 'expect' to a case of its own")
        if self.trigger is not None and self.prompt.lstrip().startswith("/") and "/" not in self.prompt.split()[0][1:]:
            raise ValueError("a prompt that starts with /name loads the skill by force. Use plain words")
        if self.trigger is not None and self.tools is not None and "Skill" not in self.tools:
            raise ValueError("the model cannot load a skill without the Skill tool. Add it to 'tools'")
        if self.user and self.replies:
            raise ValueError("give either 'replies' or 'user'")
        if self.date and "{{" not in self.date:
            day_of(self.date)
        for check in parts_of(self.expect):
            if isinstance(check, Check):
                self._require_what_it_names(check)
        if info.context is not None:
            self.check_references(info.context["evals"])
        return self

    def _require_what_it_names(self, check: Check) -> None:
        """Refuses a check on a stub, tool or reply that the case lacks, since it could never fail, or never hold."""
        tools = self.mcp_tool_names
        if isinstance(check, Called) and check.called not in (known := [*self.stubs, *tools]):
            raise ValueError(f"'{check.called}' is not among the stubs. {suggest(check.called, known)}")
        if isinstance(check, ToolUsed) and not check.counts_attempts:
            if (name := check.tool_used).startswith("mcp__"):
                if tools and name not in tools:
                    raise ValueError(f"'{name}' is not among the tools under 'mcp'. {suggest(name, tools)}")
            elif self.tools is not None and not any(same_tool(name, given) for given in self.tools):
                raise ValueError(
                    f"'{name}' is not under 'tools', so the agent cannot use it. Add it, or remove the check"
                )
        if isinstance(check, TextCheck) and check.of == "calls" and not (self.stubs or tools):
            raise ValueError("'of: calls' reads the calls of stubs and MCP tools, and the case has none")
        for key, replies in check.replies_needed.items():
            if replies > len(self.replies) and not self.user:
                raise ValueError(f"'{key}' needs reply {replies}, and the case has {len(self.replies)}. Add 'replies'")

    @property
    def mcp_tool_names(self) -> list[str]:
        return [full_name(server, tool) for server, tools in self.mcp.items() for tool in tools]

    @property
    def needs_judge(self) -> bool:
        return any(check.judged for check in self.expect)

    @property
    def calls_judge(self) -> bool:
        """Whether it has work for the judge, if one is named."""
        return self.needs_judge or self.needs_player

    @property
    def needs_player(self) -> bool:
        """Whether a model plays its user or one of its tools."""
        return bool(self.user) or any(tool.played for tools in self.mcp.values() for tool in tools.values())

    @cached_property
    def reads_events(self) -> bool:
        return any(isinstance(part, TextCheck) and part.of == "events" for part in parts_of(self.expect))

    @property
    def measures_lift(self) -> bool:
        """Whether an agent without the skill has anything to be scored on."""
        return not all(map(self.needs_skill, self.expect))

    def needs_skill(self, check: Check) -> bool:
        """Whether only the skill could satisfy this check."""
        if check.needs_skill is not None:
            return check.needs_skill
        return check.needs_skill_by_default([*self.files, *self.skill_files])

    def uses_file(self, path: str) -> bool:
        """Whether it uses this file in `evals/` as data or code. Python can open or import anything there."""
        return f"{path}/".startswith(self.copied) or self.calls_python

    @cached_property
    def copied(self) -> tuple[str, ...]:
        """The prefixes of the paths in `evals/` that it copies, to be matched with a `/` added to the path."""
        return tuple(f"{part.source}/".partition("{{")[0] for part in parts_of(self) if isinstance(part, Copy))

    @cached_property
    def calls_python(self) -> bool:
        return any(isinstance(part, FunctionName) for part in parts_of(self))

    @cached_property
    def size(self) -> int:
        """About how many bytes its fixture takes at most."""
        return self.estimated_size()


def day_of(text: str) -> dt.date:
    try:
        if 1970 <= (day := dt.date.fromisoformat(text)).year <= 2200:
            return day
    except ValueError:
        pass
    raise FixtureError(f"'{text}' is not a date from 1970 to 2200. Write it as 2026-03-14")


@dataclass
class Suite:
    """A skill's cases, by name."""

    cases: dict[str, Case] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    """Whatever the files ask for that is not done, each in a sentence."""
    files: list[str] = field(default_factory=list)
    """The files at the top of `evals/` that the cases were read from."""
