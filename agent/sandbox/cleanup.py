"""Finds and removes what sandboxes leave behind.

It also runs as a script when the harness dies, so it imports only the standard library.

On Linux every confined process carries a mark that it inherits and cannot change: its RLIMIT_LOCKS, a limit that the
kernel stores and no longer uses. The high bits name the harness process and the low bits the command.
"""

import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

RLIMIT_LOCKS = 10
COMMAND_BITS = 32


def mark_of(pid: int) -> int:
    return resource.prlimit(pid, RLIMIT_LOCKS)[1]


def marked_processes() -> dict[int, int]:
    """Returns the mark of each process that has one."""
    marks = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            if (mark := mark_of(pid)) >> COMMAND_BITS > 0:
                marks[pid] = mark
        except OSError:  # gone, or another user's
            continue
    return marks


def kill_marked(is_wanted: Callable[[int], bool]) -> bool:
    """Kills the processes whose marks are wanted, and says whether any was still running."""
    running = False
    for pid, mark in marked_processes().items():
        if is_wanted(mark):
            with suppress(ProcessLookupError, FileNotFoundError):
                os.kill(pid, signal.SIGKILL)
                with open(f"/proc/{pid}/stat", "rb") as status:
                    running |= not status.read().rpartition(b") ")[2].startswith(b"Z")
    return running


def remove_tree(folder: str) -> None:
    """Removes a folder of any depth and with any permissions, which shutil.rmtree cannot."""
    script = 'rm -rf "$0" || { chmod -R u+rwx "$0"; rm -rf "$0"; }'
    environment = {"PATH": os.defpath}
    subprocess.run(["/bin/sh", "-c", script, folder], env=environment, stderr=subprocess.DEVNULL, check=False)


def owner_of(workspaces: str) -> int:
    """Returns the high bits of a harness process's marks, which end the name of its folder of workspaces."""
    return int(workspaces.rpartition("-")[2], 16)


def clean_up(workspaces: str) -> None:
    """Kills what is left of a harness process's commands, and removes its folder of workspaces."""
    owner = owner_of(workspaces)
    deadline = time.monotonic() + 10
    while sys.platform == "linux" and kill_marked(lambda mark: mark >> COMMAND_BITS == owner):
        if time.monotonic() > deadline:
            break
        time.sleep(0.01)
    remove_tree(workspaces)


if __name__ == "__main__":
    clean_up(sys.argv[1])
