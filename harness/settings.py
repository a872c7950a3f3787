"""The settings: one model for `skilltrial.yaml`, the command line, the flows and the Python API.

The file holds everything that a stranger's skill must not decide. A field that is made with `_option` can also be
given as an option, which overrides the file.
"""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from glob import escape
from os import PathLike, fspath
from os.path import abspath
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PositiveInt, ValidationError, model_validator
from skilltrial.errors import InputError

from ..agent.providers.settings import ModelSettings
from ..agent.skills.headers import check_templates
from ..agent.skills.lint import Rule
from ..agent.skills.skill import is_skill_file
from ..fixtures.spec import suggest
from . import DEFAULT_STORE
from .environments.policy import SkillSettings
from .skills.folders import SETTINGS_FILE, repository_root
from .userfiles import one_or_many, parse_yaml

Kind = Literal["run", "gate", "nightly", "regrade", "mutate"]

TRIALS_LIMIT = 1_000_000

_OF_REGRADE = {"judge", "base_url", "threshold", "concurrency", "max_cost", "store", "config", "sandbox"}

_ONLY_OF_RUN = {"variants", "race", "margin"}

_IN_MUTATE = {
    "trials": "The fixtures of each case on which a mutant can be tried (3).",
    "threshold": "The lowest acceptable score, from 0 to 1.",
    "seed": "Decides the mutants and the fixtures. Drawn and printed if absent.",
    "lift": None,
}
"""What some options mean there instead."""

Model = TypeVar("Model", bound=BaseModel)

Options = Mapping[str, Any]
"""The options that were given, by the names of their fields. Those of `gate` and `mutate` stand beside the others."""


def _option(default: Any, description: str, *, in_file: bool = True, **limits: Any) -> Any:
    """Declares a field that is also an option. One that the file cannot hold is not stored with a run either."""
    return Field(default, description=description, exclude=not in_file, **limits)


def _names_or_settings(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: settings or {} for name, settings in value.items()}
    names = one_or_many(value)
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return {name: {} for name in names}
    return value


def _name_or_judge(value: Any) -> Any:
    return {"model": value} if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(one_or_many)]


class Judge(ModelSettings, frozen=True):
    model: str
    """The model that grades rubrics and reads unclear numbers."""
    repeats: PositiveInt = 1
    """Judgements of each rubric. More than one shows how often the judge disagrees with itself."""


class GateSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    base: str | None = _option(None, "The git revision or the folder that holds the old version.", in_file=False)
    self_check: bool = _option(
        False, "Compare each skill with itself, to see that it passes and what that costs.", in_file=False
    )
    accept_suite: bool = _option(
        False, "Accept what the gate objects to, such as edited cases or a rise in cost.", in_file=False
    )
    confirm_gain: bool = _option(
        False, "Pass only if the new version is also shown to be better, on fresh fixtures.", in_file=False
    )
    drop: float = _option(0.15, "The fall in pass rate that a pass rules out (0.15, which is 15 points).", gt=0, lt=1)
    false_alarm: float = _option(0.05, "How often a harmless change may be called a regression (0.05).", gt=0, le=0.5)
    miss: float = _option(0.10, "How often a fall of that size may pass (0.10).", gt=0, le=0.5)
    max_pairs: int | None = _option(
        None, "The most pairs of trials for one skill on one model (1,000, or 10 for each case).", ge=1
    )
    floor: float | None = _option(None, "The pass rate, from 0 to 1, that every skill must reach.", gt=0, le=1)
    cost_ratio: float = _option(2, "How many times the old skill's tokens or dollars the new one may use (2).", ge=1)
    reuse_days: float = _option(7, "How many days a stored trial's replies are used again (7). 0 uses none.", ge=0)
    reuse_counts: bool = _option(
        False, "Let stored trials stand for the old side. This can miss a drop if the model has improved since."
    )
    allow_inconclusive: bool = _option(False, "Exit 0 when the trials settle nothing.")
    require_suite: bool = _option(False, "Block a change that no trial tested.")


class MutateSettings(BaseModel, frozen=True, extra="forbid"):
    only: Literal["scripts", "instructions"] | None = _option(None, "Break only these.", in_file=False)
    mutants: int = _option(40, "The most mutants to try (40).", ge=1, le=1_000)
    allow_network: bool = _option(
        False, "Let mutants of a skill that has `network: true` reach the network.", in_file=False
    )


class Alerts(BaseModel, extra="forbid"):
    webhook_variable: str | None = None
    """The environment variable that holds a URL, which gets a POST of `{"subject", "text"}`."""
    slack_variable: str | None = None
    """The environment variable that holds a Slack incoming webhook's URL."""
    blocks: list[str] = []
    """Notification blocks saved on the Prefect server, as `type/name`."""


