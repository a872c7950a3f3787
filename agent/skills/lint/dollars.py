"""Finds a literal `$5`, such as a price, that an argument would overwrite."""

import re
from collections.abc import Iterator

from ..arguments import AWK_PRINT, POSITIONAL
from ..skill import Skill
from .finding import Finding
from .lines import SHELLS, Line

_PLACEHOLDER = re.compile(rf"(?<!\\)\$({POSITIONAL})")
_MONEY = re.compile(
    r"\$[0-9](?:[0-9]|[.,][0-9]|[km]\b|[-–]\$?[0-9]{2}|/(?:mo|day|week|y|h|user|seat)|\+| (?:per|each|a month|fee)\b)"
    r"|\b(?:costs?|price|fee|charges?|pays?|spend|budget)(?: is)?[:* ]{1,4}(?:only |just |about )?\$[0-9]",
    re.IGNORECASE,
)
_SHELLS_OWN = re.compile(r"\b(?:awk|perl)\b|\w=\"?\$[1-9]|dirname \"?\$0|Usage: \$0")


def check_dollars(skill: Skill, lines: list[Line]) -> Iterator[Finding]:
    texts = [(line, re.sub(AWK_PRINT, "", line.text)) for line in lines if "$" in line.text]
    found = [(line, text, digits) for line, text in texts if (digits := list(map(int, _PLACEHOLDER.findall(text))))]
    used = {0} | {digit for _, _, digits in found for digit in digits}
    takes_arguments = bool(skill.argument_names) or "argument-hint" in skill.document.fields
    hits: list[tuple[int, int]] = []
    for line, text, digits in found:
        is_code = (line.language or "") not in SHELLS or _SHELLS_OWN.search(text)
        is_literal = _MONEY.search(text) or (is_code and not takes_arguments)
        # Nobody means the sixth argument without having used the fifth.
        hits += [(line.number, digit) for digit in digits if is_literal or (digit and digit - 1 not in used)]
    if hits:
        number, digit = hits[0]
        more = f" (and {len(hits) - 1} more like it)" if len(hits) > 1 else ""
        yield Finding("overwritten", f"an argument would replace ${digit}{more}; write \\${digit} to keep it", number)
