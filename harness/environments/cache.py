"""Folders that are built once for each content, in the user's cache."""

import fcntl
import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ..skills.folders import cache_folder


def cached_folder(content: Any, build: Callable[[Path], None]) -> Path:
    """Returns the cache's folder for this content, and calls `build` to fill it the first time.

    It is built in place, as a virtual environment cannot be moved. A second run waits for the first.
    """
    cache = cache_folder() / "environments"
    folder = cache / hashlib.sha256(json.dumps(content).encode()).hexdigest()[:24]
    ready = folder / ".ready"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not ready.exists():
                shutil.rmtree(folder, ignore_errors=True)  # a build that was cut short
                folder.mkdir()
                build(folder)
                ready.touch()
    except OSError as error:
        raise missing_dependency(f"Could not build an environment in {cache}: {error}. Set XDG_CACHE_HOME.") from error
    return folder


def missing_dependency(message: str) -> MeasurementError:
    """The error for a dependency that cannot be provided."""
    return MeasurementError(Cause.MISSING_DEPENDENCY, message)
