"""Reads the SKILL.md among a skill's files, and finds the scripts that it names."""

import re
from functools import lru_cache
from io import BytesIO, TextIOWrapper
from posixpath import splitext

from ..agent.skills.frontmatter import Document, FrontmatterError, parse_document
from ..agent.skills.skill import is_skill_file
from ..fixtures.tree import File, Tree

SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
_INTERPRETERS = {".py": "python3", ".sh": "bash", ".js": "node", ".mjs": "node", ".cjs": "node"}


def instructions(skill: Tree) -> Document:
    """Parses SKILL.md. A missing or broken one gives an empty document, as the host reports that."""
    content = next((file.content for path, file in skill.items() if is_skill_file(path)), b"")
    try:
        return parse_document(TextIOWrapper(BytesIO(content), "utf-8-sig", "replace").read())
    except FrontmatterError:
        return Document({}, "", 1)


def named_scripts(skill: Tree) -> list[str]:
    """The skill's scripts whose names appear in SKILL.md."""
    return scripts_among(words_in(instructions(skill).body), skill)


def scripts_among(words: frozenset[str], skill: Tree) -> list[str]:
    return [path for path, file in skill.items() if path.rpartition("/")[2] in words and is_script(path, file)]


@lru_cache(maxsize=64)
def words_in(body: str) -> frozenset[str]:
    return frozenset(word.rstrip(".") for word in re.findall(r"[\w.-]+", body))


def is_script(path: str, file: File) -> bool:
    return path.endswith(SCRIPT_SUFFIXES) or file.content.startswith(b"#!")


def command_for(script: str) -> str:
    """Writes the shell command that runs a script. Its path may hold a variable."""
    return f'{_INTERPRETERS.get(splitext(script)[1], "")} "{script}"'.lstrip()
