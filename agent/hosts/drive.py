"""Runs an agent program through one trial: in the sandbox, behind the proxy, against the clock."""

import asyncio
import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from skilltrial.causes import Cause, Retry
from skilltrial.errors import InputError, MeasurementError

from ..providers.conversation import Model
from ..providers.registry import PROVIDERS, split_model_name
from ..providers.remote import RemoteModel
from ..sandbox import Completed, Sandbox
from ..trace import Trace
from .adapter import Adapter
from .clock import Clock
from .executable import Executable, find_executable
from .program import Program
from .proxy.meter import Meter
from .proxy.server import Access, serve
from .task import Task


def adapter_of(kind: type[Program]) -> Adapter:
    return Adapter(partial(_drive, kind), kind.locations, partial(_check, kind))


def _check(kind: type[Program], model_name: str) -> None:
    find_executable(kind.executable, kind.install)
    provider, _ = split_model_name(model_name)
    if kind.api and kind.api in provider.lacks:
        example = next(other.name for other in PROVIDERS.values() if other.api == kind.api)
        raise InputError(
            f"{kind.executable} speaks only the {kind.api.title()} API, which {model_name} does not serve. "
            f"Run this host separately, with a model from {example}/ or openrouter/."
        )


async def _drive(kind: type[Program], task: Task, model: Model, sandbox: Sandbox, trace: Trace) -> None:
    if not isinstance(model, RemoteModel):
        raise MeasurementError(
            Cause.UNSUPPORTED, f"{model.name} has `tools: text`, which only the embedded host can use."
        )
    executable = find_executable(kind.executable, kind.install)
    program = kind(task, sandbox, trace)
    if task.stop_on_skill and "skills" in kind.unavailable:
        return  # nothing could be learned, so nothing is spent
    if task.plugin_root and not kind.loads_plugins:
        await _link_skills(program)
    policy = sandbox.policy
    ran: Completed | None = None
    alarm = asyncio.timeout(None)
    clock = Clock(alarm, task.timeout)
    meter = Meter(model, trace, clock, task.max_turns, partial(_admit, program))
    try:
        async with serve(meter) as access:
            readable, ports = (*policy.readable, *executable.files), (*policy.ports, access.port)
            sandbox.policy = replace(policy, readable=readable, ports=ports, process_info=True)
            with suppress(TimeoutError):
                async with alarm:
                    with clock.running():
                        ran = await _converse(program, executable, access, model.endpoint.model, meter)
    finally:
        sandbox.policy, trace.seconds = policy, clock.seconds
    _conclude(program, meter, ran)


async def _link_skills(program: Program) -> None:
    sandbox = program.sandbox
    folder = program.locations["personal"](sandbox.project, sandbox.home)
    skills = [skill.folder for skill in program.installed.skills]
    await sandbox.run(["sh", "-c", 'mkdir -p "$0" && ln -s "$@" "$0"', folder, *skills], timeout=60)


async def _converse(program: Program, executable: Executable, access: Access, model: str, meter: Meter) -> Completed:
    """Starts the program for the prompt, and again for each of the user's replies."""
    # A top-level bash whose stdin is a socket, as under Node, complains of /etc/bash.bashrc in each tool result.
    env = {"SHLVL": "1"} | program.configure(access, model)

    def read_line(line: str) -> bool:
        program.read_line(line)
        return _stopped_on_skill(program)

    while True:
        argv = [*executable.argv, *program.next_arguments()]
        ran = await program.sandbox.run(argv, timeout=math.inf, env=env, on_line=read_line)
        program.read_exit(ran)
        stopped = ran.exit_code or meter.fault or meter.ending or program.awaits_model or not program.finished
        if stopped or not program.prompts:
            return ran


def _admit(program: Program, request: dict[str, Any]) -> bool:
    program.read_request(request)
    return not _stopped_on_skill(program)


def _stopped_on_skill(program: Program) -> bool:
    return program.task.stop_on_skill and bool(program.trace.loaded_skills)


def _conclude(program: Program, meter: Meter, ran: Completed | None) -> None:
    """Sets the ending, or raises if the program, and not the model or the skill, is why the work stopped."""
    trace, name = program.trace, program.executable
    if _stopped_on_skill(program):
        trace.ending = "skill-loaded"
    elif meter.fault:
        raise meter.fault
    elif meter.ending:
        trace.ending = meter.ending
    elif trace.ending == "skill-aborted":
        return
    elif program.awaits_model or not trace.turns:
        how = f"exited with code {ran.exit_code}" if ran else f"ran for {program.task.timeout:g} s"
        raise MeasurementError(Cause.HOST_ERROR, f"{name} {how} without calling the model. {_last_words(program, ran)}")
    elif ran is None:
        # Claude Code stays for what it left in the background, such as a server, even when it has answered.
        trace.ending = "answered" if program.finished and not program.prompts else "timeout"
    elif ran.exceeded:
        over = f"{name} and its commands passed the sandbox's limit on {ran.exceeded}."
        raise MeasurementError(
            Cause.HOST_ERROR, f"{over} docs/sandbox.md says which limits skilltrial.yaml can raise.", retry=Retry.NO
        )
    elif ran.exit_code or not program.finished:
        how = f"exited with code {ran.exit_code} before it had finished"
        raise MeasurementError(Cause.HOST_ERROR, f"{name} {how}. {_last_words(program, ran)}")


def _last_words(program: Program, ran: Completed | None) -> str:
    words = program.complaint or (ran and (ran.errors.strip() or ran.output.strip()))
    said = f"It said: {words[-300:]!r}." if words else "It said nothing."
    return f"{said} {program.advice}".strip()
