"""A skill's cases."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from .case import Case


@dataclass
class Suite:
    cases: dict[str, Case] = field(default_factory=dict)
    unhonoured: list[str] = field(default_factory=list)
    """Whatever the files ask for that is not done, each in a sentence."""
    files: list[str] = field(default_factory=list)
    """Those at the top of `evals/` that the cases were read from."""

    def wanted_siblings(self, available: Iterable[str]) -> set[str]:
        if any(case.trigger is not None for case in self.cases.values()):
            return set(available)
        return {name for case in self.cases.values() for name in case.siblings}.intersection(available)
