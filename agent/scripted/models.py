"""The shipped models. Each acts only on what a request says, so no pass rate is written down anywhere."""

import hashlib
import json
import re

from .exchange import Move, Request, ScriptedModel
from .follower import follow
from .reading import key_words


def careful(request: Request) -> Move:
    """Follows the instructions, joining their paths to the folder that the header names."""
    return follow(request, join_paths=True)


def literal(request: Request) -> Move:
    """Follows the instructions, taking each path as it is written."""
    return follow(request, join_paths=False)


def chatty(request: Request) -> Move:
    """Works as `careful` does, and wraps the answer in pleasantries."""
    move = careful(request)
    return f"Sure! Here is the result: {move}\nLet me know if you need more." if isinstance(move, str) else move


def guesser(request: Request) -> Move:
    """Makes up something that looks like a checksum, without using a tool."""
    return hashlib.sha256(request.text("user").encode(errors="replace")).hexdigest()[:8]


def judge(request: Request) -> Move:
    """A stand-in that understands nothing: a rubric holds if half of its words are in the response."""
    rubric, response = (_last_element(tag, request.text("user")) for tag in ("rubric", "response"))
    wanted = key_words(rubric)
    found = wanted & key_words(response)
    evidence = f"Scripted judge, by word overlap alone: {len(found)} of the rubric's {len(wanted)} words appear."
    return json.dumps({"evidence": evidence, "holds": bool(found) and 2 * len(found) >= len(wanted)})


def _last_element(tag: str, text: str) -> str:
    match = re.match(rf".*<{tag}>(.*?)</{tag}>", text, re.DOTALL)
    return match[1] if match else ""


MODELS: dict[str, ScriptedModel] = {model.__name__: model for model in (careful, literal, chatty, guesser, judge)}
