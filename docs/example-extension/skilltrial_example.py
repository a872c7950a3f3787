"""An extension of skilltrial with one check, generator, oracle, provider and host. pyproject.toml declares them."""

from dataclasses import replace
from typing import Literal
from uuid import UUID

from skilltrial.extensions import (
    EMBEDDED,
    Cause,
    Evidence,
    FileOracle,
    Fixture,
    Model,
    Observation,
    Provider,
    RelativePath,
    Sandbox,
    SeededRandom,
    Task,
    TextCheck,
    Trace,
    ValueGenerator,
)


class MaxWords(TextCheck):
    """Holds if the text has at most this many words."""

    key = "max_words"
    cause = Cause.WRONG_FORMAT
    max_words: int

    async def examine(self, text: str, evidence: Evidence) -> Observation:
        words = len(text.split())
        return Observation(words <= self.max_words, f"at most {self.max_words} words", f"{words} words")


class Uuid(ValueGenerator):
    """Makes a UUID from the trial's seed."""

    generate: Literal["uuid"]

    def draw(self, rng: SeededRandom, row: int) -> str:
        return str(UUID(bytes=rng.random_bytes(16), version=4))


class LastLine(FileOracle):
    """Gives the last line of a generated file."""

    key = "last_line"
    last_line: RelativePath

    def compute(self, fixture: Fixture) -> str:
        return fixture.read(self.last_line).decode().splitlines()[-1]


LM_STUDIO = Provider("lmstudio", "http://localhost:1234/v1")


async def run_tersely(task: Task, model: Model, sandbox: Sandbox, trace: Trace) -> None:
    """Runs the embedded agent with one more sentence in its system message."""
    suffix = f"{task.system_suffix}\nAnswer in as few words as you can.".strip()
    await EMBEDDED.run(replace(task, system_suffix=suffix), model, sandbox, trace)


TERSE = replace(EMBEDDED, run=run_tersely)
