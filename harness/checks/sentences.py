"""Works out which numbers of one sentence go with a label in it."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from .figures import AMOUNT, PERCENT, Figure, is_rivalled
from .layout import CELL, Line

_REACH = 200
"""How many characters from a label a number in its sentence can be."""
_NEIGHBOURS = 8
"""How many numbers on each side of a label are weighed."""

# How a sentence is built.
_COMPARISON = r"vs|versus|than|against|compared|ahead of|behind|beats?|trails?|followed by"
_CLAUSE_END = re.compile(
    rf"(?i)(?:[,;](?!\d)|\s[|/·•](?=\s))(?: (?:and|but|while)\b)?|\b(?:and|but|while|whereas|{_COMPARISON})\b"
)
_FIELD = re.compile(r"([^:]{1,40}): ")
_NEGATION = re.compile(r"(?i)\b(?:no|not|none|nothing|never|cannot|unable|missing|unknown|n/a)\b|n['’]t\b")
_SOURCE = re.compile(r"(?i)\s*(?:from|across|based on|all)\b")
_PRONOUN = re.compile(r"(?i)\b(?:its?|they|their)\b")
_YARDSTICK = r"(?:bar|threshold|target|goal|limit|cut-?off|benchmark)\b"
_BACKGROUND = re.compile(
    rf"(?i)^(?:if|before|previously|originally|initially|at first|an? (?:healthy|typical|good)|healthy|typical)\b"
    rf"|\b(?:before|previously|originally)\.$|\b{_YARDSTICK} (?:is|was)\b"
)

# What comes before a number.
_OF = r"(?: (?:out )?of (?:the |all |your |its |these |those )?|/)"
_ASIDE = re.compile(
    rf"(?i)(?:\([^()]*|\b(?:from|across|(?<!brought )in|out of|among)(?: the| all)? |[\d%]{_OF}|\b{_YARDSTICK} of )$"
)
_SAME_SUBJECT = re.compile(  # only verbs and small words since the last clause or number
    r"(?i)(?:[,;—]|\band\b|\d [a-z ]+:)\W*(?:(?:so|it|its|they|their|which|that|the|a|is|are|was|were|has|had|have|with"
    r"|to|up|in|of|for|made|making|giving|brought|adds?|sums?|comes?|came|total\w*|worth|revenue|[a-z]+ed|paid)\W+)*$"
)
_SUMS_TO = re.compile(r"(?i)\d (?:[a-z]+ ){1,3}(?:(?:adds? up|added up|sums?|comes?|came) to|total\w*|worth) $")
_NEW_SUBJECT = re.compile(r"(?i)\b(?:and|but|while|whereas) (?!an? )\D*$")

# What comes after a number.
_OTHER_SUBJECT = re.compile(r"(?: \w+)? (?:for|in|from) (?!total|all|revenue|sales)")
_IS_YARDSTICK = re.compile(rf"(?i) (?:[a-z]+ )?{_YARDSTICK}")
_IS_PART = re.compile(r" of (?:them|these|those|which)\b")
_BECOMES = re.compile(r" ?(?:→|->|=>) ?\W?\d")
_IS_DIFFERENCE = re.compile(
    r"(?i) (?:(?:more|less|fewer|higher|lower|ahead|behind|above|below|short)\b"
    r"|(?:over|under)(?= ?[(.,;]|$| (?:its )?(?:budget|plan|target)))"
)

# What comes between a number and a label.
_PART_OF = re.compile(_OF)
_ADJECTIVES = re.compile(r"(?i)[ -](?:(?!(?:for|in|from|of|at|to|by|on|is|was|the)\b)[a-z-]+ ){0,2}")
_ARE = re.compile(r" (?:of them )?(?:is|are|was|were|has|have) (?:still )?")
_EQUALS = re.compile(r" ?[=≈:] ?")
_COMPARED_WITH = re.compile(rf"(?i)\b(?:{_COMPARISON}|overtook)\b(?:(?! (?:at|with|by) )[^,;:(—]|, which){{2,}}$")
_OWNER = re.compile(r"(?i)\b(?!(?:it|that|there|here|what)['’])\w+['’]s $")
_NEXT_IN_A_LIST = re.compile(r"(?:,|\band) $")
_LISTED_WITH = re.compile(r"(?i) (?:and|or|vs\.?|versus) ")


class Claim(NamedTuple):
    """What one mention of a label may own."""

    figures: list[Figure]
    """The numbers of its sentence, closest first."""
    leads: bool = False
    """Whether what follows the sentence may be about the label too."""


@dataclass(frozen=True, eq=False)
class Sentence:
    """A sentence or a cell, with its numbers."""

    text: str
    line: Line
    figures: list[Figure]

    @property
    def key(self) -> str:
        """The "Region" of "Region: north"."""
        return field[1] if (field := _FIELD.match(self.text)) else ""

    @property
    def is_background(self) -> bool:
        """Whether it is in brackets, or tells of how things were, might be or should be."""
        is_bracketed = self.text.startswith("(") and self.text.endswith((")", ")."))
        return is_bracketed or (len(self.figures) == 1 and bool(_BACKGROUND.search(self.text)))

    @cached_property
    def differences(self) -> set[Figure]:
        """The numbers that measure a gap: "$5 more", "$5 over budget"."""
        return self._followed_by(_IS_DIFFERENCE)

    @cached_property
    def _yardsticks(self) -> set[Figure]:
        """The numbers that something is held against: "the 80% target"."""
        return self._followed_by(_IS_YARDSTICK)

    @cached_property
    def _asides(self) -> set[Figure]:
        """The numbers that only give context: "(up from 90)", "across 3 files", "out of 50", the 90 of "90 → 100"."""
        return self._preceded_by(_ASIDE) | self._followed_by(_BECOMES) | self._followed_by(_IS_PART) | self._yardsticks

    @cached_property
    def _parts(self) -> dict[Figure, Figure]:
        """The part of each whole: the 3 for the 169 of "3 of 169 tests"."""
        pairs = ((part, whole) for part, whole in pairwise(self.figures) if not part.has_symbol)
        return {whole: part for part, whole in pairs if _PART_OF.fullmatch(self.text, part.end, whole.start)}

    @cached_property
    def _on_one_subject(self) -> set[Figure]:
        """The numbers that say more about the same thing: "12 orders, which add up to 100"."""
        return (self._preceded_by(_SAME_SUBJECT) | self._preceded_by(_SUMS_TO)) - self._followed_by(_OTHER_SUBJECT)

    @cached_property
    def _on_new_subject(self) -> set[Figure]:
        """The numbers in a clause that turns to something else: "and CPA was $27"."""
        return self._preceded_by(_NEW_SUBJECT) - self._on_one_subject

    def _preceded_by(self, words: re.Pattern[str]) -> set[Figure]:
        return {figure for figure in self.figures if words.search(self.text, max(0, figure.start - 80), figure.start)}

    def _followed_by(self, words: re.Pattern[str]) -> set[Figure]:
        return {figure for figure in self.figures if words.match(self.text, figure.end)}

    def _between(self, start: int, end: int) -> list[Figure]:
        first, last = (bisect_left(self.figures, at, key=lambda figure: figure.start) for at in (start, end))
        return self.figures[first:last]

    def leading_figures(self) -> list[Figure]:
        """The first number of each kind, for a sentence that goes on about an earlier label."""
        return self.one_of_each_kind(sorted(self._between(0, _REACH), key=lambda figure: figure in self._asides))

    def claim_of(self, mention: re.Match[str]) -> Claim:
        """The numbers in a label's clause, and in the clauses after it."""
        text, (start, end) = self.text, mention.span()
        clauses = _Clauses(text, start, end)
        before = self._between(start - _REACH, start)[-_NEIGHBOURS:]
        after = self._between(end, end + _REACH)[:_NEIGHBOURS]
        if (before or after) and "respectively" in clauses.text:
            return Claim(clauses.respective(before + after))

        first_clause = -1 if _SOURCE.match(clauses.own) else 0  # "$100, from 12 orders in the north"
        # In "South (200) trails north", the bracket is the south's.
        before = [each for each in before if clauses.away(each) >= first_clause and ")" not in text[each.end : start]]
        after = [each for each in after if not self._is_anothers(each, end, before)]
        if after and after[0].start == end + 1 and mention.re.fullmatch(after[0].unit):
            return Claim(after[:1])  # "line 42"
        if before and self._counts(before[-1], start):
            sums = (
                each for each in after if each.unit == AMOUNT or _SUMS_TO.search(text, before[-1].start, each.start)
            )
            return Claim([self._parts.get(before[-1], before[-1]), *sums])
        if not before and self._has_none(clauses, after):
            return Claim([])

        def distance(figure: Figure) -> tuple[bool, bool, int, bool, int, bool]:
            aside, gap = figure in self._asides, text[figure.end : start] or text[end : figure.start]
            is_assigned = figure.start > end and _EQUALS.fullmatch(gap) and not _BECOMES.match(text, figure.end)
            is_yardstick = figure in self._yardsticks and not re.fullmatch(_YARDSTICK, mention[0].lower())
            is_other = (aside and _counts_things(figure)) or figure in self.differences or is_yardstick
            words = len(re.findall(r"\w+", gap))
            return not is_assigned, is_other, abs(clauses.away(figure)), aside, words, figure.start < start

        one_of_several = _LISTED_WITH.match(text, end) or text.endswith((" and ", " or ", " vs "), 0, start)
        leads = (self.line.depth != CELL or bool(self.key)) and not (one_of_several and not self.figures)
        return Claim(sorted(before + after, key=distance), leads)

    def _is_anothers(self, figure: Figure, label_end: int, before: list[Figure]) -> bool:
        """Whether a later number is something else's: "trails the south's 200", "3 are rated critical, and 2 high"."""
        gap = self.text[label_end : figure.start]
        is_next = before and _counts_things(before[-1]) and _counts_things(figure) and _NEXT_IN_A_LIST.search(gap)
        return bool(is_next or _COMPARED_WITH.search(gap) or _OWNER.search(gap))

    def _counts(self, figure: Figure, label_start: int) -> bool:
        """Whether the label says what a number before it counts: "5 fatal errors", "4 are failing"."""
        if not figure.unit:
            return bool(_ARE.fullmatch(self.text, figure.end, label_start))
        is_count = figure.unit != AMOUNT and figure not in self._yardsticks
        return is_count and bool(_ADJECTIVES.fullmatch(self.text, figure.end, label_start))

    def _has_none(self, clauses: "_Clauses", after: list[Figure]) -> bool:
        """Whether the label's clause denies it a number, as "north has no data" does, and no "its" brings it back."""
        denial = _NEGATION.search(clauses.own.partition("(")[0])
        if not denial or not all(map(clauses.away, after)):
            return False
        is_subject = clauses.own_start + denial.start() >= clauses.label_end
        return not (is_subject and after and _PRONOUN.search(self.text, clauses.label_end, after[0].start))

    def one_of_each_kind(self, figures: list[Figure]) -> list[Figure]:
        """Keeps the first number of each kind. One that may be about something else has to differ more clearly."""
        kept: list[Figure] = []
        units: set[str] = set()
        for figure in figures:
            has_like = any(_symbol_of(other) == _symbol_of(figure) for other in kept)
            if figure.corrects:
                gives_way = False
            elif figure in self._asides:
                gives_way = has_like or is_rivalled(figure, units)
            elif figure in self._on_one_subject:
                is_repeat = figure.unit in units or (not figure.unit and AMOUNT in units)
                gives_way = is_repeat and figure not in self.differences
            elif kept and figure in self._on_new_subject:
                gives_way = True
            else:
                gives_way = is_rivalled(figure, units) or (has_like and _counts_things(figure))
            if not gives_way:
                kept.append(figure)
            units.add(figure.unit)
        return kept


