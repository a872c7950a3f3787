"""The HTTP client for a model: writes each request, sends it within limits of time and size, and reads the reply."""

import asyncio
import copy
import functools
import json
import ssl
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self
from urllib.request import getproxies, proxy_bypass

import httpx
from pydantic_core import from_json
from skilltrial.causes import Cause, Retry
from skilltrial.errors import MeasurementError

from ..clock import awake_seconds, time_limit
from ..surrogates import without_half_pairs
from .apis import api_format
from .apis.chat import mark_for_caching
from .apis.common import ContextFull, IncompleteReply
from .built_in import OPENAI
from .conversation import Conversation, Reply, ToolResult
from .endpoint import PATHS, Endpoint, is_loopback
from .error_replies import PromptFiltered, RetryableError, classify
from .markup import holds_call, split_thoughts, stray_call
from .pricing import priced
from .request_writer import RequestWriter
from .retries import Retries
from .settings import Api
from .tape import Exchange, RequestKey, Tape
from .truncation import ContextGuard, drops_tools, send_test_prompt
from .warming import CacheWarmer

_LARGEST_REPLY = 8 * 2**20
"""Bytes: over ten times the longest output of any model."""
_LARGEST_STREAM = 64 * 2**20
"""A stream spends some 200 bytes on each token."""
_EMPTY_REPLY_TOKENS = 10
"""More than the closing tokens of any model that has nothing to say."""
_HEADERS = {"content-type": "application/json", "accept-encoding": "identity", "user-agent": "skilltrial"}
_TIMEOUTS = {"timeout": {"connect": 15}}


@dataclass(frozen=True)
class HttpReply:
    """A whole HTTP response, with the seconds that it took."""

    status: int
    headers: httpx.Headers
    body: str
    seconds: float


