"""Gives tool calls to a model that has none: describes the tools in the prompt, and reads calls from its text."""

import ast
import itertools
import json
import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from .apis.common import read_calls
from .conversation import Conversation, OpenModel, Reply, ToolResult, ToolSpec, UserText
from .tape import Tape

_OPEN, _CLOSE = "<tool_call>", "</tool_call>"


# No path or command is shown as an example: small models copy examples, and that would favour one header.
_FORMAT = f'{_OPEN}{{"name": "tool name", "arguments": {{"argument name": "value"}}}}{_CLOSE}'
_CONVENTION = (
    f"To call a tool, your reply must be exactly in this format, with no other text:\n{_FORMAT}\n"
    "You cannot know what a tool returns until you call it. After you get the result, give your final answer in "
    "plain text."
)
_UNREADABLE = f"The call could not be read. Write it as {_FORMAT}"


class TextTools:
    """Wraps a `Model` so that tools, calls and results all travel as text."""

    def __init__(self, model: OpenModel) -> None:
        self.name = model.name
        self._model = model

    @property
    def version(self) -> str:
        return self._model.version

    def with_tape(self, tape: Tape) -> "TextTools":
        return TextTools(self._model.with_tape(tape))

    async def preflight(self) -> None:
        await self._model.preflight()

    async def reply(self, conversation: Conversation) -> Reply:
        reply = await self._model.reply(self._as_text(conversation))
        tools = [tool.name for tool in conversation.tools]
        found = find_calls(reply.text, tools) if tools and reply.stop in ("complete", "output-limit") else None
        if found is None or (reply.stop == "output-limit" and found.end == len(reply.text)):
            return replace(reply, native=reply)
        if not found.calls:  # an empty list is how some models say that they need no tool
            return replace(reply, text=(reply.text[: found.start] + reply.text[found.end :]).strip(), native=reply)

        read = read_calls([(None, call.name, call.arguments) for call in found.calls], conversation)
        calls = [replace(call, mangled=False) for call in read]  # no server parsed them, so any slip is the model's
        invented_result = found.end < len(reply.text)
        return replace(
            reply,
            text=reply.text[: found.start].strip(),
            calls=tuple(call if call.name else replace(call, name="unnamed", problem=_UNREADABLE) for call in calls),
            stop="complete",
            native=replace(reply, text=reply.text[: found.end].rstrip(), native=None) if invented_result else reply,
        )

    def _as_text(self, conversation: Conversation) -> Conversation:
        """Rewrites a conversation so that it holds no native tools, calls or results."""
        items: list[UserText | Reply | ToolResult] = []
        names: dict[str, str] = {}
        # Many chat templates insist that roles alternate, so all that lies between two replies is one message.
        for is_reply, group in itertools.groupby(conversation.items, lambda item: isinstance(item, Reply)):
            texts = []
            for item in group:
                match item:
                    case Reply():
                        names = {call.id: call.name for call in item.calls}
                        items.append(item.native or _with_calls_as_text(item))
                    case UserText():
                        texts.append(item.text)
                    case ToolResult():
                        texts.append(self._result(names[item.call_id], item))
            if not is_reply:
                items.append(UserText("\n\n".join(texts)))
        return Conversation(_with_tools(conversation.system, conversation.tools), (), items, conversation.schema)

    def _result(self, tool: str, result: ToolResult) -> str:
        if result.images:
            raise MeasurementError(
                Cause.IMAGES_UNSUPPORTED, f"{self.name} read an image, which `tools: text` cannot pass on to it."
            )
        # Not in tags, which small models would imitate, inventing results or wrapping their answer.
        return f"{tool} {'failed' if result.failed else 'returned'}:\n{result.text}"


def _with_calls_as_text(reply: Reply) -> Reply:
    calls = (_OPEN + json.dumps({"name": call.name, "arguments": call.arguments}) + _CLOSE for call in reply.calls)
    return replace(reply, text="\n".join(filter(None, [reply.text, *calls])), calls=())


