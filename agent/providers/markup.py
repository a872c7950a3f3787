"""Finds what a server failed to take out of a model's text: its thoughts, and its tool calls.

Markup inside Markdown code is only being talked about, and is left alone.
"""

import re
from collections.abc import Collection

from .text_tools import find_calls

_CODE = re.compile(
    r"^[ \t]*+(?P<fence>`{3,}+|~{3,}+)[^`\n]*+\n(?s:.*?)(?:^[ \t]*+(?P=fence)|(?P<unclosed>\Z))"
    r"|(?<!`)(?P<ticks>`{1,3}+)[^`\n]++(?P=ticks)",
    re.MULTILINE,
)

_MARKS = {
    r"<(?:\w{1,12}:)?think>": r"</(?:\w{1,12}:)?think>",  # DeepSeek, Qwen and most others; <seed:think>
    r"\[THINK\]": r"\[/THINK\]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    r"<\|channel>thought": r"<channel\|>",  # Gemma
    # gpt-oss, with its special tokens and with them deleted.
    r"(?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary)(?:<\|message\|>)?": (
        r"(?:<\|end\|>)?(?:<\|start\|>assistant)?<\|channel\|>final[^<]{0,9}(?:<\|constrain\|>\w+)?<\|message\|>"
        r"|assistantfinal"
    ),
}
_PLAIN_TAGS = ("thought", "thinking", "reasoning")
"""Servers use these for thoughts, but a skill may also ask for one as part of the answer."""
_LAST_TOKEN = re.compile(r"<\|(?:return|end)\|>\s*\Z")
_BEFORE_A_MENTION = re.compile(r"""[ "'(“‘]""")
_AFTER_A_MENTION = re.compile(r""" [a-z]|["'”’),.:;?!](?!\d)|\Z""")

_CALL_MARK = re.compile(
    r"<(?:\w{1,12}:)?(?:tool_calls?|function_calls?|toolcall)>"  # Qwen, GLM, MiniMax, Nemotron
    r"|\[TOOL_(?:CALLS|REQUEST)\]"  # Mistral, LM Studio
    r"|<\|(?:python_tag|tool_call\w*+)\|?>|<｜tool▁calls?▁begin｜>"  # Llama, Kimi, Gemma, DeepSeek
    r"|(?P<sure><function=\w|<[｜|]{1,2}DSML[｜|]|<invoke name=|(?:commentary|analysis) to=functions\.)",
    re.IGNORECASE,
)
_CALL_START = re.compile(r"\s*+(?:[{\[<]|`{3}|(?:call:|functions\.)?(?P<name>[\w-]++))")


def split_thoughts(text: str, prompt: str = "") -> tuple[str, str]:
    """Returns a text's thoughts and its answer. `prompt` is all that the model was told."""
    marks = _MARKS | {f"<{tag}>": f"</{tag}>" for tag in _PLAIN_TAGS if f"<{tag}>" not in prompt}
    thoughts: list[str] = []
    for opener, closer in marks.items():
        if re.search(opener, text) or (opener in _MARKS and re.search(closer, text)):
            found, text = _take_out(text, opener, closer, is_token=opener in _MARKS)
            thoughts += found
    if not thoughts:
        return "", text
    return "\n\n".join(filter(None, map(str.strip, thoughts))), _LAST_TOKEN.sub("", text).strip()


def _take_out(text: str, opener: str, closer: str, *, is_token: bool) -> tuple[list[str], str]:
    """Removes one kind of block. A plain tag counts only at the start, and a model's own token on any new line."""
    thoughts: list[str] = []
    answer: list[str] = []
    position, inside, blank, mentioned = 0, False, True, False
    for mark in re.finditer(f"(?P<opens>{opener})|{closer}", _without_code(text)):
        before = text[position : mark.start()]
        if mark["opens"]:
            if inside or mentioned:
                continue
            blank = blank and not before.strip()
            if not (blank or (is_token and before.endswith("\n"))):
                mentioned = True
                continue
            answer.append(before)
        elif inside:
            thoughts.append(before)
        elif mentioned or not is_token or _is_mention(text, mark):
            mentioned = False
            continue
        else:  # the chat template wrote the opening tag, so the reply began in the middle of a thought
            thoughts += [*answer, before]
            answer, blank = [], True
        position, inside = mark.end(), bool(mark["opens"])
    rest = text[position:]
    if inside:  # a stray backtick may have hidden the closing tag; without one, the model never got to its answer
        thought, *after = re.split(closer, rest, maxsplit=1)
        return [*thoughts, thought], "".join(answer + after)
    return thoughts, "".join([*answer, rest])


def _is_mention(text: str, mark: re.Match[str]) -> bool:
    """Whether a closing tag stands as a word in a sentence."""
    start, end = mark.span()
    return bool(start and _BEFORE_A_MENTION.match(text, start - 1) and _AFTER_A_MENTION.match(text, end))


def holds_call(text: str, tools: Collection[str]) -> bool:
    """Whether a text holds a tool call that the server should have parsed."""
    prose = _without_code(text)
    for mark in _CALL_MARK.finditer(prose):
        start = _CALL_START.match(text, mark.end())
        if mark["sure"] or (start and (not start["name"] or start["name"] in tools)):
            return True
    # Some models write the bare JSON. In a code block, that is a call only if nothing else is said.
    source = prose if prose.strip() else text
    found = find_calls(source, tools) if "{" in source else None
    return found is not None and any(call.name in tools for call in found.calls)


def _without_code(text: str) -> str:
    """Blanks code blocks and code spans, and keeps every other character in its place."""
    return _CODE.sub(lambda code: code[0] if code["unclosed"] is not None else " " * len(code[0]), text)