class RemoteModel:
    """A `Model` behind an HTTP endpoint. Use it in `async with`, which closes its connections."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.name = endpoint.name
        self.endpoint = endpoint
        self._urls = {api: httpx.URL(endpoint.url(path)) for api, path in PATHS.items()}
        self._connections = _Connections(endpoint)
        self._retries = Retries(endpoint)
        self._warmer = CacheWarmer(endpoint, self._retries)
        self._parameters = {"model": endpoint.model, "stream": False} | endpoint.parameters
        self._writer = RequestWriter(endpoint.api)
        self.context = ContextGuard(endpoint, self._ask, self._get)
        self.version = ""
        self._versions_seen: set[str] = set()
        """Shared with each taped copy. A server may have several versions, or name one differently in each API."""
        self._tape: Tape | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._connections.close()

    def with_tape(self, tape: Tape) -> Self:
        taped = copy.copy(self)
        taped._tape = tape
        return taped

    async def reply(self, conversation: Conversation) -> Reply:
        self._check_images(conversation)
        reply = await self._ask(conversation)
        await self.context.check(conversation, reply)
        return reply

    async def preflight(self) -> None:
        if self.endpoint.provider.name == "scripted":
            return
        try:
            if self.endpoint.settings.tools == "text":
                await send_test_prompt(self._ask)
            elif await drops_tools(self._ask):
                raise MeasurementError(
                    Cause.TOOLS_DROPPED,
                    "the server drops tools: it counts the same prompt tokens with and without them. "
                    "Give it a chat template that has tools, or set `tools: text` for this model.",
                    model=self.name,
                )
        except MeasurementError as error:
            if error.retry is Retry.NO:  # what stops the smallest request would stop every trial
                error.retry = Retry.STOP_MODEL
            raise

    async def relay(
        self,
        api: Api,
        body: bytes,
        headers: Mapping[str, str],
        unstream: Callable[[str], str],
        sent: Conversation,
        request_key: RequestKey,
    ) -> tuple[HttpReply, Reply]:
        """Sends another program's request with this model's key, retries and concurrency limit.

        `unstream` folds a streamed reply into the JSON of a plain one, and `sent` holds the request's text and tools.
        A filtered prompt raises `PromptFiltered`.
        """

        def read(response: HttpReply) -> Reply:
            return self._read(api, replace(response, body=unstream(response.body)), sent)

        async def attempt() -> tuple[HttpReply, Reply]:
            response = await self._connections.send(self._urls[api], body, headers, _LARGEST_STREAM)
            if api != self.endpoint.api and response.status in (404, 405):  # other hosts can still use the model
                raise MeasurementError(
                    Cause.API_NOT_SERVED,
                    f"{self.name} is not served at {self._urls[api]}, which this host needs. Use a server that has it.",
                )
            return response, read(response)

        return await self._exchange(sent, lambda: request_key, attempt, read)

    async def _ask(self, conversation: Conversation) -> Reply:
        api, body = self.endpoint.api, self._write(conversation)

        async def attempt() -> tuple[HttpReply, Reply]:
            nonlocal body
            while True:
                response = await self._connections.send(self._urls[api], body, {})
                try:
                    return response, self._read(api, response, conversation)
                except MeasurementError as error:
                    if response.status == 200 or error.cause in (Cause.REFUSED, Cause.RATE_LIMIT):
                        raise
                    self._writer.learn(conversation, error.cause, response.body)
                    rejected, body = body, self._write(conversation)
                    if body == rejected:
                        raise

        try:
            _, reply = await self._exchange(
                conversation, lambda: RequestKey(body), attempt, lambda played: self._read(api, played, conversation)
            )
        except PromptFiltered as refusal:
            return Reply(str(refusal), stop="refused")
        return reply

    async def _exchange(
        self,
        conversation: Conversation,
        request: Callable[[], RequestKey],
        attempt: Callable[[], Awaitable[tuple[HttpReply, Reply]]],
        read: Callable[[HttpReply], Reply],
    ) -> tuple[HttpReply, Reply]:
        """Takes a reply from the tape if that has one, and otherwise from the server."""
        if played := self._tape and await self._play(self._tape.play(request()), read):
            response, reply = played
        else:
            response, reply = await self._warmer.send(conversation, attempt)
            self.version = reply.model_version
            self._versions_seen.add(reply.model_version)
        if self._tape:
            self._tape.record(_as_exchange(request(), response, reply))
        return response, reply

    async def _play(
        self, exchange: Exchange | None, read: Callable[[HttpReply], Reply]
    ) -> tuple[HttpReply, Reply] | None:
        """Gives a recorded reply again, unless it is from a version of the model that has not answered in this run."""
        if exchange is None:
            return None
        headers = httpx.Headers({"content-type": exchange.content_type})
        response = HttpReply(200, headers, exchange.response, exchange.seconds)
        reply = read(response)
        if self._versions_seen and reply.model_version not in self._versions_seen:
            return None
        # What the agent left in the background, such as a server that is starting, gets the same time on both sides.
        await asyncio.sleep(min(exchange.seconds, self.endpoint.settings.request_timeout))
        return response, replace(reply, shared=True)

    def _write(self, conversation: Conversation) -> bytes:
        endpoint, request = self.endpoint, self._writer.write_request(conversation)
        if (endpoint.provider.name, endpoint.api) == ("openrouter", "chat") and "anthropic/" in endpoint.model:
            mark_for_caching(request["messages"])  # OpenRouter's Claude caches only when asked to
        return json.dumps(request | self._parameters, default=str).encode()

    async def _get(self, url: str) -> str:
        response = await self._retries.run(lambda: self._connections.send(httpx.URL(url), None, {}))
        return response.body

    def _read(self, api: Api, response: HttpReply, conversation: Conversation) -> Reply:
        try:
            if response.status != 200:
                raise IncompleteReply
            body = response.body.rstrip().removesuffix("data: [DONE]")  # some gateways end even a plain reply so
            document = from_json(without_half_pairs(body), allow_inf_nan=False)
            if not isinstance(document, dict) or document.get("error"):
                raise IncompleteReply
            reply = api_format(api).read_reply(document, conversation)
            tokens = api_format(api).read_tokens(document.get("usage"))
        except IncompleteReply:
            raise classify(self.endpoint, response.status, response.headers, response.body) from None
        except ContextFull:
            raise self.context.filled_up() from None
        except ValueError:
            start = self.endpoint.redact(response.body).strip()[:120]
            raise RetryableError(
                Cause.BAD_REPLY, f"cannot read the reply, which starts {start!r}.", model=self.name
            ) from None
        self._warmer.notice(document.get("usage"))
        usage = priced(tokens, self.endpoint)
        reply = replace(reply, usage=usage, model_version=self._model_version(document), seconds=response.seconds)
        if reply.stop == "complete" and tokens.output and tokens.output == document.get("max_output_tokens"):
            reply = replace(reply, stop="output-limit")  # Ollama's Responses API calls a cut reply completed
        return self._interpret_text(reply, conversation)

    def _interpret_text(self, reply: Reply, conversation: Conversation) -> Reply:
        """Takes thoughts out of a reply's text, and marks a reply whose call or answer the server lost."""
        told = [conversation.system, *(item.text for item in conversation.items if not isinstance(item, Reply))]
        inline, text = split_thoughts(reply.text, prompt := "\n".join(told))
        # A parser that finds no end to the thoughts may send them twice. One word is an answer in any case.
        if text.strip() == reply.thoughts.strip() and len(text.split()) > 1:
            text = ""
        reply = replace(reply, text=text, thoughts="\n\n".join(filter(None, (reply.thoughts.strip(), inline))))
        if reply.calls or reply.stop != "complete":
            return reply
        tools = [tool.name for tool in conversation.tools]
        if tools and holds_call(text.strip() or reply.thoughts, tools):
            return replace(reply, stop="lost-call")
        if tools:
            reply = replace(reply, stray_call=stray_call(text, reply.thoughts, conversation.tools, prompt))
        if not text.strip() and reply.stray_call != "none":
            return replace(reply, stop="lost-call")
        return reply if text.strip() or self._said_nothing(reply) else replace(reply, stop="lost-answer")

    def _said_nothing(self, reply: Reply) -> bool:
        """Whether an empty reply is the model's own doing, and not what a server made of it."""
        if reply.usage.input_tokens and not reply.usage.output_tokens:  # even stopping takes a token
            return False
        # Claude and OpenAI's service always know where a thought ends.
        if "claude" in reply.model_version or self.endpoint.base_url == OPENAI.base_url:
            return True
        return not reply.thoughts and reply.usage.output_tokens <= _EMPTY_REPLY_TOKENS

    def _model_version(self, document: dict[str, Any]) -> str:
        """Names the model that answered, with its backend on OpenRouter.

        OpenRouter's backends differ, so later requests ask for the one that answered first.
        """
        model, backend = str(document.get("model") or ""), document.get("provider")
        if self.endpoint.provider.name != "openrouter" or not isinstance(backend, str):
            return model
        self._parameters.setdefault("provider", {"order": [backend]})
        return f"{model} via {backend}"

    def _check_images(self, conversation: Conversation) -> None:
        stated = self.endpoint.settings.images
        if self.endpoint.provider.images if stated is None else stated:
            return
        if any(isinstance(item, ToolResult) and item.images for item in conversation.items):
            raise MeasurementError(
                Cause.IMAGES_UNSUPPORTED,
                f"{self.name} read an image, and is not known to see images. If it does, set `images: true` for it.",
            )


