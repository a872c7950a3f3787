"""Passes a program's requests to the trial's model, within the trial's budget and time, and records what they cost.

A program's own account of tokens and errors is not trusted: it may be killed first, or report an outage as success.
"""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from ...clock import Stopwatch, awake_seconds
from ...providers.conversation import Conversation, ToolSpec
from ...providers.endpoint import PATHS
from ...providers.error_replies import PromptFiltered
from ...providers.remote import RemoteModel
from ...providers.settings import Api
from ...providers.tape import RequestKey
from ...surrogates import parse_object
from ...trace import Ending, Trace
from .server import HttpRequest, HttpResponse, error_response
from .streams import accumulate_stream

_GRACE_SECONDS = 2.0
"""Seconds for a program that was refused to write out its last events."""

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
_RECOVERABLE = (Cause.BAD_REQUEST, Cause.CONTEXT_OVERFLOW)
"""Programs answer these by dropping an option or compacting the conversation."""

_HOSTED_OPTIONS = ("mcp_servers", "container", "web_search_options", "plugins", "models", "fallbacks", "background")
_OWN_TOOL = re.compile(r"custom|function|namespace|local_shell|apply_patch|(bash|text_editor)_\d+|tool_search\w*")
_BOOKKEEPING = ("metadata", "client_metadata", "prompt_cache_key", "user", "safety_identifier")
_TEXT_KEYS = ("system", "instructions", "content", "text", "output")
_FREE_FORM = {"input_schema", "parameters", "schema", "metadata", "client_metadata", "arguments"}
"""Keys under which anything may stand, and means nothing to the provider."""

DropVolatile = Callable[[dict[str, Any]], Iterable[str]]
"""Takes out of a request what one program makes up anew in each run. Returns the values that the model could quote."""


class Meter:
    """Handles the proxy's requests for one trial.

    `budget` is a number of replies. `admit` sees each request, and says whether the trial still needs it.
    `stopwatch` is paused while the program waits for the model.
    """

    def __init__(
        self,
        model: RemoteModel,
        trace: Trace,
        stopwatch: Stopwatch,
        budget: int,
        admit: Callable[[dict[str, Any]], bool],
        drop_volatile: DropVolatile,
    ) -> None:
        self.error: MeasurementError | None = None
        self.ending: Ending | None = None
        """Why the model's last reply, or the budget, leaves the work unfinished."""
        self.mangled_by = ""
        """The model's name, if its server mangled the latest tool call."""
        self._model, self._trace, self._budget, self._admit = model, trace, budget, admit
        self._stopwatch, self._drop_volatile = stopwatch, drop_volatile
        self._closed = False
        self._closed_at = math.inf

    def seconds_left(self, limit: float) -> float:
        """Says how long the program may go on: within the limit, or only briefly once it has been refused."""
        if self._closed:
            return self._closed_at + _GRACE_SECONDS - awake_seconds()
        return limit - self._stopwatch.seconds

    async def __call__(self, request: HttpRequest) -> HttpResponse:
        api = _APIS.get(request.path)
        if api is None:
            return error_response(404, f"Only {', '.join(_APIS)} are served.")
        if (document := parse_object(request.body)) is None:
            return error_response(400, "The body must be a JSON object.")
        document["model"] = self._model.endpoint.model
        if feature := hosted_feature(document):
            return error_response(400, f"A trial has no network, so it cannot ask the provider for {feature}.")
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
        except MeasurementError as error:
            if self._closed:
                return self._close()
            self.error = error
            return error_response(400, str(error)) if error.cause in _RECOVERABLE else self._close()

    async def _forward(self, api: Api, document: dict[str, Any], headers: dict[str, str]) -> HttpResponse:
        body, text = json.dumps(document).encode(), prompt_text(document)
        sent = Conversation(text, tuple(ToolSpec(name, "", {}) for name in _tool_names(document)))
        with self._stopwatch.paused():
            response, reply = await self._model.relay(
                api,
                body,
                headers,
                partial(accumulate_stream, api),
                sent,
                request_key(api, document, self._drop_volatile),
            )
            self._trace.seconds += reply.seconds
            reply.count_in(self._trace)
            await self._model.context.check(Conversation(text), reply)
        if not self._closed:
            self.error = None
            self.ending = reply.ending(self._model.name)
            if reply.calls:
                self.mangled_by = self._model.name if any(call.mangled for call in reply.calls) else ""
        return HttpResponse(200, response.body, response.headers.get("content-type", "application/json"))

    def _close(self) -> HttpResponse:
        self._closed, self._closed_at = True, min(self._closed_at, awake_seconds())
        return error_response(400, "The trial is over.")


# Reading a request, in any of the three APIs


def hosted_feature(request: dict[str, Any]) -> str | None:
    """Names the first thing that would have the provider act for the trial, and so get around the sandbox."""
    for option in _HOSTED_OPTIONS:
        if request.get(option):
            return option
    for field in _fields(request):
        match field:
            case ("tools", {"type": str(kind)}) if not _OWN_TOOL.fullmatch(kind):
                return kind
            case ("url" | "image_url" | "file_url" | "file_data" as key, str(url)) if re.match(r"(?i)\s*https?:", url):
                return key
    return None


def request_key(api: Api, request: dict[str, Any], drop_volatile: DropVolatile) -> RequestKey:
    """Returns a request without its bookkeeping and volatile values. A date stays, since an answer may need it."""
    kept = json.loads(json.dumps({key: value for key, value in request.items() if key not in _BOOKKEEPING}))
    left_out = frozenset(drop_volatile(kept))
    return RequestKey(json.dumps([api, kept]).encode(), left_out)


def prompt_text(request: dict[str, Any]) -> str:
    """Returns the text that the model must have been shown, in no order."""
    return "\n".join(value for key, value in _fields(request) if key in _TEXT_KEYS and isinstance(value, str))


def _tool_names(request: dict[str, Any]) -> Iterator[str]:
    for key, value in _fields(request):
        match key, value:
            case "tools", {"name": str(name)} | {"function": {"name": str(name)}}:
                yield name


def _fields(request: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yields each value with its key, at any depth. The items of a list have the list's key."""
    pending: list[tuple[str, Any]] = [("", request)]
    while pending:
        key, value = pending.pop()
        yield key, value
        if isinstance(value, list):
            pending += [(key, item) for item in value]
        elif isinstance(value, dict):
            skipped = _FREE_FORM | {"input"} if value.get("type") == "tool_use" else _FREE_FORM
            pending += [(name, item) for name, item in value.items() if name not in skipped]
