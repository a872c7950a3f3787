"""The options that `run`, `gate` and `nightly` share."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Annotated

from cyclopts import Parameter
from skilltrial.errors import InputError

from ..harness.request import Request


@dataclass(kw_only=True)
class Delivery:
    direct: Annotated[bool, Parameter(negative=())] = False
    """Call the steps without Prefect, which saves its start-up time."""
    dask: str | None = None
    """The address of a Dask scheduler whose workers run the trials."""
    json: Annotated[bool, Parameter(negative=())] = False
    """Print one JSON document and nothing else."""
    dry_run: Annotated[bool, Parameter(negative=())] = False
    """Estimate trials and dollars, and call no model."""

    def __post_init__(self) -> None:
        if self.dask and self.direct:
            raise InputError("--dask works through Prefect. Leave out --direct.")
        if self.dask and not find_spec("prefect_dask"):
            raise InputError('--dask needs the dask extra. In a clone of skilltrial: pip install ".[dask]"')


RequestOptions = Annotated[Request, Parameter(name="*")]
DeliveryOptions = Annotated[Delivery, Parameter(name="*")]
