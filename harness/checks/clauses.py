"""Cuts a text into clauses, and gives each number its clause and what stands above it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from .figures import AMOUNT, Figure, figures_in
from .layout import CELL, PROSE, Line

REACH = 160
"""How many characters on each side of a number are read with it."""


def any_of(words: str) -> re.Pattern[str]:
    """Matches any of these whole words, in any case."""
    return re.compile(rf"(?i)(?<![\w-])(?:{words})(?![\w-])")


SMALL = (
    r"(?:the|an?|its?|their|they|your?|we|i|that|this|t?here|['’](?:s|ll|re|d|ve)|is|are|was|were|be|has|have|had|of|for|in"
    r"|at|to|with|up|by|on|so|about|around|roughly|approximately|exactly|just|only|still|now|currently|ma[dk]es?|got"
    r"|gets?|c[ao]mes?|out|adds?|brought|found|need|least|each|answer|result)"
)
MEASURE = (
    r"(?:total\w*|overall|grand|sum|revenue|sales|amount|cost|price|worth|mean|average|profit|spen[dt]|count|score|rate"
    r"|value|figure|number|size|variance|net)s?"
)
# These words bring a second subject into a clause, and the number may be that one's.
JOINS = (
    r"than|as|between|and|but|n?or|except|excluding|without|besides|apart|unlike|outside|others?|rest|minus|plus|over"
    r"|above|below|behind|ahead|against|vs|versus|which|who|when|where|double|twice|half|times|gap|difference|combined"
)
VERB = (
    r"is|are|was|were|be|has|have|had|made|c[ao]mes?|(?:add|contain|hold|take|lead|account)s?|brought|sold|missing|from"
    r"|\w+ed"
)
GRAMMAR = any_of(
    rf"{JOINS}|from|per|across|among|since|after|before|during|into|under|within|via|through|until|while|if|then|no|not"
    r"|our|my|these|those|all|also|alone|itself|again|already|actually|mostly|yet|yesterday|will|can|did|does|been"
)

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!vs\.)(?<!\.[ge]\.)(?<!\bno\.)(?<!prox\.)(?<!cl\.) +(?=\S)|(?<=。)")
_BRACKET = re.compile(r"\((?=[^()]*\d)(?![^\w()]*[\d.,]+[^\w()]*\))[^()]{1,200}\)")
_BREAK = re.compile(
    r"(?i)(?P<and>,? and | but )|[,;](?!\d)(?: but\b)?| [|/·•] |\b(?:while|whereas|so|because|followed by)\b"
    r"|(?= (?:vs|versus|against|compared)\b)|(?<=\d\))| [—–→] (?=[^\W\d])"
    r"|(?<=[\d%]): (?=[^\W\d])|(?<=[.,]\d\d): |(?<=,\d{3}): "
)
_WHOLE_CLAUSE = re.compile(r" *(?:I |(?:\S+ ){4,20}\S+,)")
_NOW = r"today|this (?:morning|week|month|quarter|year|time)"
_WORD, _COMMON = re.compile(rf"(?i){_NOW}|['’]?[^\W\d_]+"), re.compile(rf"(?i){SMALL}|{MEASURE}|{_NOW}")
_IMPLIED_UNIT = re.compile(
    r"(?i)\b(?:(?:revenue|sales|amount|cost|price|worth|profit|spen[dt])s?(?: is| was| of)?|adds? up to"
    r"|(?P<things>[a-z]{2,}[^\Ws])(?<!total)(?<!value)s(?=:|$))\W*$"
)
_REMARK = re.compile(r"(?i)\s*(?:excluding|including|after|net of|based on|across|from)\b")


def whole(number: str) -> re.Pattern[str]:
    """Matches a number as it is written, but not inside a longer one."""
    return re.compile(rf"(?<![\d.,]){re.escape(number)}(?![.,]?\d)")


def own_words(text: str) -> list[str]:
    """The words that could name something, unlike "the", "is" and "total"."""
    return [word for word in _WORD.findall(text) if not _COMMON.fullmatch(word)]


@dataclass(frozen=True, eq=False)
class Clause:
    text: str
    sentence: str
    line: Line


@dataclass(frozen=True, eq=False)
class Mention:
    """A number in its place."""

    place: int
    """How many numbers come before it."""
    figure: Figure
    before: str
    after: str
    """The words of its clause, on each side."""
    clause: Clause
    topic: Clause | None
    """The nearest earlier clause of its line that names something."""
    headings: tuple[str, ...]
    """The headings, lead-ins and list items that it stands under, nearest first."""
    next_sentence: str
    opens: bool
    """Whether it is in the first sentence that has a number."""

    @property
    def line(self) -> Line:
        return self.clause.line

    @property
    def words(self) -> str:
        return f"{self.before} {self.after}"

    @cached_property
    def tail(self) -> str:
        """The rest of its clause, after what it counts."""
        unit = "" if self.figure.has_symbol else self.figure.unit
        return re.sub(rf"(?i)^(?:[ -]?{re.escape(unit)}s?\b|/\w+)", "", self.after)

    @cached_property
    def is_named(self) -> bool:
        """Whether its clause says whose it is. "The total is 5" does not."""
        return bool(own_words(f"{self.before} {self.tail}"))

    @cached_property
    def is_bold(self) -> bool:
        return any(map(whole(self.figure.text).search, self.line.bold))

    @property
    def quote(self) -> str:
        names = (*self.line.row[:1], self.line.column) if self.line.depth == CELL else ()
        place = ", ".join(filter(None, names))
        return f"“{place}{': ' * bool(place)}{' '.join((self.before + self.figure.text + self.after).split())}”"


def sentences_in(lines: list[Line]) -> list[tuple[Line, str]]:
    return [(line, text) for line in lines for text in _SENTENCE_END.split(line.text)]


def mentions_in(lines: list[Line]) -> list[Mention]:
    """Every number of a text, in order."""
    sentences = sentences_in(lines)
    found: list[Mention] = []
    above: list[Line] = []
    topic, first = None, None
    for index, (line, sentence) in enumerate(sentences):
        if not above or above[-1] is not line:
            # A paragraph stands above a list or a table, but not above the next paragraph.
            above, topic = [*(other for other in above if other.depth < line.depth), line], None
            above = [other for other in above if other is line or other.depth != PROSE or other.text.endswith(":")]
        headings = tuple(other.text[-REACH:] for other in reversed(above[:-1]))
        following = "".join(text[:REACH] for _, text in sentences[index + 1 : index + 2])
        for text, start, end, figures in _clauses(sentence):
            clause, is_named = Clause(text[start:end][: 2 * REACH], sentence[: 4 * REACH], line), not figures
            for figure in figures:
                before = text[max(start, figure.start - REACH) : figure.start]
                after = text[figure.end : min(end, figure.end + REACH)]
                figure = _with_unit(figure, line.column or before)
                first = index if first is None else first
                found.append(
                    Mention(len(found), figure, before, after, clause, topic, headings, following, index == first)
                )
                is_named |= found[-1].is_named
            if is_named and own_words(clause.text) and not (topic and _REMARK.match(clause.text)):
                topic = clause
    return found


def _with_unit(figure: Figure, name: str) -> Figure:
    """Gives a bare number the unit that its name implies: "Revenue: 5" is an amount, and "Orders: 5" counts orders."""
    if figure.unit or not (found := _IMPLIED_UNIT.search(name[-40:])):
        return figure
    return replace(figure, unit=(found["things"] or AMOUNT).lower())


def _clauses(sentence: str) -> Iterator[tuple[str, int, int, list[Figure]]]:
    """Yields a text, where a clause starts and ends in it, and its numbers. Brackets with numbers come last."""
    figures = {figure.start: figure for figure in figures_in(sentence)}
    outer = _BRACKET.sub(lambda bracket: " " * len(bracket[0]), sentence)
    spans = [(outer, 0, len(outer)), *((sentence, *bracket.span()) for bracket in _BRACKET.finditer(sentence))]
    for text, start, end in spans:
        breaks = [(*found.span(), found["and"]) for found in _BREAK.finditer(text, start, end)]
        read_to = start
        for stop, resume, joiner in [*breaks, (end, end, "")]:
            inside = [figures[at] for at in range(read_to, stop) if at in figures and text[at] != " "]
            read_to = stop
            # "North and south made 5" is one clause.
            if inside or not joiner or _WHOLE_CLAUSE.match(text, start, stop + 1):
                yield text, start, stop, inside
                start = resume
