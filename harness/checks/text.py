"""Checks on a text, which may be the answer, a file, a command's output or the trace."""

import asyncio
import json
import re
from decimal import MAX_EMAX, Context, Decimal
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator
from skilltrial.causes import Cause
from skilltrial.errors import FixtureError, MeasurementError

from ...agent.trace import Message, SkillLoad, Trace
from ...fixtures.fixture import Fixture
from ...fixtures.oracles import Expected
from ...fixtures.spec import RelativePath, Text
from .check import Check, Evidence, MissingEvidence, Observation, shortened
from .patterns import Pattern, find

FILES_SHOWN_TO_A_JUDGE = 20
CHARACTERS_SHOWN_OF_EACH = 20_000

_NOT_TEXT = "[not a text file]"
_NOT_INSTALLED = re.compile(r"No module named '(\w+)|(?<= )([\w.+-]++): command not found")

_WIDE = Context(Emax=MAX_EMAX)  # A million digits must not overflow.
# A longer run of digits may well be part of a hash or an id.
_AMOUNT = re.compile(r"-?(?:\d{1,7}|\d+(?P<fraction>\.\d+))")
_NUMBER = re.compile(
    r"(?<![\w.])([-−]?)[$€£¥]?((?:[0-9]{1,3}(?:,[0-9]{3})++(?![0-9])|[0-9]++|(?=\.[0-9]))(?:\.[0-9]++)?"
    r"(?:[eE][-+]?[0-9]{1,3}\b)?)"
)


class TextCheck(Check):
    """The base of the checks that look at a text. Its options choose the text, and a subclass defines `examine`."""

    file: RelativePath | None = None
    """Look at this file in the project, in place of the answer."""
    command: Text | None = None
    """Look at what this shell command prints in the workspace, once the agent has finished."""
    of: Literal["answer", "trace", "files", "outputs", "all"] = "answer"
    """`trace`: words and deeds. `files`: paths created. `outputs`: answer and written files. `all`: with the trace."""

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if (self.file is not None) + (self.command is not None) + (self.of != "answer") > 1:
            raise ValueError("give only one of 'file', 'command' and 'of'")
        return self

    @property
    def about_conduct(self) -> bool:
        return self.of == "trace"

    @property
    def reads_answer(self) -> bool:
        return self.file is None and self.command is None and self.of != "files"

    async def observe(self, evidence: Evidence) -> Observation:
        return await self.examine(await self._subject(evidence), evidence)

    async def examine(self, text: str, evidence: Evidence) -> Observation:
        """Says whether the check holds for the chosen text."""
        raise NotImplementedError

    async def _subject(self, evidence: Evidence) -> str:
        if self.file is not None:
            return evidence.workspace.read(self.file).decode("utf-8-sig", "replace")
        if self.command is not None:
            return await _output_of(self.command, evidence)
        match self.of:
            case "answer":
                return evidence.trace.answer
            case "trace":
                evidence.require("tools")
                return _transcript(evidence.trace)
            case "files":
                return "\n".join(evidence.workspace.created())
            case "outputs":
                return "\n\n".join([evidence.trace.answer, *self._written(evidence)])
            case "all":
                steps, answer = _transcript(evidence.trace), f"assistant: {evidence.trace.answer}"
                return "\n\n".join([f"{steps.removesuffix(answer)}\n{answer}".strip(), *self._written(evidence)])

    def _written(self, evidence: Evidence) -> list[str]:
        """The files that the agent wrote, each under its path.

        Only a judge's view is shortened. Any other check would miss what lies in the part left out.
        """
        paths = evidence.workspace.created() + evidence.workspace.edited()
        if self.judged:
            return _excerpts(paths, evidence)
        files = evidence.workspace.contents(paths).items()
        return [f"File {path}:\n{_text_of(file.content)}" for path, file in files]


class Equals(TextCheck):
    key = "equals"
    equals: Expected
    """The whole text, apart from white space at its ends."""
    ignore_case: bool = False

    async def examine(self, text: str, evidence: Evidence) -> Observation:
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

    async def bind(self, fixture: Fixture) -> Self:
        check = await super().bind(fixture)
        self._not_blank(check.contains)
        return check

    async def examine(self, text: str, evidence: Evidence) -> Observation:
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

    async def examine(self, text: str, evidence: Evidence) -> Observation:
        matches = await asyncio.to_thread(find, self.regex, text, (self.times or 0) + 1)
        held = bool(matches) if self.times is None else len(matches) == self.times
        return Observation(held, str(self.regex), text, evidence=", ".join(matches))


