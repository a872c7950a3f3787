"""What the harness knows of a host."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ..skills.locations import Location
from .task import Host


@dataclass(frozen=True)
class Adapter:
    run: Host
    locations: Mapping[str, Location]
    """Where this host looks for skills, by the names of the location axis. `project` is always among them."""
    check: Callable[[str], None] = lambda model_name: None
    """Raises `InputError` if no trial could run here on the model with this name."""
    uses_header: bool = False
    """Whether the header axis applies. Other programs present a skill in their own way."""
