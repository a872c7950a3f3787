"""Says what a server's error reply means: its cause, its fix, and whether the request may be sent again."""

import json
import math
import re
import time
from collections.abc import Mapping
from typing import Any

from skilltrial.causes import Cause, Retry
from skilltrial.errors import MeasurementError

from .endpoint import Endpoint

_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credits)|credit[_ ]balance|spend[_ ]limit|usage_limit_exceeded|billing_error"
    r"|specified (workspace )?api usage limits|key limit exceeded"
)
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|request_too_large|prompt is too long|maximum context length"
    r"|exceed.{0,40}context (window|size|length|limit)|context (window|size|length).{0,20}exceeded"
    r"|longer than the maximum model length|input token count.{0,40}exceeds|contextwindowexceeded|input is too long"
)
_FILTERED = re.compile(
    r'"(code|type|error_type)": "content_(filter|policy)|(input|prompt) was flagged|blocked by content filter'
    r"|misalignment_policy_violation|\b(bio|cyber)_policy\b|content_?policy_?violation"
)
_NO_IMAGES = re.compile(r"support (for )?(image|vision|multimodal)|image.{0,40}(not|only) supported|not a multimodal")
_NO_TOOLS = re.compile(r"support (tool|function)|enable-auto-tool-choice|--jinja|tool.{0,20} not supported")
_UNREADABLE_CALL = re.compile(r"tool_use_failed|(error parsing|failed to parse) tool call|malformed_function_call")
_BAD_KEY = re.compile(
    r"invalid[_ ](x-)?api[_ -]key|api[_ ]key[_ ](not valid|invalid)|pass a valid api key|authentication_error"
    r"|no_db_connection"  # LiteLLM without a database, given any key but its master key
)
_UNKNOWN_MODEL = re.compile(r"model_not_found|not a valid model|(invalid|unknown) model|model.{0,80}not (exist|found)")
_RATE_LIMIT = re.compile(r"rate[_ ]limit|slow_down")


class RetryableError(MeasurementError):
    """A failed request that may work if it is sent again. Only `Retries` catches it."""

    def __init__(self, cause: Cause, message: str, wait: float | None = None, *, model: str = "") -> None:
        super().__init__(cause, message, retry=Retry.AT_END, model=model)
        self.wait = wait
        """The seconds that the server asked for."""


class PromptFiltered(MeasurementError):
    """A content filter turned the prompt away, which counts as the model's refusal."""


def classify(endpoint: Endpoint, status: int, headers: Mapping[str, str], body: str) -> MeasurementError:
    """Returns the exception for an error reply, or for an error inside a 200. Header names are in lower case.

    The body decides before the status, as providers use statuses loosely.
    """
    error = _classify(endpoint, status, headers, body)
    error.model = endpoint.name
    return error


def _classify(endpoint: Endpoint, status: int, headers: Mapping[str, str], body: str) -> MeasurementError:
    error = _error_object(body)
    about_our_key = status < 500  # in a 5xx, a gateway may be passing on trouble with its own key
    if status == 200:
        code = str(error.get("code"))
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 502
    words = (json.dumps(error) if error else body)[:4000].lower()
    said = f"HTTP {status}: {_summary(endpoint, error, body)}"
    wait = _asked_wait(headers)
    retry = headers.get("x-should-retry")

    if _FILTERED.search(words):
        return PromptFiltered(Cause.REFUSED, said)
    if _NO_CREDIT.search(words) or status == 402:
        if status == 402 and wait is not None:  # OpenRouter: requests in flight have reserved the balance
            return RetryableError(Cause.RATE_LIMIT, said, wait)
        return MeasurementError(Cause.NO_CREDIT, f"{said} Add credit, or raise the account's limit.")
    if status == 429 or (status >= 500 and _RATE_LIMIT.search(words)):
        return (
            MeasurementError(Cause.RATE_LIMIT, said)
            if retry == "false"
            else RetryableError(Cause.RATE_LIMIT, said, wait)
        )
    if status == 401 or (about_our_key and _BAD_KEY.search(words)):
        return MeasurementError(Cause.BAD_KEY, f"{said} Check the key in {endpoint.key_variable}.")
    if status == 413 and _RATE_LIMIT.search(words):  # Groq
        fix = "This one request is larger than the account's rate limit, so waiting cannot help: raise the limit."
        return MeasurementError(Cause.RATE_LIMIT, f"{said} {fix}", retry=Retry.NO)
    if status == 413 or _OVERFLOW.search(words):
        return MeasurementError(Cause.CONTEXT_OVERFLOW, f"{said} Use a model or a server with a larger context.")
    if _NO_IMAGES.search(words):
        return MeasurementError(Cause.IMAGES_UNSUPPORTED, f"{said} This case needs a model that sees images.")
    if _NO_TOOLS.search(words):
        return MeasurementError(Cause.TOOLS_UNSUPPORTED, f"{said} Enable tools on the server, or set `tools: text`.")
    if _UNREADABLE_CALL.search(words):  # drawing again until a call parses would flatter the model
        return MeasurementError(Cause.UNREADABLE_TOOL_CALL, f"{said} Try `tools: text`, which scores such replies.")
    if retry == "true" or (retry != "false" and (status in (408, 409) or status >= 500)):
        return RetryableError(Cause.SERVER_ERROR, said, wait)
    if status >= 500:
        return MeasurementError(Cause.SERVER_ERROR, said)
    if status == 403 and error:  # a bare 403 is more often a firewall that dislikes one request
        return MeasurementError(
            Cause.BAD_KEY, f"{said} Check that the key in {endpoint.key_variable} may use this model."
        )
    if status in (404, 405) or _UNKNOWN_MODEL.search(words):
        return MeasurementError(Cause.UNKNOWN_MODEL, f"{said} Check the model's name and the URL, {endpoint.base_url}.")
    if status < 400:
        return MeasurementError(
            Cause.REDIRECTED, f"{said} A key never follows a redirect: set base_url to the final URL."
        )
    return MeasurementError(Cause.BAD_REQUEST, said)


def _error_object(body: str) -> dict[str, Any]:
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    match document:
        case (
            {"error": dict(error)}
            | [{"error": dict(error)}, *_]  # Gemini
            | {"choices": [{"error": dict(error)}, *_]}  # OpenRouter, once generation has begun
        ):
            return error
        case {"error": str(message)}:
            return {"message": message}
        case {"choices": _} | {"content": _} | {"output": _}:  # the model's own words say nothing about the error
            return {"message": "the server abandoned the reply"}
        case _:
            return {}


def _summary(endpoint: Endpoint, error: dict[str, Any], body: str) -> str:
    text = str(error.get("message") or error or body)
    match error:
        case {"metadata": {"raw": str(raw)}}:  # OpenRouter's own message is only "Provider returned error"
            text += f" ({raw})"
    text = "".join(c if c.isprintable() else " " for c in endpoint.redact(text)[:400])
    return (" ".join(text.split()).rstrip(".") or "no explanation") + "."


def _asked_wait(headers: Mapping[str, str]) -> float | None:
    """Returns the seconds that the server asks us to wait, if it says."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if value := headers.get(name):
            try:
                seconds = float(value) * unit
            except ValueError:
                seconds = _seconds_until(value)
            if math.isfinite(seconds):
                return max(seconds, 0)
    return None


def _seconds_until(date: str) -> float:
    from email.utils import parsedate_to_datetime

    try:
        return parsedate_to_datetime(date).timestamp() - time.time()
    except (ValueError, OverflowError):
        return math.nan
