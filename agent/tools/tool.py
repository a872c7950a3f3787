"""Defines what a tool is, and makes one from a pydantic class."""

import inspect
from abc import abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

from pydantic import BaseModel, ValidationError

from ..providers.conversation import Image, ToolSpec
from ..sandbox import Sandbox
from ..trace import Rejection, ToolUse


@dataclass(frozen=True)
class ToolOutput:
    """What a tool call gave: the text for the model, and the facts for the trace."""

    text: str
    failed: bool = False
    exit_code: int | None = None
    timed_out: bool = False
    images: tuple[Image, ...] = ()
    exceeded: str | None = None
    rejected: Rejection | None = None

    def record_in(self, use: ToolUse) -> None:
        """Copies this result into the trace's step for the call."""
        use.output, use.failed, use.exit_code = self.text, self.failed, self.exit_code
        use.timed_out, use.exceeded, use.rejected = self.timed_out, self.exceeded, self.rejected


class Tool(Protocol):
    """What the agent's loop needs of a tool."""

    @property
    def spec(self) -> ToolSpec: ...

    async def __call__(self, arguments: dict[str, Any], sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        """Runs a call. A model's mistake gives a failed output; a failure of the machine raises `MeasurementError`."""
        ...


MAX_OUTPUT = 30_000
"""How much of a command's output goes to the model."""


class ToolDefinition(BaseModel, defer_build=True):
    """Defines a tool: a subclass's name and docstring go to the model, and its fields are the parameters."""

    @abstractmethod
    async def run(self, sandbox: Sandbox, seconds_left: float) -> ToolOutput: ...


class TypedTool:
    """Makes a `Tool` of a `ToolDefinition`, validating each call's arguments."""

    def __init__(self, definition: type[ToolDefinition]) -> None:
        self._definition = definition

    @property
    def spec(self) -> ToolSpec:
        return _spec_of(self._definition)

    async def __call__(self, arguments: dict[str, Any], sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        try:
            # Some models send null for every parameter that they do not use.
            call = self._definition.model_validate(
                {name: value for name, value in arguments.items() if value is not None}
            )
        except ValidationError as error:
            return invalid_arguments(error)
        try:
            return await call.run(sandbox, seconds_left)
        except OSError as error:
            return ToolOutput(f"{error.filename}: {error.strerror}", failed=True)


def invalid_arguments(error: ValidationError) -> ToolOutput:
    problems = "; ".join(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
    return ToolOutput(f"Invalid arguments. {problems}", failed=True)


def missing_argument(name: str) -> ToolOutput:
    return ToolOutput(f"Invalid arguments. {name}: Field required", failed=True)


TEXT = {"type": "string"}
"""The JSON Schema of a string."""


def object_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    """Writes the JSON Schema of an object, which must have the first of its properties."""
    return {"type": "object", "properties": properties, "required": list(properties)[:1]}


@cache
def _spec_of(definition: type[ToolDefinition]) -> ToolSpec:
    schema = definition.model_json_schema()
    properties = {
        name: {key: value for key, value in field.items() if key in ("type", "enum", "description")}
        for name, field in schema["properties"].items()
    }
    parameters = {"type": "object", "properties": properties, "required": schema["required"]}
    return ToolSpec(definition.__name__, inspect.getdoc(definition) or "", parameters)
