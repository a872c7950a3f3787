"""Finds what earlier trials of a cell used, from which an estimate prices the next."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import TypeAdapter

from ...agent.trace import Usage
from ..record import Axes, is_baseline
from .store import Store

_ENOUGH_TRIALS = 20
_RUNS_SEARCHED = 200
_AGENT_AND_JUDGE = TypeAdapter(tuple[Usage, Usage])

UsageKey = tuple[str | bool, ...]


class TrialUsage(NamedTuple):
    turns: int
    agent: Usage
    judge: Usage


@dataclass
class PastUsage:
    """A cell's latest trials, all of one version of its skill and suite."""

    snapshot: str
    trials: list[TrialUsage] = field(default_factory=list)


def usage_key(axes: Axes) -> UsageKey:
    """Identifies the cells whose trials use about as many tokens. A header or a location changes little."""
    return axes["skill"], axes["case"], axes["model"], axes["host"], is_baseline(axes)


def past_usage(store: Store, wanted: Iterable[UsageKey]) -> dict[UsageKey, PastUsage]:
    """Reads the latest trials that passed or failed and whose tokens were counted. Pruning keeps them."""
    found: dict[UsageKey, PastUsage] = {}
    lacking = set(wanted)
    runs = store.connection.execute(
        "SELECT id, json_extract(plan, '$.cells') FROM runs WHERE kind != 'regrade' ORDER BY position DESC LIMIT ?",
        (_RUNS_SEARCHED,),
    )
    for run_id, cells in runs:
        # A gate lists its old side first, and the new one is the more likely to be run again.
        for cell in reversed(json.loads(cells)):
            if cell.get("mutant"):
                continue
            if (key := usage_key(cell["axes"])) in lacking and (trials := _trials(store, run_id, cell["index"])):
                past = found.setdefault(key, PastUsage(cell["snapshot"]))
                if past.snapshot == cell["snapshot"]:
                    past.trials += trials
                if len(past.trials) >= _ENOUGH_TRIALS:
                    lacking.remove(key)
        if not lacking:
            break
    return found


def _trials(store: Store, run_id: str, cell: int) -> list[TrialUsage]:
    rows = store.connection.execute(
        """
        SELECT turns, agent_and_judge_usage, input_tokens, output_tokens, cost FROM trials
        WHERE run = ? AND cell = ? AND latest AND outcome != 'error' ORDER BY number LIMIT 100
        """,
        (run_id, cell),
    )
    trials = [
        TrialUsage(turns, *_AGENT_AND_JUDGE.validate_json(parts))
        if parts
        # Format 1 kept only the sum.
        else TrialUsage(turns, Usage(input_tokens=sent, output_tokens=received, cost=cost), Usage())
        for turns, parts, sent, received, cost in rows
    ]
    return [trial for trial in trials if trial.agent.input_tokens]
