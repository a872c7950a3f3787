"""Tells a failure that follows a refusal by the sandbox, which is no fault of the skill.

A trial lacks a few things that a container has, and more without namespaces. The sandbox on Linux sees most refusals
itself, and the rest are read from a command's output.
"""

import re
from collections.abc import Iterable

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.sandbox.activity import MAX_REFUSALS, NEVER_ALLOWED
from ...agent.trace import Message, ToolUse, Trace
from ..checks.check import shortened
from ..checks.file_access import simple_commands
from ..skills.snapshot import Snapshot

_DENIED = r"(?i:permission denied|operation not permitted|EACCES|EPERM|unable to open database)"
_NO_SOCKET = rf"(?:{_DENIED}|Network is unreachable|ENETUNREACH)"
_SHARED_PATH = r"(?<![\w./$})~])(?:(?:/private|/var)?/tmp|/dev/shm|/proc|/dev/ptmx|/dev/pts)(?![\w.-])"
_LOOPBACK = r"\blocalhost\b|\b127\.0\.0\.1\b|\blisten\b"
_REFUSALS = {
    "a path that trials would have to share": rf"^(?=.*{_SHARED_PATH})(?=.*{_DENIED}).*",
    "the list of processes": r"^.*(?:mount -t proc proc /proc|EACCES.{0,200}uv_resident_set_memory).*",
    "the list of network interfaces": (
        r"^.*(?:uv_interface_addresses returned|getifaddrs.{0,200}(?:failed|unreachable)).*"
    ),
    "a terminal": r"^.*(?:out of pty devices|failed to create pseudo-terminal).*",
    "a port that trials have to share": r"^.*(?:Address already in use|EADDRINUSE).*",
    "a local server": (
        rf"^(?=.*(?:{_LOOPBACK}))(?=.*{_NO_SOCKET}).*"
        rf"|^(?=.*(?:socketserver\.py|multiprocessing/connection\.py|in create_server))"
        rf".*(?:\n .*){{0,8}}\n.*{_NO_SOCKET}"
    ),
}
_SCRATCH_FILE = re.compile(r"(?<![\w./$})~])(?:(?:/var)?/tmp|/dev/shm)(?![\w.-]|/skilltrial-work-)[\w./-]*")
_ONLY_WRITES = {"cat", "date", "echo", "ls", "mkdir", "printf", "touch", "true"}
_OF_THE_RESULT = {Cause.WRONG_VALUE, Cause.WRONG_FORMAT, Cause.INVALID_JSON, Cause.SCRIPT_FAILED}
_FIXES = {
    "namespaces": "With `network`, UDP ports are this machine's. Use another port, or run without `network`.",
    "landlock": "Allow user namespaces on this machine to get the full sandbox: docs/sandbox.md says how.",
    "macos": "Run on Linux to get the full sandbox, or pass --no-sandbox.",
}


def raise_if_refused(trace: Trace, sandbox: str) -> None:
    """Raises `MeasurementError` if the sandbox refused a command something that a container allows."""
    if sandbox in _FIXES and (wanted := _said_in_output(trace, sandbox) or next(iter(trace.refusals), None)):
        for_good = wanted.endswith(NEVER_ALLOWED) or (sandbox == "namespaces" and "port" not in wanted)
        fix = "Do without it, or pass --no-sandbox." if for_good else _FIXES[sandbox]
        raise MeasurementError(Cause.SANDBOX_REFUSED, f"The sandbox refused {shortened(wanted, 250)}\n{fix}")
    if trace.interrupted:
        raise MeasurementError(
            Cause.SANDBOX_REFUSED,
            "A signal interrupted a system call that was waiting for the sandbox, which may be why the trial failed. "
            "This is rarer with a lower --concurrency, and in the full sandbox on Linux 6.11 or later.",
        )


def without_harmless_refusals(trace: Trace, snapshot: Snapshot, symptoms: Iterable[Cause]) -> Trace:
    """Leaves out the agent's attempts to write in /tmp, if it is clear that the trial lost nothing by them.

    That needs a wrong result from a script that ran afterwards, and no word of /tmp in skill, prompt or answer.
    """
    calls = {at: use for at, use in enumerate(trace.steps) if isinstance(use, ToolUse)}
    tried = {at: set(found) for at, use in calls.items() if (found := _SCRATCH_FILE.findall(_typed(use)))}
    runs = [event for event in trace.file_events or () if event.kind == "run" and event.file in snapshot.shipped]
    if not (tried and runs and runs[-1].step > max(tried) and trace.ending == "answered"):
        return trace
    if len(trace.refusals) >= MAX_REFUSALS or not _OF_THE_RESULT.issuperset(symptoms):
        return trace
    told = [step.text for step in trace.steps if isinstance(step, Message) and step.role in ("user", "system")]
    shipped = (file.content.decode(errors="replace") for file in snapshot.shipped.values())
    if any(map(_SCRATCH_FILE.search, (*told, trace.answer, *shipped))):
        return trace
    for at, paths in tried.items():
        others = [use for place, use in calls.items() if place > at and place not in tried]
        is_unread = all(paths.isdisjoint(found) for place, found in tried.items() if place != at)
        if not (_was_repeated(calls[at], others) or (is_unread and _only_writes(calls[at]))):
            return trace
    paths = set().union(*tried.values())
    refusals = [what for what in trace.refusals if what.rpartition(": ")[2] not in paths]
    steps = [step for at, step in enumerate(trace.steps) if at not in tried]
    return trace.model_copy(update={"refusals": refusals, "steps": steps})


def _typed(use: ToolUse) -> str:
    return "\n".join(str(value) for name, value in use.arguments.items() if name not in ("description", "timeout"))


def _was_repeated(use: ToolUse, later: list[ToolUse]) -> bool:
    """Whether the agent made the same call again, with other paths."""
    same = re.compile(r"[$~]?[\w./-]+".join(map(re.escape, _SCRATCH_FILE.split(_typed(use)))))
    return any(other.name == use.name and same.fullmatch(_typed(other)) for other in later)


def _only_writes(use: ToolUse) -> bool:
    """Whether a command does nothing but make files, each whatever became of the one before."""
    commands = list(simple_commands(_typed(use))) if use.name == "Bash" else []
    plain = all(command.words[0] in _ONLY_WRITES and command.after in ("", ";", "\n") for command in commands)
    return plain and bool(commands)


def _said_in_output(trace: Trace, sandbox: str) -> str | None:
    if sandbox == "namespaces":
        return None
    # A file or a skill that was shown may merely speak of such things.
    for use in (use for use in trace.tool_uses if use.failed or use.name == "Bash"):
        for wanted, pattern in _REFUSALS.items():
            if found := re.search(pattern, use.output, re.MULTILINE):
                return f"{wanted}: {found[0].splitlines()[-1]}"
    return None
