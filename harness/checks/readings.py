"""Decides whether a text gives the expected number: plainly yes, plainly no, or the rules cannot tell.

The rules know a few plain ways of giving a number. Any other wording is "cannot tell", so a new wording needs no new
pattern: it goes to the judge.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from enum import IntEnum, auto
from functools import reduce
from typing import NamedTuple

from .clauses import JOINS, MEASURE, SMALL, VERB, Mention, any_of, mentions_in, own_words
from .figures import EXACT, Figure, Role, are_alike, figures_in, is_about
from .labels import Label, label_for, longer_name
from .layout import CELL, ITEM, PROSE, Line
from .question import Question, stems

Fits = Callable[[Figure], bool]

_MOST_WEIGHED = 20
"""How many readings are weighed against all the others, so that time stays linear."""


# Words that keep a number from being plainly asserted.
_DENIAL = any_of(r"not|\w+n['’]t|never|cannot|unable|unknown|unsure|whether|guess\w*|maybe|perhaps|example")
_RETRACTION = any_of(
    r"wrong|incorrect|mistake\w*|disregard|(?:not|\w+n['’]t) (?:right|correct|true)|made up|sample data"
)
_AMENDS = any_of(r"really|actually|in fact|scratch that")
_A_FALL = any_of(r"loss|drop|fall|decrease|decline|reduction|deficit|discount|savings?")
_IN_THOUSANDS = any_of(r"thousands|millions|000s")
_SUPPOSED = any_of(r"if|unless|would|could|might|should|assum\w+|suppos\w+")
_QUALIFIED = any_of(
    r"last|prior|previous\w*|earlier|before|ago|used to|old\w*|former\w*|original\w*|initial\w*|first|next"
    r"|target|goal|budgeted|plan\w*|forecast|projected|expected|typical\w*|usual\w*|healthy|benchmark|threshold|limit"
    r"|sa(?:ys|id)|gave|claim\w*|show(?:s|ed)|report(?:s|ed)|print(?:s|ed)|return(?:s|ed)"
)
_CORRECTION = any_of(r"correct\w*|actual\w*|real(?:ly)?|true|sorry|wait|revised|updated|in fact|I (?:make|get|count)")
_POINTS_BACK = any_of(r"it|that|this|they|which|now|today|yours")

# A number that only gives context: "up from 90", "3 of 169", "$5 more", "90 → 100", "the 80% target".
_ASIDE = re.compile(r"(?i)(?:\b(?:from|across|out of|among)|[\d%] of|±|[\d)] [×x*/÷+])(?: the)?(?: all| your| its)? $")
_ASIDE_AFTER = re.compile(r"(?i) (?:more|less|fewer|higher|lower|ahead|behind|target)\b| ?(?:→|->|[×*÷]| [/+]) ?\W?\d")
_CONTRAST = re.compile(r"(?i)\b(?:than|vs\.?|versus|against|compared|above|below|under|over) ")

_SECOND_SUBJECT = any_of(JOINS)
_EXCLUSION = any_of(r"except|exclud\w+|without|besides|apart|outside|other|rest|left out|no|than")
_OBJECT = any_of(
    rf"{JOINS}|no|(?:lead|beat|trail|top|exceed)(?:s|ed|ing)?|led|out(?!lier|put)\w+(?:ed|s|ld|ew)|overt\w+"
    r"|(?:to|after|before|by|near|beside|into|towards?|since|via)(?= (?:the )?$)"
)

# What joins a label to a later number in a simple clause.
_FILLER = rf"(?>['’]s\b|\b(?:{SMALL}|{MEASURE}|from)\b|[^\w:=]|\d)*"
_VERB_LINK = re.compile(rf"(?i)(?:\b(?:{VERB}|{MEASURE})\b|[:=≈—–→]| - ){_FILLER}$")
_SHORT_LINK = re.compile(rf"(?i)(?: \w+(?= (?:at|with|out|to) ))?{_FILLER}")
_ADJOINS = re.compile(r"(?i)(?:['’]s|\W*\(|(?: \w+)? of)(?: about)? ?")
_OF_A_COUNT = re.compile(r"(?<![$€£¥\d.,])\d[\d,]*(?: \w+){0,3}? \w+(?:s|ed)\b")
_OPENING = re.compile(r"(?i)^\W*(?:I (?:\w+ ){1,2}|(?:results?|summary|report) )")
_MEASURE = any_of(MEASURE)
_TOTAL = any_of(r"total|overall")

_IN_WORDS = [
    (figures_in("0")[0], any_of(r"no|none|nothing|all|(?P<whole>\d+)/(?P=whole)|(?:not|\w+n['’]t)(?: \w+)? any")),
    (figures_in("1")[0], any_of(r"single|sole|once|the only")),
    (figures_in("2")[0], any_of(r"both|pair|twice")),
]
_LONG_NUMBER_WORD = re.compile(r"(?i)\b(?:twenty-|(?:thir|for|fif|six|seven|eigh|nine)ty\b|hundred\b|dozen\b)")


class Reading(NamedTuple):
    """What the rules make of a text."""

    held: bool | None
    """None if they cannot tell."""
    why: str = ""
    gives_another: bool = False
    """Whether the text gives the label a wrong number, and not merely none."""
    is_padded: bool = False
    """Whether the right number fails only for the others beside it."""


class _Tie(IntEnum):
    """How a number stands to the labels, from the closest."""

    PLAIN = auto()
    """Its own cell or simple clause names them."""
    INHERITED = auto()
    """It names nothing else, under a heading or after a clause that is about them."""
    LOOSE = auto()
    """It stands with them, in some way that is not simple."""
    NEARBY = auto()
    """It names something else, under them or after them."""
    NONE = auto()


def read_unlabelled(lines: list[Line], fits: Fits, question: Question, *, alone: bool) -> Reading:
    """Reads a text that should state the expected number, `alone` or among others."""
    mentions = _mentions(lines, fits)
    right = [each for each in mentions if fits(each.figure) and each.figure.role is not Role.REJECTED]
    others = [each for each in mentions if not fits(each.figure) and each.figure.role is not Role.PASSING]
    if not right:
        return _unless_in_words(lines, fits, others)
    if alone and any(other.figure.role is not Role.SPELT for other in others):
        is_padded = any(each.figure.role in (Role.STATED, Role.SPELT) for each in right)
        extra = ", ".join(dict.fromkeys(other.figure.text for other in others[:3]))
        why = f"The text has other numbers too ({extra}). To allow them, add `near` or `among_others`."
        return Reading(False, why * is_padded, is_padded=is_padded)
    rivals: list[Mention] = []
    for each in right[:_MOST_WEIGHED]:
        if alone:  # "seven errors in 3 files"
            rivals = [other for other in others if not re.search(r"(?i)\b(?:the|all|in|of|across) $", other.before)]
        else:
            alike = (other for other in _alike(each, others) if other.clause is not each.clause)
            rivals = [other for other in alike if _is_qualified(each) or _may_replace(other, each)]
        is_pointer = each.figure.role is Role.PASSING and (others or each.figure.unit in ("exit", "code", "top"))
        instead = _answers_instead(each, right, others, question, [])
        is_off = instead or question.is_of_another_period(each.words)
        if _is_asserted(each) and not is_pointer and _stands_out(each, rivals) and not is_off:
            return Reading(True)
        rivals += instead
    return _unclear("which number the text gives as its answer", right, rivals)


def read_labelled(lines: list[Line], fits: Fits, words: list[str], question: Question) -> Reading:
    """Reads a text that should answer the question with the expected number for all of these labels."""
    labels, name = list(map(label_for, words)), " and ".join(words)
    none = re.compile(rf"(?i)\bno(?= (?:{'|'.join(label.pattern for label in labels)}))(?= (?:\S+ )?\w+s\b)")
    with_zeros = [replace(line, text=none.sub("0", line.text)) for line in lines]
    mentions = _mentions(with_zeros, fits, signed=not _A_FALL.search(name))
    ties = {each: _tie(each, labels) for each in mentions if each.figure.role is not Role.REJECTED}
    right, others = [each for each in ties if fits(each.figure)], [each for each in ties if not fits(each.figure)]
    given = [each for each in others if ties[each] <= _Tie.INHERITED]
    if not right and not given:
        return _unless_in_words(lines, fits, others)
    if right and len(mentions) == len(lines) == 1 and _is_bare(right[0]):
        return Reading(True)
    rivals = [each for each in others if ties[each] <= _Tie.LOOSE]
    tied = [each for each in right if ties[each] <= _Tie.INHERITED][:_MOST_WEIGHED]
    longer = {each: longer_name(_names_of(each), labels, question) for each in tied}
    for each in (each for each in tied if not longer[each]):
        candidates = [
            other
            for other in others
            if ties[other] is not _Tie.PLAIN or not _is_not_asked(other, each, labels, question)
        ]
        rivals = (
            _rivals(each, candidates, ties, labels[0])
            or _headlines_over(each, right, others, labels)
            or _answers_instead(each, right, others, question, labels)
        )
        if not (rivals or question.is_of_another_period(f"{each.words} {each.line.column}")):
            return Reading(True, f"For {name}, the text gives {each.quote}.")
    for each in right[:_MOST_WEIGHED]:
        if _is_the_headline(each, others, ties, lines, labels, question):
            return Reading(True, f"The text's answer is {each.quote}.")
    values = {each.figure.values[0].copy_abs() for each in others}
    if all(
        ties[each] >= _Tie.NEARBY and any(_is_anothers(each, own, labels[0], values) for own in given[:_MOST_WEIGHED])
        for each in right
    ):
        return Reading(False, f"For {name}, the text gives {_quotes(given)}.", gives_another=True)
    if tied and all(longer.values()):
        return _unclear(f"whether “{longer[tied[0]]}” means {name}", right, [])
    return _unclear(f"which number goes with {name}", right, rivals)


def _mentions(lines: list[Line], fits: Fits, *, signed: bool = True) -> list[Mention]:
    """A text's numbers. If `signed`, money or a percentage is doubtful where it fits only against its words' sign."""
    mentions = mentions_in(lines)
    for figure in (each.figure for each in mentions if signed and each.figure.has_symbol and fits(each.figure)):
        as_worded = [value for value in figure.values if value.is_signed() == figure.is_fall]
        if figure.role is Role.STATED and as_worded and not fits(replace(figure, values=as_worded)):
            figure.role = Role.DOUBTFUL
    return mentions


def _unless_in_words(lines: list[Line], fits: Fits, stated: list[Mention]) -> Reading:
    """Fails a text that lacks the expected number, unless it may give it in words, as "none" or "forty-two"."""
    patterns = [words for figure, words in _IN_WORDS if fits(figure)] + [_LONG_NUMBER_WORD] * (not stated)
    for line in lines:
        if found := next(filter(None, (words.search(line.text) for words in patterns)), None):
            quote = line.text[max(0, found.start() - 60) : found.end() + 60]
            return Reading(None, f"the rules cannot tell whether “{quote}” gives the number in words.")
    return Reading(False)


def _unclear(what: str, right: list[Mention], rivals: list[Mention]) -> Reading:
    rivals = [rival for rival in rivals if all(rival.quote != each.quote for each in right[:3])]
    others = f", but the text also has {_quotes(rivals)}" if rivals else ""
    return Reading(None, f"the rules cannot tell {what}. The expected one is in {_quotes(right)}{others}.")


def _quotes(mentions: list[Mention]) -> str:
    return " and ".join(dict.fromkeys(each.quote for each in mentions[:3]))


# Is a number asserted, and does another compete with it?


def _is_asserted(each: Mention) -> bool:
    sentence = each.clause.sentence
    is_taken_back = _RETRACTION.search(f"{sentence} {each.next_sentence}") or _AMENDS.search(each.next_sentence)
    is_denied = _DENIAL.search(each.before.rpartition(": ")[2]) or _DENIAL.search(each.after[:25])
    is_scaled = _IN_THOUSANDS.search(" ".join((each.line.column, *each.headings)))
    is_doubtful = each.figure.role is Role.DOUBTFUL or is_scaled
    return not (is_doubtful or is_taken_back or is_denied or sentence.endswith("?"))


def _is_qualified(each: Mention) -> bool:
    """Whether it may be an earlier, a supposed or somebody else's value."""
    names = " ".join((each.words, each.line.column, *each.line.row[:1], each.topic.text if each.topic else ""))
    return bool(_QUALIFIED.search(names.replace("_", " ")) or _SUPPOSED.search(each.clause.sentence))


