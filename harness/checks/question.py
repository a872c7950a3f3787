"""What a prompt asks for, as far as its words show. It helps to tell an answer from the numbers around it."""

import re
from functools import cached_property

from .clauses import GRAMMAR, any_of, own_words

_ASKS = any_of(r"how (?:many|much|long|big|large|old)|what|which|who|give|tell|report")
_SEVERAL = any_of(r"and|or|each|every|by|than|compare\w*|versus|vs|list|break\w*|top|summar\w+|also")
_COMMAND = re.compile(r"^(?:/\S+\s*)+")
_PERIODS = [
    re.compile(r"(?i)\b[QH][1-4]\b"),
    re.compile(r"(?i)(?:(?<=\bFY)|(?<=\bFY )|(?<=\bin )|(?<=\bfor ))20\d\d\b"),
    re.compile(r"\b(?:January|February|March|April|May|June|July|August|September|October|November|December)\b"),
]


def stems(text: str) -> set[str]:
    """The words of a text that could name something, without their endings."""
    words = (word.casefold() for word in own_words(text) if not GRAMMAR.fullmatch(word))
    return {re.sub(r"(?<=\w{3})(?:e?s|e?d|e|ing)$", "", word) for word in words}


class Question:
    def __init__(self, prompt: str) -> None:
        self.text = _COMMAND.sub("", prompt)

    @cached_property
    def stems(self) -> set[str]:
        return stems(self.text)

    @cached_property
    def wants_one_number(self) -> bool:
        """Whether it plainly asks for one thing, so that two numbers cannot both be its answer."""
        return len(_ASKS.findall(self.text)) == 1 and not _SEVERAL.search(self.text)

    def is_of_another_period(self, text: str) -> bool:
        """Whether a text names quarters, years or months, and none of those that are asked about."""
        named = ((set(kind.findall(self.text)), set(kind.findall(text))) for kind in _PERIODS)
        return self.wants_one_number and any(asked and given and asked.isdisjoint(given) for asked, given in named)
