"""Planning tonight's run from the skills as they are now."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from ...agent.errors import InputError
from ...harness.run import Finding, Run
from ...harness.store import Store, watch
from ..planning import Draft, draft_matrix
from ..request import Request
from .alerts import check_channels, send_news


def draft_night(targets: list[str], request: Request) -> Draft:
    draft = draft_matrix(targets, request, default_model=None)
    draft.kind = "nightly"
    check_channels(draft.project.alerts)
    return draft


@contextmanager
def tonight(targets: list[str], request: Request) -> Iterator[Run]:
    """Stores a new night, and keeps any other from starting until the block ends."""
    with Store(request.store, create=True) as store, store.claim("nightly", "Another night"):
        try:
            run = draft_night(targets, request).start(store)
        except InputError as error:
            # Nobody watches a night fail to start, and today's settings may be the very thing that is broken.
            if last := watch.last_night(store):
                problem = Finding(status="error", subject="nightly", text=str(error))
                standing = last.verdict.findings if last.verdict else []
                asyncio.run(send_news(store, last.plan.project.alerts, [problem, *standing]))
            raise
        yield run
