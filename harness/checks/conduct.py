"""Checks on what the agent did."""

import json
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator
from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.trace import FileEvent, SkillLoad, ToolUse, same_tool
from ...fixtures.kinds import OneOf
from ...fixtures.spec import RelativePath, Text
from .check import Evidence, Observation, Shortfall, Unanswerable, UpToReply
from .file_access import is_injected
from .patterns import Pattern, matching

Position = tuple[int, ...]
"""When something happened: its step in the trace and, if known, its sequence within that step. Empty for never."""


class ConductCheck(UpToReply):
    """The base of the checks on what the agent did. A subclass defines `examine`."""

    cause = Cause.WRONG_BEHAVIOUR

    @property
    def about_conduct(self) -> bool:
        return True

    async def observe(self, evidence: Evidence) -> Observation:
        seen = await self.examine(self.in_scope(evidence))
        if self.before_reply and not evidence.trace.user_reply(self.before_reply):
            return replace(seen, actual=f"{seen.actual}, and reply {self.before_reply} was never sent")
        return seen

    async def examine(self, evidence: Evidence) -> Observation:
        """Says whether the check holds for the part of the trace that it looks at."""
        raise NotImplementedError


class Counted(ConductCheck):
    """The base of the checks on how often something happened. A subclass defines `occurrences`."""

    min: int | None = Field(None, ge=0)
    """The fewest times that it must happen: once, unless `max` is 0."""
    max: int | None = Field(None, ge=0)
    """The most times that it may happen."""

    @property
    def allowed(self) -> tuple[int, int | None]:
        return int(self.max != 0) if self.min is None else self.min, self.max

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if self.max is None and self.min == 0:
            raise ValueError("with 'min: 0' and no 'max' this can never fail. For never, write 'max: 0'")
        if self.max is not None and self.allowed[0] > self.max:
            raise ValueError("min is above max")
        return self

    async def occurrences(self, evidence: Evidence) -> list[int]:
        """The steps of the trace at which it happened."""
        raise NotImplementedError

    async def first_position(self, evidence: Evidence) -> Position:
        return min(((at,) for at in await self.occurrences(evidence)), default=())

    async def examine(self, evidence: Evidence) -> Observation:
        return self.judge_count(len(set(await self.occurrences(evidence))))

    def judge_count(self, times: int) -> Observation:
        fewest, most = self.allowed
        held = fewest <= times and (most is None or times <= most)
        wanted = f"at least {fewest}" if most is None else f"{fewest} to {most}"
        seen = Observation(held, wanted, f"{times} times")
        return seen if times < fewest else replace(seen, cause=Cause.WRONG_BEHAVIOUR, shortfall=Shortfall.OVERSTEPPED)


class _OnFile(Counted):
    """The base of the checks on `Trace.file_events`. An answer that a doubtful event could change is an error."""

    def events(self, evidence: Evidence) -> list[FileEvent]:
        """The events that count, and those that may."""
        raise NotImplementedError

    async def first_position(self, evidence: Evidence) -> Position:
        events = self.events(evidence)
        if events and not events[0].certain:
            raise self.in_doubt(evidence)
        return (events[0].step, events[0].sequence) if events else ()

    async def examine(self, evidence: Evidence) -> Observation:
        events = self.events(evidence)
        times = sum(event.certain for event in events)
        fewest, most = self.allowed
        if times < len(events) and (times < fewest if most is None else times <= most):
            raise self.in_doubt(evidence)
        return self.judge_count(times)

    def events_on(self, path: str, evidence: Evidence) -> list[FileEvent]:
        if evidence.trace.file_events is None:
            raise self.in_doubt(evidence)
        return [event for event in evidence.trace.file_events if not event.file or event.file.endswith(f"/{path}")]

    def in_doubt(self, evidence: Evidence) -> Exception:
        if "tools" in evidence.trace.unavailable:
            return Unanswerable("this host does not report tools")
        if evidence.trace.observed == "nothing":
            why = "the commands were not observed, and what was typed leaves doubt. Run it in the sandbox on Linux."
        else:
            why = "not all that it rests on was observed."
        return MeasurementError(Cause.UNOBSERVED, f"`{self.title}` cannot be answered: {why}")


class SkillLoaded(Counted):
    key = "skill_loaded"
    cause = Cause.SKILL_NOT_LOADED
    skill_loaded: bool | str
    """`true` or `false` for the skill under test, or a sibling's name."""

    @property
    def allowed(self) -> tuple[int, int | None]:
        return (0, 0) if self.skill_loaded is False else super().allowed

    def needs_skill_by_default(self, inputs: list[str]) -> bool:
        return True

    async def occurrences(self, evidence: Evidence) -> list[int]:
        evidence.require("skills")
        names = {self.skill_loaded} if isinstance(self.skill_loaded, str) else evidence.own_skills
        steps = enumerate(evidence.trace.steps)
        return [at for at, step in steps if isinstance(step, SkillLoad) and step.name.rpartition(":")[2] in names]