def _with_tools(system: str, tools: tuple[ToolSpec, ...]) -> str:
    if not tools:
        return system
    parts = [system, "You can call these tools:", *map(_describe, tools), _CONVENTION]
    return "\n\n".join(filter(None, parts))


def _describe(tool: ToolSpec) -> str:
    """Describes a tool by showing the call to write.

    Small models take the items of a plain list for skills, and skills for tools.
    """
    required = tool.parameters.get("required", ())
    # An MCP tool's schema may require a property that it does not describe, or describe one as just `true`.
    properties = {name: each for name, each in tool.parameters.get("properties", {}).items() if isinstance(each, dict)}
    notes = {name: _explain(name, schema) for name, schema in properties.items()}
    groups = {
        "Required": [notes[name] for name in required if name in notes and properties[name] != {"type": "string"}],
        "Optional": [note for name, note in notes.items() if name not in required],
    }
    sentences = [tool.description, *(f"{title}: {', '.join(group)}." for title, group in groups.items() if group)]
    return f"{' '.join(sentences)}\n{json.dumps({'name': tool.name, 'arguments': dict.fromkeys(required, '...')})}"


def _explain(name: str, schema: dict[str, Any]) -> str:
    shape = {key: value for key, value in schema.items() if key != "description"}
    kind = shape["type"] if shape.keys() == {"type"} else json.dumps(shape, ensure_ascii=False)
    return f"{name} ({kind}: {schema['description']})" if "description" in schema else f"{name} ({kind})"


# Reading calls from a reply's text


_FENCE = r"(?:```[ \t]*+(?:json|tool_call)?\s*+|`)?"
_TAGGED = re.compile(rf"(?:```\w*\n)?{_OPEN}\s*{_FENCE}", re.IGNORECASE)
_UNTAGGED = re.compile(rf"^[ \t]*{_FENCE}(?=[{{\[])", re.IGNORECASE | re.MULTILINE)
_AFTER = re.compile(rf"(?:[\s,\]}}]|{_CLOSE}|`++(?!\w))*", re.IGNORECASE)
_TOKEN = re.compile(
    rf"""  "(?>(?:[^"\\]++|\\.)*)"? | '(?>(?:[^'\\\n]++|\\.)*)'? | [{{}}\[\]] | (?P<end>{_OPEN}|{_CLOSE}|```)  """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_CLOSERS = {"{": "}", "[": "]"}
_DEEPEST = 100
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")


@dataclass(frozen=True)
class WrittenCall:
    """One tool call as the model wrote it."""

    name: str
    """Empty if the call could not be read."""
    arguments: Any = None


@dataclass(frozen=True)
class FoundCalls:
    """The calls in a reply, and where they lie in its text."""

    calls: list[WrittenCall]
    start: int
    """Where the calls begin in the text."""
    end: int
    """Where they end. What follows was written without seeing their results."""


def find_calls(text: str, tools: Collection[str]) -> FoundCalls | None:
    """Finds the first unbroken run of calls. Without its tag, a call must start a line and be unmistakable.

    Slips of form are forgiven; an argument's name or value is never changed.
    """
    opener = _TAGGED if _TAGGED.search(text) else _UNTAGGED
    position = 0
    while first := opener.search(text, position):
        calls: list[WrittenCall] = []
        match, end = first, first.start()
        while match:
            value, position = _read_value(text, match.end())
            more = _calls_in(value, tools, tagged=opener is _TAGGED)
            if more is None:
                break
            calls += more
            after = _AFTER.match(text, position)
            end = after.end() if after else position
            match = opener.match(text, end)
        if end > first.start():
            return FoundCalls(calls, first.start(), end)
    return None


def _read_value(text: str, start: int) -> tuple[Any, int]:
    """Returns the bracketed value at `start`, or None, and where it ends. Brackets left open are closed."""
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
    """Parses JSON or a Python literal, which allows single quotes, trailing commas and escapes such as `\\.`."""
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
    """Returns the calls in a value, or None where an untagged value is just an answer in JSON."""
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
