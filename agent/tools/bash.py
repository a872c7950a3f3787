"""The tool that runs a model's commands."""

from pydantic import Field

from ..sandbox import Sandbox
from .tool import ToolOutput
from .typed import MAX_OUTPUT, Call


class Bash(Call):
    """Run a bash command. Each call starts in the project root. Scratch files go in $TMPDIR, not /tmp."""

    command: str
    timeout: float = Field(default=120_000, gt=0, description="Milliseconds")

    async def run(self, sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        seconds = min(self.timeout / 1000, seconds_left)
        done = await sandbox.run(
            ["bash", "-c", self.command], timeout=seconds, max_output=MAX_OUTPUT, merge_errors=True
        )
        if done.timed_out:
            problem = f"Command timed out after {seconds:.3g} s"
        elif done.exceeded:
            problem = f"Command stopped: over the sandbox's limit on {done.exceeded}"
        elif done.exit_code:
            problem = f"Exit code {done.exit_code}"
        else:
            return ToolOutput(done.output, exit_code=0)
        return ToolOutput(
            f"{problem}\n{done.output}",
            failed=True,
            exit_code=done.exit_code,
            timed_out=done.timed_out,
            exceeded=None if done.timed_out else done.exceeded,
        )
