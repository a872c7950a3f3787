"""How a case writes its stubs and its MCP tools, which stand in for outside programs and servers."""

import json
import posixpath
import re
from typing import Annotated, Any, Self, TypeGuard

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from ...fixtures.oracles import Expected, Function
from ...fixtures.spec import Spec, Text
from ..checks.check import shortened
from ..checks.json import checked_schema, first_violation
from ..checks.patterns import checked_pattern, find

Arguments = list[str] | dict[str, Any]
"""Those of a call: a stub's words, or an MCP tool's values by name."""

ProgramName = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]
McpName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]

INPUT_IN_NAME = re.compile(r"\{input\.([\w.-]+)\}")
INSERTION = re.compile(r"\{\{ *(?:input\.(?P<field>[\w.-]+) *|file: *(?P<file>(?:[^{}\n]|\{[\w.-]+\}){1,300}?) *)\}\}")

_TYPES = {"string": (str,), "number": (int, float), "boolean": (bool,), "array": (list,), "object": (dict,)}
_SCALARS = (str, int, float)
_MISSING = object()


class MockReply(Spec):
    """One reply of a stub or of an MCP tool. The first that fits a call is used."""

    when: Text = ""
    """Text that the arguments hold: a stub's once joined by spaces, and a tool's as JSON."""
    output: Expected = ""
    """What it prints or returns: text, or an oracle such as `{content: FILE}`."""
    exit: int = Field(0, ge=0, le=255)
    """Its exit code. For a tool, any but 0 marks the result as an error."""
    python: Function | None = None
    """`FILE.py:FUNCTION` in `evals/`, which answers each call in place of `output` and `exit`."""

    @model_validator(mode="after")
    def _one_answer(self) -> Self:
        if self.python and self.model_fields_set & {"output", "exit"}:
            raise ValueError("the function gives the output and the exit code. Remove 'output' and 'exit'")
        return self

    def fits(self, arguments: Arguments) -> bool:
        return self.when in as_line(arguments) and ("help" in self.when or not asks_for_help(arguments))


class ToolReply(MockReply):
    """One reply of an MCP tool."""

    given: dict[str, Text] = Field({}, alias="with")
    """Arguments that the call must have, each with exactly this value."""
    play: Text = ""
    """A brief, from which a model answers each call in place of `output` and `exit`."""
    abort_when: Text = ""
    """With `play`, the calls that fail the trial, in plain words."""
    files: dict[str, Text] | None = None
    """Texts by name, for `{{file:NAME}}` in `output` or `play`. A NAME can hold `{input.FIELD}`."""

    @model_validator(mode="after")
    def _played_or_not(self) -> Self:
        if self.play and self.model_fields_set & {"output", "exit", "python"}:
            raise ValueError("with 'play', a model answers. Remove 'output', 'exit' and 'python'")
        if self.abort_when and not self.play:
            raise ValueError("'abort_when' is for the model that answers with 'play'. Without one, use 'expect'")
        return self

    def filled(self, text: str, arguments: dict[str, Any]) -> str:
        """Puts a call's arguments into a text. Raises `LookupError` with the tool's error if a file is not there."""

        def inserted(found: re.Match[str]) -> str:
            if found["field"]:
                return as_text(_value_at(found["field"], arguments, ""))
            if self.files is None:
                return found[0]
            name = INPUT_IN_NAME.sub(lambda part: _name_part(part[1], arguments), found["file"])
            if (content := self.files.get(posixpath.normpath(name))) is None:
                raise LookupError(f"{{{{file:{name}}}}}: no such fixture")
            return content

        return INSERTION.sub(inserted, text)

    @field_validator("when", mode="before")
    @classmethod
    def _not_by_name(cls, when: Any) -> Any:
        if isinstance(when, dict):
            raise ValueError("should be text. To name an argument and its value, write 'with' in place of 'when'")
        return when

    def fits(self, arguments: Arguments) -> bool:
        assert isinstance(arguments, dict)
        texts = {name: as_text(value) for name, value in arguments.items()}
        spellings = (as_line(arguments), json.dumps(arguments, ensure_ascii=False), *texts.values())
        return any(self.when in text for text in spellings) and self.given.items() <= texts.items()


def _as_list(replies: Any) -> Any:
    return [replies] if isinstance(replies, dict) else replies


Stub = Annotated[list[MockReply], BeforeValidator(_as_list, json_schema_input_type=list[MockReply] | MockReply)]


def _by_dotted_path(rules: Any) -> Any:
    if not isinstance(rules, dict):
        return rules
    flat = {}
    for key, rule in rules.items():
        if isinstance(rule, dict) and rule:
            flat |= {f"{key}.{path}": inner for path, inner in _by_dotted_path(rule).items()}
        else:
            flat[key] = rule
    return flat


