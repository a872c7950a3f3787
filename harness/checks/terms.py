"""Picks out the words that tell one thing from another: "unpaid" and "invoices" in "the file has 5 unpaid invoices".

It keeps more than `stems`, which looks for a likeness. Here any word may be the one that differs.
"""

import re
from itertools import pairwise

from .clauses import any_of
from .figures import masked
from .question import stem

NOT = r"not|no|never|without|lack\w*|missing|[^\W_]+n['’]t"
SOURCE = any_of(
    r"file|data(?:set)?|(?:spread)?sheet|workbook|table|column|document|script|skill|tool|output|log|stat(?:us|e)"
)
"""Where a number comes from. Such a word names something only in front of another, as in "state tax"."""

_GRAMMAR = any_of(
    r"the|an?|its?|their|they|them|your?|we|i|my|me|our|us|s?he|his|her|him|that|this|these|those|t?here|['’]\w+"
    r"|is|are|was|were|be|been|being|has|have|had|do|does|did|will|would|can|could"
    r"|of|for|in|at|to|with|up|out|by|on|from|across|among|during|into|as|than|so|and|or|but|if|then|per|all|any"
    r"|how|many|much|long|big|far|what|which|who|when|where|about|around|roughly|approximately|exactly|just|only|still"
    r"|now|currently|already|actually|altogether|also|please|thanks|sure|okay|ok|hey|hi|according|based|using"
    r"|v?\d+|[,;:.()#\0]"
)
_GENERAL = """
    total overall grand sum amount count number value figure tally result answer summary current version
    come came get got stand say said show list report record contain see saw find found calculate appear exist occur
"""
_OF_METHOD = "check read look scan filter open give tell need want know like work follow instruction project happen"
_IDIOM = re.compile(
    r"\b(?:add(?:s|ed|ing)?|tak(?:es?|ing)|took|turn(?:s|ed)|makes?) up\b|\bworks? out\b|\bi (?:ran|opened|used)\b"
    r"|(?:^|(?<=, ))(?:done|yes)\b"
)
# A small word that names something here: "5 servers are up", "group A", "in the US", "still to pay".
_NAMES = re.compile(
    r"(?:(?<=\bis )|(?<=\bare ))(?:up|out|on|in)\b(?! +\S*[\w#\0])|\b(?:US|IT|OK)\b|(?<=\w )A\b|\bstill(?= to\b)"
    r"|\b(?:amount|total|count|value)(?= column\b)|(?<=s )to(?= [a-z]+\W*$)"
)
_CURRENCIES = "dollar usd $ / euro eur € / pound gbp sterling £ / yen jpy ¥ / rupee inr ₹"
_SYNONYMS = f"""
    unique distinct different / mean average avg / spend spent / revenue make made earn brought /
    weigh weight / fail failure / row entry item /
    people person employee staff headcount / percent percentage pct % / celsius °c / fahrenheit °f / {_CURRENCIES}
"""

_WORD = re.compile(r"[$€£¥₹%]|°[cf]\b|[^\W_]+n['’]t|['’]?[^\W_]+|[,;:.()#\0]")
_NOT = re.compile(NOT)
_SAME = {stem(word): stem(group.split()[0]) for group in _SYNONYMS.split("/") for word in group.split()}
_GENERAL_ROOTS = set(map(stem, _GENERAL.split()))


def terms(*texts: str) -> dict[str, str]:
    """The words that could name something, each under its root. Dates, versions and paths are left out."""
    text = masked(" , ".join(texts))
    words = _WORD.findall(_IDIOM.sub("", text.casefold()))
    return {root_of(word.casefold()): word for word in _NAMES.findall(text)} | {
        root_of(word): word
        for word, following in pairwise([*words, "."])
        if _is_specific(word) or (SOURCE.fullmatch(word) and _is_specific(following))
    }


def roots(*texts: str) -> set[str]:
    """The roots of all the words."""
    return set(map(root_of, set(_WORD.findall(" ".join(texts).casefold()))))


def root_of(word: str) -> str:
    """What a word in lower case shares with its other forms and its synonyms."""
    return "n't" if _NOT.fullmatch(word) else _SAME.get(root := stem(word), root)


def _is_specific(word: str) -> bool:
    is_source = SOURCE.fullmatch(re.sub(r"(?<!u)s$|ged$", "", word))
    return not (_GRAMMAR.fullmatch(word) or is_source or stem(word) in _GENERAL_ROOTS)


MONEY, METHOD = roots(_CURRENCIES), roots(_OF_METHOD)
"""The currencies, and the words that ask for work or tell of it: "check the file", "I checked"."""