def _is_aside(each: Mention) -> bool:
    return bool(_ASIDE.search(each.before[-30:]) or _ASIDE_AFTER.match(each.after))


def _is_bare(each: Mention) -> bool:
    """Whether it is given as the answer, with no name: "The total is $5."."""
    is_whole = each.clause.text == each.line.text and not each.line.column
    return is_whole and not each.is_named and _is_asserted(each) and not _is_aside(each)


def _alike(each: Mention, others: list[Mention]) -> list[Mention]:
    """The different numbers of the same kind."""
    alike = (other for other in others if are_alike(each.figure, other.figure) and not _is_aside(other))
    return [other for other in alike if not is_about(other.figure, each.figure)]


def _is_total(each: Mention) -> bool:
    return bool(_TOTAL.search(each.words))


def _may_replace(other: Mention, each: Mention) -> bool:
    """Whether a number may take the place of another: "Sorry, it is 40", "It has since climbed to 40"."""
    is_later = other.place > each.place and other.line.depth != CELL and other.figure.role is Role.STATED
    is_again = is_later and _POINTS_BACK.search(other.before) and not (own_words(other.tail) or _is_total(other))
    return bool(_CORRECTION.search(other.before) or (is_again and not _SUPPOSED.search(other.clause.sentence)))


def _stands_out(each: Mention, rivals: list[Mention]) -> bool:
    """Whether it has no rival, or is the only one in bold and nothing takes it back."""
    return not any(not each.is_bold or rival.is_bold or _may_replace(rival, each) for rival in rivals)


