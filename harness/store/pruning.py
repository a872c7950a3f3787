"""Dropping old traces while keeping their counts."""

from datetime import datetime

from .store import Store


def prune_traces(store: Store, before: datetime) -> int:
    """Drops the traces and HTML reports of runs that started earlier, and says how many traces that was."""
    old = "SELECT id FROM runs WHERE started < ?"
    with store.writing() as database:
        pruned = database.execute(
            f"DELETE FROM records WHERE trial IN (SELECT id FROM trials WHERE run IN ({old}))", (before.isoformat(),)
        ).rowcount
    for (run_id,) in store.connection.execute(old, (before.isoformat(),)).fetchall():
        store.report_path(run_id).unlink(missing_ok=True)
    with store.writing() as database:
        database.execute("VACUUM")
    return pruned
