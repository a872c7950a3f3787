"""What every check has in common."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from pydantic import Field
from skilltrial.causes import Cause

from ...fixtures.fixture import Fixture
from ...fixtures.oracles import Oracle
from ...fixtures.spec import Spec, Text

if TYPE_CHECKING:
    from .evidence import Evidence

T = TypeVar("T")


@dataclass(frozen=True)
class Observation:
    held: bool
    expected: str = ""
    actual: str = ""
    evidence: str = ""
    cause: Cause | None = None
    """Where it says more than the check's usual cause."""
    judge_disagreed: bool | None = None


class Unanswerable(Exception):
    """The host does not report what the check looks at."""


class Absent(Exception):
    """What the check looks at is not there, so neither the check nor its negation holds."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class Check(Spec):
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
        return self.label or _written(self)

    @property
    def judged(self) -> bool:
        return False

    @property
    def about_conduct(self) -> bool:
        """Whether it looks at what the agent did, and so can be answered even if the agent never finished."""
        return False

    @property
    def reads_answer(self) -> bool:
        """Whether the model's own words can decide it, which a replay cannot produce again."""
        return False

    def points_at_skill(self, inputs: list[str]) -> bool:
        """The default of `needs_skill`, given the paths that the case generates."""
        return False

    async def bound(self, fixture: Fixture) -> Self:
        """A copy with everything that it needs from the fixture, made before the agent starts."""
        values = {name: await part.value(fixture) for name, part in vars(self).items() if isinstance(part, Oracle)}
        return self.model_copy(update=values) if values else self

    async def observe(self, evidence: "Evidence") -> Observation:
        raise NotImplementedError


def _written(thing: Any, nested: bool = False) -> str:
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
    """Also fit to store: JSON and file names can hold halves of characters, which UTF-8 cannot."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}\n[{len(text) - limit:,} characters left out]\n{text[-(limit // 2) :]}"
    return text.encode(errors="replace").decode()


async def all_of(jobs: list[Awaitable[T]]) -> list[T]:
    """Runs them at once. Each ends before a failure is raised, so that what they spent is still counted."""
    results: list[T] = []
    for result in await asyncio.gather(*jobs, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results
