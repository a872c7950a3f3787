"""Signs that a server dropped part of a conversation without saying so, as Ollama does when its context is full."""

import json
import re

from .conversation import Conversation, Reply, ToolResult, UserText

_WORD = re.compile(r"[^\W\d_]+|\d{1,3}")
_SMALLEST_REAL_COUNT = 64
_MARGIN = 128
_WINDOW_STEP = 512


def overflows(conversation: Conversation, reply: Reply, window: int) -> bool:
    """Whether the conversation, by the server's count or by an estimate, does not fit a known window."""
    counted = reply.usage.input_tokens
    if counted + reply.usage.output_tokens >= window:
        return True
    known, unseen = _split_at_last_count(conversation)
    text = "".join(map(_text_of, unseen))
    if not known:
        text += conversation.system + "".join(json.dumps(vars(tool)) for tool in conversation.tools)
    return known + max(len(text.encode(errors="replace")) // 4, len(_WORD.findall(text))) > window


def ran_out_of_room(reply: Reply) -> bool:
    """Whether a reply stopped just where a window would end. llama.cpp and vLLM report that as an output limit."""
    total = reply.usage.input_tokens + reply.usage.output_tokens
    windows = round(total / _WINDOW_STEP)
    return reply.stop == "output-limit" and windows > 0 and abs(total - windows * _WINDOW_STEP) <= 2


def seems_cut(conversation: Conversation, reply: Reply) -> bool:
    """Whether the server counted clearly fewer tokens than any tokenizer would."""
    counted = reply.usage.input_tokens
    if counted < _SMALLEST_REAL_COUNT:
        return False
    known, unseen = _split_at_last_count(conversation)
    text = " ".join(map(_text_of, unseen)) if known else " ".join([conversation.system, *map(_text_of, unseen)])
    # Backends of one model count a little differently, hence the tenth.
    room = counted + _MARGIN - known * 0.9
    return len(text) // 4 > room and len(_WORD.findall(text)) > room


def _split_at_last_count(conversation: Conversation) -> tuple[int, list[UserText | Reply | ToolResult]]:
    """The server's count for the previous request and the items since, or else 0 and every item.

    A count from before the user last spoke is no guide, as servers then drop the earlier reasoning.
    """
    items = conversation.items
    for index in reversed(range(len(items))):
        match items[index]:
            case Reply(usage=usage) if usage.input_tokens:
                return usage.input_tokens, items[index:]
            case UserText():
                break
    return 0, items


def _text_of(item: UserText | Reply | ToolResult) -> str:
    if isinstance(item, Reply):
        return " ".join([item.text, *(str(value) for call in item.calls for value in call.arguments.values())])
    return item.text
