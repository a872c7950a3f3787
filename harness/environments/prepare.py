"""Turns what a skill needs into what its sandbox allows."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...agent.sandbox import Policy, find_program
from ...agent.sandbox.policy import MEGABYTE
from .needs import Needs, missing


def prepare_policy(needs: Needs, skill_files: Mapping[str, bytes], base: Policy) -> Policy:
    """Raises `MeasurementError` for a need that cannot be met. The first call for a set of packages installs them."""
    env = {**base.env, **{name: _variable(name) for name in needs.variables}}
    tools = [_tool_folder(name) for name in needs.tool_folders]
    if node_modules := [str(folder) for folder in tools if folder.name == "node_modules"]:
        env["NODE_PATH"] = ":".join(node_modules)
    path = [inner for folder in tools for inner in (folder / "bin", folder / ".bin", folder) if inner.is_dir()]
    readable: list[Path] = []
    if needs.packages or needs.inline_dependencies or "uv" in needs.programs:
        from .python import prepare_python  # most skills need no packages, and it takes 20 ms to import

        python_path, readable = prepare_python(needs, skill_files)
        path = python_path + path
        if not (base.network or needs.network):
            env["UV_OFFLINE"] = "1"  # or it retries for seconds
    policy = replace(
        base,
        env=env,
        path=(*path, *base.path),
        readable=(*base.readable, *readable),
        network=base.network or needs.network,
        max_processes=needs.max_processes,
        max_memory=needs.max_memory_mb * MEGABYTE,
        max_disk=needs.max_disk_mb * MEGABYTE,
    )
    for name in needs.programs:
        _require_program(name, policy)
    return policy


def _variable(name: str) -> str:
    if name not in os.environ:
        raise missing(f"skilltrial.yaml passes the variable {name} to the skill, and it is not set. Export it.")
    return os.environ[name]


def _tool_folder(name: str) -> Path:
    folder = Path(name).expanduser().resolve()
    if not folder.is_dir():
        raise missing(f"{name} is under `tool_folders` in skilltrial.yaml, and is not a folder. Correct the path.")
    return folder


def _require_program(name: str, policy: Policy) -> None:
    if find_program(name, policy):
        return
    if outside := shutil.which(name, path=":".join([*map(str, policy.path), os.environ.get("PATH", "")])):
        real = Path(outside).resolve()
        folders = dict.fromkeys(str(Path(program).parent) for program in (outside, real))
        raise missing(
            f"The skill needs {name}, and the sandbox cannot reach {real}. "
            f"Give the skill `tool_folders: [{', '.join(folders)}]` in skilltrial.yaml."
        )
    raise missing(f"The skill needs {name}, which is not installed. Install it, or add its folder to `tool_folders`.")
