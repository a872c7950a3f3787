"""Caps on trials and on dollars."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ..record import Record


@dataclass
class _Account:
    """One model's spending. A mean over all models would let a free one vouch for a dear one."""

    spent: float = 0.0
    priced_attempts: int = 0

    @property
    def mean(self) -> float:
        return self.spent / max(self.priced_attempts, 1)


@dataclass
class Budget:
    max_trials: int | None = None
    max_cost: float | None = None
    started: int = 0
    price_unknown: bool = False
    _accounts: defaultdict[str, _Account] = field(default_factory=lambda: defaultdict(_Account))
    _under_way: Counter[str] = field(default_factory=Counter)

    @property
    def has_trials_left(self) -> bool:
        return self.max_trials is None or self.started < self.max_trials

    def count_trial(self) -> None:
        self.started += 1

    def reserve(self, model: str) -> bool:
        """Sets aside the model's mean cost for one more attempt, if that fits. `charge` releases it."""
        # Attempts start gradually, so that few are paid for before their cost is known.
        too_soon = self._under_way[model] > self._accounts[model].priced_attempts
        if self.max_cost is not None and (self.price_unknown or too_soon or self._exceeds_cap(model)):
            return False
        self._under_way[model] += 1
        return True

    def charge(self, record: Record) -> None:
        model, cost = record.trial.cell.axes["model"], record.usage.cost
        self._under_way[model] -= 1
        if cost is None:
            self.price_unknown = True
        elif cost or record.outcome != "error":
            self._accounts[model].spent += cost
            self._accounts[model].priced_attempts += 1

    @property
    def limit_reached(self) -> str | None:
        if self.max_cost is not None and self.price_unknown:
            return "a model has no known price, so --max-cost cannot be kept (set its `price` in skilltrial.yaml)"
        if any(map(self._exceeds_cap, self._accounts)):
            return f"the cap of ${self.max_cost:g} was reached"
        return None if self.has_trials_left else f"the cap of {self.max_trials:,} trials was reached"

    def _exceeds_cap(self, model: str) -> bool:
        committed = sum(found.spent + self._under_way[name] * found.mean for name, found in self._accounts.items())
        return self.max_cost is not None and committed + self._accounts[model].mean > self.max_cost
