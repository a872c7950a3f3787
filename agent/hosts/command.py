"""Runs any program that is called as `PROGRAM -p PROMPT` and prints its answer."""

from skilltrial.causes import Cause
from skilltrial.errors import InputError, MeasurementError

from ..sandbox import Completed
from ..skills.discovery import LOCATIONS
from .program import Program
from .proxy.server import ProxyEndpoint


class _CommandProgram(Program):
    install = "Give its path, as in --host command:./my-agent, and make it executable."
    advice = (
        "It must call the model at OPENAI_BASE_URL or ANTHROPIC_BASE_URL, "
        "and can read its other files only if skilltrial.yaml lists their folder in tool_folders."
    )
    locations = {name: LOCATIONS[name] for name in ("project", "personal", "agents")}  # noqa: RUF012
    unavailable = ("tools", "skills")

    def configure(self, proxy: ProxyEndpoint, model: str) -> dict[str, str]:
        if self.task.user or self.task.system_suffix:
            keys = "`replies`, `user`, `system` or `date`"
            raise MeasurementError(Cause.UNSUPPORTED, f"{self.executable} takes one prompt, so no {keys}.")
        urls = {"ANTHROPIC": proxy.url, "OPENAI": f"{proxy.url}/v1", "OPENROUTER": f"{proxy.url}/v1"}
        return {
            "SKILLTRIAL_MODEL": model,
            **{f"{provider}_BASE_URL": url for provider, url in urls.items()},
            **{f"{provider}_API_KEY": proxy.token for provider in urls},
        }

    def arguments(self, prompt: str, *, continuing: bool) -> list[str]:
        return ["-p", prompt]

    def read_exit(self, ran: Completed) -> None:
        self.record_answer(ran.output.strip())
        self.finished = True


def program_named(program: str) -> type[Program]:
    """Makes the host `command:PROGRAM`."""
    if not program.strip():
        raise InputError("Name the program after the colon, as in --host command:./my-agent.")

    class Named(_CommandProgram):
        executable = program

    return Named
