"""What a model knows of skills before it loads one: names and descriptions."""

from collections.abc import Sequence

from .skill import Skill

MAX_ENTRY = 1536
"""Where Claude Code cuts a description together with its `when_to_use`."""


def catalog(skills: Sequence[Skill]) -> str:
    """Empty when there is nothing that the model may load."""
    entries = "\n".join(f"- {skill.command}: {_summary(skill)}" for skill in skills if skill.model_invocable)
    return entries and (
        f"You have access to the following skills:\n\n{entries}\n\n"
        "When a skill matches the user's request, load it with the Skill tool and follow its instructions. "
        "If its instructions are already in the conversation, follow them without loading it again."
    )


def _summary(skill: Skill) -> str:
    text = " ".join(" - ".join(filter(None, (skill.description, skill.when_to_use))).split())
    return text if len(text) <= MAX_ENTRY else text[: MAX_ENTRY - 1] + "…"
