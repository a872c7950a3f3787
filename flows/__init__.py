"""The Prefect flows `run`, `gate`, `nightly` and `mutate`, and the Python API, which does the same without Prefect."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .orchestration import gate, mutate, nightly, run

__all__ = ["gate", "mutate", "nightly", "run"]


def __getattr__(name: str) -> Any:
    """Imports Prefect, which takes seconds, only when a flow is asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # By its full name, since a deployment may load this file as a script.
    return getattr(import_module("skilltrial.flows.orchestration"), name)
