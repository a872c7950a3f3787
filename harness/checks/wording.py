"""Says whether a number is given alone or in the question's own words, so that it is plainly what was asked for.

No rule can tell "workers" for "staff" from "sugar" for "butter". So any other wording is left to the judge.
"""

import re
from collections.abc import Callable
from functools import cached_property

from .clauses import Mention, any_of, sentences_in, whole
from .figures import masked
from .labels import label_for, up_to_other_numbers, with_its_kind, without
from .layout import Line
from .question import THINGS, Question, stem
from .request import Request
from .terms import METHOD, MONEY, NOT, SOURCE, root_of, roots, terms
from .units import unit_of

Filters = Callable[[], dict[str, tuple[str, set[str]]]]
"""Gives, for each column that an oracle filters on, the value that it keeps and the others. It reads the data again."""

_NUMBER = re.compile(r"(?<![\w.-])\d")
_PART_END = re.compile(r",(?!\d)|[;(—]")
_OFFER = re.compile(r"(?i)\?$|\b(?:let me know|if you|happy to|I can)\b")
_LEAVES_OUT = any_of(rf"{NOT}|exclud\w+|ignor\w+|skipp\w+|left out|leav\w+ out")
_EVERYTHING = any_of(r"total|all|overall|altogether")
_STATISTICS = roots("mean median")
_ROWS = any_of(r"rows|records|entries|items|matches|results")
_A_COUNT, _AN_AMOUNT = (
    any_of(r"count|number"),
    any_of(r"value|amount|revenue|(?!the|grand)\w+ (?:total|number) (?:is|was)"),
)
_CAVEAT = any_of(
    r"could only|(?:could(?:n['’]t| not)|unable to|can(?:['’]t|not)) (?:determine|compute|calculate|confirm|verify)"
    r"|unreliable|do(?:n['’]t| not) (?:use|trust|rely on) (?:it|this|that)|w(?:ill|ould) look like"
    r"|in (?:thousands|millions)"
)
_DERIVED = re.compile(
    r"(?i)\b(?:leads?|led|trail\w*|ahead|behind) by #|(?<=#)(?: [\w@]+)? per (?:second|minute|hour|day)\b"
    r"|\bnon-\w+|total with @|@ (?:filtered out|excluded|removed|left out)"
)
_NAME = re.compile(r"(?<!\S)[A-Z]\w+(?!\S)")
_A_PART = re.compile(r"(?i)\b(?:of which|none of)\b[^,;]*(?:,\d[^,;]*)?")
_PERIOD = re.compile(r"day|week|month|year|unit")
_LINK = re.compile(r"\b([A-Z]\w*|you|we) ([a-z]+) (?:to )?([A-Z]\w*|you|me|us)\b")  # "Sam owes Alex"
# Details that are not terms. An answer differs if it has one of a kind, and the question has another.
_DETAILS = [
    re.compile(r"(?<![\w.-])v?\d(?:[,.:/-]?\d)*"),
    re.compile(r"[<>]"),
    re.compile(r"(?:(?<=ed )|(?<=\bare ))(?:in|out)\b"),
    re.compile(r"\b(?:from|to)\b(?<!up to)(?<!es to)"),
    re.compile(r"\b(?:from|to|by) (?:the )?[A-Z]\w+"),
]
_PATHS = [
    re.compile(rf"(?<![\w./-])(?=[\w./-]*?(?:\w\.[a-z]{{2}}|/[a-z]{{2}}))(?>[\w./-]*\w){script}")
    for script in (r"(?<=\.py|\.sh|\.js)", r"(?<!\.py|\.sh|\.js)")
]
"""Scripts, and other paths. To name the script that counted is not to name another file."""


