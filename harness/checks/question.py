"""What a prompt asks for, as far as its words show. It helps to tell an answer from the numbers around it."""

import re
from functools import cached_property

from .clauses import GRAMMAR, VERB, Mention, any_of, own_words
from .figures import Role
from .units import SCALES, Unit, unit_of

_ASKS = any_of(
    r"how (?:many|much|long|big|large|old|far)|what|which|who|give|tell|report"
    r"|(?:^|(?<=[.?!:] )|(?<=please )|(?<=you ))(?:count|total|sum|add up|calculate|compute|convert|work out)"
)
_MAY_ASK = re.compile(
    r"(?i)\b(?:count|total|sum|number of|find|determine|show me|(?:need|want) (?:the|to know))\b"
    r"|^(?!(?:can|could|would|will) you\b).*\?$"
)
_FORM = re.compile(r"(?is)\b(?:reply|respond|answer (?:as|in|with|like|using)|format|as json)\b.*")
# Words that only lead up to the question: "Read the file and tell me".
_LEAD_IN = re.compile(
    r"(?i)\b(?:read|open|check|look at|load|use) (?:\S* ){0,3}?and (?=tell|give|see|find|count|total|sum|add|work)"
    r"|\b(?:tell me|report) (?=how|what|which|who)"
)
_FILLER = any_of(r"how|many|much|what|give|tell|me|do|please|see|use|look|check|file|data|ms|scored|averaged")
_IRREGULAR = """
    ate/eat ran/run sold/sell bought/buy sent/send took/take won/win paid/pay grew/grow lost/lose went/go used/use
"""
_PRESENT: dict[str, str] = dict(re.findall(r"(\w+)/(\w+)", _IRREGULAR))
_PLURAL = re.compile(r"(?<=\w{2}[^s])s$")
_ENDING = re.compile(
    r"(?<=\w{3})(?:ie|ied|y|e|ed|ing)$|(?<=\w{2}([bgnpt]))\1(?:ed|ing)$|(?<=\w{4})(?:ure|ion|ment|ly)$"
)
_HOW_MANY = re.compile(r"(?i)\bhow many((?: \w+){1,3})")
_IN_A_UNIT = re.compile(r"(?i)\bin (?:square |cubic )?(\w+)")
_SYMBOL = any_of(r"percent\w*|points|dollars|euros|pounds|usd|eur|gbp")
_CODE = re.compile(r"\b(?:[a-z]\d+|\dxx)\b")  # q3, p95, 5xx
_SEVERAL = any_of(r"and|or|each|every|(?<!^)by|than(?! \W?\d)|compare\w*|versus|vs|list|break\w*|top|summar\w+|also")
_NOT_THE_QUESTION = re.compile(r"^(?:/\S+\s*)+|(?<!\S)\S+\.(?:csv|tsv|jsonl?|xlsx)\b")  # commands and data files
_PERIODS = [
    re.compile(r"(?i)\b[QH][1-4]\b"),
    re.compile(r"(?i)(?:(?<=\bFY)|(?<=\bFY )|(?<=\bin )|(?<=\bfor ))20\d\d\b"),
    re.compile(r"\b(?:January|February|March|April|May|June|July|August|September|October|November|December)\b"),
    re.compile(r"(?i)\b(?:spring|summer|autumn|winter)\b"),
]
_CHANGE = (
    r"by|chang\w+|differ\w+|gr[eo]w\w*|ris\w+|rose|f[ae]ll\w*|drop\w*|(?:in|de)creas\w+|declin\w+|improv\w+|reduc\w+"
    r"|gain\w*|los[est]\w*|sav\w+|delta|gap|variance|more|less|fewer|over|under|up|down|far|short|\w+er than"
)
_CHANGED_BY = re.compile(
    r"(?i)\b(?:by|up|down|rose|fell|grew|dropped|(?:in|de)creased|(?:increase|decrease|drop|rise|change) of)"
    r"(?: about| roughly)? #|#(?: \S+)? (?:lower|higher)\b"
)
_NO_CHANGE = any_of(
    r"(?:takes?|took|makes?|made|free[sd]?|backed|signed|use[sd]?|cleaned) up"
    r"|(?:imported|used|called|referenced|bought|shared|signed) by"
)
_A_RISE = any_of(r"rise|risen|rose|increas\w+|gr[eo]w\w*|gain\w*|higher|(?:go|gone|went) up")
_TOP = {"highest", "largest", "longest", "biggest", "slowest", "maximum"}
_BOTTOM = {"lowest", "smallest", "shortest", "fewest", "fastest", "minimum"}
# How an answer marks a number that is derived from another or only stands for it, and the words that ask for that.
_STATISTICS = [
    (
        any_of(r"(?<!would )(?<!will )mean|averag\w+|avg"),
        any_of(r"mean|averag\w+|avg|typical\w*|per|rate|aov|arp[ua]|asp|gpa|mt[tb][rf]|cp[acm]|cac"),
    ),
    (any_of(r"median"), any_of(r"median|p50|typical\w*|middle")),
    (_CHANGED_BY, any_of(_CHANGE)),
    (
        any_of(r"planned|requested|quoted|budgeted|needs"),
        any_of(r"need\w*|requir\w+|plan\w*|request\w*|quot\w+|budget\w*|ask\w*"),
    ),
    (any_of(r"minimum|maximum"), any_of(r"min\w*mum|min|max\w*|\w+est|least|most|peak|limit|need\w*|can|should")),
]
_WORD_AND_NUMBER = re.compile(r"\b[a-z]++(?: [-$€£]?\d(?>(?:[.,]?\d)*)[%k]?)?")
_IN_A_SCALE = re.compile(r"(?i)\b(?:in|many) (thousand|[mb]illion|trillion|lakh|crore)s\b|[$€£]([kmb]|bn)\b")
_RATIO = r"([^\W\d]{1,4}/[^\W\d]{1,4})\b(?![./]\w)"  # mg/L
_NAME_BEFORE = re.compile(rf"(?i)\b(?!(?:{VERB}) )[a-z]+ $")