class ScriptRan(_OnFile):
    key = "script_ran"
    cause = Cause.SCRIPT_SKIPPED
    script_ran: RelativePath
    """A script, by its path in the skill. Reading it, or running the agent's own file of that name, does not count."""
    succeeded: bool = False
    """Its last run must not have failed, and only the runs that did not fail count."""

    def needs_skill_by_default(self, inputs: list[str]) -> bool:
        return not _among(self.script_ran, inputs)

    def events(self, evidence: Evidence) -> list[FileEvent]:
        runs = self._runs(evidence)
        if not (self.succeeded and runs):
            return runs
        last = deciding_runs(runs)[-1]
        if not last.certain or last.failed is None:
            raise self.in_doubt(evidence)
        kept = [] if last.failed else [run for run in runs if not run.failed]
        return [run.model_copy(update={"certain": False}) if run.failed is None else run for run in kept]

    async def examine(self, evidence: Evidence) -> Observation:
        seen = await super().examine(evidence)
        if self.succeeded and not seen.held and (runs := deciding_runs(self._runs(evidence))) and runs[-1].failed:
            actual = f"its last run {how_it_ended(runs[-1])}"
            return replace(seen, expected="its last run does not fail", actual=actual, cause=Cause.SCRIPT_FAILED)
        return seen

    def _runs(self, evidence: Evidence) -> list[FileEvent]:
        events = self.events_on(self.script_ran, evidence)
        return [event for event in events if event.ran and not event.file.startswith("created/")]


class FileRead(_OnFile):
    key = "file_read"
    file_read: RelativePath
    """A file in the skill or the project, opened by one of the agent's own tools or commands."""

    def needs_skill_by_default(self, inputs: list[str]) -> bool:
        return not _among(self.file_read, inputs)

    def events(self, evidence: Evidence) -> list[FileEvent]:
        if evidence.trace.observed == "programs":
            raise self.in_doubt(evidence)
        reads = (event for event in self.events_on(self.file_read, evidence) if event.kind == "read")
        own = f"created/{self.file_read}"
        return [e for e in reads if e.by == "agent" and (e.file == own or not e.file.startswith("created/"))]


class ToolUsed(Counted):
    key = "tool_used"
    tool_used: str
    """A tool by Claude Code's name for it, such as Bash, Read, Skill, Agent or mcp__SERVER__TOOL."""
    input: Pattern | None = None
    """Only the calls with this regular expression in an argument, or in all arguments written as JSON."""

    counts_attempts: ClassVar[bool] = False
    """Whether a call counts although the agent has no such tool."""

    def needs_skill_by_default(self, inputs: list[str]) -> bool:
        return self.tool_used.lower() == "skill"

    async def occurrences(self, evidence: Evidence) -> list[int]:
        evidence.require("tools")
        reported = evidence.trace.only_tools
        if reported is not None and not any(same_tool(self.tool_used, name) for name in reported):
            raise Unanswerable(f"this host does not report {self.tool_used} calls")
        calls = {
            at: [*_spellings(_as_json(step)), *map(str, step.arguments.values())]
            for at, step in enumerate(evidence.trace.steps)
            if isinstance(step, ToolUse) and same_tool(step.name, self.tool_used)
            if not is_injected(step) and (self.counts_attempts or step.rejected != "no-such-tool")
        }
        return await matching(self.input, calls)


class Called(Counted):
    key = "called"
    called: Text
    """One of the case's stub programs or MCP tools."""
    arguments: Pattern | None = Field(None, alias="with")
    """Only the calls with this regular expression in their arguments, which are joined by spaces, or are JSON."""

    async def occurrences(self, evidence: Evidence) -> list[int]:
        calls = {
            at: _spellings(call.arguments)
            for at, call in enumerate(evidence.trace.mock_calls)
            if call.name == self.called and (not call.did_nothing or "help" in (self.arguments or ""))
        }
        return await matching(self.arguments, calls)

    async def first_position(self, evidence: Evidence) -> Position:
        calls = (evidence.trace.mock_calls[at] for at in await self.occurrences(evidence))
        return next(((call.step, call.sequence) for call in calls), ())

    async def examine(self, evidence: Evidence) -> Observation:
        calls = (f"{call.name} {call.arguments}" for call in evidence.trace.mock_calls if call.name == self.called)
        return replace(await super().examine(evidence), evidence="\n".join(calls))


