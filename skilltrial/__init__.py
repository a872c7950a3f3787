"""Tells the author of an Agent Skill whether it works, on which models, and whether a change broke it.

import skilltrial

results = skilltrial.run("skills/sales-report", model="anthropic/claude-haiku-4-5")
print(results.verdict.headline)
"""

# pyright: reportMissingImports=false
# In the repository the other folders lie beside this one. They are inside it once installed.

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import InputError, MeasurementError, SkilltrialError
    from .flows.api import Results, gate, load, mutate, regrade, run
    from .harness.checks.check import Check

    __version__: str

__all__ = [
    "Check",
    "InputError",
    "MeasurementError",
    "Results",
    "SkilltrialError",
    "__version__",
    "gate",
    "load",
    "mutate",
    "regrade",
    "run",
]

_MODULES = {
    **dict.fromkeys(["InputError", "MeasurementError", "SkilltrialError"], ".errors"),
    **dict.fromkeys(["Results", "gate", "load", "mutate", "regrade", "run"], ".flows.api"),
    "Check": ".harness.checks.check",
}


def __getattr__(name: str) -> Any:
    """Imports each name when it is first used, since every project's pytest imports this package."""
    if name == "__version__":
        from .version import VERSION

        return VERSION
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
