"""Runs the embedded agent outside any trial: in the user's own project, with the user's own skills."""

import os
from collections.abc import Callable
from pathlib import Path

from skilltrial.errors import InputError

from .hosts import embedded
from .hosts.interface import Task
from .providers.registry import open_model
from .providers.settings import ModelSettings, check_url
from .sandbox import Policy, open_sandbox
from .skills.activation import leading_name
from .skills.discovery import SKILLS_VARIABLE, discover, usual_skills_dirs
from .skills.headers import HEADERS
from .trace import Trace


def skills_dirs_here() -> tuple[Path, ...]:
    """Lists the folders that hold skills, starting with any that a framework names in the environment."""
    named = [Path(os.path.abspath(folder))] if (folder := os.environ.get(SKILLS_VARIABLE)) else []
    return tuple(dict.fromkeys([*named, *usual_skills_dirs(Path.cwd(), Path.home())]))


async def run_here(
    task: Task, model_name: str, base_url: str | None, *, confined: bool, warn: Callable[[str], None]
) -> Trace:
    """Does a task in the current folder. `warn` is told of each skill that was left out or not found."""
    _check(task)
    settings = _settings(model_name, base_url)
    installed = discover(task.skills_dirs)
    for reason in installed.broken.values():
        warn(f"Left out {reason}")
    for folder in installed.shadowed:
        warn(f"Left out {folder}: a nearer skill has the same name")
    called = leading_name(task.prompt)
    if called and "/" not in called and not installed.find(called) and called not in installed.broken:
        known = ", ".join(f"/{skill.command}" for skill in installed.skills) or "none"
        warn(f"/{called} is not an installed skill, so the prompt goes to the model as it is. Installed here: {known}.")
    # A skill may live outside the project, or be a symlink to somewhere that does.
    folders = tuple(skill.folder for skill in installed.skills)
    policy = Policy(
        confined=confined, readable=folders, env={SKILLS_VARIABLE: str(folders[0].parent)} if folders else {}
    )
    trace = Trace()
    async with open_model(model_name, settings) as model, open_sandbox(policy, project=Path.cwd()) as sandbox:
        await embedded.run_with(installed, task, model, sandbox, trace)
    return trace


def _check(task: Task) -> None:
    if not task.prompt.strip():
        raise InputError("The prompt is empty. Give -p some words, or /name.")
    if task.header not in HEADERS:
        raise InputError(f"There is no header {task.header!r}. Use one of: {', '.join(HEADERS)}.")
    if task.max_turns < 1 or not task.timeout > 0:
        raise InputError("--max-turns and --timeout must be above zero.")


def _settings(model_name: str, base_url: str | None) -> ModelSettings:
    if base_url is None:
        return ModelSettings()
    if not model_name.startswith("compat/"):
        raise InputError(
            "--base-url is for compat/ models, so that it never gets a provider's key. Add --model compat/NAME."
        )
    try:
        return ModelSettings(base_url=check_url(base_url))
    except ValueError as error:
        raise InputError(f"--base-url: {error}.") from None
