"""Finds an installed program, and the least of this machine that it needs in order to start."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError

_OUR_CODE = ("agent", "cli", "flows", "harness", "reports")
"""Without `fixtures`, which holds the bundled suites."""


@dataclass(frozen=True)
class Executable:
    argv: tuple[Path, ...]
    files: tuple[Path, ...]
    """To be readable in the sandbox. Never just the program's folder, which may hold the suite or a key."""


def find_executable(name: str, fix: str) -> Executable:
    found = shutil.which(Path(name).expanduser() if name.startswith("~") else name)
    if found is None:
        raise InputError(f"Cannot find a program named {name!r} that can be run. {fix}")
    program = Path(found).resolve()
    with program.open("rb") as file:
        needs_node = file.readline(100).strip() == b"#!/usr/bin/env node"
    # Version managers keep Node under the user's home, off the sandbox's PATH.
    node = find_executable("node", f"{name} needs Node.js: install it.").argv if needs_node else ()
    return Executable((*node, program), (*node, program, *_npm_packages(program), *_virtual_environment(program)))


def _npm_packages(program: Path) -> list[Path]:
    """The package that holds the program, and those beside it that hold its builds: codex and codex-linux-x64."""
    for folder in program.parents:
        scope = folder.parent
        if (scope.parent if scope.name.startswith("@") else scope).name == "node_modules":
            return [folder, *scope.glob(f"{folder.name}-*")]
    return []


def _virtual_environment(program: Path) -> list[Path]:
    """The one that holds the program, as after `pipx install`, or lies beside it, with the Python it was made from."""
    for environment in (program.parent.parent, program.parent / ".venv"):
        if (environment / "pyvenv.cfg").is_file():
            python = (environment / "bin/python").resolve()
            # skilltrial is otherwise hidden, and an editable install of it lies outside the environment.
            ours = [Path(__file__).parents[2] / name for name in _OUR_CODE] if environment.samefile(sys.prefix) else []
            return [environment, python, python.parent.parent / "lib", *ours]
    return []
