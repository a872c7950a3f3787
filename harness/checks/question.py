"""What a prompt asks for, as far as its words show. It helps to tell an answer from the numbers around it."""

import re
from functools import cached_property

from .clauses import GRAMMAR, VERB, Mention, any_of, own_words
from .figures import PERCENT, Role
from .units import SCALES, Unit, unit_of

_WH = any_of(r"how (?:many|much|long|big|large|old|far)|what|which|(?<![a-z] )who")
_IMPERATIVE = any_of(
    r"give|tell|report|(?:^|(?<=[.?!:] )|(?<=please )|(?<=you ))"
    r"(?:count|total|sum|add up|calculate|compute|convert|work out)"
)
_MAY_ASK = any_of(
    r"count|total|sum|number of|find|determine|estimate|look up|please|to know"
    r"|(?:get|show|return|check|need|want|like) (?:the|me)"
)
_QUESTION = re.compile(r"(?i)^(?!(?:can|could|would|will) you\b).*\?$")
_FORM = re.compile(r"(?is)\b(?:reply|respond|answer (?:as|in|with|like|using)|format|as json)\b[^`\"{:]*(.*)")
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
_SILENT_E = re.compile(r"([^aeiou]*[aeiou][^aeiouwxy])(?:e|ed|ing)")  # a plane is not a plan
_ENDING = re.compile(r"(?<=\w{3})(?:ied?|(?<=[^l])y|e|ed|ing)$|(?<=\w{2}([bgnpt]))\1(?:ed|ing)$|(?<=\w{4})ly$")
_HOW_MANY = re.compile(r"(?i)\b(?:how many|count the|number of)((?: [\w-]+){1,3})")
THINGS = re.compile(
    r"(?i)(?: (?!(?:of|in|on|for|to|is|are|was|were|have|has|had|do|does|did)\b)[\w-]+){0,3}?"
    r" (?!does|this|across)([a-z]{3,}(?<!s)s|people)\b"
)
"""The first plural of a phrase."""
_IN_A_UNIT = re.compile(r"(?i)\bin (?:square |cubic )?(\w+)")
_A_SUM = re.compile(
    r"(?i)\bwhat(?: is| was|['’]s) (?:the |our )?(?:total )?(?:revenue|cost|price)(?: (?:for|in|of) |\?)"
)
_SYMBOL = any_of(r"percent\w*|points|dollars|euros|pounds|usd|eur|gbp")
_CODE = re.compile(r"\b(?:[a-z]\d+|\dxx)\b")  # q3, p95, 5xx
_SEVERAL = any_of(
    r"and|or|each|every|(?<!^)(?<!ed )by|than(?! \W?\d)|compare\w*|versus|vs|list|break\w*|top|summar\w+|also"
)
_COMMAND = re.compile(r"^(?:/\S+\s*)+")
_NOT_THE_QUESTION = re.compile(rf"{_COMMAND.pattern}|(?<!\S)\S+\.(?:csv|tsv|jsonl?|xlsx)\b")  # commands and data files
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
    if unit := unit_of(word):
        return unit.symbol
    singular = _PLURAL.sub("", _PRESENT.get(word, word))
    return f"{short[1]}e" if (short := _SILENT_E.fullmatch(singular)) else _ENDING.sub("", singular)


def _word_before(each: Mention) -> str:
    found = _NAME_BEFORE.search(each.before[-40:])
    return found[0].strip().lower() if found and own_words(found[0]) else ""


class Question:
    def __init__(self, *messages: str) -> None:
        """Takes the prompt, and any replies of the user."""
        self.prompt = "\n".join(messages)
        self._messages = [_LEAD_IN.sub("", _NOT_THE_QUESTION.sub("", each).strip()) for each in messages]
        self.text = "\n".join(self._messages)

    @cached_property
    def requests(self) -> list[str]:
        """The sentences that ask for something: of the last message first, and questions before orders.

        The others only set the scene. A command with its arguments has none.
        """
        found = []
        for message in reversed(self._messages):
            sentences = re.split(r"(?<=[.?!])\s+|\n", message)
            for marks in ((_WH, _QUESTION), (_IMPERATIVE, _MAY_ASK)):
                found.append(" ".join(each for each in sentences if any(mark.search(each) for mark in marks)))
        return list(filter(None, found))

    @cached_property
    def arguments(self) -> str:
        """All of it but the command that it may start with."""
        return _COMMAND.sub("", self.prompt)

    @cached_property
    def is_a_command(self) -> bool:
        """Whether it is a skill's name with arguments, and no request."""
        return self.prompt.startswith("/") and not self.requests

    @cached_property
    def counted(self) -> str:
        """The words after "how many"."""
        return "".join(_HOW_MANY.findall(self.text))

    @cached_property
    def counted_thing(self) -> str:
        """What it counts: "pods" in "how many running pods are there"."""
        return found[1] if (found := THINGS.match("".join(_HOW_MANY.findall("".join(self.requests[:1]))[:1]))) else ""

    @cached_property
    def form(self) -> str:
        """The form that it shows for the answer, as in "Reply as `pods: N`"."""
        return found[1] if (found := _FORM.search(self.text)) else ""

    @cached_property
    def stems(self) -> set[str]:
        return stems(self.text)

    @cached_property
    def wants_one_number(self) -> bool:
        """Whether it plainly asks for one thing, so that two numbers cannot both be its answer."""
        return len(_WH.findall(self.text) or _IMPERATIVE.findall(self.text)) == 1 and not _SEVERAL.search(
            " ".join(self.requests) or self.text
        )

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
        figure, counted, units = each.figure, self.counted, self._units
        if counted and figure.role is Role.PASSING and figure.text.isdigit():  # "slide 8"
            return True
        if figure.has_symbol:
            wants_money = figure.unit == PERCENT and _A_SUM.search(self.text)
            return bool(wants_money or (counted and not _SYMBOL.search(counted)))
        unit = unit_of(figure.unit)
        return bool(unit and (counted or units)) and unit not in units

    @cached_property
    def _ratios(self) -> list[str]:
        return re.findall(rf"\b(?:in|many) {_RATIO}", self.text.casefold())

    @cached_property
    def _units(self) -> set[Unit]:
        """The units that follow "how many" or "in"."""
        return set(filter(None, map(unit_of, self.counted.split() + _IN_A_UNIT.findall(self.text))))

    def is_of_another_period(self, texts: list[str]) -> bool:
        """Whether the first text to name a quarter, a year, a month or a season names none that is asked about."""
        for kind in _PERIODS:
            given = next(filter(None, map(kind.findall, texts)), [])
            asked = {each.lower() for each in kind.findall(self.text)}
            if given and asked and asked.isdisjoint(each.lower() for each in given):
                return True
        return False
