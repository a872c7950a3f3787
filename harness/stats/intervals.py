"""What a count of passes says about a pass rate."""

from functools import cache
from math import perm, sqrt
from statistics import NormalDist

CONFIDENCE = 0.95


@cache
def z_score(comparisons: int) -> float:
    """Standard errors to each side at which this many intervals all hold together (Bonferroni)."""
    return -NormalDist().inv_cdf((1 - CONFIDENCE) / 2 / comparisons)


def wilson(passed: float, total: float, comparisons: int = 1) -> tuple[float, float]:
    """The 95% Wilson score interval. With no trials, any rate is possible."""
    if total == 0:
        return 0.0, 1.0
    z = z_score(comparisons)
    centre = (passed + z * z / 2) / (total + z * z)
    half = z * sqrt(passed * (total - passed) / total + z * z / 4) / (total + z * z)
    return (centre - half if passed else 0.0), (centre + half if passed < total else 1.0)


def pass_hat_k(passed: int, total: int, k: int) -> float | None:
    """The chance that k fresh trials of one cell all pass, without bias. None with fewer than k trials."""
    return perm(passed, k) / perm(total, k) if total >= k else None
