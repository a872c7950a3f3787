"""From the files in a skill's `evals/` to its cases."""

import re
from collections.abc import Callable

from skilltrial.errors import InputError

from ...fixtures.tree import Tree
from .case import Suite
from .imported import read_case_folders, read_evals_files
from .native import read_trials

Reader = Callable[[str, Tree, Tree, str], list[Suite]]
"""Takes the arguments of `load_suite`, and gives a suite for each file in its format."""

READERS: list[Reader] = [
    read_trials,
    read_evals_files,
    read_case_folders,
]

_LIKE_A_SUITE = re.compile(r"[^/]*(eval|trial|trigger|queries)[^/]*\.(jsonl?|ya?ml)[^/]*", re.IGNORECASE)
_MISPLACED = re.compile(r"(evals|trials|eval[_-](set|queries)|trigger[_-](eval|test)s?)\.(json|ya?ml)")


def load_suite(name: str, evals: Tree, skill: Tree, origin: str) -> Suite:
    """Nothing here may depend on the skill being intact: a gate loads the old suite beside a broken new skill."""
    suite = Suite()
    for part in (part for read in READERS for part in read(name, evals, skill, origin)):
        if twice := [shared for shared, case in part.cases.items() if suite.cases.get(shared, case) != case]:
            raise InputError(
                f"two files have a case named '{min(twice)}'. Rename or remove one.", file=f"{origin}/evals"
            )
        suite.cases |= part.cases
        suite.warnings += part.warnings
        suite.files += part.files
    if evals and not suite.cases and not suite.warnings:
        suite.warnings.append(
            f"evals/ holds no suite that can be read ({', '.join(list(evals)[:5])}). Cases go in evals/trials.yaml."
        )
    else:
        for path in filter(_LIKE_A_SUITE.fullmatch, sorted(evals.keys() - suite.files)):
            if not any(case.uses_file(path) for case in suite.cases.values()):
                suite.warnings.append(f"evals/{path}: is not run. It has neither a known name nor a known format.")
    for path in filter(_MISPLACED.fullmatch, skill):
        suite.warnings.append(f"{path}: is not run, and the agent can read it. Move it into evals/.")
    return suite
