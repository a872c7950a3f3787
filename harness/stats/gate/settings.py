"""The error rates that a gate promises."""

from pydantic import BaseModel, Field


class GateSettings(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    false_alarm: float = Field(default=0.05, gt=0, le=0.5)
    """How often a harmless change may be called a regression, over all skills, cases and models together."""
    drop: float = Field(default=0.15, gt=0, lt=1)
    """The fall in one skill's score on one model that a pass rules out. 0.15 is 15 points."""
    miss: float = Field(default=0.10, gt=0, le=0.5)
    """How often a drop of that size may pass."""
    max_pairs: int = Field(default=500, ge=1)
    """The most pairs of old and new trials for one skill on one model, retests included."""
    floor: float | None = Field(default=None, gt=0, le=1)
    """The score that each skill must reach on each model, whatever it scored before. New skills and cases too."""
