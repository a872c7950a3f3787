"""Checks on JSON, by value and by schema."""

import asyncio
import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import chain, repeat
from math import isfinite
from typing import Any, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator
from skilltrial import entry_points
from skilltrial.causes import Cause
from skilltrial.errors import FixtureError, MeasurementError

from ...fixtures.fixture import Fixture
from ...fixtures.oracles import Unrounded
from ...fixtures.spec import PLACEHOLDER, Text, parts_of
from ...fixtures.tables import follow
from .check import Evidence, MissingEvidence, Observation, shortened
from .figures import is_rounded, is_same_float
from .patterns import checked_pattern, find
from .text import TextCheck

SCHEMA_SECONDS = 5.0

_FENCED = re.compile(r"```\w*\n(.*?)```", re.DOTALL)
_OPENS_JSON = re.compile(r"\s*(?:\[|\{(?!\{))")
_STRING_OR_VARIABLE = re.compile(rf'"(?>(?:[^"\\]|\\.)*)"?|{PLACEHOLDER.pattern}')


class _JsonCheck(TextCheck):
    at: Text | None = None
    """Look only at this part, such as `items.0.name`."""

    async def examine(self, text: str, evidence: Evidence) -> Observation:
        try:
            document = _parse(text)
        except ValueError as error:
            if (fenced := _FENCED.search(text)) and (inner := await self.examine(fenced[1], evidence)).held:
                raise MissingEvidence(
                    Cause.WRONG_FORMAT, f"the right JSON, but with other text around it: {inner.actual}"
                ) from None
            raise MissingEvidence(Cause.INVALID_JSON, f"not JSON ({error}): {text}") from None
        try:
            return await self.compare(follow(document, self.at) if self.at else document)
        except FixtureError as error:
            raise MissingEvidence(Cause.WRONG_VALUE, str(error)) from None
        except RecursionError:
            raise MissingEvidence(Cause.INVALID_JSON, "the JSON is nested too deeply") from None

    async def compare(self, document: Any) -> Observation:
        raise NotImplementedError


class _Untyped(str):
    """A lone `{{variable}}`. Variables are text, so it stands for that text or for the JSON that it spells."""


class _Unquoted(_Untyped):
    """A `{{variable}}` outside the strings of JSON in quotes. It stands only for the JSON that it spells."""


class JsonValue(_JsonCheck):
    key = "json"
    value: Any = Field(alias="json")
    """The same JSON, whatever its key order and spacing."""

    _means: set[str] = PrivateAttr(set())

    @field_validator("value")
    @classmethod
    def _mark_variables(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cls._mark_variables(item) for key, item in value.items()}
        if isinstance(value, list):
            return [cls._mark_variables(item) for item in value]
        return _Untyped(value) if isinstance(value, str) and PLACEHOLDER.fullmatch(value) else value

    @model_validator(mode="after")
    def _read_quoted(self) -> Self:
        if isinstance(self.value, str) and _OPENS_JSON.match(self.value):
            # A part may as well be a string that looks like JSON.
            self.value = _Untyped(self.value) if self.at else _spelt_by(self.value)
        return self

    @model_validator(mode="after")
    def _not_forgotten(self) -> Self:
        if self.value is None and self.at is None:
            raise ValueError("'json' has no value. Give the JSON to expect, or use 'schema: {}' for any JSON")
        oracles = set(entry_points.names("oracles"))
        for part in parts_of(self.value):
            if isinstance(part, dict) and "in" in part and oracles & part.keys():
                raise ValueError("'json' does not take an oracle. Put it under 'vars', and write '{{NAME}}' here")
        return self

    async def bind(self, fixture: Fixture) -> Self:
        check = self.model_copy()
        check._means = {value for value in fixture.variables.values() if isinstance(value, Unrounded)}
        for part in (part for part in parts_of(self.value) if isinstance(part, _Unquoted)):
            try:
                _parse(part)
            except ValueError:
                problem = f"a variable in 'json' is {shortened(part, 100)!r}, which is not one JSON value"
                raise FixtureError(f"{problem}. If it is text, put double quotes around the variable") from None
        return check

    async def compare(self, document: Any) -> Observation:
        expected = _as_compared(self.value, document)
        return Observation(_same(self.value, document, self._means), _dump(expected), _dump(document))


