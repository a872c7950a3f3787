"""Finds a host's program, and the least of this machine that it needs in order to start."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import skilltrial.errors
from skilltrial.errors import InputError


@dataclass(frozen=True)
class Executable:
    argv: tuple[Path, ...]
    files: tuple[Path, ...]
    """What must be readable in the sandbox. Never just the program's folder, which may hold the suite or a key."""


def find_executable(name: str, fix: str) -> Executable:
    """Finds a program by its name or path. Raises `InputError`, with `fix`, if there is none."""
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
    """Returns the package that holds the program, and those with its builds: codex and codex-linux-x64."""
    for folder in program.parents:
        scope = folder.parent
        if (scope.parent if scope.name.startswith("@") else scope).name == "node_modules":
            return [folder, *scope.glob(f"{folder.name}-*")]
    return []


def _virtual_environment(program: Path) -> list[Path]:
    """Returns the environment that holds the program, as after `pipx install`, or lies beside it, with its Python."""
    for environment in (program.parent.parent, program.parent / ".venv"):
        if (environment / "pyvenv.cfg").is_file():
            python = (environment / "bin/python").resolve()
            # skilltrial is otherwise hidden, and an editable install of it lies outside the environment.
            ours = _our_code() if environment.samefile(sys.prefix) else []
            return [environment, python, python.parent.parent / "lib", *ours]
    return []


def _our_code() -> list[Path]:
    """Returns skilltrial's source without `fixtures`, which holds the bundled suites."""
    top, root = Path(__file__).parents[2], Path(skilltrial.errors.__file__).parent
    folders = [top / name for name in ("agent", "cli", "flows", "harness", "reports")]
    # In a wheel, the root's folder also holds `fixtures`.
    return [*folders, *(root.glob("*.py") if root.samefile(top) else [root])]
