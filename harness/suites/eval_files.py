"""Recognises eval files, whichever tool they are for and wherever they lie, so that they are kept from the agent."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from ...agent.skills.skill import PLUGIN_MANIFEST, is_skill_file
from ...fixtures.tree import Tree

OUTSIDE = ".outside"
"""The folder of a suite's tree that holds the eval files which lie outside `evals/`, by their paths from the skill."""

CASE_FILES = ("prompt.md", "case.yaml")
"""The files that mark a folder as a case of `claude plugin eval`."""

_HEAD_BYTES = 200_000
_SUFFIXES = (".json", ".jsonc", ".json5", ".jsonl", ".ndjson", ".yaml", ".yml", ".toml", ".csv", ".tsv")
_BACKUP = re.compile(r"(?i)(\.(bak|orig|old|backup)|~)$")
_USUAL_NAME = re.compile(
    r"(?i)(evals|trials|eval[_-](set|queries)|trigger[_-](eval|test)s?)\.(json[lc5]?|ya?ml)|(.*\.)?eval\.ya?ml"
    r"|promptfooconfig(\.[\w-]+)?\.(json|ya?ml|[cm]?[jt]s)"
)
_EVAL_FOLDER = re.compile(r"(?i)\.?(\w+[_-])?(eval(s|uations?)?|test(s|ing)?|bench(marks?)?|workspace)([_-]\w+)?")
_MATERIAL = ("scripts", "references", "assets", "templates", "examples")
"""Folders that are there for the agent to use."""
_FOR_PEOPLE = re.compile(r"(?i)readme|changelog|contributing|\.gitignore")
"""Files whose mention of another does not mean that the skill needs it."""
_SHARED_PATH = re.compile(rb"(?:PLUGIN_ROOT\}?\"?|\.\.)/([\w./*-]+)")
_BESIDE_A_SUITE = ("tasks/", "graders/", "fixtures/", "solutions/")

_KEY = re.compile(rb"""(?:^|[{,\r\n])[ \t-]*+["']?([a-z_]{4,40}+)["']?[ \t]*+[:=]""")
_ASKS = {b"prompt", b"user_prompt", b"query", b"question"}
_MAY_ASK = _ASKS | {b"task", b"instruction", b"input", b"inputs", b"vars", b"messages", b"problem"}
_EXPECTS = re.compile(rb"assert(ions)?|expect\w*|graders|rubric|validators|ground_truth|checks|criteria|must_\w+")
_EVALS_OWN = re.compile(rb"assert|expected(_(output|answer|response|result))?|ideal|ground_truth|(gold|golden)_answer")
"""Keys that little but an eval file puts beside an input."""
_ANSWERS = {b"answer", b"answers", b"correct_answer", b"reference_answer"}
_MAY_ANSWER = {b"target", b"output", b"reference", b"solution", b"gold", b"golden", b"completion"}
_MAY_BE_NAMED = re.compile(
    r"(?i)(.*[_.-])?(evals?|golden|answer[_-]?key|test[_-]?cases|promptfoo\w*)([_.-].*)?\.(md|txt|xml|jsonl?|ya?ml|[ct]sv)"
)
_GRADER_PATH = re.compile(r"(.*/)?graders/[^/]+\.md")
_GRADER_TYPE = re.compile(rb"[\r\n]type: *[\"']?(regex|tool_used|tool_order|file_exists|llm|baseline)\b")
_TRIGGERS = re.compile(rb"should_(not_)?trigger|kind: *[\"']?trigger")


def shown_path(key: str) -> str:
    """The path from the skill's folder of a file in a suite's tree."""
    return key.removeprefix(f"{OUTSIDE}/") if key.startswith(f"{OUTSIDE}/") else f"evals/{key}"


def mock_folders(case_folder: str) -> list[str]:
    """The folders whose mocks a case has: the suite's, those of the folders around the case, and its own."""
    parts = case_folder.split("/")
    return ["/".join([*parts[:depth], "mocks"]) for depth in range(len(parts) + 1)]


