"""The base class of checks, the evidence that one is given, and the observation that it returns."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol, Self, TypeVar

from pydantic import Field
from skilltrial.causes import Cause

from ...agent.providers.conversation import Model
from ...agent.trace import Trace, Usage
from ...fixtures.fixture import Fixture
from ...fixtures.kinds import Kind, OneOf
from ...fixtures.oracles import Oracle, value_of
from ...fixtures.spec import Spec, Text
from ...fixtures.tree import Tree

T = TypeVar("T")

MAX_READ_BYTES = 256 * 1024**2


class Shortfall(Enum):
    """How the agent fell short of a check, which limits what else in its trace can be to blame."""

    OVERSTEPPED = auto()
    """It did something that it should not have, or too often, or too soon."""
    SKIPPED = auto()
    """It left out a step."""
    UNDONE = auto()
    """It did not make or change the file."""
    WRONG = auto()
    """It delivered a value or a file, and that is wrong."""
    UNCLEAR = auto()


@dataclass(frozen=True)
class Observation:
    """What a check found in one trial."""

    held: bool
    expected: str = ""
    actual: str = ""
    evidence: str = ""
    cause: Cause | None = None
    """The cause of a failure, where it says more than the check's usual one."""
    judge_disagreed: bool | None = None
    shortfall: Shortfall | None = None
    """For a failure, where the check knows more than can be told from its kind."""

    def __post_init__(self) -> None:
        if isinstance(self.held, str):
            raise TypeError(f"An Observation starts with True or False, not with the text {self.held[:40]!r}.")
        # A None, as from `re.search`, would be stored as "not answered", and the trial could then pass.
        object.__setattr__(self, "held", bool(self.held))


class Unanswerable(Exception):
    """The check cannot be answered, as when the host does not report what it looks at.

    The trial can then still fail on another check, but cannot pass. The message says why.
    """

    cause = Cause.UNANSWERABLE


class MissingEvidence(Exception):
    """What the check looks at is not there, so neither the check nor its negation holds."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class ShellResult(NamedTuple):
    """What a shell command printed, and how it ended."""

    output: str
    errors: str
    failure: str
    """How it failed, as in `exited with 1`. Empty on success."""


class Workspace(Protocol):
    """The project folder as the agent left it. Paths are relative to it, and skills are left out."""

    def files(self) -> list[str]:
        """Every file."""
        ...

    def created(self) -> list[str]:
        """The files that the agent added."""
        ...

    def edited(self) -> list[str]:
        """The input files that the agent changed."""
        ...

    def is_file(self, path: str) -> bool:
        """Whether `read` would find a file there."""
        ...

    def read(self, path: str, limit: int = MAX_READ_BYTES) -> bytes:
        """Reads a regular file, or raises `MissingEvidence`. A link to anywhere else is not the agent's work."""
        ...

    def contents(self, paths: list[str]) -> Tree:
        """Reads those of the paths that can be read."""
        ...

    async def shell(self, command: str) -> ShellResult:
        """Runs a shell command in the trial's sandbox."""
        ...


@dataclass
class Evidence:
    """All that a check can look at."""

    prompt: str
    trace: Trace
    workspace: Workspace
    own_skills: set[str]
    """The names of the skills under test."""
    call_python: Callable[[str, Fixture, Trace, Tree], Awaitable[Any]]
    """Calls the suite's `FILE.py:FUNCTION` on the finished trial and the project's files."""
    judge: Model | None
    judge_repeats: int
    judge_usage: Usage = field(default_factory=Usage)
    judge_version: str = ""
    judge_questions: int = 0

    def require(self, part: Literal["tools", "skills", "turns", "tokens"]) -> None:
        """Raises `Unanswerable` if the host does not report this part of a trace."""
        if part in self.trace.unavailable:
            source = "the model's server" if part == "tokens" else "this host"
            raise Unanswerable(f"{source} does not report {part}")


