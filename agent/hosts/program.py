"""Runs an agent program as a host: in the sandbox, behind the proxy, and within the time limit."""

import asyncio
import hashlib
import json
import math
import re
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Any, ClassVar, Literal

import skilltrial.errors
from skilltrial.causes import Cause, Retry
from skilltrial.errors import InputError, MeasurementError

from ..clock import Stopwatch, time_limit
from ..mcp import McpTool, serve_mcp
from ..providers.conversation import Model, unreadable_call
from ..providers.markup import split_thoughts
from ..providers.registry import split_model_name
from ..providers.remote import RemoteModel
from ..providers.settings import Api
from ..relay import Channel, open_relay
from ..relay_client import COMMAND_MARK
from ..sandbox import Completed, Policy, Sandbox, open_sandbox
from ..skills.activation import skills_read
from ..skills.discovery import Location, discover
from ..surrogates import without_half_pairs
from ..tools.tool import ToolOutput
from ..trace import Message, SkillLoad, ToolUse, Trace
from ..user import User
from .interface import Adapter, Task
from .proxy.meter import Meter
from .proxy.server import ProxyEndpoint, serve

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

    def input_event(self, prompt: str) -> Event:
        raise NotImplementedError

    def format_prompt(self, prompt: str) -> str:
        """Returns the prompt as this program's users would type it."""
        return prompt

    @staticmethod
    def drop_incidentals(request: dict[str, Any]) -> list[str]:
        """Takes out of a request what differs between any two runs and means nothing to the task.

        Returns the values among those that the model is shown. Trials share a reply where the rest is the same.
        """
        return []

    def read_event(self, event: Event) -> None:  # noqa: B027
        """Adds one line of its stdout to the trace."""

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

    def note_skills_read(self, use: ToolUse) -> None:
        read = [skill.name for skill in skills_read(use, self.installed.skills)]
        self.trace.steps += [SkillLoad(name=name, via="read") for name in read if name not in self.trace.loaded_skills]


def adapter_of(kind: type[Program]) -> Adapter:
    """Makes a host of a `Program`."""
    return Adapter(
        partial(_run_trial, kind),
        kind.locations,
        partial(_check, kind),
        version=partial(_version, kind),
        own_tokens=kind.own_tokens,
    )


async def _version(kind: type[Program], policy: Policy) -> str:
    executable = _find_executable(kind.executable, kind.install)
    if not kind.version_option:
        with executable.argv[-1].open("rb") as file:
            return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"
    async with open_sandbox(_widened(policy, executable)) as sandbox:
        ran = await sandbox.run([*executable.argv, kind.version_option], timeout=60)
    number = re.search(r"\d+\.\d[\w.+-]{0,40}", ran.output[:1000], re.ASCII)
    return number[0] if number and not ran.exit_code else ""


def _widened(policy: Policy, executable: "_Executable") -> Policy:
    return replace(policy, readable=(*policy.readable, *executable.files), process_info=True)


# Running a trial


def _check(kind: type[Program], model_name: str) -> None:
    _find_executable(kind.executable, kind.install)
    provider, _ = split_model_name(model_name)
    if kind.api and kind.api in provider.lacks:
        example = "anthropic" if kind.api == "messages" else "openai"
        raise InputError(
            f"{kind.executable} speaks only the {kind.api.title()} API, which {model_name} does not serve. "
            f"Run this host separately, with a model from {example}/ or openrouter/."
        )


