"""Runs as the first process of one sandbox: sets up its machine, then starts its commands. Its end ends them all."""

import _thread
import fcntl
import os
import select
import signal
import socket
import struct
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from ..spawn import give_up_privileges, install_filter, spawn
from ..syscalls import pidfd_open, syscall
from .messages import adopt, receive, send, send_error
from .mounts import NEW_MOUNTS, Mount, build_root

_NEW_HOST_NAME, _NEW_IPC, _NEW_NETWORK = 0x04000000, 0x08000000, 0x40000000
_SET_INTERFACE_FLAGS, _LOOPBACK_UP = 0x8914, struct.pack("16sH22x", b"lo", 0x49)
_NEW_ADDRESS, _CREATE, _USABLE_AT_ONCE, _LOCAL = 20, 0x401, 2, 2
_EXECUTE, _WRITE_FILE, _EVERY_CHANGE = 0x1, 0x2, 0x3FF2
_ONLY_SIGCHLD = struct.pack("Q", 1 << signal.SIGCHLD - 1)


def run_init(channel: socket.socket, host_name: str, addresses: Sequence[bytes], mounts: Sequence[Mount]) -> None:
    """Serves the harness's requests until it hangs up. `addresses` are the loopback's, besides the usual ones."""
    syscall("unshare", NEW_MOUNTS | _NEW_HOST_NAME | _NEW_IPC | _NEW_NETWORK)
    socket.sethostname(host_name)
    _start_loopback()
    for address in addresses:
        _add_to_loopback(address)
    build_root(mounts)
    _restrict_files([path for path, kind, _ in mounts if kind == "write"])
    give_up_privileges(keep_file_access=os.getuid() == 0)
    send(channel, ("ready",), [pidfd_open(os.getpid())])

    waiting: dict[int, socket.socket] = {}
    exits = syscall("signalfd4", -1, _ONLY_SIGCHLD, len(_ONLY_SIGCHLD), os.O_CLOEXEC)
    poll = select.poll()
    poll.register(channel, select.POLLIN)
    poll.register(exits, select.POLLIN)
    while True:
        for descriptor, _ in poll.poll():
            if descriptor == exits:
                os.read(exits, 1024)
                _report_exits(waiting)
            else:
                _serve(*receive(channel), waiting)


def _start_loopback() -> None:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, _LOOPBACK_UP)
    with suppress(OSError):  # lets a server take port 80, as in a container
        setting = os.open("/proc/sys/net/ipv4/ip_unprivileged_port_start", os.O_WRONLY)
        os.write(setting, b"0")
        os.close(setting)


def _add_to_loopback(address: bytes) -> None:
    family = socket.AF_INET if len(address) == 4 else socket.AF_INET6
    body = struct.pack("BBBBIHH", family, 8 * len(address), _USABLE_AT_ONCE, 0, 1, 4 + len(address), _LOCAL) + address
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(struct.pack("IHH8x", 16 + len(body), _NEW_ADDRESS, _CREATE) + body)


def _restrict_files(folders: list[str]) -> None:
    """Allows changes only in these folders, and programs only from the new root.

    A read-only mount still lets a named pipe in it be written. And a script that starts with `#!/proc/self/exe` would
    run this process's own program, whose mode it could then change.
    """
    ruleset = syscall("landlock_create_ruleset", struct.pack("Q", _EXECUTE | _EVERY_CHANGE), 8, 0)
    for folder, rights in (("/", _EXECUTE), ("/dev", _WRITE_FILE), *((folder, _EVERY_CHANGE) for folder in folders)):
        descriptor = os.open(folder, os.O_PATH)
        syscall("landlock_add_rule", ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)
    syscall("landlock_restrict_self", ruleset, 0)
    os.close(ruleset)


def _serve(request: tuple[Any, ...], descriptors: list[int], waiting: dict[int, socket.socket]) -> None:
    reply = adopt(descriptors[0])
    if request[0] == "open":
        with reply, ExitStack() as files, suppress(ConnectionError):
            opened = [files.enter_context(open(path, "rb")) for path in request[1] if os.path.exists(path)]
            send(reply, ("opened",), [file.fileno() for file in opened])
        return
    _, program, argv, env, cwd = request
    outputs = descriptors[1], descriptors[2]
    finished = _thread.allocate_lock()
    finished.acquire()

    def start() -> None:
        # Each command needs a filter of its own, and a thread can never shed one.
        try:
            listener = install_filter(program)
            try:
                send(reply, ("listener",), [listener])
            finally:
                os.close(listener)
            waiting[spawn(argv, env, cwd, outputs)] = reply
            send(reply, ("started",))
        except OSError as error:
            with suppress(OSError):
                send_error(reply, error)
        finally:
            finished.release()

    _thread.start_new_thread(start, ())
    finished.acquire()
    for output in outputs:
        os.close(output)


def _report_exits(waiting: dict[int, socket.socket]) -> None:
    """Reaps every process that has ended, orphans included, and tells the harness of those that it started."""
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if reply := waiting.pop(ended[0], None):
                with reply, suppress(ConnectionError):
                    send(reply, ("exited", os.waitstatus_to_exitcode(ended[1])))
