"""What a gate will cost, for a dry run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from random import Random
from statistics import fmean

from .machine import Gate
from .records import Unit
from .settings import GateSettings

TYPICAL_RATE = 0.9
REHEARSALS = 100


@dataclass(frozen=True)
class Estimate:
    """Trials, not pairs, for a harmless change."""

    steady: int
    """If every trial passes."""
    typical: int
    """If nine in ten pass, or as many as a higher floor demands."""
    most: int
    """If every unit runs to max_pairs."""


def estimate_trials(units: Sequence[Unit], settings: GateSettings) -> Estimate:
    def trials(rate: float) -> int:
        alone = settings.model_copy(update={"false_alarm": settings.false_alarm / max(1, len(units))})
        return round(sum(unit.sides * _mean_pairs(len(unit.cases), unit.paired, alone, rate) for unit in units))

    most = sum(unit.sides * settings.max_pairs for unit in units)
    return Estimate(trials(1.0), trials(max(TYPICAL_RATE, settings.floor or 0)), most)


@cache
def _mean_pairs(cases: int, paired: bool, settings: GateSettings, rate: float) -> float:
    """Rehearses the real gate on coin tosses, so the estimate cannot drift from what the gate does."""
    unit = Unit("rehearsal", "coin", tuple(map(str, range(cases))), paired)
    toss = Random(0).random

    def rehearse(seed: int) -> int:
        gate, pairs = Gate([unit], settings, seed), 0
        while pair := gate.next_pair():
            gate.record(pair, float(toss() < rate), float(toss() < rate))
            pairs += 1
        return pairs

    return fmean(map(rehearse, range(REHEARSALS)))