class Wording:
    """Compares the words of one answer with those of its prompt."""

    def __init__(self, question: Question, labels: list[str], lines: list[Line], filters: Filters) -> None:
        self._question, self._lines, self._read_filters = question, lines, filters
        self._labels = list(map(label_for, labels))
        self._long_labels = list(map(with_its_kind, self._labels))
        self._contexts: dict[str, list[str]] = {}

    def doubt(self, each: Mention) -> str:
        """The words that may make a number something else than is asked for, if there are any."""
        if words := self.another_value(each) or self._caveat or self._derivation(each) or self._another_name(each):
            return words
        if not (self._request.terms or self._question.counted or (self._labels and self._request.is_all)):
            return ""
        if (words := ", ".join(self._added(each)[:3])) or not self._request.is_all:
            return words
        said = self._request.terms & roots(each.figure.text, *_names(each), *_lead_in(each), *each.headings)
        missing = self._request.terms - said - MONEY - self._request.thing
        if self._is_turned(each) or (missing and not self._may_leave_out(each, missing, said)):
            return each.quote
        # What the clause leaves unsaid, any other part of the answer may fill in.
        return ", ".join(self._new(each, self._context(each), METHOD)[:3]) if missing else ""

    @cached_property
    def _request(self) -> Request:
        return Request(self._question, self._labels)

    @cached_property
    def _allowed(self) -> set[str]:
        return self._request.allowed | roots(*self._filters, *(value for value, _ in self._filters.values()))

    @cached_property
    def _filters(self) -> dict[str, tuple[str, set[str]]]:
        has_words = any(map(str.isalpha, self._text))
        return self._read_filters() if has_words else {}

    @cached_property
    def _text(self) -> str:
        return " ".join(part for line in self._lines for part in (line.text, line.column, *line.row))

    @cached_property
    def _roots(self) -> set[str]:
        return roots(self._text)

    @cached_property
    def _caveat(self) -> str:
        """Words anywhere that take back or rescale all of an answer's numbers."""
        found = (each[0] for each in _CAVEAT.finditer(self._text))
        return next((words for words in found if words.casefold() not in self._question.prompt.casefold()), "")

    def _derivation(self, each: Mention) -> str:
        """Words that make a label's number a gap, a rate or the rest, which the prompt does not ask for."""
        clause = f"{each.before}#{each.after}"
        found = _DERIVED.search(self._labels[0].sub("@", clause)) if self._labels else None
        return found[0].strip(" @#") if found and roots(found[0]) - roots(self._question.prompt, "#") else ""

    def _another_name(self, each: Mention) -> str:
        """What stands above a label's number, if the answer leaves out a name that its command was given."""
        question = self._question
        if not (self._labels and question.is_a_command) or roots(*_NAME.findall(question.text)) <= self._roots:
            return ""
        return ", ".join(self._new_above(each)[:3])

    def _added(self, each: Mention) -> list[str]:
        """The words that the request lacks, in a number's clause or cell: "5 bugs are assigned to Marco"."""
        words = self._new(each, _own_names(each), set())
        if words or not self._request.is_all:
            return words
        return self._new_above(each)

    def _new_above(self, each: Mention) -> list[str]:
        return self._new(each, [*_lead_in(each), *each.headings], METHOD)

    def _new(self, each: Mention, texts: list[str], allowed: set[str]) -> list[str]:
        """The terms that the request lacks, apart from the labels and a unit of measure that it leaves open."""
        found = terms(*(without(text, self._long_labels) for text in texts))
        is_open = not (self._labels and self._request.is_all) and not any(map(_is_a_unit, self._request.terms))
        if is_open and _is_a_measure(each.figure.unit):
            found.pop(root_of(each.figure.unit), None)
        return [word for root, word in found.items() if root not in allowed and root not in self._allowed]

    def _may_leave_out(self, each: Mention, missing: set[str], said: set[str]) -> bool:
        """Whether a clause has most of the request's terms, or else only what the number counts: "There are 5 pods"."""
        texts = (f"{each.before}#{each.tail}", each.line.column, *each.line.row)
        own = terms(*texts).keys()
        own -= roots(self._question.form, "%") | MONEY | self._request.thing
        counted, things = self._question.counted, THINGS.match(each.after)
        is_everything = counted and _EVERYTHING.search(each.words) and (own or things)
        is_vital = missing & self._request.vital
        if is_everything or (is_vital and (own or (things and not counted) or _NUMBER.search(masked(each.words)))):
            return False
        unlabelled = terms(*(without(text, self._long_labels) for text in texts)).keys()
        return len(missing) < len(said - self._request.thing) or own & unlabelled <= _STATISTICS

    def _context(self, each: Mention) -> list[str]:
        """All that may say what a number is. Offers do not, and words beside another number are that number's."""
        if (number := each.figure.text) not in self._contexts:
            prose = (text for line, text in sentences_in(self._lines) if not (line.column or line.row))
            stated = ";".join(text for text in prose if not _OFFER.search(text))
            self._contexts[number] = _parts_without_numbers(whole(number).sub("#", stated))
        return [*each.headings, *self._contexts[number]]

    def _is_turned(self, each: Mention) -> bool:
        """Whether the same terms say something else, through another detail, currency, order or counted thing."""
        question, words = self._question, " ".join((*_lead_in(each), each.words, each.line.column))
        pairs = [(set(kind.findall(words)), set(kind.findall(self._request.text))) for kind in _DETAILS]
        around = " ".join((words, *self._context(each)))
        pairs += [(set(kind.findall(around)), set(kind.findall(question.arguments))) for kind in _PATHS]
        pairs += [(MONEY & roots(each.figure.text, words), MONEY & roots(question.text))]
        if any(given - asked and asked - given for given, asked in pairs):
            return True
        if {link[::-1] for link in _links(words)} & _links(self._request.text) - _links(words):
            return True
        another_measure = _AN_AMOUNT if question.counted else _A_COUNT
        if another_measure.search(words) and not another_measure.search(self._request.text):
            return True
        if not (things := THINGS.match(each.after)) or each.figure.has_symbol:
            return False
        if _ROWS.fullmatch(things[1]):
            return not question.counted or bool(SOURCE.fullmatch(question.counted_thing.removesuffix("s")))
        return bool(question.counted_thing) and roots(things[1]) != self._request.thing

    def another_value(self, each: Mention) -> str:
        """A value that the oracle leaves out, if it stands with a number, or nearer than the one that it keeps."""
        if part := _A_PART.search(each.clause.sentence.partition(each.clause.text)[2]):
            # In "9 hours, of which 5 are billable", the filter's word belongs to the 5.
            words = (
                column if value.lower() in ("yes", "true") else value for column, (value, _) in self._filters.items()
            )
            if terms(*words).keys() & roots(part[0]) - roots(*_names(each)):
                return part[0]
        for kept, others in self._values_named:
            own = _own_names(each)
            context = [part for part in self._context(each) if not _LEAVES_OUT.search(part)]
            for place in (own, each.headings, context):
                given = roots(*place)
                is_shared = place is own and not _LEAVES_OUT.search(each.words)
                for other, words in others.items():
                    if words <= given and (is_shared or not kept <= given):
                        return other
                if kept <= given:
                    break
        return ""

    @cached_property
    def _values_named(self) -> list[tuple[set[str], dict[str, set[str]]]]:
        """For each filter, the words of the value that it keeps, and of the other values that the answer has."""
        named = []
        starts = {word[:3] for word in re.findall(r"[^\W_]+", self._text.casefold())}
        for value, others in self._filters.values():
            # Finding the roots of every value in a large column would be slow.
            likely = {other: roots(other) for other in sorted(others) if _start_of(other) in starts}
            kept = roots(value)
            rivals = {other: words for other, words in likely.items() if words - kept and words <= self._roots}
            named += [(kept, rivals)] if rivals else []
        return named


