"""Runs commands in fresh workspaces, from which they can reach nothing else. docs/sandbox.md has the threat model."""

from .command import Completed
from .linux.namespaces.layers import Layer, Overlay
from .policy import Policy, find_program
from .programs import INTERPRETER
from .sandbox import Sandbox, open_sandbox, process_restored, require_confinement, sandbox_kind

__all__ = [
    "INTERPRETER",
    "Completed",
    "Layer",
    "Overlay",
    "Policy",
    "Sandbox",
    "find_program",
    "open_sandbox",
    "process_restored",
    "require_confinement",
    "sandbox_kind",
]
