"""Searches a text for the value of a `contains` check."""

import re

from .figures import THOUSANDS
from .layout import rendered, without_markers

# A longer run of digits may well be part of a hash or an id.
_AMOUNT = r"-?(?:\d{1,7}|\d++\.\d++)"
_FIRST_AMOUNT = re.compile(rf"{_AMOUNT}(?!\S)")
_LAST_AMOUNT = re.compile(rf"(?<![^\s$€£¥#]){_AMOUNT}\Z")
# The number that ends an id, a version or an address, and the one that starts an address: INV-104, v2.1, 10.0.0.1.
_ENDS_AN_ID = re.compile(r"(?:\w[-._/#]|\bv)\d{1,7}\Z")
_STARTS_AN_ADDRESS = re.compile(r"\d{1,7}\.\d+\.")
_GROUPED = re.compile(rf"(?<![\d.])(?<!\d,){THOUSANDS}")
_STRUCK = re.compile(r"~~(?=[^\s~])[^~\n]++(?<=\S)~~")
_GAP = r"[\s\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]+"  # Models put emoji between words: "Gate: ❌ FAIL".
_TYPOGRAPHY = str.maketrans("‘’“”‑−\u00a0\u2009\u202f", "''\"\"--   ")


def is_in_text(value: str, text: str, ignore_case: bool) -> bool:
    """Whether a value is in a text as it stands. A dash there may start an option, and a comma may end a CSV cell."""
    if re.fullmatch(_AMOUNT, value):
        return bool(re.search(rf"(?<!\d)(?<!\d\.){re.escape(value)}{_ends_number(value)}", text))
    if ignore_case:
        value, text = value.casefold(), text.casefold()
    return bool(re.search(_whole_id(value, re.escape(value)), text))


def is_in_answer(value: str, answer: str, ignore_case: bool) -> bool:
    """Whether a value is in an answer, as it was written or as Markdown renders it."""
    if re.fullmatch(_AMOUNT, value):
        answer = without_markers(answer)
    written = answer if "~~" in value else _STRUCK.sub("~", answer)
    return _is_in_prose(value, written, ignore_case) or _is_in_prose(value, rendered(answer), ignore_case)


def is_struck_out(value: str, answer: str, ignore_case: bool) -> bool:
    """Whether a value is among an answer's struck-out words."""
    return _is_in_prose(value, "".join(_STRUCK.findall(answer)), ignore_case)


def _is_in_prose(value: str, text: str, ignore_case: bool) -> bool:
    if ignore_case:
        value, text = value.casefold(), text.casefold()
    return _has_words(value, text) or _has_words(_ungrouped(value), _ungrouped(text))


def _has_words(value: str, text: str) -> bool:
    """Searches without regard to typography. A number at either end of the value must be whole in the text."""
    value, text = value.translate(_TYPOGRAPHY), text.translate(_TYPOGRAPHY)
    pattern = re.sub(r"(?<=\S)(?<!\\ )\\ (?!\\ )(?=.)", lambda _: _GAP, re.escape(value))
    if _FIRST_AMOUNT.match(value):
        pattern = rf"(?<!\d)(?<!\d\.)(?<!(?<![\w-])-)(?<!(?<![\w-])-[$€£¥])(?!(?<=\d,)\d{{3}}\b){pattern}"
    if last := _LAST_AMOUNT.search(value):
        return bool(re.search(pattern + _ends_number(last[0]), text))
    return bool(re.search(_whole_id(value, pattern), text))


def _whole_id(value: str, pattern: str) -> str:
    """Keeps a value's pattern from matching part of a longer id. A long number may still be part of a hash."""
    if value.isdecimal():
        return rf"(?<!\d){pattern}(?!\d)|{pattern}(?=\d{{0,64}}+[a-f])"
    start, end = r"(?<!\d)" * bool(_STARTS_AN_ADDRESS.match(value)), r"(?!\d)" * bool(_ENDS_AN_ID.search(value))
    return start + pattern + end


def _ends_number(amount: str) -> str:
    """A pattern that lets only zeros after the point follow."""
    return r"(?!\d*[1-9])" if "." in amount else r"(?!\d|\.\d*[1-9]|,\d{3}\b)"


def _ungrouped(text: str) -> str:
    return _GROUPED.sub(lambda number: re.sub(r"\D", "", number[0]), text)
