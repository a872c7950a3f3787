"""Chooses how this machine confines commands."""

import os
import sys
from functools import cache

from skilltrial.errors import InputError

from .command import Launcher
from .faults import machine_faults_unmeasured
from .groups import GroupLauncher
from .linux.launcher import LinuxLauncher
from .linux.support import is_inside_a_sandbox, linux_obstacle
from .macos import SANDBOX_EXEC, sandbox_exec
from .policy import Policy


def require_confinement(policy: Policy) -> None:
    if _must_confine(policy) and (obstacle := _obstacle()):
        raise InputError(
            f"Commands cannot be confined on this machine: {obstacle}. "
            "Pass --no-sandbox to let the model and the skill run with your own access to files and the network."
        )


def launcher_for(policy: Policy) -> Launcher:
    require_confinement(policy)
    if not _must_confine(policy):
        return GroupLauncher()
    return LinuxLauncher() if sys.platform == "linux" else GroupLauncher(sandbox_exec)


def _must_confine(policy: Policy) -> bool:
    """Not when this process is itself a trial's host. Its commands inherit that sandbox, and a second cannot nest."""
    return policy.confined and not is_inside_a_sandbox()


@cache
def _obstacle() -> str | None:
    if sys.platform == "linux":
        with machine_faults_unmeasured():
            return linux_obstacle()
    return None if os.path.exists(SANDBOX_EXEC) else "it is neither Linux nor a macOS with sandbox-exec"
