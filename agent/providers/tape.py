"""Records a trial's model replies, and plays back another trial's for as long as the requests are the same."""

from collections import defaultdict, deque
from collections.abc import Iterable
from hashlib import sha256

from pydantic import BaseModel

_LONGEST = 16 * 2**20
"""Characters of replies that one trial keeps."""


class Exchange(BaseModel, frozen=True):
    request: str
    """A hash of it."""
    response: str
    """The body, as the server sent it."""
    content_type: str = "application/json"
    seconds: float = 0.0


class Tape:
    """One trial's exchanges. Each on offer is played at most once, so that a repeated request is a new sample."""

    def __init__(self, on_offer: Iterable[Exchange] = ()) -> None:
        self.recorded: list[Exchange] = []
        self._room = _LONGEST
        self._on_offer: dict[str, deque[Exchange]] = defaultdict(deque)
        for exchange in on_offer:
            self._on_offer[exchange.request].append(exchange)

    def play(self, request: bytes) -> Exchange | None:
        waiting = self._on_offer.get(_hashed(request)) if self._on_offer else None
        return waiting.popleft() if waiting else None

    def record(self, request: bytes, response: str, content_type: str, seconds: float) -> None:
        self._room -= len(response)
        if self._room >= 0:
            exchange = Exchange(request=_hashed(request), response=response, content_type=content_type, seconds=seconds)
            self.recorded.append(exchange)


def _hashed(request: bytes) -> str:
    return sha256(request).hexdigest()[:32]
