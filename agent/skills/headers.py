"""The headers: ways of presenting a skill's body to a model, above all of naming its folder.

To add a built-in one, write a function and list it in `HEADERS`. Users write theirs as templates in skilltrial.yaml.
"""

import os
import re
import shlex
from collections.abc import Callable
from html import escape
from pathlib import Path

from .discovery import SKILLS_VARIABLE
from .skill import Skill

Header = Callable[[Skill, str, Path], str]
"""From a skill, its expanded body and the project folder to what the model reads."""

_RELATIVE_PATH = re.compile(r"(?<![\w./~$}>\\-])(?>(?:\./)?)(\w[\w./-]*+)")
"""A word that could be a relative path. It may end in a sentence's full stop."""

_RELATIVE_NOTE = "Paths in the instructions below are relative to that folder."
_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}")
_PLACEHOLDERS: tuple[str, ...] = ("body", "folder", "absolute_folder", "name")


def located(skill: Skill, body: str, project: Path) -> str:
    """Names the folder, from the project, and says that paths are relative to it."""
    return f"Skill: {skill.name} (located at {_from_project(skill, project)})\n{_RELATIVE_NOTE}\n\n{body.rstrip()}"


def none(skill: Skill, body: str, project: Path) -> str:
    """Gives the body alone."""
    return body


def base_directory(skill: Skill, body: str, project: Path) -> str:
    """Names the absolute folder, as Claude Code does."""
    return f"Base directory for this skill: {skill.folder}\n\n{body}"


def xml(skill: Skill, body: str, project: Path) -> str:
    """Wraps the body in a `<skill>` element that names the folder."""
    location = escape(_from_project(skill, project))
    return f'<skill name="{escape(skill.name)}" location="{location}">\n{body.rstrip()}\n</skill>'


def env(skill: Skill, body: str, project: Path) -> str:
    """Names the folder through an environment variable."""
    return f"This skill's folder is ${SKILLS_VARIABLE}/{skill.name}\n{_RELATIVE_NOTE}\n\n{body.rstrip()}"


def resolved(skill: Skill, body: str, project: Path) -> str:
    """Adds no header, and rewrites each path to one of the skill's files so that it works from the project."""
    folder = _from_project(skill, project)

    def resolve(word: re.Match[str]) -> str:
        path = word[1].rstrip(".")
        # A bare word such as "scripts" is prose, even if a folder has that name.
        if (
            not ("/" in word[0] or "." in path)
            or ".." in path.split("/")
            or not os.path.lexists(skill.stored_in / path)
        ):
            return word[0]
        full = f"{folder}/{path}"
        in_quotes = body[word.start() - 1 : word.start()] in ("'", '"')
        return (full if in_quotes or re.fullmatch(r"[\w./-]+", full) else shlex.quote(full)) + word[1][len(path) :]

    return _RELATIVE_PATH.sub(resolve, body)


def from_template(template: str, skill: Skill, body: str, project: Path) -> str:
    """Fills in a user's own header. Braces in the body stay as they are."""
    values = dict(zip(_PLACEHOLDERS, (body, _from_project(skill, project), str(skill.folder), skill.name), strict=True))
    return _PLACEHOLDER.sub(lambda found: values[found[1].strip()], template)


def check_templates(templates: dict[str, str]) -> dict[str, str]:
    """Raises `ValueError` for a template that would not give the model the skill, or whose name is taken."""
    for name, template in templates.items():
        used = [word.strip() for word in _PLACEHOLDER.findall(template)]
        if name in (*HEADERS, "all") or not re.fullmatch(r"\w[\w.-]*", name):
            raise ValueError(f"'{name}' is a built-in header, or not one plain word. Choose another name")
        if unknown := [word for word in used if word not in _PLACEHOLDERS]:
            choices = ", ".join(f"{{{{{word}}}}}" for word in _PLACEHOLDERS)
            raise ValueError(f"'{name}' has {{{{{unknown[0]}}}}}, which means nothing. Use any of: {choices}")
        if "body" not in used:
            raise ValueError(f"'{name}' lacks {{{{body}}}}, so the model would not get the skill. Add it")
    return templates


def _from_project(skill: Skill, project: Path) -> str:
    """Returns the skill's folder as a command run in the project would name it."""
    return str(skill.folder.relative_to(project) if skill.folder.is_relative_to(project) else skill.folder)


HEADERS: dict[str, Header] = {
    "located": located,
    "none": none,
    "base-directory": base_directory,
    "xml": xml,
    "env": env,
    "resolved": resolved,
}
