"""Loads one skill from its folder."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from skilltrial.errors import InputError

from .frontmatter import Document, FrontmatterError, parse_document

PLUGIN_MANIFEST = ".claude-plugin/plugin.json"
MAX_BYTES = 2_000_000
MAX_NAMES = 200

BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_TOOL_RULE = r"[^\s,(]++(?:\([^()]*+\))?"  # `Bash(git add *)` is one rule


@dataclass(frozen=True)
class Plugin:
    """A Claude Code plugin that skills belong to."""

    name: str
    root: Path
    has_manifest: bool = True


@dataclass(frozen=True)
class Skill:
    """A loaded SKILL.md, with the fields that hosts act on."""

    file: Path
    """The absolute path of SKILL.md. Symlinks are kept, since a link's name is the skill's name."""
    document: Document
    declared_name: str
    """The frontmatter's `name`, which may be empty or differ from the folder's."""
    description: str
    """The body's first line where the frontmatter has none."""
    when_to_use: str
    argument_names: tuple[str, ...]
    disallowed_tools: tuple[str, ...]
    model_invocable: bool
    user_invocable: bool
    forks: bool
    """Runs in a conversation of its own."""
    stored_in: Path
    """Where this process finds the folder, which a sandbox may show its commands elsewhere."""
    plugin: Plugin | None = None

    @property
    def folder(self) -> Path:
        return self.file.parent

    @cached_property
    def name(self) -> str:
        """The folder's name, as in Claude Code."""
        return self.folder.name

    @cached_property
    def command(self) -> str:
        """The name in the catalog, and after a slash."""
        return f"{self.plugin.name}:{self.name}" if self.plugin else self.name

    @property
    def body(self) -> str:
        return self.document.body


def is_skill_file(name: str) -> bool:
    """Whether a file's name is SKILL.md, in any letter case."""
    return name.lower() == "skill.md"


def skill_file(folder: Path) -> Path | None:
    """Returns the folder's SKILL.md, in any letter case, if it has one."""
    try:
        names = list(filter(is_skill_file, os.listdir(folder)))
    except OSError:
        return None
    return folder / min(names) if names else None  # upper case sorts first


def load_skill(folder: Path, plugin: Plugin | None = None) -> Skill:
    """Reads the skill in `folder`. Raises `InputError`, with the fix, if it cannot be loaded."""
    file = skill_file(Path(os.path.abspath(folder)))
    if file is None and folder.is_symlink() and not os.path.exists(folder):
        raise InputError(f"links to {folder.readlink()}, which does not exist; fix or remove the link", file=folder)
    if file is None:
        raise InputError("no SKILL.md here; name a skill's folder", file=folder)
    try:
        document = parse_document(_read(file))
        fields = document.fields
        return Skill(
            file=file,
            document=document,
            declared_name=_text(fields, "name"),
            description=_text(fields, "description") or _first_line(document.body),
            when_to_use=_text(fields, "when_to_use"),
            argument_names=_words(fields, "arguments", r"\S+"),
            disallowed_tools=_words(fields, "disallowed-tools", _TOOL_RULE),
            model_invocable=not _flag(fields, "disable-model-invocation", default=False),
            user_invocable=_flag(fields, "user-invocable", default=True),
            forks=_text(fields, "context").lower() == "fork",
            stored_in=file.parent,
            plugin=plugin,
        )
    except FrontmatterError as error:
        raise InputError(str(error), file=file) from None


def _read(file: Path) -> str:
    if not file.is_file():
        raise InputError("not a regular file; if it is a symlink, point it at one", file=file)
    # The text goes to a model, so a stranger's link must not be able to name a key file.
    if file.is_symlink() and file.resolve().suffix.lower() != ".md":
        raise InputError("links to a file that is not Markdown; point it at a .md file", file=file)
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"over {MAX_BYTES:,} bytes; move material into references/", file=file)
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text; save it as UTF-8", file=file) from None
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}); check its permissions", file=file) from None
    if "\0" in text:
        raise InputError("holds NUL bytes, as UTF-16 does; save it as UTF-8", file=file)
    if not text.strip():
        raise InputError("empty; give it a name, a description and instructions", file=file)
    return text


def _text(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key, "")
    if not isinstance(value, str):
        raise FrontmatterError(f"`{key}` must be text; put its value in quotes")
    return value.strip()


def _flag(fields: dict[str, Any], key: str, *, default: bool) -> bool:
    return BOOLEANS.get(_text(fields, key).lower(), default)


def _words(fields: dict[str, Any], key: str, word: str) -> tuple[str, ...]:
    value = fields.get(key, "")
    words = re.findall(word, value) if isinstance(value, str) else value
    if not isinstance(words, list) or not all(isinstance(item, str) for item in words):
        raise FrontmatterError(f"`{key}` must be a list of names; write it as [first, second]")
    if len(words) > MAX_NAMES:
        raise FrontmatterError(f"`{key}` has over {MAX_NAMES} names; shorten it")
    return tuple(words)


def _first_line(body: str) -> str:
    line = body.strip().partition("\n")[0].lstrip("#").strip()
    return line if len(line) <= 100 else line[:97] + "..."