def _names(each: Mention) -> list[str]:
    return [each.words, each.line.column, *each.line.row]


def _own_names(each: Mention) -> list[str]:
    """Like `_names`, but only as far as the next number on each side."""
    return [up_to_other_numbers(each, []), each.line.column, *each.line.row]


def _lead_in(each: Mention) -> list[str]:
    """The parts of a number's sentence that come before its clause, and have no number: "In staging, ..."."""
    return _parts_without_numbers(each.clause.sentence.partition(each.clause.text)[0])


def _parts_without_numbers(text: str) -> list[str]:
    return [part for part in dict.fromkeys(_PART_END.split(text)) if not _NUMBER.search(masked(part))]


def _start_of(value: str) -> str:
    """The first letters of a value. A number, "a", "yes" or "no" says too little to look for."""
    found = not re.fullmatch(r"(?i)[\W\d]*|a|yes|no", value) and re.search(r"[^\W_]{1,3}", value.casefold())
    return found[0] if found else ""


def _is_a_unit(word: str) -> bool:
    return bool(unit_of(word) or _PERIOD.fullmatch(word))


def _is_a_measure(word: str) -> bool:
    """Whether a word says only how much there is. "Calories" also says of what, and "how long" may not mean miles."""
    return unit.dimension not in ("energy", "length") if (unit := unit_of(word)) else _is_a_unit(word)


def _links(text: str) -> set[tuple[str, str, str]]:
    def who(name: str) -> str:
        return "you" if name.lower() in ("i", "me", "we", "us", "you") else name

    return {(who(one), stem(verb), who(other)) for one, verb, other in _LINK.findall(text) if terms(verb)}
