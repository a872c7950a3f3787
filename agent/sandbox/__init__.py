"""Fresh workspaces, and commands that can reach nothing else. docs/sandbox.md has the threat model."""

from .command import Completed
from .confinement import require_confinement
from .policy import Policy
from .programs import find_program
from .sandbox import Sandbox, open_sandbox
from .workspaces import INTERPRETER

__all__ = ["INTERPRETER", "Completed", "Policy", "Sandbox", "find_program", "open_sandbox", "require_confinement"]
