"""The JSON Schema of trials.yaml, for editors. Run as a module, it prints docs/trials.schema.json."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from ...fixtures.spec import Spec
from .native import TrialsFile


class _Described(GenerateJsonSchema):
    """Pydantic can read the docstrings of fields itself, but only on import, where it would slow every run."""

    def model_schema(self, schema: Any) -> dict[str, Any]:
        result, model = super().model_schema(schema), schema["cls"]
        for owner in reversed([base for base in model.__mro__ if issubclass(base, Spec)]):
            for name, text in _docstrings(owner):
                if field := model.model_fields.get(name):
                    result["properties"][field.alias or name]["description"] = text
        return result

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _docstrings(owner: type) -> Iterator[tuple[str, str]]:
    [definition] = ast.parse(inspect.getsource(owner)).body
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, text


def trials_schema() -> dict[str, Any]:
    return {"$schema": _Described.schema_dialect, **TrialsFile.model_json_schema(schema_generator=_Described)}


if __name__ == "__main__":
    print(json.dumps(trials_schema(), indent=1))
