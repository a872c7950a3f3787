"""Decides whether a text gives the expected number: plainly yes, plainly no, or the rules cannot tell.

The rules know a few plain ways of giving a number. Any other wording is "cannot tell", so a new wording needs no new
pattern: it goes to the judge.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from .clauses import Mention, any_of, mentions_in
from .figures import EXACT, IN_A_NAME, Figure, Role, figures_in
from .labels import Label, label_for, longer_name
from .layout import Line
from .question import Question
from .rivals import (
    alike_to,
    answers_instead,
    headlines_over,
    is_not_asked,
    is_the_headline,
    may_replace,
    misses_the_question,
    outlasts,
    rivals_of,
    stands_out,
)
from .terms import roots, terms
from .ties import Tie, is_anothers, is_aside, is_asserted, is_qualified, names_of, tie_of

Fits = Callable[[Figure], bool]
Doubt = Callable[[Mention], str]
"""Gives the words that may make a number something else than is asked for."""

_MOST_WEIGHED = 20
"""How many readings are weighed against all the others, so that time stays linear."""
_A_FALL = any_of(r"loss|drop|fall|decrease|decline|reduction|deficit|discount|savings?")
_AN_OUTLAY = any_of(r"(?:save|refund|cost|expense|fee|spend|deduction|credit|withdrawal|payment)(?:s|e?d)?|tax(?:es)?")

_IN_WORDS = [
    (
        figures_in("0")[0],
        any_of(r"no|none|nothing|never|^[–—-]$|all|(?P<whole>\d+)/(?P=whole)|(?:not|\w+n['’]t)(?: \w+)? any"),
    ),
    (figures_in("1")[0], any_of(r"single|sole|once|the only")),
    (figures_in("2")[0], any_of(r"both|pair|twice")),
]
_A_HALF = any_of("and a half")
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


def read_unlabelled(lines: list[Line], fits: Fits, question: Question, doubt: Doubt, *, alone: bool) -> Reading:
    """Reads a text that should state the expected number, `alone` or among others."""
    mentions = _mentions(lines, fits, question)
    right = [each for each in mentions if fits(each.figure) and each.figure.role is not Role.REJECTED]
    others = [each for each in mentions if not fits(each.figure) and each.figure.role is not Role.PASSING]
    if not right:
        return _unless_in_words(lines, fits, others)
    if alone and not all(other.figure.role is Role.SPELT or question.is_repeated(other) for other in others):
        is_padded = any(each.figure.role in (Role.STATED, Role.SPELT) for each in right)
        extra = ", ".join(dict.fromkeys(other.figure.text for other in others[:3]))
        why = f"The text has other numbers too ({extra}). To allow them, add `near` or `among_others`."
        return Reading(False, why * is_padded, is_padded=is_padded)
    rivals: list[Mention] = []
    plain: list[Mention] = []
    for each in right[:_MOST_WEIGHED]:
        if alone:  # "seven errors in 3 files"
            rivals = [other for other in others if not re.search(r"(?i)\b(?:the|all|in|of|across) $", other.before)]
        else:
            alike = (other for other in alike_to(each, others) if other.clause is not each.clause)
            rivals = [other for other in alike if is_qualified(each) or may_replace(other, each)]
        is_pointer = each.figure.role is Role.PASSING and (
            others or each.figure.unit in ("exit", "code", "top", IN_A_NAME)
        )
        instead = answers_instead(each, right, others, question, []) or outlasts(each, others, question)
        is_off = instead or misses_the_question(each, question)
        if is_asserted(each) and not is_pointer and stands_out(each, rivals) and not is_off:
            plain.append(each)
        rivals += instead
    if plain:
        return _unless_worded_otherwise(plain, doubt)
    return _unclear("which number the text gives as its answer", right, rivals)


def read_labelled(lines: list[Line], fits: Fits, words: list[str], question: Question, doubt: Doubt) -> Reading:
    """Reads a text that should answer the question with the expected number for all of these labels."""
    labels, name = list(map(label_for, words)), " and ".join(words)
    if _ends_as_demanded(lines, labels, question):
        lines, doubt = lines[-1:], lambda _: ""
    none = re.compile(rf"(?i)\bno(?= (?:{'|'.join(label.pattern for label in labels)}))(?= (?:\S+ )?\w+s\b)")
    with_zeros = [replace(line, text=none.sub("0", line.text)) for line in lines]
    is_a_fall = _A_FALL.search(name)
    mentions = _mentions(with_zeros, fits, question, signed=not is_a_fall)
    if is_a_fall or _AN_OUTLAY.search(name):
        _doubt_minus_signs(mentions, fits)
    ties = {each: tie_of(each, labels) for each in mentions if each.figure.role is not Role.REJECTED}
    right, others = [each for each in ties if fits(each.figure)], [each for each in ties if not fits(each.figure)]
    given = [each for each in others if ties[each] <= Tie.INHERITED]
    if not right and not given:
        return _unless_in_words(lines, fits, others)
    if (
        right
        and len(mentions) == len(lines) == 1
        and _is_bare(right[0])
        and not misses_the_question(right[0], question)
    ):
        return _unless_worded_otherwise(right[:1], doubt)
    rivals = [each for each in others if ties[each] <= Tie.LOOSE]
    tied = [each for each in right if ties[each] <= Tie.INHERITED][:_MOST_WEIGHED]
    longer = {each: longer_name(names_of(each), labels, question) for each in tied}
    plain = []
    for each in (each for each in tied if not longer[each]):
        candidates = [
            other for other in others if ties[other] is not Tie.PLAIN or not is_not_asked(other, each, labels, question)
        ]
        rivals = (
            rivals_of(each, candidates, ties, labels[0])
            or headlines_over(each, right, others, labels)
            or answers_instead(each, right, others, question, labels)
        )
        if not (rivals or misses_the_question(each, question)):
            plain.append(each)
    for each in right[:_MOST_WEIGHED]:
        if is_the_headline(each, others, ties, lines, labels, question) and not misses_the_question(each, question):
            plain.append(each)
    if plain:
        return _unless_worded_otherwise(plain, doubt, name)
    values = {each.figure.values[0].copy_abs() for each in others}
    if all(
        ties[each] >= Tie.NEARBY and any(is_anothers(each, own, labels[0], values) for own in given[:_MOST_WEIGHED])
        for each in right
    ):
        return Reading(False, f"For {name}, the text gives {_quotes(given)}.", gives_another=True)
    if tied and all(longer.values()):
        return _unclear(f"whether “{longer[tied[0]]}” means {name}", right, [])
    if tied and not rivals:
        return _unclear(f"whether the number for {name} is the one that the prompt asks for", right, [])
    return _unclear(f"which number goes with {name}", right, rivals)


def _ends_as_demanded(lines: list[Line], labels: list[Label], question: Question) -> bool:
    """Whether the prompt asks for a line `LABEL: NUMBER`, and the text ends with one. That settles its answer."""
    start = rf"(?i){labels[0].pattern}: ?[$€£]?"
    is_demanded = len(labels) == 1 and re.search(rf"{start}(?:<\w+>|N|NUMBER|X)(?!\w)", question.text)
    return bool(is_demanded and lines and re.fullmatch(rf"{start}-?\d[\d,.]*%?", lines[-1].text))


def _mentions(lines: list[Line], fits: Fits, question: Question, *, signed: bool = True) -> list[Mention]:
    """A text's numbers. If `signed`, one is doubtful where it fits only against the sign that its words give it."""
    mentions = mentions_in(lines)
    for figure in (each.figure for each in mentions if question.scale and each.figure.text[-1].isalpha()):
        figure.values += [value.scaleb(-question.scale, EXACT) for value in figure.values]  # "$5.2m" in millions
    for figure in (each.figure for each in mentions if signed and fits(each.figure)):
        as_worded = [value for value in figure.values if value.is_signed() == figure.is_fall]
        is_a_size = figure.is_fall and not (figure.has_symbol or question.wants_a_rise)  # "5 servers down"
        if figure.role is Role.STATED and as_worded and not (is_a_size or fits(replace(figure, values=as_worded))):
            figure.role = Role.DOUBTFUL
    for each in (each for each in mentions if signed and each.figure.role is Role.STATED):
        # "5 units short" may be -5, in words that the rules do not know.
        negative = replace(each.figure, values=[value.copy_negate() for value in each.figure.values if value > 0])
        if not fits(each.figure) and fits(negative) and terms(each.clause.sentence).keys() - roots(question.prompt):
            each.figure.values, each.figure.role = negative.values, Role.DOUBTFUL
    repeated = [each for each in mentions if question.is_repeated(each) and not fits(each.figure)]
    # A prompt that has the expected number too may be offering a choice.
    if repeated and not any(map(fits, figures_in(question.text))):
        for each in (each for each in repeated if not question.asks_about(each)):
            each.figure.role = Role.PASSING
    return mentions


