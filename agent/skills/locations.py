"""Where skills can be installed. A skill must work in all of them."""

from collections.abc import Callable
from pathlib import Path

Location = Callable[[Path, Path], Path]
"""From the project and the home folder to the folder that holds the skills."""

LOCATIONS: dict[str, Location] = {
    "project": lambda project, home: project / ".claude/skills",
    "personal": lambda project, home: home / ".claude/skills",
    "agents": lambda project, home: project / ".agents/skills",
    "awkward": lambda project, home: project / "my skills/навыки é 技能",
    "assistant": lambda project, home: project / ".yao/assistants/my-agent/skills",
}

SKILLS_VARIABLE = "CTX_SKILLS_DIR"
"""Tells commands the folder that holds the skills."""


def usual_skills_dirs(project: Path, home: Path) -> tuple[Path, ...]:
    """Where a user's skills are, nearest first: the project, its parents up to the repository's root, then home."""
    upwards = [project, *project.parents]
    depth = next((depth for depth, folder in enumerate(upwards) if (folder / ".git").exists()), 0)
    bases = dict.fromkeys([*upwards[: depth + 1], home])
    return tuple(base / client / "skills" for base in bases for client in (".claude", ".agents"))
