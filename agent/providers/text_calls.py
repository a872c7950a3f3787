"""Finds tool calls in a reply's text. Slips of form are forgiven; an argument's name or value is never changed."""

import ast
import json
import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

OPEN, CLOSE = "<tool_call>", "</tool_call>"

_FENCE = r"(?:```[ \t]*(?:json|tool_call)?\s*|`)?"
_TAGGED = re.compile(rf"(?:```\w*\n)?{OPEN}\s*{_FENCE}", re.IGNORECASE)
_UNTAGGED = re.compile(rf"^[ \t]*{_FENCE}(?=[{{\[])", re.IGNORECASE | re.MULTILINE)
_AFTER = re.compile(rf"(?:[\s,\]}}]|{CLOSE}|`++(?!\w))*", re.IGNORECASE)
_TOKEN = re.compile(
    rf"""  "(?:[^"\\]++|\\.)*+"?  |  '(?:[^'\\\n]++|\\.)*+'?  |  [{{}}\[\]]  |  (?P<end>{OPEN}|{CLOSE}|```)  """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_CLOSERS = {"{": "}", "[": "]"}
_DEEPEST = 100
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")


@dataclass(frozen=True)
class WrittenCall:
    name: str
    """Empty if the call could not be read."""
    arguments: Any = None


@dataclass(frozen=True)
class Written:
    calls: list[WrittenCall]
    start: int
    """Where the calls begin in the text."""
    end: int
    """Where they end. What follows was written without seeing their results."""


def find_calls(text: str, tools: Collection[str]) -> Written | None:
    """The first unbroken run of calls. Without its tag, a call must start a line and be unmistakable."""
    opener = _TAGGED if _TAGGED.search(text) else _UNTAGGED
    position = 0
    while first := opener.search(text, position):
        calls: list[WrittenCall] = []
        match, end = first, first.start()
        while match:
            value, position = _read_value(text, match.end())
            found = _calls_in(value, tools, tagged=opener is _TAGGED)
            if found is None:
                break
            calls += found
            after = _AFTER.match(text, position)
            end = after.end() if after else position
            match = opener.match(text, end)
        if end > first.start():
            return Written(calls, first.start(), end)
    return None


def _read_value(text: str, start: int) -> tuple[Any, int]:
    """The bracketed value at `start`, or None, and where it ends. Brackets left open are closed."""
    waiting: list[str] = []
    end = len(text)
    for token in _TOKEN.finditer(text, start):
        if token["end"] or len(waiting) > _DEEPEST:
            end = token.start()
            break
        if token[0] in _CLOSERS:
            waiting.append(_CLOSERS[token[0]])
        elif token[0] in _CLOSERS.values():
            if not waiting or token[0] != waiting[-1]:
                end = token.start()
                break
            waiting.pop()
            if not waiting:
                end = token.end()
                break
    return _decode(text[start:end].strip() + "".join(reversed(waiting))), end


def _decode(source: str) -> Any:
    """JSON, or a Python literal: single quotes, trailing commas and escapes such as `\\.` that JSON lacks."""
    try:
        try:
            value = json.loads(source, strict=False)
        except ValueError:
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(source)
        return json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode().decode())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _calls_in(value: Any, tools: Collection[str], *, tagged: bool) -> list[WrittenCall] | None:
    """None where an untagged value is just an answer in JSON."""
    items = value if isinstance(value, list) else [value]
    if tagged or (items and all(_is_unmistakable(item, tools) for item in items)):
        return [_call_in(item, tools) for item in items]
    return None


def _is_unmistakable(value: Any, tools: Collection[str]) -> bool:
    match value:
        case {"name": str(), "arguments": dict(), **rest} if not rest:
            return True
    return _call_in(value, tools).name in tools and any(key in value for key in _ARGUMENT_KEYS)


def _call_in(value: Any, tools: Collection[str]) -> WrittenCall:
    match value:
        case {"function": {"name": str(name), **rest}} | {"name": str(name), **rest} | {"tool": str(name), **rest}:
            name = name if name in tools else next((tool for tool in tools if tool.lower() == name.lower()), name)
            return WrittenCall(name, next((rest[key] for key in _ARGUMENT_KEYS if key in rest), rest))
    return WrittenCall("")
