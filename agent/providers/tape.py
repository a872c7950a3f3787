"""Records a trial's model replies, and plays back another trial's for as long as the requests are the same."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

from pydantic import BaseModel

_LONGEST = 16 * 2**20
"""Characters of replies that one trial keeps."""


@dataclass(frozen=True)
class RequestKey:
    """Identifies a request across trials. It is the request without what differs between any two runs."""

    content: bytes
    left_out: frozenset[str] = frozenset()
    """The values that the model is shown all the same, and so may quote."""

    @property
    def digest(self) -> str:
        return sha256(self.content).hexdigest()[:32]


class Exchange(BaseModel, frozen=True):
    request: str
    """A hash of it."""
    response: str
    """The body, as the server sent it."""
    content_type: str = "application/json"
    seconds: float = 0.0
    quoted: tuple[str, ...] = ()
    """The request's left-out values that the reply holds. It fits only a request that has them too."""


class Tape:
    """One trial's exchanges. Each of `playable` is played at most once, so that a repeated request is a new sample."""

    def __init__(self, playable: Iterable[Exchange] = ()) -> None:
        self.recorded: list[Exchange] = []
        self._room = _LONGEST
        self._playable: dict[str, deque[Exchange]] = defaultdict(deque)
        for exchange in playable:
            self._playable[exchange.request].append(exchange)

    def play(self, request: RequestKey) -> Exchange | None:
        waiting = self._playable.get(request.digest) if self._playable else None
        exchange = waiting.popleft() if waiting else None
        return exchange if exchange and request.left_out.issuperset(exchange.quoted) else None

    def record(self, exchange: Exchange) -> None:
        self._room -= len(exchange.response)
        if self._room >= 0:
            self.recorded.append(exchange)
