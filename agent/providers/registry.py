"""Opens a model by its `provider/name`. The providers are the entry points in `skilltrial.providers`."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from typing import Any

from skilltrial import entry_points
from skilltrial.entry_points import Unfit
from skilltrial.errors import InputError

from .conversation import OpenModel
from .endpoint import Endpoint, Provider, find_base_url, resolve_endpoint
from .pricing import Tokens, cost_of
from .settings import ModelSettings


@asynccontextmanager
async def open_model(name: str, settings: ModelSettings) -> AsyncIterator[OpenModel]:
    """Opens a model by name. Nothing is sent until it is used.

    Raises `MeasurementError` if the key or the endpoint is missing.
    """
    from .remote import RemoteModel

    async with open_endpoint(name, settings) as endpoint, RemoteModel(endpoint) as model:
        if endpoint.settings.tools == "text":
            from .text_tools import TextTools

            yield TextTools(model)
        else:
            yield model


@asynccontextmanager
async def open_endpoint(name: str, settings: ModelSettings) -> AsyncIterator[Endpoint]:
    """Finds the model's server and key, and runs the server meanwhile if it is built in."""
    provider, model = split_model_name(name)
    async with AsyncExitStack() as stack:
        if provider.name == "local":
            from .local import serve_local

            settings = await stack.enter_async_context(serve_local(name, settings))
        elif provider.name == "scripted" and settings.base_url is None:
            from ..scripted.server import ScriptedServer

            server = await stack.enter_async_context(ScriptedServer())
            settings = settings.model_copy(update={"base_url": server.url})
        yield resolve_endpoint(provider, model, settings)


def estimate_cost(
    name: str, settings: ModelSettings, *, input_tokens: int, output_tokens: int, cached_tokens: int = 0
) -> float | None:
    """Returns US dollars for one request of this size, or None if unknown. Needs no key and calls nothing."""
    provider, model = split_model_name(name)
    # Where the Messages API reads from its cache, it writes the rest of the prompt there, at a higher price.
    written = input_tokens - cached_tokens if cached_tokens and (settings.api or provider.api) == "messages" else 0
    tokens = Tokens(input_tokens, output_tokens, cached_tokens, written)
    return cost_of(tokens, provider, settings.served_as or model, find_base_url(provider, settings), settings.price)


def split_model_name(name: str) -> tuple[Provider, str]:
    """Returns the provider, and the model's name without its prefix."""
    check_model_name(name)
    prefix, _, model = name.partition("/")
    return provider_named(prefix), model


def check_model_name(name: str) -> None:
    """Raises `InputError` unless `name` is `provider/name` with a known provider."""
    prefix, _, model = name.partition("/")
    known = entry_points.names("providers")
    if prefix not in known or not model.strip():
        raise InputError(
            f"{name!r} is not a model. Write provider/name, as in anthropic/claude-haiku-4-5; "
            f"the providers are {', '.join(known)}."
        )
    if provider_named(prefix).name == "scripted":
        from ..scripted.models import MODELS

        if model not in MODELS:
            raise InputError(f"There is no model {name!r}. The scripted models are {', '.join(MODELS)}.")


@cache
def provider_named(name: str) -> Provider:
    """Imports a provider. Raises `InputError` if its package declares it wrongly."""

    def accept(provider: Any) -> Provider:
        if not isinstance(provider, Provider):
            raise Unfit("is not a Provider")
        if provider.name != name:
            raise Unfit(f"is named '{provider.name}', and must have its entry point's name")
        if not name.isidentifier():
            raise Unfit(f"needs a name of letters, digits and '_', since {name.upper()}_API_KEY cannot be exported")
        return provider

    return entry_points.load("providers", name, accept)
