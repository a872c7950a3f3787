"""Finds what keeps the expected number from being the plain answer: another number, or a misfit with the question."""

import re
from functools import reduce

from .clauses import MEASURE, Mention, any_of, own_words
from .figures import EXACT, Role, are_alike, is_about
from .labels import Label, longer_name, up_to_other_numbers, without
from .layout import CELL, ITEM, PROSE, Line
from .question import Question, stems
from .ties import (
    CORRECTION,
    DENIAL,
    POINTS_BACK,
    SUPPOSED,
    Tie,
    are_parallel,
    counts_things,
    is_aside,
    is_asserted,
    is_qualified,
    names_of,
    texts_above,
)
from .units import unit_of

_CONTRAST = re.compile(r"(?i)\b(?:than|vs\.?|versus|against|compared|above|below|under|over) ")
_EXCLUSION = any_of(r"except|exclud\w+|without|besides|apart|outside|other|rest|left out|no|than")
_MEASURE = any_of(MEASURE)
_CONCLUDES = re.compile(r"(?i)\b(?:so(?! far)|(?<!was )(?<!is )therefore|leav(?:es|ing)|left with)\b[^\d,;]*$")
_ITEM = re.compile(r"(?: of)? (?!more|\w+ly\b)[^\W\d]+\.?")
_TOTAL = any_of(r"total|overall|in all|altogether")


def alike_to(each: Mention, others: list[Mention]) -> list[Mention]:
    """The different numbers of the same kind."""
    alike = (other for other in others if are_alike(each.figure, other.figure) and not is_aside(other))
    return [other for other in alike if not is_about(other.figure, each.figure)]


def _is_total(each: Mention) -> bool:
    return bool(_TOTAL.search(each.words))


def may_replace(other: Mention, each: Mention) -> bool:
    """Whether a number may take the place of another: "Sorry, it is 40", "It is now 40", "so you owe 40"."""
    is_later = other.place > each.place and other.line.depth != CELL and other.figure.role is Role.STATED
    is_again = is_later and POINTS_BACK.search(other.before) and not (own_words(other.tail) or _is_total(other))
    leads_on = is_later and _CONCLUDES.search(other.clause.sentence.partition(other.figure.text)[0][-60:])
    is_result = leads_on and _has_unit_of(other, each) and not _is_total(other)
    is_next = (is_again or is_result) and not SUPPOSED.search(other.clause.sentence)
    return bool(CORRECTION.search(other.before) or is_next)


def stands_out(each: Mention, rivals: list[Mention]) -> bool:
    """Whether it has no rival, or is the only one in bold and nothing takes it back."""
    return not any(not each.is_bold or rival.is_bold or may_replace(rival, each) for rival in rivals)


def rivals_of(each: Mention, others: list[Mention], ties: dict[Mention, Tie], label: Label) -> list[Mention]:
    """The other numbers that could be what the text gives for the label. Bold type settles only the weak ones."""
    strong, weak, cells = [], [], []
    for other in alike_to(each, others):
        if _measures_another(other, each, ties, label):
            continue
        is_beside = other.line.depth == CELL or other.clause.sentence == each.clause.sentence
        is_with_label = ties[other] <= Tie.LOOSE and label.search(other.clause.sentence) and _has_unit_of(other, each)
        if ties[other] is Tie.PLAIN and other.line.depth == CELL:
            cells.append(other)
        elif ties[other] is Tie.PLAIN or (is_with_label and not is_beside):
            (weak if SUPPOSED.search(other.clause.sentence) else strong).append(other)
        elif (_has_unit_of(other, each) or is_qualified(each)) and not _is_elsewhere(other, each, ties, label):
            weak.append(other)
    # The label's other cells measure other things, if the number repeats one of them or is their sum.
    is_sum = len(cells) > 1 and reduce(EXACT.add, (cell.figure.values[0] for cell in cells)) == each.figure.values[0]
    own_cells = (one for one, tie in ties.items() if tie is Tie.PLAIN and one.line.depth == CELL and one is not each)
    (weak if is_sum or any(is_about(each.figure, one.figure) for one in own_cells) else strong).extend(cells)
    if _TOTAL.search("".join(each.line.row[:1])) or (is_sum and _TOTAL.search(each.line.column)):
        weak = [one for one in weak if one.line.column != each.line.column and not (is_sum and one in cells)]
    # An unnamed sum of the label's number and its neighbours' is their total.
    neighbours = [one for one in alike_to(each, others) if ties[one] >= Tie.NEARBY and _is_entry_beside(one, each)]
    if neighbours:
        total = reduce(EXACT.add, (one.figure.values[0] for one in (each, *neighbours)))
        weak = [one for one in weak if ties[one] < Tie.NEARBY or one.figure.values[0] != total]
    return strong + ([] if stands_out(each, weak) else weak)