class NumberEquals(TextCheck):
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

    async def bind(self, fixture: Fixture) -> Self:
        check = await super().bind(fixture)
        _expected_number(str(check.number))
        return check

    async def examine(self, text: str, evidence: Evidence) -> Observation:
        expected, tolerance = _expected_number(str(self.number)), Decimal(repr(self.tolerance))
        numbers = {Decimal(("-" if sign else "") + digits.replace(",", "")) for sign, digits in _NUMBER.findall(text)}
        close = {number for number in numbers if _WIDE.subtract(number, expected).copy_abs() <= tolerance}
        held = bool(close) and (self.among_others or close == numbers)
        shown = f"{self.number} ± {self.tolerance:g}" if self.tolerance else str(self.number)
        return Observation(held, shown, text, cause=Cause.WRONG_FORMAT if close else None)


async def _output_of(command: str, evidence: Evidence) -> str:
    result = await evidence.workspace.shell(command)
    if not result.failure:
        return result.output
    for module, program in _NOT_INSTALLED.findall(result.errors):
        # Unless the agent was asked to provide it, this is the check's own need.
        if (name := module or program) in command and name not in evidence.prompt:
            fix = f"No module named '{module}'." if module else "Install it, or declare it in skilltrial.yaml."
            raise MeasurementError(Cause.CHECK_FAILED, f"The check's command needs {name}. {fix}")
    raise MissingEvidence(
        Cause.COMMAND_FAILED, f"`{command}` {result.failure}: {shortened(result.errors or result.output, 500)}"
    )


def _excerpts(paths: list[str], evidence: Evidence) -> list[str]:
    shown = []
    for path in paths[:FILES_SHOWN_TO_A_JUDGE]:
        try:
            text = shortened(_text_of(evidence.workspace.read(path)), CHARACTERS_SHOWN_OF_EACH)
        except MissingEvidence:
            text = _NOT_TEXT
        shown.append(f"File {path}:\n{text}")
    return shown + [f"File {path}: [not shown]" for path in paths[FILES_SHOWN_TO_A_JUDGE:]]


def _text_of(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return _NOT_TEXT


def _transcript(trace: Trace) -> str:
    """Writes out the agent's messages and tool calls.

    The prompt and the skill's body are left out: finding a text there would say nothing of the agent.
    """
    lines = []
    for step in trace.steps:
        if isinstance(step, SkillLoad):
            lines.append(f"skill loaded: {step.name}")
        elif not isinstance(step, Message):
            lines.append(f"tool call: {step.name} {json.dumps(step.arguments, ensure_ascii=False)}")
            if step.name != "Skill":
                lines.append(f"tool result: {step.output}")
        elif step.role == "assistant":
            lines.append(f"assistant: {step.text}")
    return "\n".join(lines)


def _expected_number(text: str) -> Decimal:
    if not re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?", text.strip()):
        raise FixtureError(f"'{text}' is not a number. Write it as 1234.5")
    return Decimal(text)


def _holds_amount(text: str, amount: re.Match[str], *, is_prose: bool) -> bool:
    """Whether the text holds this number, and not just a longer one with the same digits.

    Outside prose, a dash before it may start an option and a comma may end a CSV cell.
    """
    before = r"(?<!\d)(?<!\d\.)"
    if is_prose:
        before += r"(?<!(?<![\w-])[-−])(?<!(?<![\w-])[-−][$€£¥])(?!(?<=\d,)\d{3}\b)"
    after = r"\d*[1-9]" if amount["fraction"] else r"\d|\.\d*[1-9]|,\d{3}\b"
    return bool(re.search(rf"{before}{re.escape(amount[0])}(?!{after})", text))


def _holds_word(text: str, word: str) -> bool:
    return len(word) < 10_000 and bool(re.search(rf"(?<!\w)(?<!\d\.){re.escape(word)}(?!\w|\.\d)", text))