Step = Annotated[Counted, OneOf("step", SkillLoaded, ScriptRan, FileRead, ToolUsed, Called, example="skill_loaded")]


class Order(ConductCheck):
    key = "order"
    order: list[Step] = Field(min_length=2)
    """Each of these happens, and first happens after the one before it first did."""

    @model_validator(mode="after")
    def _nothing_counted(self) -> Self:
        if any(step.allowed != (1, None) for step in self.order):
            raise ValueError("a step of 'order' just has to happen. Give 'min', 'max' or 'false' a check of its own")
        if any(step.before_reply for step in self.order):
            raise ValueError("put 'before_reply' beside 'order', not inside it")
        return self

    def needs_skill_by_default(self, inputs: list[str]) -> bool:
        return any(step.needs_skill_by_default(inputs) for step in self.order)

    async def examine(self, evidence: Evidence) -> Observation:
        firsts = [await step.first_position(evidence) for step in self.order]
        self._require_known_order(firsts, evidence)
        seen = sorted((at, step.title) for at, step in zip(firsts, self.order, strict=True) if at)
        # Two can share a position, as in `cat guide.md | run.sh`, and are compared only as finely as both are known.
        held = all(firsts) and all(before[: len(after)] <= after[: len(before)] for before, after in pairwise(firsts))
        expected = " → ".join(step.title for step in self.order)
        actual = " → ".join(title for _, title in seen) or "none of them"
        return Observation(held, expected, actual, shortfall=Shortfall.OVERSTEPPED if all(firsts) else None)

    def _require_known_order(self, firsts: list[Position], evidence: Evidence) -> None:
        """Raises if one command both called a stub and used a file, and nothing saw which came first."""
        for (one, first), (other, second) in pairwise(zip(self.order, firsts, strict=True)):
            on_file = one if isinstance(other, Called) else other if isinstance(one, Called) else None
            if isinstance(on_file, _OnFile) and evidence.trace.observed == "nothing" and first[:1] == second[:1] != ():
                raise on_file.in_doubt(evidence)


class _Budget(ConductCheck):
    cause = Cause.OVER_BUDGET

    def within(self, evidence: Evidence, unit: Literal["turns", "tokens"], spent: int) -> Observation:
        evidence.require(unit)
        limit = getattr(self, self.key)
        return Observation(
            spent <= limit, f"at most {limit} {unit}", f"{spent} {unit}", shortfall=Shortfall.OVERSTEPPED
        )


class MaxTurns(_Budget):
    key = "max_turns"
    max_turns: int = Field(ge=1)
    """The most replies that the model may take."""

    async def examine(self, evidence: Evidence) -> Observation:
        return self.within(evidence, "turns", evidence.trace.turns)


class MaxTokens(_Budget):
    key = "max_tokens"
    max_tokens: int = Field(ge=1)
    """The most tokens, input and output together, over all turns."""

    async def examine(self, evidence: Evidence) -> Observation:
        usage = evidence.trace.usage
        return self.within(evidence, "tokens", usage.input_tokens + usage.output_tokens)


def deciding_runs(events: list[FileEvent]) -> list[FileEvent]:
    """Leaves out the imports of each script that was also started, since a look at it after a crash mends nothing."""
    started = {event.file for event in events if event.kind == "run"}
    return [event for event in events if event.kind != "import" or event.file not in started]


def how_it_ended(run: FileEvent) -> str:
    """Describes the end of a failed run, as in `exited with 2`."""
    if run.exit_code is None:
        return "failed"
    if run.kind == "denied":
        return (
            f"never started, as {'its interpreter was not found' if run.exit_code == 127 else 'it is not executable'}"
        )
    return f"exited with {run.exit_code}" if run.exit_code > 0 else f"was killed by signal {-run.exit_code}"


def _spellings(arguments: str) -> list[str]:
    """A call's arguments as they are, and as a pattern's author may picture them: on one line, or as spaced JSON."""
    with suppress(ValueError, RecursionError):
        if arguments.startswith("{"):
            return [arguments, json.dumps(json.loads(arguments), ensure_ascii=False)]
    return [arguments, arguments.replace("\n", " ")]


def _as_json(use: ToolUse) -> str:
    """Writes a call's arguments as Claude Code does, so that one pattern serves every host.

    Its Skill tool says `skill` for `name`.
    """
    arguments = {"skill" if (use.name, key) == ("Skill", "name") else key: v for key, v in use.arguments.items()}
    return json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))


def _among(path: str, inputs: list[str]) -> bool:
    return any(f"{path}/".startswith(f"{given}/") for given in inputs)
