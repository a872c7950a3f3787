"""The watch on single cases. One broken case in twenty moves the mean too little for the pooled test to see."""

from math import ceil, log2
from typing import Literal

from .records import Scores

ERRORS_IN_A_ROW = 4
SPARE_BLANKS = 2
"""A case is left alone once its pairs with 0 on both sides outnumber its losses by this many."""


def losses_to_convict(false_alarm: float) -> int:
    """With no change a loss is no likelier than a win, so n losses before any win have a chance of at most 2^-n."""
    return ceil(-log2(false_alarm))


class CaseWatch:
    """Reads one case's trials in order, until the new side does as well as the old or has lost too often."""

    def __init__(self, name: str, losses_needed: int) -> None:
        self.name = name
        self.state: Literal["open", "cleared", "broken", "unmeasured"] = "open"
        self.results: dict[int, Scores] = {}
        """Every finished trial, whichever test asked for it."""
        self.started = 0
        """Trials are handed out in order, so this is also the next one's number."""
        self.drawn = 0
        """How many of its trials the pooled test has asked for."""
        self.read = 0
        self.losses = 0
        self._losses_needed = losses_needed
        self._blanks = 0
        self._errors = 0

    def catch_up(self) -> None:
        while self.state == "open" and self.read in self.results:
            self._judge(*self.results[self.read])
            self.read += 1

    def wants_a_trial(self) -> bool:
        """One at a time while a loss may be chance; after that, as many at once as it has lost."""
        return self.started - self.read < min(max(1, self.losses - 1), self._losses_needed - self.losses)

    def pairs_expected(self) -> int:
        return self._losses_needed - self.losses if self.losses > 1 else 1

    def _judge(self, old: float | None, new: float | None) -> None:
        if old is None or new is None:
            self._errors += 1
            if self._errors == ERRORS_IN_A_ROW:
                self.state = "unmeasured"
            return
        self._errors = 0
        if new < old:
            self.losses += 1
            if self.losses == self._losses_needed:
                self.state = "broken"
        elif new > 0:
            self.state = "cleared"
        else:
            self._blanks += 1
            if self._blanks == self.losses + SPARE_BLANKS:
                self.state = "cleared"
