"""The check `not`, which can wrap any other."""

from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import Field, model_validator
from skilltrial.causes import Cause

from ...fixtures.fixture import Fixture
from ...fixtures.kinds import OneOf
from .check import Check, Evidence, Observation
from .text import NumberEquals


class Not(Check):
    key = "not"
    cause = Cause.UNWANTED
    check: Annotated[Check, OneOf("check", Check, example="equals", but="not")] = Field(alias="not")
    """A check that must not hold. Where the file or output that it looks at is missing, this fails too."""

    @model_validator(mode="before")
    @classmethod
    def _limit_inside(cls, entry: Any) -> Any:
        """Moves `before_reply` and `turn` to the inner check, as they can mean nothing else."""
        if not (isinstance(entry, dict) and isinstance(entry.get("not"), dict)):
            return entry
        limits = {key: entry[key] for key in ("before_reply", "turn") if key in entry and key not in entry["not"]}
        return {key: value for key, value in entry.items() if key not in limits} | {"not": entry["not"] | limits}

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

    def needs_skill_by_default(self, inputs: list[str]) -> bool:
        return self.check.needs_skill_by_default(inputs)

    async def bind(self, fixture: Fixture) -> Self:
        check = await self.check.bind(fixture)
        if isinstance(check, NumberEquals):
            check = check.as_unwanted()
        return self.model_copy(update={"check": check})

    async def observe(self, evidence: Evidence) -> Observation:
        seen = await self.check.observe(evidence)
        return replace(seen, held=not seen.held, expected=f"not {seen.expected}", cause=None, shortfall=None)
