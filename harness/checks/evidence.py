"""All that a check can look at."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from ...agent.providers.conversation import Model
from ...agent.trace import Trace, Usage
from ..suites.functions import SuiteFunctions
from ..trial.footprints import Contact, contacts_in
from ..trial.workspace import Workspace
from .check import Unanswerable


@dataclass
class Evidence:
    prompt: str
    trace: Trace
    workspace: Workspace
    own_skills: set[str]
    functions: SuiteFunctions
    judge: Model | None
    judge_repeats: int
    judge_usage: Usage = field(default_factory=Usage)
    judge_version: str = ""

    @cached_property
    def contacts(self) -> list[Contact]:
        return contacts_in(self.trace)

    def require(self, part: Literal["tools", "skills", "turns", "tokens"]) -> None:
        if part in self.trace.unavailable:
            raise Unanswerable(f"this host does not report {part}")
