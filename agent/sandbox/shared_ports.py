"""Keeps trials from meeting on the ports that they share with this machine.

With `network`, those are UDP's, and without namespaces also TCP's. A trial claims each port that it binds. One that
then wants the same port ends as an error and is tried again, and from then on trials with its policy take turns.

A claim is a socket with an abstract name, so other runs on this machine see it, and it never outlasts its process.
"""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from .machine_errors import translate_machine_errors
from .policy import Policy

_PREFIX, _TURN = "\0skilltrial-", "turn"
_SECONDS_BETWEEN_TRIES = 0.05

_taking_turns: set[str] = set()
_of_this_trial: ContextVar["SharedPorts | None"] = ContextVar("shared_ports", default=None)


class SharedPorts:
    """The claims of one trial. A port is named with its protocol, as in `UDP 5000`."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._claims: dict[str, socket.socket] = {}

    def claim(self, port: str) -> bool:
        """Claims a port, and says whether the claim is new. Raises `MeasurementError` if another trial has it."""
        is_new = port not in self._claims
        if is_new and not self._take(port):
            raise self._clash(f"port {port}")
        return is_new

    def require_unclaimed(self, port: str) -> None:
        """Raises `MeasurementError` if another trial has this port."""
        if port not in self._claims:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
                if not probe.connect_ex(_PREFIX + port):
                    raise self._clash(f"port {port}")

    def require_turn(self) -> None:
        """Raises `MeasurementError` unless it is this trial's turn. This is for a port that cannot be told."""
        if _TURN not in self._claims:
            raise self._clash("a port")

    async def wait_for_turn(self) -> None:
        while repr(self._policy) in _taking_turns and not self._take(_TURN):
            await asyncio.sleep(_SECONDS_BETWEEN_TRIES)

    def close(self) -> None:
        while self._claims:
            self._claims.popitem()[1].close()

    def _take(self, name: str) -> bool:
        claim = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        try:
            claim.bind(_PREFIX + name)
        except OSError as error:
            claim.close()
            if error.errno != errno.EADDRINUSE:
                raise
            return False
        self._claims[name] = claim
        return True

    def _clash(self, what: str) -> MeasurementError:
        _taking_turns.add(repr(self._policy))
        return MeasurementError(
            Cause.SHARED_PORT,
            f"The trial wanted {what} of this machine, where it could have met another trial. Such trials now take "
            "turns. To have them do so from the start, pass --concurrency 1.",
        )


@asynccontextmanager
async def shared_ports(policy: Policy) -> AsyncIterator[SharedPorts]:
    """Waits for the trial's turn, if it needs one, and keeps its claims until the block ends.

    A trial's second sandbox, for the suite's Python, has the claims of its first.
    """
    if ports := _of_this_trial.get():
        yield ports
        return
    _of_this_trial.set(ports := SharedPorts(policy))
    try:
        if policy.network:
            with translate_machine_errors():
                await ports.wait_for_turn()
        yield ports
    finally:
        _of_this_trial.set(None)
        ports.close()
