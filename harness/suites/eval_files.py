"""Recognises eval files, whichever tool they are for and wherever they lie, so that they are kept from the agent."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ...agent.skills.skill import PLUGIN_MANIFEST, is_skill_file
from ...fixtures.tree import Tree

OUTSIDE = ".outside"
"""The folder of a suite's tree that holds the eval files which lie outside `evals/`, by their paths from the skill."""

CASE_FILES = ("prompt.md", "case.yaml")
"""The files that mark a folder as a case of `claude plugin eval`."""

_HEAD_BYTES = 200_000
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".toml", ".csv", ".tsv")
_USUAL_NAME = re.compile(
    r"(?i)(evals|trials|eval[_-](set|queries)|trigger[_-](eval|test)s?)\.(jsonl?|ya?ml)|(.*\.)?eval\.ya?ml"
)
_EVAL_FOLDER = re.compile(r"(?i)\.?(\w+[_-])?(eval(s|uations?)?|test(s|ing)?|benchmarks?|workspace)([_-]\w+)?")
_MATERIAL = ("scripts", "references", "assets", "templates", "examples")
"""Folders that are there for the agent to use."""
_BESIDE_A_SUITE = ("tasks/", "graders/", "fixtures/", "solutions/")

_KEY = re.compile(rb"""(?:^|[{,\r\n])[ \t-]*+["']?([a-z_]{4,40}+)["']?[ \t]*+[:=]""")
_ASKS = {b"prompt", b"user_prompt", b"query", b"question"}
_ASKS_IN_EVAL_FOLDER = _ASKS | {b"task", b"instruction", b"input"}
_EXPECTS = re.compile(rb"assertions|expect\w*|graders|rubric|validators|ground_truth|checks|criteria|must_\w+")
_TRIGGERS = re.compile(rb"should_(not_)?trigger|kind: *[\"']?trigger")


def shown_path(key: str) -> str:
    """The path from the skill's folder of a file in a suite's tree."""
    return key.removeprefix(f"{OUTSIDE}/") if key.startswith(f"{OUTSIDE}/") else f"evals/{key}"


def is_eval_file(path: str, content: bytes) -> bool:
    """Whether a file has a name that eval tools use, or holds both prompts and what is expected of them."""
    if not _may_be_one(path):
        return False
    name, head = path.rpartition("/")[2], _head(content)
    in_eval_folder = any(map(_EVAL_FOLDER.fullmatch, path.split("/")[:-1]))
    if _USUAL_NAME.fullmatch(name) or (name in CASE_FILES and in_eval_folder):
        return True
    if name == "prompt.md" or b"json-schema.org" in head:
        return False
    is_table = name.lower().endswith("sv")
    keys = set(re.findall(rb"\w+", head.partition(b"\n")[0]) if is_table else _KEY.findall(head))
    if any(map(_TRIGGERS.match, keys)) or (b"positive" in keys and is_trigger_set(content)):
        return True
    asks = _ASKS_IN_EVAL_FOLDER if in_eval_folder else _ASKS
    return not keys.isdisjoint(asks) and any(map(_EXPECTS.fullmatch, keys))


def is_trigger_set(content: bytes) -> bool:
    return bool(_TRIGGERS.search(_head(content)))


def declared_skill(content: bytes) -> str:
    """The skill that an eval file first says it is for, in lower case."""
    found = re.search(rb"""\bskill(?:_name)?["']? *: *["']?([\w-]+)""", _head(content))
    return found[1].decode() if found else ""


def _may_be_one(path: str) -> bool:
    return path.lower().endswith((*_SUFFIXES, "/prompt.md")) and "node_modules/" not in path


def _head(content: bytes) -> bytes:
    """The start of a file, in which ASCII keys can be sought whatever its encoding."""
    return content[:_HEAD_BYTES].translate(None, b"\0" + bytes(range(128, 256))).lower()


def eval_files_at(folder: Path, names: list[str] | None = None, top: Path | None = None) -> Iterator[Path]:
    """Yields the eval files among `names` in a folder on disk, or at any depth in it. Paths count from `top`."""
    for place, _, files in os.walk(folder) if names is None else [(folder, [], names)]:
        for path in (Path(place, name) for name in sorted(files)):
            nearby = path.relative_to(top or folder).as_posix()
            if _may_be_one(nearby) and os.path.isfile(path):
                try:
                    with path.open("rb") as stream:
                        content = stream.read(_HEAD_BYTES)
                except OSError:
                    content = b""
                if is_eval_file(nearby, content):
                    yield path


def withheld(files: Tree, name: str) -> Tree:
    """The files of a skill or a plugin that belong to a suite, although they lie outside `evals/`.

    A folder such as `tests/` goes whole, since it also holds graders and solutions. A file that only looks like a suite
    stays if the skill may need it, as a template or as data.
    """
    found = [path for path, file in files.items() if is_eval_file(path, file.content)]
    body = b"".join(file.content for path, file in files.items() if is_skill_file(path)) if found else b""
    marked = (path.rpartition("/")[0] for path in files if is_skill_file(path.rpartition("/")[2]))
    owners = {*marked, *(path.removesuffix(f"/{PLUGIN_MANIFEST}") for path in files if path.endswith(PLUGIN_MANIFEST))}
    nested_suites = tuple(f"{owner}/evals/".lower() for owner in owners)
    paths = {path for path in files if path.lower().startswith(nested_suites)}
    for path in found:
        *folders, file_name = PurePosixPath(path).parts
        depth = next((depth for depth, part in enumerate(folders, 1) if _EVAL_FOLDER.fullmatch(part)), 0)
        if declared_skill(files[path].content) != name.lower():
            if any(folder.lower() in _MATERIAL for folder in folders[: depth or None]):
                continue
            others = (
                file.content for other, file in files.items() if other not in found and "readme" not in other.lower()
            )
            if not depth and not _USUAL_NAME.fullmatch(file_name) and any(os.fsencode(file_name) in t for t in others):
                continue
        paths.add(path)
        around = ("/".join(folders[:depth]) + "/",) if depth else _BESIDE_A_SUITE if path.lower() == "eval.yaml" else ()
        paths.update(other for other in files if other.startswith(around) and os.fsencode(other) not in body)
    return {path: files[path] for path in sorted(paths)}


def some_of(paths: list[str], most: int = 8) -> str:
    """Lists a few paths, and then the folder that holds the rest."""
    shown, rest = paths[:most], paths[most:]
    folder = os.path.commonpath([os.path.dirname(path.rstrip("/")) for path in rest]) if rest else ""
    return ", ".join(shown) + (f" and {len(rest)} more in {folder or '.'}/" if rest else "")
