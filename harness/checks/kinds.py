"""Every kind of check. A new one is a subclass of `Check` with a `key`, and its name in `CheckKinds`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator
from skilltrial.causes import Cause

from ...fixtures.fixture import Fixture
from ...fixtures.spec import one_of
from .check import Check, Observation
from .conduct import Called, MaxTokens, MaxTurns, Order, StepKinds
from .documents import JsonSchema, JsonValue
from .files import FileExists, Unchanged
from .function import PythonCheck
from .rubric import Rubric
from .text import Contains, Equals, Near, Regex

if TYPE_CHECKING:
    from .evidence import Evidence

CheckKinds = (
    Equals
    | Contains
    | Regex
    | Near
    | JsonValue
    | JsonSchema
    | Rubric
    | FileExists
    | Unchanged
    | StepKinds
    | Order
    | Called
    | MaxTurns
    | MaxTokens
    | PythonCheck
)
if TYPE_CHECKING:
    PlainCheck = CheckKinds
else:
    PlainCheck = one_of(CheckKinds, "check")


class Not(Check):
    key = "not"
    cause = Cause.UNWANTED
    check: PlainCheck = Field(alias="not")
    """A check that must not hold. Where the file or output that it looks at is missing, this fails too."""

    @model_validator(mode="after")
    def _options_outside(self) -> Self:
        if inside := self.check.model_fields_set.intersection(Check.model_fields):
            raise ValueError(f"put '{min(inside)}' beside 'not', not inside it")
        return self

    @property
    def judged(self) -> bool:
        return self.check.judged

    @property
    def about_conduct(self) -> bool:
        return self.check.about_conduct

    @property
    def reads_answer(self) -> bool:
        return self.check.reads_answer

    def points_at_skill(self, inputs: list[str]) -> bool:
        return self.check.points_at_skill(inputs)

    async def bound(self, fixture: Fixture) -> Self:
        return self.model_copy(update={"check": await self.check.bound(fixture)})

    async def observe(self, evidence: "Evidence") -> Observation:
        seen = await self.check.observe(evidence)
        return replace(seen, held=not seen.held, expected=f"not {seen.expected}", cause=None)


if TYPE_CHECKING:
    AnyCheck = CheckKinds | Not
else:
    AnyCheck = one_of(CheckKinds | Not, "check")
