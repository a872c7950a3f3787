"""Finds the numbers that go with a label, for the check `number` with `near`.

1. A label claims the numbers of its own sentence, row or column, and more weakly those that follow under it.
   Where two numbers could stand for the same quantity, the stronger claim wins.
2. With several labels, each narrows what the others found.
3. If the text then still gives the labels different numbers of one kind, its headline decides.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from functools import reduce
from itertools import takewhile

from .figures import EXACT, MEASURES, PERCENT, Figure, Role, answers_among, figures_in, is_rivalled
from .layout import CELL, ITEM, PROSE, TITLE, Line
from .sentences import Sentence

Label = re.Pattern[str]

_DIRECT, _INDIRECT, _INTRODUCTION = 1000, 999, 0
"""The strengths of claims. Between the last two, a claim is as strong as the line that makes it is deep."""
_ROUNDING = Decimal("0.02")
"""By what share a headline may differ from a cell and still be that cell, rounded."""

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!vs\.)(?<!\.[ge]\.) +(?=[^a-z\s])|(?<=。)")
_EXCLUDED = re.compile(r"(?i)\b(?:no[nt]|than|excluding|except|without|unlike|besides|apart from)(?: for)?(?: the)? $")
_OUTDONE = re.compile(r"(?i)\b(?:ahead of|behind|beats?|trails?|leads?|overtook) (?:the )?$")
_BACK_TO_THE_WINNER = re.compile(r"$|[.,;]| with | by | \|")
_KEEPS_THE_SUBJECT = re.compile(
    r"(?i)\W*(?:\d|(?:it|its|the(?! \w+ \w+ (?:made|had|has|logged))|there|that|this|they|their|i|in|after"
    r"|across|overall|altogether|so|total|paid|net|revenue|sales|found)\b)"
)
_POINTS_BACK = re.compile(r"(?i)(?:that|this)(?:['’]s| is| covers| comes| includes| counts)\b")
_TOTAL = re.compile(r"(?i)\btotal\b")
_MEASURE = re.compile(rf"(?i)\b(?:{MEASURES}|profit|spen[dt]|count|score|rate)s?\b")
_OVERALL = re.compile(r"(?i)(?:grand )?total|overall|all")


def figures_near(lines: list[Line], words: list[str]) -> list[Figure]:
    """The numbers that go with all the labels."""
    labels = list(map(_label, words))
    sentences = list(_sentences(lines, labels))
    firm = [
        replace(sentence, figures=[figure for figure in sentence.figures if figure.role in (Role.STATED, Role.SPELT)])
        for sentence in sentences
    ]
    found = _with_all(firm, labels) or _with_all(sentences, labels)
    return answers_among(list(_by_the_headline(sentences, labels, found)))


def _label(words: str) -> Label:
    """Matches whole words with their usual endings, but no part of a longer name and no folder in a path."""
    words = r"[\s_-]+".join(map(re.escape, re.split(r"[\s_-]+", words.strip())))
    stem = re.sub(r"(?i)(?<=[a-z]{2})(?:ies|y|(?<=[sxh])es|(?<!s)s)$", "", words)
    ending = r"(?:y|ies)" if re.search(r"(?i)[a-z]{2}(?:ies|y)$", words) else r"(?:e?[sd]|(?<=\w{3})ing)?"
    starts, ends = r"(?<![^\W_])(?<![^\W\d][-.])", r"(?![^\W_]|[-.]\w|/[\w/-]{1,80}\.[a-z])"
    return re.compile(rf"{starts}{stem}{ending}(?:-values?|-scores?)?{ends}", re.IGNORECASE)


def _mentions(label: Label, text: str) -> list[re.Match[str]]:
    """Where a text speaks of the label. "Excluding north" and "South leads north with 200" speak of something else."""

    def is_passing(at: re.Match[str]) -> bool:
        before = text[max(0, at.start() - 25) : at.start()]
        return bool(_EXCLUDED.search(before) or (_OUTDONE.search(before) and _BACK_TO_THE_WINNER.match(text, at.end())))

    return [at for at in label.finditer(text) if not is_passing(at)]


def _sentences(lines: list[Line], labels: list[Label]) -> Iterator[Sentence]:
    """Reads the lines with the labels in mind: for `errors`, "no errors" is 0, and for `line`, "line 42" is stated."""
    none = re.compile(rf"\bno(?= (?:{'|'.join(label.pattern for label in labels)}))(?= (?:\S+ )?\w+s\b)", re.IGNORECASE)
    for line in lines:
        for text in _SENTENCE_END.split(none.sub("0", line.text)):
            figures = figures_in(text)
            for figure in figures:
                if figure.role is Role.PASSING and any(label.fullmatch(figure.unit) for label in labels):
                    figure.role = Role.STATED
            yield Sentence(text, line, figures)


def _with_all(sentences: list[Sentence], labels: list[Label]) -> set[Figure]:
    """Each label in turn narrows what the others found, in either order."""
    found: set[Figure] = set()
    for order in {tuple(labels), tuple(reversed(labels))}:
        pool = {figure for sentence in sentences for figure in sentence.figures}
        for label in order:
            pool &= _strongest(_claims(sentences, label, pool), label)
        found |= pool
    return found.difference(_in_other_rows(sentences, labels))


def _in_other_rows(sentences: list[Sentence], labels: list[Label]) -> Iterator[Figure]:
    """The numbers of rows that are about something else, whatever introduces their table. A closing sum is not."""
    columns: defaultdict[str, list[Figure]] = defaultdict(list)
    for cell in sentences:
        if cell.line.subject and not any(name.search(cell.line.names) for name in (*labels, _TOTAL)):
            columns[cell.line.column] += cell.figures
    for figures in columns.values():
        ends_in_sum = len(figures) > 2 and _sum(figures[:-1]) == figures[-1].values[0]
        yield from figures[:-1] if ends_in_sum else figures


def _sum(figures: Iterable[Figure]) -> Decimal:
    return reduce(EXACT.add, (figure.values[0] for figure in figures if figure.unit != PERCENT), Decimal(0))


def _claims(sentences: list[Sentence], label: Label, pool: set[Figure]) -> dict[int, list[Figure]]:
    """The numbers that a label claims, by the strength of the claim."""
    claims: defaultdict[int, list[Figure]] = defaultdict(list)
    cells = [cell for cell in sentences if _mentions(label, cell.line.names) and not pool.isdisjoint(cell.figures)]
    overall = [cell for cell in cells if label.search(cell.line.column) and _OVERALL.fullmatch(cell.line.subject)]
    claims[_DIRECT] = _in_entries(overall or cells)
    read_to: defaultdict[int, int] = defaultdict(int)  # No stretch is read twice at one strength, so time is linear.
    for index, sentence in enumerate(sentences):
        own, leads = [], False
        for claim in map(sentence.claim_of, _mentions(label, sentence.text)):
            own += sentence.one_of_each_kind(claim.figures)
            own += sentence.one_of_each_kind([figure for figure in claim.figures if figure in pool])
            leads |= claim.leads
        claims[_INDIRECT if sentence.is_background else _DIRECT] += own
        if not leads:
            continue
        if index and _POINTS_BACK.match(sentence.text) and len(sentences[index - 1].text.split()) <= 4:
            claims[_INDIRECT] += sentences[index - 1].figures
        introduces = sentence.line.depth == PROSE and not own and not sentence.key
        strength = _INTRODUCTION if introduces else sentence.line.depth
        if index >= read_to[strength]:
            # "Region: north" heads a record, whose fields are no deeper than it is.
            heads_record = bool(sentence.key) and not own and not label.search(sentence.key)
            under = sentences[index + 1 :] if introduces else list(_under(sentences, index, heads_record))
            is_lead_in = introduces or (sentence.line.depth == TITLE and len(sentence.text.split()) > 4)
            others = _in_other_items(under, pool) if is_lead_in else set()
            claims[strength] += [figure for figure in _in_passage(under) if figure not in others]
            read_to[strength] = index + 1 + len(under)
    return claims


def _strongest(claims: dict[int, list[Figure]], label: Label) -> set[Figure]:
    found: set[Figure] = set()
    for strength in sorted(claims, reverse=True):
        units = {figure.unit for figure in found}
        if any(map(label.fullmatch, units)):  # after "2 tests", no weaker claim is the number of tests
            break
        found.update(figure for figure in claims[strength] if not is_rivalled(figure, units))
    return found


def _under(sentences: list[Sentence], index: int, heads_record: bool) -> Iterator[Sentence]:
    """The rest of a sentence's line, and the deeper lines below it."""
    head = sentences[index]
    for sentence in map(sentences.__getitem__, range(index + 1, len(sentences))):
        is_field = heads_record and sentence.line.depth == head.line.depth and sentence.key != head.key
        if not (sentence.line is head.line or sentence.line.depth > head.line.depth or is_field):
            return
        yield sentence


