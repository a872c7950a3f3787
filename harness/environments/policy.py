"""A skill's settings, and the sandbox policy that gives it the packages and tools that they name."""

import json
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StringConstraints

from ...agent.sandbox import Policy, find_program
from ...agent.sandbox.policy import MEGABYTE
from ...fixtures.tree import File, Tree, digest_of, under
from ..skills.folders import cache_folder, read_tree
from ..userfiles import one_or_many
from .cache import cached_folder, missing_dependency
from .links import linked_programs

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

_SHARED_LIST = ".skilltrial-shared"
"""The file that lists what both sides of a gate take from the work tree.

That is what git ignores, and links that lead out of the tool folder.
"""


def _from_skill_folder(path: str) -> str:
    if path.startswith(("/", "~")) or "\\" in path or "\0" in path:
        raise ValueError(f"write '{path}' as a path from the skill's folder, such as dist/app.js")
    return path


class SkillSettings(BaseModel, extra="forbid"):
    """A skill's block in `skilltrial.yaml`."""

    packages: list[Name] = []
    """Python requirements, as pip takes them, or paths of wheels."""
    tool_folders: list[Name] = []
    """Readable folders, on PATH with their `bin`. Node looks in `node_modules`, and Playwright in `ms-playwright`."""
    programs: list[Name] = []
    """Programs that must be on PATH in the sandbox. If one is not, the run stops before a model is called."""
    inline_dependencies: bool = False
    """Install what the skill's scripts declare in PEP 723 blocks, from wheels only."""
    variables: list[Name] = []
    """Environment variables to pass in. The model can read their values."""
    include_ignored: Annotated[
        list[Annotated[Name, AfterValidator(_from_skill_folder)]], BeforeValidator(one_or_many)
    ] = []
    """Files and folders that the skill needs although git ignores them, from its own folder. Takes wildcards."""
    network: bool = False
    """Let commands reach the network, this machine's own ports included."""
    max_processes: int = Field(default=Policy.max_processes, ge=1, le=100_000, strict=True)
    """The most processes alive at once in one trial."""
    max_memory_mb: int = Field(default=Policy.max_memory // MEGABYTE, ge=1, le=10_000_000, strict=True)
    """The most resident memory for all of one trial's processes."""
    max_disk_mb: int = Field(default=Policy.max_disk // MEGABYTE, ge=1, le=10_000_000, strict=True)
    """The most that one trial's commands may write."""

    def relative_to(self, folder: Path) -> "SkillSettings":
        """A copy with its paths made absolute, for a settings file that lies in `folder`."""

        def absolute(path: str) -> str:
            return os.path.abspath(folder / os.path.expanduser(path))

        packages = [absolute(name) if name.startswith((".", "~")) else name for name in self.packages]
        return self.model_copy(update={"packages": packages, "tool_folders": list(map(absolute, self.tool_folders))})


def prepare_policy(settings: SkillSettings, skill_files: Mapping[str, bytes], base: Policy) -> Policy:
    """Extends `base` with what the settings ask for, or raises `MeasurementError` if that cannot be had.

    The first call for a set of packages installs them.
    """
    env = {**base.env, **{name: _variable(name) for name in settings.variables}}
    tools = [_tool_folder(name) for name in settings.tool_folders]
    if node_modules := [str(folder) for folder in tools if folder.name == "node_modules"]:
        env["NODE_PATH"] = ":".join(node_modules)
    if browsers := next((folder for folder in tools if folder.name == "ms-playwright"), None):
        env["PLAYWRIGHT_BROWSERS_PATH"] = str(browsers)
    path = [inner for folder in tools for inner in (folder / "bin", folder / ".bin", folder) if inner.is_dir()]
    # A pull request could add a link to the project's own tools, so only those of the machine are followed.
    untrusted = [folder.resolve() for folder in (*base.hidden, cache_folder())]
    readable = linked_programs((inner for inner in path if not any(map(inner.is_relative_to, untrusted))), base.hidden)
    if settings.packages or settings.inline_dependencies or "uv" in settings.programs:
        from .python import prepare_python  # most skills need no packages, and it takes 20 ms to import

        python_path, needed = prepare_python(settings.packages, skill_files if settings.inline_dependencies else {})
        path, readable = python_path + path, needed + readable
        if not (base.network or settings.network):
            env["UV_OFFLINE"] = "1"  # or it retries for seconds
    policy = replace(
        base,
        env=env,
        path=(*path, *base.path),
        readable=(*base.readable, *readable),
        network=base.network or settings.network,
        max_processes=settings.max_processes,
        max_memory=settings.max_memory_mb * MEGABYTE,
        max_disk=settings.max_disk_mb * MEGABYTE,
    )
    for name in settings.programs:
        _require_program(name, policy)
    return policy


def read_tools(folder: Path, version: Path, is_ignored: Callable[[Path], bool]) -> Tree:
    """Reads one version of a tool folder as `Snapshot.tools` holds it, so each side of a gate has its own.

    `version` is the folder itself, or its copy in the base.
    """
    shared: set[str] = set()

    def is_shared(path: Path, top: Path) -> bool:
        leads_out = path.is_symlink() and not path.resolve().is_relative_to(top.resolve())
        if found := leads_out or is_ignored(path) or (path / "pyvenv.cfg").exists():
            shared.add(path.relative_to(top).as_posix())
        return found

    trees = {
        top: read_tree(top, skip=lambda path, top=top: is_shared(path, top))
        for top in {folder, version}
        if top.is_dir()
    }
    files = trees.get(version, {})
    listing = File(json.dumps(sorted(shared - files.keys())).encode())
    return under(folder.as_posix().removeprefix("/"), files | {_SHARED_LIST: listing})


def with_own_tools(settings: SkillSettings, tools: Tree, policy: Policy) -> tuple[SkillSettings, Policy]:
    """Points `tool_folders` at a copy of a snapshot's tools, where it has them."""
    own = [Path(name) for name in settings.tool_folders if f"{name}/{_SHARED_LIST}".removeprefix("/") in tools]
    if not own:
        return settings, policy
    listings = {folder: tools[f"{folder}/{_SHARED_LIST}".removeprefix("/")].content for folder in own}
    shared = [folder / name for folder, listing in listings.items() for name in json.loads(listing)]

    def build(root: Path) -> None:
        for name, file in tools.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(file.content)
            (root / name).chmod(0o755 if file.executable else 0o644)
        for path in shared:
            if not (link := _within(root, path)).exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path)

    root = cached_folder(["tools", digest_of(tools)], build)
    folders = [str(_within(root, Path(name))) if Path(name) in own else name for name in settings.tool_folders]
    # A link must not open what the tool folder itself would not.
    readable = [path for path in shared if path.exists() and not path.is_symlink()]
    return settings.model_copy(update={"tool_folders": folders}), replace(
        policy, readable=(*policy.readable, *readable)
    )


def _variable(name: str) -> str:
    if name not in os.environ:
        raise missing_dependency(
            f"skilltrial.yaml passes the variable {name} to the skill, and it is not set. Export it."
        )
    return os.environ[name]


def _tool_folder(name: str) -> Path:
    folder = Path(name).expanduser().resolve()
    if not folder.is_dir():
        raise missing_dependency(
            f"{name} is under `tool_folders` in skilltrial.yaml, and is not a folder. Correct the path."
        )
    return folder


def _require_program(name: str, policy: Policy) -> None:
    if find_program(name, policy):
        return
    if outside := shutil.which(name, path=":".join([*map(str, policy.path), os.environ.get("PATH", "")])):
        real = Path(outside).resolve()
        folders = dict.fromkeys(str(Path(program).parent) for program in (outside, real))
        raise missing_dependency(
            f"The skill needs {name}, and the sandbox cannot reach {real}. "
            f"Give the skill `tool_folders: [{', '.join(folders)}]` in skilltrial.yaml."
        )
    raise missing_dependency(
        f"The skill needs {name}, which is not installed. Install it, or add its folder to `tool_folders`."
    )


def _within(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")
