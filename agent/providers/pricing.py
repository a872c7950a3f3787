"""Works out what a request cost. An unknown price is None, never 0."""

from dataclasses import dataclass
from functools import cache

from ..trace import Usage
from .endpoint import Endpoint, Provider, is_loopback
from .settings import Price


@dataclass(frozen=True)
class Tokens:
    """One request's token counts, as the server reported them."""

    input: int = 0
    """The whole prompt, cached or not. 0 means that the server did not count."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    billed: float | None = None
    """US dollars, where the server says what it charged."""


def priced(tokens: Tokens, endpoint: Endpoint) -> Usage:
    """Returns a request's usage, with its cost."""
    return Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cached_tokens=tokens.cache_read,
        cost=cost_of(tokens, endpoint.provider, endpoint.model, endpoint.base_url, endpoint.settings.price),
    )


def cost_of(tokens: Tokens, provider: Provider, model: str, base_url: str | None, price: Price | None) -> float | None:
    """Returns US dollars: by the user's price, by what the server billed, or by the published price."""
    if price and tokens.input:
        cached = min(tokens.cache_read, tokens.input)
        cached_price = price.input if price.cached is None else price.cached
        return ((tokens.input - cached) * price.input + cached * cached_price + tokens.output * price.output) / 1e6
    if provider.built_in:
        return 0.0
    if tokens.billed is not None:
        return tokens.billed
    if not tokens.input or not base_url or (not provider.needs_key and is_loopback(base_url)):
        return None
    return _published(tokens, provider, model, base_url) if _is_listed(provider, model, base_url) else None


@cache
def _is_listed(provider: Provider, model: str, base_url: str) -> bool:
    """Whether the table has the model. It remembers those that it found, and searches anew for any other."""
    return _published(Tokens(input=1), provider, model, base_url) is not None


def _published(tokens: Tokens, provider: Provider, model: str, base_url: str) -> float | None:
    """Looks the cost up in the table bundled with genai-prices, which goes to the network only when told to."""
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
    )
    try:
        if provider.needs_key:
            return float(genai_prices.calc_price(usage, model, provider_id=provider.name).total_price)
        return float(genai_prices.calc_price(usage, model, provider_api_url=base_url).total_price)
    except (LookupError, ValueError):  # no such model, or counts that contradict each other
        return None
