"""How a case writes its stubs and its MCP tools, which stand in for outside programs and servers."""

import json
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ...fixtures.oracles import Expected, Function
from ...fixtures.spec import Spec, Text

Arguments = list[str] | dict[str, Any]
"""Those of a call: a stub's words, or an MCP tool's values by name."""

ProgramName = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]
McpName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]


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
        return self.when in as_line(arguments)


class ToolReply(MockReply):
    """One reply of an MCP tool."""

    given: dict[str, Text] = Field({}, alias="with")
    """Arguments that the call must have, each with exactly this value."""

    @field_validator("when", mode="before")
    @classmethod
    def _not_by_name(cls, when: Any) -> Any:
        if isinstance(when, dict):
            raise ValueError("should be text. To name an argument and its value, write 'with' in place of 'when'")
        return when

    def fits(self, arguments: Arguments) -> bool:
        assert isinstance(arguments, dict)
        texts = {name: value if isinstance(value, str) else as_json(value) for name, value in arguments.items()}
        spellings = (as_line(arguments), json.dumps(arguments, ensure_ascii=False), *texts.values())
        return any(self.when in text for text in spellings) and self.given.items() <= texts.items()


def _one_or_many(replies: Any) -> Any:
    return [replies] if isinstance(replies, dict) else replies


Stub = Annotated[list[MockReply], BeforeValidator(_one_or_many, json_schema_input_type=list[MockReply] | MockReply)]


class MockTool(Spec):
    """An MCP tool, with what the model is told of it."""

    replies: Annotated[
        list[ToolReply], BeforeValidator(_one_or_many, json_schema_input_type=list[ToolReply] | ToolReply)
    ]
    description: Text = ""
    input_schema: dict[str, Any] = Field({})
    """The JSON Schema of its arguments, as the real server gives it. By default it takes any."""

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


def as_line(arguments: Arguments) -> str:
    """Writes a call's arguments as checks see them."""
    return " ".join(arguments) if isinstance(arguments, list) else as_json(arguments)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
