"""The names that an extension imports, to add a check, generator, oracle, provider or host. See docs/extensions.md."""

# pyright: reportMissingImports=false
# In the repository the other folders lie beside this one. They are inside it once installed.

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .agent.hosts.embedded import EMBEDDED as EMBEDDED
    from .agent.hosts.interface import Adapter as Adapter
    from .agent.hosts.interface import Task as Task
    from .agent.hosts.program import Program as Program
    from .agent.hosts.proxy.server import ProxyEndpoint as ProxyEndpoint
    from .agent.providers.conversation import Model as Model
    from .agent.providers.endpoint import Provider as Provider
    from .agent.sandbox import Completed as Completed
    from .agent.sandbox import Sandbox as Sandbox
    from .agent.skills.discovery import LOCATIONS as LOCATIONS
    from .agent.trace import SkillLoad as SkillLoad
    from .agent.trace import ToolUse as ToolUse
    from .agent.trace import Trace as Trace
    from .causes import Cause as Cause
    from .fixtures.fixture import Fixture as Fixture
    from .fixtures.generators import FileGenerator as FileGenerator
    from .fixtures.generators import ValueGenerator as ValueGenerator
    from .fixtures.oracles import Expected as Expected
    from .fixtures.oracles import FileOracle as FileOracle
    from .fixtures.oracles import Oracle as Oracle
    from .fixtures.randomness import SeededRandom as SeededRandom
    from .fixtures.spec import RelativePath as RelativePath
    from .harness.checks.check import Check as Check
    from .harness.checks.check import Evidence as Evidence
    from .harness.checks.check import Observation as Observation
    from .harness.checks.text import TextCheck as TextCheck

_MODULES = {
    **dict.fromkeys(["Check", "Evidence", "Observation"], ".harness.checks.check"),
    "TextCheck": ".harness.checks.text",
    "Cause": ".causes",
    **dict.fromkeys(["FileGenerator", "ValueGenerator"], ".fixtures.generators"),
    "SeededRandom": ".fixtures.randomness",
    **dict.fromkeys(["Expected", "FileOracle", "Oracle"], ".fixtures.oracles"),
    "Fixture": ".fixtures.fixture",
    "RelativePath": ".fixtures.spec",
    "Provider": ".agent.providers.endpoint",
    "Model": ".agent.providers.conversation",
    **dict.fromkeys(["Adapter", "Task"], ".agent.hosts.interface"),
    "EMBEDDED": ".agent.hosts.embedded",
    "Program": ".agent.hosts.program",
    "ProxyEndpoint": ".agent.hosts.proxy.server",
    "LOCATIONS": ".agent.skills.discovery",
    **dict.fromkeys(["Completed", "Sandbox"], ".agent.sandbox"),
    **dict.fromkeys(["SkillLoad", "ToolUse", "Trace"], ".agent.trace"),
}


def __getattr__(name: str) -> Any:
    """Imports each name when it is first used, so that a provider does not wait for the checks."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __package__), name)


def __dir__() -> list[str]:
    return list(_MODULES)
