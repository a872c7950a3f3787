"""Finds a label in a text, and tells it from a longer name that may be something else's: east from "south east"."""

import re
from collections.abc import Iterator
from itertools import islice

from .clauses import GRAMMAR, VERB, Mention, any_of, own_words
from .question import Question
from .units import unit_of

Label = re.Pattern[str]

_REACH = 60
_MOST_PLACES = 20

# A word beside a label may be a part of its name, unless it is grammar, a verb, or says what kind of thing it is.
_VERB = any_of(
    rf"{VERB}|spent|paid|took|saw|rose|fell|grew|went|hit|ran|won|lost|led|drew|held|left"
    r"|(?:lack|fail|work|stand|sit|show|land|remain|equal|drop|rise|fall)s?"
)
_KIND = any_of(
    r"region|area|territory|team|department|office|store|service|channel|campaign|category|segment|group|tier|plan"
    r"|column|variant|ms|seconds|pct|percent|usd|eur|gbp"
)

_JOINT = r"(?:[_/&+‑–]|\s{1,3}(?:[&+-] |of (?!the ))?)"
_WORD = r"(?P<word>(?!of )(?>[^\W_]+(?:[-'’][^\W_]+)*))"
_BEFORE = re.compile(rf"(?<![^\W_])(?<!['’])(?!\d+\b){_WORD}(?<!['’]s){_JOINT}$")
_AFTER = re.compile(rf"{_JOINT}{_WORD}(?: (?P<next>\S+))?")
_OTHER_NUMBER = re.compile(r"(?<![\w,.])(?<! of )(?<! of the )\d(?!xx)")  # but "3 of 9 tests" is one phrase
_COUNTED = re.compile(r"[\d#] \w+s$")


def label_for(words: str) -> Label:
    """Matches whole words with their usual endings, but no part of a hyphenated name and no folder in a path."""
    words = r"[\s_‑-]+".join(map(re.escape, re.split(r"[\s_-]+", words.strip())))
    words = re.sub("['’]", "['’]", words)
    stem = re.sub(r"(?i)(?<=[a-z]{2})(?:ies|y|(?<=[sxh])es|(?<!s)s)$", "", words)
    ending = r"(?:y|ies)" if re.search(r"(?i)[a-z]{2}(?:ies|y)$", words) else r"(?:e?[sd]|(?<=\w{3})ing)?"
    starts, ends = r"(?<![^\W_])(?<![^\W\d][-.])", r"(?![^\W_]|[-.]\w|/[\w/-]{1,80}\.[a-z])"
    return re.compile(rf"{starts}{stem}{ending}(?:-values?|-scores?)?{ends}", re.IGNORECASE)


def with_its_kind(label: Label) -> Label:
    """Also matches a word after the label that only says what kind of thing it is: "north region"."""
    return re.compile(rf"{label.pattern}(?: {_KIND.pattern.removeprefix('(?i)')})?", re.IGNORECASE)


def without(text: str, labels: list[Label]) -> str:
    for label in labels:
        text = label.sub("", text)
    return text


def up_to_other_numbers(each: Mention, labels: list[Label]) -> str:
    """A number's clause without the labels, as far as the next number on each side. # stands for the number."""
    before, after = (_OTHER_NUMBER.split(without(text, labels)) for text in (each.before, each.after))
    return f"{before[-1]}#{after[0]}"


def longer_name(places: list[list[str]], labels: list[Label], question: Question) -> str | None:
    """A longer name that a label is a part of, in the first of the places that has that label."""
    for label in labels:
        matches = ([found for text in texts for found in label.finditer(text)] for texts in places)
        for word, name in (each for found in next(filter(None, matches), []) for each in _neighbours(found)):
            if not (
                any(other.search(name) for other in labels if other is not label) or _is_asked(word, label, question)
            ):
                return name
    return None


def _is_asked(word: str, label: Label, question: Question) -> bool:
    """Whether a word beside a label only repeats the question. If that has both east and "south east", they differ."""
    found = islice(label.finditer(question.text), _MOST_PLACES)
    is_beside = {any(word.casefold() == other.casefold() for other, _ in _neighbours(each)) for each in found}
    if True in is_beside:
        return False not in is_beside
    return question.wants_one_number and word != "A" and bool(label_for(word).search(question.text))


def _neighbours(label: re.Match[str]) -> Iterator[tuple[str, str]]:
    """Yields each word beside a label that may be a part of a name, and that name."""
    before, after = label.string[max(0, label.start() - _REACH) : label.start()], label.string[label.end() :]
    if (found := _BEFORE.search(before)) and _may_name(word := found["word"]):
        opening = before[: found.start()]
        # "Users reached checkout" has a verb, and "the adjusted margin" has none.
        subject = re.search(r"(\w+) $", opening)
        is_verb = _is_verb(word) and (word.endswith("s") or (subject and _is_subject(subject[1])))
        is_folder = found[0].endswith("/") and "." in label[0]
        is_unit = opening.rstrip().endswith("#") and unit_of(word)
        if not (is_verb or is_folder or is_unit or _COUNTED.search(opening + word)):
            yield word, found[0] + label[0]
    if (found := _AFTER.match(after)) and not _COUNTED.search(before + label[0]):
        word, following = found["word"], found["next"]
        # "North earned $5" has a verb, and "north limited made $5" has another.
        is_verb = _is_verb(word) and following and not (_may_name(following) or _is_verb(following))
        is_numbered = word == "A" or (word.isdigit() and after[1] == word[0])  # "plan A", "warehouse 2"
        if is_numbered or (_may_name(word) and not is_verb):
            yield word, label[0] + after[: found.end("word")]


def _may_name(word: str) -> bool:
    return word[0].isalnum() and bool(own_words(word)) and not (GRAMMAR.fullmatch(word) or _KIND.fullmatch(word))


def _is_subject(word: str) -> bool:
    return word.casefold() in ("i", "we", "it") or _may_name(word)


def _is_verb(word: str) -> bool:
    return word.islower() and bool(_VERB.fullmatch(word)) and not GRAMMAR.fullmatch(word)
