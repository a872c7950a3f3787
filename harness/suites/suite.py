"""A skill's cases."""

from dataclasses import dataclass, field

from .case import Case


@dataclass
class Suite:
    cases: dict[str, Case] = field(default_factory=dict)
    unhonoured: list[str] = field(default_factory=list)
    """Whatever the files ask for that is not done, each in a sentence."""
    files: list[str] = field(default_factory=list)
    """Those at the top of `evals/` that the cases were read from."""
