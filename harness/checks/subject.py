"""The text that a check looks at: the answer, a file, a command's output, or the trace."""

import json
import re
from typing import TYPE_CHECKING, Literal, Self

from pydantic import model_validator
from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.trace import Message, SkillLoad, Trace
from ...fixtures.spec import RelativePath, Text
from .check import Absent, Check, Observation, shortened

if TYPE_CHECKING:
    from .evidence import Evidence

FILES_SHOWN_TO_A_JUDGE = 20
CHARACTERS_SHOWN_OF_EACH = 20_000

_NOT_TEXT = "[not a text file]"
_NOT_INSTALLED = re.compile(r"No module named '(\w+)|(?<= )([\w.+-]++): command not found")


class TextCheck(Check):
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

    async def observe(self, evidence: "Evidence") -> Observation:
        return await self.examine(await self._subject(evidence), evidence)

    async def examine(self, text: str, evidence: "Evidence") -> Observation:
        raise NotImplementedError

    async def _subject(self, evidence: "Evidence") -> str:
        if self.file is not None:
            return evidence.workspace.read(self.file).decode("utf-8-sig", "replace")
        if self.command is not None:
            return await _output_of(self.command, evidence)
        match self.of:
            case "answer":
                return evidence.trace.answer
            case "trace":
                evidence.require("tools")
                return transcript(evidence.trace)
            case "files":
                return "\n".join(evidence.workspace.created())
            case "outputs":
                return "\n\n".join([evidence.trace.answer, *self._written(evidence)])
            case "all":
                steps, answer = transcript(evidence.trace), f"assistant: {evidence.trace.answer}"
                return "\n\n".join([f"{steps.removesuffix(answer)}\n{answer}".strip(), *self._written(evidence)])

    def _written(self, evidence: "Evidence") -> list[str]:
        """Only a judge's view is shortened. Any other check would miss what lies in the part left out."""
        paths = evidence.workspace.created() + evidence.workspace.edited()
        if self.judged:
            return _excerpts(paths, evidence)
        files = evidence.workspace.contents(paths).items()
        return [f"File {path}:\n{_text_of(file.content)}" for path, file in files]


async def _output_of(command: str, evidence: "Evidence") -> str:
    result = await evidence.workspace.shell(command)
    if not result.failure:
        return result.output
    for module, program in _NOT_INSTALLED.findall(result.errors):
        # Unless the agent was asked to provide it, this is the check's own need.
        if (name := module or program) in command and name not in evidence.prompt:
            fix = f"No module named '{module}'." if module else "Install it, or declare it in skilltrial.yaml."
            raise MeasurementError(Cause.CHECK_FAILED, f"The check's command needs {name}. {fix}")
    raise Absent(
        Cause.COMMAND_FAILED, f"`{command}` {result.failure}: {shortened(result.errors or result.output, 500)}"
    )


def _excerpts(paths: list[str], evidence: "Evidence") -> list[str]:
    shown = []
    for path in paths[:FILES_SHOWN_TO_A_JUDGE]:
        try:
            text = shortened(_text_of(evidence.workspace.read(path)), CHARACTERS_SHOWN_OF_EACH)
        except Absent:
            text = _NOT_TEXT
        shown.append(f"File {path}:\n{text}")
    return shown + [f"File {path}: [not shown]" for path in paths[FILES_SHOWN_TO_A_JUDGE:]]


def _text_of(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return _NOT_TEXT


def transcript(trace: Trace) -> str:
    """The prompt and the skill's body are left out: finding a text there would say nothing of the agent."""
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