def _checked_rule(rule: Any) -> Any:
    if not all(isinstance(value, _SCALARS) for value in (rule if isinstance(rule, list) and rule else [rule])):
        raise ValueError(f"should be a type ({', '.join(_TYPES)}), a /regex/, a value or a list of values")
    return checked_pattern(rule) if _is_regex(rule) else rule


Guards = Annotated[dict[str, Annotated[Any, AfterValidator(_checked_rule)]], BeforeValidator(_by_dotted_path)]


def _is_regex(rule: Any) -> TypeGuard[str]:
    return isinstance(rule, str) and len(rule) > 2 and rule[0] == rule[-1] == "/"


def _unmet(rule: Any, value: Any) -> str:
    """Words what a rule wants, if the value is something else. Values are compared as text, so 5 equals "5"."""
    if isinstance(rule, str) and rule in _TYPES:
        return "" if type(value) in _TYPES[rule] else f"be of the type {rule}"
    text = as_text(value) if isinstance(value, _SCALARS) else None
    if _is_regex(rule):
        return "" if text is not None and find(rule[1:-1], text) else f"match {rule}"
    allowed = rule if isinstance(rule, list) else [rule]
    return "" if text in [*map(as_text, allowed)] else f"be {' or '.join(map(as_json, allowed))}"


def _value_at(path: str, value: Any, default: Any) -> Any:
    for key in path.split("."):
        members = {str(at): item for at, item in enumerate(value)} if isinstance(value, list) else value
        if not isinstance(members, dict) or key not in members:
            return default
        value = members[key]
    return value


def _name_part(path: str, arguments: dict[str, Any]) -> str:
    value = _value_at(path, arguments, None)
    if not isinstance(value, _SCALARS) or "/" in (text := as_text(value)) or not text.strip("."):
        raise LookupError(f"{path} is missing, or is not a plain name")
    return text


class MockTool(Spec):
    """An MCP tool, with what the model is told of it."""

    replies: Annotated[list[ToolReply], BeforeValidator(_as_list, json_schema_input_type=list[ToolReply] | ToolReply)]
    description: Text = ""
    input_schema: dict[str, Any] = Field(default={})
    """The JSON Schema of its arguments, as the real server gives it. By default it takes any."""
    expect: Guards = Field({})
    """What each argument must be: a type, a /regex/, a value or a list of values. Any other call fails the trial."""

    @property
    def played(self) -> bool:
        return any(reply.play for reply in self.replies)

    def schema_violation(self, arguments: dict[str, Any]) -> str:
        """Says how a call breaks `input_schema`, for which a real server would refuse it. It may block."""
        try:
            return first_violation(checked_schema(self.input_schema), arguments)
        except ValueError:  # a real server's schema may use what cannot be checked safely
            return ""

    def violation(self, arguments: dict[str, Any]) -> str:
        """Says which rule of `expect` a call breaks, if any. It may block on a regular expression."""
        for path, rule in self.expect.items():
            if wanted := _unmet(rule, value := _value_at(path, arguments, _MISSING)):
                seen = "missing" if value is _MISSING else shortened(as_json(value), 200)
                return f"`{path}` should {wanted}, and is {seen}"
        return ""

    @field_validator("input_schema")
    @classmethod
    def _of_an_object(cls, schema: dict[str, Any]) -> dict[str, Any]:
        properties, required = schema.get("properties", {}), schema.get("required", [])
        is_sound = isinstance(properties, dict) and all(isinstance(part, dict) for part in properties.values())
        if schema.get("type", "object") != "object" or not is_sound or not schema.keys() & {"type", "properties"}:
            raise ValueError("should be the JSON Schema of an object, such as {properties: {id: {type: integer}}}")
        if not isinstance(required, list) or any(str(name) not in properties for name in required):
            raise ValueError("'required' should list some of its 'properties'")
        return schema


def _replies_alone(tool: Any) -> Any:
    is_whole = isinstance(tool, MockTool) or (isinstance(tool, dict) and tool.keys() & MockTool.model_fields.keys())
    return tool if is_whole else {"replies": tool}


McpServer = dict[
    McpName,
    Annotated[MockTool, BeforeValidator(_replies_alone, json_schema_input_type=list[ToolReply] | ToolReply | MockTool)],
]


def asks_for_help(arguments: Arguments) -> bool:
    return isinstance(arguments, list) and ("--help" in arguments or arguments[:1] == ["help"])


def as_line(arguments: Arguments) -> str:
    """Writes a call's arguments as checks see them."""
    return " ".join(arguments) if isinstance(arguments, list) else as_json(arguments)


def as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else as_json(value)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
