"""Keeps all of this process's workspaces in one temporary folder, and makes sure that none outlives it."""

import asyncio
import atexit
import fcntl
import itertools
import os
import pwd
import resource
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import cleanup
from .programs import INTERPRETER, install_mktemp, interpreter_variables, make_bare_python

PRIVATE_WORKSPACE, HOST_NAME = "/trial", "trial"
"""Where commands in namespaces find their workspace, and what their machine is called."""
_PREFIX = "skilltrial-work-"
_MEMORY, _ENOUGH_MEMORY = "/dev/shm", 4 << 30
_SMALL_TREE = 200
_first_use = threading.Lock()
_by_process: dict[int, "Workspaces"] = {}


class Workspaces:
    """The temporary folder, with the watcher process that runs `cleanup` if this process dies."""

    def __init__(self) -> None:
        self.in_memory = "TMPDIR" not in os.environ and _can_hold_workspaces(_MEMORY)
        temporary = Path(_MEMORY if self.in_memory else _temporary_folder()).resolve()
        _sweep_abandoned(temporary)
        self._file_limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        _raise_open_file_limit()
        self._creator = os.getpid()
        self.folder = temporary / f"{_PREFIX}{int.from_bytes(os.urandom(4)) >> 2 | 1:08x}"
        self.shared = tuple(self.folder / name for name in ("python", "gitconfig", "passwd", "group", "hosts"))
        """What every sandbox can read."""
        self.user = _user_name()
        self._create()
        self._numbers = itertools.count(1)
        self._marks = itertools.count((cleanup.owner_of(str(self.folder)) << cleanup.COMMAND_BITS) + 1)
        # A shell waits for the pipe to close, so Python starts only if this process dies before `close`.
        self._watcher = subprocess.Popen(
            [
                "/bin/sh",
                "-c",
                'read done || exec "$@"',
                "watcher",
                INTERPRETER,
                "-IS",
                cleanup.__file__,
                self.folder,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=interpreter_variables(),
            start_new_session=True,
        )
        atexit.register(self.close)

    def new_folder(self) -> Path:
        if not os.path.exists(self.folder):  # systemd empties /dev/shm when a user logs out
            self._create()
        return self.folder / str(next(self._numbers))

    def new_mark(self) -> int:
        return next(self._marks)

    async def remove(self, folder: Path) -> None:
        """Removes a workspace, in a thread if it is on disk, where each folder can take milliseconds."""
        if not (self.in_memory and _remove_small_tree(str(folder))):
            with suppress(OSError):  # out of files or processes: the folder goes when this process ends
                await asyncio.to_thread(lambda: _remove_small_tree(str(folder)) or cleanup.remove_tree(str(folder)))

    def _create(self) -> None:
        self.folder.mkdir(mode=0o700)
        self._lock = os.open(self.folder, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        make_bare_python(self.folder / "python")
        _write_names(self.folder, self.user)
        if sys.platform == "darwin":
            install_mktemp(self.folder / "python/bin")
        # A user's git can commit. As the system's settings, these give way to any that a case or a skill makes.
        (self.folder / "gitconfig").write_text("[user]\nname = skilltrial\nemail = trial@example.invalid\n")

    def close(self) -> None:
        if os.getpid() == self._creator:
            atexit.unregister(self.close)
            cleanup.clean_up(str(self.folder))
            self._watcher.communicate(b"\n")
            os.close(self._lock)
            resource.setrlimit(resource.RLIMIT_NOFILE, self._file_limits)


def workspaces() -> Workspaces:
    """Returns this process's `Workspaces`, which the first call creates."""
    with _first_use:
        if os.getpid() not in _by_process:
            _by_process[os.getpid()] = Workspaces()
        return _by_process[os.getpid()]


@contextmanager
def workspaces_closed() -> Iterator[None]:
    """Closes this process's `Workspaces` after the block, if the block created it."""
    existed = os.getpid() in _by_process
    try:
        yield
    finally:
        with _first_use:
            if not existed and (created := _by_process.pop(os.getpid(), None)):
                created.close()


def _temporary_folder() -> str:
    folder = tempfile.gettempdir()
    # The usual one on macOS is so long that a socket's path in a workspace would pass the limit of 104 bytes.
    return "/tmp" if sys.platform == "darwin" and folder.startswith("/var/folders/") else folder


def _can_hold_workspaces(folder: str) -> bool:
    """Says whether a folder has room and can hold programs. In a container /dev/shm usually fails both."""
    if not os.access(folder, os.W_OK):
        return False
    disk = os.statvfs(folder)
    return not disk.f_flag & os.ST_NOEXEC and disk.f_bavail * disk.f_frsize >= _ENOUGH_MEMORY


def _remove_small_tree(top: str) -> bool:
    """Removes the usual workspace without starting a process. Gives up on a large or locked one."""
    folders, entries = [top], 0
    try:
        for folder in folders:
            with os.scandir(folder) as scan:
                for entry in scan:
                    if (entries := entries + 1) > _SMALL_TREE:
                        return False
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    else:
                        os.unlink(entry.path)
        for folder in reversed(folders):
            os.rmdir(folder)
    except OSError:
        return False
    return True


def _user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # as under `docker run --user`
        return "user"


def _write_names(folder: Path, user: str) -> None:
    """Writes the users, groups and hosts that a sandbox in namespaces finds in /etc."""
    accounts = {
        "root": (0, 0, "/root"),
        "nobody": (65534, 65534, "/nonexistent"),
        user: (os.getuid(), os.getgid(), f"{PRIVATE_WORKSPACE}/home"),
    }
    lines = [f"{name}:x:{uid}:{gid}::{home}:/bin/bash\n" for name, (uid, gid, home) in accounts.items()]
    (folder / "passwd").write_text("".join(lines))
    (folder / "group").write_text("".join(f"{name}:x:{gid}:\n" for name, (_, gid, _) in accounts.items()))
    hosts = f"127.0.0.1 localhost\n127.0.0.1 {HOST_NAME}\n".encode()
    with suppress(OSError):
        hosts += Path("/etc/hosts").read_bytes()  # for `network`
    (folder / "hosts").write_bytes(hosts)


def _sweep_abandoned(temporary: Path) -> None:
    """Cleans up after runs that died together with their watcher processes, as in a power cut."""
    for folder in temporary.glob(_PREFIX + "[0-9a-f]" * 8):
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                # A folder that is still empty may not have been locked yet.
                if os.fstat(descriptor).st_uid == os.getuid() and os.listdir(descriptor):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    cleanup.clean_up(str(folder))
            finally:
                os.close(descriptor)


def _raise_open_file_limit() -> None:
    """Raises the soft limit on open files, usually 256 or 1,024, since a running command takes four."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_240 if hard == resource.RLIM_INFINITY else min(hard, 20_480)  # macOS refuses more than the first
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
