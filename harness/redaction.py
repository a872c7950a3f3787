"""Keeps secrets out of records, even those that a trial was allowed to see."""

import os
from typing import Any

from .record import Record
from .settings import Settings

# A shorter value is no secret, and would blank out ordinary words.
_SHORTEST_SECRET = 8
_SHORTEST_PIECE = 16
_NOT_TEXT = {
    "trial",
    "outcome",
    "cause",
    "recourse",
    "rejected",
    "exceeded",
    "kind",
    "role",
    "via",
    "ending",
    "unavailable",
}


class Redactor:
    def __init__(self, settings: Settings) -> None:
        names = {name for name in os.environ if name.endswith("_API_KEY")}
        names |= {name for needs in settings.skills.values() for name in needs.variables}
        for model in filter(None, (*settings.models.values(), settings.judge)):
            names.update(model.header_variables, filter(None, [model.key_variable]))
        # A key that was pasted with a line break is sent, and so repeated, without it.
        values = {os.environ.get(name, "").strip(): name for name in names}
        self._names = {value: name for value, name in values.items() if len(value) >= _SHORTEST_SECRET}

    def __call__(self, record: Record) -> Record:
        return Record.model_validate(self._clean(record.model_dump())) if self._names else record

    def _clean(self, value: Any, *, free_form: bool = False) -> Any:
        if isinstance(value, str):
            for secret in sorted(self._names, key=len, reverse=True):
                value = _without(secret, value, f"[{self._names[secret]}]")
            return value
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


def _without(secret: str, text: str, mark: str) -> str:
    """Takes out the secret, and either end of it, since long texts are shortened wherever the cut falls."""
    if secret[:_SHORTEST_PIECE] not in text and secret[-_SHORTEST_PIECE:] not in text:
        return text
    for size in range(len(secret), min(len(secret), _SHORTEST_PIECE) - 1, -1):
        text = text.replace(secret[:size], mark).replace(secret[-size:], mark)
    return text
