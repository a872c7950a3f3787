"""Finds an installed program, and the least of this machine that it needs in order to start."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError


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
    """The one that holds the program, as after `pipx install`, with the Python that it was made from."""
    environment = program.parent.parent
    if not (environment / "pyvenv.cfg").is_file():
        return []
    python = (program.parent / "python").resolve()
    return [environment, python, python.parent.parent / "lib"]
