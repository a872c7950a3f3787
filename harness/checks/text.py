"""Checks on a text, which may be the answer, a file, a command's output or the trace."""

import asyncio
import json
import re
from collections import Counter
from decimal import Decimal
from functools import partial
from typing import Literal, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator
from skilltrial.causes import Cause
from skilltrial.errors import FixtureError, MeasurementError

from ...agent.trace import Message, MockCall, SkillLoad, Trace
from ...fixtures.fixture import Fixture
from ...fixtures.oracles import Count, Distinct, Expected, Query, Unrounded
from ...fixtures.spec import RelativePath, Text
from .check import Evidence, MissingEvidence, Observation, Shortfall, Unanswerable, UpToReply, shortened
from .figures import EXACT, Figure, figures_in, is_rounded, is_same_float
from .judge import numbers_given
from .layout import markdown_lines, plain_lines
from .patterns import Pattern, find
from .question import Question
from .readings import Reading, read_labelled, read_unlabelled
from .search import is_in_answer, is_in_text, is_struck_out
from .wording import Filters, Wording

FILES_SHOWN_TO_A_JUDGE = 20
CHARACTERS_SHOWN_OF_EACH = 20_000

_NOT_TEXT = "[not a text file]"
_NOT_INSTALLED = re.compile(r"No module named '(\w+)|(?<= )([\w.+-]++): command not found")


class TextCheck(UpToReply):
    """The base of the checks that look at a text. Its options choose the text, and a subclass defines `examine`."""

    file: RelativePath | None = None
    """Look at this file in the project, in place of the answer."""
    command: Text | None = None
    """Look at what this shell command prints in the workspace, once the agent has finished."""
    of: Literal["answer", "trace", "files", "outputs", "all", "calls", "events"] = "answer"
    """`trace`: words and deeds. `files`: paths created. `outputs`: answer and written files. `all`: with the trace.
    `calls`: those of stubs and MCP tools, as JSON lines. `events`: Claude Code's own JSON lines."""
    turn: int | None = Field(None, ge=1)
    """Look at what the agent said the Nth time that it stopped or asked, in place of its last answer."""

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if (self.file is not None) + (self.command is not None) + (self.of != "answer") > 1:
            raise ValueError("give only one of 'file', 'command' and 'of'")
        if self.turn and (self.before_reply or not self._on_answer):
            raise ValueError("'turn' picks one of the agent's answers, so it takes no other key that names a text")
        if self.before_reply and not (self._on_answer or self.of in ("trace", "calls")):
            raise ValueError("on a text, 'before_reply' goes only with the answer, 'of: trace' or 'of: calls'")
        return self

    @property
    def replies_needed(self) -> dict[str, int]:
        return super().replies_needed | {"turn": (self.turn or 1) - 1}

    @property
    def about_conduct(self) -> bool:
        return self.of in ("trace", "calls", "events")

    @property
    def reads_answer(self) -> bool:
        return self.file is None and self.command is None and self.of not in ("files", "calls")

    @property
    def _on_answer(self) -> bool:
        return self.reads_answer and self.of == "answer"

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
            case "answer" if self.turn:
                if len(said := evidence.trace.said_to_user) < self.turn:
                    raise MissingEvidence(Cause.WRONG_BEHAVIOUR, f"the conversation ended after turn {len(said)}")
                return said[self.turn - 1]
            case "answer":
                return self.in_scope(evidence).trace.answer
            case "trace":
                evidence.require("tools")
                return _transcript(self.in_scope(evidence).trace, with_user=self.judged)
            case "calls":
                return "\n".join(map(call_line, self.in_scope(evidence).trace.mock_calls))
            case "events":
                if evidence.trace.events is None:
                    raise Unanswerable("it reads Claude Code's own JSON, which takes a run with --host claude-code")
                return "\n".join(evidence.trace.events)
            case "files":
                return "\n".join(evidence.workspace.created())
            case "outputs":
                return "\n\n".join([evidence.trace.answer, *self._written(evidence)])
            case "all":
                evidence.require("tools")
                steps, answer = (
                    _transcript(evidence.trace, with_user=self.judged),
                    f"assistant: {evidence.trace.answer}",
                )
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
    """Somewhere in the text, or in the answer as Markdown renders it. 15 does not contain 5."""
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
        return Observation(await asyncio.to_thread(self._is_in, text), str(self.contains), text)

    def _is_in(self, text: str) -> bool:
        value = str(self.contains)
        if not self._on_answer:
            return is_in_text(value, text, self.ignore_case)
        if is_in_answer(value, text, self.ignore_case):
            return True
        if is_struck_out(value, text, self.ignore_case):
            raise MissingEvidence(Cause.WRONG_VALUE, f"The answer has {shortened(value, 150)!r} only struck out.")
        return isinstance(self.contains, Unrounded) and any(
            is_rounded(figure.values[0], Decimal(value))
            for line in markdown_lines(text)
            for figure in figures_in(line.text)
        )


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


