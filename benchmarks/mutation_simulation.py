"""Measures how often `mutate` credits a flaky model with a catch, and the model calls that a script's mutant costs.

It runs the real rules on coin tosses. A trial has two replies: one runs the script, and one answers. A mutant that
changes the script's output therefore replays the first and needs the second live, and that is where the model slips.
"""

import sys
from collections import Counter
from random import Random
from typing import NamedTuple

from skilltrial.harness.mutation.planning import FIXTURES
from skilltrial.harness.mutation.rules import Attempt, MutationTest, Result, Site

REPLIES = 2
BREAKS = {"harmless": 0.0, "broken": 1.0, "half": 0.5}
"""How often each kind of mutant fails a trial in which the model does not slip. All of them change the output."""
EACH = 7


class Rates(NamedTuple):
    caught: dict[str, float]
    """By the kind of mutant."""
    undecided: float
    calls: dict[str, float]
    """Of a mutant's own trials, by its kind."""
    all_calls: float
    """For each mutant, with its share of the baseline and the controls."""
    no_score: float


def simulate(cases: int, slips: float, runs: int, *, uneven: bool = False, seed: int = 0) -> Rates:
    """The model slips in this share of trials. If `uneven`, it does so only on half the fixtures, twice as often."""
    random, kinds = Random(seed), list(BREAKS) * EACH
    caught, calls, undecided, scored = Counter(), Counter(), 0, 0
    for _ in range(runs):
        test = MutationTest([[cell] for cell in range(cases)], len(kinds), FIXTURES, lambda _, sites: sites)
        rates: dict[Site, float] = {}
        spent = Counter()
        while attempt := test.next_attempt():
            slip = rates.setdefault(attempt.site, slips * random.choice([0, 2]) if uneven else slips)
            kind = None if attempt.mutant is None else kinds[attempt.mutant]
            replayed = _replayed(attempt)
            fails = replayed < REPLIES and (random.random() < slip or random.random() < BREAKS.get(kind, 0))
            spent[kind] += REPLIES - replayed
            test.record(attempt, Result("fail" if fails else "pass", replayed, replayed < REPLIES, kind is not None))
        if not test.failing_cases:
            scored += 1
            calls += spent
            caught.update(kind for kind, found in zip(kinds, test.evidence, strict=True) if found.catch)
            undecided += sum(bool(found.doubt and not found.catch) for found in test.evidence)
    each = scored * EACH
    return Rates(
        caught={kind: caught[kind] / each for kind in BREAKS},
        undecided=undecided / each / len(BREAKS),
        calls={kind: calls[kind] / each for kind in BREAKS},
        all_calls=calls.total() / each / len(BREAKS),
        no_score=1 - scored / runs,
    )


def _replayed(attempt: Attempt) -> int:
    if attempt.mutant is not None:
        return REPLIES - 1
    return REPLIES if attempt.live_from is None else attempt.live_from


def main(runs: int) -> None:
    print(
        "| Cases | The model slips | Harmless, yet caught | Breaks caught | Half-time breaks caught | Undecided ",
        end="",
    )
    print("| Calls for a break | Calls for a harmless mutant | Calls for each mutant, with baseline and controls |")
    print("|---" * 9 + "|")
    for cases in (1, 5):
        for slips, uneven in (0, False), (0.05, False), (0.2, False), (0.2, True), (0.4, False):
            found = simulate(cases, slips, runs, uneven=uneven)
            cells = [
                str(cases),
                f"{2 * slips:.0%} on half the fixtures" if uneven else f"{slips:.0%}",
                f"{found.caught['harmless']:.1%}",
                *(f"{share:.0%}" for share in (found.caught["broken"], found.caught["half"], found.undecided)),
                *(f"{calls:.1f}" for calls in (found.calls["broken"], found.calls["harmless"], found.all_calls)),
            ]
            print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
