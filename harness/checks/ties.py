"""Says how one number stands in its text: whether it is asserted, and whose it is."""

import re
from decimal import Decimal
from enum import IntEnum, auto

from .clauses import JOINS, MEASURE, SMALL, VERB, Mention, any_of, own_words
from .figures import EXACT, Role, are_alike
from .labels import Label
from .layout import CELL

# Words that keep a number from being plainly asserted.
DENIAL = any_of(r"not|\w+n['’]t|never|cannot|unable|unknown|unsure|whether|guess\w*|maybe|perhaps|example")
_RETRACTION = any_of(
    r"wrong|incorrect|mistake\w*|disregard|(?:not|\w+n['’]t) (?:right|correct|true)|made up|sample data|sorry|oops"
)
_AMENDS = any_of(r"really|actually|in fact|scratch that")
_IN_THOUSANDS = any_of(r"thousands|millions|000s")
SUPPOSED = any_of(r"if|unless|would|could|might|should|assum\w+|suppos\w+")
_QUALIFIED = any_of(
    r"last|prior|previous\w*|earlier|before|ago|used to|old\w*|former\w*|original\w*|initial\w*|first|next"
    r"|target|goal|budgeted|plan\w*|forecast|projected|expected|typical\w*|usual\w*|healthy|benchmark|threshold|limit"
    r"|sa(?:ys|id)|gave|claim\w*|show(?:s|ed)|report(?:s|ed)|print(?:s|ed)|return(?:s|ed)"
)
CORRECTION = any_of(r"correct\w*|actual\w*|real(?:ly)?|true|sorry|wait|revised|updated|in fact|I (?:make|get|count)")
POINTS_BACK = any_of(r"it|that|this|they|which|now|today|yours")

# A number that only gives context: "up from 90", "3 of 169", "$5 more", "90 → 100", "the 80% target".
_ASIDE = re.compile(r"(?i)(?:\b(?:from|across|out of|among)|[\d%] of|±|[\d)] [×x*/÷+])(?: the)?(?: all| your| its)? $")
_ASIDE_AFTER = re.compile(
    r"(?i) (?:more|less|fewer|higher|lower|ahead|behind|target)\b|(?:(?: ?[a-z]+)? ?(?:→|->)| ?[×*÷]| [/+]) ?\W?\d"
)

_SECOND_SUBJECT = any_of(JOINS)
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


class Tie(IntEnum):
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


def is_asserted(each: Mention) -> bool:
    sentence = each.clause.sentence
    is_taken_back = _RETRACTION.search(f"{sentence} {each.next_sentence}") or _AMENDS.search(each.next_sentence)
    is_denied = DENIAL.search(each.before.rpartition(": ")[2]) or DENIAL.search(each.after[:25])
    is_scaled = _IN_THOUSANDS.search(" ".join((each.line.column, *each.headings)))
    is_doubtful = each.figure.role is Role.DOUBTFUL or is_scaled
    return not (is_doubtful or is_taken_back or is_denied or sentence.endswith("?"))


def is_qualified(each: Mention) -> bool:
    """Whether it may be an earlier, a supposed or somebody else's value."""
    names = " ".join((each.words, each.line.column, *each.line.row[:1], each.topic.text if each.topic else ""))
    return bool(_QUALIFIED.search(names.replace("_", " ")) or SUPPOSED.search(each.clause.sentence))


def is_aside(each: Mention) -> bool:
    return bool(_ASIDE.search(each.before[-30:]) or _ASIDE_AFTER.match(each.after))


def counts_things(each: Mention) -> bool:
    return bool(each.figure.unit) and each.after.lower().startswith(f" {each.figure.unit}s")


def names_of(each: Mention) -> list[list[str]]:
    """The texts that may name a number, nearest first. In its clause, # stands for the number."""
    return [
        [f"{each.before}#{each.after}"],
        [each.line.column, *each.line.row],
        *([text] for text in texts_above(each)),
    ]


