"""The project's `skilltrial.yaml`: everything that a stranger's skill must not decide."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, PositiveInt
from skilltrial.errors import InputError

from ..agent.providers.settings import ModelSettings
from ..agent.skills.skill import is_skill_file
from .environments.policy import SkillSettings
from .skills.folders import PROJECT_FILE, repository_root
from .userfiles import one_or_many, parse_yaml


def _names_or_settings(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: settings or {} for name, settings in value.items()}
    names = one_or_many(value)
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return {name: {} for name in names}
    return value


def _name_or_judge(value: Any) -> Any:
    return {"model": value} if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(one_or_many), Field(min_length=1)]


class Judge(ModelSettings, frozen=True):
    model: str
    """The model that grades rubrics."""
    repeats: PositiveInt = 1
    """Judgements of each rubric. More than one shows how often the judge disagrees with itself."""


class GateSettings(BaseModel, frozen=True, extra="forbid"):
    false_alarm: float = Field(default=0.05, gt=0, le=0.5)
    """How often a harmless change may be called a regression, over all skills, cases and models together."""
    drop: float = Field(default=0.15, gt=0, lt=1)
    """The fall in one skill's pass rate on one model that a pass rules out. 0.15 is 15 points."""
    miss: float = Field(default=0.10, gt=0, le=0.5)
    """How often a drop of that size may pass."""
    max_pairs: PositiveInt | None = None
    """The most pairs of trials for one skill on one model. By default 1,000, or 10 a case if that is more."""
    floor: float | None = Field(default=None, gt=0, le=1)
    """The pass rate that each skill must reach on each model, whatever it reached before."""
    cost_ratio: float = Field(default=2, ge=1, allow_inf_nan=False)
    """How many times the old skill's tokens or dollars the new one may use."""
    allow_inconclusive: bool = False
    """Exit 0 when the evidence settles nothing."""
    require_suite: bool = False
    """Block a change that no trial tested."""


class Alerts(BaseModel, extra="forbid"):
    webhook_variable: str | None = None
    """The environment variable that holds a URL, which gets a POST of `{"subject", "text"}`."""
    slack_variable: str | None = None
    """The environment variable that holds a Slack incoming webhook's URL."""
    blocks: list[str] = []
    """Notification blocks saved on the Prefect server, as `type/name`."""


class Project(BaseModel, extra="forbid"):
    models: Annotated[dict[str, ModelSettings], BeforeValidator(_names_or_settings)] = {}
    """The models to run, as a list of names or as names with settings."""
    headers: Names = ["located"]
    """How the skill's body is presented, or `all`."""
    hosts: Names = ["embedded"]
    """The programs that run the skill."""
    locations: Names = ["project"]
    """Where the skill is installed, or `all`."""
    lift: bool = False
    """Also run each case without the skill."""
    judge: Annotated[Judge | None, BeforeValidator(_name_or_judge)] = None
    """The model that grades rubrics, as a name or with settings."""
    trials: int = Field(default=20, ge=1, le=1_000_000)
    """Trials in each cell."""
    concurrency: int = Field(default=16, ge=1, le=2_000)
    """Trials under way at once, over all models."""
    threshold: float | None = Field(default=None, ge=0, le=1)
    """`run` exits 1 if a cell's pass rate is below this."""
    max_trials: PositiveInt | None = None
    """Stop after this many trials."""
    max_cost: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Stop after this many US dollars."""
    gate: GateSettings = GateSettings()
    """What `gate` promises, and what blocks a merge."""
    alerts: Alerts = Alerts()
    """Where `nightly` reports a drop, or a night that could not measure."""
    skills: dict[str, SkillSettings] = {}
    """What each skill, by name, needs and is allowed."""

    @property
    def models_and_judge(self) -> dict[str, ModelSettings]:
        return self.models | ({self.judge.model: self.judge} if self.judge else {})


def find_project_file(start: Path) -> Path | None:
    """The nearest `skilltrial.yaml` from `start` up to the root of its repository."""
    top = repository_root(start) or start
    for folder in (start, *start.parents):
        path = folder / PROJECT_FILE
        if path.is_file():
            if any(is_skill_file(entry.name) for entry in folder.iterdir()):
                raise InputError(
                    f"{path}: sits in a skill's folder, and a skill may not choose endpoints or keys. "
                    f"If you wrote it, name it: --config {PROJECT_FILE}"
                )
            return path
        if folder == top:
            break
    return None


def load_project(path: Path | None, folder: Path | None = None) -> Project:
    """Relative paths in the file start from `folder`, by default its own."""
    if path is None:
        return Project()
    try:
        project = parse_yaml(path.read_bytes(), Project, str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give --config a readable {PROJECT_FILE}.") from error
    start = (folder or path.parent).absolute()
    project.skills = {name: needs.relative_to(start) for name, needs in project.skills.items()}
    return project
