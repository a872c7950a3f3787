"""The options that `run`, `gate` and `nightly` share."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from ..flows.request import Request


@dataclass(kw_only=True)
class Delivery:
    direct: Annotated[bool, Parameter(negative=())] = False
    """Call the steps without Prefect, which saves its start-up time."""
    json: Annotated[bool, Parameter(negative=())] = False
    """Print one JSON document and nothing else."""
    dry_run: Annotated[bool, Parameter(negative=())] = False
    """Estimate trials and dollars, and call no model."""


RequestOptions = Annotated[Request, Parameter(name="*")]
DeliveryOptions = Annotated[Delivery, Parameter(name="*")]
