"""Asks the model that plays a case's user and its tools, and counts what that costs."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.providers.conversation import Conversation, Model, UserText
from ..checks.check import shortened
from ..record import Record

T = TypeVar("T")


@dataclass(frozen=True)
class Role(Generic[T]):
    """Someone or something that a model can play."""

    name: str
    instructions: str
    fields: dict[str, str]
    """The JSON type of each field of its reply."""
    read: Callable[[object], T | None]
    """Reads that JSON, or returns None if it is unclear."""
    fault: Cause


@dataclass(frozen=True)
class Player:
    model: Model
    record: Record

    async def ask(self, role: Role[T], texts: list[str]) -> T:
        """Gets the role's next reply. An unclear one is asked for once more, and is then an error."""
        properties = {name: {"type": kind} for name, kind in role.fields.items()}
        schema = {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}
        who, said = f"The model that plays {role.name}, {self.model.name},", ""
        for reminder in ([], ["Reply with the JSON object alone."]):
            question = UserText("\n\n".join([*texts, *reminder]))
            try:
                reply = await self.model.reply(Conversation(role.instructions, items=[question], schema=schema))
            except MeasurementError as error:
                raise MeasurementError(role.fault, f"{who} failed: {error}", retry=error.retry) from error
            self.record.judge_usage += reply.usage
            said = reply.text
            with suppress(ValueError, RecursionError):
                found = role.read(json.loads(said[said.find("{") : said.rfind("}") + 1], strict=False))
                if reply.stop == "complete" and found is not None:
                    return found
        advice = f"Name a stronger one with --judge. It said: {shortened(said, 300)}"
        raise MeasurementError(role.fault, f"{who} gave no usable reply. {advice}")
