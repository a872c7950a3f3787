"""Other tools' eval files. Each format's reader is imported only where its files are present."""

import re

from ....fixtures.tree import Tree
from ..case import Suite

CASE_FILES = ("prompt.md", "case.yaml")

_EVALS_FILE = re.compile(r"evals\.(jsonl?|ya?ml)", re.IGNORECASE)
_DATA_FILE = re.compile(r"(?!trials\.)[^/]+\.(jsonl?|ya?ml)", re.IGNORECASE)
_TRIGGER_MARK = re.compile(rb"should_(not_)?trigger|kind: *[\"']?trigger", re.IGNORECASE)


def read_evals_files(name: str, evals: Tree, skill: Tree, origin: str) -> list[Suite]:
    """A trigger set has no fixed name, so it is known by its keys."""
    paths = [
        path
        for path, file in evals.items()
        if _EVALS_FILE.fullmatch(path) or (_DATA_FILE.fullmatch(path) and _TRIGGER_MARK.search(file.content))
    ]
    if not paths:
        return []
    from .evals_json import EvalsReader

    return [EvalsReader(name, evals, skill, origin).read(path) for path in paths]


def read_case_folders(name: str, evals: Tree, skill: Tree, origin: str) -> list[Suite]:
    """A folder inside a case is that case's data, whatever it holds."""
    found = {folder for folder, _, file in (path.rpartition("/") for path in evals) if folder and file in CASE_FILES}
    folders = sorted(path for path in found if not any(path.startswith(f"{other}/") for other in found))
    if not folders:
        return []
    from .plugin_eval import read_folders

    return [read_folders(folders, evals, origin)]
