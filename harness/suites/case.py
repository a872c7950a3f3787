"""A case, and the suite that holds a skill's cases."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Self

from pydantic import Field, ValidationInfo, model_validator

from ...fixtures.fixture_spec import FixtureSpec
from ...fixtures.generators import Copy
from ...fixtures.oracles import Expected, FunctionName
from ...fixtures.spec import RelativePath, Spec, Text, parts_of, suggest
from ..checks.check import AnyCheck, Check
from ..checks.conduct import Called

ProgramName = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]


class StubReply(Spec):
    """One reply of a stub, which stands in for an outside program."""

    when: Text = ""
    """Text that the arguments hold, once joined by spaces. The first reply that fits is used."""
    output: Expected = ""
    """What it prints: text, or an oracle such as `{content: FILE}`."""
    exit: int = Field(0, ge=0, le=255)


class Case(FixtureSpec):
    """A prompt, the data to generate, and what to expect."""

    name: Text = Field(pattern=r"^[^\x00-\x1f]+$", max_length=200)
    """Its name in reports. Renaming a case changes its fixtures."""
    prompt: Text = Field(pattern=r"\S")
    """What the user types: `/skill arguments`, or plain words."""
    expect: list[AnyCheck] = Field([])
    """The checks that must all hold for the trial to pass."""
    trigger: bool | None = None
    """Whether the prompt should make the model load this skill, among all its siblings. Replaces `expect`."""
    skill: Text | None = None
    """In a plugin's own suite, the one skill that `trigger` and `skill_loaded` ask about."""
    task: Text | None = None
    """The prompt in plain words, for the arm without the skill. By default, its description replaces `/skill`."""
    from_skill: list[RelativePath] = Field([])
    """Files or folders of the skill to copy into the project, at the same paths."""
    setup: list[Text] = Field([])
    """Shell commands that run in the project before the agent starts, with the skills and files in place."""
    stubs: dict[ProgramName, list[StubReply]] = Field({})
    """Programs to put on PATH, each with its replies."""
    replies: list[Text] = Field([])
    """What the user says, in order, each time the agent stops. The last answer is the one that is checked."""
    siblings: list[Text] = Field([])
    """Neighbouring skills to install as well."""
    env: dict[Annotated[str, Field(pattern=r"^EVAL_\w+$")], Text] = Field({})
    """Environment variables. Their names start with EVAL_, so that a suite cannot steer the host."""
    system: Text = ""
    """Text to add to the end of the system message."""
    max_turns: int = Field(20, ge=1, le=1000)
    timeout: float = Field(300.0, gt=0, le=86_400)
    """Seconds for the agent's own commands. Waiting for the model is not counted."""
    known_failure: bool = False
    """Marks a hard case: never passing is no fault in a run, a gate or a night."""
    without_mcp: bool = False
    """Run this case although the skill names MCP tools, which no trial has."""

    @model_validator(mode="after")
    def _coherent(self, info: ValidationInfo) -> Self:
        if self.trigger is None and not self.expect:
            raise ValueError("the case has nothing to check. Add 'expect', or 'trigger: true'")
        if self.trigger is not None and self.expect:
            raise ValueError("a trigger case ends when a skill loads. Move 'expect' to a case of its own")
        if self.trigger is not None and self.prompt.lstrip().startswith("/") and "/" not in self.prompt.split()[0][1:]:
            raise ValueError("a prompt that starts with /name loads the skill by force. Use plain words")
        for check in parts_of(self.expect):
            if isinstance(check, Called) and check.called not in self.stubs:
                raise ValueError(f"'{check.called}' is not among the stubs. {suggest(check.called, self.stubs)}")
        if info.context is not None:
            self.check_references(info.context["evals"])
        return self

    @property
    def needs_judge(self) -> bool:
        return any(check.judged for check in self.expect)

    @property
    def measures_lift(self) -> bool:
        """Whether an agent without the skill has anything to be scored on."""
        return not all(map(self.needs_skill, self.expect))

    def needs_skill(self, check: Check) -> bool:
        """Whether only the skill could satisfy this check."""
        if check.needs_skill is not None:
            return check.needs_skill
        return check.needs_skill_by_default([*self.files, *self.skill_files])

    def uses_file(self, path: str) -> bool:
        """Whether it uses this file in `evals/` as data or code. Python can open or import anything there."""
        return f"{path}/".startswith(self.copied) or self._calls_python

    @cached_property
    def copied(self) -> tuple[str, ...]:
        """How the paths in `evals/` that it copies begin, once each has a `/` at its end."""
        return tuple(f"{part.source}/".partition("{{")[0] for part in parts_of(self) if isinstance(part, Copy))

    @property
    def _calls_python(self) -> bool:
        return any(isinstance(part, FunctionName) for part in parts_of(self))

    @cached_property
    def size(self) -> int:
        """About how many bytes its fixture takes at most."""
        return self.estimated_size()


@dataclass
class Suite:
    """A skill's cases, by name."""

    cases: dict[str, Case] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    """Whatever the files ask for that is not done, each in a sentence."""
    files: list[str] = field(default_factory=list)
    """The files at the top of `evals/` that the cases were read from."""
