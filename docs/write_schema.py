"""Prints the JSON Schema of trials.yaml, for editors. `make docs` saves it as docs/trials.schema.json."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from skilltrial import entry_points
from skilltrial.fixtures.spec import Spec


class _Untitled(GenerateJsonSchema):
    """Leaves out each field's title, which would only repeat its name."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def trials_schema() -> dict[str, Any]:
    """Describes the built-in kinds alone, whatever is installed."""
    # Only the schema needs the docstring under each field, which is slow to find. A model looks as it is defined.
    Spec.model_config["use_attribute_docstrings"] = True
    from skilltrial.fixtures.kinds import load_kind
    from skilltrial.harness.suites.loading import TrialsFile

    groups = ("checks", "generators", "oracles")
    kinds = [load_kind(group, name) for group in groups for name in entry_points.names(group, built_in=True)]
    _, schema = models_json_schema(
        [(model, "validation") for model in (TrialsFile, *kinds)], schema_generator=_Untitled
    )
    # Editors follow only plain references.
    schema = json.loads(json.dumps(schema).replace('"$dynamicRef"', '"$ref"'))
    top = schema["$defs"].pop("TrialsFile")
    return {"$schema": _Untitled.schema_dialect, **schema, **top}


if __name__ == "__main__":
    print(json.dumps(trials_schema(), indent=1))
