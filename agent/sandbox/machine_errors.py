"""Tells a failure of the machine, such as a full disk, from one that a trial brought on itself."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from .policy import MEGABYTE

_NO_FILES = "Raise the limit with `ulimit -n`, or lower --concurrency."
_NO_SPACE = "Free some space, point TMPDIR at a larger disk, or lower --concurrency."
_FIXES = {
    errno.EMFILE: _NO_FILES,
    errno.ENFILE: _NO_FILES,
    errno.ENOSPC: _NO_SPACE,
    errno.EDQUOT: _NO_SPACE,
    errno.ENOMEM: "Lower --concurrency.",
    errno.EAGAIN: "Raise the limit with `ulimit -u`, or lower --concurrency.",
    errno.EIO: "Check the disk.",
}


def machine_error(error: OSError) -> MeasurementError:
    fix = _FIXES.get(error.errno or 0, "")
    return MeasurementError(Cause.MACHINE, f"This machine could not run the sandbox: {error}. {fix}".strip())


def is_machine_error(error: OSError) -> bool:
    return error.errno in _FIXES


@contextmanager
def translate_machine_errors() -> Iterator[None]:
    """Turns an OSError that the machine is to blame for into a `MeasurementError`."""
    try:
        yield
    except OSError as error:
        if is_machine_error(error):
            raise machine_error(error) from error
        raise


def require_usable(folder: str) -> None:
    """Raises `MeasurementError` if the disk is full or the workspace is gone, since neither is the fault of a skill."""
    try:
        disk = os.statvfs(folder)
    except OSError as error:
        raise machine_error(error) from error
    if disk.f_blocks and disk.f_bavail * disk.f_frsize < MEGABYTE:
        raise machine_error(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), folder))
