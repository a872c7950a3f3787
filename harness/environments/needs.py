"""A skill's block in `skilltrial.yaml`."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints
from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...agent.sandbox.policy import MEGABYTE, Policy

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Needs(BaseModel, extra="forbid"):
    packages: list[Name] = []
    """Python requirements, as pip takes them, or paths of wheels."""
    tool_folders: list[Name] = []
    """Readable folders. Each goes on PATH, as does its `bin`. One named `node_modules` is where Node looks too."""
    programs: list[Name] = []
    """Programs that must be on PATH in the sandbox. If one is not, the run stops before a model is called."""
    inline_dependencies: bool = False
    """Install what the skill's scripts declare in PEP 723 blocks, from wheels only."""
    variables: list[Name] = []
    """Environment variables to pass in. The model can read their values."""
    network: bool = False
    """Let commands reach the network, this machine's own ports included."""
    max_processes: int = Field(default=Policy.max_processes, ge=1, le=100_000, strict=True)
    """Alive at once in one trial."""
    max_memory_mb: int = Field(default=Policy.max_memory // MEGABYTE, ge=1, le=10_000_000, strict=True)
    """Resident memory of all of one trial's processes."""
    max_disk_mb: int = Field(default=Policy.max_disk // MEGABYTE, ge=1, le=10_000_000, strict=True)
    """What one trial's commands may write."""

    def relative_to(self, folder: Path) -> "Needs":
        """With paths made absolute, for a file that lies in `folder`."""

        def absolute(path: str) -> str:
            return os.path.abspath(folder / os.path.expanduser(path))

        packages = [absolute(name) if name.startswith((".", "~")) else name for name in self.packages]
        return self.model_copy(update={"packages": packages, "tool_folders": list(map(absolute, self.tool_folders))})


def missing(message: str) -> MeasurementError:
    return MeasurementError(Cause.MISSING_DEPENDENCY, message)
