"""Small requests that show what a server does with a prompt."""

from collections.abc import Awaitable, Callable

from .conversation import Conversation, Reply, ToolSpec, UserText

Ask = Callable[[Conversation], Awaitable[Reply]]

_PROMPT = "Call the tool named ready if you have it. If not, answer with the one word: ready."
_FILLER = "This sentence is here only so that it will be counted. " * 6
_FILLER_TOKENS = 30
"""Half of what any tokenizer makes of the filler."""
_TOOL = ToolSpec("ready", f"Says that you are ready. {_FILLER}", {"type": "object", "properties": {}})


async def greet(ask: Ask, *, tools: tuple[ToolSpec, ...] = (), padding: str = "") -> Reply:
    return await ask(Conversation("", tools, [UserText(padding + _PROMPT)]))


async def counts_tokens(ask: Ask) -> bool:
    """Whether the prompt count follows the prompt. Where it is a constant, it proves nothing."""
    short, long = await greet(ask), await greet(ask, padding=_FILLER)
    return long.usage.input_tokens - short.usage.input_tokens >= _FILLER_TOKENS


async def drops_tools(ask: Ask) -> bool:
    """Whether tools are shown never to reach the model. A model that sees them and ignores them is not that."""
    offered = await greet(ask, tools=(_TOOL,))
    if offered.calls or not offered.usage.input_tokens:
        return False
    plain = await greet(ask)
    return offered.usage.input_tokens - plain.usage.input_tokens < _FILLER_TOKENS and await counts_tokens(ask)