def _doubt_minus_signs(mentions: list[Mention], fits: Fits) -> None:
    """Lets "Refunds: -$5" match 5, but not plainly, as the sign may only say that refunds are taken off."""
    for figure in (each.figure for each in mentions if each.figure.role is Role.STATED and not fits(each.figure)):
        if fits(replace(figure, values=(sizes := [value.copy_abs() for value in figure.values]))):
            figure.values, figure.role = sizes, Role.DOUBTFUL


def _unless_worded_otherwise(plain: list[Mention], doubt: Doubt, label: str = "") -> Reading:
    """Holds if one of the first places that plainly give the expected number gives it for what was asked."""
    doubts = []
    for each in plain[:3]:
        doubts.append(doubt(each))
        if not doubts[-1]:
            return Reading(True, f"For {label}, the text gives {each.quote}." if label else "")
    words = "" if doubts[0] == plain[0].quote else f", as it goes with “{doubts[0]}”"
    return _unclear(f"whether the number is the one asked for{words}", plain, [])


def _unless_in_words(lines: list[Line], fits: Fits, stated: list[Mention]) -> Reading:
    """Fails a text that lacks the expected number, unless it may give it in words, as "none" or "forty-two"."""
    patterns = [words for figure, words in _IN_WORDS if fits(figure)] + [_LONG_NUMBER_WORD] * (not stated) + [_A_HALF]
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


def _is_bare(each: Mention) -> bool:
    """Whether it is given as the answer, with no name: "The total is $5."."""
    is_whole = each.clause.text == each.line.text and not each.line.column
    return is_whole and not each.is_named and is_asserted(each) and not is_aside(each)
