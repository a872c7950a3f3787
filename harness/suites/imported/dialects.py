"""One entry of an `evals.json` or a trigger set, under each name that its keys go by."""

import hashlib
import re
import unicodedata
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, model_validator

from ...userfiles import one_or_many

ENTRY_LISTS = ("evals", "cases", "tests", "test_cases", "queries")
PROMPT_LISTS = dict.fromkeys(("should_trigger", "should_trigger_prompts", "positive"), True) | dict.fromkeys(
    ("should_not_trigger", "should_not_trigger_prompts", "negative"), False
)
STATEMENT_KEYS = ("text", "assertion", "description", "criteria", "check")
FOR_READERS = {"$schema", "skill_name", "skill", "kind", "version", "description", "notes", "note", "comment"} | {
    *("tags", "category", "reason", "rationale", "confidence")
}
"""Keys that ask for nothing."""

Items = Annotated[list[str | dict[str, Any]], BeforeValidator(one_or_many)]


def tidied(entry: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in entry.items()}


class Entry(BaseModel, extra="allow", coerce_numbers_to_str=True, str_strip_whitespace=True):
    id: str = ""
    name: str = Field("", validation_alias=AliasChoices("name", "eval_name"))
    prompt: str = Field(min_length=1, validation_alias=AliasChoices("prompt", "question", "query"))
    expected_output: str = Field("", validation_alias=AliasChoices("expected_output", "ground_truth"))
    """Prose that describes success. Never a value to compare."""
    assertions: Items = []
    expectations: Items = []
    expected_behavior: Items = []
    files: Items = []
    stage_files: bool = True
    """Files are put in the project either way, since the agent can read nothing outside it."""
    should_trigger: bool | None = None
    force_skill_invocation: bool | None = None
    expected_skill: str | None = None
    """Null, where it is written, means that no skill should load."""
    expected_script: str = ""

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, entry: Any) -> Any:
        if not isinstance(entry, dict):
            raise ValueError('should be an object, such as {"prompt": "...", "assertions": ["..."]}')
        return {key: value for key, value in tidied(entry).items() if value is not None or key == "expected_skill"}

    @property
    def case_name(self) -> str:
        """Never by position, so that adding an entry leaves the others' names as they were."""
        if self.name or self.id:
            label = f"eval-{number}" if (number := self.id.removesuffix(".0")).isdigit() else self.id
            return " ".join(f"{label} {self.name}".replace("/", " ").split())[:200]
        prompt = unicodedata.normalize("NFKC", self.prompt)
        words = re.sub(r"\W+", "-", prompt.lower())[:40].strip("-")
        return f"{words}-{hashlib.sha256(prompt.encode()).hexdigest()[:6]}"

    @property
    def loads(self) -> bool | None:
        """Whether a skill should load, if the entry says."""
        if self.should_trigger is None and "expected_skill" in self.model_fields_set:
            return bool(self.expected_skill)
        return self.should_trigger
