"""Tells a question on which the agent stopped from one that only offers more."""

import re

_TAIL = 1000
"""How many characters at the end of an answer are searched."""

_QUESTION = re.compile(
    r"(?:^|(?<=\n)|(?<=[.!?] ))(?:(?:(?![.!?] ).)+(?<!\$)[?？؟](?![\w=])"
    r"|(?i:(?:please )?(?:tell me|let me know) (?:which|what|whether)|please (?:confirm|choose|provide|specify))\b.*)"
)
# A closing question may be followed by its choices, and by a promise to act on the reply.
_CLOSES = re.compile(
    r"[ *_\"')]*+(?:\(.{1,20}\)|\[.{1,20}\])?"
    r"(?>(?:\n\s*+(?:[-*]|\d\.) .*+)*)(?:\s*+(?:Once|Let me know|Just|Please|Reply|If|I['’]ll|I can)\b.*+)?"
)
_WAITS = re.compile(r"(?i)\b(?:proceed|go ahead|did you mean|do you mean|before I)\b")
_NEEDS_REPLY = re.compile(
    r"(?i)^\W*(?:(?:tell me|let me know) )?(?:which|what|where|who|when|how (?!about))\b(?! else)"
    r"|\bconfirm\b|\b(?:can|could) you\b|\bshould I\b.* or "
)
_OFFERS_MORE = re.compile(r"(?i)\b(?:also|else|too|as well|further|another|other|next)\b")
_OFFERS = re.compile(r"(?i)\b(?:want|like|need|shall I|should I|help|helpful|useful|look (?:right|good))\b")
_SAYS_DONE = re.compile(r"(?i)(?<!not )(?<!n['’]t )\b(?:saved|written|wrote|created|done|ready(?! to))\b")
_OFFERS_A_THING = re.compile(r"(?i)\b(?:want|like|need) (?:(?:an?|some|any)\b|(?!(?:me|us|to|it|them)\b|.* or ))")


def open_question(answer: str, *, delivered: bool, undone: bool) -> str:
    """The question whose reply could have prevented a failure, if the answer has one.

    `delivered`: the agent gave what was asked for, right or wrong. `undone`: a step or a file is missing.
    """
    text = answer.strip()[-_TAIL:]
    questions = list(_QUESTION.finditer(text))
    if not questions:
        return ""
    last = questions[-1]
    question = last[0]
    if delivered:
        return question if undone and _WAITS.search(question) else ""
    # A choice that opens the answer may be followed by its reason.
    opens_with_choice = not last.start() and _NEEDS_REPLY.search(question) and not re.search(r"\d", text)
    if not (undone or opens_with_choice or _CLOSES.fullmatch(text, last.end())):
        return ""
    if not last.start() or _WAITS.search(question) or _NEEDS_REPLY.search(question):
        return question
    # An agent that thinks it has finished, as with a file saved under another name, is waiting for nothing.
    is_extra = _OFFERS_A_THING.search(question) and _SAYS_DONE.search(text, 0, last.start())
    is_offer = is_extra or _OFFERS_MORE.search(question) or (_OFFERS.search(question) and not undone)
    return "" if is_offer else question
