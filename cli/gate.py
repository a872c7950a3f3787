"""`skilltrial gate`."""

from typing import Annotated

from cyclopts import Parameter

from ..harness.gate.request import GateRequest
from .options import Delivery, DeliveryOptions, Request, RequestOptions


def gate(
    *targets: str,
    comparison: Annotated[GateRequest | None, Parameter(name="*", negative=())] = None,
    request: RequestOptions | None = None,
    delivery: DeliveryOptions | None = None,
    resume: str | None = None,
) -> int:
    """Say whether a change broke a skill: pass (0), regression (1), could not measure (3) or inconclusive (4).

    Parameters
    ----------
    targets
        Skill folders or folders of skills. The default is the current folder.
    resume
        Carry on this gate, with the same draws.
    """
    from ..harness.gate.planning import draft_gate
    from .launch import carry_on, launch

    request, delivery = request or Request(), delivery or Delivery()
    if resume is not None:
        return carry_on(resume, request, delivery, more_was_given=bool(targets or comparison))
    return launch(draft_gate(list(targets), request, comparison or GateRequest()), delivery)
