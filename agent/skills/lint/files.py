"""Checks the files that a skill's body names: that they exist, and that scripts can start."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from ..skill import Skill
from .finding import Finding
from .lines import SHELLS, Line
from .text import hard_coded_paths

_OWN_FOLDERS = ("scripts", "references", "assets")
_PATH = re.compile(
    r"(?P<anchor>\$\{CLAUDE_SKILL_DIR\}\"?/|\$\{?CTX_SKILLS_DIR\}?\"?/(?P<owner>[\w-]++)/|(?<![\w./~$}>\\:@-])(?:\./)?+)"
    r"(?P<path>\w[\w./-]*+)(?![*{<$\[])"
)
_LINK = re.compile(r"\]\((?:\./)?(?P<path>[^\s()<>{}\[\]:#?$*/][^\s()<>{}\[\]:#?$*]*+)(?:#[^\s()]*+)?\)")
_CODE_SPAN = re.compile(r"`[^`]*+`")
_COMMAND_START = re.compile(r"(?:^\s*(?:\$ )?|(?:&&|[|;]|\$\()\s*)[\"']?$")
_TOLD_TO_RUN = re.compile(r"(?:\b(?:run|execute|call|invoke)s?(?: the)?(?: script)?:? `?|!`)[\"']?$", re.IGNORECASE)
_TOLD_TO_WRITE = re.compile(r"\b(?:create|write|save|generate|output|e\.g|example)\b|>\s*$", re.IGNORECASE)
_SCRIPT_BYTES = 200_000


def check_files(skill: Skill, lines: list[Line]) -> Iterator[Finding]:
    present: dict[tuple[str, bool], int] = {}
    missing: dict[str, int] = {}
    for line in lines:
        for path, claimed, called in _mentions(skill, line) if "/" in line.text or "](" in line.text else ():
            if os.path.isfile(skill.folder / path):
                present.setdefault((path, called), line.number)
            elif claimed and not os.path.exists(skill.folder / path):
                missing.setdefault(path, line.number)
    for (path, called), number in present.items():
        yield from _check_script(skill, path, number, called=called)
    siblings = _named_siblings(skill) if missing else []
    if paths := [path for path in missing if not any(os.path.exists(sibling / path) for sibling in siblings)]:
        message = f"not in the skill's folder: {', '.join(paths)}; add each file, or fix its path"
        yield Finding("missing-file", message, missing[paths[0]])


def _named_siblings(skill: Skill) -> list[Path]:
    """Skills often point into each other: "see `other-skill`'s references/guide.md"."""
    parent, names = skill.folder.parent, set(re.findall(r"[`*]([\w-]{1,64})[`*]", skill.body))
    return [parent / name for name in names if os.path.isdir(f"{parent}/{name}")]


def _mentions(skill: Skill, line: Line) -> Iterator[tuple[str, bool, bool]]:
    """Each path, whether the text presents it as one of the skill's files, and whether it is used as a command."""
    links = list(_LINK.finditer(_CODE_SPAN.sub("", line.text))) if line.language is None else []
    for link in links:
        if os.path.splitext(link["path"])[1] and not link["path"].startswith(("..", "www.")):
            yield unquote(link["path"]), True, False
    if line.language is not None and line.language not in SHELLS:
        return
    for found in _PATH.finditer(_LINK.sub("", line.text)):
        path, before = found["path"].rstrip("."), found.string[max(0, found.start() - 80) : found.start()]
        if "/" not in found[0] or ".." in path or found["owner"] not in (None, skill.name):
            continue
        top = path.partition("/")[0]
        # A command in a code block may be about the user's project, which can have a scripts/ of its own.
        conventional = top in _OWN_FOLDERS and (line.language is None or os.path.isdir(skill.folder / top))
        is_file = bool(os.path.splitext(path)[1])
        claimed = is_file and ("$" in found["anchor"] or conventional) and not _TOLD_TO_WRITE.search(before)
        yield path, claimed, bool((_TOLD_TO_RUN if line.language is None else _COMMAND_START).search(before))


def _check_script(skill: Skill, path: str, line: int, *, called: bool) -> Iterator[Finding]:
    file = skill.folder / path
    if not os.access(file, os.R_OK) or not file.resolve().is_relative_to(skill.folder.resolve()):
        return
    with file.open("rb") as stream:
        content = stream.read(_SCRIPT_BYTES)
    if not content.startswith(b"#!") and file.suffix not in (".sh", ".bash", ".py", ".js", ".mjs", ".rb"):
        return
    if called and not file.stat().st_mode & 0o100:
        yield Finding("not-executable", f"{path} is called directly but has no run bit; run chmod +x {path}", line)
    # Python and Node accept CRLF; shells and the #! line do not.
    if b"\r\n" in content and (called or file.suffix in (".sh", ".bash")):
        yield Finding("crlf", "has Windows line endings, which stop it from running; save it with LF", file=path)
    for number, message in hard_coded_paths(skill, content.decode(errors="replace"), first_line=1):
        yield Finding("hard-coded-path", f"{message}; find the folder from the script's own path", number, path)
