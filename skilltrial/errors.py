"""The errors that skilltrial raises. None of them says anything about a skill's quality."""

from os import PathLike, fspath

from .causes import Cause, Retry


class SkilltrialError(Exception):
    """The base of skilltrial's errors.

    Pickle rebuilds one from its `args` and then restores its attributes, so any other parameter needs a default.
    """


class InputError(SkilltrialError):
    """A file or an option is wrong. The message says what is wrong, and how to fix it."""

    def __init__(self, message: str, *, file: str | PathLike[str] = "", line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.file = fspath(file)
        self.line = line
        self.more: list[InputError] = []
        """Further problems that were found at the same time."""

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return "\n".join([f"{place}: {self.message}" if place else self.message, *map(str, self.more)])


class FixtureError(SkilltrialError, ValueError):
    """The suite asks for something that cannot be generated or computed.

    It is a `ValueError` so that pydantic locates it while a suite loads. During a trial its cause is `fixture-failed`.
    """


class MeasurementError(SkilltrialError):
    """Something kept a trial, or a whole command, from being measured."""

    def __init__(self, cause: Cause, message: str, *, retry: Retry | None = None, model: str = "") -> None:
        super().__init__(cause, message)
        self.cause = cause
        self.message = message
        self.retry = retry or cause.retry
        """The cause's own, unless the place that raises it knows better."""
        self.model = model
        """The model whose server is at fault, where the message does not name it."""

    def __str__(self) -> str:
        return f"{self.model}: {self.message}" if self.model else self.message