def is_eval_file(path: str, content: bytes) -> bool:
    """Whether a file has a name that eval tools use, or holds both prompts and what is expected of them."""
    if not _may_be_one(path):
        return False
    name, head = _name(path), _head(content)
    if _GRADER_PATH.fullmatch(path.lower()):  # `claude plugin eval --eval-dir` takes a folder of any name
        return bool(_GRADER_TYPE.search(head))
    in_eval_folder = any(map(_EVAL_FOLDER.fullmatch, path.split("/")[:-1]))
    if _USUAL_NAME.fullmatch(name) or (name in CASE_FILES and in_eval_folder):
        return True
    keys = _keys(name, head)
    if any(map(_TRIGGERS.match, keys)) or (b"positive" in keys and is_trigger_set(content)):
        return True
    # promptfoo's tables, skill-creator's results and mcp-builder's questions.
    if keys & {b"__expected", b"__expected1", b"qa_pair"} or keys >= {b"expectations", b"passed"}:
        return True
    if keys >= {b"checklist", b"max_score"} and (in_eval_folder or b"weighted_checklist" in head):  # Tessl's criteria
        return True
    if keys.isdisjoint(_MAY_ASK):
        return False
    if any(map(_EVALS_OWN.fullmatch, keys)) or (in_eval_folder and keys & {b"answer", b"target"}):
        return True
    return (in_eval_folder or not keys.isdisjoint(_ASKS)) and any(map(_EXPECTS.fullmatch, keys))


def may_hold_answers(path: str, content: bytes) -> bool:
    """Whether a file could be an eval file as well as the skill's own data, as questions with answers could."""
    *folders, name = path.split("/")
    is_material = any(folder.lower() in _MATERIAL for folder in folders)
    if _MAY_BE_NAMED.fullmatch(name) and not is_material and "node_modules" not in folders:
        return True
    keys = _keys(_name(path), _head(content)) if _may_be_one(path) else set()
    # Among a skill's material, inputs and outputs are nearly always settings or worked examples.
    answers = _ANSWERS if is_material else _ANSWERS | _MAY_ANSWER
    return not keys.isdisjoint(_MAY_ASK) and not keys.isdisjoint(answers)


def is_trigger_set(content: bytes) -> bool:
    return bool(_TRIGGERS.search(_head(content)))


def declared_skill(content: bytes) -> str:
    """The skill that an eval file first says it is for, in lower case."""
    found = re.search(rb"""\bskill(?:_name)?["']? *: *["']?([\w-]+)""", _head(content))
    return found[1].decode() if found else ""


def _may_be_one(path: str) -> bool:
    path = _BACKUP.sub("", path).lower()
    is_data = path.endswith((*_SUFFIXES, "/prompt.md")) or (path.endswith(".xml") and "eval" in path)
    is_named = _GRADER_PATH.fullmatch(path) or _USUAL_NAME.fullmatch(_name(path))
    return bool(is_data or is_named) and "node_modules/" not in path


def _name(path: str) -> str:
    """A file's name, or that of the file of which it is a backup."""
    return _BACKUP.sub("", path.rpartition("/")[2])


def _keys(name: str, head: bytes) -> set[bytes]:
    """The keys, columns or tags of a data file. A schema only describes them."""
    if name == "prompt.md" or b"json-schema.org" in head:
        return set()
    if name.lower().endswith("sv"):
        return set(re.findall(rb"\w+", head.partition(b"\n")[0].replace(b"expected ", b"expected_")))
    return set(re.findall(rb"<(\w+)", head) if name.lower().endswith(".xml") else _KEY.findall(head))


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