def _rivals(each: Mention, others: list[Mention], ties: dict[Mention, _Tie], label: Label) -> list[Mention]:
    """The other numbers that could be what the text gives for the label. Bold type settles only the weak ones."""
    strong, weak, cells = [], [], []
    for other in _alike(each, others):
        if _measures_another(other, each, ties, label):
            continue
        is_beside = other.line.depth == CELL or other.clause.sentence == each.clause.sentence
        is_with_label = ties[other] <= _Tie.LOOSE and label.search(other.clause.sentence) and _has_unit_of(other, each)
        if ties[other] is _Tie.PLAIN and other.line.depth == CELL:
            cells.append(other)
        elif ties[other] is _Tie.PLAIN or (is_with_label and not is_beside):
            (weak if _SUPPOSED.search(other.clause.sentence) else strong).append(other)
        elif (_has_unit_of(other, each) or _is_qualified(each)) and not _is_elsewhere(other, each, ties, label):
            weak.append(other)
    # The label's other cells measure other things, if the number repeats one of them or is their sum.
    is_sum = len(cells) > 1 and reduce(EXACT.add, (cell.figure.values[0] for cell in cells)) == each.figure.values[0]
    own_cells = (one for one, tie in ties.items() if tie is _Tie.PLAIN and one.line.depth == CELL and one is not each)
    (weak if is_sum or any(is_about(each.figure, one.figure) for one in own_cells) else strong).extend(cells)
    if _TOTAL.search("".join(each.line.row[:1])) or (is_sum and _TOTAL.search(each.line.column)):
        weak = [one for one in weak if one.line.column != each.line.column and not (is_sum and one in cells)]
    # An unnamed sum of the label's number and its neighbours' is their total.
    neighbours = [one for one in _alike(each, others) if ties[one] >= _Tie.NEARBY and _is_entry_beside(one, each)]
    if neighbours:
        total = reduce(EXACT.add, (one.figure.values[0] for one in (each, *neighbours)))
        weak = [one for one in weak if ties[one] < _Tie.NEARBY or one.figure.values[0] != total]
    return strong + ([] if _stands_out(each, weak) else weak)


