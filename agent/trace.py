"""The trace: a record of what happened in one trial. Checks, causes and reports read nothing else of the agent."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field

Rejection = Literal["no-such-tool", "disallowed"]
"""Why a call was not run: the model was not given that tool, or the host or a skill held it back."""


class Usage(BaseModel, frozen=True):
    """The tokens that were used, and what they cost."""

    input_tokens: int = 0
    """Every prompt token, cached ones included."""
    output_tokens: int = 0
    """Every generated token, reasoning included."""
    cached_tokens: int = 0
    cost: float | None = 0.0
    """US dollars, or None where any part had no known price."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
        )

    def __sub__(self, part: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens - part.input_tokens,
            output_tokens=self.output_tokens - part.output_tokens,
            cached_tokens=self.cached_tokens - part.cached_tokens,
            cost=None if self.cost is None or part.cost is None else round(self.cost - part.cost, 12),
        )


StrayCall = Literal["none", "possible", "likely"]
"""Whether a reply without a tool call reads like one that the server failed to parse."""


class _Step(BaseModel):
    agent: str = ""
    """The subagent or forked skill whose step it is. Empty for the main agent."""


class Message(_Step):
    """Text from the system prompt, the user or the model. The model's `thoughts` are shown, and never graded."""

    kind: Literal["message"] = "message"
    role: Literal["system", "user", "assistant", "thoughts"]
    text: str


def _storable(value: Any, levels: int = 100) -> Any:
    """Cuts off nesting so deep that a stored record could not be read back: pydantic stops at 200 levels."""
    if not isinstance(value, dict | list):
        return value
    if not levels:
        return "[nested too deeply]"
    if isinstance(value, list):
        return [_storable(item, levels - 1) for item in value]
    return {key: _storable(item, levels - 1) for key, item in value.items()}


class ToolUse(_Step):
    """One tool call with its result. Every host uses Claude Code's names: Bash(command), Read(file_path), ..."""

    kind: Literal["tool"] = "tool"
    name: str
    arguments: Annotated[dict[str, Any], AfterValidator(lambda arguments: _storable(arguments))]
    output: str = ""
    failed: bool = False
    exit_code: int | None = None
    timed_out: bool = False
    exceeded: str | None = None
    """The sandbox's limit that ended the command: `processes`, `memory`, `disk` or `output`."""
    rejected: Rejection | None = None


def same_tool(one: str, other: str) -> bool:
    """Whether two names mean one tool. Claude Code's Agent was once called Task, and many skills still say so."""
    return one.lower() == other.lower() or {one.lower(), other.lower()} == {"agent", "task"}


class SkillLoad(_Step):
    """A skill's instructions reaching the model, and how they did."""

    kind: Literal["skill"] = "skill"
    name: str
    via: Literal["slash", "tool", "read"]


Step = Annotated[Message | ToolUse | SkillLoad, Field(discriminator="kind")]


class FileEvent(BaseModel):
    """A file that was read, or a script that was run."""

    kind: Literal["read", "run", "import", "denied", "lacked", "help"]
    """`import` includes a shell's `source`. `denied` is an attempt to run a file that is not executable.
    `lacked` is a script's search for a file that was left out of the skill.
    `help` only asked a script for help, which is no run. It has `failed` only if it showed the script to be broken."""
    file: str
    """Its path after `skill/`, `plugin/`, `siblings/`, `tools/`, `project/` for an input, or `created/` for the agent's
    own work. Empty where it could have been any file."""
    step: int
    """The place in `Trace.steps` of the tool call behind it."""
    sequence: int = 0
    """Its place in time. The parts of a pipeline share one."""
    by: Literal["agent", "script", "host"] = "agent"
    certain: bool = True
    """False for what may have happened, where the system cannot observe it."""
    exit_code: int | None = None
    """A run's own exit code, or its fatal signal's number, negated."""
    failed: bool | None = False
    """None where that is not known. A run that a closed pipe or the end of the trial cut short has not failed."""

    @property
    def ran(self) -> bool:
        return self.kind in ("run", "import")


