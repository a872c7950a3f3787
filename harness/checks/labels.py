"""Finds the numbers that go with a label, for the check `number` with `near`.

A label claims the numbers of its own cell or sentence, and more weakly those that follow under it. Where two
numbers could stand for the same quantity, the stronger claim wins.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, reduce

from .figures import AMOUNT, EXACT, PERCENT, Figure, Role, answers_among, figures_in, is_rivalled
from .layout import CELL, ITEM, PROSE, Line

_DIRECT, _INTRODUCTION = 1000, 0
"""The strongest claim and the weakest. Between them, a claim is as strong as the line that makes it is deep."""
_REACH = 200
"""How many characters from a label a number in its sentence can be."""
_NEIGHBOURS = 8
"""How many numbers on each side of a label are weighed."""

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!vs\.)(?<!\.[ge]\.) +(?=[^a-z\s])|(?<=。)")
_CLAUSE_END = re.compile(
    r"(?i)(?:[,;](?!\d)|\s[|/·•](?=\s))(?: (?:and|but|while)\b)?"
    r"|\b(?:and|but|while|whereas|vs|versus|than|against|compared|ahead of|behind|beats?|followed by)\b"
)
_EXCLUDED = re.compile(r"(?i)\b(?:not|than|excluding|except|without|unlike|besides|apart from)(?: for)?(?: the)? $")
_NEGATION = re.compile(r"(?i)\b(?:no|not|none|nothing|never|cannot|unable|missing|unknown|n/a)\b|n['’]t\b")
_ASIDE = re.compile(r"(?i)(?:\([^()]*|\b(?:from|across|(?<!brought )in|out of|among)(?: the| all)? |\d of |\d/)$")
_DIFFERENCE = re.compile(r"(?i) (?:more|less|fewer|higher|lower|ahead|behind|above|below|short)\b")
# Nothing but verbs and small words since the last clause or number, so no new subject: ", which adds up to 100".
_SAME_SUBJECT = re.compile(
    r"(?i)(?:[,;—]|\band\b|\d [a-z ]+:)\W*(?:(?:it|its|they|their|which|that|the|a|is|are|was|were|has|had|have|with|to"
    r"|up|in|of|for|made|making|giving|brought|adds?|sums?|comes?|came|total\w*|worth|revenue|[a-z]+ed|paid)\W+)*$"
)
_OTHER_SUBJECT = re.compile(r"(?: \w+)? (?:for|in|from) (?!total|all|revenue|sales)")
_NEW_SUBJECT = re.compile(r"(?i)\b(?:and|but|while|whereas) (?!an? )\D*$")
_SOURCE = re.compile(r"(?i)\s*(?:from|across|based on|all)\b")
_ADJECTIVES = re.compile(r"(?i)[ -](?:(?!(?:for|in|from|of|at|to|by|on|is|was|the)\b)[a-z-]+ ){0,2}")
_FIELD = re.compile(r"([^:]{1,40}): ")
_CONTINUES = re.compile(
    r"(?i)\W*(?:\d|(?:it|its|the(?! \w+ \w+ (?:made|had|has|logged))|there|that|this|they|their|i|in|after"
    r"|across|overall|altogether|so|total|paid|net|revenue|sales|found)\b)"
)
_POINTS_BACK = re.compile(r"(?i)(?:that|this)(?:['’]s| is| covers| comes| includes| counts)\b")
_TOTAL = re.compile(r"(?i)\btotal\b")


@dataclass(frozen=True)
class _Sentence:
    """A sentence or a cell, with its numbers."""

    text: str
    line: Line
    figures: list[Figure]

    @property
    def key(self) -> str:
        """The "Region" of "Region: north"."""
        return field[1] if (field := _FIELD.match(self.text)) else ""

    @cached_property
    def asides(self) -> set[Figure]:
        """The numbers that only give context: "(up from 90)", "across 3 files", "out of 50"."""
        return self._after(_ASIDE)

    @cached_property
    def on_one_subject(self) -> set[Figure]:
        """The numbers that say more about the same thing: "12 orders, which add up to 100"."""
        return {figure for figure in self._after(_SAME_SUBJECT) if not _OTHER_SUBJECT.match(self.text, figure.end)}

    @cached_property
    def on_new_subject(self) -> set[Figure]:
        """The numbers in a clause that turns to something else: "and CPA was $27"."""
        return self._after(_NEW_SUBJECT) - self.on_one_subject

    def _after(self, words: re.Pattern[str]) -> set[Figure]:
        return {figure for figure in self.figures if words.search(self.text, max(0, figure.start - 80), figure.start)}

    def between(self, start: int, end: int) -> list[Figure]:
        first, last = (bisect_left(self.figures, at, key=lambda figure: figure.start) for at in (start, end))
        return self.figures[first:last]


def figures_near(lines: list[Line], labels: list[str]) -> list[Figure]:
    """The numbers that go with all the labels."""
    patterns = list(map(_pattern, labels))
    no_label = re.compile(
        rf"\bno(?= (?:{'|'.join(pattern.pattern for pattern in patterns)}))(?= (?:\S+ )?\w+s\b)", re.IGNORECASE
    )
    sentences = [
        _Sentence(text, line, figures_in(text))
        for line in lines
        for text in _SENTENCE_END.split(no_label.sub("0", line.text))
    ]
    everything = [figure for sentence in sentences for figure in sentence.figures]
    # "line 42" is what `near: line` asks for. Other numbers that are only mentioned do not get in the way.
    for figure in everything:
        if figure.role is Role.PASSING and any(pattern.fullmatch(figure.unit) for pattern in patterns):
            figure.role = Role.STATED
    firm = [
        replace(sentence, figures=[figure for figure in sentence.figures if figure.role in (Role.STATED, Role.SPELT)])
        for sentence in sentences
    ]
    found = _with_all(firm, patterns) or _with_all(sentences, patterns)
    return answers_among([figure for figure in everything if figure in found])


def _with_all(sentences: list[_Sentence], labels: list[re.Pattern[str]]) -> set[Figure]:
    """Each label in turn narrows what the others found, in either order."""
    found: set[Figure] = set()
    for order in {tuple(labels), tuple(reversed(labels))}:
        pool = {figure for sentence in sentences for figure in sentence.figures}
        for label in order:
            pool &= _claimed(sentences, label, pool)
        found |= pool
    return found


def _pattern(label: str) -> re.Pattern[str]:
    """Matches the label as whole words, singular or plural, or in the past tense."""
    words = r"[\s_-]+".join(map(re.escape, re.split(r"[\s_-]+", label.strip())))
    stem = re.sub(r"(?i)(?<=[a-z]{2})(?:ies|y|(?<=[sxh])es|(?<!s)s)$", "", words)
    ending = r"(?:y|ies)" if re.search(r"(?i)[a-z]{2}(?:ies|y)$", words) else r"(?:e?[sd])?"
    return re.compile(rf"(?<![^\W_])(?<![^\W\d][-.]){stem}{ending}(?![^\W_]|[-.]\w)", re.IGNORECASE)


def _mentions(label: re.Pattern[str], text: str) -> list[re.Match[str]]:
    return [at for at in label.finditer(text) if not _EXCLUDED.search(text[max(0, at.start() - 25) : at.start()])]


def _claimed(sentences: list[_Sentence], label: re.Pattern[str], pool: set[Figure]) -> set[Figure]:
    claims: defaultdict[int, list[Figure]] = defaultdict(list)
    claims[_DIRECT] = _in_entries([cell for cell in sentences if _mentions(label, cell.line.names)])
    read_to: defaultdict[int, int] = defaultdict(int)  # No stretch is read twice at one strength, so time is linear.
    for index, sentence in enumerate(sentences):
        own, leads = [], False
        for mention in _mentions(label, sentence.text):
            candidates, may_lead = _candidates(sentence, mention)
            own += _closest(sentence, candidates) + _closest(sentence, [each for each in candidates if each in pool])
            leads |= may_lead
        claims[_DIRECT] += own
        if leads and index and _POINTS_BACK.match(sentence.text) and len(sentences[index - 1].text.split()) <= 4:
            claims[_DIRECT - 1] += sentences[index - 1].figures
        introduces = sentence.line.depth == PROSE and not own and not sentence.key
        strength = _INTRODUCTION if introduces else sentence.line.depth
        if leads and index >= read_to[strength]:
            # "Region: north" heads a record, whose fields are no deeper than it is.
            heads_record = bool(sentence.key) and not own and not label.search(sentence.key)
            under = sentences[index + 1 :] if introduces else list(_under(sentences, index, heads_record))
            claims[strength] += _in_passage(under)
            read_to[strength] = index + 1 + len(under)

    found: set[Figure] = set()
    for strength in sorted(claims, reverse=True):
        units = {figure.unit for figure in found}
        found.update(figure for figure in claims[strength] if not is_rivalled(figure, units))
    return found


def _under(sentences: list[_Sentence], index: int, heads_record: bool) -> Iterator[_Sentence]:
    """The rest of a sentence's line, and the deeper lines below it."""
    head = sentences[index]
    for sentence in map(sentences.__getitem__, range(index + 1, len(sentences))):
        is_field = heads_record and sentence.line.depth == head.line.depth and sentence.key != head.key
        if not (sentence.line is head.line or sentence.line.depth > head.line.depth or is_field):
            return
        yield sentence