def texts_above(each: Mention) -> list[str]:
    return [*([each.topic.text] if each.topic else ()), *each.headings]


def tie_of(each: Mention, labels: list[Label]) -> Tie:
    above = texts_above(each)
    ties = {label: _tie_to(each, label, above) for label in labels}
    if Tie.PLAIN in ties.values():  # "CPA: $5" under the heading "Meta"
        ties |= {
            label: Tie.PLAIN
            for label in labels
            if ties[label] is not Tie.LOOSE and any(_is_about(text, label) for text in above)
        }
    unit = each.figure.unit
    is_pointer = each.figure.role is Role.PASSING and not any(label.fullmatch(unit) for label in labels)
    is_plain = is_asserted(each) and not is_aside(each) and not is_pointer
    return max(*ties.values(), Tie.PLAIN if is_plain else Tie.LOOSE)


def _tie_to(each: Mention, label: Label, above: list[str]) -> Tie:
    if label.search(each.words):
        return Tie.PLAIN if _link(each, label) is not None else Tie.LOOSE
    if names := [name for name in (each.line.column, *each.line.row) if label.search(name)]:
        if all(_OBJECT.search(name) or DENIAL.search(name) for name in names):
            return Tie.NEARBY  # a note such as "ahead of north"
        return Tie.LOOSE if each.is_named or each.topic else Tie.PLAIN
    if not any(map(label.search, above)):
        return Tie.NONE
    is_new_sentence = each.topic and each.topic.sentence != each.clause.sentence
    # "North is the smallest. The total is 5" changes the subject.
    turns_away = is_new_sentence and not re.match(r"(?i)(?:its?|they|their)\b", each.before)
    if each.is_named or own_words("".join(each.line.row[:1])) or (turns_away and not _OPENING.match(above[0])):
        return Tie.NEARBY
    return Tie.INHERITED if _is_about(above[0], label) else Tie.LOOSE if label.search(above[0]) else Tie.NEARBY


def _is_about(text: str, label: Label) -> bool:
    """Whether a heading or a clause has the label as its one subject."""
    found = label.search(text)
    if not found or _SECOND_SUBJECT.search(text) or DENIAL.search(text):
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
        # "$5 for north and south"
        rest = each.clause.sentence.partition(each.clause.text)[2] if later.end() == len(each.after) else ""
        is_shared = gap.strip() and re.fullmatch(r" and (?:[^\s\d]+ ?){1,3}", rest)
        if is_short and not (
            has_own or is_anothers or is_shared or _OBJECT.search(gap.replace(" no ", " ")) or DENIAL.search(gap)
        ):
            return gap
    return None


def is_anothers(each: Mention, own: Mention, label: Label, values: set[Decimal]) -> bool:
    """Whether the expected number is plainly something else's, given the label's `own` and the text's other values."""
    if is_qualified(own) or CORRECTION.search(each.words):
        return False
    is_beside = each.clause.sentence == own.clause.sentence
    is_counted = counts_things(each) or (is_beside and each.figure.unit.endswith("ed"))  # "2 failed, 3 skipped"
    counts_another = label.fullmatch(own.figure.unit) and is_counted and not label.fullmatch(each.figure.unit)
    if counts_another or each.figure.role is Role.PASSING:
        return True  # "2 tests failed, and the fix is 3 lines"
    if is_qualified(each) or not (are_alike(each.figure, own.figure) and is_asserted(each)):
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
    if each.figure.unit != own.figure.unit and (counts_things(own) or not own.figure.unit) and not is_beside:
        return False  # "North: 9 orders", and then "Errors: 5", which are north's too
    if is_whole_name and are_parallel(each, own, label):
        return True
    # Each has a name in the other's place: "North sold 5. South sold 7".
    own_names, names = (set(own_words(label.sub("", f"{one.before} {one.tail}").lower())) for one in (own, each))
    return own_names < names and bool(_VERB_LINK.search(each.before)) and not POINTS_BACK.search(each.before)


def are_parallel(each: Mention, own: Mention, label: Label) -> bool:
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
