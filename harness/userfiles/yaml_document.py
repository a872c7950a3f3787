"""YAML as plain values that remember their line and their spelling, read within fixed limits."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml
from skilltrial.errors import InputError

MAX_BYTES = 2_000_000
MAX_DEPTH = 50
MAX_VALUES = 100_000
MAX_EXPANDED_CHARACTERS = 20_000_000

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(?P<fraction>(\.[0-9]+)?([eE][-+]?[0-9]+)?)")
_GLUED_COMMENT = re.compile(r" #\w")


@dataclass
class Node:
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


def _typed(scalar: str) -> Any:
    """JSON's types only: YAML 1.1 would also make something else of `no`, `0012`, `1:30` and dates."""
    if scalar.lower() in _WORDS:
        return _WORDS[scalar.lower()]
    if number := _NUMBER.fullmatch(scalar):
        if not number["fraction"]:
            return int(scalar)
        if math.isfinite(float(scalar)):
            return float(scalar)
    return scalar


def read_document(content: bytes, filename: str) -> Node:
    if len(content) > MAX_BYTES:
        raise InputError(f"the file is larger than {MAX_BYTES:,} bytes. Move bulky text to other files.", file=filename)
    try:
        return _Reader(content, filename).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        nearby = b"\n".join(content.splitlines()[max(line - 2, 0) : line])
        raise InputError(f"not valid YAML: {error.problem}. {_likely_fix(nearby)}.", file=filename, line=line) from None
    except yaml.YAMLError as error:
        raise InputError(f"{str(error).splitlines()[0]}. Save the file as UTF-8 text.", file=filename) from None


def _likely_fix(lines: bytes) -> str:
    fixes = {
        b"\t": "Indent with spaces, not tabs",
        "\N{NO-BREAK SPACE}".encode(): "Replace the no-break space (U+00A0) with a plain one",
        b"```": "Remove the Markdown code fence",
    }
    usual = "Check the indentation, and quote text that holds ': ' or starts with a symbol"
    return next((fix for mark, fix in fixes.items() if mark in lines), usual)


class _Reader:
    def __init__(self, content: bytes, filename: str) -> None:
        self.filename = filename
        self.lines = content.decode("utf-8-sig", "replace").split("\n")
        self.events: Iterator[Any] = yaml.parse(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self.anchors: dict[str, Node] = {}
        self.values = self.characters = 0

    def document(self) -> Node:
        roots = [self.node(next(self.events), 0) for e in self.events if isinstance(e, yaml.DocumentStartEvent)]
        roots = [root for root in roots if root.content != ""]
        if len(roots) > 1:
            raise self.error(roots[1].line, "a second YAML document starts here. Remove the '---' above it")
        return roots[0] if roots else Node(1, {})

    def node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error(line, f"*{event.anchor} names no earlier anchor. If it is text, quote it")
            return self.copy(self.anchors[event.anchor], line, depth)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self.error(line, f"YAML tags such as {event.tag} are not supported. If it is text, quote it")
        self.spend(line, depth, getattr(event, "value", ""))
        if isinstance(event, yaml.ScalarEvent):
            node = self.scalar(event, line)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node(line, list(self.children(depth)))
        else:
            node = Node(line, self.mapping(depth))
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def scalar(self, event: Any, line: int) -> Node:
        node = Node(line, event.value, is_text=bool(event.style or event.tag))
        end = event.end_mark
        rest = "".join(self.lines[end.line : end.line + 1])
        if not node.is_text and isinstance(node.value(), str) and _GLUED_COMMENT.match(rest, end.column):
            raise self.error(
                end.line + 1, "YAML would drop the text from ' #' on. Quote the value, or put a space after the '#'"
            )
        return node

    def children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield self.node(event, depth + 1)

    def mapping(self, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        children = self.children(depth)
        for key in children:
            if not isinstance(key.content, str):
                raise self.error(key.line, "a key must be text. Quote any value that starts with '{{'")
            if key.content in entries:
                first = entries[key.content].line
                raise self.error(key.line, f"the key '{key.content}' is already on line {first}. Remove one")
            value = next(children)
            entries[key.content] = Node(key.line, value.content, value.is_text)
        if merged := entries.pop("<<", None):
            for source in merged.content if isinstance(merged.content, list) else [merged]:
                if not isinstance(source.content, dict):
                    raise self.error(merged.line, "'<<' merges mappings only")
                entries = source.content | entries
        return entries

    def copy(self, node: Node, line: int, depth: int) -> Node:
        """Aliases are expanded here, so that they count towards the limits."""
        content = node.content
        self.spend(line, depth, content if isinstance(content, str) else "")
        if isinstance(content, dict):
            content = {key: self.copy(child, line, depth + 1) for key, child in content.items()}
        elif isinstance(content, list):
            content = [self.copy(child, line, depth + 1) for child in content]
        return Node(node.line, content, node.is_text)

    def spend(self, line: int, depth: int, text: str) -> None:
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