def _is_not_asked(other: Mention, each: Mention, labels: list[Label], question: Question) -> bool:
    """Whether a number is in a column that was not asked for, or is a namesake's: "North East" below "East"."""
    if other.is_bold or other.line is each.line:
        return False
    if other.line.depth == each.line.depth == CELL and other.line.row == each.line.row:
        own, its = stems(each.line.column), stems(other.line.column)
        is_foreign = own and its and own <= question.stems and its.isdisjoint(question.stems)
        if question.wants_one_number and is_foreign:
            return True
    elif not _is_entry_beside(other, each):
        return False
    return bool(longer_name(_names_of(other)[:2], labels, question))


def _answers_instead(
    each: Mention, right: list[Mention], others: list[Mention], question: Question, labels: list[Label]
) -> list[Mention]:
    """The numbers that open the answer or repeat the question's words, where the expected one may be only a detail.

    To "How many errors?", "52 warnings, 19 errors" gives 19. So does "**19** (52 in the north)".
    """
    if not question.wants_one_number or (labels and not labels[0].search(question.text)):
        return []

    def words_of(one: Mention) -> set[str]:
        return stems(reduce(_without, labels, one.words))

    def is_the_answer(other: Mention) -> bool:
        if other.line.depth == CELL or other.figure.role is not Role.STATED:
            return False
        words, own = words_of(other), words_of(each)
        if other.opens and other.place < each.place and not any(one.is_bold for one in right):
            is_parallel = not each.before.startswith("(") and any(_are_parallel(other, each, one) for one in labels[:1])
            is_peer = is_parallel or _is_entry_beside(other, each)
            restates = own & question.stems <= words <= question.stems
            if other.is_bold or restates or (labels and _has_unit_of(other, each) and not is_peer):
                return True
        is_fuller = words <= question.stems and not words <= own
        return is_fuller and not own <= question.stems and other.clause.sentence == each.clause.sentence

    return list(filter(is_the_answer, _alike(each, others)))