class Ignored(BaseModel, extra="forbid"):
    """Findings that `lint` leaves out: those of a rule, those under a path, or those of a rule under a path."""

    rule: Rule | None = None
    path: str | None = None
    """A file or folder, with wildcards, from the folder of the settings."""

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not self.rule and not self.path:
            raise ValueError("give a 'rule', a 'path', or both")
        return self

    def covers(self, rule: str, file: Path) -> bool:
        places = (str(place) for place in (file, *file.parents))
        return self.rule in (None, rule) and (not self.path or any(fnmatchcase(at, self.path) for at in places))


class LintSettings(BaseModel, extra="forbid"):
    ignore: list[Ignored] = []


class Settings(BaseModel, extra="forbid", allow_inf_nan=False):
    models: Annotated[dict[str, ModelSettings], BeforeValidator(_names_or_settings)] = _option(
        {}, "A model to run, as provider/name."
    )
    headers: Names = _option(
        ["located"],
        "located (the default), none, base-directory, xml, env, resolved, one of your own, or all.",
        min_length=1,
    )
    hosts: Names = _option(["embedded"], "embedded (the default), claude-code, codex or command:PROGRAM.", min_length=1)
    locations: Names = _option(
        ["project"],
        "Where the skill is installed: project (the default), personal, agents, awkward, assistant, or all.",
        min_length=1,
    )
    cases: Names = _option([], "Only this case, as NAME or SKILL/NAME. Takes wildcards.", in_file=False)
    variants: Names = _option([], "The folder of another version of the skill, to compare with it.", in_file=False)
    race: bool = _option(
        False,
        "Drop models, headers or variants as they lose, and name the best. With --threshold, name the cheapest "
        "that reaches it.",
        in_file=False,
    )
    margin: float | None = _option(
        None,
        "In a race, the gap in pass rate that is too small to matter (0.15, or 0.05 with a threshold).",
        gt=0,
        lt=1,
    )
    lift: bool = _option(False, "Also run without the skill, and report the difference. Not in a gate.")
    trials: int = _option(
        20,
        "Trials in each cell (20). In a gate, the most pairs. In a race, the most for each contender (1,000).",
        ge=1,
        le=TRIALS_LIMIT,
    )
    seed: int | None = _option(None, "Decides every fixture. Drawn and printed if absent.", in_file=False)
    concurrency: int = _option(16, "Trials under way at once (16).", ge=1, le=2_000)
    base_url: str | None = _option(None, "The Chat Completions server of compat/ models.", in_file=False)
    judge: Annotated[Judge | None, BeforeValidator(_name_or_judge)] = _option(
        None, "The model that grades rubrics, reads unclear numbers and plays the user."
    )
    threshold: float | None = _option(None, "The lowest acceptable pass rate, from 0 to 1.", ge=0, le=1)
    max_trials: int | None = _option(None, "Stop after this many trials in all.", ge=1)
    max_cost: float | None = _option(None, "Stop after this many US dollars.", gt=0)
    store: Path = _option(DEFAULT_STORE, "The folder that keeps runs and reports.", in_file=False)
    config: Path | None = _option(None, "The settings file, if not the nearest skilltrial.yaml.", in_file=False)
    sandbox: bool = _option(True, "Without the sandbox, a model's commands can do whatever you can.", in_file=False)
    direct: bool = _option(False, "Run without Prefect, which saves its start-up time.")
    dask: str | None = _option(None, "The address of a Dask scheduler whose workers run the trials.", in_file=False)
    header_templates: Annotated[dict[str, str], AfterValidator(check_templates)] = {}
    """Headers of the project's own, by name."""
    gate: GateSettings = GateSettings()
    mutate: MutateSettings = MutateSettings()
    alerts: Alerts = Alerts()
    lint: LintSettings = LintSettings()
    skills: dict[str, SkillSettings] = {}
    """What each skill, by name, needs and is allowed."""

    @property
    def user_model(self) -> str:
        """The model that plays the user: the judge, or else the first model. Every arm then meets the same user."""
        return self.judge.model if self.judge else next(iter(self.models))

    @property
    def models_and_judge(self) -> dict[str, ModelSettings]:
        return self.models | ({self.judge.model: self.judge} if self.judge else {})


_SECTIONS: dict[str, type[BaseModel]] = {"gate": GateSettings, "mutate": MutateSettings}
"""The settings that belong to one command."""


class Option(NamedTuple):
    name: str
    type: Any
    description: str

    @property
    def singular(self) -> str:
        """Its name on the command line, where an option that takes a list is repeated."""
        return self.name.removesuffix("s") if self.type == list[str] else self.name


