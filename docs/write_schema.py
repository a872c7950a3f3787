"""Prints the JSON Schema of trials.yaml, for editors. `make docs` saves it as docs/trials.schema.json."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from skilltrial.harness.suites.loading import TrialsFile


class _Untitled(GenerateJsonSchema):
    """Leaves out each field's title, which would only repeat its name."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def trials_schema() -> dict[str, Any]:
    return {"$schema": _Untitled.schema_dialect, **TrialsFile.model_json_schema(schema_generator=_Untitled)}


if __name__ == "__main__":
    print(json.dumps(trials_schema(), indent=1))