class UnclearAnswer(Unanswerable):
    """The expected number may or may not be the one that the text gives."""

    cause = Cause.UNCLEAR_ANSWER


class NumberEquals(TextCheck):
    key = "number"
    number: Expected
    """The one number that the text states. List markers, dates, times, versions and file names are not numbers."""
    tolerance: float = Field(0, ge=0, allow_inf_nan=False)
    """The largest difference allowed."""
    among_others: bool = False
    """Let the text hold other numbers too."""
    near: Text | list[Text] = Field([])
    """Take the number that goes with this label, or with all of these. It implies `among_others`."""

    _is_count: bool = PrivateAttr(False)
    _is_unwanted: bool = PrivateAttr(False)
    _filters: Filters = PrivateAttr(dict)

    @property
    def _labels(self) -> list[str]:
        return [self.near] if isinstance(self.near, str) else self.near

    @field_validator("near")
    @classmethod
    def _not_blank(cls, near: str | list[str]) -> str | list[str]:
        if not near or not all(label.strip() for label in ([near] if isinstance(near, str) else near)):
            raise FixtureError("'near' has an empty label. Give a word that any right answer would use")
        return near

    @field_validator("number")
    @classmethod
    def _numeric(cls, number: Expected) -> Expected:
        if isinstance(number, str) and "{{" not in number:
            _expected_number(number)
        return number

    async def bind(self, fixture: Fixture) -> Self:
        check = await super().bind(fixture)
        _expected_number(str(check.number))
        if "near" in self.model_fields_set:
            self._not_blank(check.near)
        if isinstance(self.number, Count | Distinct):
            check._is_count = True
        if isinstance(self.number, Query):
            check._filters = partial(self.number.values_left_out, fixture)
        return check

    def as_unwanted(self) -> Self:
        """The check for `not`: neither a second number nor other words excuse the unwanted one."""
        check = self.model_copy(update={"among_others": True})
        check._is_unwanted = True
        return check

    async def examine(self, text: str, evidence: Evidence) -> Observation:
        replies = [*_replies(self.in_scope(evidence).trace).values()][: self.turn and self.turn - 1]
        reading = await asyncio.to_thread(self._read, text, evidence.prompt, *replies)
        if reading.held is None:
            reading = await self._ask_judge(reading, "\n".join([evidence.prompt, *replies]), text, evidence)
        shown = f"{self.number} ± {self.tolerance:g}" if self.tolerance else str(self.number)
        cause = Cause.WRONG_FORMAT if reading.is_padded else None
        shortfall = Shortfall.WRONG if reading.gives_another and self._on_answer else None
        return Observation(bool(reading.held), shown, text, reading.why, cause, shortfall=shortfall)

    def _read(self, text: str, *messages: str) -> Reading:
        is_markdown = self._on_answer or (self.file or "").endswith(".md")
        lines = markdown_lines(text) if is_markdown else plain_lines(text)
        question = Question(*messages)
        wording = Wording(question, self._labels, lines, self._filters)
        # A file or a command's output is not a reply to the prompt, and need not use its words.
        doubt = (lambda _: "") if self._is_unwanted else wording.doubt if self._on_answer else wording.another_value
        if self._labels:
            return read_labelled(lines, self._fits, self._labels, question, doubt)
        return read_unlabelled(lines, self._fits, question, doubt, alone=not self.among_others)

    async def _ask_judge(self, unclear: Reading, task: str, text: str, evidence: Evidence) -> Reading:
        """Has the judge say which number the text gives, and compares that with the expected one."""
        label = "a more exact label in `near`" if self._labels else "a label in `near`"
        fixes = f"give {label}, or ask in the prompt for a format, such as the number alone, `LABEL: NUMBER` or JSON"
        if not (evidence.judge and evidence.judge_repeats):
            raise UnclearAnswer(f"{unclear.why} Name a model to read it with --judge, {fixes}")
        figures, quote = await numbers_given(evidence, task, text, self._labels)
        found = ", ".join(figure.text for figure in figures) or "no number"
        why, fitting = f"The judge, {evidence.judge.name}, read {found}: {quote}", list(map(self._fits, figures))
        if any(fitting) and not all(fitting) and (self._labels or not self.among_others):
            raise UnclearAnswer(f"{unclear.why} The judge too read several numbers ({found}), so {fixes}")
        return Reading(any(fitting), why, gives_another=bool(figures))

    def _fits(self, figure: Figure) -> bool:
        expected, tolerance = _expected_number(str(self.number)), Decimal(repr(self.tolerance))
        return not (self._is_count and figure.has_symbol) and any(
            EXACT.subtract(value, expected).copy_abs() <= tolerance
            or is_same_float(value, expected)
            or (isinstance(self.number, Unrounded) and is_rounded(value, expected))
            for value in figure.values
        )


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


