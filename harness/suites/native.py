"""`evals/trials.yaml`."""

from collections import Counter
from typing import Self

from pydantic import Field, model_validator

from ...fixtures.spec import Spec
from ...fixtures.tree import Tree
from ..userfiles import parse_yaml
from .case import Case, Suite


class TrialsFile(Spec):
    """The cases of one skill, for skilltrial."""

    cases: list[Case] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        name, count = Counter(case.name for case in self.cases).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} cases are named '{name}'. Give each its own name")
        return self


def read_trials(name: str, evals: Tree, skill: Tree, origin: str) -> list[Suite]:
    suites = []
    for path, file in evals.items():
        if path.lower() in ("trials.yaml", "trials.yml"):
            cases = parse_yaml(file.content, TrialsFile, f"{origin}/evals/{path}", context={"evals": evals}).cases
            suites.append(Suite({case.name: case for case in cases}, files=[path]))
    return suites
