"""Lists the providers, and opens a model by its `provider/name`. To add a provider, add an entry to `PROVIDERS`."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from skilltrial.errors import InputError

from .conversation import Model
from .endpoint import Endpoint, Provider, find_base_url, resolve_endpoint
from .pricing import Tokens, cost_of
from .settings import ModelSettings

PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            "openai", "https://api.openai.com/v1", api="responses", lacks=("messages",), needs_key=True, images=True
        ),
        Provider(
            "anthropic",
            "https://api.anthropic.com",
            path="/v1",
            api="messages",
            lacks=("responses",),
            needs_key=True,
            images=True,
        ),
        Provider("openrouter", "https://openrouter.ai/api/v1", needs_key=True, images=True),
        Provider("ollama", "http://localhost:11434", path="/v1", output_limit="max_tokens"),
        Provider("compat"),
        Provider("local", lacks=("messages", "responses"), built_in=True),
        Provider("scripted", built_in=True, images=True),
    )
}


@asynccontextmanager
async def open_model(name: str, settings: ModelSettings) -> AsyncIterator[Model]:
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


def estimate_cost(name: str, settings: ModelSettings, *, input_tokens: int, output_tokens: int) -> float | None:
    """Returns US dollars for one request of this size, or None if unknown. Needs no key and calls nothing."""
    provider, model = split_model_name(name)
    tokens = Tokens(input=input_tokens, output=output_tokens)
    return cost_of(tokens, provider, settings.served_as or model, find_base_url(provider, settings), settings.price)


def split_model_name(name: str) -> tuple[Provider, str]:
    """Returns the provider, and the model's name without its prefix."""
    check_model_name(name)
    prefix, _, model = name.partition("/")
    return PROVIDERS[prefix], model


def check_model_name(name: str) -> None:
    """Raises `InputError` unless `name` is `provider/name` with a known provider."""
    prefix, _, model = name.partition("/")
    if prefix not in PROVIDERS or not model.strip():
        raise InputError(
            f"{name!r} is not a model. Write provider/name, as in anthropic/claude-haiku-4-5; "
            f"the providers are {', '.join(PROVIDERS)}."
        )
    if prefix == "scripted":
        from ..scripted.models import MODELS

        if model not in MODELS:
            raise InputError(f"There is no model {name!r}. The scripted models are {', '.join(MODELS)}.")