def withheld(files: Tree, name: str, users: Iterable[Tree] = ()) -> Tree:
    """The files of a skill or a plugin that belong to a suite, although they lie outside `evals/`.

    A folder such as `tests/` goes whole, since it also holds graders and solutions. A file stays if the skill may need
    it: if it lies among the skill's material, or a file that stays mentions it. `users` are a plugin's skills,
    which reach its files by a path from the plugin's root or from `..`.
    """
    found = {path for path, file in files.items() if is_eval_file(path, file.content)}
    marked = (path.rpartition("/")[0] for path in files if is_skill_file(path.rpartition("/")[2]))
    owners = {*marked, *(path.removesuffix(f"/{PLUGIN_MANIFEST}") for path in files if path.endswith(PLUGIN_MANIFEST))}
    nested_suites = tuple(f"{owner}/evals/".lower() for owner in owners)
    paths = {path for path in files if path.lower().startswith(nested_suites)}
    loose = found - paths
    for path in loose:
        folders = PurePosixPath(path).parts[:-1]
        depth = next((depth for depth, part in enumerate(folders, 1) if _EVAL_FOLDER.fullmatch(part)), 0)
        is_material = any(folder.lower() in _MATERIAL for folder in folders[: depth or None])
        if is_material and declared_skill(files[path].content) != name.lower():
            continue
        paths.add(path)
        around = ("/".join(folders[:depth]) + "/",) if depth else _BESIDE_A_SUITE if path.lower() == "eval.yaml" else ()
        if not depth and len(folders) > 1 and _GRADER_PATH.fullmatch(path.lower()):  # the grader's case, and its mocks
            case = "/".join(folders[:-1])
            around = (f"{case}/", *(f"{mocks}/" for mocks in mock_folders(case)[1:]))
        paths.update(other for other in files if other.startswith(around))
    # In a folder, a name such as eval.yaml is too common to mean that very file.
    by_name = {path for path in loose if not _USUAL_NAME.fullmatch(_name(path))}
    if paths:
        reached = (path for tree in users for file in tree.values() for path in _SHARED_PATH.findall(file.content))
        paths -= set(_mentioned(b" ".join(reached), paths, set()))
    staying = files.keys() - paths
    while paths and staying:
        texts = [files[path].content for path in staying - found if not _FOR_PEOPLE.match(path.rpartition("/")[2])]
        staying = {path for text in texts if b"\0" not in text for path in _mentioned(text, paths, by_name)}
        paths -= staying
    return {path: files[path] for path in sorted(paths)}


def _mentioned(content: bytes, paths: set[str], by_name: set[str]) -> Iterator[str]:
    """Yields the paths that a text mentions: whole, in parts as code joins them, as a module or by a pattern.

    For those in `by_name` the file's name is enough. For others it is not, since the `report.md` that a skill writes is
    not the solution in `tests/report.md`.
    """
    text = content.decode(errors="replace")
    words = set(re.findall(r"[\w-]+", text))
    joined = re.sub(r"""["']\)? ?[,/] ?["']|\\+""", "/", text)
    for path in paths:
        folder, _, name = path.rpartition("/")
        stem, suffix = os.path.splitext(name)
        forms = [path, f"{folder}/*{suffix}"] if folder else [path]
        forms += [name] if path in by_name else []
        forms += [f"{folder}/{stem}".replace("/", ".")] if folder and suffix == ".py" else []
        for form in forms:
            # `evals/evals.json` is the usual suite, and no mention of another file of that name.
            pattern = rf"(?<![\w.-])(?<!\bevals/){re.escape(form)}(?![\w-])"
            if words.issuperset(re.findall(r"[\w-]+", form)) and re.search(pattern, joined):
                yield path


def some_of(paths: list[str], most: int = 8) -> str:
    """Lists a few paths, and then the folder that holds the rest."""
    shown, rest = paths[:most], paths[most:]
    folder = os.path.commonpath([os.path.dirname(path.rstrip("/")) for path in rest]) if rest else ""
    return ", ".join(shown) + (f" and {len(rest)} more in {folder or '.'}/" if rest else "")
