"""Makes a tool of a class: its name and docstring describe the tool, and its fields are the parameters."""

import inspect
from abc import abstractmethod
from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError

from ..providers.conversation import ToolSpec
from ..sandbox import Sandbox
from .tool import ToolOutput

MAX_OUTPUT = 30_000


class Call(BaseModel, defer_build=True):
    @abstractmethod
    async def run(self, sandbox: Sandbox, seconds_left: float) -> ToolOutput: ...


class TypedTool:
    def __init__(self, call: type[Call]) -> None:
        self._call = call

    @property
    def spec(self) -> ToolSpec:
        return _spec_of(self._call)

    async def __call__(self, arguments: dict[str, Any], sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        try:
            # Some models send null for every parameter that they do not use.
            call = self._call.model_validate({name: value for name, value in arguments.items() if value is not None})
        except ValidationError as error:
            problems = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
            return ToolOutput(f"Invalid arguments. {problems}", failed=True)
        try:
            return await call.run(sandbox, seconds_left)
        except OSError as error:
            return ToolOutput(f"{error.filename}: {error.strerror}", failed=True)


@cache
def _spec_of(call: type[Call]) -> ToolSpec:
    schema = call.model_json_schema()
    properties = {
        name: {key: value for key, value in field.items() if key in ("type", "enum", "description")}
        for name, field in schema["properties"].items()
    }
    parameters = {"type": "object", "properties": properties, "required": schema["required"]}
    return ToolSpec(call.__name__, inspect.getdoc(call) or "", parameters)
