"""What a prompt asks for, as far as its words show. It helps to tell an answer from the numbers around it."""

import re
from functools import cached_property

from .clauses import GRAMMAR, VERB, Mention, any_of, own_words

_ASKS = any_of(r"how (?:many|much|long|big|large|old)|what|which|who|give|tell|report")
_FILLER = any_of(r"how|many|much|what|give|tell|me|do|please|see|use|look|check|file|data|ms")
_ENDING = re.compile(r"(?<=\w{3})(?:e?s|e|e?d|ing)$|(?<=([bgnpt]))\1(?:ed|ing)$")
_CODE = re.compile(r"\b(?:[a-z]\d+|\dxx)\b")  # q3, p95, 5xx
_SEVERAL = any_of(r"and|or|each|every|by|than|compare\w*|versus|vs|list|break\w*|top|summar\w+|also")
_NOT_THE_QUESTION = re.compile(r"^(?:/\S+\s*)+|(?<!\S)\S+\.(?:csv|tsv|jsonl?|xlsx)\b")  # commands and data files
_PERIODS = [
    re.compile(r"(?i)\b[QH][1-4]\b"),
    re.compile(r"(?i)(?:(?<=\bFY)|(?<=\bFY )|(?<=\bin )|(?<=\bfor ))20\d\d\b"),
    re.compile(r"\b(?:January|February|March|April|May|June|July|August|September|October|November|December)\b"),
    re.compile(r"(?i)\b(?:spring|summer|autumn|winter)\b"),
]
_CHANGE = (
    r"by|chang\w+|differ\w+|gr[eo]w\w*|ris\w+|rose|f[ae]ll\w*|drop\w*|(?:in|de)creas\w+|declin\w+|improv\w+|reduc\w+"
    r"|gain\w*|los[est]\w*|sav\w+|delta|gap|variance|more|less|fewer|over|under|up|down|far|short|\w+er than"
)
_CHANGED_BY = re.compile(
    r"(?i)\b(?:by|up|down|rose|fell|grew|dropped|(?:in|de)creased|(?:increase|decrease|drop|rise|change) of)"
    r"(?: about| roughly)? #|#(?: \S+)? (?:lower|higher)\b"
)
# How an answer marks a statistic that is derived from another number, and the words that ask for it.
_STATISTICS = [
    (any_of(r"mean|averag\w+|avg"), any_of(r"mean|averag\w+|avg|typical\w*|per|rate")),
    (any_of(r"median"), any_of(r"median|p50|typical\w*|middle")),
    (_CHANGED_BY, any_of(_CHANGE)),
]
_NAME_BEFORE = re.compile(rf"(?i)\b(?!(?:{VERB}) )[a-z]+ $")


def stems(text: str) -> set[str]:
    """The words of a text that could name something, without their endings."""
    words = (word.casefold() for word in own_words(text) if not (GRAMMAR.fullmatch(word) or _FILLER.fullmatch(word)))
    return {_ENDING.sub("", word) for word in words if len(word) > 1} | set(_CODE.findall(text.casefold()))


class Question:
    def __init__(self, prompt: str) -> None:
        self.text = _NOT_THE_QUESTION.sub("", prompt)

    @cached_property
    def stems(self) -> set[str]:
        return stems(self.text)

    @cached_property
    def wants_one_number(self) -> bool:
        """Whether it plainly asks for one thing, so that two numbers cannot both be its answer."""
        return len(_ASKS.findall(self.text)) == 1 and not _SEVERAL.search(self.text)

    def has_in_a_name(self, each: Mention) -> bool:
        """Whether a number only repeats the question, with the word before it: "week 12", "over $100"."""
        name = _NAME_BEFORE.search(each.before[-40:])
        if not (name and own_words(name[0])):
            return False
        return bool(re.search(rf"(?i)\b{re.escape(name[0] + each.figure.text)}(?![.,]?\d)", self.text))

    def is_another_statistic(self, text: str) -> bool:
        """Whether a clause, with # for its number, gives a mean, a median or a change that is not asked for."""
        return self.wants_one_number and any(
            given.search(text) and not asked.search(self.text) for given, asked in _STATISTICS
        )

    def is_of_another_period(self, texts: list[str]) -> bool:
        """Whether the first text to name a quarter, a year, a month or a season names none that is asked about."""
        for kind in _PERIODS:
            given = next(filter(None, map(kind.findall, texts)), [])
            asked = {each.lower() for each in kind.findall(self.text)}
            if given and asked and asked.isdisjoint(each.lower() for each in given):
                return True
        return False
