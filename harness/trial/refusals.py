"""Tells a failure that follows a refusal by the sandbox, which is no fault of the skill.

A trial lacks a few things that a container has, and more without namespaces. The sandbox on Linux sees most refusals
itself, and the rest are read from a command's output.
"""

import re

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.sandbox.activity import NEVER_ALLOWED
from ...agent.trace import Trace
from ..checks.check import shortened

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


def _said_in_output(trace: Trace, sandbox: str) -> str | None:
    if sandbox == "namespaces":
        return None
    # A file or a skill that was shown may merely speak of such things.
    for use in (use for use in trace.tool_uses if use.failed or use.name == "Bash"):
        for wanted, pattern in _REFUSALS.items():
            if found := re.search(pattern, use.output, re.MULTILINE):
                return f"{wanted}: {found[0].splitlines()[-1]}"
    return None
