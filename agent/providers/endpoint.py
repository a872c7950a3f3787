"""Works out where a model's requests go, and with which key, from its provider, its settings and the environment."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from .settings import VARIABLE, Api, ModelSettings, check_url

PATHS: dict[Api, str] = {"chat": "/chat/completions", "messages": "/messages", "responses": "/responses"}

_OUTPUT_LIMITS: dict[Api, str] = {"messages": "max_tokens", "responses": "max_output_tokens"}
_OUTPUT_LIMIT_SPELLINGS = {"max_tokens", "max_completion_tokens", "max_output_tokens"}


@dataclass(frozen=True)
class Provider:
    """A service or a kind of server that models run on."""

    name: str
    """The prefix of its models. In capitals, also that of its `_API_KEY` and `_BASE_URL` variables."""
    base_url: str | None = None
    path: str = ""
    """Added to a base URL that lacks it, as this provider's users write theirs without it."""
    api: Api = "chat"
    lacks: tuple[Api, ...] = ()
    """The APIs that it is known not to serve, so that a host that needs one is refused before the run."""
    needs_key: bool = False
    images: bool = False
    """Whether images are safe to send: it refuses those that a model cannot see, and never just drops them."""
    output_limit: str | None = None
    """The only spelling of the output limit that it obeys, where the API has several."""
    built_in: bool = False
    """skilltrial runs the server, so it is free and has no variables."""
    concurrency: int | None = None
    """The most requests at once, unless a model's settings give a number."""
    token_variable: str | None = None
    """Holds a bearer token, which is used where the `_API_KEY` variable is not set."""


@dataclass(frozen=True)
class Endpoint:
    """All that is needed to send one model's requests."""

    name: str
    """`provider/name`."""
    provider: Provider
    model: str
    """The name that the server knows."""
    api: Api
    base_url: str
    """What precedes the API's path, such as `https://api.anthropic.com/v1`."""
    parameters: dict[str, Any]
    key_variable: str
    settings: ModelSettings
    headers: dict[str, str] = field(repr=False)
    """In lower case, the key included."""
    secrets: tuple[str, ...] = field(repr=False)

    def url(self, path: str) -> str:
        parts = urlsplit(self.base_url)
        return parts._replace(path=parts.path + path).geturl()

    def redact(self, text: str) -> str:
        """Hides this endpoint's secrets in text that came from its server."""
        for secret in self.secrets:
            text = text.replace(secret, "[hidden]")
        return text


def resolve_endpoint(provider: Provider, model: str, settings: ModelSettings) -> Endpoint:
    """Builds a model's endpoint. Raises `MeasurementError` if its URL or its key is missing."""
    name = f"{provider.name}/{model}"
    api = settings.api or provider.api
    base_url = find_base_url(provider, settings)
    if base_url is None:
        raise MeasurementError(Cause.NO_ENDPOINT, f"{name} needs a server: pass --base-url, or set its base_url.")

    key_variable = settings.key_variable or _usual_key_variable(provider, base_url)
    has_key = settings.key_variable or provider.needs_key or (not provider.built_in and os.getenv(key_variable))
    variables = [*settings.header_variables, key_variable] if has_key else settings.header_variables
    secrets = {variable: _secret(name, variable) for variable in variables}

    headers = {"anthropic-version": "2023-06-01"} if api == "messages" else {}
    if has_key:
        key = secrets[key_variable]
        is_api_key = api == "messages" and key_variable != provider.token_variable
        headers |= {"x-api-key": key} if is_api_key else {"authorization": f"Bearer {key}"}
    for header, value in settings.headers.items():
        headers[header.lower()] = VARIABLE.sub(lambda match: secrets[match[1]], value).strip()

    return Endpoint(
        name=name,
        provider=provider,
        model=settings.served_as or model,
        api=api,
        base_url=base_url,
        parameters=_respelled(settings.parameters, _OUTPUT_LIMITS.get(api, provider.output_limit)),
        key_variable=key_variable,
        settings=settings,
        headers=headers,
        # Hiding a placeholder key such as "x" would only garble messages.
        secrets=tuple(sorted((secret for secret in secrets.values() if len(secret) > 3), key=len, reverse=True)),
    )


def _usual_key_variable(provider: Provider, base_url: str) -> str:
    """Names the provider's key, or else its token. A token that was exported for one gateway goes to no other."""
    prefix, token = provider.name.upper(), provider.token_variable
    if token and os.getenv(token, "").strip() and not os.getenv(f"{prefix}_API_KEY", "").strip():
        gateway = os.getenv(f"{prefix}_BASE_URL", "").strip()
        if not gateway or urlsplit(gateway)[:2] == urlsplit(base_url)[:2]:
            return token
    return f"{prefix}_API_KEY"


def find_base_url(provider: Provider, settings: ModelSettings) -> str | None:
    """Returns the URL from the settings, the environment or the provider, in that order."""
    variable = f"{provider.name.upper()}_BASE_URL"
    url = settings.base_url or (not provider.built_in and os.getenv(variable)) or provider.base_url
    if url is None:
        return None
    try:
        parts = urlsplit(check_url(url))
    except ValueError as error:
        raise MeasurementError(Cause.NO_ENDPOINT, f"{variable} is not usable: {error}.") from None
    path = parts.path.rstrip("/").removesuffix(PATHS[settings.api or provider.api])
    return parts._replace(path=path.removesuffix(provider.path) + provider.path).geturl()


@cache
def is_loopback(url: str) -> bool:
    """Whether a URL names this machine."""
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _respelled(parameters: dict[str, Any], output_limit: str | None) -> dict[str, Any]:
    """Gives the output limit the name that this server obeys, whichever one the user wrote."""
    if output_limit is None:
        return parameters
    return {output_limit if name in _OUTPUT_LIMIT_SPELLINGS else name: value for name, value in parameters.items()}


def _secret(model: str, variable: str) -> str:
    value = os.getenv(variable, "").strip()
    if not value:
        raise MeasurementError(Cause.NO_KEY, f"{model} needs a key: set {variable}.")
    if not re.fullmatch(r"[ -~]+", value):
        raise MeasurementError(
            Cause.BAD_KEY, f"{variable} holds a line break or a non-ASCII character: copy the key again."
        )
    return value
