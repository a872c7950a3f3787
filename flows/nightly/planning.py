"""Planning tonight's run from the skills as they are now, and seeing it through."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...harness.planning import Draft, draft_matrix
from ...harness.request import Request
from ...harness.run import Run, Verdict
from ...harness.store import Store
from ...harness.store.nightly import last_night
from ...harness.wording import command
from .channels import check_channels
from .mishaps import forget_mishaps, report_mishap


def draft_night(targets: list[str], request: Request) -> Draft:
    draft = draft_matrix(targets, request, default_model=None)
    draft.kind = "nightly"
    check_channels(draft.project.alerts)
    return draft


@contextmanager
def tonight(draft: Draft) -> Iterator[Run]:
    """Stores a new night for the block to carry out, and keeps any other from starting meanwhile."""
    request = draft.request
    with Store(request.store, create=True) as store, store.claim("nightly", "Another night"):
        # A night that was killed could not speak for itself.
        if (last := last_night(store)) and not last.verdict:
            resume = command("run", f"--resume={last.id}", store.folder)
            report_mishap(request, f"The night {last.id} never finished. Do the rest with: {resume}")
        run = draft.start(store)
        yield run
        ended = store.run(run.id)
        assert ended.verdict
        if ended.verdict.interrupted or _unexplained(ended, ended.verdict):
            report_mishap(request, ended.verdict.headline)
        else:
            forget_mishaps(store)


def _unexplained(run: Run, verdict: Verdict) -> bool:
    """Whether it could not measure, with no model or skill to blame."""
    return verdict.status == "error" and not any(finding.since for finding in verdict.findings + run.plan.notes)