class MockCall(BaseModel):
    """A call of a stub or of a mocked MCP tool, as the harness received it."""

    name: str
    arguments: str
    """A stub's are joined by spaces, and a tool's are JSON."""
    step: int
    sequence: int = 0
    """Its place in time, counted as for a `FileEvent`."""
    answered: bool = True
    """False if none of the case's replies fitted."""
    did_nothing: bool = False
    """It only asked for help, or its arguments did not fit the tool's schema."""
    output: str | None = None
    """What a tool returned. A stub's output is not kept."""
    failed: bool = False


class UserReply(BaseModel):
    """One of the user's replies, and how things stood when it reached the model."""

    number: int
    """Its place among the case's `replies`, or among those of a played user, from 1."""
    to: str
    """What the agent had said."""
    step: int
    """The place in `Trace.steps` of the first step that followed."""
    turns: int
    usage: Usage
    created: list[str] = []
    """The project's new files."""
    changed: list[str] = []
    """Its inputs that had been written to or removed."""


Ending = Literal[
    "answered",
    "turn-limit",
    "timeout",
    "refused",  # by the model or a content filter
    "output-limit",  # the reply was cut at the token limit
    "skill-loaded",  # a trigger case has its result
    "skill-aborted",  # the skill could not be invoked, as when a command injected into its body fails
    "bad-call",  # a mocked tool got a call that the case rules out
]


class Trace(BaseModel):
    """The steps of one task, how it ended, and what it used."""

    steps: list[Step] = []
    answer: str = ""
    ending: Ending = "answered"
    turns: int = 0
    """Replies from the model."""
    seconds: float = 0.0
    """Time spent working. Waiting for a retry or for the concurrency limit is left out."""
    usage: Usage = Usage()
    shared_turns: int = 0
    """The replies among `turns` that were taken from another trial, which had made the same request."""
    shared_usage: Usage = Usage()
    """Their part of `usage`, which was not paid for again."""
    model_version: str = ""
    """What the server says it ran."""
    unavailable: list[Literal["tools", "skills", "turns", "tokens"]] = []
    """What this host does not report, so that a check on it is unavailable and not failed."""
    only_tools: list[str] | None = None
    """Set by a host that lacks the other tools, or reports them only in part: a check on one is unavailable."""

    observed: Literal["nothing", "programs", "files"] = "nothing"
    """What the sandbox watched. With `nothing`, the events come from what was typed. `programs` leaves out opens."""
    file_events: list[FileEvent] | None = None
    """In order. None in a trace that was stored without them."""
    refusals: list[str] = []
    """What the sandbox was seen to refuse, though a container allows it."""
    interrupted: bool = False
    """A signal may have made a system call fail while it waited for the sandbox."""
    stray_call: StrayCall = "none"
    mock_calls: list[MockCall] = []
    user_replies: list[UserReply] = []
    events: list[str] | None = None
    """Claude Code's own lines of JSON. They are kept only where a check reads them."""

    def user_reply(self, number: int | None) -> UserReply | None:
        """The reply with this number, if it was sent."""
        return next((reply for reply in self.user_replies if reply.number == number), None)

    def before(self, reply: UserReply) -> "Trace":
        """The part of the trace that came before one of the user's replies."""
        events = self.file_events and [e for e in self.file_events if e.step < reply.step or not e.file]
        return self.model_copy(
            update={
                "steps": self.steps[: reply.step],
                "file_events": events,
                "mock_calls": [call for call in self.mock_calls if call.step < reply.step],
                "answer": reply.to,
                "turns": reply.turns,
                "usage": reply.usage,
            }
        )

    @property
    def said_to_user(self) -> list[str]:
        """What the agent said each time that it waited for the user. The last is its answer."""
        return [*{reply.step: reply.to for reply in self.user_replies}.values(), self.answer]

    @property
    def tool_uses(self) -> list[ToolUse]:
        return [step for step in self.steps if isinstance(step, ToolUse)]

    @property
    def loaded_skills(self) -> list[str]:
        return list(dict.fromkeys(step.name for step in self.steps if isinstance(step, SkillLoad)))