def misses_the_question(each: Mention, question: Question) -> bool:
    """Whether a number is given for another period, or as another statistic or thing, than is asked for."""
    places = [each.words, each.line.column, *each.line.row, *each.headings]
    own = f"{up_to_other_numbers(each, [])} {each.line.column}"
    is_another = question.wants_one_number and (
        question.is_another_statistic(own) or question.is_the_opposite(own) or question.counts_something_else(each)
    )
    return is_another or question.is_of_another_period(places)


def _unsaid(each: Mention, labels: list[Label], question: Question) -> set[str]:
    """The question's words that do not stand with a number."""
    said = _words_around(each, labels) | _words_of(labels, each.line.column, *each.line.row, *texts_above(each))
    return _words_of(labels, question.text) - said


def _words_of(labels: list[Label], *texts: str) -> set[str]:
    return stems(without(" ".join(texts), labels))


def _words_around(each: Mention, labels: list[Label]) -> set[str]:
    return stems(up_to_other_numbers(each, labels))


def is_not_asked(other: Mention, each: Mention, labels: list[Label], question: Question) -> bool:
    """Whether a number is in a column that was not asked for, or is a namesake's: "North East" below "East"."""
    if other.is_bold or other.line is each.line:
        return False
    if other.line.depth == each.line.depth == CELL and other.line.row == each.line.row:
        own, its = stems(each.line.column), stems(other.line.column)
        is_named = its or (_TOTAL.search(other.line.column) and not _TOTAL.search(question.text))
        is_foreign = own and is_named and own <= question.stems and its.isdisjoint(question.stems)
        if question.wants_one_number and is_foreign:
            return True
    elif not _is_entry_beside(other, each):
        return False
    return bool(longer_name(names_of(other)[:2], labels, question))


