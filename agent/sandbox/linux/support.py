"""Finds out whether this kernel can confine commands."""

import os
import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from ..faults import is_machine_fault
from ..janitor import COMMAND_BITS, RLIMIT_LOCKS, mark_of
from ..reach import Reach
from . import landlock
from .rules import seccomp_program
from .spawn import confine_thread
from .syscalls import AUDIT_ARCHITECTURES, MACHINE, libc

_YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


@cache
def is_inside_a_sandbox() -> bool:
    """Anyone can set the mark, but only the sandbox's filter then refuses to set it again."""
    if sys.platform != "linux" or mark_of(0) >> COMMAND_BITS <= 0:
        return False
    try:
        resource.prlimit(0, RLIMIT_LOCKS, resource.prlimit(0, RLIMIT_LOCKS))
    except PermissionError:
        return True
    return False


def linux_obstacle() -> str | None:
    if MACHINE not in AUDIT_ARCHITECTURES or sys.maxsize < 1 << 32:
        return f"only 64-bit Python on x86_64 or aarch64 is supported, and this is {MACHINE}"
    if not hasattr(libc, "posix_spawn_file_actions_addclosefrom_np"):
        return "glibc 2.34 or later is needed"
    try:
        if landlock.version() < 2:
            return "Linux 5.19 or later is needed"
        if _YAMA.exists() and int(_YAMA.read_text()) > (2 if os.geteuid() == 0 else 1):
            return "kernel.yama.ptrace_scope keeps a process from supervising its own children (set it to 1)"
        with ThreadPoolExecutor(1) as throwaway:
            throwaway.submit(_try_confinement).result()
    except OSError as error:
        if is_machine_fault(error):
            raise
        return f"the kernel or the container refuses Landlock or seccomp ({error.filename}: {error.strerror})"
    return None


def _try_confinement() -> None:
    ruleset = landlock.build_ruleset(Reach((), (), ()), process_info=False)
    try:
        os.close(confine_thread(ruleset, seccomp_program(False, False, landlock.version())))
    finally:
        os.close(ruleset)
