"""Validates the YAML that users write against a model, with errors that give the file, the line and the fix."""

from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from skilltrial.errors import InputError
from skilltrial.yaml_reader import Node, read_document

from ..fixtures.kinds import OneOf
from ..fixtures.spec import suggest

T = TypeVar("T", bound=BaseModel)

MAX_PROBLEMS_SHOWN = 5

_PLAIN_WORDS = {
    "model_type": "should be a mapping (key: value)",
    "dict_type": "should be a mapping (key: value)",
    "list_type": "should be a list (each item after '- ')",
    "tuple_type": "should be a list (each item after '- ')",
    "string_type": "should be text. Quote it if it starts with '{' or '[', or holds ': '",
}


def parse_yaml(content: bytes, model: type[T], filename: str, context: Any = None) -> T:
    """Parses a file into `model`, or raises `InputError`.

    Unknown keys are refused only by models that set `extra="forbid"`. Validators receive `context`.
    """
    root = read_document(content, filename)
    while True:
        try:
            return model.model_validate(root.value(), context=context)
        except ValidationError as error:
            problems = error.errors(include_url=False)
        if not _restore_text(root, problems):
            # A misspelt key also shows as a missing one, and the spelling is the news.
            problems = [problem for problem in problems if problem["type"] == "extra_forbidden"] or problems
            shown = dict.fromkeys(_describe(root, model, problem) for problem in problems[:MAX_PROBLEMS_SHOWN])
            first, *more = (InputError(text, file=filename, line=line) for line, text in shown)
            first.more = more
            raise first


def one_or_many(value: Any) -> Any:
    """Wraps a lone text in a list, for a field that takes either."""
    return [value] if isinstance(value, str) else value


def message_of(problem: ErrorDetails) -> str:
    """What our validator said, or else pydantic's own words."""
    return str(problem.get("ctx", {})["error"]) if problem["type"] == "value_error" else problem["msg"]


def _restore_text(root: Node, problems: list[ErrorDetails]) -> bool:
    """Marks as text each number or boolean that stands where text is wanted, and says if there was one."""
    restored = False
    for problem in problems:
        if problem["type"] in ("string_type", "literal_error"):
            node, _ = _follow(root, problem["loc"])
            if not node.is_text and node.content != "":
                node.is_text = restored = True
    return restored


def _follow(node: Node, location: tuple[int | str, ...]) -> tuple[Node, str]:
    """The node that a pydantic location points at, and its path without the names of union members."""
    path = ""
    for part in location:
        if isinstance(node.content, dict) and isinstance(part, str) and part in node.content:
            node, path = node.content[part], f"{path}.{part}"
        elif isinstance(node.content, list) and isinstance(part, int) and part < len(node.content):
            node, path = node.content[part], f"{path}[{part}]"
    return node, path.removeprefix(".")


def _describe(root: Node, model: type[BaseModel], problem: ErrorDetails) -> tuple[int, str]:
    """The line of a problem, and what to say about it."""
    location, kind = problem["loc"], problem["type"]
    node, path = _follow(root, location)
    if kind == "extra_forbidden":
        key = str(location[-1])
        return node.line, f"unknown key '{key}'. {suggest(key, _keys_at(model, location[:-1]))}"
    if kind == "missing":
        text = f"the key '{location[-1]}' is missing"
    elif problem["input"] is None and kind != "value_error":
        text = "has no value. Give it one, or remove it"
    elif isinstance(node.content, str) and ":\N{NO-BREAK SPACE}" in node.content:
        text = "a no-break space (U+00A0) follows the ':'. Replace it with a plain one"
    else:
        text = _PLAIN_WORDS.get(kind) or message_of(problem).removeprefix("Input ")
    return node.line, f"{path or 'top level'}: {text}{'' if text.endswith(('.', '?')) else '.'}"


def _keys_at(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    models = [model]
    for part in location:
        fields = [f for m in models for name, f in m.model_fields.items() if part == (f.alias or name)]
        members = [m for m in models if m.__name__ == part]
        models = [inner for field in fields for inner in _models_in(field.rebuild_annotation())] or members or models
    return [field.alias or name for m in models for name, field in m.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    elif isinstance(annotation, OneOf):
        yield from annotation.kinds()
    for argument in get_args(annotation):
        yield from _models_in(argument)
