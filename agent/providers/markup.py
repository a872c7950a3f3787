"""Finds what a server failed to take out of a model's text: its thoughts, and its tool calls.

Markup inside Markdown code is only being talked about, and is left alone.
"""

import json
import re
from collections.abc import Collection

from ..trace import StrayCall
from .conversation import ToolSpec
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
    # With Gemma's special tokens deleted, nothing shows where its thoughts end.
    r"<\|channel>thought|\Athought\n(?=\s*+\S)": r"<channel\|>",
    "<unused94>thought": "<unused95>",  # MedGemma
    r"<\|START_THINKING\|>": r"<\|END_THINKING\|>",  # Cohere
    r"<\|begin_of_thought\|>": r"<\|end_of_thought\|>",  # OpenThinker
    # gpt-oss, with its special tokens and with them deleted.
    r"(?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary)(?:<\|message\|>)?": (
        r"(?:<\|end\|>)?(?:<\|start\|>assistant)?<\|channel\|>final[^<]{0,9}(?:<\|constrain\|>\w+)?<\|message\|>"
        r"|assistantfinal"
    ),
}
_PLAIN_TAGS = ("thought", "thinking", "reasoning")
"""Servers use these for thoughts, but a skill may also ask for one as part of the answer."""
_TAG_END = r"(?:>| \w+=)"
_APRIEL = r"\A\s*+Here are my reasoning steps:(?=(?s:.*)\[BEGIN FINAL RESPONSE\])"
_GRANITE = r"\A\s*+Here is my thought process:(?=(?s:.*)Here is my response:)"
_HUATUO = r"\A\s*+## Thinking\n(?=(?s:.*)## Final Response)"
_PHRASES = {_APRIEL: "[BEGIN FINAL RESPONSE]", _GRANITE: "Here is my response:", _HUATUO: "## Final Response"}
"""Any answer could begin with these words, so they open a thought only if its end follows."""
_DISPLAYED = {
    r'<details type="reasoning"[^<>]*+>(?:\s*+<summary>[^<]*+</summary>)?': "</details>",  # Open WebUI
    r"\A\s*+\*Thinking(?:\.{3}|…)\*\s*+>": r"\n(?=[^>\n])",  # Poe
}
"""How gateways lay out thoughts for a reader. Their ends are common in any answer."""
_FIRST_TOKEN = re.compile(r"\A\s*+<\|(?:START_(?:RESPONSE|TEXT)|begin_of_solution)\|>")
_LAST_TOKEN = re.compile(
    r"(?<!\s)(?:\s*+<\|(?:return|end|im_end|eot_id|END_(?:RESPONSE|TEXT|OF_TURN_TOKEN)|end_of_solution)\|>){1,3}\s*+\Z"
)
_BOX = re.compile(r"<\|begin_of_box\|>([^<`]*+)<\|end_of_box\|>(?!`)")  # GLM
_ANSWER_TAG = re.compile(r"(<(answer|response)>)(.*)</\2>", re.DOTALL)  # Hunyuan, Granite
_BEFORE_A_MENTION = re.compile(r"""[ "'(“‘]""")
_SET_OFF = re.compile(r"(?m)(?<=(?<!\S)\*\*)\S+(?=\*\*)|(?<=\| )\S+(?= \|)|(?<=^[-*] )\S+$")
_AFTER_A_MENTION = re.compile(r""" [a-z]|["'”’),.:;?!](?!\d)|\Z""")

_CALL_MARK = re.compile(
    r"<(?:\w{1,12}:)?(?:tool_calls?|function_calls?|toolcall)>"  # Qwen, GLM, MiniMax, Nemotron
    r"|\[TOOL_(?:CALLS|REQUEST)\]"  # Mistral, LM Studio
    r"|<\|(?:python_tag|tool_call\w*+|START_ACTION)\|?>"  # Llama, Kimi, Gemma, Cohere
    r"|<｜tool▁calls?▁begin｜>"  # DeepSeek
    r"|(?P<sure><function=\w|<[｜|]{1,2}DSML[｜|]|<invoke name=|(?:commentary|analysis) to=functions\.)",
    re.IGNORECASE,
)
_CALL_START = re.compile(r"\s*+(?:[{\[<]|`{3}|(?:call:|functions\.)?(?P<name>[\w-]++))")
_JSON_CALL = r"""(?:```\w*+\s*+)?\[?\s*+\{\s*+"name": ?"NAME",\s*+"(?:arguments|parameters)":"""
_WRITTEN_CALL = (
    r"^[ \t]*+\[?(?:print\()?(?:default_api\.|functions\.)?NAME\(\s*+(?:\w++ ?=|\{)"  # Llama, Gemma, Gemini
    r"|functions\.NAME:\d++\s*+[{<]"  # Kimi, Mistral, Gemma and GLM, each with its special tokens deleted
    r"|(?:^|(?<=[.:!]))NAME(?:\[ARGS\])?\s?\{\s*+\""
    r"|\bcall:NAME\{"
    r"|\bNAME\s*+<arg_key>"
)


