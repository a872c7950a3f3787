"""Runs as the first process of a PID namespace, in which it hosts one sandbox after another. Its end ends them.

A fork of Python costs more than the rest of a sandbox, so the process is used again. Namespaces, capabilities and
Landlock belong to a thread: each sandbox gets a new one, which builds its machine, confines itself and runs commands.
"""

import _thread
import fcntl
import os
import select
import signal
import socket
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

from ..spawn import give_up_privileges, install_filter, receive_call, spawn, translate_pid, wake_at_once
from ..syscalls import pidfd_open, syscall
from .messages import adopt, receive, send, send_error
from .mounts import NEW_MOUNTS, Mount, SharedRoot, make_overlay

_NEW_HOST_NAME, _NEW_IPC, _NEW_NETWORK = 0x04000000, 0x08000000, 0x40000000
_SET_INTERFACE_FLAGS, _LOOPBACK_UP = 0x8914, struct.pack("16sH22x", b"lo", 0x49)
_NEW_ADDRESS, _CREATE, _USABLE_AT_ONCE, _LOCAL = 20, 0x401, 2, 2
_EXECUTE, _WRITE_FILE, _EVERY_CHANGE = 0x1, 0x2, 0x3FF2
_ONE = struct.pack("Q", 1)
_ONLY_SIGCHLD = struct.pack("Q", 1 << signal.SIGCHLD - 1)
_SECONDS_TO_EMPTY = 2


def run_init(channel: socket.socket) -> None:
    """Serves the harness's requests until it hangs up, or until one fails."""
    with _ended_by_a_fault(channel):
        syscall("unshare", NEW_MOUNTS | _NEW_HOST_NAME)
        init = _Init()
        send(channel, ("ready",), [pidfd_open(os.getpid()), *init.numbering])
        while True:
            (request, *arguments), (descriptor, *others) = receive(channel)
            reply = adopt(descriptor)
            with _ended_by_a_fault(reply):
                if request == "machine":
                    init.start_machine(reply, others, *arguments)
                    continue
                if request == "overlay":
                    made = [_in_a_thread(make_overlay, *arguments)]
                else:
                    made = _in_a_thread(init.root.add, *others, *arguments) or []
                with reply, suppress(ConnectionError):
                    send(reply, ("done",), made)
                for descriptor in (*others, *made):
                    os.close(descriptor)


class _Init:
    """What lasts from one sandbox to the next. No command can change any of it."""

    def __init__(self) -> None:
        self.root, self.numbering = SharedRoot(), _pid_namespace()
        self._unused_network: list[bytes] | None = None
        self._emptied: SimpleQueue[None] = SimpleQueue()
        self._emptied.put(None)

    def start_machine(
        self,
        channel: socket.socket,
        overlays: list[int],
        overlaid: list[str],
        host_name: str,
        addresses: Sequence[bytes],
        mounts: Sequence[Mount],
    ) -> None:
        """Starts a sandbox's thread. `addresses` are the loopback's, besides the usual ones."""
        try:
            self._emptied.get(timeout=_SECONDS_TO_EMPTY)
        except Empty:  # a stuck disk can hold a killed process, so the harness must take another init
            os._exit(0)
        socket.sethostname(host_name)
        # A network that has carried no packet and holds no socket is as good as new.
        if addresses or self._unused_network is None or self._unused_network != _network_use():
            syscall("unshare", _NEW_NETWORK)
            _start_loopback()
            for address in addresses:
                _add_to_loopback(address)
            self._unused_network = None if addresses else _network_use()
        if not self.root.fits(mounts):
            _in_a_thread(self.root.prepare, mounts)
        _thread.start_new_thread(self._run_machine, (channel, mounts, dict(zip(overlaid, overlays, strict=True))))

    def _run_machine(self, channel: socket.socket, mounts: Sequence[Mount], overlays: dict[str, int]) -> None:
        with channel, _ended_by_a_fault(channel):
            _write_setting("kernel/ns_last_pid", b"1")  # so that each trial sees the same process numbers
            syscall("unshare", _NEW_IPC)
            self.root.enter(mounts, overlays)
            _restrict_files([path for path, kind, _ in mounts if kind == "write"])
            give_up_privileges(keep_file_access=os.getuid() == 0)
            with closing(_Commands(channel, relays=bool(self.numbering))) as commands, suppress(ConnectionError):
                send(channel, ("built",))
                commands.serve()
        self._emptied.put(None)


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
                reply.close()
            for output in outputs:
                os.close(output)

    def close(self) -> None:
        """Ends every other process of the PID namespace, and waits until all have gone."""
        assert os.getpid() == 1  # anywhere else, this would reach the user's own processes
        with suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                os.wait()
        for descriptor in (self._exits, self._started, *self._pipes, *self._pipes.values()):
            os.close(descriptor)
        for reply in self._replies.values():
            reply.close()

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
        with suppress(ConnectionError):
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


@contextmanager
def _ended_by_a_fault(channel: socket.socket) -> Iterator[None]:
    """Ends this process if the block fails, since its state is then unknown, and tells the harness why."""
    try:
        yield
    except BaseException as error:
        with suppress(OSError):
            if isinstance(error, OSError):
                send_error(channel, error)
        os._exit(0)


def _in_a_thread(work: Callable[..., Any], *arguments: object) -> Any:
    """Calls a function in a thread that is then thrown away, with whatever namespaces it entered."""
    outcome: SimpleQueue[Any] = SimpleQueue()

    def run() -> None:
        try:
            outcome.put(work(*arguments))
        except Exception as error:
            outcome.put(error)

    _thread.start_new_thread(run, ())
    if isinstance(result := outcome.get(), Exception):
        raise result
    return result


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
    _write_setting("net/ipv4/ip_unprivileged_port_start", b"0")  # lets a server take port 80, as in a container


def _network_use() -> list[bytes]:
    """Returns the counts of this thread's network: the packets that it has carried, and its sockets."""
    counts = []
    for name in ("dev", "sockstat"):
        with open(f"/proc/thread-self/net/{name}", "rb", buffering=0) as file:
            counts.append(file.read(4096).partition(b"\nTCP")[0])  # the later lines count the whole machine's
    return counts


def _write_setting(name: str, value: bytes) -> None:
    """Changes a setting of this thread's own namespaces, if the kernel has it."""
    with suppress(OSError), open(f"/proc/sys/{name}", "wb", buffering=0) as setting:
        setting.write(value)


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
