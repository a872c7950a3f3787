"""Checks on a text: exact, partial, by pattern and by number."""

import asyncio
import re
from decimal import MAX_EMAX, Context, Decimal
from typing import TYPE_CHECKING, Self

from pydantic import Field, field_validator
from skilltrial.causes import Cause
from skilltrial.errors import FixtureError

from ...fixtures.fixture import Fixture
from ...fixtures.oracles import Expected
from .check import Observation
from .patterns import Pattern, find
from .subject import TextCheck

if TYPE_CHECKING:
    from .evidence import Evidence

_WIDE = Context(Emax=MAX_EMAX)  # A million digits must not overflow.
# A longer run of digits may well be part of a hash or an id.
_AMOUNT = re.compile(r"-?(?:\d{1,7}|\d+(?P<fraction>\.\d+))")
_NUMBER = re.compile(
    r"(?<![\w.])([-−]?)[$€£¥]?((?:[0-9]{1,3}(?:,[0-9]{3})++(?![0-9])|[0-9]++|(?=\.[0-9]))(?:\.[0-9]++)?"
    r"(?:[eE][-+]?[0-9]{1,3}\b)?)"
)


class Equals(TextCheck):
    key = "equals"
    equals: Expected
    """The whole text, apart from white space at its ends."""
    ignore_case: bool = False

    async def examine(self, text: str, evidence: "Evidence") -> Observation:
        expected, actual = str(self.equals).strip(), text.strip()
        held = expected.casefold() == actual.casefold() if self.ignore_case else expected == actual
        padded = not held and expected and _holds_word(actual.casefold(), expected.casefold())
        return Observation(held, expected, actual, cause=Cause.WRONG_FORMAT if padded else None)


class Contains(TextCheck):
    key = "contains"
    contains: Expected
    """Somewhere in the text. A number is not found inside another: 15 does not contain 5."""
    ignore_case: bool = False

    @field_validator("contains")
    @classmethod
    def _not_blank(cls, contains: Expected) -> Expected:
        if contains == "":
            raise FixtureError("'contains' has an empty value, which every text contains")
        return contains

    async def bound(self, fixture: Fixture) -> Self:
        check = await super().bound(fixture)
        self._not_blank(check.contains)
        return check

    async def examine(self, text: str, evidence: "Evidence") -> Observation:
        expected = str(self.contains)
        if amount := _AMOUNT.fullmatch(expected):
            held = _holds_amount(text, amount, is_prose=self.reads_answer and self.of == "answer")
        else:
            held = expected.casefold() in text.casefold() if self.ignore_case else expected in text
        return Observation(held, expected, text)


class Regex(TextCheck):
    key = "regex"
    regex: Pattern
    """Found anywhere in the text. Flags go inside it: `(?i)`, `(?m)`, `(?s)`."""
    times: int | None = Field(None, ge=0)
    """Exactly this many matches."""

    async def examine(self, text: str, evidence: "Evidence") -> Observation:
        matches = await asyncio.to_thread(find, self.regex, text, (self.times or 0) + 1)
        held = bool(matches) if self.times is None else len(matches) == self.times
        return Observation(held, str(self.regex), text, evidence=", ".join(matches))


class Near(TextCheck):
    key = "number"
    number: Expected
    """The one number in the text. Words, a currency sign and commas between thousands may surround it."""
    tolerance: float = Field(0, ge=0, allow_inf_nan=False)
    """The largest difference allowed."""
    among_others: bool = False
    """Let the text hold other numbers too."""

    @field_validator("number")
    @classmethod
    def _numeric(cls, number: Expected) -> Expected:
        if isinstance(number, str) and "{{" not in number:
            _expected_number(number)
        return number

    async def bound(self, fixture: Fixture) -> Self:
        check = await super().bound(fixture)
        _expected_number(str(check.number))
        return check

    async def examine(self, text: str, evidence: "Evidence") -> Observation:
        expected, tolerance = _expected_number(str(self.number)), Decimal(repr(self.tolerance))
        numbers = {Decimal(("-" if sign else "") + digits.replace(",", "")) for sign, digits in _NUMBER.findall(text)}
        close = {number for number in numbers if _WIDE.subtract(number, expected).copy_abs() <= tolerance}
        held = bool(close) and (self.among_others or close == numbers)
        shown = f"{self.number} ± {self.tolerance:g}" if self.tolerance else str(self.number)
        return Observation(held, shown, text, cause=Cause.WRONG_FORMAT if close else None)


def _expected_number(text: str) -> Decimal:
    if not re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?", text.strip()):
        raise FixtureError(f"'{text}' is not a number. Write it as 1234.5")
    return Decimal(text)


def _holds_amount(text: str, amount: re.Match[str], *, is_prose: bool) -> bool:
    """Outside prose, a dash before it may start an option and a comma may end a CSV cell."""
    before = r"(?<!\d)(?<!\d\.)"
    if is_prose:
        before += r"(?<!(?<![\w-])[-−])(?<!(?<![\w-])[-−][$€£¥])(?!(?<=\d,)\d{3}\b)"
    after = r"\d*[1-9]" if amount["fraction"] else r"\d|\.\d*[1-9]|,\d{3}\b"
    return bool(re.search(rf"{before}{re.escape(amount[0])}(?!{after})", text))


def _holds_word(text: str, word: str) -> bool:
    return len(word) < 10_000 and bool(re.search(rf"(?<!\w)(?<!\d\.){re.escape(word)}(?!\w|\.\d)", text))
