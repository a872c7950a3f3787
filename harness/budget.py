"""Caps on trials and on dollars."""

from dataclasses import dataclass

from .record import Record


@dataclass
class Budget:
    max_trials: int | None = None
    max_cost: float | None = None
    started: int = 0
    spent: float = 0.0
    priced_attempts: int = 0
    price_unknown: bool = False

    @property
    def has_trials_left(self) -> bool:
        return self.max_trials is None or self.started < self.max_trials

    def can_afford(self, under_way: int) -> bool:
        """Whether one more trial fits beside those under way, at the mean cost so far."""
        if self.max_cost is None:
            return True
        # Trials start gradually, so that few are paid for before their cost is known.
        if self.price_unknown or under_way > self.priced_attempts:
            return False
        mean = self.spent / max(self.priced_attempts, 1)
        return self.spent + (under_way + 1) * mean <= self.max_cost

    def count_trial(self) -> None:
        self.started += 1

    def charge(self, record: Record) -> None:
        cost = record.usage.cost
        if cost is None:
            self.price_unknown = True
        elif cost or record.outcome != "error":
            self.spent += cost
            self.priced_attempts += 1

    @property
    def limit_reached(self) -> str | None:
        if self.max_cost is not None and self.price_unknown:
            return "a model has no known price, so --max-cost cannot be kept (set its `price` in skilltrial.yaml)"
        if not self.can_afford(0):
            return f"the cap of ${self.max_cost:g} was reached"
        return None if self.has_trials_left else f"the cap of {self.max_trials:,} trials was reached"