def _in_passage(sentences: list[Sentence]) -> list[Figure]:
    """The numbers of the entries in a passage, and the first of each kind in the prose that keeps to its subject."""
    entries, found, units = [], [], set[str]()
    for sentence in sentences:
        if sentence.line.depth >= ITEM or sentence.key:
            entries.append(sentence)
        elif _KEEPS_THE_SUBJECT.match(sentence.text):
            new = [figure for figure in sentence.leading_figures() if not is_rivalled(figure, units)]
            found += new
            units.update(figure.unit for figure in new)
    return found + _in_entries(entries)


def _in_other_items(sentences: list[Sentence], pool: set[Figure]) -> set[Figure]:
    """The numbers of list items that are alike and name no measure, so may be the label's peers: "South: 5"."""
    items = [each for each in sentences if ITEM <= each.line.depth < CELL and not _MEASURE.search(each.text)]
    figures = [figure for item in items for figure in item.leading_figures() if figure in pool]
    units = Counter(figure.unit for figure in figures)
    return {figure for figure in figures if units[figure.unit] > 1}


def _in_entries(entries: list[Sentence]) -> list[Figure]:
    """The numbers of some cells or list items. Where one is the total of the others, only that one."""
    picked = [(entry, figure) for entry in entries for figure in entry.leading_figures()]
    whole = _sum(figure for _, figure in picked)
    totals = [
        figure
        for entry, figure in picked
        if _TOTAL.search(entry.line.names or entry.key) and EXACT.multiply(figure.values[0], 2) == whole
    ]
    return totals or [figure for _, figure in picked]


