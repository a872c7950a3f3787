"""Adds a run's trials to the page: a line for each, and the traces and files of those that matter most."""

import json
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import pairwise
from typing import Any

from ...harness.record import Record
from ...harness.wording import visible
from .. import transcript
from ..commands import Commands
from ..pairs import GATE_SIDES, CellPair, TrialPair, trial_pairs
from ..summary import Summary
from .bundle import Bundle, encoded
from .files import TrialFiles

MAX_TRACES = 400

_ROWS_AT_ONCE = 1_000
_FIRST_WITH_FILES = 6
_MOST_TOO_LARGE = 5
"""Once this many traces in a row were too large, no more are tried."""


def add_index(bundle: Bundle, summary: Summary, until: float) -> None:
    """Lists the trials in columns, failures first. Each way of ending is spelled once, as there may be 100,000."""
    endings: dict[tuple[str, str, str], int] = {}
    for is_pass in False, True:
        rows = summary.store.connection.execute(
            """
            SELECT id, cell, number, outcome, cause, iif(outcome = 'fail', checks, '[]'), input_tokens + output_tokens,
                seconds
            FROM trials WHERE run = ? AND latest AND (outcome = 'pass') = ? ORDER BY id
            """,
            (summary.run.id, is_pass),
        )
        for part in iter(partial(rows.fetchmany, _ROWS_AT_ONCE), []):
            ids, cells, numbers, outcomes, causes, checks, tokens, seconds = zip(*part, strict=True)
            known = len(endings)
            columns = {
                "idStep": [later - earlier for earlier, later in pairwise([0, *ids])],
                "cell": cells,
                "number": numbers,
                "ending": [endings.setdefault(key, len(endings)) for key in zip(outcomes, causes, checks, strict=True)],
                "tokens": list(map(_rounded, tokens)),
                "ms": [_rounded(1000 * value) for value in seconds],
            }
            new = [[outcome, cause, _broken(checks)] for outcome, cause, checks in list(endings)[known:]]
            if not bundle.add(["trials", columns, new], until=until):
                rows.close()
                return


def _rounded(amount: float) -> int:
    return int(float(f"{amount:.2g}"))


def _broken(checks: str) -> list[str]:
    return [visible(label) for label, held, *_ in json.loads(checks) if held is False]


def add_traces(bundle: Bundle, summary: Summary, named: list[int]) -> None:
    """Fills the room that is left: first with the trials that the report names, then failures, and last passes."""
    traces = _Traces(bundle, summary)
    with TrialFiles(bundle, summary) as files:
        traces.add(named)
        traces.add_pairs(list(traces.added)[:_FIRST_WITH_FILES])
        files.add(list(traces.added)[:_FIRST_WITH_FILES], until=bundle.mark(0.3))

        if traces.add(_in_turn(summary, failures=True)):
            traces.add_pairs(list(traces.added))
            files.add(traces.added, until=bundle.mark(0.4))
            traces.add(_in_turn(summary, failures=False), until=bundle.mark(0.7))
        traces.add_pairs(list(traces.added), with_traces=False)
        files.add(traces.added, until=bundle.limit)


def _in_turn(summary: Summary, *, failures: bool) -> list[int]:
    """Lists failures and errors, or else the rest, taking turns among the cells and causes."""
    rows = summary.store.connection.execute(
        """
        SELECT id FROM trials
        WHERE run = ? AND latest AND ? = (
            outcome = 'error' OR (outcome = 'fail' AND cell NOT IN (SELECT value FROM json_each(?)))
        )
        ORDER BY outcome = 'pass', row_number() OVER (PARTITION BY cell, cause ORDER BY number), cell LIMIT ?
        """,
        (
            summary.run.id,
            failures,
            json.dumps([t.cells[0] for t in summary.tallies if not t.must_pass]),
            MAX_TRACES + 1,
        ),
    )
    return [trial for (trial,) in rows]


class _Traces:
    """Adds traces, and pairs of them, to a bundle."""

    def __init__(self, bundle: Bundle, summary: Summary) -> None:
        self._bundle, self._summary, self._store = bundle, summary, summary.store
        self._commands = cache(lambda run_id: Commands(self._store.folder, self._store.run(run_id)))
        self._paired = set[tuple[int, int]]()
        self._partners: dict[int, list[CellPair]] = {}
        for cells in summary.cell_pairs:
            for cell in {cells.new, cells.old} if cells.old_run == summary.run.id else {cells.new}:
                self._partners.setdefault(cell, []).append(cells)
        self.added: dict[int, None] = {}

    def add(self, trials: Iterable[int], until: float | None = None) -> bool:
        """Adds the traces that fit, and says whether all did."""
        too_large, fitted = 0, True
        for trial in trials:
            if trial in self.added or not self._store.has_trace(trial):
                continue
            if len(self.added) == MAX_TRACES or too_large == _MOST_TOO_LARGE:
                return False
            if self._bundle.add(["trace", trial, self._trace(trial, self._store.record(trial))], until=until):
                self.added[trial], too_large = None, 0
            else:
                too_large, fitted = too_large + 1, False
        return fitted

    def add_pairs(self, trials: list[int], *, with_traces: bool = True) -> None:
        """Sets these trials beside their counterparts, whose traces are added too unless `with_traces` is off."""
        for pair in (pair for trial in trials for pair in self._pairs_of(trial)):
            ids = pair.old, pair.new
            if with_traces:
                self.add(ids)
            if ids not in self._paired and pair.old in self.added and pair.new in self.added:
                self._paired.add(ids)
                parts = transcript.first_difference(*map(self._store.record, ids))
                self._bundle.add(["pair", ids, list(map(visible, pair.names)), parts, pair.same_fixture])

    def _pairs_of(self, trial: int) -> Iterator[TrialPair]:
        summary = self._summary
        if self._partners and self._store.run_id_of(trial) == summary.run.id:
            planned = self._store.record(trial).trial
            for cells in self._partners.get(planned.cell.index, ()):
                found = list(trial_pairs(self._store, summary.run, cells, planned.number))
                # In a gate, a stored trial can stand for the old side.
                stand_in = [TrialPair(planned.reuses, trial, GATE_SIDES)] if planned.reuses else []
                yield from found or stand_in

    def _trace(self, trial: int, record: Record) -> dict[str, Any]:
        commands = self._commands(self._store.run_id_of(trial))
        checks = sorted(record.checks, key=lambda result: result.held is not False)
        return {
            "outcome": encoded(transcript.outcome(f"Trial {trial}", record)),
            "circumstances": encoded(transcript.circumstances(record)),
            "checks": [encoded(transcript.check(result)) for result in checks],
            "steps": list(map(encoded, transcript.steps(record))),
            "show": visible(commands.show(trial).text),
            "replay": visible(commands.replay(trial).text),
            "files": visible(commands.files(trial).text) if record.outputs or record.regraded_from else "",
        }
