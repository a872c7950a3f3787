"""One thing that lint has to say."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    rule: str
    message: str
    """The cause, then the fix."""
    line: int | None = None
    file: str | None = None
    """Relative to the skill's folder, where it is not SKILL.md."""
    severity: Literal["error", "warning"] = "warning"
    """An error stops the skill or its suite from loading."""
