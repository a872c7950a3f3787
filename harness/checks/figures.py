"""Finds the numbers in a line of text, and tells those that it states from those that it only mentions."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import MAX_EMAX, MAX_PREC, Context, Decimal
from enum import Enum, auto
from itertools import pairwise

from .units import ATTACHED, NO_UNIT, SCALES, unit_of

EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX)  # A million digits must neither overflow nor be rounded.
AMOUNT, PERCENT, IN_A_NAME = "$", "%", "#"
THOUSANDS = r"\d{1,3}(?>(?:(?:[,'\u00a0\u2009\u202f]|\{,\})\d{3})+)(?!\d)"


class Role(Enum):
    """What a text does with a number."""

    STATED = auto()
    SPELT = auto()
    """Stated in a word, as prose also does for trifles: "two notes"."""
    PASSING = auto()
    """It points at something, and may be all that was asked: "line 42"."""
    DOUBTFUL = auto()
    """It may or may not be asserted: "at least 42", "42 + 8 = 50"."""
    REJECTED = auto()
    """Plainly not asserted: "not 42", "41 or 42"."""


@dataclass(eq=False)
class Figure:
    """A number at one place in a line."""

    text: str
    start: int
    end: int
    values: list[Decimal]
    """Its readings: 12.5% is 12.5 or 0.125."""
    unit: str
    """`AMOUNT`, `PERCENT`, the word for what it counts, or nothing."""
    role: Role
    has_symbol: bool
    """Whether it is written as money or as a percentage."""
    is_fall: bool
    """Whether its words make it negative: "down 5"."""


_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    r"|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_DAY = r"(?:[12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?\b(?![.,]\d|%)"
_YEAR = r"(?:19|20)\d\d\b(?![.,]\d)"
_NOT_A_NUMBER = re.compile(
    rf"""(?<![\w.])(?:
        https?://\S+
      | \d{{4}}-\d\d-\d\d(?:T[\d:.+Z-]+)? | {_YEAR}-(?:0\d|1[0-2])\b | \d{{1,4}}/\d\d?/\d{{2,4}}   # dates
      | {_MONTH}\.?\ (?:{_DAY}(?:[-–]{_DAY})?(?:,?\ {_YEAR})?|{_YEAR}) | {_DAY}\ {_MONTH}(?:,?\ {_YEAR})?
      | (?!(?:2[5-9]|[3-9]\d):00(?!:))\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?!\d) | \d\d?\ ?[ap]m\b   # times
      | \d++(?>(?:\.\d++){{2,}})(?!,\d) | (?i:version|python|node)\ \d++(?>(?:\.\d++)*)          # versions
      | (?i:step|phase|section|table|figure|option)\ \d\d?(?:\.\d)?\b(?![.,]\d)
    )
    | (?<![\w./-])(?=[\w./-]*?(?:\w\.[a-z]{{2}}|[a-z]/[\w.]|\d/\w+/))
      (?![\d.]+(?:(?:{ATTACHED}|[kKM])(?:/[A-Za-z]+){{1,2}}|/[a-z]+|/[\d./]*\d)(?![\w/]|[.-]\w))   # not 5mg/kg or 3/4
      [\w./-]++                                                                                 # paths
    | (?<=\d\d):00\b | (?<=\dh)00?m(?:in)?\b                                                    # whole hours
    | \[\^\d+\] | (?<=[\w.])\[\d\d?\] | ^\[\d\d?\](?=:?\ \w)                                   # footnotes
    """,
    re.VERBOSE | re.ASCII,
)
_WORDS = re.findall(
    r"\w+",
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty",
)
_LAKHS = r"(?(currency)\d\d?(?>(?:,\d\d(?=,))+),\d{3}|(?!))"  # ₹11,17,150
_CURRENCY = r"(?:[$€£¥₹]|USD|EUR|GBP|CHF|CAD|AUD|INR|JPY|Rs\.?)"
_NUMBER = re.compile(
    rf"""(?:(?<![\w.])|(?<=[Qq]ty\.)|(?<=\d\dx)|(?<=[ (]x)(?=\d))(?<![A-Za-z]-)(?:
        (?P<sign>(?<![%)])[-−–]|(?i:minus|negative)\ )?(?P<currency>{_CURRENCY}\ ?(?P<inner_sign>[-−])?)?
        (?>(?P<european>\d{{1,3}}(?>(?:\.\d{{3}})+),\d++|\d++,\d\d(?=\ ?€))
          |(?P<digits>(?:{THOUSANDS}|{_LAKHS}|\d++|(?=\.\d))(?:\.\d++)?(?:[eE][-+]?\d{{1,3}}\b)?))
        (?:\ ?(?:[×x·]|\\times)\ ?10(?P<power>(?:\^\{{?|<sup>)[-−]?\d{{1,3}}(?:\}}|</sup>)?|⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]{{1,3}}))?
        (?:\ ?(?P<percent>%|percent\b)
          |(?P<scale>[kKM]|\ ?(?i:[bm]n|thousand|[mb]illion|trillion|lakh|crore)
            |(?(currency)(?:(?i:{"|".join(SCALES)})|\ (?:[MB]|mil|Mio))|(?!)))\b)?
        (?P<currency_after>\ ?(?:€(?!\d)|(?:USD|EUR|GBP|dollars|euros)\b))?
        (?=(?P<letters>(?<=\d\d)x(?=\d\d)|(?:(?!{NO_UNIT})[A-Za-z]{{1,8}}(?:(?<=m)[23])?)?(?!\w)))
      | (?P<word>(?i:{"|".join(_WORDS)}))\b(?!-|\ (?:hundred|thousand|million))
    )""",
    re.VERBOSE | re.ASCII,
)

_REACH = 60
"""How many characters on each side of a number can bear on its meaning."""


def _before(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<![\w-])(?:{pattern})\s*$")


# A number that only points at something: "line 42", "72/100", "4.5:1", "in 2024".
_POINTER = _before(
    r"(?P<word>line|row|column|page|slide|clause|chapter|top|first|last|exit|code|status)s?(?= $)"
    r"|--?[a-z][\w-]*[ =]|\w*#|\x00:(?! )"
)
_END_OF_A_SCALE = re.compile(r"\d(?:(?:/| / | out of )(?:5|10|100)| ?: ?1)$")
_BEFORE_A_YEAR = _before(r"in|for|since|during|until|year|fiscal|[QH]\d")

# A number that the text does not stand by: "not 42", "more than 42".
_DENIED = _before(r"(?:not|\w+n['’]t)(?: be)?|instead of|rather than")
_DENIED_AFTER = re.compile(r"(?i)(?: \w+)?,? (?:which )?(?:is|was) (?:wrong|incorrect|a mistake)")
_BOUND = _before(
    r"(?:more|less|fewer|greater|higher|lower) than|(?:is|are|was|were|be|well) (?:over|under|above|below)"
    r"|(?<![\S])[<>]"
)
_LIMIT = _before(r"at (?:least|most)|just (?:over|under|above|below)|(?<![\S])(?:[≤≥]|[<>]=)")
_REQUIREMENT = re.compile(r"(?i)\b(?:need|requir|minimum)\D* at least $")

# A number word that counts nothing: "that one", "two things to note".
_PRONOUN = re.compile(
    r"(?i)\b(?:this|that|the|which|no|each|any|every|least|\w*other|an? \w+) one\b|\bone (?:of|more|\w*ther)\b"
)
_OFFER = re.compile(r"(?i)\b(?:let me know|if you|want me|happy to|I can(?! (?:see|find|confirm)))\b[^.]*$")
_REMARK = re.compile(r"(?i) (?:\w+ )?(?:thing|note|caveat|option|way|question|point|step|moment)s?\b")

# A number whose sign is in words: "down 5", "lowered the price by 5", "a 5% drop".
_FELL = r"down|fell|lost|shrank|sank|slid|(?:dropp|decreas|declin|dipp|slipp|contract|plung|tumbl|slump|eas)ed"
_FALLS = rf"{_FELL}|falls?|cuts?|drops?|lower(?:s|ed)?|(?:decreas|declin|reduc)e[sd]?"
_FALL = _before(
    rf"(?:{_FELL})(?: about| roughly| just)?|[▼↓🔻📉⬇]\ufe0f?|(?:{_FALLS})(?: (?!and|but)[a-z'-]+){{0,4}} by"
    r"|(?:loss|drop|dip|fall|decrease|decline|reduction|deficit) of"
)
_FALL_AFTER = re.compile(
    r" (?:(?:loss|drop|dip|fall|decrease|decline|reduction|lower|less|fewer|earlier|down|in the red|under|below)\b"
    r"|[▼↓])"
)
_A_WORD = re.compile(r"^ ?[^\s\d,.;:]+")
# A verb that the rules do not know may mean a fall too.
_MAY_FALL = _before(r"(?!increased|climbed|jumped|gained|surged)[a-z]+ed(?: by)?")

# What a number counts: orders in "5 orders".
_COUNTED = re.compile(
    r"(?i)[ -]?(?!(?:and|or|but|while|whereas|for|from|in|on|at|of|to|by|with|across|out|over|is|was|are|were|vs|versus"
    r"|the|an?|as|so|this|that|which|after|before|compared|respectively|total|overall)\b)(?:square |cubic )?([^\W\d_]+)"
)

# What joins two numbers into a sum or a guess.
_OPERATOR = re.compile(r"(?: \w+)?\)? [-−+×x*/÷] \(?|\+")
_RANGE = re.compile(r"[-–]| or ")
_STATED_RANGE = re.compile(r"(?i)\b(?:rang\w+|from|spans?)\b")


def masked(line: str) -> str:
    """A line with NUL characters in place of its dates, times, versions and paths."""
    return _NOT_A_NUMBER.sub(lambda match: "\0" * len(match[0]), line)


def figures_in(line: str) -> list[Figure]:
    """The numbers in a line. Dates, times, versions, paths and names that hold digits are not numbers."""
    text = masked(line)
    figures = [figure for match in _NUMBER.finditer(text) if (figure := _figure(match))]
    has_result = "=" in text
    for left, right in pairwise(figures):
        gap, before = text[left.end : right.start], text[max(0, left.start - _REACH) : left.start]
        is_range = _RANGE.fullmatch(gap) or (gap == " and " and before.lower().endswith("between "))
        is_stated = _STATED_RANGE.search(before)
        if is_range and (gap == " or " or not is_stated):
            left.role = right.role = Role.REJECTED
        elif (gap == " to " and not is_stated) or (has_result and _OPERATOR.fullmatch(gap)):
            left.role = right.role = Role.DOUBTFUL
        elif gap == " " and re.fullmatch(r"\d{1,3} \d{3}(?:\.\d+)?", text[left.start : right.end]):  # 2 847
            for figure in (left, right):
                figure.values.append(Decimal(left.text + right.text))
    return figures


def are_alike(one: Figure, other: Figure) -> bool:
    """Whether two numbers could stand for the same quantity. A count of things is no sum of money, and is whole."""
    if PERCENT in (one.unit, other.unit):
        return one.unit == other.unit
    if (first := unit_of(one.unit)) and (second := unit_of(other.unit)):
        return first.dimension == second.dimension
    counts = [figure for figure in (one, other) if figure.unit not in ("", AMOUNT)]
    if len(counts) != 1:
        return True
    amount = other if counts[0] is one else one
    return not (amount.unit == AMOUNT or ("." in amount.text and "." not in counts[0].text))


def is_about(rounded: Figure, exact: Figure) -> bool:
    """Whether one number is another, perhaps rounded, as $1.2k is $1,210."""
    one, other = rounded.values[0], exact.values[0]
    gap = EXACT.subtract(one, other).copy_abs()
    last_place = Decimal(1).scaleb(int(one.as_tuple().exponent), EXACT)
    return EXACT.multiply(gap, 50) <= other.copy_abs() and EXACT.multiply(gap, 2) <= last_place


def is_rounded(value: Decimal, exact: Decimal) -> bool:
    """Whether a value is the exact one, rounded to two or more decimals. A half may go either way."""
    if not value.is_finite() or (value.is_zero() and not exact.is_zero()):
        return False
    places = max(2, -int(value.as_tuple().exponent))
    is_near = EXACT.subtract(value, exact).copy_abs() <= Decimal(5).scaleb(-places - 1, EXACT)
    return is_near or is_same_float(value, exact)


def is_same_float(value: Decimal, exact: Decimal) -> bool:
    """Whether a value is the exact one but for the error of floating point, as in 0.30000000000000004."""
    has_fraction = value != value.to_integral_value()
    return value == exact or (has_fraction and EXACT.subtract(value, exact).copy_abs() <= exact.copy_abs().scaleb(-13))


def _figure(match: re.Match[str]) -> Figure | None:
    start, end = match.span()
    before, after = match.string[max(0, start - _REACH) : start], match.string[end : end + _REACH]
    if match["word"] and (_REMARK.match(after) or _PRONOUN.search(f"{before[-12:]}{match[0]}{after[:8]}")):
        return None
    if match[0] == "one" and _OFFER.search(before) and not _COUNTED.match(after):
        return None
    is_money = bool(match["currency"] or match["currency_after"])
    pointer = "" if is_money or match["percent"] else _points_at(match[0], before)
    is_a_factor = re.match(r"x\d", after) or before.endswith("x")  # 1920x1080, x14
    if is_a_factor or (match["letters"] and (is_money or not re.fullmatch(ATTACHED, match["letters"]))):
        unit = pointer = IN_A_NAME
    elif match["percent"] or is_money:
        unit = PERCENT if match["percent"] else AMOUNT
    elif pointer:
        unit = pointer
    elif counted := _COUNTED.match(after):
        unit = re.sub("(?<!^m)s$", "", counted[1].lower())
    else:
        unit = "x" if after.startswith(":1") else ""

    is_bound = _BOUND.search(before) or re.match(r"\+(?![\w$])", after)
    # After another number, a bound may be a comparison: "200 is more than 100 in the south".
    if _DENIED.search(before) or _DENIED_AFTER.match(after) or (is_bound and not re.search(r"\d", before)):
        role = Role.REJECTED
    elif is_bound or (_LIMIT.search(before) and not _REQUIREMENT.search(before)):
        role = Role.DOUBTFUL
    elif pointer or match[0].lower() == "one":
        role = Role.PASSING
    else:
        role = Role.SPELT if match["word"] else Role.STATED
    past_unit = after if is_money or match["percent"] else _A_WORD.sub("", after)  # "a 5 mg drop"
    is_fall = bool(_FALL.search(before) or _FALL_AFTER.match(after) or _FALL_AFTER.match(past_unit))
    may_fall = (match["percent"] or before.endswith(" by ")) and _MAY_FALL.search(before)
    values = _readings(match, before, after, is_fall or bool(may_fall))
    if re.search(r"[^\W\d],$", before) and "," in match[0]:  # "Kim,200,286" may be a row of three cells
        values, role = values + list(map(Decimal, re.findall(r"\d+(?:\.\d+)?", match[0]))), Role.DOUBTFUL
    return Figure(match[0], start, end, values, unit, role, is_money or unit == PERCENT, is_fall)


def _points_at(number: str, before: str) -> str:
    """What a number points at, if it measures nothing: a line, a year, or the end of the scale in "72/100"."""
    if pointer := _POINTER.search(before):
        return (pointer["word"] or "number").lower()
    if re.fullmatch(_YEAR, number) and _BEFORE_A_YEAR.search(before):
        return "year"
    return "scale" if _END_OF_A_SCALE.search(before + number) else ""


def _readings(match: re.Match[str], before: str, after: str, may_fall: bool) -> list[Decimal]:
    if match["word"]:
        value = Decimal(_WORDS.index(match["word"].lower()))
    elif match["european"]:
        value = Decimal(match["european"].replace(".", "").replace(",", "."))
    else:
        value = Decimal(re.sub(r"[^\d.eE+-]", "", match["digits"]))
    if match["scale"]:
        value = value.scaleb(SCALES[match["scale"].strip().lower()], EXACT)
    if match["power"]:
        power = re.sub(r"[^\d−-]", "", unicodedata.normalize("NFKC", match["power"]))
        value = value.scaleb(int(power.replace("−", "-")), EXACT)
    if match["sign"] or match["inner_sign"] or (before.lstrip("$€£ "), after) == ("(", ")"):
        values = [value.copy_negate()]
    else:
        values = [value, value.copy_negate()] if may_fall else [value]
    if match["letters"] == "B":  # bytes, or billions
        values += [value.scaleb(9, EXACT) for value in values]
    return values + [value.scaleb(-2, EXACT) for value in values if match["percent"]]
