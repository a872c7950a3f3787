"""Keeps secrets out of records, even those that a trial was allowed to see."""

import os
import re
from typing import Any

from .project import Project
from .record import Record

# A shorter value is no secret, and would blank out ordinary words.
_SHORTEST_SECRET = 8
_NOT_TEXT = {"trial", "outcome", "recourse", "kind", "role", "via", "ending", "unavailable"}


class Redactor:
    def __init__(self, project: Project) -> None:
        names = {name for name in os.environ if name.endswith("_API_KEY")}
        names |= {name for needs in project.skills.values() for name in needs.variables}
        names |= {
            model.key_variable for model in (*project.models.values(), project.judge) if model and model.key_variable
        }
        self._names = {os.environ[name]: name for name in names if len(os.environ.get(name, "")) >= _SHORTEST_SECRET}
        self._secret = re.compile("|".join(map(re.escape, sorted(self._names, key=len, reverse=True))))

    def __call__(self, record: Record) -> Record:
        return Record.model_validate(self._clean(record.model_dump())) if self._names else record

    def _clean(self, value: Any, *, free_form: bool = False) -> Any:
        if isinstance(value, str):
            return self._secret.sub(lambda found: f"[{self._names[found[0]]}]", value)
        if isinstance(value, list):
            return [self._clean(item, free_form=free_form) for item in value]
        if isinstance(value, dict):
            return {
                key: item
                if key in _NOT_TEXT and not free_form
                else self._clean(item, free_form=free_form or key == "arguments")
                for key, item in value.items()
            }
        return value
