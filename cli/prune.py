"""`skilltrial prune`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from ..harness import DEFAULT_STORE


def prune(
    *, keep_days: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=36_500))], store: Path = DEFAULT_STORE
) -> int:
    """Drop old traces and HTML reports. Counts, causes and nightly references stay.

    Parameters
    ----------
    keep_days
        Runs that started within this many days keep everything.
    store
        The folder that keeps runs and reports.
    """
    from datetime import UTC, datetime, timedelta

    from ..harness.store import Store

    with Store(store) as opened:
        print(f"Traces dropped: {opened.prune_traces(datetime.now(UTC) - timedelta(days=keep_days)):,}.")
    return 0