def _is_entry_beside(other: Mention, each: Mention) -> bool:
    """Whether two numbers are items of one list, or cells of one column."""
    is_level = other.line.depth == each.line.depth >= ITEM and other.line.column == each.line.column
    return is_level and other.headings == each.headings and not _TOTAL.search(other.words + "".join(other.line.row))


def _headlines_over(each: Mention, right: list[Mention], others: list[Mention], labels: list[Label]) -> list[Mention]:
    """The numbers in bold or in the opening sentence that may be the real answer, with this one as a step towards it.

    "North: 5" yields only to a later number in bold. "North, paid orders only: 5" also yields to an earlier one.
    """
    if any(one.is_bold for one in right):
        return []
    names = " ".join((each.before, each.after if each.line.depth != CELL else each.line.column))
    may_be_a_step = own_words(reduce(_without, labels, names)) and not any(one.opens for one in right)

    def is_headline(other: Mention) -> bool:
        if other.is_bold and other.place > each.place and not _is_total(other):
            return True
        return bool(may_be_a_step) and (other.is_bold or (other.opens and other.figure.unit == each.figure.unit))

    prose = (other for other in _alike(each, others) if other.line.depth < ITEM and other.figure.role is Role.STATED)
    concludes = " so " in each.clause.sentence
    return [other for other in prose if is_headline(other) and (concludes or not _are_parallel(other, each, labels[0]))]


def _is_the_headline(
    each: Mention,
    others: list[Mention],
    ties: dict[Mention, _Tie],
    lines: list[Line],
    labels: list[Label],
    question: Question,
) -> bool:
    """Whether a number with no name is the only one in bold, in a text about the labels that gives them no other."""
    if each.is_named or each.topic or each.headings or each.line.depth == CELL or not each.is_bold:
        return False
    about = [line.text for line in lines if all(label.search(line.text) for label in labels)]
    opening = about[0].partition(". ")[0] if about else ""
    is_in_doubt = _DENIAL.search(opening) or _EXCLUSION.search(opening) or longer_name([[opening]], labels, question)
    is_about_labels = labels[0].search(opening) and not is_in_doubt
    alike = _alike(each, others)
    is_alone = _stands_out(each, alike) and all(ties[other] > _Tie.LOOSE for other in alike)
    return bool(is_about_labels) and is_alone and _is_asserted(each) and not _is_qualified(each)


def _without(text: str, label: Label) -> str:
    return label.sub("", text)


def _measures_another(other: Mention, each: Mention, ties: dict[Mention, _Tie], label: Label) -> bool:
    """Whether a number has a name of its own beside the expected one, as a cell in a column that no label names has."""
    if _is_qualified(each) or _may_replace(other, each) or (other.is_bold and not each.is_bold):
        return False
    if each.line.depth == other.line.depth == CELL:
        if each.line.row == other.line.row:
            return ties[other] is not _Tie.PLAIN and not _TOTAL.search(other.line.column)
        rows = (each.line.row[:1], other.line.row[:1])
        return rows[0] != rows[1] and bool(_MEASURE.search("".join(rows[0]))) and not _TOTAL.search("".join(rows[1]))
    if label.search(other.words) or _is_total(other):
        return False
    if all(one.before.rstrip().endswith(":") for one in (each, other)) and each.before != other.before:
        return each.headings == other.headings and each.line.depth == other.line.depth
    is_plain = ties[each] is _Tie.PLAIN and each.line.depth != CELL
    is_named = own_words(other.before) and (
        other.clause.sentence == each.clause.sentence or _MEASURE.search(other.before)
    )
    return is_plain and ties[other] >= _Tie.NEARBY and bool(is_named) and not _POINTS_BACK.search(other.before)