def _as_exchange(request: RequestKey, response: HttpReply, reply: Reply) -> Exchange:
    said = repr((reply.text, reply.calls, reply.native))  # not the body, since a stream splits words
    return Exchange(
        request=request.digest,
        response=response.body,
        content_type=response.headers.get("content-type", "application/json"),
        seconds=response.seconds,
        quoted=tuple(sorted(value for value in request.left_out if value in said)),
    )


class _Connections:
    """Keeps one endpoint's connections alive, with one httpx transport for each request in flight.

    A shared httpx pool takes time quadratic in its size. A bare transport keeps no cookies and follows no redirect.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._idle: list[httpx.AsyncBaseTransport] = []

    async def send(
        self, url: httpx.URL, body: bytes | None, extra_headers: Mapping[str, str], largest: int = _LARGEST_REPLY
    ) -> HttpReply:
        """POSTs a body, or GETs without one. Raises `RetryableError` unless a whole reply arrives in time."""
        endpoint = self._endpoint
        method = "GET" if body is None else "POST"
        headers = httpx.Headers({**_HEADERS, **extra_headers, **endpoint.headers}, encoding="utf-8")
        request = httpx.Request(method, url, headers=headers, content=body, extensions=_TIMEOUTS)
        transport = self._idle.pop() if self._idle else _new_transport(endpoint)
        started, deadline = time.monotonic(), awake_seconds() + endpoint.settings.request_timeout
        try:
            # httpx's own read timeout starts again with each byte, so a dripping server would never meet it.
            async with time_limit(lambda: deadline - awake_seconds()):
                response = await transport.handle_async_request(request)
                text = await self._receive(response, largest)
            return HttpReply(response.status_code, response.headers, text, time.monotonic() - started)
        except TimeoutError:
            limit = f"request_timeout, {endpoint.settings.request_timeout:g} s"
            raise RetryableError(Cause.STALLED, f"no whole reply within {limit}.", model=endpoint.name) from None
        except httpx.DecodingError:
            raise RetryableError(Cause.BAD_REPLY, "cannot unpack the reply.", model=endpoint.name) from None
        except (httpx.TransportError, OSError) as error:
            reason = endpoint.redact(str(error))[:200].rstrip(".") or type(error).__name__
            if "CERTIFICATE_VERIFY_FAILED" in reason:
                fix = "Correct the URL, or name the authority that signed it in SSL_CERT_FILE."
                raise MeasurementError(
                    Cause.BAD_CERTIFICATE, f"cannot trust {url}: {reason}. {fix}", model=endpoint.name
                ) from None
            if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
                raise RetryableError(Cause.UNREACHABLE, f"cannot reach {url}: {reason}.", model=endpoint.name) from None
            raise RetryableError(
                Cause.CONNECTION_LOST, f"the connection broke: {reason}.", model=endpoint.name
            ) from None
        finally:
            self._idle.append(transport)

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    async def _receive(self, response: httpx.Response, largest: int) -> str:
        body = bytearray()
        try:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > largest:
                    raise RetryableError(
                        Cause.BAD_REPLY, f"a reply passed {largest >> 20} MiB.", model=self._endpoint.name
                    )
        finally:
            await response.aclose()
        return body.decode("utf-8-sig", errors="replace")


def _new_transport(endpoint: Endpoint) -> httpx.AsyncBaseTransport:
    """Makes a transport that goes through the environment's proxy, unless the endpoint is on this machine."""
    url = endpoint.base_url
    try:
        # Plain HTTP needs no certificates, so a wrong SSL_CERT_FILE must not stop it. A bare context trusts nobody.
        tls = _tls_context() if httpx.URL(url).scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return httpx.AsyncHTTPTransport(verify=tls, proxy=None if is_loopback(url) else _proxy_for(url))
    except (ValueError, ImportError, OSError, httpx.InvalidURL) as error:
        raise MeasurementError(
            Cause.UNREACHABLE,
            f"cannot use the environment's proxy or certificates ({type(error).__name__})."
            " Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE; a SOCKS proxy needs `pip install httpx[socks]`.",
            model=endpoint.name,
        ) from None


@functools.cache
def _tls_context() -> ssl.SSLContext:
    """Loads the trusted certificates, once, as that is slow."""
    return httpx.create_ssl_context()


def _proxy_for(url: str) -> str | None:
    target, proxies = httpx.URL(url), getproxies()
    proxy = proxies.get(target.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(target.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
