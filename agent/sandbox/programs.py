"""Where a sandbox finds programs."""

import os
import shutil

from .policy import Policy
from .reach import reach_of
from .workspaces import workspaces

_SYSTEM_PATH = ("/usr/local/bin", "/opt/homebrew/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin")


def search_path(policy: Policy) -> str:
    return ":".join(map(str, (*policy.path, workspaces().python / "bin", *_SYSTEM_PATH)))


def find_program(name: str, policy: Policy) -> str | None:
    """The program that a command would get, if it could also run it."""
    program = shutil.which(name, path=search_path(policy))
    if program and policy.confined and not reach_of(policy, writable=()).readable_root(os.path.realpath(program)):
        return None
    return program
