"""The user's side of a conversation, and the tool with which an agent asks the user something."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from .providers.conversation import ToolSpec
from .sandbox import Sandbox
from .tools.tool import TEXT, ToolOutput, invalid_arguments, object_schema
from .trace import Message, Trace, UserReply

NO_ANSWER = "The user has not answered."


class NumberedReply(NamedTuple):
    """One reply, with the number by which checks know it."""

    number: int
    text: str


class _Option(BaseModel):
    label: str
    description: str = ""


class _Question(BaseModel):
    question: str
    options: list[_Option | str] = []

    @property
    def shown(self) -> str:
        choices = (each if isinstance(each, str) else f"{each.label}: {each.description}" for each in self.options)
        return "\n- ".join([self.question, *(choice.removesuffix(": ") for choice in choices)])


class _Questions(BaseModel):
    questions: list[_Question] = Field(min_length=1, max_length=10)


class User:
    """Replies to the agent in one trial. This base class stays silent: a subclass defines `choose`."""

    def __init__(self) -> None:
        self.unanswered = ""
        """Questions that got no answer. The agent would wait for ever, so its task ends with them."""
        self._unrecorded: list[tuple[NumberedReply, str]] = []

    async def choose(self, message: str) -> NumberedReply | None:
        """Returns the reply to what the agent said, if there is one."""
        return None

    def files_so_far(self) -> tuple[list[str], list[str]]:
        """The files that the agent has created, and the inputs that it has written to or removed."""
        return [], []

    async def reply(self, message: str, trace: Trace) -> str | None:
        """Replies to an agent that has stopped."""
        if not (said := await self.choose(message)):
            return None
        self._unrecorded.append((said, message))
        self.record_replies(trace)
        return said.text

    async def answer(self, arguments: dict[str, Any], trace: Trace) -> dict[str, str]:
        """Answers a call of AskUserQuestion, by question. Raises `ValidationError`."""
        questions = _Questions.model_validate(arguments).questions
        whole = "\n\n".join(filter(None, [_lead_in(trace), *(question.shown for question in questions)]))
        answers = {}
        for question in questions:
            if said := await self.choose(whole if len(questions) == 1 else question.shown):
                self._unrecorded.append((said, whole))
                answers[question.question] = said.text
        if not answers:
            self.unanswered = whole
        return answers

    def record_replies(self, trace: Trace) -> None:
        """Traces the replies that are about to reach the model.

        Until then nothing counts as done after them: a call made beside a question did not wait for its answer.
        """
        step = len(trace.steps)
        for said, message in self._unrecorded:
            created, changed = self.files_so_far()
            trace.user_replies.append(
                UserReply(
                    number=said.number,
                    to=message,
                    step=step,
                    turns=trace.turns,
                    usage=trace.usage,
                    created=created,
                    changed=changed,
                )
            )
            trace.steps.append(Message(role="user", text=said.text))
        self._unrecorded.clear()


def _lead_in(trace: Trace) -> str:
    """What the agent last said since the user did, which the user reads above its questions."""
    messages = (step for step in reversed(trace.steps) if isinstance(step, Message) and not step.agent)
    last = next((message for message in messages if message.role != "thoughts"), None)
    return last.text if last and last.role == "assistant" else ""


_OPTIONS = {"type": "array", "items": object_schema(label=TEXT, description=TEXT)}


@dataclass(frozen=True)
class AskTool:
    """The AskUserQuestion tool."""

    user: User
    trace: Trace
    spec = ToolSpec(
        "AskUserQuestion",
        "Ask the user one or more questions, each with optional choices, and wait for the answers.",
        object_schema(questions={"type": "array", "items": object_schema(question=TEXT, options=_OPTIONS)}),
    )

    async def __call__(self, arguments: dict[str, Any], sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        try:
            answers = await self.user.answer(arguments, self.trace)
        except ValidationError as error:
            return invalid_arguments(error)
        pairs = ", ".join(f'"{question}"="{answer}"' for question, answer in answers.items())
        return ToolOutput(f"The user answered: {pairs}" if answers else NO_ANSWER)