def options_of(kind: Kind) -> list[Option]:
    """Lists the options of a command. Models are only named in them, so that an option cannot redirect a key."""
    fields = (_SECTIONS[kind].model_fields if kind in _SECTIONS else {}) | Settings.model_fields
    types = {"models": list[str], "judge": str}
    return [
        Option(name, types.get(name, field.annotation), description)
        for name, field in fields.items()
        if (description := (_IN_MUTATE if kind == "mutate" else {}).get(name, field.description))
        and (kind != "regrade" or name in _OF_REGRADE)
        and (kind == "run" or name not in _ONLY_OF_RUN)
    ]


def given_options(kind: Kind, written: Mapping[str, Any]) -> Options:
    """Checks the names of options, which may be singular or plural, and drops those that were left empty."""
    names = {name: option.name for option in options_of(kind) for name in (option.singular, option.name)}
    given = {}
    for name, value in written.items():
        if name not in names:
            raise InputError(f"`{kind}` has no option '{name}'. {suggest(name, names)}")
        if isinstance(value, Mapping):
            raise InputError(f"'{name}' is only named here. Its settings belong in {SETTINGS_FILE}.")
        if isinstance(value, tuple | set):
            value = list(value) if isinstance(value, tuple) else sorted(value)
        elif isinstance(value, PathLike):
            value = fspath(value)
        if isinstance(value, list):
            value = [fspath(item) if isinstance(item, PathLike) else item for item in value]
        if value is not None and value != []:
            if names[name] in given:
                raise InputError(f"'{name}' is given twice, in the singular and in the plural. Leave out one.")
            given[names[name]] = value
    return given


def load_settings(options: Options) -> Settings:
    """Reads the settings file that the options name, or else the nearest, and lays the options over it."""
    path = with_options(Settings(), options).config or find_settings_file()
    return with_options(read_settings(path), options).model_copy(update={"config": path})


def with_options(written: Settings, options: Options) -> Settings:
    """Lays options over the settings. A model that an option names keeps what the file says of it."""
    others, sections = dict(options), {}
    for section, fields in _SECTIONS.items():
        own = {name: others.pop(name) for name in options if name in fields.model_fields}
        sections[section] = _validated(getattr(written, section), own)
    named = _validated(Settings(), others)

    def model(name: str, found: ModelSettings | None) -> dict[str, Any]:
        url = {"base_url": named.base_url} if named.base_url and name.startswith("compat/") else {}
        return (found.model_dump(exclude_unset=True) if found else {}) | url

    others["models"] = {name: model(name, written.models.get(name)) for name in named.models or written.models}
    if judge := named.judge or written.judge:
        found = written.judge if written.judge and written.judge.model == judge.model else None
        others["judge"] = model(judge.model, found or written.models.get(judge.model)) | {"model": judge.model}
    return _validated(written, others | sections)


def _validated(settings: Model, options: Options) -> Model:
    try:
        return settings.model_validate(vars(settings) | dict(options))
    except ValidationError as error:
        problem = error.errors()[0]
        name, reason = str(problem["loc"][0]), problem.get("ctx", {}).get("error") or problem["msg"]
        # A URL is not repeated: it may be refused for the key that it holds.
        option = "base-url" if "base_url" in problem["loc"] else f"{name.replace('_', '-')} {problem['input']}"
        raise InputError(f"--{option}: {reason}.") from None


def find_settings_file(start: Path | None = None) -> Path | None:
    """Finds the nearest `skilltrial.yaml`, from `start` or the current folder up to the root of its repository."""
    start = start or Path.cwd()
    top = repository_root(start) or start
    for folder in (start, *start.parents):
        path = folder / SETTINGS_FILE
        if path.is_file():
            if any(is_skill_file(entry.name) for entry in folder.iterdir()):
                raise InputError(
                    f"{path}: sits in a skill's folder, and a skill may not choose endpoints or keys. "
                    f"If you wrote it, name it: --config {SETTINGS_FILE}"
                )
            return path
        if folder == top:
            break
    return None


def read_settings(path: Path | None, folder: Path | None = None) -> Settings:
    """Reads a settings file. Relative paths in it start from `folder`, by default its own."""
    if path is None:
        return Settings()
    try:
        settings = parse_yaml(path.read_bytes(), Settings, str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give --config a readable {SETTINGS_FILE}.") from error
    for part in settings, settings.gate, settings.mutate:
        for name in part.model_fields_set:
            if type(part).model_fields[name].exclude:
                raise InputError(f"'{name}' is only an option, and cannot be set in this file. Remove it.", file=path)
    start = (folder or path.parent).absolute()
    settings.skills = {name: skill.relative_to(start) for name, skill in settings.skills.items()}
    for ignored in settings.lint.ignore:
        ignored.path = ignored.path and abspath(Path(escape(abspath(start)), ignored.path))
    return settings
