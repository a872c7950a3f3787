"""The agent's loop: ask the model, run the tools that it calls, and repeat within the limits."""

import time
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from .clock import Stopwatch
from .mcp import McpTool
from .providers.conversation import Conversation, Model, Reply, ToolCall, ToolResult, UserText, unreadable_call
from .sandbox import Sandbox
from .skills.activation import skills_read
from .skills.skill import Skill
from .tools.tool import Tool, ToolOutput
from .trace import Ending, Message, SkillLoad, Step, ToolUse, Trace, same_tool
from .user import AskTool, User

MAX_CALLS_A_TURN = 50


class Ended(Exception):
    """Ends a task that has no proper answer, with the reason."""

    def __init__(self, ending: Ending, answer: str = "") -> None:
        super().__init__(ending, answer)
        self.ending: Ending = ending
        self.answer = answer


@dataclass
class Loop:
    """Runs one task within its limits, and traces it. A subagent has its own conversation in the same loop."""

    model: Model
    sandbox: Sandbox
    trace: Trace
    skills: list[Skill]
    max_turns: int
    timeout: float
    """Seconds for all tool calls together. Waiting for the model is not counted."""
    stop_on_skills: Collection[str]
    user: User
    date: str = ""
    unlisted_tools: Collection[str] = ()
    """Tools that work if they are called, but that the model is not told of."""
    disallowed_tools: tuple[str, ...] = ()
    """Rules such as `Write` or `Bash(rm *)`, from the skills that are in force."""

    def __post_init__(self) -> None:
        self._stopwatch = Stopwatch(self.sandbox.clock)
        self._last_call_lost = False
        self._agent = ""

    def begin(self, instructions: list[str], tools: Mapping[str, Tool]) -> Conversation:
        """Starts a conversation with these parts of a system prompt, and these tools."""
        if system := "\n\n".join(filter(None, [self.date and f"Today's date is {self.date}.", *instructions])):
            self._add(Message(role="system", text=system))
        return Conversation(system, tuple(tool.spec for name, tool in tools.items() if name not in self.unlisted_tools))

    def say(self, conversation: Conversation, text: str) -> None:
        """Adds a message from the user, and traces it unless the user just has."""
        conversation.items.append(UserText(text))
        message, replies = Message(role="user", text=text), self.trace.user_replies
        if not replies or self.trace.steps[replies[-1].step :] != [message]:
            self._add(message)

    async def answer(self, conversation: Conversation, tools: Mapping[str, Tool]) -> str:
        """Asks the model and runs its calls, until it replies without one. Returns that reply."""
        while (reply := await self._ask(conversation)).calls:
            for position, call in enumerate(reply.calls):
                output = await self._call(call, tools) if position < MAX_CALLS_A_TURN else _TOO_MANY_CALLS
                conversation.items.append(ToolResult(call.id, output.text, output.failed, output.images))
            if not self._agent:
                self.user.record_replies(self.trace)
                if self.user.unanswered:
                    raise Ended("answered", self.user.unanswered)
        return reply.text

    @contextmanager
    def working_as(self, agent: str) -> Iterator[None]:
        """Marks the block's steps as a subagent's. What its skills forbid ends with it."""
        before = self._agent, self.disallowed_tools
        self._agent = agent
        try:
            yield
        finally:
            self._agent, self.disallowed_tools = before

    async def use(
        self, name: str, arguments: dict[str, Any], work: Callable[[float], Awaitable[ToolOutput]]
    ) -> ToolOutput:
        """Runs `work` with the seconds that are left, and traces it as a call of the tool `name`."""
        use = ToolUse(name=name, arguments=arguments)
        self._add(use)
        before, started = self.trace.seconds, time.monotonic()
        with self._stopwatch.running():
            output = await work(self.timeout - self._stopwatch.seconds)
        if self.trace.seconds == before:  # otherwise a skill's own steps have already counted their time
            self.trace.seconds += time.monotonic() - started
        output.record_in(use)
        for skill in skills_read(use, self.skills):
            self.record_load(SkillLoad(name=skill.name, via="read"))
        if self._stopwatch.seconds >= self.timeout:
            raise Ended("timeout")
        return output

    def record_load(self, load: SkillLoad) -> None:
        """Traces the loading of a skill, and ends the task if that was all that it waited for."""
        self._add(load)
        if load.name in self.stop_on_skills:
            raise Ended("skill-loaded")

    def _add(self, step: Step) -> None:
        step.agent = self._agent
        self.trace.steps.append(step)

    async def _ask(self, conversation: Conversation) -> Reply:
        trace = self.trace
        if trace.turns >= self.max_turns:
            self._raise_if_call_was_lost()
            raise Ended("turn-limit")
        with self._stopwatch.paused():  # a subagent asks from inside a tool call
            reply = await self.model.reply(conversation)
        conversation.items.append(reply)
        reply.count_in(trace)
        trace.seconds += reply.seconds
        if reply.thoughts:
            self._add(Message(role="thoughts", text=reply.thoughts))
        if reply.text or not reply.calls:
            self._add(Message(role="assistant", text=reply.text))
        if ending := reply.ending(self.model.name):
            raise Ended(ending, reply.text)
        if not reply.calls:
            self._raise_if_call_was_lost()
        self._last_call_lost = any(call.mangled and call.problem for call in reply.calls)
        return reply

    def _raise_if_call_was_lost(self) -> None:
        """Raises if the server mangled the last call, and the task ends before the model has repeated it."""
        if self._last_call_lost:
            raise unreadable_call(self.model.name)

    async def _call(self, call: ToolCall, tools: Mapping[str, Tool]) -> ToolOutput:
        async def work(seconds_left: float) -> ToolOutput:
            if call.name not in tools:
                listed = (name for name in tools if name not in self.unlisted_tools)
                text = f"Error: there is no tool {call.name!r}. Use one of: {', '.join(listed)}."
                return ToolOutput(text, failed=True, rejected="no-such-tool")
            if call.problem:
                return ToolOutput(f"Error: {call.problem}", failed=True)
            if rule := next((rule for rule in self.disallowed_tools if _forbids(rule, call)), None):
                return ToolOutput(f"Error: the skill does not allow {rule}.", failed=True, rejected="disallowed")
            tool = tools[call.name]
            waits = isinstance(tool, AskTool) or (isinstance(tool, McpTool) and tool.played)
            with self._stopwatch.paused() if waits else nullcontext():
                return await tool(call.arguments, self.sandbox, seconds_left)

        return await self.use(call.name, call.arguments, work)


_TOO_MANY_CALLS = ToolOutput(f"Error: not run, as a turn may make at most {MAX_CALLS_A_TURN} calls.", failed=True)


def _forbids(rule: str, call: ToolCall) -> bool:
    name, _, pattern = rule.removesuffix(")").partition("(")
    subject = str(call.arguments.get("command", call.arguments.get("file_path", "")))
    return same_tool(name, call.name) and fnmatchcase(subject, pattern.replace(":*", "*") or "*")
