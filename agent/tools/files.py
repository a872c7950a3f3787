"""The tools that read and change one file."""

import errno
import io
import itertools
import re

from pydantic import Field

from ..providers.conversation import Image
from ..sandbox import Sandbox
from .tool import ToolOutput
from .typed import Call

MAX_FILE = 32 << 20
MAX_IMAGE = 3_750_000  # 5 MB as base64, the most that Anthropic's API takes
MAX_CHARACTERS = 100_000
_IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


class Read(Call):
    """Read a text file or an image."""

    file_path: str
    offset: int = Field(default=1, ge=0, le=MAX_FILE, description="First line, from 1")
    limit: int = Field(default=2000, ge=1, description="Number of lines")

    async def run(self, sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        content = _whole_file(sandbox, self.file_path)
        for media_type, signature in _IMAGE_SIGNATURES.items():
            if re.match(signature, content):
                if len(content) > MAX_IMAGE:
                    return ToolOutput(f"The image is over {MAX_IMAGE:,} bytes. Scale it down first.", failed=True)
                return ToolOutput(f"Image: {self.file_path}", images=(Image(media_type, content),))
        if b"\0" in content[:8192]:
            return ToolOutput(f"{self.file_path} is a binary file. Use Bash to work with it.", failed=True)
        return ToolOutput(self._excerpt(content))

    def _excerpt(self, content: bytes) -> str:
        first = max(self.offset, 1)
        lines = itertools.islice(io.BytesIO(content), first - 1, None)
        text = b"".join(itertools.islice(lines, min(self.limit, MAX_CHARACTERS))).decode(errors="replace")
        cut_unasked = "limit" not in self.model_fields_set and next(lines, None) is not None
        if len(text) > MAX_CHARACTERS or cut_unasked:
            text = text[:MAX_CHARACTERS]
            following = first + text.count("\n")
            if following == first:  # the same offset would only give the same cut
                return f"{text}\n[Line {first} is over {MAX_CHARACTERS:,} characters. Use Bash to read the rest.]"
            return f"{text}\n[Cut at line {following}. Use offset to read on.]"
        return text


class Write(Call):
    """Create or replace a file."""

    file_path: str
    content: str

    async def run(self, sandbox: Sandbox, seconds_left: float) -> ToolOutput:
        sandbox.write(self.file_path, self.content)
        return ToolOutput(f"Wrote {self.file_path}")


class Edit(Call):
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
        if len(content) + count * (len(new) - len(old)) > MAX_FILE:
            raise _too_large(self.file_path)
        sandbox.write(self.file_path, content.replace(old, new))
        return ToolOutput(f"Edited {self.file_path}")


def _whole_file(sandbox: Sandbox, path: str) -> bytes:
    content = sandbox.read(path, MAX_FILE + 1)
    if len(content) > MAX_FILE:
        raise _too_large(path)
    return content


def _too_large(path: str) -> OSError:
    return OSError(errno.EFBIG, f"Over {MAX_FILE >> 20} MB. Use Bash to work with it.", path)
