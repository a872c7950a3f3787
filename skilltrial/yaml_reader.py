"""Reads all the YAML that users write: strictly for suites and settings, and leniently for a skill's frontmatter."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import yaml

from .errors import InputError

T = TypeVar("T")

MAX_BYTES = 2_000_000
MAX_DEPTH = 50
MAX_VALUES = 100_000
MAX_EXPANDED_CHARACTERS = 20_000_000

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(?P<fraction>(\.[0-9]+)?([eE][-+]?[0-9]+)?)")
_GLUED_COMMENT = re.compile(r" #\w")


class NestedTooDeeply(Exception):
    """The YAML given to `read_leniently` is deeper than its limit."""


@dataclass
class Node:
    """A YAML value that remembers its line and its spelling."""

    line: int
    content: "str | list[Node] | dict[str, Node]"
    is_text: bool = True
    """False for an unquoted scalar, which may spell a number, a boolean or null."""

    def value(self) -> Any:
        if isinstance(self.content, dict):
            return {key: node.value() for key, node in self.content.items()}
        if isinstance(self.content, list):
            return [node.value() for node in self.content]
        return self.content if self.is_text else _typed(self.content)


def read_document(content: bytes, filename: str) -> Node:
    """Reads a suite or a settings file. Whatever is ambiguous or too large is an `InputError`."""
    check_size(content, filename)
    try:
        return _StrictReader(content, filename).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        nearby = b"\n".join(content.splitlines()[max(line - 2, 0) : line])
        raise InputError(f"not valid YAML: {error.problem}. {_likely_fix(nearby)}.", file=filename, line=line) from None
    except yaml.YAMLError as error:
        raise InputError(f"{str(error).splitlines()[0]}. Save the file as UTF-8 text.", file=filename) from None


def read_leniently(source: str, max_depth: int) -> Any:
    """Reads frontmatter: scalars are text, keys are in lower case, and the last of a repeated key counts.

    Invalid YAML is an `InputError` that holds the parser's own words, and a line unless a character is to blame.
    """
    try:
        return _LenientReader(source, max_depth).document()
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        raise InputError(str(error.problem), line=mark.line + 1 if mark else 1) from None
    except yaml.YAMLError as error:
        raise InputError(str(error)) from None


def check_size(content: bytes, filename: str) -> None:
    """Refuses a file that is too large to parse."""
    if len(content) > MAX_BYTES:
        raise InputError(f"the file is larger than {MAX_BYTES:,} bytes. Move bulky text to other files.", file=filename)


def _events(source: str | bytes) -> Iterator[Any]:
    event = None
    try:
        for event in yaml.parse(source, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            yield event
    except UnicodeDecodeError:  # libyaml lets through a tag such as `!%ed%a0%80`, which Python cannot decode
        mark = event and event.end_mark
        raise yaml.MarkedYAMLError(problem="found a tag that is not UTF-8", problem_mark=mark) from None


class _Reader(ABC, Generic[T]):
    """Builds values from the parser's events, since libyaml's own composer overflows the C stack on deep nesting."""

    def __init__(self, source: str | bytes) -> None:
        self.events = _events(source)
        self.anchors: dict[str, T] = {}

    def roots(self) -> Iterator[T]:
        return (self.node(event, 0) for event in self.events if isinstance(event, yaml.NodeEvent))

    def node(self, event: Any, depth: int) -> T:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self.alias(str(event.anchor), line, depth)
        self.admit(event, line, depth)
        if isinstance(event, yaml.ScalarEvent):
            node = self.scalar(event, line)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self.sequence(self.children(depth), line)
        else:
            node = self.mapping(self.children(depth), line)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def children(self, depth: int) -> Iterator[T]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield self.node(event, depth + 1)

    @abstractmethod
    def admit(self, event: Any, line: int, depth: int) -> None:
        """Raises if the value that starts here may not be read."""

    @abstractmethod
    def alias(self, anchor: str, line: int, depth: int) -> T: ...

    @abstractmethod
    def scalar(self, event: Any, line: int) -> T: ...

    @abstractmethod
    def sequence(self, items: Iterator[T], line: int) -> T: ...

    @abstractmethod
    def mapping(self, children: Iterator[T], line: int) -> T:
        """Builds a mapping from its keys and values, which alternate."""


class _StrictReader(_Reader[Node]):
    def __init__(self, content: bytes, filename: str) -> None:
        super().__init__(content)
        self.filename = filename
        self.lines = content.decode("utf-8-sig", "replace").split("\n")
        self.values = self.characters = 0

    def document(self) -> Node:
        roots = [root for root in self.roots() if root.content != ""]
        if len(roots) > 1:
            raise self.error(roots[1].line, "a second YAML document starts here. Remove the '---' above it")
        return roots[0] if roots else Node(1, {})

    def admit(self, event: Any, line: int, depth: int) -> None:
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self.error(line, f"YAML tags such as {event.tag} are not supported. If it is text, quote it")
        self.count(line, depth, getattr(event, "value", ""))

    def alias(self, anchor: str, line: int, depth: int) -> Node:
        if anchor not in self.anchors:
            raise self.error(line, f"*{anchor} names no earlier anchor. If it is text, quote it")
        return self.copy(self.anchors[anchor], line, depth)

    def scalar(self, event: Any, line: int) -> Node:
        node = Node(line, event.value, is_text=bool(event.style or event.tag))
        end = event.end_mark
        rest = "".join(self.lines[end.line : end.line + 1])
        if not node.is_text and isinstance(node.value(), str) and _GLUED_COMMENT.match(rest, end.column):
            raise self.error(
                end.line + 1, "YAML would drop the text from ' #' on. Quote the value, or put a space after the '#'"
            )
        return node

    def sequence(self, items: Iterator[Node], line: int) -> Node:
        return Node(line, list(items))

    def mapping(self, children: Iterator[Node], line: int) -> Node:
        entries: dict[str, Node] = {}
        for key in children:
            if not isinstance(key.content, str):
                raise self.error(key.line, "a key must be text. Quote any value that starts with '{{'")
            if key.content in entries:
                first = entries[key.content].line
                raise self.error(key.line, f"the key '{key.content}' is already on line {first}. Remove one")
            value = next(children)
            entries[key.content] = Node(key.line, value.content, value.is_text)
        if merged := entries.pop("<<", None):
            inherited: dict[str, Node] = {}
            for source in reversed(merged.content) if isinstance(merged.content, list) else [merged]:
                if not isinstance(source.content, dict):
                    raise self.error(merged.line, "'<<' merges mappings only")
                inherited |= source.content
            entries = inherited | entries
        return Node(line, entries)

    def copy(self, node: Node, line: int, depth: int) -> Node:
        """Expands an alias, so that its values count towards the limits."""
        content = node.content
        self.count(line, depth, content if isinstance(content, str) else "")
        if isinstance(content, dict):
            self.characters += sum(map(len, content))
            content = {key: self.copy(child, line, depth + 1) for key, child in content.items()}
        elif isinstance(content, list):
            content = [self.copy(child, line, depth + 1) for child in content]
        return Node(node.line, content, node.is_text)

    def count(self, line: int, depth: int, text: str) -> None:
        self.values += 1
        self.characters += len(text)
        if depth > MAX_DEPTH:
            raise self.error(line, f"nested more than {MAX_DEPTH} levels deep. Flatten it")
        if self.values > MAX_VALUES or self.characters > MAX_EXPANDED_CHARACTERS:
            raise self.error(
                line,
                f"more than {MAX_VALUES:,} values or {MAX_EXPANDED_CHARACTERS:,} characters once aliases are "
                "expanded. Use fewer aliases",
            )

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{problem}.", file=self.filename, line=line)


class _LenientReader(_Reader[Any]):
    def __init__(self, source: str, max_depth: int) -> None:
        super().__init__(source)
        self.max_depth = max_depth

    def document(self) -> Any:
        roots = []
        for root in self.roots():
            roots.append(root)
            self.anchors.clear()
        return roots[0] if roots else None

    def admit(self, event: Any, line: int, depth: int) -> None:
        if depth > self.max_depth:
            raise NestedTooDeeply

    def alias(self, anchor: str, line: int, depth: int) -> Any:
        self.admit(None, line, depth)
        if anchor not in self.anchors:
            raise InputError("found an undefined alias", line=line)
        return self.anchors[anchor]  # shared and never copied, so an alias bomb stays small

    def scalar(self, event: Any, line: int) -> Any:
        return event.value

    def sequence(self, items: Iterator[Any], line: int) -> Any:
        return list(items)

    def mapping(self, children: Iterator[Any], line: int) -> Any:
        items = list(children)
        if not all(isinstance(key, str) for key in items[::2]):
            raise InputError("found a key that is not text", line=line)
        return {key.lower(): value for key, value in zip(items[::2], items[1::2], strict=True)}


def _typed(scalar: str) -> Any:
    """Gives an unquoted scalar its JSON type. YAML 1.1 would also convert `no`, `0012`, `1:30` and dates."""
    if scalar.lower() in _WORDS:
        return _WORDS[scalar.lower()]
    if number := _NUMBER.fullmatch(scalar):
        if not number["fraction"]:
            return int(scalar)
        if math.isfinite(float(scalar)):
            return float(scalar)
    return scalar


def _likely_fix(lines: bytes) -> str:
    fixes = {
        b"\t": "Indent with spaces, not tabs",
        "\N{NO-BREAK SPACE}".encode(): "Replace the no-break space (U+00A0) with a plain one",
        b"```": "Remove the Markdown code fence",
    }
    usual = "Check the indentation, and quote text that holds ': ' or starts with a symbol"
    return next((fix for mark, fix in fixes.items() if mark in lines), usual)
