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
from queue import SimpleQueue
from typing import Any

from ..spawn import give_up_privileges, install_filter, receive_call, spawn, translate_pid, wake_at_once
from ..syscalls import pidfd_open, syscall
from .messages import adopt, receive, send, send_error
from .mounts import NEW_MOUNTS, Mount, build_root

_NEW_HOST_NAME, _NEW_IPC, _NEW_NETWORK = 0x04000000, 0x08000000, 0x40000000
_SET_INTERFACE_FLAGS, _LOOPBACK_UP = 0x8914, struct.pack("16sH22x", b"lo", 0x49)
_NEW_ADDRESS, _CREATE, _USABLE_AT_ONCE, _LOCAL = 20, 0x401, 2, 2
_EXECUTE, _WRITE_FILE, _EVERY_CHANGE = 0x1, 0x2, 0x3FF2
_ONE = struct.pack("Q", 1)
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
    numbering = _pid_namespace()
    send(channel, ("ready",), [pidfd_open(os.getpid()), *numbering])

    _Commands(channel, relays=bool(numbering)).serve()


class _Commands:
    """Starts commands, reports their ends, and passes their held calls on to the harness.

    A signal can interrupt a call until it is received. The harness may be busy for milliseconds, and init is idle.
    """

    def __init__(self, channel: socket.socket, relays: bool) -> None:
        self._channel, self._relays = channel, relays
        self._exits = syscall("signalfd4", -1, _ONLY_SIGCHLD, len(_ONLY_SIGCHLD), os.O_CLOEXEC)
        self._started = syscall("eventfd2", 0, os.O_CLOEXEC)
        self._replies: dict[int, socket.socket] = {}
        self._pipes: dict[int, int] = {}
        """For each listener, the pipe to its supervisor."""

    def serve(self) -> None:
        while True:
            if self._wait_for(self._exits, self._channel.fileno()) == self._exits:
                os.read(self._exits, 1024)
                self._report_exits()
                continue
            request, descriptors = receive(self._channel)
            if request[0] == "open":
                _send_files(adopt(descriptors[0]), request[1])
                continue
            reply, outputs = adopt(descriptors[0]), (descriptors[1], descriptors[2])
            try:
                self._start(request, reply, outputs)
            except OSError as error:
                with suppress(OSError):
                    send_error(reply, error)
            for output in outputs:
                os.close(output)

    def _start(self, request: tuple[Any, ...], reply: socket.socket, outputs: tuple[int, int]) -> None:
        _, program, argv, env, cwd = request
        results: SimpleQueue[int | OSError] = SimpleQueue()

        def start() -> None:
            # Each command needs a filter of its own, and a thread can never shed one.
            try:
                results.put(install_filter(program))
                results.put(spawn(argv, env, cwd, outputs))
            except OSError as error:
                results.put(error)
            os.write(self._started, _ONE)

        _thread.start_new_thread(start, ())
        if isinstance(result := results.get(), int):
            self._hand_over(result, reply)
        self._wait_for(self._started)
        os.read(self._started, len(_ONE))
        if isinstance(result := result if results.empty() else results.get(), OSError):
            raise result
        self._replies[result] = reply
        send(reply, ("started",))

    def _hand_over(self, listener: int, reply: socket.socket) -> None:
        """Sends the harness a listener, by which it answers, and a pipe, on which the calls come."""
        if not self._relays:
            with suppress(ConnectionError):
                send(reply, ("listener",), [listener])
            os.close(listener)
            return
        wake_at_once(listener)
        calls, self._pipes[listener] = os.pipe()
        with suppress(ConnectionError):
            send(reply, ("listener",), [listener, calls])
        os.close(calls)

    def _wait_for(self, *wanted: int) -> int:
        """Passes calls on until one of these descriptors is ready, and returns it."""
        while True:
            poll = select.poll()
            for descriptor in (*self._pipes, *wanted):
                poll.register(descriptor, select.POLLIN)
            for descriptor, events in poll.poll():
                if descriptor in wanted:
                    return descriptor
                with suppress(BrokenPipeError):
                    if events & select.POLLIN:
                        os.write(self._pipes[descriptor], receive_call(descriptor))
                        continue
                os.close(self._pipes.pop(descriptor))  # its processes or its supervisor have gone
                os.close(descriptor)

    def _report_exits(self) -> None:
        """Reaps every process that has ended, orphans included, and tells the harness of those that it started."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if reply := self._replies.pop(ended[0], None):
                    with reply, suppress(ConnectionError):
                        send(reply, ("exited", os.waitstatus_to_exitcode(ended[1])))


def _pid_namespace() -> list[int]:
    """Returns a descriptor with which the harness can translate this sandbox's process numbers, from Linux 6.11."""
    namespace = os.open("/proc/self/ns/pid", os.O_RDONLY)
    with suppress(OSError):
        translate_pid(namespace, 1)
        return [namespace]
    return []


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


def _send_files(reply: socket.socket, paths: Sequence[str]) -> None:
    with reply, ExitStack() as files, suppress(ConnectionError):
        opened = [files.enter_context(open(path, "rb")) for path in paths if os.path.exists(path)]
        send(reply, ("opened",), [file.fileno() for file in opened])