def _has_unit_of(other: Mention, each: Mention) -> bool:
    """Whether a number is in another's unit, or leaves that out: "3 tests passed and 5 failed"."""
    has_none = not other.figure.unit or (
        _counts_things(each) and not own_words(other.tail) and not _counts_things(other)
    )
    is_close = other.clause.sentence == each.clause.sentence or not other.is_named
    is_same = other.figure.unit == each.figure.unit or (has_none and is_close and other.line.depth != CELL)
    return is_same and other.figure.role not in (Role.PASSING, Role.SPELT)


def _counts_things(each: Mention) -> bool:
    return bool(each.figure.unit) and each.after.lower().startswith(f" {each.figure.unit}s")


def _is_elsewhere(other: Mention, each: Mention, ties: dict[Mention, _Tie], label: Label) -> bool:
    """Whether a number that is not tied to the label is plainly about something else."""
    if _is_qualified(each) or _may_replace(other, each):
        return False
    if _CONTRAST.search(other.before) or _are_parallel(other, each, label):
        return True
    is_under = ties[other] is _Tie.NEARBY and other.headings == each.headings
    if ties[other] <= _Tie.LOOSE or (is_under and (ties[each] is _Tie.INHERITED or not own_words(other.before))):
        return False
    is_entry = other.line.depth > PROSE or other.before.rstrip().endswith((":", "=", "("))
    return is_entry or _is_total(other) or bool(own_words(other.tail)) or (other.place < each.place and other.is_named)


# Whose is a number?


def _names_of(each: Mention) -> list[list[str]]:
    """The texts that may name a number, nearest first. In its clause, # stands for the number."""
    return [[f"{each.before}#{each.after}"], [each.line.column, *each.line.row], *([text] for text in _above(each))]


def _above(each: Mention) -> list[str]:
    return [*([each.topic.text] if each.topic else ()), *each.headings]


def _tie(each: Mention, labels: list[Label]) -> _Tie:
    above = _above(each)
    ties = {label: _tie_to(each, label, above) for label in labels}
    if _Tie.PLAIN in ties.values():  # "CPA: $5" under the heading "Meta"
        ties |= {
            label: _Tie.PLAIN
            for label in labels
            if ties[label] is not _Tie.LOOSE and any(_is_about(text, label) for text in above)
        }
    unit = each.figure.unit
    is_pointer = each.figure.role is Role.PASSING and not any(label.fullmatch(unit) for label in labels)
    is_plain = _is_asserted(each) and not _is_aside(each) and not is_pointer
    return max(*ties.values(), _Tie.PLAIN if is_plain else _Tie.LOOSE)


def _tie_to(each: Mention, label: Label, above: list[str]) -> _Tie:
    if label.search(each.words):
        return _Tie.PLAIN if _link(each, label) is not None else _Tie.LOOSE
    if names := [name for name in (each.line.column, *each.line.row) if label.search(name)]:
        if all(_OBJECT.search(name) or _DENIAL.search(name) for name in names):
            return _Tie.NEARBY  # a note such as "ahead of north"
        return _Tie.LOOSE if each.is_named or each.topic else _Tie.PLAIN
    if not any(map(label.search, above)):
        return _Tie.NONE
    is_new_sentence = each.topic and each.topic.sentence != each.clause.sentence
    # "North is the smallest. The total is 5" changes the subject.
    turns_away = is_new_sentence and not re.match(r"(?i)(?:its?|they|their)\b", each.before)
    if each.is_named or own_words("".join(each.line.row[:1])) or (turns_away and not _OPENING.match(above[0])):
        return _Tie.NEARBY
    return _Tie.INHERITED if _is_about(above[0], label) else _Tie.LOOSE if label.search(above[0]) else _Tie.NEARBY


def _is_about(text: str, label: Label) -> bool:
    """Whether a heading or a clause has the label as its one subject."""
    found = label.search(text)
    if not found or _SECOND_SUBJECT.search(text) or _DENIAL.search(text):
        return False
    return _names_nothing(text[: found.start()].rpartition(" is ")[2])


def _names_nothing(opening: str) -> bool:
    """Whether the words before a label leave it the subject: "I checked the", "Revenue for"."""
    return not (own_words(_OPENING.sub("", opening)) or re.search(r"\d\W*$", opening))