def _by_the_headline(sentences: list[Sentence], labels: list[Label], found: set[Figure]) -> Iterator[Figure]:
    """Leaves out each number that differs from the headline of its kind."""
    placed = {figure: sentence for sentence in sentences for figure in sentence.figures if figure in found}
    headlines = _headlines(placed, labels)
    rivals = {figure: headlines.get(_kind(figure, sentence.line, headlines)) for figure, sentence in placed.items()}
    in_entries = ((figure, headline) for figure, headline in rivals.items() if placed[figure].line.depth >= ITEM)
    repeated = {headline for figure, headline in in_entries if headline and _is_about(headline, figure)}
    for figure, sentence in placed.items():
        line, headline = sentence.line, rivals[figure]
        agrees = not headline or sentence is placed[headline] or _is_about(headline, figure)
        # Where the headline repeats one cell of a row, the other cells measure other things.
        is_in_row = line.depth >= ITEM and not any(label.search(line.column) for label in labels)
        if agrees or figure.corrects or figure in sentence.differences or (is_in_row and headline in repeated):
            yield figure


def _headlines(placed: dict[Figure, Sentence], labels: list[Label]) -> dict[str, Figure]:
    """For each unit, the number that prose gives the labels above any list or table: the one in bold, or the first."""
    bold: dict[str, Figure] = {}
    first: dict[str, Figure] = {}
    prose = dict(takewhile(lambda pair: pair[1].line.depth < ITEM, placed.items()))
    with_labels = {each for each in set(prose.values()) if all(label.search(each.text) for label in labels)}
    in_sentence = Counter((sentence, figure.unit) for figure, sentence in prose.items())
    for figure, sentence in prose.items():
        if sentence in with_labels and figure not in sentence.differences:
            if figure.text in sentence.line.bold:
                bold.setdefault(figure.unit, figure)
            first.setdefault(figure.unit, figure)
    # "A has 5 pages and B has 7 pages" lists parts, and heads nothing.
    return {unit: figure for unit, figure in first.items() if in_sentence[prose[figure], unit] == 1} | bold


def _kind(figure: Figure, line: Line, units: Container[str]) -> str:
    """A number's unit. A bare number in a column called "Users" counts users."""
    named = (word.removesuffix("s") for word in re.findall(r"\w+", line.column.lower()))
    return figure.unit or next((word for word in named if word in units), "")


def _is_about(rounded: Figure, exact: Figure) -> bool:
    """Whether one number is another, perhaps rounded."""
    one, other = rounded.values[0], exact.values[0]
    gap = EXACT.subtract(one, other).copy_abs()
    last_place = Decimal(1).scaleb(int(one.normalize(EXACT).as_tuple().exponent), EXACT)
    return gap <= EXACT.multiply(other.copy_abs(), _ROUNDING) and EXACT.multiply(gap, 2) <= last_place
