"""The tools that work on a workspace, under Claude Code's names.

To add one, write a `ToolDefinition` and list it in `WORKSPACE_TOOLS`. Its docstring is what the model reads.
"""

import errno
import io
import itertools
import json
import re
import shlex
import zlib
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import AliasChoices, Field
from pydantic.json_schema import SkipJsonSchema

from ..providers.conversation import Image
from ..sandbox import INTERPRETER, Sandbox
from .tool import MAX_OUTPUT, Tool, ToolDefinition, ToolOutput, TypedTool

_MAX_FILE = 32 << 20
_MAX_IMAGE = 3_750_000  # 5 MB as base64, the most that Anthropic's API takes
_MAX_CHARACTERS = 100_000
_IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}

_SEARCH_SECONDS = 20
_IN_BACKGROUND = "Running in the background. You will not be told when it ends. Its output goes to"


class Read(ToolDefinition):
    """Read a text file or an image."""

    file_path: str
    offset: int = Field(default=1, ge=0, le=_MAX_FILE, description="First line, from 1")
    limit: int = Field(default=2000, ge=1, description="Number of lines")

    async def run(self, sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        content = _whole_file(sandbox, self.file_path)
        for media_type, signature in _IMAGE_SIGNATURES.items():
            if re.match(signature, content):
                if len(content) > _MAX_IMAGE:
                    return ToolOutput(f"The image is over {_MAX_IMAGE:,} bytes. Scale it down first.", failed=True)
                return ToolOutput(f"Image: {self.file_path}", images=(Image(media_type, content),))
        if b"\0" in content[:8192]:
            return ToolOutput(f"{self.file_path} is a binary file. Use Bash to work with it.", failed=True)
        return ToolOutput(self._excerpt(content))

    def _excerpt(self, content: bytes) -> str:
        first = max(self.offset, 1)
        lines = itertools.islice(io.BytesIO(content), first - 1, None)
        text = b"".join(itertools.islice(lines, min(self.limit, _MAX_CHARACTERS))).decode(errors="replace")
        cut_unasked = "limit" not in self.model_fields_set and next(lines, None) is not None
        if len(text) > _MAX_CHARACTERS or cut_unasked:
            text = text[:_MAX_CHARACTERS]
            following = first + text.count("\n")
            if following == first:  # the same offset would only give the same cut
                return f"{text}\n[Line {first} is over {_MAX_CHARACTERS:,} characters. Use Bash to read the rest.]"
            return f"{text}\n[Cut at line {following}. Use offset to read on.]"
        return text


class Write(ToolDefinition):
    """Create or replace a file."""

    file_path: str
    content: str

    async def run(self, sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        sandbox.write(self.file_path, self.content)
        return ToolOutput(f"Wrote {self.file_path}")


class Edit(ToolDefinition):
    """Replace exact text in a file. old_string must occur once, unless replace_all is true."""

    file_path: str
    old_string: str = Field(min_length=1)
    new_string: str
    replace_all: bool = False

    async def run(self, sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        content = _whole_file(sandbox, self.file_path)
        old, new = self.old_string.encode(errors="replace"), self.new_string.encode(errors="replace")
        if old not in content and b"\r\n" in content:  # models write LF, whatever the file has
            old, new = (re.sub(rb"\r?\n", b"\r\n", text) for text in (old, new))
        count = content.count(old)
        if count == 0:
            return ToolOutput(f"old_string is not in {self.file_path}", failed=True)
        if count > 1 and not self.replace_all:
            return ToolOutput(f"old_string occurs {count} times. Add context, or set replace_all.", failed=True)
        if len(content) + count * (len(new) - len(old)) > _MAX_FILE:
            raise _too_large(self.file_path)
        sandbox.write(self.file_path, content.replace(old, new))
        return ToolOutput(f"Edited {self.file_path}")


class Bash(ToolDefinition):
    """Run a bash command. Each call starts in the project root."""

    command: str
    timeout: float = Field(default=120_000, gt=0, description="Milliseconds")
    run_in_background: SkipJsonSchema[bool] = False
    """For skills and models that know it from Claude Code. It is not offered, as nothing reports the command's end."""

    async def run(self, sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        seconds, command = min(self.timeout / 1000, seconds_left), self.command
        if self.run_in_background:
            log = shlex.quote(f"{sandbox.tmp}/background-{zlib.crc32(command.encode(errors='replace')):08x}.log")
            command = f"( {command}\n) &> {log} & echo {_IN_BACKGROUND} {log}"
        done = await sandbox.run(["bash", "-c", command], timeout=seconds, max_output=MAX_OUTPUT, merge_errors=True)
        if done.timed_out:
            problem = f"Command timed out after {seconds:.3g} s"
        elif done.exceeded:
            problem = f"Command stopped: over the sandbox's limit on {done.exceeded}"
        elif done.exit_code:
            problem = f"Exit code {done.exit_code}"
        else:
            return ToolOutput(done.output, exit_code=None if self.run_in_background else 0)
        return ToolOutput(
            f"{problem}\n{done.output}",
            failed=True,
            exit_code=done.exit_code,
            timed_out=done.timed_out,
            exceeded=None if done.timed_out else done.exceeded,
        )


class _Search(ToolDefinition):
    """Runs a search as a confined command, so that a catastrophic pattern stalls only itself."""

    pattern: str
    path: str = "."
    head_limit: int = Field(default=250, ge=0, le=100_000)
    offset: int = Field(default=0, ge=0, le=10**9)

    async def run(self, sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        argv = [
            INTERPRETER,
            "-IS",
            "-Xutf8",
            "-c",
            _search_script(),
            type(self).__name__,
            json.dumps(self.model_dump()),
        ]
        done = await sandbox.run(argv, timeout=min(_SEARCH_SECONDS, seconds_left), max_output=MAX_OUTPUT)
        if done.timed_out or done.exceeded:
            return ToolOutput("The search was too large. Narrow the pattern or path.", True, timed_out=done.timed_out)
        if done.exit_code:
            return ToolOutput(done.errors, failed=True)
        return ToolOutput(done.output or "No matches")


class Glob(_Search):
    """List the files that match a pattern such as **/*.py."""


class Grep(_Search):
    """Search files for a regular expression, with ripgrep's options."""

    glob: str = Field(default="*", description="Only files that match, such as *.py")
    output_mode: Literal["files_with_matches", "content", "count"] = "files_with_matches"
    ignore_case: bool = Field(default=False, alias="-i", description="Ignore case")
    context: int = Field(default=0, ge=0, alias="-C", validation_alias=AliasChoices("-C", "context"))
    after: int = Field(default=0, ge=0, alias="-A")
    before: int = Field(default=0, ge=0, alias="-B")
    numbered: bool = Field(default=True, alias="-n")
    only_matches: bool = Field(default=False, alias="-o")
    file_type: str = Field(default="", alias="type", description="Such as py or js")
    multiline: bool = False


WORKSPACE_TOOLS: dict[str, Tool] = {tool.__name__: TypedTool(tool) for tool in (Read, Write, Edit, Bash, Glob, Grep)}


def _whole_file(sandbox: Sandbox, path: str) -> bytes:
    content = sandbox.read(path, _MAX_FILE + 1)
    if len(content) > _MAX_FILE:
        raise _too_large(path)
    return content


def _too_large(path: str) -> OSError:
    return OSError(errno.EFBIG, f"Over {_MAX_FILE >> 20} MB. Use Bash to work with it.", path)


@cache
def _search_script() -> str:
    return Path(__file__).with_name("search_script.py").read_text()