def _link(each: Mention, label: Label) -> str | None:
    """The words between a label and a number, if they join the two in a simple clause."""
    if found := [*label.finditer(each.before)]:
        opening, gap = each.before[: found[-1].start()].rpartition(":")[2], each.before[found[-1].end() :]
        if _ADJOINS.fullmatch(gap) or label.fullmatch(each.figure.unit):
            return gap
        is_simple = not (_OBJECT.search(opening) or _SECOND_SUBJECT.search(gap)) and len(own_words(gap)) <= 10
        is_subject = _names_nothing(opening) or opening.endswith((" in ", " for "))
        is_linked = _VERB_LINK.search(gap) or _VERB_LINK.fullmatch(found[-1][0] + gap)  # "it scores 5"
        if is_simple and (is_linked or (is_subject and _SHORT_LINK.fullmatch(gap))):
            return gap
    if later := label.search(each.after):
        gap = each.after[: later.start()]
        is_short = len(gap.split()) <= 7 and not re.search(r"[:=()]|\bto\b", gap)
        has_own = re.match(r"(?:['’]s)?[ :=(]*\W?\d", each.after[later.end() :])
        # "3 of 9 tests failed" is about the 3, and "$3 of its $9 budget" is not.
        is_anothers = re.search(r"\d", gap) and not _OF_A_COUNT.search(each.after[: later.end() + 20])
        if is_short and not (has_own or is_anothers or _OBJECT.search(gap.replace(" no ", " ")) or _DENIAL.search(gap)):
            return gap
    return None


def _is_anothers(each: Mention, own: Mention, label: Label, values: set[Decimal]) -> bool:
    """Whether the expected number is plainly something else's, given the label's `own` and the text's other values."""
    if _is_qualified(own) or _CORRECTION.search(each.words):
        return False
    is_beside = each.clause.sentence == own.clause.sentence
    is_counted = _counts_things(each) or (is_beside and each.figure.unit.endswith("ed"))  # "2 failed, 3 skipped"
    counts_another = label.fullmatch(own.figure.unit) and is_counted and not label.fullmatch(each.figure.unit)
    if counts_another or each.figure.role is Role.PASSING:
        return True  # "2 tests failed, and the fix is 3 lines"
    if _is_qualified(each) or not (are_alike(each.figure, own.figure) and _is_asserted(each)):
        return False
    if each.line.depth == own.line.depth == CELL and each.line.row == own.line.row:
        return bool(own_words(each.line.column))
    # "North: 120, refunds: 20, left: 100" works out the label's final value.
    step = EXACT.subtract(each.figure.values[0], own.figure.values[0]).copy_abs()
    if step in values and step != own.figure.values[0]:
        return False
    if each.line.depth == own.line.depth == CELL:
        return each.line.column == own.line.column and bool(own_words("".join(each.line.row[:1])))
    if each.headings != own.headings:
        return bool(each.headings and own.headings) and each.words == own.words
    is_whole_name = not own_words(label.sub("", own.before.removesuffix(_link(own, label) or "")))
    if is_whole_name and _are_parallel(each, own, label):
        return True
    # Each has a name in the other's place: "North sold 5. South sold 7".
    own_names, names = (set(own_words(label.sub("", f"{one.before} {one.tail}").lower())) for one in (own, each))
    return own_names < names and bool(_VERB_LINK.search(each.before)) and not _POINTS_BACK.search(each.before)


def _are_parallel(each: Mention, own: Mention, label: Label) -> bool:
    """Whether a clause is built like the label's, with another name in the label's place."""
    if (link := _link(own, label)) is None:
        return False
    is_beside = each.clause.sentence == own.clause.sentence
    if not label.search(own.before):  # "5 for north and 7 for south"
        preposition = re.search(r" (?:for|in|on|under|from|is|are) (?:the )?\W?$", link)
        return is_beside and bool(preposition and own_words(each.after.partition(preposition[0])[2]))
    # "North made 5 and south 7" leaves out the second verb.
    is_elided = is_beside and (not link.strip() or re.fullmatch(r" *(?:[A-Z]\w*|\w+(?<![dt])) ", each.before))
    name = each.before.removesuffix(link) if each.before.endswith(link) or is_elided else ""
    return 0 < len(own_words(name)) <= 3 and not re.search(rf"(?i)\b{MEASURE}\b", name)
