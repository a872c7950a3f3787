"""Loads a suite from the files in a skill's `evals/`, and names the eval files that it leaves out.

To add a format, write a function that reads one file or folder, and call it from `load_suite`. Other tools' formats are
imported only where their files are present, since building their models is slow.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Self

from pydantic import Field, model_validator
from skilltrial.errors import InputError

from ...fixtures.spec import Spec
from ...fixtures.tree import Tree
from ..userfiles import parse_yaml
from .case import Case, Suite
from .eval_files import (
    CASE_FILES,
    OUTSIDE,
    is_eval_file,
    is_trigger_set,
    may_hold_answers,
    mock_folders,
    shown_path,
    some_of,
)
from .imported_files import SuiteSource

CHOSEN = ".chosen"
"""The file of a suite's tree that lists the only files to read, one a line, where these were named as targets."""

_TRIALS_FILE = re.compile(r"(?i)trials\.ya?ml")
_EVALS_FILE = re.compile(r"(?i)evals\.(jsonl?|ya?ml)")
_DATA_FILE = re.compile(r"(?i)(?!trials\.).+\.(jsonl?|ya?ml)")
_FURTHER_PLACE = re.compile(rf"(?i){re.escape(OUTSIDE)}|triggers?")
_LIKE_A_SUITE = re.compile(r"(?i)[^/]*(eval|trial|trigger|queries)[^/]*\.(jsonl?|ya?ml)[^/]*")
_ASKS_NOTHING = re.compile(r"(?i)(^|/)(\.|readme|license)")


class TrialsFile(Spec):
    """The cases of one skill, for skilltrial."""

    cases: list[Case] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        name, count = Counter(case.name for case in self.cases).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} cases are named '{name}'. Give each its own name")
        return self


def load_suite(
    name: str,
    evals: Tree,
    skill: Tree,
    origin: str,
    plugin_skills: Mapping[str, Tree] | None = None,
    plugin: Tree | None = None,
) -> Suite:
    """Reads the cases of every format into one suite. `plugin_skills` are those that a plugin's own cases can be for.

    Nothing here may depend on the skill being intact: a gate loads the old suite beside a broken new skill.
    """
    source, suite = SuiteSource(name, evals, skill, origin, plugin_skills or {}), Suite()
    chosen = os.fsdecode(evals[CHOSEN].content).splitlines() if CHOSEN in evals else []
    paths = chosen or [path for path in evals if "/" not in path and _is_run(path, evals)]
    for path in sorted(paths, key=lambda path: not _TRIALS_FILE.fullmatch(path)):
        if path.rpartition("/")[2] not in CASE_FILES:
            _add(suite, _read_file(source, path), origin)
    if folders := _case_folders(chosen or [path for path in evals if not path.startswith(f"{OUTSIDE}/")]):
        from .plugin_eval import read_folders

        _add(suite, read_folders(folders, evals, plugin or {}, origin), origin)
    suite.warnings += readable_answers(skill, suite)
    if chosen:
        return suite
    for path in evals:
        if _FURTHER_PLACE.fullmatch(path.rpartition("/")[0]) and _is_run(path, evals):
            # Only a guess put these here, so one that cannot be read does not hold up the rest.
            try:
                _add(suite, _read_file(source, path), origin)
            except InputError as error:
                suite.files.append(path)
                suite.warnings.append(f"{shown_path(path)}: not run: {str(error).removeprefix(f'{origin}/')}")
    suite.warnings += _left_out(source, suite, folders)
    return suite


def _is_run(path: str, evals: Tree) -> bool:
    """Whether a file is read without being asked for. A trigger set has no fixed name, so it is known by its keys."""
    name = path.rpartition("/")[2]
    if _TRIALS_FILE.fullmatch(path) or _EVALS_FILE.fullmatch(name):
        return True
    return bool(_DATA_FILE.fullmatch(name)) and is_trigger_set(evals[path].content)


