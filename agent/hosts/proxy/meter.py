"""Passes a program's requests to the trial's model, within the trial's budget, and writes down what they cost.

A program's own account of tokens and errors is not trusted: it may be killed first, or report an outage as success.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...providers.conversation import Conversation
from ...providers.endpoint import PATHS
from ...providers.faults import PromptFiltered
from ...providers.remote import RemoteModel
from ...providers.settings import Api
from ...surrogates import without_half_pairs
from ...trace import Ending, Trace
from ..clock import Clock
from .requests import hosted_feature, prose_of
from .server import Request, Response, refusal
from .unstream import unstream

GRACE = 2.0
"""Seconds for a program that was turned away to write out its last events."""

_APIS: dict[str, Api] = {f"/v1{path}": api for api, path in PATHS.items()}
_PASSED_HEADERS = (
    "anthropic-version",
    "anthropic-beta",
    "openai-beta",
    "x-openai-",
    "user-agent",
    "originator",
    "session-id",
)
"""Prefixes of the headers that change what a provider does with a request."""
_MENDABLE = (Cause.BAD_REQUEST, Cause.CONTEXT_OVERFLOW)
"""Programs answer these by dropping an option or compacting the conversation."""


class Meter:
    def __init__(
        self, model: RemoteModel, trace: Trace, clock: Clock, budget: int, admit: Callable[[dict[str, Any]], bool]
    ) -> None:
        """`budget` is a number of replies. `admit` sees each request, and says whether the trial still needs it."""
        self.fault: MeasurementError | None = None
        self.ending: Ending | None = None
        """Why the model's last reply, or the budget, leaves the work unfinished."""
        self._model, self._trace, self._clock, self._budget, self._admit = model, trace, clock, budget, admit
        self._closed = False

    async def __call__(self, request: Request) -> Response:
        api = _APIS.get(request.path)
        if api is None:
            return refusal(404, f"Only {', '.join(_APIS)} are served.")
        try:
            document = {**json.loads(without_half_pairs(request.body.decode())), "model": self._model.endpoint.model}
        except (ValueError, TypeError, RecursionError):
            return refusal(400, "The body must be a JSON object.")
        if feature := hosted_feature(document):
            return refusal(400, f"A trial has no network, so it cannot ask the provider for {feature}.")
        if self._closed or not self._admit(document):
            return self._close()
        if not self._budget:
            self.ending = "turn-limit"
            return self._close()
        self._budget -= 1
        headers = {name: value for name, value in request.headers.items() if name.startswith(_PASSED_HEADERS)}
        try:
            return await self._forward(api, document, headers)
        except PromptFiltered:
            self.ending = "refused"
            return self._close()
        except MeasurementError as fault:
            if self._closed:
                return self._close()
            self.fault = fault
            return refusal(400, str(fault)) if fault.cause in _MENDABLE else self._close()

    async def _forward(self, api: Api, document: dict[str, Any], headers: dict[str, str]) -> Response:
        body = json.dumps(document).encode()
        with self._clock.paused():
            response, reply = await self._model.relay(api, body, headers, partial(unstream, api))
            self._clock.add(reply.seconds)
            reply.count_in(self._trace)
            await self._model.context.check(Conversation(prose_of(document)), reply)
        if not self._closed:
            self.fault = None
            self.ending = None if reply.stop == "complete" else reply.stop
        return Response(200, response.body, response.headers.get("content-type", "application/json"))

    def _close(self) -> Response:
        self._closed = True
        self._clock.end_in(GRACE)
        return refusal(400, "The trial is over.")
