"""Says whether a number is given in the prompt's own words, so that it is plainly the thing that was asked for.

No rule can tell "workers" for "staff" from "sugar" for "butter". So a word that the prompt lacks leaves the answer to
the judge.
"""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from .clauses import Mention, any_of, sentences_in
from .figures import masked
from .labels import label_for, up_to_other_numbers, without
from .layout import Line
from .question import Question, stem
from .terms import DENIAL, MONEY, SOURCE, root_of, roots, terms
from .ties import counts_things
from .units import unit_of

Filters = Callable[[], dict[str, set[str]]]
"""Gives each value that an oracle filters on, with the other values of its column. It reads the data again."""

_FILE = re.compile(r"(?<![\w-])([\w-]++)\.([a-z]{2,7})\b")
_COUNTS = re.compile(r"(?i)\b(?:how many|count the|number of) (?!(?:are|is|were|was|do|did)\b)\w")
_NUMBER = re.compile(r"(?<![\w.-])\d(?:[,.]?\d)*")
_PERIOD = re.compile(r"day|week|month|year")
_DENIED = re.compile(rf"(?i)\b(?:{DENIAL}) ((?:\S+ ?){{1,2}})")
_LEAVES_OUT = any_of(rf"{DENIAL}|exclud\w+|ignor\w+|skipp\w+|left out|leav\w+ out")
_LINK = re.compile(r"\b([A-Z]\w+) ([a-z]+) ([A-Z]\w+)")  # "Sam owes Alex"
_WAY = re.compile(r"\b(from|to|by) (?:the )?([A-Z]\w+)")
_PART_END = re.compile(r",(?!\d)|[;(—]")
_EXPLAINS = re.compile(r"(?i)\W*(?:that|this|these|those|it|they|note|we|I(?! c(?:an|ould)| would|['’][dl]))\b[^?]*$")