def stems(text: str) -> set[str]:
    """The words of a text that could name something, without their endings."""
    words = (word.casefold() for word in own_words(text) if not (GRAMMAR.fullmatch(word) or _FILLER.fullmatch(word)))
    return {stem(word) for word in words if len(word) > 1} | set(_CODE.findall(text.casefold()))


def stem(word: str) -> str:
    """A word without its ending, or a unit's symbol."""
    return unit.symbol if (unit := unit_of(word)) else _ENDING.sub("", _PLURAL.sub("", _PRESENT.get(word, word)))


def _word_before(each: Mention) -> str:
    found = _NAME_BEFORE.search(each.before[-40:])
    return found[0].strip().lower() if found and own_words(found[0]) else ""


class Question:
    def __init__(self, prompt: str) -> None:
        self.prompt = prompt
        self.text = _LEAD_IN.sub("", _NOT_THE_QUESTION.sub("", prompt).strip())

    @cached_property
    def asked(self) -> str:
        """Its sentences that ask for something, without those that only set the scene. A command has none."""
        sentences = re.split(r"(?<=[.?!])\s+|\n", self.text)
        return " ".join(each for each in sentences if _ASKS.search(each) or _MAY_ASK.search(each))

    @cached_property
    def form(self) -> str:
        """All that follows its request for a form of answer, as in "Reply as `pods: N`"."""
        return found[0] if (found := _FORM.search(self.text)) else ""

    @cached_property
    def stems(self) -> set[str]:
        return stems(self.text)

    @cached_property
    def wants_one_number(self) -> bool:
        """Whether it plainly asks for one thing, so that two numbers cannot both be its answer."""
        return len(_ASKS.findall(self.text)) == 1 and not _SEVERAL.search(self.text)

    @cached_property
    def wants_a_rise(self) -> bool:
        return bool(_A_RISE.search(self.text))

    @cached_property
    def scale(self) -> int:
        """The power of ten that it wants its answer in, as 6 for "in millions"."""
        found = _IN_A_SCALE.search(self.text)
        return SCALES[(found[1] or found[2]).lower()] if found else 0

    def is_repeated(self, each: Mention) -> bool:
        """Whether a number only repeats the question, with the word before it or its unit: "week 12", "750ml"."""
        number, unit = each.figure.text.lower(), re.match(r"[a-z]+", each.after.lower())
        return f"{_word_before(each)} {number}" in self._words or bool(unit and number + unit[0] in self._words)

    def asks_about(self, each: Mention) -> bool:
        """Whether the word before a number also stands alone in it, so that it may be asking for that number."""
        return _word_before(each) in self._words

    @cached_property
    def _words(self) -> set[str]:
        """Its words, each with the number that follows it, and its numbers that run into letters."""
        return {
            *_WORD_AND_NUMBER.findall(self.text.lower()),
            *re.findall(r"(?<![\w.])\d[\d.]*+[a-z]+", self.text.lower()),
        }

    def is_the_opposite(self, text: str) -> bool:
        """Whether a clause has "lowest" for its "highest", or "inactive" for its "active"."""
        given = stems(text)
        for one, other in ((given, self.stems), (self.stems, given)):
            opposites = {re.sub(r"^(?:in|un|non|dis)(?=\w{4})", "", word) for word in one - other}
            if opposites & (other - one) or ((one - other) & _TOP and (other - one) & _BOTTOM):
                return True
        return False

    def is_another_statistic(self, text: str) -> bool:
        """Whether a clause, with # for its number, gives a mean, a change, a plan or a bound that is not asked for."""
        text = _NO_CHANGE.sub("", text)
        return any(given.search(text) and not asked.search(self.text) for given, asked in _STATISTICS)

    def counts_something_else(self, each: Mention) -> bool:
        """Whether a number is in another unit than the one asked for, or is a share or a weight and not a count."""
        if (ratio := re.match(f" ?{_RATIO}", each.after)) and self._ratios:
            return ratio[1].casefold() not in self._ratios
        figure, (counted, units) = each.figure, self._wanted
        if counted and figure.role is Role.PASSING and figure.text.isdigit():  # "slide 8"
            return True
        if figure.has_symbol:
            return bool(counted) and not _SYMBOL.search(counted)
        unit = unit_of(figure.unit)
        return bool(unit and (counted or units)) and unit not in units

    @cached_property
    def _ratios(self) -> list[str]:
        return re.findall(rf"\b(?:in|many) {_RATIO}", self.text.casefold())

    @cached_property
    def _wanted(self) -> tuple[str, set[Unit]]:
        """The words after "how many", and the units that are among them or follow "in"."""
        counted = "".join(_HOW_MANY.findall(self.text))
        return counted, set(filter(None, map(unit_of, counted.split() + _IN_A_UNIT.findall(self.text))))

    def is_of_another_period(self, texts: list[str]) -> bool:
        """Whether the first text to name a quarter, a year, a month or a season names none that is asked about."""
        for kind in _PERIODS:
            given = next(filter(None, map(kind.findall, texts)), [])
            asked = {each.lower() for each in kind.findall(self.text)}
            if given and asked and asked.isdisjoint(each.lower() for each in given):
                return True
        return False
