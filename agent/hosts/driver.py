"""Runs a `Program` as a host: in the sandbox, behind the proxy, and within the time limit."""

import hashlib
import math
import re
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from skilltrial.causes import Cause, Retry
from skilltrial.errors import InputError, MeasurementError

from ..clock import Stopwatch, time_limit
from ..mcp import McpTool, serve_mcp
from ..providers.conversation import Model, unreadable_call
from ..providers.registry import split_model_name
from ..providers.remote import RemoteModel
from ..relay import Channel, open_relay
from ..relay_client import COMMAND_MARK
from ..sandbox import Completed, Policy, Sandbox, open_sandbox
from ..tools.tool import ToolOutput
from ..trace import Trace
from .executable import Executable, find_executable
from .interface import Adapter, Task
from .program import Program
from .proxy.meter import Meter
from .proxy.server import ProxyEndpoint, serve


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
    executable = find_executable(kind.executable, kind.install)
    if not kind.version_option:
        with executable.argv[-1].open("rb") as file:
            return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"
    async with open_sandbox(_policy_for(policy, executable)) as sandbox:
        ran = await sandbox.run([*executable.argv, kind.version_option], timeout=60)
    number = re.search(r"\d+\.\d[\w.+-]{0,40}", ran.output[:1000], re.ASCII)
    return number[0] if number and not ran.exit_code else ""


def _policy_for(policy: Policy, executable: Executable) -> Policy:
    return replace(policy, readable=(*policy.readable, *executable.files), process_info=True)


def _check(kind: type[Program], model_name: str) -> None:
    find_executable(kind.executable, kind.install)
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
    executable = find_executable(kind.executable, kind.install)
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
    meter = Meter(model, trace, stopwatch, task.max_turns, partial(_admit, program), kind.drop_volatile)
    try:
        async with serve(meter) as proxy, AsyncExitStack() as stack:
            sandbox.policy = replace(_policy_for(policy, executable), ports=(*policy.ports, proxy.port))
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
    program: Program, executable: Executable, proxy: ProxyEndpoint, model: str, meter: Meter
) -> Completed | None:
    """Gives the program the prompt, and each of the user's replies. Returns None if it had to be stopped."""
    # A top-level bash whose stdin is a socket, as under Node, complains of /etc/bash.bashrc in each tool result.
    env = {"SHLVL": "1"} | program.configure(proxy, model)
    if program.command_variable:
        env[COMMAND_MARK] = program.command_variable

    def read_line(line: str) -> bool:
        program.read_line(line)
        return _stopped_on_skill(program)

    talking = program.stays_open

    async def talk(_: object, stdin: Channel) -> None:
        nonlocal talking
        await _talk(program, meter, prompt, stdin)
        talking = False

    def seconds_left() -> float:
        return 0 if program.waits_in_vain and not talking else meter.seconds_left(program.task.timeout)

    async def run(argv: list[str | Path]) -> Completed | None:
        with suppress(TimeoutError), program.stopwatch.running():
            async with time_limit(seconds_left):
                ran = await program.sandbox.run(argv, timeout=math.inf, env=env, on_line=read_line)
                program.read_exit(ran)
                return ran
        return None

    prompt, continuing = program.next_prompt(), False
    if program.stays_open:
        async with open_relay(program.sandbox, talk) as relay:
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
