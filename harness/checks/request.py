"""The part of a prompt that asks for a number, as the terms that an answer should have and those that it may have."""

import re

from .clauses import MEASURE
from .labels import Label
from .question import Question
from .terms import METHOD, MONEY, roots, terms

_NAMED = re.compile(r"(?<=/)[\w-]++|(?<![\w-])[\w-]++(?=/|\.[a-z]{2,7}\b)")  # the skill, and the parts of paths
_EXTENSION = re.compile(r"\.[a-z]{2,7}\b")
_OPENING = re.compile(r"(?i)^\W*\w+|\b(?:you|me|I|to|and|please) \w+")
_VITAL = roots("not more less over under above below excluding including mean median percent rate")
_VERB = re.compile(r"(?i)\bhow many (?:\w+ ){0,3}?(\w+ed)\b")


class Request:
    def __init__(self, question: Question, labels: list[Label]) -> None:
        requests = question.requests
        self.text = next((each for each in requests if terms(each).keys() - METHOD), "".join(requests[:1]))
        """The plainest of the prompt's requests that names something."""
        self.terms = terms(self.text).keys() - (roots(*_OPENING.findall(self.text)) & METHOD)
        """Its terms, without the verbs that only ask: "open" in "Open the file", but not in "the open bugs"."""
        self.thing = roots(question.counted_thing)
        self.vital = _VITAL | roots(*_VERB.findall(self.text))
        """The terms that a shorter answer cannot leave out."""
        self.is_all = not labels or bool(question.wants_one_number and labels[0].search(question.text))
        """Whether the number sought answers all of it. A label may pick out one answer of several, or a detail."""
        words = self.text if self.is_all else f"{question.prompt} {MEASURE}"
        self.allowed = (
            roots(_EXTENSION.sub("", words), question.form, *_NAMED.findall(question.prompt), "% row") | MONEY
        )
        """The roots of the words that may stand with the number."""