async def _run_trial(kind: type[Program], task: Task, model: Model, sandbox: Sandbox, trace: Trace) -> None:
    if not isinstance(model, RemoteModel):
        raise MeasurementError(
            Cause.UNSUPPORTED, f"{model.name} has `tools: text`, which only the embedded host can use."
        )
    executable = _find_executable(kind.executable, kind.install)
    for lacks, what in (
        (task.mcp_tools and not kind.starts_mcp_servers, "MCP mocks (`mcp`)"),
        (task.tools is not None and not kind.takes_tools, "a list of allowed tools (`tools`)"),
        (task.history and not kind.takes_history, "an earlier conversation (`history`)"),
    ):
        if lacks:
            raise MeasurementError(
                Cause.UNSUPPORTED, f"{kind.executable} cannot be given {what}. Use --host embedded or claude-code."
            )
    program = kind(task, sandbox, trace)
    if task.stop_on_skills and "skills" in kind.unavailable:
        return  # nothing could be learned, so nothing is spent
    if task.plugin_root and not kind.loads_plugins:
        await _link_skills(program)
    policy, sandbox.activity.hosted = sandbox.policy, True
    ran: Completed | None = None
    stopwatch = program.stopwatch
    meter = Meter(model, trace, stopwatch, task.max_turns, partial(_admit, program), kind.drop_incidentals)
    try:
        async with serve(meter) as proxy, AsyncExitStack() as stack:
            sandbox.policy = replace(_widened(policy, executable), ports=(*policy.ports, proxy.port))
            if tools := [_untimed(tool, stopwatch) if tool.played else tool for tool in program.mcp_tools()]:
                relay = await stack.enter_async_context(open_relay(sandbox, partial(serve_mcp, tools)))
                program.mcp_servers = {tool.server: relay.command("server", tool.server) for tool in tools}
            ran = await _converse(program, executable, proxy, model.endpoint.model, meter)
    finally:
        sandbox.policy = policy
        trace.seconds += stopwatch.seconds
    _conclude(program, meter, ran)


def _untimed(tool: McpTool, stopwatch: Stopwatch) -> McpTool:
    async def answer(arguments: dict[str, Any]) -> ToolOutput:
        with stopwatch.paused():
            return await tool.answer(arguments)

    return replace(tool, answer=answer)


async def _link_skills(program: Program) -> None:
    sandbox = program.sandbox
    folder = program.locations["personal"](sandbox.project, sandbox.home)
    skills = [skill.folder for skill in program.installed.skills]
    await sandbox.run(["sh", "-c", 'mkdir -p "$0" && ln -s "$@" "$0"', folder, *skills], timeout=60)


async def _converse(
    program: Program, executable: "_Executable", proxy: ProxyEndpoint, model: str, meter: Meter
) -> Completed | None:
    """Gives the program the prompt, and each of the user's replies. Returns None if time ran out."""
    # A top-level bash whose stdin is a socket, as under Node, complains of /etc/bash.bashrc in each tool result.
    env = {"SHLVL": "1"} | program.configure(proxy, model)
    if program.command_variable:
        env[COMMAND_MARK] = program.command_variable

    def read_line(line: str) -> bool:
        program.read_line(line)
        return _stopped_on_skill(program)

    async def run(argv: list[str | Path]) -> Completed | None:
        with suppress(TimeoutError), program.stopwatch.running():
            async with time_limit(partial(meter.seconds_left, program.task.timeout)):
                ran = await program.sandbox.run(argv, timeout=math.inf, env=env, on_line=read_line)
                program.read_exit(ran)
                return ran
        return None

    prompt, continuing = program.next_prompt(), False
    if program.stays_open:
        async with open_relay(program.sandbox, lambda _, stdin: _talk(program, meter, prompt, stdin)) as relay:
            return await run([*relay.command("stdin", ""), *executable.argv, *program.arguments("", continuing=False)])
    while True:
        ran = await run([*executable.argv, *program.arguments(prompt, continuing=continuing)])
        if ran is None or ran.exit_code or not _has_answered(program, meter):
            return ran
        if (reply := await program.user.reply(program.trace.answer, program.trace)) is None:
            return ran
        prompt, continuing = program.next_prompt(reply), True


async def _talk(program: Program, meter: Meter, prompt: str, stdin: Channel) -> None:
    """Sends a program that stays open its prompts. It ends once this returns, as its stdin is then closed."""
    await stdin.send(program.input_event(prompt))
    while True:
        await program.stopped.wait()
        program.stopped.clear()
        if not _has_answered(program, meter):
            return
        answer, delegating = program.trace.answer, program.delegating
        with program.stopwatch.paused():
            reply = None if delegating and "?" not in answer else await program.user.reply(answer, program.trace)
        if reply is not None:
            await stdin.send(program.input_event(program.next_prompt(reply)))
        elif not delegating:
            return


def _has_answered(program: Program, meter: Meter) -> bool:
    return program.finished and not (meter.error or meter.ending or program.awaits_model)


def _admit(program: Program, request: dict[str, Any]) -> bool:
    program.read_request(request)
    return not (_stopped_on_skill(program) or program.user.unanswered)