def split_thoughts(text: str, prompt: str = "") -> tuple[str, str]:
    """Returns a text's thoughts and its answer. `prompt` is all that the model was told."""
    tags = [tag for tag in _PLAIN_TAGS if not re.search(f"</?{tag}{_TAG_END}", prompt)]
    unopened = [f"<{tag}>" for tag in tags if not re.search(f"<{tag}{_TAG_END}", text)]
    marks = _MARKS | _DISPLAYED | {f"<{tag}>": f"</{tag}>" for tag in tags}
    marks |= {opener: re.escape(closer) for opener, closer in _PHRASES.items() if closer not in prompt}
    thoughts: list[str] = []
    for opener, closer in marks.items():
        is_token = opener in (*_MARKS, _APRIEL, *unopened)
        if re.search(opener, text) or (is_token and re.search(closer, text)):
            found, text = _take_out(text, opener, closer, is_token=is_token)
            thoughts += found
    answer = _BOX.sub(r"\1", _LAST_TOKEN.sub("", _FIRST_TOKEN.sub("", text)))
    if not thoughts:
        return "", text if answer == text else answer.strip()
    answer = answer.strip()
    if (end := "[END FINAL RESPONSE]") not in prompt:
        answer = answer.removesuffix(end)
    if (tagged := _ANSWER_TAG.fullmatch(answer)) and tagged[1] not in prompt:
        answer = tagged[3]
    return "\n\n".join(filter(None, map(str.strip, thoughts))), answer.strip()


def _take_out(text: str, opener: str, closer: str, *, is_token: bool) -> tuple[list[str], str]:
    """Removes one kind of block. A plain tag counts only at the start, and a model's own token on any new line."""
    thoughts: list[str] = []
    answer: list[str] = []
    position, inside, blank, mentioned = 0, False, True, False
    for mark in re.finditer(f"(?P<opens>{opener})|{closer}", _without_code(text)):
        start = mark.start()
        if mark["opens"]:
            if inside or mentioned:
                continue
            blank = blank and not text[position:start].strip()
            if not (blank or (is_token and text.endswith("\n", position, start))):
                mentioned = True
                continue
            answer.append(text[position:start])
        elif inside:
            thoughts.append(text[position:start])
        elif mentioned or not is_token or _is_mention(text, mark):
            mentioned = False
            continue
        else:  # the chat template wrote the opening tag, so the reply began in the middle of a thought
            thoughts += [*answer, text[position:start]]
            answer, blank = [], True
        position, inside = mark.end(), bool(mark["opens"])
    rest = text[position:]
    if inside:  # a stray backtick may have hidden the closing tag; without one, the model never got to its answer
        thought, *after = re.split(closer, rest, maxsplit=1)
        return [*thoughts, thought], "".join(answer + after)
    return thoughts, "".join([*answer, rest])


def _is_mention(text: str, mark: re.Match[str]) -> bool:
    """Whether a closing tag stands as a word in a sentence, in bold, in a cell or as a list item."""
    start, end = mark.span()
    if (found := _SET_OFF.match(text, start, end + 2)) and found.end() == end:
        return True
    return bool(start and _BEFORE_A_MENTION.match(text, start - 1) and _AFTER_A_MENTION.match(text, end))


def holds_call(text: str, tools: Collection[str]) -> bool:
    """Whether a text holds the markup of a tool call, which the server should have parsed."""
    prose = _without_code(text)
    for mark in _CALL_MARK.finditer(prose):
        start = _CALL_START.match(text, mark.end())
        if mark["sure"] or (start and (not start["name"] or start["name"] in tools)):
            return True
    return False


def stray_call(text: str, thoughts: str, tools: Collection[ToolSpec], prompt: str = "") -> StrayCall:
    """Says how likely it is that a final reply was meant as a tool call, in a form that an answer could also show."""
    names, text = [tool.name for tool in tools], text.strip()
    any_name = f"(?:{'|'.join(map(re.escape, names))})"
    written = re.compile(_WRITTEN_CALL.replace("NAME", any_name), re.MULTILINE)
    opens_as_call = re.compile(_JSON_CALL.replace("NAME", any_name))

    def has_json(source: str) -> bool:
        found = find_calls(source, names) if "{" in source else None
        return found is not None and any(call.name in names for call in found.calls)

    # In a code block, it is plainly a call only if nothing else is said, or if the block is marked as one.
    prose = _without_code(text)
    said = prose if prose.strip() else text
    # A call that is cut short or wrongly quoted is no JSON, but it still starts as one.
    if has_json(said) or any(opens_as_call.match(said, line.end()) for line in re.finditer(r"(?m)^(?=[`\[{])", said)):
        return "likely"
    if text.rstrip("`\n ").endswith((")", "]", "}", ">")):
        alone = not prose.strip() and written.match(text.partition("\n")[2])
        if alone or written.search(prose) or written.search(text.partition("```tool_code\n")[2]):
            return "likely"
    if has_json(text) or written.search(text) or ("json" not in prompt.lower() and _is_arguments(text, tools)):
        return "possible"
    # A model stops at its call, so one that more thoughts follow was only a draft.
    ends_in_call = thoughts.rstrip("`\n ").endswith((")", "]", "}", ">"))
    if ends_in_call and (holds_call(thoughts, names) or has_json(thoughts) or written.search(thoughts)):
        return "possible"
    return "none"


def _is_arguments(text: str, tools: Collection[ToolSpec]) -> bool:
    """Whether a text is only a call's arguments, which is what is left when a server drops the tool's name."""
    try:
        keys = set(json.loads(text)) if text.startswith("{") else set()
    except (ValueError, RecursionError):
        return False
    # An answer often has the same keys as an MCP tool's arguments, such as `id`.
    schemas = (tool.parameters for tool in tools if tool.parameters.get("required") and tool.name[:5] != "mcp__")
    return any(set(schema["required"]) <= keys <= set(schema.get("properties", ())) for schema in schemas)


def _without_code(text: str) -> str:
    """Blanks code blocks and code spans, and keeps every other character in its place."""
    return _CODE.sub(lambda code: code[0] if code["unclosed"] is not None else " " * len(code[0]), text)