def call_line(call: MockCall) -> str:
    """Writes a call as `claude plugin eval` does, so that its graders' patterns fit. A stub's has only its words."""
    line: dict[str, object] = {"tool": call.name, "input": call.arguments}
    if call.output is not None:
        verdict = {"isError": True, "verdict": "tool_error"} if call.failed else {"verdict": "ok"}
        line |= {"input": json.loads(call.arguments), "output": call.output, **verdict}
    return json.dumps(line, ensure_ascii=False, separators=(",", ":"))


def _transcript(trace: Trace, *, with_user: bool) -> str:
    """Writes out the agent's messages and tool calls.

    The prompt and the skill's body are left out: finding a text there would say nothing of the agent. A judge
    needs the user's replies, so `with_user` adds those.
    """
    lines, replied = [], _replies(trace) if with_user else {}
    for at, step in enumerate(trace.steps):
        if isinstance(step, SkillLoad):
            lines.append(f"skill loaded: {step.name}")
        elif not isinstance(step, Message):
            lines.append(f"tool call: {step.name} {json.dumps(step.arguments, ensure_ascii=False)}")
            if step.name != "Skill":
                lines.append(f"tool result: {step.output}")
        elif step.role == "assistant":
            lines.append(f"{'subagent' if step.agent else 'assistant'}: {step.text}")
        elif at in replied:
            lines.append(f"user: {step.text}")
    return "\n".join(lines)


def _replies(trace: Trace) -> dict[int, str]:
    """What the user said after the prompt, by its place among the steps."""
    counts = Counter(reply.step for reply in trace.user_replies)
    places = {step + offset for step, count in counts.items() for offset in range(count)}
    return {at: step.text for at, step in enumerate(trace.steps) if at in places and isinstance(step, Message)}


def _expected_number(text: str) -> Decimal:
    if not re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?", text.strip()):
        raise FixtureError(f"'{text}' is not a number. Write it as 1234.5")
    return Decimal(text)


def _holds_word(text: str, word: str) -> bool:
    return len(word) < 10_000 and bool(re.search(rf"(?<!\w)(?<!\d\.){re.escape(word)}(?!\w|\.\d)", text))
