"""Any program that is called as `PROGRAM -p PROMPT` and prints its answer."""

from skilltrial.causes import Cause
from skilltrial.errors import InputError, MeasurementError

from ..sandbox import Completed
from ..skills.locations import LOCATIONS
from .adapter import Adapter
from .drive import adapter_of
from .program import Program
from .proxy.server import Access


class Command(Program):
    install = "Give its path, as in --host command:./my-agent, and make it executable."
    advice = (
        "It must call the model at OPENAI_BASE_URL or ANTHROPIC_BASE_URL, "
        "and can read its other files only if skilltrial.yaml lists their folder in tool_folders."
    )
    locations = {name: LOCATIONS[name] for name in ("project", "personal", "agents")}  # noqa: RUF012
    unavailable = ("tools", "skills")

    def configure(self, access: Access, model: str) -> dict[str, str]:
        if self.task.replies or self.task.system_suffix:
            raise MeasurementError(
                Cause.UNSUPPORTED, f"{self.executable} takes one prompt, so no `replies` and no `system`."
            )
        urls = {"ANTHROPIC": access.url, "OPENAI": f"{access.url}/v1", "OPENROUTER": f"{access.url}/v1"}
        return {
            "SKILLTRIAL_MODEL": model,
            **{f"{provider}_BASE_URL": url for provider, url in urls.items()},
            **{f"{provider}_API_KEY": access.token for provider in urls},
        }

    def arguments(self, prompt: str, *, continuing: bool) -> list[str]:
        return ["-p", prompt]

    def read_exit(self, ran: Completed) -> None:
        self.say(ran.output.strip())
        self.finished = True


def adapter_for(program: str) -> Adapter:
    if not program.strip():
        raise InputError("Name the program after the colon, as in --host command:./my-agent.")

    class Named(Command):
        executable = program

    return adapter_of(Named)