def answers_instead(
    each: Mention, right: list[Mention], others: list[Mention], question: Question, labels: list[Label]
) -> list[Mention]:
    """The numbers that open or sum up the answer, or fit the question better, and may make the expected one a detail.

    To "How many errors?", "52 warnings, 19 errors" gives 19. So does "**19** (52 in the north)".
    """
    if labels and not labels[0].search(question.text):
        return []

    asked, unsaid = question.stems, _unsaid(each, labels, question)
    own = _words_around(each, labels) | _words_of(labels, each.line.column)

    def is_headline(other: Mention) -> bool:
        if not question.wants_one_number:  # a command's answer may still have one number in bold
            return question.is_a_command and not labels and other.is_bold and are_alike(each.figure, other.figure)
        if other.is_bold and other.figure.has_symbol == each.figure.has_symbol:
            return True
        if (
            not labels
            and _TOTAL.search(question.text)
            and _is_total(other) > _is_total(each)
            and _has_unit_of(other, each)
        ):
            return True
        if not (other.opens and other.place < each.place):
            # "Total for March: 9" below a list may add the label's entry to a namesake's.
            sums_up = each.line.depth >= ITEM > other.line.depth and _is_total(other) and _has_unit_of(other, each)
            return sums_up and bool(_words_around(other, labels) & asked)
        is_parallel = not each.before.startswith("(") and any(are_parallel(other, each, one) for one in labels[:1])
        may_be_a_total = labels and _has_unit_of(other, each) and not (is_parallel or _is_entry_beside(other, each))
        restates = own & asked <= _words_of(labels, other.words) <= asked
        return bool(other.is_bold or restates or may_be_a_total) and bool(alike_to(each, [other]))

    def fits_better(other: Mention) -> bool:
        is_beside = other.clause.sentence == each.clause.sentence
        is_near = is_beside or (other.line is each.line and question.wants_one_number)
        if not (is_near and are_alike(each.figure, other.figure) and _words_around(other, labels) & unsaid):
            return False
        is_equal = is_beside and question.wants_one_number and not (is_aside(other) or each.is_bold)
        return is_equal or not own <= asked

    def has_the_unsaid_words(other: Mention) -> bool:
        """To "How many passed?", "26 samples" yields to "24 passed" anywhere, and a total to any of its row's parts."""
        is_part = each.line.depth == CELL and other.line.row == each.line.row and _TOTAL.search(each.line.column)
        names = _words_around(other, labels) | _words_of(labels, other.line.column, *other.line.row)
        is_each_total = _TOTAL.search(each.words + "".join(each.line.row))
        is_anothers = _is_entry_beside(other, each) and not is_each_total
        return bool(unsaid if is_part else names & unsaid and not is_anothers) and are_alike(each.figure, other.figure)

    prose = (other for other in others if other.line.depth != CELL and other.figure.role is Role.STATED)
    is_plain = not any(one.is_bold for one in right)
    found = [other for other in prose if (is_plain and is_headline(other)) or fits_better(other)]
    if found or not (labels and question.wants_one_number):
        return found
    counted = (other for other in others if other.figure.role is not Role.PASSING and not is_aside(other))
    return list(filter(has_the_unsaid_words, counted))


def outlasts(each: Mention, others: list[Mention], question: Question) -> list[Mention]:
    """The later numbers that may be the answer, if this one has words of its own in place of the question's.

    To "How long is the route?", "**280 km** saved! It is just 610 km" gives 610.
    """
    says_less = _unsaid(each, [], question) or not question.stems
    if not (question.wants_one_number and _words_around(each, []) - question.stems and says_less):
        return []
    later = (other for other in alike_to(each, others) if other.place > each.place and other.line.depth < ITEM)
    return [other for other in later if not other.figure.unit or other.figure.unit == each.figure.unit]


def _is_entry_beside(other: Mention, each: Mention) -> bool:
    """Whether two numbers are items of one list, or cells of one column."""
    is_level = other.line.depth == each.line.depth >= ITEM and other.line.column == each.line.column
    return is_level and other.headings == each.headings and not _TOTAL.search(other.words + "".join(other.line.row))


def headlines_over(each: Mention, right: list[Mention], others: list[Mention], labels: list[Label]) -> list[Mention]:
    """The numbers in bold or in the opening sentence that may be the real answer, with this one as a step towards it.

    "North: 5" yields only to a later number in bold. "North, paid orders only: 5" also yields to an earlier one.
    """
    if any(one.is_bold for one in right):
        return []
    row = "".join(each.line.row[:1])
    if labels[0].search(row) and own_words(without(row, labels)):  # "Consulting for Acme" is an item of Acme's bill
        cells = (other for other in others if other.line.depth == CELL and other.line.column == each.line.column)
        if totals := [other for other in cells if other.is_bold and _TOTAL.search("".join(other.line.row))]:
            return totals
    names = " ".join((each.before, each.after if each.line.depth != CELL else each.line.column))
    may_be_a_step = own_words(without(names, labels)) and not any(one.opens for one in right)

    def is_headline(other: Mention) -> bool:
        if other.is_bold and other.place > each.place and not _is_total(other):
            return True
        return bool(may_be_a_step) and (other.is_bold or (other.opens and other.figure.unit == each.figure.unit))

    prose = (other for other in alike_to(each, others) if other.line.depth < ITEM and other.figure.role is Role.STATED)
    concludes = " so " in each.clause.sentence
    return [other for other in prose if is_headline(other) and (concludes or not are_parallel(other, each, labels[0]))]