def _in_passage(sentences: list[_Sentence]) -> list[Figure]:
    """The numbers of the entries in a passage, and the first of each kind in the prose that keeps to its subject."""
    entries, found, units = [], [], set[str]()
    for sentence in sentences:
        if sentence.line.depth >= ITEM or sentence.key:
            entries.append(sentence)
        elif _CONTINUES.match(sentence.text):
            new = [figure for figure in _first_of_each_kind(sentence) if not is_rivalled(figure, units)]
            found += new
            units.update(figure.unit for figure in new)
    return found + _in_entries(entries)


def _in_entries(entries: list[_Sentence]) -> list[Figure]:
    """The numbers of some cells or list items. Where one is the total of the others, only that one."""
    picked = [(entry, figure) for entry in entries for figure in _first_of_each_kind(entry)]
    whole = reduce(EXACT.add, (figure.values[0] for _, figure in picked if figure.unit != PERCENT), Decimal(0))
    totals = [
        figure
        for entry, figure in picked
        if _TOTAL.search(entry.line.names or entry.key) and EXACT.multiply(figure.values[0], 2) == whole
    ]
    return totals or [figure for _, figure in picked]


def _first_of_each_kind(sentence: _Sentence) -> list[Figure]:
    figures = sentence.between(0, _REACH)
    return _closest(sentence, sorted(figures, key=lambda figure: figure in sentence.asides))


