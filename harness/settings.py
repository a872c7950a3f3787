"""The settings in force: the project's file, with the command line laid over it."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from skilltrial.errors import InputError

from ..agent.hosts.registry import host_named
from ..agent.providers.registry import check_model_name, estimate_cost
from ..agent.providers.settings import ModelSettings
from .project import Project, find_project_file, load_project
from .request import Request
from .userfiles import message_of

Settings = TypeVar("Settings", bound=BaseModel)


def project_of(request: Request) -> Project:
    return load_project(request.config or find_project_file(Path.cwd()))


def settings_for(request: Request, project: Project, default_model: str | None = None) -> Project:
    names = request.model or list(project.models) or ([default_model] if default_model else [])
    if not names:
        raise InputError("No model is named. Add --model PROVIDER/NAME, or list `models` in skilltrial.yaml.")
    judge = request.judge or (project.judge and project.judge.model)
    every_model = [*names, *([judge] if judge else [])]
    for name in every_model:
        check_model_name(name)
    if request.base_url and not any(name.startswith("compat/") for name in every_model):
        raise InputError(
            "--base-url is for compat/ models, and none is named. Add --model compat/NAME, "
            "or set another provider's `base_url` in skilltrial.yaml."
        )

    def settings_of(name: str, written: ModelSettings | None) -> dict[str, Any]:
        settings = (written or ModelSettings()).model_dump(exclude_unset=True)
        return settings | ({"base_url": request.base_url} if request.base_url and name.startswith("compat/") else {})

    overrides: dict[str, Any] = {
        "models": {name: settings_of(name, project.models.get(name)) for name in names},
        "headers": request.header or None,
        "hosts": request.host or None,
        "locations": request.location or None,
    }
    if judge:
        written = project.judge if project.judge and project.judge.model == judge else project.models.get(judge)
        overrides["judge"] = settings_of(judge, written) | {"model": judge}
    for name in ("lift", "trials", "concurrency", "threshold", "max_trials", "max_cost"):
        overrides[name] = getattr(request, name)
    settings = overridden(project, overrides)
    if settings.max_cost:
        _require_prices(settings)
    for host in settings.hosts:
        for name in names:
            host_named(host).check(name)
    return settings


def _require_prices(project: Project) -> None:
    for name, model in project.models_and_judge.items():
        if estimate_cost(name, model, input_tokens=1, output_tokens=1) is None:
            raise InputError(
                f"{name}: has no known price, so a cap on dollars cannot be kept. "
                "Give it a `price` in skilltrial.yaml, or use --max-trials."
            )


def overridden(settings: Settings, options: dict[str, Any]) -> Settings:
    """`settings` with the command-line options that were given."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return settings.model_validate(settings.model_dump(exclude_unset=True) | given)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        # A URL is not repeated: it may be refused for the key that it holds.
        option = "base-url" if name in ("models", "judge") else f"{name.replace('_', '-')} {problem['input']}"
        raise InputError(f"--{option}: {message_of(problem)}.") from None