def is_the_headline(
    each: Mention,
    others: list[Mention],
    ties: dict[Mention, Tie],
    lines: list[Line],
    labels: list[Label],
    question: Question,
) -> bool:
    """Whether a number with no name is the only one in bold, in a text about the labels that gives them no other."""
    if each.is_named or each.topic or each.headings or each.line.depth == CELL or not each.is_bold:
        return False
    about = [line.text for line in lines if all(label.search(line.text) for label in labels)]
    opening = about[0].partition(". ")[0] if about else ""
    is_in_doubt = DENIAL.search(opening) or _EXCLUSION.search(opening) or longer_name([[opening]], labels, question)
    is_about_labels = labels[0].search(opening) and not is_in_doubt
    alike = alike_to(each, others)
    is_alone = stands_out(each, alike) and all(ties[other] > Tie.LOOSE for other in alike)
    return bool(is_about_labels) and is_alone and is_asserted(each) and not is_qualified(each)


def _measures_another(other: Mention, each: Mention, ties: dict[Mention, Tie], label: Label) -> bool:
    """Whether a number has a name of its own beside the expected one, as a cell in a column that no label names has."""
    if is_qualified(each) or may_replace(other, each) or (other.is_bold and not each.is_bold):
        return False
    if each.line.depth == other.line.depth == CELL:
        if each.line.row == other.line.row:
            return ties[other] is not Tie.PLAIN and not _TOTAL.search(other.line.column)
        rows = (each.line.row[:1], other.line.row[:1])
        return rows[0] != rows[1] and bool(_MEASURE.search("".join(rows[0]))) and not _TOTAL.search("".join(rows[1]))
    if label.search(other.words) or _is_total(other):
        return False
    if other.clause.sentence == each.clause.sentence and all(map(_is_an_item, (each, other))):
        return True
    if all(one.before.rstrip().endswith(":") for one in (each, other)) and each.before != other.before:
        return each.headings == other.headings and each.line.depth == other.line.depth
    is_plain = ties[each] is Tie.PLAIN and each.line.depth != CELL
    is_named = own_words(other.before) and (
        other.clause.sentence == each.clause.sentence or _MEASURE.search(other.before)
    )
    return is_plain and ties[other] >= Tie.NEARBY and bool(is_named) and not POINTS_BACK.search(other.before)


def _is_an_item(each: Mention) -> bool:
    """Whether it is one item of a list in a sentence: "4 critical" or "150 g of sugar"."""
    is_first_word = re.search(r"(?:^|:|\b(?:use|need))\W*$", each.before)
    name = each.tail if unit_of(each.figure.unit) else each.after
    return bool(is_first_word and _ITEM.fullmatch(name) and stems(name) and not is_qualified(each))


def _has_unit_of(other: Mention, each: Mention) -> bool:
    """Whether a number is in another's unit, or leaves that out: "3 tests passed and 5 failed"."""
    has_none = not other.figure.unit or (counts_things(each) and not own_words(other.tail) and not counts_things(other))
    is_close = other.clause.sentence == each.clause.sentence or not other.is_named
    is_same = other.figure.unit == each.figure.unit or (has_none and is_close and other.line.depth != CELL)
    return is_same and other.figure.role not in (Role.PASSING, Role.SPELT)


def _is_elsewhere(other: Mention, each: Mention, ties: dict[Mention, Tie], label: Label) -> bool:
    """Whether a number that is not tied to the label is plainly about something else."""
    if is_qualified(each) or may_replace(other, each):
        return False
    if _CONTRAST.search(other.before) or are_parallel(other, each, label):
        return True
    is_under = ties[other] is Tie.NEARBY and other.headings == each.headings
    if ties[other] <= Tie.LOOSE or (is_under and (ties[each] is Tie.INHERITED or not own_words(other.before))):
        return False
    is_entry = other.line.depth > PROSE or other.before.rstrip().endswith((":", "=", "("))
    return is_entry or _is_total(other) or bool(own_words(other.tail)) or (other.place < each.place and other.is_named)
