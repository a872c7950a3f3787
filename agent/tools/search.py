"""The tools that search. They run as confined commands, so a catastrophic pattern stalls only itself."""

import json
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import Field

from ..sandbox import INTERPRETER, Sandbox
from .tool import ToolOutput
from .typed import MAX_OUTPUT, Call

MAX_SECONDS = 20


class _Search(Call):
    pattern: str
    path: str = "."
    head_limit: int = Field(default=250, ge=0, le=100_000)

    async def run(self, sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        argv = [INTERPRETER, "-IS", "-Xutf8", "-c", _script(), type(self).__name__, json.dumps(self.model_dump())]
        done = await sandbox.run(argv, timeout=min(MAX_SECONDS, seconds_left), max_output=MAX_OUTPUT)
        if done.timed_out or done.exceeded:
            return ToolOutput("The search was too large. Narrow the pattern or path.", True, timed_out=done.timed_out)
        if done.exit_code:
            return ToolOutput(done.errors, failed=True)
        return ToolOutput(done.output or "No matches")


class Glob(_Search):
    """List the files that match a pattern such as **/*.py."""


class Grep(_Search):
    """Search files for a regular expression."""

    glob: str = Field(default="*", description="Only files that match, such as *.py")
    output_mode: Literal["files_with_matches", "content", "count"] = "files_with_matches"
    ignore_case: bool = Field(default=False, alias="-i", description="Ignore case")
    context: int = Field(default=0, ge=0, alias="-C", description="Lines around each match")


@cache
def _script() -> str:
    return Path(__file__).with_name("search_script.py").read_text()
