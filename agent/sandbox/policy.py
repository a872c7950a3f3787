"""What a sandbox allows beyond its own workspace."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

MEGABYTE = 1 << 20


@dataclass(frozen=True)
class Policy:
    confined: bool = True
    """False (`--no-sandbox`) keeps the workspace, the clean environment and time-outs, and drops every other guard."""
    readable: tuple[Path, ...] = ()
    """Files and folders that can be read and run, besides the system's."""
    path: tuple[Path, ...] = ()
    """Readable folders that come first on PATH."""
    hidden: tuple[Path, ...] = ()
    """Unreadable even inside a readable folder. Something that is granted further inside stays readable."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The only variables that commands get, besides the sandbox's own."""
    network: bool = False
    """Allows TCP and UDP to anywhere, this machine included."""
    ports: tuple[int, ...] = ()
    """TCP ports of 127.0.0.1 that can be reached without `network`."""
    process_info: bool = False
    """Opens /proc, which some runtimes need. It shows every process's command line, but not its variables."""
    max_processes: int = 256
    """Alive at once."""
    max_memory: int = 4096 * MEGABYTE
    """Resident bytes of all processes together."""
    max_disk: int = 1024 * MEGABYTE
    """Bytes that commands may write."""