class _Clauses:
    """The clauses around a label."""

    def __init__(self, text: str, label_start: int, label_end: int) -> None:
        low, high = max(0, label_start - _REACH), label_end + _REACH
        breaks = (at for at in _CLAUSE_END.finditer(text, low, high) if not label_start <= at.start() < label_end)
        self._starts = [low, *(at.end() for at in breaks)]
        self._own = bisect_right(self._starts, label_start)
        self.label_start, self.label_end, self.own_start = label_start, label_end, self._starts[self._own - 1]
        self.text, self.own = text[low:high], text[self.own_start : [*self._starts, high][self._own]]

    def away(self, figure: Figure) -> int:
        """How many clauses after the label's a number is. Negative for one before it."""
        return bisect_right(self._starts, figure.start) - self._own

    def respective(self, figures: list[Figure]) -> list[Figure]:
        """The label's number, where a list of labels and a list of numbers meet in one clause."""
        first, last = figures[0], figures[-1]
        place = -self.away(last) if last.start < self.label_start else len(figures) - 1 - self.away(first)
        return figures[place : place + 1] if place >= 0 else []


def _symbol_of(figure: Figure) -> str:
    return figure.unit if figure.unit in (AMOUNT, PERCENT) else ""


def _counts_things(figure: Figure) -> bool:
    return figure.unit not in ("", AMOUNT, PERCENT)
