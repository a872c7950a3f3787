"""Loads a suite from the files in a skill's `evals/`.

To add a format, write a `Reader` and list it in `READERS`. Other tools' formats are imported only where their files are
present, since building their models is slow.
"""

import re
from collections import Counter
from collections.abc import Callable
from typing import Self

from pydantic import Field, model_validator
from skilltrial.errors import InputError

from ...fixtures.spec import Spec
from ...fixtures.tree import Tree
from ..userfiles import parse_yaml
from .case import Case, Suite
from .imported_files import CASE_FILES

Reader = Callable[[str, Tree, Tree, str], list[Suite]]
"""Takes the arguments of `load_suite`, and gives a suite for each file in its format."""

_LIKE_A_SUITE = re.compile(r"[^/]*(eval|trial|trigger|queries)[^/]*\.(jsonl?|ya?ml)[^/]*", re.IGNORECASE)
_MISPLACED = re.compile(r"(evals|trials|eval[_-](set|queries)|trigger[_-](eval|test)s?)\.(json|ya?ml)")

_EVALS_FILE = re.compile(r"evals\.(jsonl?|ya?ml)", re.IGNORECASE)
_DATA_FILE = re.compile(r"(?!trials\.)[^/]+\.(jsonl?|ya?ml)", re.IGNORECASE)
_TRIGGER_MARK = re.compile(rb"should_(not_)?trigger|kind: *[\"']?trigger", re.IGNORECASE)


class TrialsFile(Spec):
    """The cases of one skill, for skilltrial."""

    cases: list[Case] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        name, count = Counter(case.name for case in self.cases).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} cases are named '{name}'. Give each its own name")
        return self


def load_suite(name: str, evals: Tree, skill: Tree, origin: str) -> Suite:
    """Reads the cases of every format into one suite.

    Nothing here may depend on the skill being intact: a gate loads the old suite beside a broken new skill.
    """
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


def _read_trials(name: str, evals: Tree, skill: Tree, origin: str) -> list[Suite]:
    """Reads `trials.yaml`."""
    suites = []
    for path, file in evals.items():
        if path.lower() in ("trials.yaml", "trials.yml"):
            cases = parse_yaml(file.content, TrialsFile, f"{origin}/evals/{path}", context={"evals": evals}).cases
            suites.append(Suite({case.name: case for case in cases}, files=[path]))
    return suites


def _read_evals_files(name: str, evals: Tree, skill: Tree, origin: str) -> list[Suite]:
    """Reads `evals.json` and trigger sets. A trigger set has no fixed name, so it is known by its keys."""
    paths = [
        path
        for path, file in evals.items()
        if _EVALS_FILE.fullmatch(path) or (_DATA_FILE.fullmatch(path) and _TRIGGER_MARK.search(file.content))
    ]
    if not paths:
        return []
    from .evals_json import EvalsReader

    return [EvalsReader(name, evals, skill, origin).read(path) for path in paths]


def _read_case_folders(name: str, evals: Tree, skill: Tree, origin: str) -> list[Suite]:
    """Reads the folders of `claude plugin eval`. A folder inside a case is that case's data."""
    found = {folder for folder, _, file in (path.rpartition("/") for path in evals) if folder and file in CASE_FILES}
    folders = sorted(path for path in found if not any(path.startswith(f"{other}/") for other in found))
    if not folders:
        return []
    from .plugin_eval import read_folders

    return [read_folders(folders, evals, origin)]


READERS: list[Reader] = [
    _read_trials,
    _read_evals_files,
    _read_case_folders,
]