def _candidates(sentence: _Sentence, mention: re.Match[str]) -> tuple[list[Figure], bool]:
    """The numbers in a label's clause and in those after it, closest first, and whether what follows is its too."""
    text, (start, end) = sentence.text, mention.span()
    low, high = max(0, start - _REACH), end + _REACH
    ends = [at.end() for at in _CLAUSE_END.finditer(text, low, high) if not start <= at.start() < end]
    own = bisect_right(ends, start)
    figures = sentence.between(low, start)[-_NEIGHBOURS:] + sentence.between(end, high)[:_NEIGHBOURS]
    clause = {figure: bisect_right(ends, figure.start) - own for figure in figures}
    if figures and "respectively" in text[low:high]:
        # The list of labels and the list of numbers meet in one clause, so count the clauses from there.
        first, last = figures[0], figures[-1]
        place = -clause[last] if last.start < start else len(figures) - 1 - clause[first]
        return figures[place : place + 1] if place >= 0 else [], False

    own_text = text[ends[own - 1] if own else low : ends[own] if own < len(ends) else high]
    first_clause = -1 if _SOURCE.match(own_text) else 0  # "$100, from 12 orders in the north"
    # In "South (200) trails north", the bracket is the south's.
    before = [
        figure
        for figure in figures
        if figure.end <= start and clause[figure] >= first_clause and ")" not in text[figure.end : start]
    ]
    after = [figure for figure in figures if figure.start >= end]
    if after and after[0].start == end + 1 and mention.re.fullmatch(after[0].unit):
        return after[:1], False  # "line 42"
    if before and before[-1].unit not in ("", AMOUNT) and _ADJECTIVES.fullmatch(text, before[-1].end, start):
        return [before[-1], *(figure for figure in after if figure.unit == AMOUNT)], False  # "5 fatal errors"
    if not before and all(clause[figure] for figure in after) and _NEGATION.search(re.sub(r"\(.*", "", own_text)):
        return [], False

    def distance(figure: Figure) -> tuple[bool, int, bool, int, bool]:
        aside, gap = figure in sentence.asides, text[figure.end : start] or text[end : figure.start]
        is_beside_the_point = (aside and _counts_things(figure)) or bool(_DIFFERENCE.match(text, figure.end))
        return is_beside_the_point, abs(clause[figure]), aside, len(re.findall(r"\w+", gap)), figure.start < start

    return sorted(before + after, key=distance), sentence.line.depth != CELL or bool(sentence.key)


def _closest(sentence: _Sentence, figures: list[Figure]) -> list[Figure]:
    """Keeps the first figure of each kind. One that may be about something else has to differ more clearly."""
    kept: list[Figure] = []
    units: set[str] = set()
    for figure in figures:
        has_like = any(_sort_of(other) == _sort_of(figure) for other in kept)
        if figure in sentence.asides:
            gives_way = has_like or is_rivalled(figure, units)
        elif figure in sentence.on_one_subject:
            gives_way = figure.unit in units or (not figure.unit and AMOUNT in units)
        elif kept and figure in sentence.on_new_subject:
            gives_way = True
        else:
            gives_way = is_rivalled(figure, units) or (has_like and _counts_things(figure))
        if not gives_way:
            kept.append(figure)
        units.add(figure.unit)
    return kept


def _sort_of(figure: Figure) -> str:
    return figure.unit if figure.unit in (AMOUNT, PERCENT) else ""


def _counts_things(figure: Figure) -> bool:
    return figure.unit not in ("", AMOUNT, PERCENT)