class JsonSchema(_JsonCheck):
    key = "schema"
    definition: dict[str, Any] = Field(alias="schema")
    """A JSON Schema (2020-12). It can refer only to its own parts."""

    @field_validator("definition")
    @classmethod
    def _valid(cls, definition: dict[str, Any]) -> dict[str, Any]:
        return checked_schema(definition)

    async def compare(self, document: Any) -> Observation:
        problem = await asyncio.to_thread(first_violation, self.definition, document)
        return Observation(not problem, _dump(self.definition), _dump(document), evidence=problem)


def checked_schema(definition: dict[str, Any]) -> dict[str, Any]:
    """Returns a JSON Schema that is safe to apply, or raises `ValueError`."""
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(definition)
    except SchemaError as error:
        raise ValueError(f"not a JSON Schema: {error.message}") from None
    for part in parts_of(definition):
        if isinstance(part, dict):
            # Either would send patterns to an engine that cannot time out.
            if "patternProperties" in part or ("$schema" in part and part is not definition):
                raise ValueError("patternProperties and an inner $schema are not supported. Use propertyNames")
            if isinstance(part.get("pattern"), str):
                checked_pattern(part["pattern"])
    return {key: value for key, value in definition.items() if key != "$schema"}


def first_violation(schema: dict[str, Any], document: Any) -> str:
    from jsonschema import Draft202012Validator, ValidationError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    deadline = time.thread_time() + SCHEMA_SECONDS

    def pattern(validator: Any, wanted: str, instance: Any, _: Any) -> Iterator[ValidationError]:
        if isinstance(instance, str) and not find(wanted, instance):
            yield ValidationError(f"{instance!r} does not match {wanted!r}")

    def reference(*arguments: Any) -> Any:
        if time.thread_time() > deadline:
            raise RecursionError("its references take too long to follow")
        return Draft202012Validator.VALIDATORS["$ref"](*arguments)

    kind = validators.extend(Draft202012Validator, {"pattern": pattern, "$ref": reference, "$dynamicRef": reference})
    try:
        # An empty registry keeps a $ref from fetching anything.
        error = next(kind(schema, registry=Registry()).iter_errors(document), None)
    except (Unresolvable, RecursionError) as fault:
        raise MeasurementError(Cause.CHECK_FAILED, f"The JSON Schema cannot be used: {fault}. Fix its $ref.") from None
    return f"{error.json_path}: {error.message}" if error else ""


def _parse(text: str, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is no JSON value")

    try:
        return json.loads(text, parse_constant=refuse, object_hook=object_hook)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _spelt_by(text: str) -> Any:
    """Reads JSON in quotes before its variables are filled in, so that their values need no escapes."""
    wrapped = _STRING_OR_VARIABLE.sub(lambda part: json.dumps({"\0": part[0]}) if part[0][0] == "{" else part[0], text)
    try:
        return _parse(wrapped, lambda part: _Unquoted(part["\0"]) if "\0" in part else part)
    except ValueError as error:
        problem = f"'json' has {shortened(text, 100)!r}, which is not JSON ({error})"
        raise ValueError(f"{problem}. Write it without the outer quotes, as json: {{total: 5}}") from None


def _dump(document: Any) -> str:
    return json.dumps(document, ensure_ascii=False)


def _stands_for_json(expected: Any, actual: Any) -> bool:
    return isinstance(expected, _Unquoted if isinstance(actual, str) else _Untyped)


def _as_compared(expected: Any, actual: Any) -> Any:
    """Reads each variable's text as the JSON that it stands for, so that it is not shown escaped a second time."""
    if _stands_for_json(expected, actual):
        with suppress(ValueError):
            return _parse(expected)
    if isinstance(expected, dict):
        found = actual if isinstance(actual, dict) else {}
        return {key: _as_compared(value, found.get(key)) for key, value in expected.items()}
    if isinstance(expected, list):
        items = chain(actual if isinstance(actual, list) else (), repeat(None))
        return list(map(_as_compared, expected, items))
    return expected


def _same(expected: Any, actual: Any, means: set[str]) -> bool:
    if isinstance(expected, _Untyped) and expected in means and type(actual) in (int, float):
        return is_rounded(Decimal(repr(actual)), Decimal(expected))
    if _stands_for_json(expected, actual):
        try:
            expected = _parse(expected)
        except ValueError:
            return False
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(_same(expected[key], actual[key], means) for key in expected)
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(partial(_same, means=means), expected, actual))
    if type(actual) is float and type(expected) in (int, float) and isfinite(actual):
        return is_same_float(Decimal(repr(actual)), Decimal(repr(expected)))
    return expected == actual and isinstance(expected, bool) == isinstance(actual, bool)
