"""From the files in a skill's `evals/` to its cases."""

from collections.abc import Callable

from ...agent.errors import InputError
from ...fixtures.tree import Tree
from .case import Case
from .native import read_trials
from .suite import Suite

__all__ = ["Case", "Suite", "load_suite"]

Reader = Callable[[str, Tree, Tree, str], list[Suite]]
"""Takes the arguments of `load_suite`, and gives a suite for each file in its format."""

READERS: list[Reader] = [
    read_trials,
]


def load_suite(name: str, evals: Tree, skill: Tree, origin: str) -> Suite:
    """Nothing here may depend on the skill being intact: a gate loads the old suite beside a broken new skill."""
    suite = Suite()
    for part in (part for read in READERS for part in read(name, evals, skill, origin)):
        if twice := suite.cases.keys() & part.cases.keys():
            raise InputError(f"{origin}/evals: two files have a case named '{min(twice)}'. Rename or remove one.")
        suite.cases |= part.cases
        suite.unhonoured += part.unhonoured
    if evals and not suite.cases and not suite.unhonoured:
        suite.unhonoured.append(
            f"evals/ holds no suite that can be read ({', '.join(list(evals)[:5])}). Cases go in evals/trials.yaml."
        )
    return suite
