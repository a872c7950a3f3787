"""What the user asked of a gate, beyond what a run takes."""

from dataclasses import dataclass


@dataclass(kw_only=True)
class GateRequest:
    base: str | None = None
    """The git revision or the folder that holds the old version."""
    self_check: bool = False
    """Compare each skill with itself, to see that an unchanged skill passes and what that costs."""
    accept_suite: bool = False
    """Accept edited and removed cases, and run the new suite on both sides."""
    drop: float | None = None
    """The fall that a pass rules out (0.15, which is 15 points)."""
    false_alarm: float | None = None
    """How often a harmless change may be called a regression (0.05)."""
    miss: float | None = None
    """How often a fall of that size may pass (0.10)."""
    max_pairs: int | None = None
    """The most pairs of trials for one skill on one model (500)."""
    floor: float | None = None
    """The score, from 0 to 1, that every skill that is run must reach."""
    allow_inconclusive: bool | None = None
    """Exit 0 when the evidence settles nothing."""
    require_suite: bool | None = None
    """Block a changed skill that no case covers."""
