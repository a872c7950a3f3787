"""`skilltrial run`."""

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
    from ..harness.planning import draft_matrix
    from .launch import carry_on, launch

    request, delivery = request or Request(), delivery or Delivery()
    if resume is not None:
        return carry_on(resume, request, delivery, more_was_given=bool(targets))
    return launch(draft_matrix(list(targets), request), delivery)