class Wording:
    """Compares the words of one answer with those of its prompt."""

    def __init__(self, question: Question, labels: list[str], lines: list[Line], filters: Filters) -> None:
        self._question, self._lines, self._read_filters = question, lines, filters
        self._labels = list(map(label_for, labels))

    def doubt(self, each: Mention) -> str:
        """The words that may make a number something else than is asked for, if there are any."""
        question = self._question
        if value := self._another_value(each):
            return value
        # Unless the label is a word of the one question, the label alone says what is wanted.
        if self._labels and not (question.wants_one_number and self._labels[0].search(question.text)):
            return ""
        if not (self._asked or _COUNTS.search(question.asked)):
            return ""
        words = self._added(each) or self._put_instead(each)
        return ", ".join(words[:3]) or (each.clause.text.strip() if self._is_turned(each) else "")

    # The prompt

    @cached_property
    def _asked(self) -> set[str]:
        return set(terms(self._question.asked))

    @cached_property
    def _known(self) -> set[str]:
        """The prompt's words, with those in the names of its skill and its files, and what the oracle filters on."""
        return roots(_FILE.sub(r"\1", self._question.prompt), *self._filters, "%") | MONEY

    @cached_property
    def _scene(self) -> set[str]:
        """The words that only set the scene, as in "Staging is fine. How many nodes has production?"."""
        return terms(self._question.text).keys() - self._asked - MONEY - set(terms(self._question.form, *self._filters))

    @cached_property
    def _filters(self) -> dict[str, set[str]]:
        has_words = any(terms(line.text, line.column, *line.row) for line in self._lines)
        return self._read_filters() if has_words else {}

    # The answer

    def _added(self, each: Mention) -> list[str]:
        """The words of a number's own clause or cell that the prompt lacks: "5 bugs are assigned to Marco"."""
        own = self._own_terms(each, up_to_other_numbers(each, []), each.line.column, *each.line.row)
        if counts_things(each) and SOURCE.fullmatch(each.figure.unit):  # "warnings in 5 files"
            own[root_of(each.figure.unit)] = f"{each.figure.unit}s"
        return [word for root, word in own.items() if root not in self._known]

    def _put_instead(self, each: Mention) -> list[str]:
        """If a word of the question does not stand with a number, the words anywhere that may take its place."""
        if self._asked <= terms(each.figure.text, *_names(each), *each.headings).keys():
            return []
        around = self._own_terms(each, *_names(each), *self._around(each))
        return [word for root, word in around.items() if root in self._scene or root not in self._known]

    def _own_terms(self, each: Mention, *texts: str) -> dict[str, str]:
        """The terms of these texts, without the labels, and without a unit of measure that the question leaves open."""
        found = terms(*(without(text, self._labels) for text in texts))
        if _is_a_measure(each.figure.unit) and not any(map(_is_a_measure, self._asked)):
            found.pop(root_of(each.figure.unit), None)
        return found

    def _around(self, each: Mention) -> Iterator[str]:
        """What else may say what a number is: the words before it, and later ones that explain it.

        Words beside another number are that number's.
        """
        yield from each.headings
        own_number, is_past = re.compile(rf"(?<![\d.,]){re.escape(each.figure.text)}(?![.,]?\d)"), False
        for line, sentence in self._sentences:
            is_own = line is each.line and sentence.startswith(each.clause.sentence)
            if is_own or (not line.column and not line.row and (not is_past or _EXPLAINS.match(sentence))):
                parts = _PART_END.split(own_number.sub("#", sentence))
                yield from (part for part in parts if not _NUMBER.search(masked(part)))
            is_past |= is_own

    @cached_property
    def _sentences(self) -> list[tuple[Line, str]]:
        return sentences_in(self._lines)

    def _is_turned(self, each: Mention) -> bool:
        """Whether a clause has another currency, number or file, turns names round, or drops the question's "not"."""
        question, words = self._question, each.words
        money, asked_money = (MONEY & terms(text).keys() for text in (f"{each.figure.text} {words}", question.text))
        numbers, asked = (set(_NUMBER.findall(text)) for text in (f"{words} {each.line.column}", question.asked))
        files, asked_files = (set(_FILE.findall(text)) for text in (words, question.prompt))
        ways, asked_ways = (set(_WAY.findall(text)) for text in (words, question.asked))
        denied = terms(*_DENIED.findall(question.asked)).keys()
        return bool(
            (money and asked_money and money.isdisjoint(asked_money))
            or (numbers - asked and asked - numbers)
            or {kind for _, kind in files - asked_files} & {kind for _, kind in asked_files - files}
            or {link[::-1] for link in _links(words)} & _links(question.asked) - _links(words)
            or {name for _, name in ways - asked_ways} & {name for _, name in asked_ways - ways}
            or (denied & terms(words).keys() and not _LEAVES_OUT.search(words))
        )

    # The oracle's filter

    def _another_value(self, each: Mention) -> str:
        """A value that the oracle leaves out, if it stands nearer to a number than the one that it keeps."""
        for kept, others in self._values_named:
            around = [part for part in self._around(each) if not _LEAVES_OUT.search(part)]
            for given in (roots(*place) for place in (_names(each), each.headings, around)):
                for other, words in others.items():
                    # "South east" has all the words of "east".
                    if words <= given and (kept < words or not kept <= given):
                        return other
                if kept <= given:
                    break
        return ""

    @cached_property
    def _values_named(self) -> list[tuple[set[str], dict[str, set[str]]]]:
        """For each filter, the words of the value that it keeps, and of the other values that the answer has."""
        text = " ".join(part for line in self._lines for part in (line.text, line.column, *line.row)).casefold()
        said, named = roots(text), []
        for value, others in self._filters.items():
            # Finding the roots of every value in a large column would be slow.
            likely = {other: roots(other) for other in sorted(others) if _may_be_in(other, text)}
            kept = roots(value)
            rivals = {other: words for other, words in likely.items() if words - kept and words <= said}
            named += [(kept, rivals)] if rivals else []
        return named


def _names(each: Mention) -> list[str]:
    return [each.words, each.line.column, *each.line.row]


def _may_be_in(value: str, text: str) -> bool:
    """Whether a value starts like something in a text. A number, "a", "yes" or "no" says too little to look for."""
    return value[:3].casefold() in text and not re.fullmatch(r"(?i)[\W\d]*|a|yes|no", value)


def _is_a_measure(word: str) -> bool:
    """Whether a word says only how much there is. "Calories" also says of what."""
    return unit.dimension != "energy" if (unit := unit_of(word)) else bool(_PERIOD.fullmatch(word))


def _links(text: str) -> set[tuple[str, str, str]]:
    return {(subject, stem(verb), other) for subject, verb, other in _LINK.findall(text) if terms(verb)}
