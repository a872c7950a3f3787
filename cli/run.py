"""`skilltrial run`."""

from dataclasses import replace

from ..agent.errors import InputError
from .options import Delivery, DeliveryOptions, Request, RequestOptions


def run(
    *targets: str,
    request: RequestOptions | None = None,
    delivery: DeliveryOptions | None = None,
    resume: str | None = None,
) -> int:
    """Run suites and tabulate pass rates.

    Parameters
    ----------
    targets
        Skill folders, folders of skills, or examples such as checksum. The default is the current folder.
    resume
        Do the missing and errored trials of this run.
    """
    from ..flows.planning import draft_matrix
    from .launch import finish, launch

    request, delivery = request or Request(), delivery or Delivery()
    if resume is None:
        return launch(draft_matrix(list(targets), request), delivery)
    if targets or delivery.dry_run or replace(request, store=Request.store) != Request():
        raise InputError("--resume takes its skills and settings from the stored run. Give only --store besides.")
    return finish(request.store, resume, delivery)
