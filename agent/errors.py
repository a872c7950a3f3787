"""The ways that work can stop without saying anything about a skill."""


class InputError(Exception):
    """A file or option is wrong. The message names the file, the cause and the fix."""


class Unmeasured(Exception):
    """A passing fault kept a trial from being measured. It is tried again at the end of the run."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(cause, message)
        self.cause = cause
        self.message = message

    def __str__(self) -> str:
        return self.message


class Unmeasurable(Unmeasured):
    """Another attempt would end the same way: a crashed oracle, a missing tool, a context that is too small."""


class ModelUnusable(Unmeasurable):
    """No trial can succeed on this model: a bad key, an empty account, an unknown name."""