class Check(Kind):
    """The base of all checks. A subclass has a `key`, its options as fields, and an `observe` method."""

    group = "checks"

    label: Text | None = None
    """Its name in reports, in place of the check as written."""
    weight: float = Field(1.0, gt=0, le=1e6)
    """Its share in the trial's score."""
    needs_skill: bool | None = None
    """Whether only the skill could satisfy it, which keeps it out of the lift. Set it to overrule the default."""

    cause: ClassVar[Cause] = Cause.WRONG_VALUE
    """Why a trial failed, where this check did and the trace shows no deeper reason."""

    @cached_property
    def title(self) -> str:
        """Its label, or else the check as written."""
        return self.label or _written(self)

    @property
    def judged(self) -> bool:
        """Whether a judge model decides it."""
        return False

    @property
    def about_conduct(self) -> bool:
        """Whether it looks at what the agent did, and so can be answered even if the agent never finished."""
        return False

    @property
    def reads_answer(self) -> bool:
        """Whether the model's own words can decide it, which a replay cannot produce again."""
        return False

    @property
    def replies_needed(self) -> dict[str, int]:
        """How many of the user's replies each of its options takes for granted."""
        return {}

    def needs_skill_by_default(self, inputs: list[str]) -> bool:
        """The default of `needs_skill`, given the paths that the case generates."""
        return False

    async def bind(self, fixture: Fixture) -> Self:
        """Returns a copy that holds all that it needs from the fixture. It is called before the agent starts."""
        values = {name: await value_of(part, fixture) for name, part in vars(self).items() if isinstance(part, Oracle)}
        return self.model_copy(update=values) if values else self

    async def observe(self, evidence: Evidence) -> Observation:
        """Looks at a finished trial, and says whether the check holds."""
        raise NotImplementedError


class UpToReply(Check):
    """The base of the checks that can be limited to what happened before one of the user's replies."""

    before_reply: int | None = Field(None, ge=1)
    """Look only at what happened before the reply with this number. If it was never sent, that is everything."""

    @property
    def replies_needed(self) -> dict[str, int]:
        return {"before_reply": self.before_reply or 0}

    def in_scope(self, evidence: Evidence) -> Evidence:
        """Cuts the trace off at that reply."""
        reply = evidence.trace.user_reply(self.before_reply)
        return replace(evidence, trace=evidence.trace.before(reply)) if reply else evidence


AnyCheck = Annotated[Check, OneOf("check", Check, example="equals")]


def _written(thing: Any, nested: bool = False) -> str:
    """Writes a check on one line, as it stood in the suite."""
    if isinstance(thing, Spec):
        fields = type(thing).model_fields
        names = [name for name in fields if name in thing.model_fields_set and name not in Check.model_fields]
        names.sort(key=lambda name: (fields[name].alias or name) != thing.key)
        thing = {fields[name].alias or name: getattr(thing, name) for name in names}
    if isinstance(thing, dict):
        text = ", ".join(f"{key}: {_written(value, nested=True)}" for key, value in thing.items())
        return f"{{{text}}}" if nested else text
    if isinstance(thing, list):
        return f"[{', '.join(_written(item, nested=True) for item in thing)}]"
    if thing is None or isinstance(thing, bool):
        return "null" if thing is None else str(thing).lower()
    return " ".join(str(thing).split())


def shortened(text: str, limit: int = 2000) -> str:
    """Cuts the middle out of a long text, and makes it fit to store.

    JSON and file names can hold halves of characters, which UTF-8 cannot.
    """
    if len(text) > limit:
        text = f"{text[: limit // 2]}\n[{len(text) - limit:,} characters left out]\n{text[-(limit // 2) :]}"
    return text.encode(errors="replace").decode()


async def gather_all(jobs: list[Awaitable[T]]) -> list[T]:
    """Runs the jobs at once. Each ends before a failure is raised, so that what they spent is still counted."""
    results: list[T] = []
    for result in await asyncio.gather(*jobs, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results
