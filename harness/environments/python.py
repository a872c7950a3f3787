"""Builds Python environments from a skill's packages and its scripts' PEP 723 blocks, for use offline."""

import hashlib
import itertools
import json
import os
import platform
import shlex
import subprocess
import sys
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from uv import find_uv_bin

from ...agent.sandbox import INTERPRETER
from ...agent.sandbox.programs import add_pip
from .cache import cached_folder, missing_dependency

BUILD_SECONDS = 900


class InvalidScriptMetadata(Exception):
    """A PEP 723 block is invalid. uv would refuse to run the script, so the fault is the skill's."""


def prepare_python(packages: list[str], skill_files: Mapping[str, bytes]) -> tuple[list[Path], list[Path]]:
    """Installs `packages` and what the scripts among `skill_files` declare.

    Returns the folders for PATH, and what else must be readable. `python3` has everything. `uv run` gives a script only
    what it declares, so a forgotten dependency still fails.
    """
    environments: list[Path] = []
    inline: set[str] = set()
    scripts: dict[str, dict[str, str]] = {}
    for name, content in skill_files.items():
        if b"# /// script" not in content or not _is_runnable(name, content):
            continue
        digest = hashlib.sha256(content).hexdigest()
        try:
            if (requirements := inline_requirements(name, content)) is not None:
                inline.update(requirements)
                environments.append(_environment(requirements, wheels_only=True))
                scripts[digest] = {"environment": str(environments[-1])}
        except InvalidScriptMetadata as problem:
            scripts[digest] = {"error": str(problem)}
    shared = _environment([*packages, *inline], wheels_only=bool(inline))
    uv = Path(find_uv_bin())
    launcher = _launcher({"uv": str(uv), "environment": str(shared), "scripts": scripts})
    return [launcher, shared / "bin"], [shared, *environments, uv]


def inline_requirements(name: str, script: bytes) -> list[str] | None:
    """The dependencies that a script declares, or None if it has no block. URLs and files are refused."""
    block = _block(script.decode("utf-8-sig", errors="replace").splitlines())
    if block is None:
        return None
    try:
        metadata = tomllib.loads(block)
        if not isinstance(listed := metadata.get("dependencies", []), list):
            raise TypeError("dependencies must be a list")
        requirements = [Requirement(line) for line in listed]
        python = SpecifierSet(metadata.get("requires-python", ""))
        suits_python = python.contains(platform.python_version(), prereleases=True)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InvalidScriptMetadata(f"{name}: invalid inline script metadata: {error}") from error
    if not suits_python:
        raise missing_dependency(
            f"{name} needs Python {python}, and this is {platform.python_version()}. Run skilltrial with such a Python."
        )
    for requirement in requirements:
        if requirement.url or requirement.name.endswith((".whl", ".zip", ".tgz")) or ".tar" in requirement.name:
            raise missing_dependency(
                f"{name} takes {requirement.name} from a URL or a file, which a skill may not choose. If you trust it, "
                "list the script's dependencies under `packages` in skilltrial.yaml, without `inline_dependencies`."
            )
    return sorted(map(str, requirements))


def _block(lines: list[str]) -> str | None:
    if "# /// script" not in lines:
        return None
    rest = lines[lines.index("# /// script") + 1 :]
    comments = list(itertools.takewhile(lambda line: line == "#" or line.startswith("# "), rest))
    ends = [index for index, line in enumerate(comments) if line == "# ///"]
    return "\n".join(line[2:] for line in comments[: ends[-1]]) if ends else None


def _is_runnable(name: str, content: bytes) -> bool:
    """Whether it is a script, and not a page of documentation that shows a block as an example."""
    return name.lower().endswith(".py") or content.startswith(b"#!")


def _environment(wanted: Iterable[str], wheels_only: bool) -> Path:
    requirements = sorted(set(wanted))
    only_binary = ["--only-binary", ":all:"] if wheels_only else []

    def build(folder: Path) -> None:
        _uv(folder, requirements, "venv", "--no-project", "--python", INTERPRETER, ".")
        if requirements:
            _uv(folder, requirements, "pip", "install", "--python", "bin/python", *only_binary, "--", *requirements)
            # By the base interpreter: the environment's own would run the packages' .pth files, unconfined.
            subprocess.run([INTERPRETER, "-IS", "-m", "compileall", "-qq", "-j0", folder / "lib"], capture_output=True)
        add_pip(folder)

    wheels = [hashlib.sha256(Path(name).read_bytes()).hexdigest() for name in requirements if _is_file(name)]
    return cached_folder([INTERPRETER, sys.version, requirements, wheels, only_binary, "pip"], build)


def _is_file(requirement: str) -> bool:
    return os.path.isabs(requirement) and os.path.isfile(requirement)


def _uv(folder: Path, requirements: list[str], *arguments: str) -> None:
    argv = [find_uv_bin(), "--quiet", "--no-python-downloads", "--color", "never", *arguments]
    env = {**os.environ, "UV_COMPILE_BYTECODE": "0"}
    problem = f"Could not install {', '.join(requirements) or 'an environment'} for the skill"
    try:
        done = subprocess.run(
            argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=BUILD_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise missing_dependency(
            f"{problem} in {BUILD_SECONDS} s. Check the connection to your package index."
        ) from None
    if done.returncode:
        fix = "Check `packages` in skilltrial.yaml."
        if "--only-binary" in arguments:
            fix = "Inline dependencies must have wheels. To build one from source, use `packages` alone instead."
        raise missing_dependency(f"{problem}. {fix}\n{done.stderr.decode(errors='replace').strip()}")


def _launcher(settings: dict[str, object]) -> Path:
    """Builds a folder that holds the offline stand-in for `uv`."""
    source = Path(__file__).with_name("offline_uv.py").read_text()

    def build(folder: Path) -> None:
        (folder / "offline_uv.py").write_text(source)
        (folder / "settings.json").write_text(json.dumps(settings))
        command = shlex.join([INTERPRETER, "-IS", str(folder / "offline_uv.py")])
        (folder / "uv").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / "uv").chmod(0o755)

    return cached_folder([INTERPRETER, source, settings], build)