def _read_file(source: SuiteSource, path: str) -> Suite:
    content = source.evals[path].content
    if _TRIALS_FILE.fullmatch(path.rpartition("/")[2]):
        filename = f"{source.origin}/{shown_path(path)}"
        cases = parse_yaml(content, TrialsFile, filename, context={"evals": source.evals}).cases
        return Suite({case.name: case for case in cases}, files=[path])
    from .evals_json import EvalsReader

    # Each file numbers its cases from 1, so the further ones put their own name in front.
    is_main = _EVALS_FILE.fullmatch(path.removeprefix(f"{OUTSIDE}/")) or ("/" not in path and is_trigger_set(content))
    return EvalsReader(source, path, prefixed=not is_main).read()


def _case_folders(paths: list[str]) -> list[str]:
    """The folders of `claude plugin eval`. A folder inside a case is its data, and one in `mocks/` is a server."""
    found = {folder for folder, _, file in (path.rpartition("/") for path in paths) if folder and file in CASE_FILES}
    found = {
        path
        for path in found
        if path.split("/")[-2:-1] != ["mocks"] or _names_in(path, paths) & {"graders", "case.yaml"}
    }
    return sorted(path for path in found if found.isdisjoint(map(str, PurePosixPath(path).parents)))


def _names_in(folder: str, paths: list[str]) -> set[str]:
    return {path.split("/")[folder.count("/") + 1] for path in paths if path.startswith(f"{folder}/")}


def _add(suite: Suite, part: Suite, origin: str) -> None:
    if twice := [name for name, case in part.cases.items() if suite.cases.get(name, case) != case]:
        raise InputError(f"two files have a case named '{min(twice)}'. Rename or remove one.", file=f"{origin}/evals")
    suite.cases |= part.cases
    suite.warnings += part.warnings
    suite.files += part.files


def _left_out(source: SuiteSource, suite: Suite, folders: list[str]) -> Iterator[str]:
    """Yields a sentence for each group of files that some tool would use, and that no case here does."""
    read = tuple(
        f"{path}/" for path in (*suite.files, *folders, *(path for folder in folders for path in mock_folders(folder)))
    )
    copied = tuple({prefix for case in suite.cases.values() for prefix in case.copied})
    unread = [path for path in source.evals if not f"{path}/".startswith(read + copied)]
    not_run: dict[bool, list[str]] = defaultdict(list)
    for path in unread:
        by_name = _LIKE_A_SUITE.fullmatch(path) and not any(case.uses_file(path) for case in suite.cases.values())
        if by_name or is_eval_file(shown_path(path), source.evals[path].content):
            not_run[path.startswith(f"{OUTSIDE}/")].append(shown_path(path))
    for is_outside, paths in not_run.items():
        kept = ", and kept from the agent" if is_outside else ""
        yield (
            f"{some_of(paths)}: not run{kept}. Cases go in evals/trials.yaml or evals/evals.json. "
            "A further file in either format runs when it is named as the target."
        )
    # Beside another tool's cases, any file may be part of their meaning: a Dockerfile, settings, a grader's code.
    if not any(map(_TRIALS_FILE.fullmatch, suite.files)):
        named = {path for paths in not_run.values() for path in paths}
        others = [path for path in unread if not _ASKS_NOTHING.search(path) and shown_path(path) not in named]
        if places := list(dict.fromkeys(_unused_place(path, read + copied) for path in others)):
            yield f"{some_of(places)}: not used by any case. Name input files under a case's 'files'."


def readable_answers(installed: Tree, suite: Suite) -> Iterator[str]:
    """Yields a sentence for the eval files that are installed, and one for the files that may be such."""
    if visible := [path for path, file in installed.items() if is_eval_file(path, file.content)]:
        yield f"{some_of(visible)}: not run, and the agent can read them. Move this skill's own cases into evals/."
    rest = (path for path in installed if suite.cases and path not in visible)
    if unsure := [path for path in rest if may_hold_answers(path, installed[path].content)]:
        yield f"{some_of(unsure)}: may hold a test's answers, and the agent can read them. If so, move them to evals/."


def _unused_place(path: str, used: tuple[str, ...]) -> str:
    """The largest folder around an unused file that holds nothing in use, or else the file."""
    folders = (path[: slash.end()] for slash in re.finditer("/", path))
    return shown_path(next((at for at in folders if not any(other.startswith(at) for other in used)), path))
