"""HTTP to one endpoint, bounded in time and size."""

import asyncio
import functools
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass

import httpx
from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from .endpoint import Endpoint, is_loopback
from .faults import RetryableError

LARGEST_REPLY = 8 * 2**20
"""Bytes: over ten times the longest output of any model."""
LARGEST_STREAM = 64 * 2**20
"""A stream spends some 200 bytes on each token."""
_HEADERS = {"content-type": "application/json", "accept-encoding": "identity", "user-agent": "skilltrial"}
_TIMEOUTS = {"timeout": {"connect": 15}}


@dataclass(frozen=True)
class HttpReply:
    status: int
    headers: httpx.Headers
    body: str
    seconds: float


class Connections:
    """One bare transport for each request in flight.

    A shared httpx pool takes time quadratic in its size. A bare transport keeps no cookies and follows no redirect.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._idle: list[httpx.AsyncBaseTransport] = []

    async def send(
        self, url: httpx.URL, body: bytes | None, extra_headers: Mapping[str, str], largest: int = LARGEST_REPLY
    ) -> HttpReply:
        """POSTs a body, or GETs without one. Raises `RetryableError` unless a whole reply arrives in time."""
        endpoint = self._endpoint
        method = "GET" if body is None else "POST"
        headers = httpx.Headers({**_HEADERS, **extra_headers, **endpoint.headers}, encoding="utf-8")
        request = httpx.Request(method, url, headers=headers, content=body, extensions=_TIMEOUTS)
        transport = self._idle.pop() if self._idle else _new_transport(endpoint)
        started = time.monotonic()
        try:
            # httpx's own read timeout starts again with each byte, so a dripping server would never meet it.
            async with asyncio.timeout(endpoint.settings.request_timeout):
                response = await transport.handle_async_request(request)
                text = await self._receive(response, largest)
            return HttpReply(response.status_code, response.headers, text, time.monotonic() - started)
        except TimeoutError:
            limit = f"request_timeout, {endpoint.settings.request_timeout:g} s"
            raise RetryableError(Cause.STALLED, f"no whole reply within {limit}.", model=endpoint.name) from None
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
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > largest:
                    raise RetryableError(
                        Cause.BAD_REPLY, f"a reply passed {largest >> 20} MiB.", model=self._endpoint.name
                    )
        finally:
            await response.aclose()
        return body.decode("utf-8-sig", errors="replace")


def _new_transport(endpoint: Endpoint) -> httpx.AsyncBaseTransport:
    """Goes through the environment's proxy, unless the endpoint is on this machine."""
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
    """Shared, as loading the certificates is slow."""
    return httpx.create_ssl_context()


def _proxy_for(url: str) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    target, proxies = httpx.URL(url), getproxies()
    proxy = proxies.get(target.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(target.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
