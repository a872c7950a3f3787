"""What the readers of other tools' formats share: parsing their files, and saying what is wrong or left out."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO, TextIOWrapper
from typing import Any, NamedTuple

from pydantic import ValidationError
from skilltrial.errors import FixtureError, InputError
from skilltrial.yaml_reader import MAX_DEPTH, check_size, read_document

from ...agent.surrogates import without_half_pairs
from ...fixtures.tree import Tree
from ..checks.check import Check, Evidence, Observation, Unanswerable
from ..userfiles import message_of

_FRONTMATTER = re.compile(r"(\s*---[ \t]*\n.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)

_DESCRIPTIVE_KEY = re.compile(
    r"[_$].*|(.*_)?(notes?|comments?|description|id|name|version|tags?|category|date|at)|skill|kind|type|title|slug"
    r"|labels?|group|suite|summary|purpose|why|reason|rationale|remarks|scope|source|author|owner|license|created|updated"
    r"|confidence|difficulty|priority|severity|critical|trap"
)
_SETTING_KEY = re.compile(
    r"(.*_)?(model|timeout)s?(_\w{1,100})?|runs|trials|repeats|temperature|max_turns|weight|points|(.*_)?threshold"
    r"|set_?up|teardown|cleanup|env|(dis)?allowed_tools|acceptable_skills"
)
_EXPECTING_KEY = re.compile(r"assert|expect|must|should|forbid|require|file|output|tool")


class SuiteSource(NamedTuple):
    """The files that a suite is read from, and the skill or plugin that it is for."""

    name: str
    evals: Tree
    skill: Tree
    origin: str
    plugin_skills: Mapping[str, Tree]


class LeftOut(Check):
    """Stands in for a grader that cannot be applied, so that its case can fail but never pass without it."""

    reason: str
    weight: float = 1.0

    async def observe(self, evidence: Evidence) -> Observation:
        raise Unanswerable(f"{self.reason}. Rewrite it, or run the case with the tool that it was written for")


def is_descriptive(key: str, value: Any) -> bool:
    """Whether a key only tells the reader about a case, and asks for nothing."""
    if key in ("metadata", "meta") and isinstance(value, dict):
        return all(is_descriptive(str(inner).lower(), part) for inner, part in value.items())
    return bool(_DESCRIPTIVE_KEY.fullmatch(key)) and not _EXPECTING_KEY.search(key)


def may_decide(key: str, value: Any) -> bool:
    """Whether a key that is not read may hold an expectation. Any may, unless it is known to be something else."""
    return value not in (None, "", [], {}) and not is_descriptive(key, value) and not _SETTING_KEY.fullmatch(key)


class Omissions:
    """Collects what a file asks for that is not done, and says each thing once however many cases ask for it."""

    def __init__(self) -> None:
        self._cases: dict[str, list[str]] = defaultdict(list)

    def add(self, case: str, sentence: str) -> None:
        self._cases[sentence].append(case)

    def sentences(self, place: str) -> list[str]:
        return [f"{place} ({', '.join(dict.fromkeys(cases))}): {text}" for text, cases in self._cases.items()]


@contextmanager
def located(place: str) -> Iterator[None]:
    """Raises a validation error from its block as an `InputError` that names `place`."""
    try:
        yield
    except (ValidationError, FixtureError) as error:
        raise InputError(f"{plain_words(error).rstrip('.')}.", file=place) from None


def plain_words(error: ValueError) -> str:
    """Words an error for the user, without pydantic's framing."""
    if not isinstance(error, ValidationError):
        return str(error)
    problem = error.errors()[0]
    if problem["type"] == "missing":
        return f"the key '{problem['loc'][-1]}' is missing"
    message = message_of(problem).removeprefix("Input ")
    return f"{problem['loc'][0]}: {message}" if problem["loc"] else message


def read_data(content: bytes, filename: str) -> Any:
    """Parses JSON, JSON Lines or YAML, as the file's name says."""
    if filename.lower().endswith(".jsonl"):
        return read_json_lines(content, filename, of_cases=True)
    if filename.lower().endswith(".json"):
        return _json(text_of(content, filename), filename, of_cases=True)
    return read_document(content, filename).value()


def read_json(content: bytes, filename: str) -> Any:
    return _json(text_of(content, filename), filename)


def read_json_lines(content: bytes, filename: str, *, of_cases: bool = False) -> list[Any]:
    lines = enumerate(text_of(content, filename).split("\n"))
    return [_json(line, filename, above, of_cases=of_cases) for above, line in lines if line.strip()]


def split_markdown(content: bytes, filename: str) -> tuple[bytes, str]:
    """Splits a file into its frontmatter, on the lines where it stood, and its body."""
    text = text_of(content, filename)
    if found := _FRONTMATTER.match(text):
        return found[1].encode(), text[found.end() :].strip()
    if text.lstrip().startswith("---"):
        raise InputError("the frontmatter is never closed. End it with a line of three dashes.", file=filename, line=1)
    return b"", text.strip()


def text_of(content: bytes, filename: str) -> str:
    check_size(content, filename)
    try:
        return TextIOWrapper(BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text. Save it as UTF-8.", file=filename) from None


def _json(text: str, filename: str, lines_above: int = 0, *, of_cases: bool = False) -> Any:
    """Parses JSON. In a file `of_cases`, numbers keep their spelling, and no key may come twice in any case."""

    def each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key.lower() for key, _ in pairs).items():
            if count > 1:
                raise InputError(f"one object has the key '{key}' twice. Remove one.", file=filename)
        return dict(pairs)

    hooks: dict[str, Any] = {"object_pairs_hook": each_key_once, "parse_int": str, "parse_float": str}
    too_deep = InputError(f"nested more than {MAX_DEPTH} levels deep. Flatten it.", file=filename)
    try:
        document = json.loads(without_half_pairs(text), **(hooks if of_cases else {}))
    except json.JSONDecodeError as error:
        causes = "a comment, a code fence, a curly quote, or a comma that is missing or left over"
        problem = f"{error.msg}. Look for {causes}" if text.strip() else "the file is empty"
        raise InputError(f"not valid JSON: {problem}.", file=filename, line=lines_above + error.lineno) from None
    except RecursionError:
        raise too_deep from None
    except ValueError:
        raise InputError("holds a number with thousands of digits. Put it in quotes.", file=filename) from None
    if _is_deeper(document, MAX_DEPTH):
        raise too_deep
    return document


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, list | dict):
        return False
    parts = value if isinstance(value, list) else value.values()
    return not levels or any(_is_deeper(part, levels - 1) for part in parts)
