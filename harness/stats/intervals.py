"""What a count of passes says about a pass rate."""

from math import perm, sqrt
from statistics import NormalDist

ALPHA = 0.025
"""The chance that a 95% interval misses on one given side."""


def wilson(passed: float, total: float, alpha: float = ALPHA) -> tuple[float, float]:
    """The Wilson score interval, by default at 95%. With no trials, any rate is possible."""
    if total == 0:
        return 0.0, 1.0
    z = -NormalDist().inv_cdf(alpha)
    centre = (passed + z * z / 2) / (total + z * z)
    half = z * sqrt(passed * (total - passed) / total + z * z / 4) / (total + z * z)
    return (centre - half if passed else 0.0), (centre + half if passed < total else 1.0)


def pass_hat_k(passed: int, total: int, k: int) -> float | None:
    """The chance that k fresh trials of one cell all pass, without bias. None with fewer than k trials."""
    return perm(passed, k) / perm(total, k) if total >= k else None
