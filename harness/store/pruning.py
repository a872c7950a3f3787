"""Dropping old traces while keeping their counts."""

from contextlib import suppress
from datetime import datetime

from skilltrial.errors import InputError

from .store import Store


def prune_traces(store: Store, before: datetime) -> int:
    """Drops the traces and HTML reports of runs that started earlier, and says how many traces that was.

    Reports go first, and then traces a run at a time, so that it works on a full disk.
    """
    old = [name for (name,) in store.connection.execute("SELECT id FROM runs WHERE started < ?", (before.isoformat(),))]
    for run_id in old:
        store.report_path(run_id).unlink(missing_ok=True)
    traced = store.connection.execute("SELECT DISTINCT run FROM records CROSS JOIN trials ON id = trial").fetchall()
    pruned = 0
    for run_id in sorted({name for (name,) in traced}.intersection(old)):
        # A run that is under way still needs its traces.
        with suppress(InputError), store.claim(run_id, run_id):
            with store.writing() as database:
                forget = "DELETE FROM records WHERE trial IN (SELECT id FROM trials WHERE run = ?)"
                pruned += database.execute(forget, (run_id,)).rowcount
            with store.writing() as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return pruned
