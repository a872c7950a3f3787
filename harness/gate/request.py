"""What the user asked of a gate, beyond what a run takes."""

from dataclasses import dataclass


@dataclass(kw_only=True)
class GateRequest:
    base: str | None = None
    """The git revision or the folder that holds the old version."""
    self_check: bool = False
    """Compare each skill with itself, to see that an unchanged skill passes and what that costs."""
    accept_suite: bool = False
    """Accept what the gate objects to, such as edited cases or a rise in cost. Both sides run the new suite."""
    drop: float | None = None
    """The fall in pass rate that a pass rules out (0.15, which is 15 points)."""
    false_alarm: float | None = None
    """How often a harmless change may be called a regression (0.05)."""
    miss: float | None = None
    """How often a fall of that size may pass (0.10)."""
    max_pairs: int | None = None
    """The most pairs of trials for one skill on one model (1,000, or 10 for each case)."""
    floor: float | None = None
    """The pass rate, from 0 to 1, that every skill that is run must reach."""
    cost_ratio: float | None = None
    """How many times the old skill's tokens or dollars the new one may use (2)."""
    allow_inconclusive: bool | None = None
    """Exit 0 when the evidence settles nothing."""
    require_suite: bool | None = None
    """Block a change that no trial tested."""