def _stopped_on_skill(program: Program) -> bool:
    return any(name.rpartition(":")[2] in program.task.stop_on_skills for name in program.trace.loaded_skills)


def _conclude(program: Program, meter: Meter, ran: Completed | None) -> None:
    """Sets the ending, or raises if the program, and not the model or the skill, is why the work stopped."""
    trace, name = program.trace, program.executable
    if _stopped_on_skill(program):
        trace.ending = "skill-loaded"
    elif meter.error:
        raise meter.error
    elif meter.mangled_by and meter.ending in (None, "turn-limit"):
        raise unreadable_call(meter.mangled_by)
    elif meter.ending:
        trace.ending = meter.ending
    elif trace.ending == "skill-aborted":
        return
    elif program.user.unanswered:
        trace.answer = program.user.unanswered
    elif program.awaits_model or not trace.turns:
        how = f"exited with code {ran.exit_code}" if ran else f"ran for {program.task.timeout:g} s"
        raise MeasurementError(
            Cause.HOST_ERROR, f"{name} {how} without calling the model. {_describe_output(program, ran)}"
        )
    elif ran is None:
        # Claude Code stays for what it left in the background, such as a server, even when it has answered.
        trace.ending = "answered" if program.finished and not program.delegating else "timeout"
    elif ran.exceeded:
        over = f"{name} and its commands passed the sandbox's limit on {ran.exceeded}."
        raise MeasurementError(
            Cause.HOST_ERROR, f"{over} docs/sandbox.md says which limits skilltrial.yaml can raise.", retry=Retry.NO
        )
    elif ran.exit_code or not program.finished:
        how = f"exited with code {ran.exit_code} before it had finished"
        raise MeasurementError(Cause.HOST_ERROR, f"{name} {how}. {_describe_output(program, ran)}")


def _describe_output(program: Program, ran: Completed | None) -> str:
    words = program.error_message or (ran and (ran.errors.strip() or ran.output.strip()))
    said = f"It said: {words[-300:]!r}." if words else "It said nothing."
    return f"{said} {program.advice}".strip()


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


# Finding the program, and the least of this machine that it needs in order to start


@dataclass(frozen=True)
class _Executable:
    argv: tuple[Path, ...]
    files: tuple[Path, ...]
    """What must be readable in the sandbox. Never just the program's folder, which may hold the suite or a key."""


def _find_executable(name: str, fix: str) -> _Executable:
    found = shutil.which(Path(name).expanduser() if name.startswith("~") else name)
    if found is None:
        raise InputError(f"Cannot find a program named {name!r} that can be run. {fix}")
    program = Path(found).resolve()
    with program.open("rb") as file:
        needs_node = file.readline(100).strip() == b"#!/usr/bin/env node"
    # Version managers keep Node under the user's home, off the sandbox's PATH.
    node = _find_executable("node", f"{name} needs Node.js: install it.").argv if needs_node else ()
    return _Executable((*node, program), (*node, program, *_npm_packages(program), *_virtual_environment(program)))


def _npm_packages(program: Path) -> list[Path]:
    """Returns the package that holds the program, and those with its builds: codex and codex-linux-x64."""
    for folder in program.parents:
        scope = folder.parent
        if (scope.parent if scope.name.startswith("@") else scope).name == "node_modules":
            return [folder, *scope.glob(f"{folder.name}-*")]
    return []


def _virtual_environment(program: Path) -> list[Path]:
    """Returns the environment that holds the program, as after `pipx install`, or lies beside it, with its Python."""
    for environment in (program.parent.parent, program.parent / ".venv"):
        if (environment / "pyvenv.cfg").is_file():
            python = (environment / "bin/python").resolve()
            # skilltrial is otherwise hidden, and an editable install of it lies outside the environment.
            ours = _our_code() if environment.samefile(sys.prefix) else []
            return [environment, python, python.parent.parent / "lib", *ours]
    return []


def _our_code() -> list[Path]:
    """Returns skilltrial's source without `fixtures`, which holds the bundled suites."""
    top, root = Path(__file__).parents[2], Path(skilltrial.errors.__file__).parent
    folders = [top / name for name in ("agent", "cli", "flows", "harness", "reports")]
    # In a wheel, the root's folder also holds `fixtures`.
    return [*folders, *(root.glob("*.py") if root.samefile(top) else [root])]
