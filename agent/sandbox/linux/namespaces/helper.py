"""Runs as a small process that forks the sandboxes' init processes.

Only a process with one thread can enter a user namespace, and the harness has many.
"""

import gc
import os
import signal
import socket
from contextlib import suppress

from ..syscalls import syscall
from .init import run_init
from .messages import adopt, receive, send, send_error

_NEW_USER, _NEW_PIDS = 0x10000000, 0x20000000


def main(descriptor: int) -> None:
    """Enters a user namespace, waits for the harness to map its users, and serves until the harness hangs up."""
    channel = adopt(descriptor)
    os.chdir("/")
    # The first process of a PID namespace gets from the others only the signals that it handles.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGCHLD])
    gc.freeze()  # or a collection in a fork would copy most of its pages
    try:
        syscall("unshare", _NEW_USER | _NEW_PIDS)
    except OSError as error:
        send_error(channel, error)
        return
    send(channel, ("entered",))
    # The child leads a PID namespace that holds every sandbox's, so none can outlive it.
    if os.fork():
        channel.close()
        os.wait()
    else:
        with suppress(ConnectionError):
            _serve(channel)
        with suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)
        _reap(0)
    os._exit(0)


def _serve(channel: socket.socket) -> None:
    own_pids = os.open("/proc/self/ns/pid", os.O_RDONLY)
    while True:
        with adopt(receive(channel)[1][0]) as reply:
            try:
                syscall("setns", own_pids, _NEW_PIDS)  # a process can otherwise unshare only once
                syscall("unshare", _NEW_PIDS)
                if not os.fork():
                    channel.close()
                    os.close(own_pids)
                    run_init(reply)
            except OSError as error:
                with suppress(OSError):
                    send_error(reply, error)
        _reap(os.WNOHANG)


def _reap(options: int) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass
